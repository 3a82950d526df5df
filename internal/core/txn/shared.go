package txn

import (
	"crypto/sha256"
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// This file remembers, across a restart, that several connections have shared an XA branch.
//
// That is kept in the store's duplicate index, where the only way to look an id up is to enter it. So a branch has several
// marks. Sharing enters them all, and a question uses up only one. A branch counts as shared if none is left.
const marks = 8

// markShared enters all the marks.
func (tx *transaction) markShared(t *queue.Turn, p *commit.Pipeline, done commit.Done) {
	batch := tx.enterMarks(1, marks)
	batch.Finally(func(_ *queue.Turn, err error) {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		tx.marked, tx.sharedBefore = err == nil, tx.sharedBefore || err == nil && !batch.Messages[marks-1].Accepted
	})
	batch.Commit(t, p, done)
}

// askShared enters one mark after another, until one is new. It blocks.
func (tx *transaction) askShared() (err error) {
	isNew := false
	for mark := int64(1); mark <= marks && !isNew && err == nil; mark++ {
		err = tx.manager.broker.Wait(func(t *queue.Turn, done commit.Done) {
			batch := tx.enterMarks(mark, mark)
			batch.Finally(func(*queue.Turn, error) { isNew = batch.Messages[0].Accepted })
			batch.Commit(t, nil, done)
		})
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.asked, tx.sharedBefore = err == nil, tx.sharedBefore || err == nil && !isNew
	return err
}

// enterMarks returns a batch that has each of the marks as a message for no backlog.
func (tx *transaction) enterMarks(first, last int64) *commit.Batch {
	name := fmt.Sprintf("shared branch:%.16x", sha256.Sum256([]byte(tx.id.String())))
	batch := tx.manager.broker.Log.NewBatch()
	batch.Purpose = store.Completing
	for mark := first; mark <= last; mark++ {
		batch.Add(nil, store.OriginOf(message.ID{Producer: message.ClientID{Connection: name}, Sequence: mark}))
	}
	return batch
}

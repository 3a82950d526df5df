package commit

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/queue"
)

// Pipelines run side by side, even if their batches were stored one after the other. Where one has to wait for another,
// it gets a placeholder: an empty batch that awaits the other pipeline as it would a store.

func (l *Log) newPlaceholder(p *Pipeline, done Done) *Batch {
	b := l.NewBatch()
	b.pipeline, b.done, b.stores = p, done, 1
	b.holds.Store(1)
	return b
}

func (b *Batch) enterPlaceholder(t *queue.Turn) {
	if p := b.pipeline; p.enter(b) {
		p.runShared(t)
	}
}

func (b *Batch) completePlaceholder(t *queue.Turn, err error) {
	b.stored.Err = err
	if p := b.pipeline; p.stored(b) {
		p.runShared(t)
	}
}

// Follow makes what is committed to p from now on wait for all that has been committed to earlier.
func (l *Log) Follow(t *queue.Turn, p, earlier *Pipeline) {
	placeholder := l.newPlaceholder(p, nil)
	placeholder.enterPlaceholder(t)
	l.NewBatch().Commit(t, earlier, placeholder.completePlaceholder)
}

// CommitInOrder is Commit for a batch that is applied in the pipeline order, unless that is nil. It is still confirmed
// in p, and the later batches there wait for it.
func (b *Batch) CommitInOrder(t *queue.Turn, order, p *Pipeline, done Done) bool {
	if order == nil || p == nil {
		return b.Commit(t, cmp.Or(order, p), done)
	}
	placeholder := b.log.newPlaceholder(p, done)
	b.finally = slices.Insert(b.finally, 0, placeholder.completePlaceholder) // The first is called last.
	if !b.Commit(t, order, nil) {
		placeholder.Discard()
		return false
	}
	placeholder.enterPlaceholder(t)
	return true
}

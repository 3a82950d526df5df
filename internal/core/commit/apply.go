package commit

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// outcome returns the store's error, or nil while the store still has the batch. The pipeline is locked.
func (b *Batch) outcome() error {
	if b.stores > 0 {
		return nil
	}
	return b.stored.Err
}

// apply lets the batch take effect in memory, unless the store has refused it with err.
func (b *Batch) apply(t *queue.Turn, err error) {
	if b.spooled.Err != nil {
		b.log.spoolFailed(b.spooled.Err)
	}
	allDispatched := true
	for i := range b.Messages {
		m := &b.Messages[i]
		duplicate := err == nil && (m.duplicate || m.storedAt >= 0 && !b.stored.Admitted && b.stored.Adds[m.storedAt].Duplicate)
		m.Accepted = err == nil && !duplicate
		if duplicate && m.Message != nil {
			b.log.options.Discards.Add(discard.Duplicate, 1)
		}
		for _, put := range m.Puts {
			dispatched := b.deliver(t, m, put)
			allDispatched = allDispatched && dispatched
			put.Backlog.lastWaited.Store(!dispatched)
			put.Backlog.arriving.Add(-1)
		}
	}
	if b.stored.Admitted && b.stored.Unhurried && !allDispatched {
		b.log.options.Store.Append(new(store.Batch)) // This asks for the sync, as no acknowledgement is near.
	}
	for _, w := range b.watches {
		w.watcher.Applied(t, &b.Messages[w.index])
	}
	if err == nil {
		b.uncountRemoved()
		for _, d := range b.acks {
			d.Settle(t)
		}
		for _, work := range b.then {
			t.Defer(work)
		}
	}
	for _, done := range slices.Backward(b.finally) {
		done(t, err)
	}
}

// deliver puts a message in a backlog's queue, and reports whether a consumer has taken it at once.
func (b *Batch) deliver(t *queue.Turn, m *Routed, put Put) (dispatched bool) {
	key, entry := store.KeyOf(put.Rank, m.Sequence), put.Entry
	isUnspooled := entry.Tier == queue.InSpool && b.spooled.Err != nil
	if isUnspooled || !m.Accepted && entry.Tier != queue.InMemory {
		put.Backlog.Uncount(entry.Tier, key, int64(len(m.Message.Wire)))
	}
	if isUnspooled {
		entry = &queue.Entry{Message: m.Message, Meter: b.log.options.Memory}
	}
	switch {
	case m.Accepted && b.early:
		return put.Backlog.Queue.PutEarly(t, &b.later, key, entry)
	case m.Accepted && put.Backlog.Queue != nil:
		return put.Backlog.Queue.Put(t, key, entry)
	case !m.Accepted && entry.Tier == queue.InSpool:
		put.Backlog.Remove(queue.InSpool, key)
	}
	return false
}

// WasSpooled reports whether the spool has taken its part of the batch. It is for a function given to Finally.
func (b *Batch) WasSpooled() bool { return b.spooled.Err == nil }

func (b *Batch) confirm(t *queue.Turn, err error) {
	if b.early {
		t.Absorb(&b.later)
	}
	switch {
	case errors.Is(err, store.ErrFull):
		err = failure.New(errors.Join(failure.ErrLimit, store.ErrFull), "The message was not stored: %v", err)
	case err != nil && b.pipeline.Peer != nil:
		b.pipeline.Peer.Close(err)
	}
	if b.done != nil {
		if err == nil {
			b.timeConfirmation()
		}
		b.done(t, err)
	}
	b.release()
}

package commit

import (
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// This file is concurrent store and dispatch. A message that its consumer has acknowledged needs no disk, so a send to
// queues is applied at once, and confirmed by the sync or by the acknowledgements, whichever comes first. The rules:
//
//   - The store has admitted the batch, so it can neither refuse it nor find a duplicate in it.
//   - The batch only adds messages, and every queue that gets one has to acknowledge it.
//   - The store has the batch before any consumer has a message. So a transaction that consumes one comes later in the
//     store, and the sync of its commit covers both.
//   - Only queue.Delivery.Confirm counts, which the broker calls for a client's own acknowledgement.
//
// While a queue's acknowledgements come sooner than a sync would, its sends are unhurried: they ask for no sync, and
// get one within store.UnhurriedDelay. Each queue keeps an account of the time that acknowledgements have saved, and its
// sends are unhurried only while that would pay for one such delay. So a slow consumer costs a producer nothing.
//
// Nor does a write for each message: one for a consumer that is busy with earlier messages stays in its outbox until that
// client next speaks or the send is confirmed.

// maxSavedTime bounds the account, so that it soon follows a consumer that slows down.
const maxSavedTime = 4 * store.UnhurriedDelay

// prepareConcurrent asks the store to admit the batch, if it may be dispatched early.
func (b *Batch) prepareConcurrent() {
	onlyAdds := len(b.stored.Removes)+len(b.spooled.Adds)+len(b.whenNumbered)+len(b.finally) == 0 && b.defined == nil && b.dropped == nil
	if !b.Concurrent || !onlyAdds || len(b.stored.Adds) == 0 {
		return
	}
	unhurried := true
	for i := range b.Messages {
		for _, put := range b.Messages[i].Puts {
			if put.Backlog.Queue == nil || put.Backlog.isBackedUp() {
				return
			}
			if put.Entry.Tier == queue.InStore && time.Duration(put.Backlog.savedTime.Load()) < store.UnhurriedDelay {
				unhurried = false
			}
		}
	}
	b.stored.Admit, b.stored.Unhurried = true, unhurried
}

// isBackedUp reports whether a new message would probably wait behind others, so that applying it early would gain nothing.
func (bl *Backlog) isBackedUp() bool {
	counters := &bl.Queue.Counters
	return bl.lastWaited.Load() && counters.Size.Load() > counters.InFlight.Load()
}

// attachReceipts makes a batch that the store has admitted early. The pipeline is locked.
func (b *Batch) attachReceipts() {
	for i := range b.Messages {
		for _, put := range b.Messages[i].Puts {
			if put.Entry.Tier == queue.InStore {
				r := &receipt{pipeline: b.pipeline, backlog: put.Backlog, committedAt: b.committedAt, batch: b}
				put.Entry.Receipt, b.receipts = r, append(b.receipts, r)
			}
		}
	}
	b.early, b.unacknowledged = true, len(b.receipts)
}

// detachReceipts is called as the batch is confirmed, since its receipts outlive it. The pipeline is locked.
func (b *Batch) detachReceipts() {
	for _, r := range b.receipts {
		if r.batch != nil && b.stored.Unhurried && time.Since(b.committedAt) > store.UnhurriedDelay/2 {
			r.backlog.savedTime.Store(0) // The producer has waited for it in vain.
		}
		r.batch = nil
	}
}

// receipt tells a batch that one queue's consumer has acknowledged one of its messages.
type receipt struct {
	pipeline    *Pipeline
	backlog     *Backlog
	committedAt time.Time
	// batch is guarded by the pipeline, and is nil once there is nothing more to tell it.
	batch *Batch
}

// Acknowledged implements queue.Receipt.
func (r *receipt) Acknowledged(t *queue.Turn) {
	bl := r.backlog
	saved := bl.savedTime.Load() + bl.log.syncTime.Load() - int64(time.Since(r.committedAt))
	bl.savedTime.Store(min(max(saved, 0), int64(maxSavedTime)))
	if r.tellBatch() {
		r.pipeline.runShared(t)
	}
}

// tellBatch reports whether the caller has claimed the pipeline.
func (r *receipt) tellBatch() bool {
	r.pipeline.mu.Lock()
	defer r.pipeline.mu.Unlock()
	if r.batch == nil {
		return false
	}
	r.batch.unacknowledged--
	r.batch = nil
	return r.pipeline.claim()
}

package journal

import (
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// What a journal does as one part of a larger store, or in a directory that brokers share.

// Duplicates returns the record of origins. It may be read only until Start.
func (j *Journal) Duplicates() *store.DuplicateIndex { return j.writer.state.Duplicates() }

// StartSyncing is Start, except that the batches which mustSync picks are synced even with NoSync.
func (j *Journal) StartSyncing(completed func([]*store.Batch), mustSync func(*store.Batch) bool) store.Contents {
	w := j.writer
	if !w.options.NoSync {
		return j.Start(completed)
	}
	return j.Start(func(batches []*store.Batch) {
		// Only the writer's own goroutine completes a batch without an error.
		if slices.ContainsFunc(batches, func(batch *store.Batch) bool { return batch.Err == nil && mustSync(batch) }) {
			w.attempt(w.sync)
			if err := w.failure.get(); err != nil {
				for _, batch := range batches {
					batch.Err = err
				}
			}
		}
		completed(batches)
	})
}

// AppendLate is Append for a batch whose caller's own Append has returned, so that it is too late to admit it.
func (j *Journal) AppendLate(batch *store.Batch) { j.writer.inbox.append(batch) }

// Hurry has the unhurried batches synced now, as a batch in another journal is waiting for them.
func (j *Journal) Hurry() { j.writer.inbox.hurry() }

// Room returns how much the disk has free for messages, to a caller that needs so many bytes for a purpose.
// If that is more than there is, the journal sets about freeing space, as it does when it refuses a batch.
func (j *Journal) Room(purpose store.Purpose, bytes int64) (store.Room, error) {
	w := j.writer
	room, err := w.measureRoomFor(purpose, bytes)
	if room[purpose] < bytes && !w.disk.ranOut.Swap(true) {
		time.AfterFunc(tickPeriod, w.requestTick)
	}
	return room, err
}

// Abandon stops the journal as a failed write does, so that not even Close writes to a directory that is now another's.
func (j *Journal) Abandon(cause error) { j.writer.failure.set(cause) }

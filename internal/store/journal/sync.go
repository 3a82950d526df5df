package journal

import "github.com/godwit-mq/godwit/internal/store"

// overlapBytes is how much has to be waiting for its write to run beside the sync of the group before. Less takes so
// short a time to write that it is better left to share the next sync with whatever arrives meanwhile.
const overlapBytes = 512 << 10

// backgroundSync is a sync that runs on another goroutine while the writer goes on. That goroutine also completes the
// batches. There is at most one, so batches complete in order and from one goroutine at a time.
type backgroundSync struct {
	// end is how much of the segment was written when the sync began.
	end  int64
	done chan struct{}
}

// sync makes all that is written durable.
func (w *writer) sync() error {
	w.awaitBackgroundSync()
	if err := w.failure.get(); err != nil || !w.unsynced {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	w.synced, w.unsynced, w.unproven = w.written.end, false, true
	return nil
}

// syncAndComplete completes the batches that are written, on the writer's own goroutine.
func (w *writer) syncAndComplete() {
	w.awaitBackgroundSync()
	if len(w.awaitingSync) == 0 {
		return
	}
	if !w.options.NoSync {
		w.attempt(w.sync)
	}
	w.complete(w.awaitingSync)
	clear(w.awaitingSync)
	w.awaitingSync = w.awaitingSync[:0]
}

// syncInBackground is syncAndComplete for a writer that has more to write meanwhile.
func (w *writer) syncInBackground() {
	w.awaitBackgroundSync()
	if len(w.awaitingSync) == 0 || !w.unsynced || w.options.NoSync || w.failure.get() != nil {
		w.syncAndComplete()
		return
	}
	segmentFile, batches, done := w.file, w.awaitingSync, make(chan struct{})
	w.background = backgroundSync{w.written.end, done}
	w.awaitingSync, w.unsynced = nil, false
	go func() {
		defer close(done)
		w.failure.set(segmentFile.Sync())
		w.complete(batches)
	}()
}

// awaitBackgroundSync reports whether there was one.
func (w *writer) awaitBackgroundSync() bool {
	if w.background.done == nil {
		return false
	}
	<-w.background.done
	if w.failure.get() == nil {
		w.synced, w.unproven = w.background.end, true
	}
	w.background = backgroundSync{}
	return true
}

func (w *writer) complete(batches []*store.Batch) {
	if err := w.failure.get(); err != nil {
		for _, batch := range batches {
			batch.Err = err
		}
	}
	w.completed(batches)
}

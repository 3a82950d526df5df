package journal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// Append writes and syncs entries, in place of any that the tail has from the first one's index on. It keeps their
// Data. commit is the highest index that is known to be committed.
//
// If the disk runs out, it returns store.ErrFull. The log then ends before the first of the entries, and goes on.
func (l *Log) Append(entries []Entry, commit uint64) error {
	if err := l.write(entries, commit); err != nil {
		return err
	}
	w := l.writer
	// The sync is proved at once. Otherwise damage to these entries would pass for a torn write after a crash, and the
	// replica would vote as if it had never acknowledged them.
	w.attempt(w.syncAndMark)
	return w.failure.get()
}

// BeginAppend is like Append, but leaves the sync to another goroutine, which calls ended when it is over. The entries
// are durable only once AwaitSync has returned nil. Earlier entries can be committed meanwhile, without waiting.
func (l *Log) BeginAppend(entries []Entry, commit uint64, ended func()) error {
	if err := l.write(entries, commit); err != nil {
		return err
	}
	segment, result := l.writer.file, make(chan error, 1)
	l.syncResult = result
	go func() {
		result <- segment.Sync()
		ended()
	}()
	return nil
}

// IsSyncing reports whether AwaitSync would have to wait.
func (l *Log) IsSyncing() bool { return l.syncResult != nil && len(l.syncResult) == 0 }

// AwaitSync returns when all entries are durable, or the log has failed.
func (l *Log) AwaitSync() error {
	l.finishSync()
	return l.writer.failure.get()
}

// finishSync waits for the sync that BeginAppend began, if there is one. It comes before any change to the segment.
func (l *Log) finishSync() {
	if l.syncResult == nil {
		return
	}
	w := l.writer
	w.failure.set(<-l.syncResult)
	l.syncResult = nil
	w.attempt(func() error {
		w.synced, w.unsynced, w.unproven = w.written.end, false, true
		return w.syncAndMark()
	})
}

// write is Append without the sync.
func (l *Log) write(entries []Entry, commit uint64) error {
	l.finishSync()
	w := l.writer
	var full error
	w.attempt(func() error {
		if err := w.cutTail(entries[0].Index); err != nil {
			return err
		}
		err := w.writeEntries(entries, commit)
		if outOfSpace(err) {
			full = fmt.Errorf("%w: %w", store.ErrFull, err)
			return w.cutTail(entries[0].Index)
		}
		return err
	})
	w.resetGroup()
	w.pace.noteChange(0)
	w.armTimer()
	return cmp.Or(w.failure.get(), full)
}

func (w *writer) writeEntries(entries []Entry, commit uint64) error {
	for i, added := range entries {
		if err := w.writeEntry(added, commit, i == len(entries)-1); err != nil {
			return err
		}
	}
	return nil
}

// Truncate removes the entries from an index on, durably.
func (l *Log) Truncate(index uint64) error {
	l.finishSync()
	w := l.writer
	w.attempt(func() error { return w.cutTail(index) })
	return w.failure.get()
}

// cutTail removes the entries from an index on, durably, so that none of their groups can follow a new one.
func (w *writer) cutTail(index uint64) error {
	if index <= w.applied.Index {
		return fmt.Errorf("entry %d is committed, and cannot be replaced", index)
	}
	kept := index - w.applied.Index - 1
	if kept >= uint64(len(w.tail)) {
		return nil
	}
	end := w.tail[kept].offset
	w.tail = slices.Delete(w.tail, int(kept), len(w.tail))
	if err := w.file.Truncate(end); err != nil {
		return err
	}
	w.written.end, w.allocated, w.unsynced = end, end, true
	return w.sync()
}

func (w *writer) writeEntry(added Entry, commit uint64, pad bool) error {
	if last := w.last(); added.Index != last.Index+1 {
		return fmt.Errorf("entry %d cannot follow %d", added.Index, last.Index)
	}
	if added.IsMembership {
		w.group.record(kindMembership, added.Data)
	} else if err := w.group.resalt(added.Data); err != nil {
		return fmt.Errorf("entry %d: %w", added.Index, err)
	}
	w.tail, w.unsynced = append(w.tail, tailEntry{added, w.written.end}), true
	return w.writeGroup(group{term: added.Term, index: added.Index, commit: min(commit, added.Index)}, pad)
}

package journal

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// maxGroupBytes ends a group. Its last batch may take it further.
	maxGroupBytes = 4 << 20
	// maxEncodedBatchBytes keeps every offset in a segment within 32 bits.
	maxEncodedBatchBytes = store.MaxBatchBytes + store.MaxBatchBytes/2
	// maxSegmentEntries bounds the memory for a segment of tiny messages.
	maxSegmentEntries = 1 << 18
	// removesPerRecord lets a long run of removals be split among groups.
	removesPerRecord = 4096

	// A sync that grows a file also commits the file system's own log. So a small group that grows the segment is
	// padded with zeros, which the next groups overwrite. Large groups share that cost among enough messages, and for
	// them writing every block twice would cost more.
	paddingBytes        = 256 << 10
	maxPaddedGroupBytes = 64 << 10
)

// writer turns batches into groups. One goroutine runs it.
type writer struct {
	options   Options
	disk      *disk
	segments  *segmentSet
	inbox     *inbox
	compactor *compactor
	failure   *failure
	// applier is nil in a Log, where state is the whole state. In a Journal, state has only what screening needs.
	applier   *applier
	state     *store.State
	completed func([]*store.Batch)
	pace      pace
	allowance allowance
	progress

	// The segment in use. Its groups end at written.end and are durable up to synced. The file has allocated bytes.
	segment   *segment
	file      file
	written   scanned
	synced    int64
	allocated int64
	// unsynced says that changes were written since the last sync began, and unproven that no group records that sync.
	unsynced, unproven bool
	// awaitingSync are the batches that are written or refused, and that no sync has begun for.
	awaitingSync []*store.Batch
	background   backgroundSync

	// The group in the making, its batches, and the segment's entries with those of that group.
	grouped []*store.Batch
	group   encoder
	entries []entry
	// room is the free space for messages, if it was measured during this group.
	room         store.Room
	roomMeasured bool
}

func (w *writer) run() {
	w.group.mayBorrow = true
	w.group.beginGroup()
	w.armTimer()
	for taken := (work{}); !taken.closing; {
		// The applier is woken after the completions, so as not to compete with them.
		if len(*w.group.outline) >= outlineBytes {
			w.handOverOutline(nil)
		}
		taken = w.inbox.exchange(taken)
		w.store(&taken)
		if !taken.tick && taken.seal == 0 && !taken.closing {
			w.syncWhenBest()
			continue
		}
		w.syncAndComplete()
		if taken.seal == w.segment.number {
			w.attempt(func() error { return w.roll(taken.sealEffort) })
		}
		if taken.tick {
			w.attempt(w.tick)
		}
	}
	w.pace.timer.Stop()
	w.attempt(func() error { return w.snapshot(checkpointOnly) })
}

// syncWhenBest has what is written synced and completed, in the way that suits the work that has gathered meanwhile.
func (w *writer) syncWhenBest() {
	waited := w.awaitBackgroundSync()
	payloadBytes, ready := w.inbox.peek()
	switch {
	case ready && payloadBytes >= overlapBytes:
		w.syncInBackground()
	case ready && waited:
		// A little has come during that sync. It is written first, and so shares the next.
	default:
		w.syncAndComplete()
	}
}

// attempt runs a step unless the journal has failed, and fails the journal if the step does.
func (w *writer) attempt(step func() error) {
	if w.failure.get() == nil {
		w.failure.set(step())
	}
}

// store writes what was taken, in as few groups as their limit allows. It leaves the last one to be synced.
func (w *writer) store(taken *work) {
	removed := 0
	for i, batch := range taken.batches {
		w.storeRemovals(taken.removes[removed:taken.removesBefore[i]])
		removed = taken.removesBefore[i]
		w.makeWayInGroup()
		batch.Err = w.failure.get()
		if batch.Err == nil {
			batch.Err = w.encode(batch, taken.accepted[i])
		}
		if !errors.Is(batch.Err, store.ErrFull) {
			w.failure.set(batch.Err)
		}
		w.grouped = append(w.grouped, batch)
	}
	w.storeRemovals(taken.removes[removed:])
	w.endGroup()
}

func (w *writer) storeRemovals(removes []store.Ref) {
	for len(removes) > 0 && w.failure.get() == nil {
		count := min(len(removes), removesPerRecord)
		w.makeWayInGroup()
		w.group.batch(&store.Batch{Removes: removes[:count]}, 0, nil)
		removes = removes[count:]
	}
}

// makeWayInGroup writes the group if it is full, and has it synced while the next is made.
func (w *writer) makeWayInGroup() {
	if !w.group.groupIsEmpty() && (w.group.size() >= maxGroupBytes || w.segmentIsFull()) {
		w.endGroup()
		w.syncInBackground()
	}
}

// groupEnd is the offset at which the group in the making would end.
func (w *writer) groupEnd() int64 { return w.written.end + w.group.size() }

func (w *writer) segmentIsFull() bool {
	return w.groupEnd() >= w.options.SegmentBytes || len(w.entries) >= maxSegmentEntries
}

// encode adds a batch to the group, or refuses it. The duplicate index runs ahead of the disk, so that a duplicate is
// found within a group too. That is safe because a group that fails is the last.
func (w *writer) encode(batch *store.Batch, accepted bool) (err error) {
	if accepted {
		w.entries = w.group.batch(batch, w.written.end, w.entries)
	} else {
		w.entries, err = w.encodeInto(&w.group, w.entries, w.state, batch)
		if err != nil {
			return err
		}
		w.state.Remember(batch.Adds)
	}
	if batch.Snapshot != nil {
		snapshot := fromState(w, (*store.State).Snapshot)
		*batch.Snapshot = func() store.Contents { return snapshot()() }
	}
	return nil
}

// encodeInto screens a batch and adds it to what will be the next group, if there is space for that.
// It leaves the state alone if the batch has no Adds.
func (w *writer) encodeInto(into *encoder, entries []entry, state *store.State, batch *store.Batch) (_ []entry, err error) {
	messages := 0
	if len(batch.Adds) > 0 {
		messages, _, err = state.Screen(batch)
		if err != nil {
			return entries, err
		}
	}
	before, sizeBefore := into.savepoint(), into.size()
	more := into.batch(batch, w.written.end, entries)
	if size := into.size() - sizeBefore; size > maxEncodedBatchBytes {
		err = fmt.Errorf("%w: one batch takes %d bytes, and the limit is %d", store.ErrFull, size, maxEncodedBatchBytes)
	} else if messages > 0 {
		err = w.checkSpace(batch.Purpose, into.size())
	}
	if err != nil {
		into.rollBack(before)
		w.pace.ranShort = true
		w.armTimer()
		return entries, err
	}
	return more, nil
}

// checkSpace decides whether there is space for a group of this size, now that it has more messages.
func (w *writer) checkSpace(purpose store.Purpose, size int64) error {
	if limit := w.options.LimitBytes; limit > 0 && w.segments.usage.Load()+size > limit {
		return fmt.Errorf("%w: the journal has reached its storeUsage limit of %d bytes", store.ErrFull, limit)
	}
	if w.sharedRoom != nil && size > w.sharedRoom[purpose] {
		return errNoSharedRoom
	}
	return w.findRoom(purpose, size)
}

// findRoom fails unless the disk has space for so many more bytes of messages.
func (w *writer) findRoom(purpose store.Purpose, size int64) error {
	for {
		if fits, err := w.fits(purpose, w.written.end+size); fits || err != nil {
			return err
		}
		if discarded, err := w.disk.discardSpares(); err != nil {
			return err
		} else if !discarded {
			return fmt.Errorf("%w: the disk that holds %s has no space left", store.ErrFull, w.options.Directory)
		}
		w.roomMeasured = false
	}
}

// fits reports whether the segment can reach end with the space that a purpose may use.
func (w *writer) fits(purpose store.Purpose, end int64) (ok bool, err error) {
	growth := max(0, end-w.allocated)
	if growth == 0 && !w.disk.reserveShort.Load() {
		return true, nil
	}
	if !w.roomMeasured || purpose >= store.Completing && growth > w.room[purpose] {
		w.room, err = w.measureRoomFor(purpose, growth)
		w.roomMeasured = true
	}
	return growth <= w.room[purpose], err
}

// endGroup writes the group in the making. Its batches then await a sync, unless it has filled the segment.
func (w *writer) endGroup() {
	willBeSynced := len(w.grouped) > 0 && !w.options.NoSync
	w.attempt(func() error { return w.flush(willBeSynced) })
	w.resetGroup()
	w.renewAllowance(w.grouped)
	w.awaitingSync = append(w.awaitingSync, w.grouped...)
	clear(w.grouped)
	w.grouped = w.grouped[:0]
	if w.segmentIsFull() {
		w.syncAndComplete()
		w.attempt(func() error { return w.roll(routine) })
	}
}

func (w *writer) resetGroup() {
	if cap(w.group.data) > 2*maxGroupBytes {
		w.group.data = nil
	}
	w.group.beginGroup()
	w.roomMeasured = false
}

// flush writes the group, unless it is empty.
func (w *writer) flush(pad bool) error {
	if w.group.groupIsEmpty() {
		return nil
	}
	w.pace.noteChange(w.group.size())
	w.armTimer()
	w.unsynced = true
	return w.writeGroup(group{}, pad)
}

// writeGroup writes the group in the making and begins the next. g has only what Raft says of it.
func (w *writer) writeGroup(g group, pad bool) error {
	g.offset, g.synced = w.written.end, w.synced
	w.group.endGroup(w.segment.number, g)
	end := w.groupEnd()
	if pad && end > w.allocated && w.group.size() <= maxPaddedGroupBytes {
		padded := max(end, min((end/paddingBytes+1)*paddingBytes, w.options.SegmentBytes))
		if fits, err := w.fits(store.Sending, padded); err != nil {
			return err
		} else if fits {
			w.group.data = append(w.group.data, make([]byte, padded-end)...)
		}
	}
	offset := w.written.end
	for piece := range w.group.pieces {
		if err := w.writeLog(piece, offset); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	w.allocated = max(w.allocated, w.groupEnd())
	w.written.end, w.written.entries, w.unproven = end, w.entries, false
	w.segments.publish(w.segment, w.written)
	w.group.beginGroup()
	return nil
}

// roll seals the segment and starts the next. The next is made first, so a seal proves that a successor once existed.
// If there is no space for either, the segment grows until the next attempt.
func (w *writer) roll(wanted effort) error {
	header := newSegmentHeader(w.segment.number + 1)
	next, allocated, err := w.disk.createSegment(header)
	if exhausted(err) && w.written.end < MaxSegmentBytes {
		return nil
	} else if err != nil {
		return err
	}
	if sealed, err := w.seal(); err != nil {
		return errors.Join(err, next.Close())
	} else if !sealed {
		return errors.Join(next.Close(), w.disk.Remove(segmentName(header.number)), w.disk.SyncDirectory())
	}
	previous := w.file
	w.adopt(w.segments.add(header.number), next, header.salt, scanned{end: fileHeaderBytes, entries: make([]entry, 0, len(w.entries))}, allocated)
	if err := previous.Close(); err != nil {
		return err
	}
	if wanted == routine && !w.worthACheckpoint() {
		w.compactor.post(nil)
		return nil
	}
	return w.snapshot(wanted)
}

// seal reports false if the disk has no space for the seal, and the segment can grow.
func (w *writer) seal() (sealed bool, err error) {
	w.group.record(kindSeal, nil)
	w.unsynced = true
	if err := w.writeGroup(group{}, false); outOfSpace(err) && w.written.end < MaxSegmentBytes {
		w.group.beginGroup()
		return false, nil
	} else if err != nil {
		return false, err
	}
	if err := w.file.Truncate(w.written.end); err != nil {
		return false, err
	}
	if err := w.sync(); err != nil {
		return false, err
	}
	w.written.sealed = true
	w.segments.publish(w.segment, w.written)
	return true, nil
}

// adopt goes on in a segment whose contents are durable.
func (w *writer) adopt(g *segment, opened file, salt uint32, contents scanned, allocated int64) {
	w.segment, w.file, w.group.salt, w.allocated = g, opened, salt, allocated
	w.written, w.entries, w.synced = contents, contents.entries, contents.end
	w.unproven = contents.end > fileHeaderBytes
	w.segments.publish(g, contents)
}

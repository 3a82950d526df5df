package journal

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

// RaftSnapshot is a Log's state at one entry, for a replica that is too far behind for the entries themselves.
//
// That replica keeps its sealed segments, and needs only the live messages that are newer than they are. Nothing is
// pinned while those are read: a message that has left the disk meanwhile was removed by a committed entry.
type RaftSnapshot struct{ checkpoint func() *checkpoint }

// RaftSnapshot returns the state at the applied entry. Any goroutine can use it.
func (l *Log) RaftSnapshot() *RaftSnapshot {
	return &RaftSnapshot{sync.OnceValue(l.writer.capture().checkpoint)}
}

// Encode returns all of the snapshot but its messages.
func (i *RaftSnapshot) Encode() ([]byte, error) {
	c := i.checkpoint()
	rest, err := c.encodeRest()
	return c.frame(c.encodeDefinitions(), rest), err
}

// Messages yields the keys by which to read the live messages above a sequence number, in order and a few at a time.
func (i *RaftSnapshot) Messages(after uint64) iter.Seq[[]store.Key] {
	return func(yield func([]store.Key) bool) {
		live := newLiveSet(i.checkpoint().contents)
		var sequences store.Keys
		for _, rank := range live.ranks {
			keys := live.keys.Iterator()
			keys.AdvanceIfNeeded(store.KeyOf(rank, store.SequenceOf(after)+1))
			for keys.HasNext() && keys.PeekNext() < store.KeyOf(rank, 0)+1<<60 {
				sequences.Add(store.SequenceOf(keys.Next()))
			}
		}
		some := make([]store.Key, 1024)
		for all := sequences.ManyIterator(); ; {
			if count := all.NextMany(some); count == 0 || !yield(some[:count]) {
				return
			}
		}
	}
}

// IncomingSnapshot is a snapshot on its way into a Log. Its segments have temporary names until a checkpoint lists them.
type IncomingSnapshot struct {
	// After is the sequence number above which it needs the messages.
	After uint64
	// Purpose says how much of the disk it may take, and Bytes how much it has asked for so far.
	Purpose store.Purpose
	Bytes   int64

	disk       *disk
	checkpoint checkpoint
	// first and next bound the numbers of the segments that it has begun.
	first, next uint64

	measureRoom func() (store.Room, error)
	// credit is room that was measured and is not yet used.
	credit int64
	// held is the log's own contents, as of the entry heldAt. If the snapshot does not fit, removed gets the keys of held
	// that the snapshot lacks, for removeEarly.
	held    store.Snapshot
	heldAt  EntryID
	removed map[store.BacklogID]store.Backlog
}

// ExpectSnapshot prepares to receive a snapshot, or returns nil if another is under way. The caller ends with
// InstallSnapshot or AbandonSnapshot.
func (l *Log) ExpectSnapshot() *IncomingSnapshot {
	if l.incoming != nil {
		return nil
	}
	w := l.writer
	l.incoming = &IncomingSnapshot{
		disk: w.disk, first: w.segment.number + 1, next: w.segment.number + 1,
		measureRoom: w.measureRoom, held: w.state.Snapshot(), heldAt: w.applied,
	}
	for _, known := range w.segments.sealed() {
		l.incoming.After = known.lastSequence
	}
	return l.incoming
}

// Receive writes an encoded snapshot, and the records that next returns until io.EOF. It can run on any goroutine.
// It ends with store.ErrFull if the disk has no room for them.
func (in *IncomingSnapshot) Receive(snapshot []byte, next func() ([]byte, error)) (applied EntryID, membership []byte, err error) {
	found, err := decodeCheckpoint("snapshot", snapshot)
	if err != nil {
		return EntryID{}, nil, err
	}
	if _, err := decodeDuplicates(found.duplicates); err != nil || len(found.damage) > 0 || len(found.segments) > 0 {
		return EntryID{}, nil, errMalformed
	}
	in.checkpoint = found.checkpoint
	err = in.stage(int64(len(snapshot)), next)
	if outOfSpace(err) {
		err = errNoRoomForSnapshot
	}
	if errors.Is(err, store.ErrFull) && found.applied.Index > in.heldAt.Index {
		in.findRemoved()
	}
	return found.applied, found.membership, err
}

// stage writes the segments, and makes sure that there is room left for a checkpoint of so many bytes.
func (in *IncomingSnapshot) stage(checkpointBytes int64, next func() ([]byte, error)) (err error) {
	for last := in.After; err == nil; {
		last, err = in.receiveSegment(last, next)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	room, err := in.disk.roomForMaintenance()
	if err != nil {
		return err
	}
	// The definitions are written twice.
	if room < 2*checkpointBytes {
		return errNoRoomForSnapshot
	}
	in.checkpoint.position = position{in.next, fileHeaderBytes}
	in.next++
	header := newSegmentHeader(in.checkpoint.position.segment)
	err = in.disk.writeTemporary(segmentName(header.number), func(target file) error { return in.disk.write(target, header.encode(), 0) })
	if err != nil {
		return err
	}
	return in.disk.SyncDirectory()
}

// receiveSegment fills one segment with the messages after a sequence number, and returns the last of them.
func (in *IncomingSnapshot) receiveSegment(last uint64, next func() ([]byte, error)) (uint64, error) {
	body, ended := next()
	if ended != nil {
		return last, ended
	}
	number := in.next
	in.next++
	contents, err := rewriteSegment(in.disk, number, func(add func(body []byte) error) error {
		for size, count := int64(0), 1; ; count++ {
			sequence := sequenceIn(body)
			if sequence <= last || sequence > in.checkpoint.contents.LastSequence {
				return fmt.Errorf("message %d of a snapshot cannot follow %d", sequence, last)
			}
			if err := in.claim(recordHeaderBytes + int64(len(body))); err != nil {
				return err
			}
			last, size = sequence, size+recordHeaderBytes+int64(len(body))
			if err := add(body); err != nil || size >= in.disk.segmentBytes || count >= maxSegmentEntries {
				return err
			}
			body, ended = next()
			if errors.Is(ended, io.EOF) {
				return nil
			} else if ended != nil {
				return ended
			}
		}
	})
	if err != nil {
		return last, err
	}
	in.checkpoint.segments = append(in.checkpoint.segments, summary{number: number, lastSequence: last})
	if err := in.disk.writeIndex(contents.header, contents.entries); err != nil {
		return last, err
	}
	return last, ended
}

// InstallSnapshot replaces the log with the snapshot that was received, all at once and durably.
func (l *Log) InstallSnapshot() error {
	in := l.incoming
	l.incoming = nil
	return l.reload(&in.checkpoint, func(*disk) error { return nil })
}

// AbandonSnapshot removes what was received, unless it has been installed. If it did not fit, space is freed for the next try.
func (l *Log) AbandonSnapshot(in *IncomingSnapshot) (err error) {
	if l.incoming != in {
		return nil
	}
	l.incoming = nil
	for number := in.first; number < in.next; number++ {
		err = errors.Join(err, in.disk.removeIfPresent(segmentName(number)+temporarySuffix), in.disk.removeIfPresent(indexName(number)))
	}
	if err != nil || in.removed == nil {
		return err
	}
	return l.removeEarly(in.removed)
}

// finishInstalling renames a snapshot's segments from their temporary names, once its checkpoint is the log's.
func (r *recovery) finishInstalling() error {
	renamed := false
	for _, known := range append([]summary{{number: r.checkpoint.position.segment}}, r.checkpoint.segments...) {
		name := segmentName(known.number)
		if size, staged := r.sizes[name+temporarySuffix]; staged && !r.has(name) {
			if err := r.disk.rename(name+temporarySuffix, name); err != nil {
				return err
			}
			delete(r.sizes, name+temporarySuffix)
			r.sizes[name], renamed = size, true
		}
	}
	if renamed {
		return r.disk.SyncDirectory()
	}
	return nil
}

package journal

import (
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/store"
)

// errNoSharedRoom refuses a batch that the leader could store, but never commit.
var errNoSharedRoom = fmt.Errorf("%w: no majority of the replicas has space left on its disks", store.ErrFull)

// SegmentBytes is the size at which a segment is sealed.
func (l *Log) SegmentBytes() int64 { return l.writer.options.SegmentBytes }

// Room returns how many more bytes of entries the disk can take, at least.
func (l *Log) Room() store.Room {
	w := l.writer
	room, err := w.measureRoom()
	w.failure.set(err)
	reusable := w.allocated - w.written.end + w.disk.leastSpareBytes()
	for purpose := range room {
		room[purpose] += reusable
	}
	return room
}

func (d *disk) leastSpareBytes() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return int64(len(d.spares)) * d.segmentBytes / 2
}

// HasRoom reports whether so many bytes fit in the space that a purpose may use. If not, it sets about freeing some.
func (l *Log) HasRoom(purpose store.Purpose, bytes int64) bool {
	w := l.writer
	w.roomMeasured = false
	err := w.findRoom(purpose, bytes)
	if !errors.Is(err, store.ErrFull) {
		w.failure.set(err)
		return true
	}
	w.pace.ranShort = true
	w.armTimer()
	return false
}

// Limit has a Proposer refuse messages beyond the room that a majority of the replicas has.
func (l *Log) Limit(room store.Room) { l.writer.sharedRoom = &room }

// spendSharedRoom takes a proposal's size off the majority's room, until the next call of Limit brings a new figure.
func (p *progress) spendSharedRoom(bytes int) {
	if p.sharedRoom == nil {
		return
	}
	for purpose := range p.sharedRoom {
		p.sharedRoom[purpose] -= int64(bytes)
	}
}

// HasMessages reports whether an entry adds messages. An entry that does not is small, and may free space.
func (e Entry) HasMessages() bool {
	for data := e.Data; !e.IsMembership; {
		found, ok := decodeRecord(data, entrySalt)
		if !ok || found.kind == kindMessage {
			return ok
		}
		data = data[found.size():]
	}
	return false
}

// claim fails with store.ErrFull unless the disk has room for so many more bytes of a snapshot.
func (in *IncomingSnapshot) claim(bytes int64) error {
	// Other programs use the disk too, so it is measured again after this many bytes.
	const maxCreditBytes = 1 << 20
	in.Bytes += bytes
	for in.credit < bytes {
		room, err := in.measureRoom()
		if err != nil {
			return err
		}
		if room[in.Purpose] >= bytes {
			in.credit = min(room[in.Purpose], max(bytes, maxCreditBytes))
			break
		}
		discarded, err := in.disk.discardSpares()
		if err != nil {
			return err
		}
		if !discarded {
			return errNoRoomForSnapshot
		}
	}
	in.credit -= bytes
	return nil
}

var errNoRoomForSnapshot = fmt.Errorf("%w: the disk has no space for the copy", store.ErrFull)

// findRemoved finds the keys that the log has and the snapshot, which is later, no longer has.
func (in *IncomingSnapshot) findRemoved() {
	in.removed = in.held().Backlogs
	for id, own := range in.removed {
		if later, defined := in.checkpoint.contents.Backlogs[id]; defined && later.Keys != nil {
			own.Keys.AndNot(later.Keys)
		}
	}
}

// removeEarly frees the space of messages that the group has consumed, before this replica has the entries that say so.
// It is for a replica whose disk is full. That could otherwise take neither those entries nor a snapshot, however few
// messages are still live.
//
// This is safe because a removed key never comes back: once the missing entries are applied, the contents are the same
// as everywhere. No broker sees them before then, since a leader first applies every committed entry.
func (l *Log) removeEarly(removed map[store.BacklogID]store.Backlog) error {
	w := l.writer
	l.finishSync()
	for id, backlog := range removed {
		for keys := backlog.Keys.Iterator(); keys.HasNext(); {
			w.state.Remove(store.Ref{Backlog: id, Key: keys.Next()})
			w.removedEarly++
		}
	}
	// Only sealed segments are kept beside a snapshot, or freed.
	if len(w.entries) > 0 {
		l.roll(urgent)
	}
	w.attempt(func() error { return w.snapshot(urgent) })
	return w.failure.get()
}

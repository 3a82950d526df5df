package journal

import "github.com/godwit-mq/godwit/internal/store"

// maxSharedBytes is the most that sends leave free for the other journals of a store. A move to another journal cannot
// draw on this one's reserve, and has to pay for the growth of that journal's own.
const maxSharedBytes = 32 << 20

// ShareDisk has sends leave space for moving this journal's messages to others on the same disk.
func (j *Journal) ShareDisk() { j.writer.disk.shared.Store(true) }

// measureRoom divides the disk's free space and the reserve among the purposes. Any goroutine can call it.
//
// Sends leave room for a segment and a quarter. That is enough to move a backlog of any length, since each segment that
// the move empties makes room for the next. The other purposes may use that room, and each a larger part of the reserve
// than the one before. What checkpoints need is never given out.
func (w *writer) measureRoom() (store.Room, error) {
	beyondReserve, err := w.disk.roomForMessages()
	checkpoints := 2 * w.compactor.checkpointBytes.Load()
	reserve := max(w.disk.wantedReserve()-checkpoints, 0)
	usage := w.segments.usage.Load()
	forDraining := w.disk.marginBytes() + min(usage, w.disk.segmentBytes)*5/4
	keptFree := max(forDraining-reserve, 0)
	if w.disk.shared.Load() {
		keptFree = max(keptFree, min(usage/2, maxSharedBytes))
	}
	return store.Room{
		store.Sending:       beyondReserve - keptFree,
		store.DeadLettering: beyondReserve + reserve/4,
		store.Moving:        beyondReserve + reserve/2,
		store.Completing:    beyondReserve + reserve*3/4,
		store.Accepted:      beyondReserve + reserve*15/16,
	}, err
}

func (d *disk) wantedReserve() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.wantedBytes
}

// betweenRewrites runs a step while the compactor holds no second copy of a segment or of the checkpoint.
func (d *disk) betweenRewrites(step func() error) error {
	d.rewriting.Lock()
	defer d.rewriting.Unlock()
	return step()
}

// measureRoomFor is measureRoom for a caller that needs so many bytes. A rewrite takes space for a while. Most purposes
// are then refused and try again later, but Completing and Accepted cannot, so for those it waits for the rewrite to end.
func (w *writer) measureRoomFor(purpose store.Purpose, bytes int64) (room store.Room, err error) {
	room, err = w.measureRoom()
	if err == nil && purpose >= store.Completing && room[purpose] < bytes {
		err = w.disk.betweenRewrites(func() error {
			room, err = w.measureRoom()
			return err
		})
	}
	return room, err
}

// writeLog writes to the segment in use. A batch that was allowed to use the reserve may find that a rewrite has taken
// the same space. The rewrite gives it back, whether it succeeds or fails.
func (w *writer) writeLog(data []byte, offset int64) error {
	write := func() error { return w.disk.write(w.file, data, offset) }
	if err := write(); !outOfSpace(err) {
		return err
	}
	return w.disk.betweenRewrites(write)
}

func (w *writer) requestTick() { w.inbox.signal(func(next *work) { next.tick = true }) }

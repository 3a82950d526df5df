package journal

import "github.com/godwit-mq/godwit/internal/store"

// maxSharedBytes is the most that sends leave free for the other journals of a store. A move to another journal cannot
// draw on this one's reserve, and has to pay for the growth of that journal's own.
const maxSharedBytes = 32 << 20

// ShareDisk has sends leave space for moving this journal's messages to others on the same disk.
func (j *Journal) ShareDisk() { j.writer.disk.shared.Store(true) }

// measureRoom divides the disk's free space and the reserve among the purposes. Any goroutine can call it.
//
// Sends leave enough to copy a whole segment and a quarter more, so a backlog can be moved however long it is: each
// segment that the move empties pays for the next. The other purposes may use that space, and then a quarter, a half
// and three quarters of the reserve. What checkpoints need is never given out.
func (w *writer) measureRoom() (store.Room, error) {
	beyondReserve, err := w.disk.roomForMessages()
	checkpoints := 2 * w.janitor.checkpointBytes.Load()
	reserve := max(w.disk.wantedReserve()-checkpoints, 0)
	usage := w.shelf.usage.Load()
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
		store.Admitted:      beyondReserve + reserve*15/16,
	}, err
}

func (d *disk) wantedReserve() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.wantedBytes
}

// betweenRewrites runs a step while the janitor holds no second copy of a segment.
func (d *disk) betweenRewrites(step func() error) error {
	d.rewriting.Lock()
	defer d.rewriting.Unlock()
	return step()
}

// measureRoomFor is like measureRoom, but does not leave Completing short of so many bytes only because a segment is
// being rewritten. Its callers cannot try again later, as those of the other purposes do.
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

// writeLog writes to the segment in use. A batch that was admitted to the reserve may find that a rewrite has taken
// the same space. The rewrite gives it back, whether it succeeds or fails.
func (w *writer) writeLog(data []byte, offset int64) error {
	write := func() error { return w.disk.write(w.file, data, offset) }
	if err := write(); !outOfSpace(err) {
		return err
	}
	return w.disk.betweenRewrites(write)
}

func (w *writer) requestTick() { w.inbox.signal(func(next *work) { next.tick = true }) }

package journal

import (
	"errors"
	"io/fs"
	"sync"
	"sync/atomic"
)

const maxSpares = 2

// disk is a fileSystem that keeps some space in hand: spare segments, and a reserve file that only occupies blocks.
// When a change finds the disk full, some of that space is released and the change is tried again. It is released a
// little at a time, so that whatever filled the disk cannot take it all.
type disk struct {
	fileSystem
	segmentBytes int64
	archive      archive
	// reserveShort says, without the mutex, that the reserve is smaller than it should be.
	reserveShort atomic.Bool
	// ranOut is set when a change finds the disk full.
	ranOut atomic.Bool
	// shared says that other journals of the same store may be on this disk.
	shared atomic.Bool
	// rewriting is held while a segment or the checkpoint is rewritten, which takes space before it frees any.
	rewriting sync.Mutex

	mutex        sync.Mutex // guards the fields below, and the files that they describe
	spares       []string
	reserveBytes int64
	wantedBytes  int64
}

func newDisk(files fileSystem, segmentBytes int64, sizes map[string]int64) *disk {
	d := &disk{fileSystem: files, segmentBytes: segmentBytes, reserveBytes: sizes[reserveName]}
	d.wantedBytes = max(d.reserveBytes, d.marginBytes())
	d.reserveShort.Store(d.reserveBytes < d.wantedBytes)
	for name := range sizes {
		if _, ok := numberOf(name, spareSuffix); ok {
			d.spares = append(d.spares, name)
		}
	}
	return d
}

// marginBytes is the part of the reserve that the writer can count on, whatever the compactor needs.
func (d *disk) marginBytes() int64 { return d.segmentBytes / 8 }

// retryWhenFull makes a change that needs space. While the disk is full, it releases spares and the reserve, and tries again.
func (d *disk) retryWhenFull(change func() error) error {
	for {
		err := change()
		if !outOfSpace(err) {
			return err
		}
		d.ranOut.Store(true)
		if released, releaseErr := d.release(); !released || releaseErr != nil {
			return errors.Join(err, releaseErr)
		}
	}
}

func (d *disk) release() (released bool, err error) {
	released, err = d.discardSpares()
	if released {
		return true, err
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.reserveBytes == 0 {
		return false, nil
	}
	return true, d.resizeReserve(max(0, d.reserveBytes-d.marginBytes()/4))
}

func (d *disk) resizeReserve(size int64) error {
	open := d.Open
	if d.reserveBytes == 0 {
		open = d.Create
	}
	reserve, err := open(reserveName)
	if err != nil {
		return err
	}
	if size > d.reserveBytes {
		if err = reserve.Allocate(d.reserveBytes, size-d.reserveBytes); err != nil {
			size = d.reserveBytes
		}
	}
	d.reserveBytes = size
	d.reserveShort.Store(size < d.wantedBytes)
	return errors.Join(err, reserve.Truncate(size), reserve.Close())
}

// setReserve sizes the reserve for maintenance that needs so many bytes. It grows only into space that is there, since
// a debt would be paid from the room that is kept for draining.
func (d *disk) setReserve(maintenanceBytes int64) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	free, err := d.FreeBytes()
	if err != nil {
		return err
	}
	step := d.marginBytes() / 4
	affordable := max(d.wantedBytes, free+d.reserveBytes)
	d.wantedBytes = min(d.marginBytes()+maintenanceBytes/step*step, affordable)
	d.reserveShort.Store(d.reserveBytes < d.wantedBytes)
	_, err = d.fitReserve(free)
	return err
}

// roomForMessages brings the reserve to its size if it can, and returns the space that is free beyond it.
func (d *disk) roomForMessages() (int64, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	free, err := d.FreeBytes()
	if err != nil {
		return 0, err
	}
	return d.fitReserve(free)
}

// fitReserve is roomForMessages for a caller that holds the mutex, and has read the free space under it.
func (d *disk) fitReserve(free int64) (beyondReserve int64, err error) {
	beyondReserve = free + d.reserveBytes - d.wantedBytes
	if beyondReserve >= 0 && d.reserveBytes != d.wantedBytes {
		err = d.resizeReserve(d.wantedBytes)
		if exhausted(err) {
			return -1, nil
		}
	}
	return beyondReserve, err
}

// roomForMaintenance returns how much may be written without endangering the writer.
func (d *disk) roomForMaintenance() (int64, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	free, err := d.FreeBytes()
	return free + d.reserveBytes - d.marginBytes()/4, err
}

// retire makes a spare of an emptied segment, or deletes it.
func (d *disk) retire(number uint64, size int64) error {
	if err := d.removeIfPresent(indexName(number)); err != nil {
		return err
	}
	spare := numberedName(number, spareSuffix)
	d.mutex.Lock()
	keep := !d.archive.enabled() && len(d.spares) < maxSpares && size >= d.segmentBytes/2 && size <= 2*d.segmentBytes &&
		!d.reserveShort.Load() && d.Rename(segmentName(number), spare) == nil
	if keep {
		d.spares = append(d.spares, spare)
	}
	d.mutex.Unlock()
	if keep {
		return nil
	}
	return d.removeIfPresent(segmentName(number))
}

func (d *disk) takeSpare() (name string, ok bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.spares) == 0 {
		return "", false
	}
	name, d.spares = d.spares[0], d.spares[1:]
	return name, true
}

func (d *disk) discardSpares() (discarded bool, err error) {
	for name, ok := d.takeSpare(); ok; name, ok = d.takeSpare() {
		discarded, err = true, errors.Join(err, d.removeIfPresent(name))
	}
	return discarded, err
}

// createSegment makes an empty segment durable, in a spare if there is one, and returns it open with the file's size.
func (d *disk) createSegment(header fileHeader) (created file, size int64, err error) {
	name, reused := d.takeSpare()
	if reused {
		created, err = d.Open(name)
		if err != nil {
			err = errors.Join(err, d.Remove(name))
		}
	} else {
		name = segmentName(header.number) + temporarySuffix
		created, err = d.create(name)
	}
	if err != nil {
		return nil, 0, err
	}
	if err = d.write(created, header.encode(), 0); err == nil {
		err = created.Sync()
	}
	if err == nil {
		err = d.install(name, segmentName(header.number))
	}
	if err == nil {
		size, err = created.Size()
	}
	if err != nil {
		return nil, 0, errors.Join(err, created.Close())
	}
	return created, size, nil
}

func (d *disk) create(name string) (created file, err error) {
	err = d.retryWhenFull(func() (err error) {
		created, err = d.Create(name)
		return err
	})
	return created, err
}

func (d *disk) write(target file, data []byte, offset int64) error {
	return d.retryWhenFull(func() error {
		_, err := target.WriteAt(data, offset)
		return err
	})
}

func (d *disk) rename(from, to string) error {
	return d.retryWhenFull(func() error { return d.Rename(from, to) })
}

// install gives a synced file its name, durably.
func (d *disk) install(from, to string) error {
	if err := d.rename(from, to); err != nil {
		return err
	}
	return d.SyncDirectory()
}

// writeFile creates a file and fills it, or else removes it.
func (d *disk) writeFile(name string, fill func(file) error) error {
	created, err := d.create(name)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(created), created.Close()); err != nil {
		return errors.Join(err, d.Remove(name))
	}
	return nil
}

// writeTemporary writes and syncs the file that is to replace name.
func (d *disk) writeTemporary(name string, fill func(file) error) error {
	return d.writeFile(name+temporarySuffix, func(target file) error {
		if err := fill(target); err != nil {
			return err
		}
		return target.Sync()
	})
}

// replace gives name new contents, durably and all at once.
func (d *disk) replace(name string, data []byte) error {
	if err := d.writeTemporary(name, func(target file) error { return d.write(target, data, 0) }); err != nil {
		return err
	}
	return d.install(name+temporarySuffix, name)
}

func (d *disk) removeIfPresent(name string) error {
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *disk) readFile(name string) ([]byte, error) {
	opened, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	size, err := opened.Size()
	data := make([]byte, size)
	if err == nil {
		_, err = opened.ReadAt(data, 0)
	}
	return data, errors.Join(err, opened.Close())
}

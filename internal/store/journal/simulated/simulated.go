// Package simulated is a disk for tests, whose power can be cut.
package simulated

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"

	"github.com/godwit-mq/godwit/internal/store/journal/folder"
)

// Disk is a folder.Folder in memory that knows which changes are not yet durable.
type Disk struct {
	Mutex        sync.Mutex // guards everything, the files too
	Names        map[string]*Inode
	durableNames map[string]*Inode
	renames      []rename
	Capacity     int64
	// Before sees each change before it is made, under the mutex, and may fail it.
	Before func(operation, name string) error
	// Unreadable, if set, picks the reads that fail as those of a bad sector do. It is called under the mutex.
	Unreadable func(node *Inode, offset, length int64) bool
	// Deaf makes it ignore the syncs of one operation: "sync" or "syncDirectory".
	Deaf      string
	Counts    map[string]int
	BytesRead int
	OpenFiles int
}

// Inode is the contents of a file.
type Inode struct {
	Data, durable []byte
	changes       []change
}

// change is a write or, with nil data, a truncation.
type change struct {
	offset int64
	data   []byte
}

// rename is also a creation, with no from, and a removal, with no to.
type rename struct {
	from, to string
	node     *Inode
}

// New returns an empty disk.
func New() *Disk {
	return &Disk{Names: map[string]*Inode{}, durableNames: map[string]*Inode{}, Capacity: 1 << 40, Counts: map[string]int{}}
}

// Settle makes Data durable as it is.
func (n *Inode) Settle() { n.durable, n.changes = bytes.Clone(n.Data), nil }

func (c change) applyTo(data []byte) []byte {
	data = append(data, make([]byte, max(0, int(c.offset)+len(c.data)-len(data)))...)
	if c.data == nil {
		return data[:c.offset]
	}
	copy(data[c.offset:], c.data)
	return data
}

func (r rename) applyTo(names map[string]*Inode) {
	if names[r.from] == r.node {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.node
	}
}

// AfterPowerCut returns what might be left now. Each unsynced change to a name, and each sector of each unsynced write,
// survives or not by itself; later ones can therefore be there without earlier ones. It needs the mutex.
func (d *Disk) AfterPowerCut(random *rand.Rand) *Disk {
	odds := []float64{0, 0.5, 0.9, 1}
	nameOdds, writeOdds, sectorOdds := odds[random.IntN(4)], odds[random.IntN(4)], odds[1+random.IntN(3)]
	names := maps.Clone(d.durableNames)
	for _, r := range d.renames {
		if random.Float64() < nameOdds {
			r.applyTo(names)
		}
	}
	left := New()
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := bytes.Clone(names[name].durable)
		for _, c := range names[name].changes {
			if random.Float64() >= writeOdds {
				continue
			}
			if c.data == nil {
				data = c.applyTo(data)
			}
			const sectorBytes = 64
			for offset, rest := c.offset, c.data; len(rest) > 0; {
				size := min(int64(len(rest)), sectorBytes-offset%sectorBytes)
				if random.Float64() < sectorOdds {
					data = change{offset, rest[:size]}.applyTo(data)
				}
				offset, rest = offset+size, rest[size:]
			}
		}
		left.Names[name] = &Inode{Data: data, durable: bytes.Clone(data)}
	}
	left.durableNames = maps.Clone(left.Names)
	return left
}

// AfterWorstPowerCut returns only what is durable. It needs the mutex.
func (d *Disk) AfterWorstPowerCut() *Disk {
	left := New()
	for name, node := range d.durableNames {
		left.Names[name] = &Inode{Data: bytes.Clone(node.durable), durable: bytes.Clone(node.durable)}
	}
	left.durableNames = maps.Clone(left.Names)
	return left
}

// AfterKill returns the disk as the next process would find it: with all changes, the unsynced still unsynced. It needs
// the mutex.
func (d *Disk) AfterKill() *Disk {
	copies := map[*Inode]*Inode{}
	duplicate := func(node *Inode) *Inode {
		if copies[node] == nil {
			copies[node] = &Inode{bytes.Clone(node.Data), bytes.Clone(node.durable), slices.Clone(node.changes)}
		}
		return copies[node]
	}
	left := New()
	left.Capacity = d.Capacity
	for name, node := range d.Names {
		left.Names[name] = duplicate(node)
	}
	for name, node := range d.durableNames {
		left.durableNames[name] = duplicate(node)
	}
	for _, r := range d.renames {
		left.renames = append(left.renames, rename{r.from, r.to, duplicate(r.node)})
	}
	return left
}

// FailSync has one sync of a file fail as on a thin volume that has run out: the one after so many more.
func (d *Disk) FailSync(after int) {
	d.Mutex.Lock()
	defer d.Mutex.Unlock()
	d.Before = func(operation, _ string) error {
		if operation != "sync" {
			return nil
		}
		after--
		if after == -1 {
			return syscall.EIO
		}
		return nil
	}
}

// Locked runs look under the mutex.
func Locked[T any](d *Disk, look func() T) T {
	d.Mutex.Lock()
	defer d.Mutex.Unlock()
	return look()
}

func (d *Disk) change(operation, name string, apply func() error) error {
	return Locked(d, func() error {
		d.Counts[operation]++
		if d.Before != nil {
			if err := d.Before(operation, name); err != nil {
				return err
			}
		}
		if operation == d.Deaf {
			return nil
		}
		return apply()
	})
}

func (d *Disk) move(from, to string, node *Inode) error {
	if node == nil {
		return fs.ErrNotExist
	}
	d.renames = append(d.renames, rename{from, to, node})
	rename{from, to, node}.applyTo(d.Names)
	return nil
}

// Used returns the size of all files. It needs the mutex.
func (d *Disk) Used() (total int64) {
	for _, node := range d.Names {
		total += int64(len(node.Data))
	}
	return total
}

// Open implements folder.Folder.
func (d *Disk) Open(name string) (folder.File, error) {
	d.Mutex.Lock()
	defer d.Mutex.Unlock()
	if d.Names[name] == nil {
		return nil, fs.ErrNotExist
	}
	d.OpenFiles++
	return &file{d, name, d.Names[name]}, nil
}

// Create implements folder.Folder.
func (d *Disk) Create(name string) (folder.File, error) {
	err := d.change("create", name, func() error {
		if node := d.Names[name]; node != nil {
			node.Data, node.changes = nil, append(node.changes, change{})
			return nil
		}
		return d.move("", name, new(Inode))
	})
	if err != nil {
		return nil, err
	}
	return d.Open(name)
}

// Rename implements folder.Folder.
func (d *Disk) Rename(from, to string) error {
	return d.change("rename", from+" "+to, func() error { return d.move(from, to, d.Names[from]) })
}

// Remove implements folder.Folder.
func (d *Disk) Remove(name string) error {
	return d.change("remove", name, func() error { return d.move(name, "", d.Names[name]) })
}

// SyncDirectory implements folder.Folder.
func (d *Disk) SyncDirectory() error {
	return d.change("syncDirectory", "", func() error {
		d.durableNames, d.renames = maps.Clone(d.Names), nil
		return nil
	})
}

// List implements folder.Folder.
func (d *Disk) List() (map[string]int64, error) {
	d.Mutex.Lock()
	defer d.Mutex.Unlock()
	sizes := map[string]int64{}
	for name, node := range d.Names {
		sizes[name] = int64(len(node.Data))
	}
	return sizes, nil
}

// FreeBytes implements folder.Folder.
func (d *Disk) FreeBytes() (int64, error) {
	return Locked(d, func() int64 { return max(0, d.Capacity-d.Used()) }), nil
}

// Close implements folder.Folder.
func (d *Disk) Close() error { return nil }

type file struct {
	disk *Disk
	// name is the one it was opened by.
	name string
	node *Inode
}

func (f *file) edit(operation string, c change) error {
	return f.disk.change(operation, f.name, func() error {
		if growth := c.offset + int64(len(c.data)-len(f.node.Data)); growth > 0 && f.disk.Used()+growth > f.disk.Capacity {
			return syscall.ENOSPC
		}
		f.node.Data, f.node.changes = c.applyTo(f.node.Data), append(f.node.changes, c)
		return nil
	})
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.edit("write", change{offset, append([]byte{}, data...)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *file) Truncate(size int64) error { return f.edit("truncate", change{offset: size}) }

func (f *file) Allocate(offset, length int64) error {
	return f.edit("allocate", change{offset: offset + length})
}

// Sync, if it fails, leaves the file as Linux does: the unsynced writes can still be read, but count as clean, so no
// later sync makes them durable.
func (f *file) Sync() error {
	err := f.disk.change("sync", f.name, func() error {
		for _, c := range f.node.changes {
			f.node.durable = c.applyTo(f.node.durable)
		}
		f.node.changes = nil
		return nil
	})
	if err != nil {
		f.disk.Mutex.Lock()
		defer f.disk.Mutex.Unlock()
		f.node.changes = slices.DeleteFunc(f.node.changes, func(c change) bool { return c.data != nil })
	}
	return err
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	f.disk.Mutex.Lock()
	defer f.disk.Mutex.Unlock()
	if f.disk.Unreadable != nil && f.disk.Unreadable(f.node, offset, int64(len(data))) {
		return 0, syscall.EIO
	}
	count := copy(data, f.node.Data[min(offset, int64(len(f.node.Data))):])
	f.disk.Counts["read"]++
	f.disk.BytesRead += count
	if count < len(data) {
		return count, io.EOF
	}
	return count, nil
}

func (f *file) Size() (int64, error) {
	return Locked(f.disk, func() int64 { return int64(len(f.node.Data)) }), nil
}

func (f *file) Close() error {
	return Locked(f.disk, func() error {
		f.disk.OpenFiles--
		return nil
	})
}

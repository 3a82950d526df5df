package journal

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// simulatedDisk is a fileSystem in memory that knows which changes are not yet durable.
type simulatedDisk struct {
	mutex        sync.Mutex // guards everything, the files too
	names        map[string]*inode
	durableNames map[string]*inode
	renames      []rename
	capacity     int64
	// before sees each change before it is made, under the mutex, and may fail it.
	before func(operation, name string) error
	// deaf makes it ignore the syncs of one operation: "sync" or "syncDirectory".
	deaf      string
	counts    map[string]int
	bytesRead int
	openFiles int
}

type inode struct {
	data, durable []byte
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
	node     *inode
}

func newSimulatedDisk() *simulatedDisk {
	return &simulatedDisk{names: map[string]*inode{}, durableNames: map[string]*inode{}, capacity: 1 << 40, counts: map[string]int{}}
}

func (c change) applyTo(data []byte) []byte {
	data = append(data, make([]byte, max(0, int(c.offset)+len(c.data)-len(data)))...)
	if c.data == nil {
		return data[:c.offset]
	}
	copy(data[c.offset:], c.data)
	return data
}

func (r rename) applyTo(names map[string]*inode) {
	if names[r.from] == r.node {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.node
	}
}

// afterPowerCut returns what might be left now. Each unsynced change to a name, and each sector of each unsynced write,
// survives or not by itself; later ones can therefore be there without earlier ones. It needs the mutex.
func (d *simulatedDisk) afterPowerCut(random *rand.Rand) *simulatedDisk {
	odds := []float64{0, 0.5, 0.9, 1}
	nameOdds, writeOdds, sectorOdds := odds[random.IntN(4)], odds[random.IntN(4)], odds[1+random.IntN(3)]
	names := maps.Clone(d.durableNames)
	for _, r := range d.renames {
		if random.Float64() < nameOdds {
			r.applyTo(names)
		}
	}
	left := newSimulatedDisk()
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
		left.names[name] = &inode{data: data, durable: bytes.Clone(data)}
	}
	left.durableNames = maps.Clone(left.names)
	return left
}

// afterKill returns the disk as the next process would find it: with all changes, the unsynced still unsynced. It needs
// the mutex.
func (d *simulatedDisk) afterKill() *simulatedDisk {
	copies := map[*inode]*inode{}
	duplicate := func(node *inode) *inode {
		if copies[node] == nil {
			copies[node] = &inode{bytes.Clone(node.data), bytes.Clone(node.durable), slices.Clone(node.changes)}
		}
		return copies[node]
	}
	left := newSimulatedDisk()
	left.capacity = d.capacity
	for name, node := range d.names {
		left.names[name] = duplicate(node)
	}
	for name, node := range d.durableNames {
		left.durableNames[name] = duplicate(node)
	}
	for _, r := range d.renames {
		left.renames = append(left.renames, rename{r.from, r.to, duplicate(r.node)})
	}
	return left
}

// locked runs look under the mutex.
func locked[T any](d *simulatedDisk, look func() T) T {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return look()
}

func (d *simulatedDisk) change(operation, name string, apply func() error) error {
	return locked(d, func() error {
		d.counts[operation]++
		if d.before != nil {
			if err := d.before(operation, name); err != nil {
				return err
			}
		}
		if operation == d.deaf {
			return nil
		}
		return apply()
	})
}

func (d *simulatedDisk) move(from, to string, node *inode) error {
	if node == nil {
		return fs.ErrNotExist
	}
	d.renames = append(d.renames, rename{from, to, node})
	rename{from, to, node}.applyTo(d.names)
	return nil
}

func (d *simulatedDisk) used() (total int64) {
	for _, node := range d.names {
		total += int64(len(node.data))
	}
	return total
}

func (d *simulatedDisk) Open(name string) (file, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	d.openFiles++
	return &simulatedFile{d, name, d.names[name]}, nil
}

func (d *simulatedDisk) Create(name string) (file, error) {
	err := d.change("create", name, func() error {
		if node := d.names[name]; node != nil {
			node.data, node.changes = nil, append(node.changes, change{})
			return nil
		}
		return d.move("", name, new(inode))
	})
	if err != nil {
		return nil, err
	}
	return d.Open(name)
}

func (d *simulatedDisk) Rename(from, to string) error {
	return d.change("rename", from+" "+to, func() error { return d.move(from, to, d.names[from]) })
}

func (d *simulatedDisk) Remove(name string) error {
	return d.change("remove", name, func() error { return d.move(name, "", d.names[name]) })
}

func (d *simulatedDisk) SyncDirectory() error {
	return d.change("syncDirectory", "", func() error {
		d.durableNames, d.renames = maps.Clone(d.names), nil
		return nil
	})
}

func (d *simulatedDisk) List() (map[string]int64, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	sizes := map[string]int64{}
	for name, node := range d.names {
		sizes[name] = int64(len(node.data))
	}
	return sizes, nil
}

func (d *simulatedDisk) FreeBytes() (int64, error) {
	return locked(d, func() int64 { return max(0, d.capacity-d.used()) }), nil
}

func (d *simulatedDisk) Close() error { return nil }

type simulatedFile struct {
	disk *simulatedDisk
	// name is the one it was opened by.
	name string
	node *inode
}

func (f *simulatedFile) edit(operation string, c change) error {
	return f.disk.change(operation, f.name, func() error {
		if growth := c.offset + int64(len(c.data)-len(f.node.data)); growth > 0 && f.disk.used()+growth > f.disk.capacity {
			return errNoSpace
		}
		f.node.data, f.node.changes = c.applyTo(f.node.data), append(f.node.changes, c)
		return nil
	})
}

func (f *simulatedFile) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.edit("write", change{offset, append([]byte{}, data...)}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (f *simulatedFile) Truncate(size int64) error { return f.edit("truncate", change{offset: size}) }

func (f *simulatedFile) Allocate(offset, length int64) error {
	return f.edit("allocate", change{offset: offset + length})
}

func (f *simulatedFile) Sync() error {
	return f.disk.change("sync", f.name, func() error {
		for _, c := range f.node.changes {
			f.node.durable = c.applyTo(f.node.durable)
		}
		f.node.changes = nil
		return nil
	})
}

func (f *simulatedFile) ReadAt(data []byte, offset int64) (int, error) {
	f.disk.mutex.Lock()
	defer f.disk.mutex.Unlock()
	count := copy(data, f.node.data[min(offset, int64(len(f.node.data))):])
	f.disk.counts["read"]++
	f.disk.bytesRead += count
	if count < len(data) {
		return count, io.EOF
	}
	return count, nil
}

func (f *simulatedFile) Size() (int64, error) {
	return locked(f.disk, func() int64 { return int64(len(f.node.data)) }), nil
}

func (f *simulatedFile) Close() error {
	return locked(f.disk, func() error {
		f.disk.openFiles--
		return nil
	})
}

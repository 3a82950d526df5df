package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/godwit-mq/godwit/internal/store/journal/folder"
)

type (
	fileSystem = folder.Folder
	file       = folder.File
)

// directory is the real fileSystem. It goes through os.Root, whose files can be renamed while open on Windows too.
type directory struct {
	root *os.Root
	lock *flock.Flock
}

// lockDirectory opens an existing directory for this process alone.
func lockDirectory(path string) (*directory, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, lockName))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("%w: stop the broker that uses it, or choose another directory", ErrLocked)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &directory{root: root, lock: lock}, nil
}

// makeDirectory creates path and its parents durably.
func makeDirectory(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(filepath.Clean(path))
	if parent != path {
		if err := makeDirectory(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o750); err != nil {
		return err
	}
	return syncDirectory(parent)
}

func (d *directory) Open(name string) (file, error) { return d.open(name, os.O_RDWR) }

func (d *directory) Create(name string) (file, error) {
	return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
}

func (d *directory) open(name string, flags int) (file, error) {
	opened, err := d.root.OpenFile(name, flags, 0o640)
	if err != nil {
		return nil, err
	}
	return osFile{opened}, nil
}

func (d *directory) Rename(from, to string) error { return d.root.Rename(from, to) }
func (d *directory) Remove(name string) error     { return d.root.Remove(name) }
func (d *directory) SyncDirectory() error         { return syncDirectory(d.root.Name()) }
func (d *directory) FreeBytes() (int64, error)    { return freeBytes(d.root.Name()) }
func (d *directory) Close() error                 { return errors.Join(d.root.Close(), d.lock.Close()) }

func (d *directory) List() (map[string]int64, error) {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(entries))
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		sizes[entry.Name()] = info.Size()
	}
	return sizes, nil
}

// exhausted reports whether err is only a lack of space or of file descriptors, which may pass.
func exhausted(err error) bool {
	return outOfSpace(err) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// fill allocates a range by writing it.
func (f osFile) fill(offset, length int64) error {
	zeros := make([]byte, min(length, 1<<20))
	for done := int64(0); done < length; done += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), length-done)], offset+done); err != nil {
			return err
		}
	}
	return nil
}

// FreeBytes returns the space that is left on the file system of a folder.
func FreeBytes(folder string) (int64, error) { return freeBytes(folder) }

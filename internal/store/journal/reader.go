package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/godwit-mq/godwit/internal/store"
)

// Reader implements store.Reader on the directory of a Journal or a Log. It keeps brokers out until it is closed.
type Reader struct {
	writer   *writer
	contents store.Contents
}

// OpenReader recovers a journal in memory. Of a replica it takes all entries, since it may have confirmed some that it
// does not yet know to be committed. It fails with fs.ErrNotExist if there is no journal.
func OpenReader(options Options) (_ *Reader, err error) {
	if options.Folder == nil {
		options.Folder, err = shareDirectory(options.Directory)
		if err != nil {
			return nil, inDirectory(options.Directory, err)
		}
	}
	return openWith(options, func(files fileSystem, options Options) (*Reader, error) {
		w, err := recoverInMemory(unchangeable{files}, options)
		if err != nil {
			return nil, err
		}
		return &Reader{writer: w, contents: w.state.Contents()}, nil
	})
}

func recoverInMemory(files fileSystem, options Options) (*writer, error) {
	sizes, err := files.List()
	if err != nil {
		return nil, err
	}
	if isNew(sizes) {
		return nil, fs.ErrNotExist
	}
	r := &recovery{writer: newWriter(files, options, sizes), sizes: sizes}
	r.replica = r.has(identityName)
	if err := r.loadCheckpoint(); err != nil {
		return nil, err
	}
	r.applied = r.checkpoint.applied
	for number := r.checkpoint.position.segment; r.file == nil; number++ {
		if err := r.replay(number); err != nil {
			return nil, err
		}
	}
	err = errors.Join(r.applyTail(r.last().Index, r.indexEntry), r.checkSegments())
	r.written.entries = r.entries
	r.segments.publish(r.segment, r.written)
	return r.writer, errors.Join(err, r.file.Close())
}

// Last returns a replica's last entry, and zero for any other journal.
func (r *Reader) Last() EntryID { return r.writer.applied }

// Contents implements store.Reader.
func (r *Reader) Contents() store.Contents { return r.contents }

// Read implements store.Reader.
func (r *Reader) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	return (&Journal{writer: r.writer}).Read(keys, visit)
}

// Close implements store.Reader.
func (r *Reader) Close() error { return errors.Join(r.writer.segments.close(), r.writer.disk.Close()) }

var errReadOnly = errors.New("an interrupted change has to be completed: start its broker once, and stop it")

// unchangeable refuses to make, rename or remove a file.
type unchangeable struct{ fileSystem }

func (unchangeable) Create(string) (file, error) { return nil, errReadOnly }
func (unchangeable) Rename(_, _ string) error    { return errReadOnly }
func (unchangeable) Remove(string) error         { return errReadOnly }

// sharedDirectory opens its files only for reading.
type sharedDirectory struct{ *directory }

func (d sharedDirectory) Open(name string) (file, error) { return d.open(name, os.O_RDONLY) }

// shareDirectory opens a directory together with other readers. A copy of a journal need not have the lock's file.
func shareDirectory(path string) (fileSystem, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, lockName), flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryRLock()
	if err == nil && !locked {
		err = fmt.Errorf("%w: stop the broker that uses it", ErrLocked)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, root.Close())
	}
	return sharedDirectory{&directory{root: root, lock: lock}}, nil
}

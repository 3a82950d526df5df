package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/dirlock"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// The periods of a Locker that sets none.
const (
	DefaultLockPoll      = 250 * time.Millisecond
	DefaultLockKeepAlive = time.Second
)

// pairingFile is in both ActiveMQ's folder and Godwit's, with the same contents, if machines could share just one of them.
const pairingFile = "godwit.id"

// Disk is a Backend of one or more journals, in folders that brokers may share.
// The master has the lock in the first of the Foreign folders.
type Disk struct {
	Locker  Locker
	Archive Archive
	// Filters give destinations journals of their own.
	Filters []*Filter
}

// Locker says how brokers take turns on a folder.
type Locker struct {
	// Off leaves only the journal's own lock, which is not waited for.
	Off bool
	// Required refuses a folder that cannot be locked, as it is read-only.
	Required     bool
	FailIfLocked bool
	// Poll is the time between a standby's attempts, and KeepAlive that between a master's checks. Each is 0 for the default.
	Poll, KeepAlive time.Duration
}

// Archive says whether journal files are kept once they are no longer needed. Folder is empty for one beside the journal.
type Archive struct {
	On     bool
	Folder string
}

func (a Archive) folder(home, shard string) string {
	if !a.On {
		return ""
	}
	return filepath.Join(cmp.Or(a.Folder, filepath.Join(home, "archive")), shard)
}

// turns is the source of a Disk.
type turns struct {
	Disk
	server   *Server
	settings Store
	// waiting is nil unless the broker stands by.
	waiting atomic.Pointer[string]
}

func (d Disk) open(s *Server) (store.Source, error) {
	return &turns{Disk: d, server: s, settings: s.options.Store}, nil
}

func (s Store) home() string { return filepath.Dir(s.Journal) }

func (t *turns) Status() store.Status {
	if waiting := t.waiting.Load(); waiting != nil {
		return store.Status{Waiting: *waiting}
	}
	return sole{t.server}.Status()
}

func (*turns) Close() error { return nil }

func (t *turns) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	defer t.waiting.Store(nil)
	// An import or a restore leaves ActiveMQ's folder as it is, and is kept apart from a broker by the journal's lock.
	locks := !t.Locker.Off && len(t.settings.Foreign) > 0 && ctx.Value(demandKey{}) == nil
	for {
		held := &tenure{turns: t, stopped: stopped, ended: make(chan struct{})}
		held.close = sync.OnceValue(held.end)
		err := held.begin(ctx, locks)
		if err == nil {
			// Both settings are about the start of the process.
			t.settings.Wipe, t.Locker.FailIfLocked = false, false
			return held, nil
		}
		if held.lock != nil {
			err = errors.Join(err, held.lock.Close())
		}
		// An old master keeps the journal's lock until it has stopped.
		if !locks || t.Locker.FailIfLocked || !errors.Is(err, dirlock.ErrTaken) && !errors.Is(err, journal.ErrLocked) {
			return nil, err
		}
		if waiting := "the lock on " + t.settings.Foreign[0]; t.waiting.Swap(&waiting) == nil {
			t.server.log.Info("another broker has locked the store, and this one stands by", "directory", t.settings.Foreign[0])
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(cmp.Or(t.Locker.Poll, DefaultLockPoll)):
		}
	}
}

// tenure is the store for as long as one broker is its master.
type tenure struct {
	store.Store
	turns *turns
	// lock is nil if the folder is not locked.
	lock     *dirlock.Lock
	stopped  func(error)
	stopping sync.Once
	close    func() error
	ended    chan struct{}
	watching sync.WaitGroup
	// lost is set by the watcher.
	lost error

	mutex    sync.Mutex // guards journals
	journals []*journal.Journal
}

func (t *tenure) stop(reason error) { t.stopping.Do(func() { t.stopped(reason) }) }

func (t *tenure) begin(ctx context.Context, locks bool) (err error) {
	if locks {
		if err := t.takeLock(); err != nil {
			return err
		}
	}
	if t.Store, err = t.openStore(ctx); err != nil || t.lock == nil {
		return err
	}
	if err := t.turns.settings.pair(); err != nil {
		return errors.Join(err, t.Store.Close())
	}
	t.watching.Go(t.watch)
	return nil
}

func (t *tenure) takeLock() (err error) {
	settings := t.turns.settings
	if err := settings.checkPairing(); err != nil {
		return err
	}
	switch t.lock, err = dirlock.Take(settings.Foreign[0]); {
	case errors.Is(err, dirlock.ErrActiveMQ):
		return fmt.Errorf("%w: stop ActiveMQ first, and its standby too", err)
	case errors.Is(err, dirlock.ErrReadOnly) && t.turns.Locker.Required:
		return fmt.Errorf("%w: let this broker's user write to it, or remove the locker", err)
	case errors.Is(err, dirlock.ErrReadOnly):
		t.turns.server.log.Warn("only brokers that share the journal's folder are kept out, and ActiveMQ is not", "reason", err)
		return nil
	case err != nil:
		return err
	}
	// Another broker may have been the first master in between.
	return settings.checkPairing()
}

func (t *tenure) watch() {
	ticker := time.NewTicker(cmp.Or(t.turns.Locker.KeepAlive, DefaultLockKeepAlive))
	defer ticker.Stop()
	for {
		if err := t.lock.Check(); err != nil {
			t.lost = fmt.Errorf("%w: it has lost its lock: %w", store.ErrDeposed, err)
			t.stop(t.lost)
			return
		}
		select {
		case <-t.ended:
			return
		case <-ticker.C:
		}
	}
}

func (t *tenure) Close() error { return t.close() }

// end gives up the lock last. Once that is lost, it writes nothing more, not even a checkpoint.
func (t *tenure) end() error {
	if t.lock == nil {
		return t.Store.Close()
	}
	close(t.ended)
	if t.watching.Wait(); t.lost != nil {
		t.mutex.Lock()
		for _, each := range t.journals {
			each.Abandon(t.lost)
		}
		t.mutex.Unlock()
	}
	return errors.Join(t.Store.Close(), t.lock.Close())
}

// checkPairing refuses a journal other than the one that an earlier master has used with ActiveMQ's folder.
func (s Store) checkPairing() error {
	shared := filepath.Join(s.Foreign[0], pairingFile)
	theirs, err := os.ReadFile(shared)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(theirs) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	ours, err := os.ReadFile(filepath.Join(s.home(), pairingFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !bytes.Equal(ours, theirs) {
		return fmt.Errorf("%s has been used with another journal than the one in %s: have all brokers share that folder too; "+
			"if the other journal is gone for good, delete %s", s.Foreign[0], s.home(), shared)
	}
	return err
}

// pair writes the pairing files, unless whoever shares one of the two folders must be sharing the other.
func (s Store) pair() error {
	leadsElsewhere := func(folder string) bool {
		status, err := os.Lstat(folder)
		return err != nil || !status.IsDir() || isMountPoint(folder)
	}
	shared := filepath.Join(s.Foreign[0], pairingFile)
	if status, err := os.Stat(shared); err == nil && status.Size() > 0 ||
		!leadsElsewhere(s.home()) && (filepath.Dir(s.home()) == s.Foreign[0] || !leadsElsewhere(s.Foreign[0])) {
		return nil
	}
	id := []byte("1 " + rand.Text() + "\n")
	if err := writeDurably(filepath.Join(s.home(), pairingFile), id); err != nil {
		return err
	}
	return writeDurably(shared, id)
}

func writeDurably(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o640)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	locks := !t.Locker.Off && len(t.settings.Foreign) > 0 && t.server.demand == nil
	for {
		held := &leadership{turns: t, stopped: stopped, ended: make(chan struct{})}
		held.close = sync.OnceValue(held.end)
		err := held.begin(ctx, locks)
		if err == nil {
			// Both settings are about the start of the process.
			t.settings.Wipe, t.Locker.FailIfLocked = false, false
			if held.divided != nil {
				return dividedLeadership{held, held.divided}, nil
			}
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

// leadership is the store for as long as one broker is its master.
type leadership struct {
	store.Store
	turns *turns
	// divided is nil for a single journal.
	divided store.Divided
	// lock is nil if the folder is not locked.
	lock     *dirlock.Lock
	stopped  func(error)
	stopping sync.Once
	close    func() error
	ended    chan struct{}
	watching sync.WaitGroup

	mutex    sync.Mutex // guards journals
	journals []*journal.Journal
}

// dividedLeadership is that of a store of several journals.
type dividedLeadership struct {
	*leadership
	store.Divided
}

func (l *leadership) stop(reason error) { l.stopping.Do(func() { l.stopped(reason) }) }

func (l *leadership) begin(ctx context.Context, locks bool) (err error) {
	if locks {
		if err := l.takeLock(); err != nil {
			return err
		}
	}
	if l.Store, err = l.openStore(ctx); err != nil || l.lock == nil {
		return err
	}
	if err := l.turns.settings.pair(); err != nil {
		return errors.Join(err, l.Store.Close())
	}
	l.watching.Go(l.watch)
	return nil
}

func (l *leadership) takeLock() (err error) {
	settings := l.turns.settings
	if err := settings.checkPairing(); err != nil {
		return err
	}
	switch l.lock, err = dirlock.Take(settings.Foreign[0]); {
	case errors.Is(err, dirlock.ErrActiveMQ):
		return fmt.Errorf("%w: stop ActiveMQ first, and its standby too", err)
	case errors.Is(err, dirlock.ErrReadOnly):
		return l.turns.goUnlocked(err)
	case err != nil:
		return err
	}
	// Another broker may have been the first master in between.
	return settings.checkPairing()
}

// goUnlocked allows a folder that cannot be locked only if the journal's own lock stops all who share that folder.
// Otherwise each of them would import its messages, and serve them from a journal of its own.
func (t *turns) goUnlocked(reason error) error {
	switch {
	case t.Locker.Required:
		return fmt.Errorf("%w: let this broker's user write to it, or remove the locker", reason)
	case t.settings.mayBeSharedApart():
		return fmt.Errorf("%w, so a broker on another machine could serve the same messages: let this broker's user write to it; "+
			`or run godwit import, and take the folder away; or set useLock="false" if there is no other broker`, reason)
	}
	t.server.log.Warn("other Godwit brokers are kept out of the store, but ActiveMQ is not", "reason", reason)
	return nil
}

func (l *leadership) watch() {
	ticker := time.NewTicker(cmp.Or(l.turns.Locker.KeepAlive, DefaultLockKeepAlive))
	defer ticker.Stop()
	for {
		if err := l.lock.Check(); err != nil {
			l.abandon(fmt.Errorf("%w: it has lost its lock: %w", store.ErrDeposed, err))
			return
		}
		select {
		case <-l.ended:
			return
		case <-ticker.C:
		}
	}
}

// abandon stops all writing at once, as the journals may already be another broker's.
func (l *leadership) abandon(reason error) {
	l.stop(reason)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, each := range l.journals {
		each.Abandon(reason)
	}
}

func (l *leadership) Close() error { return l.close() }

// end gives up the lock last.
func (l *leadership) end() error {
	if l.lock == nil {
		return l.Store.Close()
	}
	close(l.ended)
	l.watching.Wait()
	return errors.Join(l.Store.Close(), l.lock.Close())
}

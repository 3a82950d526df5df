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
	"github.com/godwit-mq/godwit/internal/store/sql"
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
	// Database, unless it is nil, has a lease that the master needs as well as the folder's lock.
	Database *SQL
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
	// lockTable is nil unless the Locker has a Database.
	lockTable *sql.LockTable
	// waiting is nil unless the broker stands by.
	waiting atomic.Pointer[string]
}

func (d Disk) open(s *Server) (store.Source, error) {
	lockTable, err := d.Locker.openLockTable(s)
	if err != nil {
		return nil, err
	}
	return &turns{Disk: d, server: s, settings: s.options.Store, lockTable: lockTable}, nil
}

func (s Store) home() string { return filepath.Dir(s.Journal) }

func (t *turns) Status() store.Status {
	if waiting := t.waiting.Load(); waiting != nil {
		return store.Status{Waiting: *waiting}
	}
	return sole{t.server}.Status()
}

func (t *turns) Close() error {
	if t.lockTable == nil {
		return nil
	}
	return t.lockTable.Close()
}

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
		err = errors.Join(err, held.unlock())
		if !locks || t.Locker.FailIfLocked || !t.standsBy(err) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(cmp.Or(t.Locker.Poll, DefaultLockPoll)):
		}
	}
}

// standsBy reports whether waiting may cure an error, and then tells operators what the broker waits for.
func (t *turns) standsBy(err error) bool {
	waiting, isAway := "the lock on "+t.settings.Foreign[0], errors.Is(err, sql.ErrAway)
	// An old master keeps the journal's lock until it has stopped.
	isTaken := errors.Is(err, dirlock.ErrTaken) || errors.Is(err, journal.ErrLocked) || errors.Is(err, sql.ErrLeased)
	if isAway {
		waiting = "the database"
	} else if !isTaken {
		return false
	}
	switch before := t.waiting.Swap(&waiting); {
	case before != nil && *before == waiting:
	case isAway:
		t.server.log.Warn("waiting for the database", "error", err)
	default:
		t.server.log.Info("another broker has locked the store, and this one stands by", "directory", t.settings.Foreign[0], "reason", err)
	}
	return true
}

// leadership is the store for as long as one broker is its master.
type leadership struct {
	store.Store
	turns *turns
	// divided is nil for a single journal.
	divided store.Divided
	// lock is nil if the folder is not locked, and lease without a lock table.
	lock     *dirlock.Lock
	lease    *sql.Lease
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
	open := l.openStore
	// An import needs the lease too, as nothing else shows that ActiveMQ has stopped.
	if table := l.turns.lockTable; table != nil {
		if l.lease, err = table.Take(ctx); err != nil {
			return err
		}
		open = l.openLeased
	}
	if locks {
		if err := l.takeLock(); err != nil {
			return err
		}
	}
	if l.Store, err = open(ctx); err != nil {
		return err
	}
	if l.lock != nil {
		if err := l.turns.settings.pair(); err != nil {
			return errors.Join(err, l.Store.Close())
		}
		l.watching.Go(l.watch)
	}
	if l.lease != nil {
		l.watching.Go(l.watchLease)
	}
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

// end gives up the locks last.
func (l *leadership) end() error {
	close(l.ended)
	l.watching.Wait()
	return errors.Join(l.Store.Close(), l.unlock())
}

func (l *leadership) unlock() error {
	if l.lease != nil {
		defer l.lease.Close()
	}
	if l.lock == nil {
		return nil
	}
	return l.lock.Close()
}

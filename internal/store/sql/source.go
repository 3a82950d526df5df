package sql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	pollPeriod = 250 * time.Millisecond
	// headStart is how long a standby leaves a master to come back, when the database has been away.
	headStart = time.Second
	// heldBySession stands in the place of a lease's end while the database locker has the lock.
	heldBySession = -1
)

var errLocked = errors.New("another broker holds the lock")

// refusal is an error that waiting will not cure.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refuse(format string, arguments ...any) error { return refusal{fmt.Errorf(format, arguments...)} }

// outage is a failure to read ActiveMQ's tables that may pass.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// Source implements store.Source.
type Source struct {
	*database
	options Options
	status  atomic.Pointer[store.Status]
	current atomic.Pointer[Store]
	// reached says that the tables have been read, led that this broker has been the master, and away that the last
	// attempt did not reach the database.
	reached, led, away bool
	// following says that the last attempt found a master, and claimed that one has found none. From then on, a lock
	// may be this broker's own, left by a takeover that an outage cut short.
	following, claimed bool
}

// New returns a source that has not yet connected.
func New(options Options) *Source {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &Source{database: openDatabase(options), options: options}
	s.status.Store(&store.Status{Waiting: "the database"})
	return s
}

// Status implements store.Source.
func (s *Source) Status() store.Status {
	if current := s.current.Load(); current != nil && current.ctx.Err() == nil {
		return store.Status{Master: true, Leader: s.options.Locker.Holder}
	}
	return *s.status.Load()
}

// Close implements store.Source.
func (s *Source) Close() error {
	_ = s.pool.Close() // It only fails to take leave of a server that has gone.
	return nil
}

// Acquire implements store.Source. It waits for a database that is away too.
func (s *Source) Acquire(ctx context.Context, stopped func(error)) (store.Store, error) {
	s.current.Store(nil)
	for logged := (store.Status{}); ; {
		acquired, leader, err := s.attempt(ctx, stopped)
		status := store.Status{Leader: leader, Waiting: "the lock in the table " + s.state}
		switch {
		case err == nil:
			s.led = true
			s.status.Store(&store.Status{Waiting: status.Waiting})
			return acquired, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, errLocked) && s.options.Locker.FailIfLocked && !s.claimed:
			return nil, fmt.Errorf("%s holds the lock in the table %s, and failIfLocked is set", leader, s.state)
		case s.isFinal(err, s.reached):
			return nil, err
		case !errors.Is(err, errLocked):
			s.away, status.Waiting = true, "the database"
		}
		s.status.Store(&status)
		if status.Leader != logged.Leader || status.Waiting != logged.Waiting {
			logged = status
			if errors.Is(err, errLocked) {
				s.options.Logger.Info("standing by, as another broker holds the database's lock", "master", leader)
			} else {
				s.options.Logger.Warn("waiting for the database", "error", err)
			}
		}
		if err := sleep(ctx, atMost(pollPeriod, s.options.Locker.Poll)); err != nil {
			return nil, ctx.Err()
		}
	}
}

// isFinal takes a refused login or an unfit server for a mistake in the settings only until the tables have been read.
func (d *database) isFinal(err error, reached bool) bool {
	_, refused := errors.AsType[refusal](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	mistaken := distrusted || errors.Is(err, errUnfit) || d.classify(err) == misconfigured
	return refused || errors.Is(err, store.ErrDamaged) || mistaken && !reached
}

// state is the store table's row.
type state struct {
	position
	expires, now, swept int64
	holder              string
}

var errMoved = errors.New("another host has newer tables")

// attempt returns the store, or else the master's name if that is known.
func (s *Source) attempt(ctx context.Context, stopped func(error)) (_ store.Store, leader string, _ error) {
	// While there is a master, its host is the right one.
	followed := s.following
	s.following = false
	if !followed {
		if _, err := s.locate(ctx); err != nil {
			return nil, "", err
		}
	}
	conn, err := s.pool.Conn(ctx)
	if err != nil {
		return nil, "", err
	}
	found, err := s.lock(ctx, conn)
	if errors.Is(err, errLocked) {
		s.following = true
		s.note(found.position)
		return nil, found.holder, errors.Join(err, conn.Close())
	}
	if err == nil && followed {
		err = s.confirmHost(ctx)
	}
	if err == nil {
		s.claimed = true
		err = transact(ctx, conn, func() error { return s.takeOver(ctx, conn, &found) })
	}
	var opened *Store
	if err == nil {
		opened, err = s.open(ctx, conn, found.term, found.swept)
		if err != nil {
			err = errors.Join(err, s.resign(ctx, conn, found.term, s.options.Locker))
		}
	}
	if err != nil {
		discard(conn)
		return nil, found.holder, err
	}
	s.announce()
	adopted, err := s.adopt(ctx, opened)
	if err == nil {
		err = opened.report(stopped)
	}
	if err != nil {
		// If the store has stopped, that is why the rest failed.
		return nil, "", cmp.Or(opened.Close(), err)
	}
	s.current.Store(opened)
	return adopted, "", nil
}

// confirmHost fails if the lock is free only because the master has moved to another host.
func (s *Source) confirmHost(ctx context.Context) error {
	moved, err := s.locate(ctx)
	if moved {
		return errMoved
	}
	return err
}

func (s *Source) adopt(ctx context.Context, opened *Store) (store.Store, error) {
	if s.options.Adopt == nil {
		return opened, nil
	}
	s.status.Store(&store.Status{Leader: s.options.Locker.Holder, Waiting: "the import of ActiveMQ's tables"})
	adopted, err := s.options.Adopt(ctx, opened, newActiveMQ(s.database, s.options.Tables))
	if _, passes := errors.AsType[outage](err); err != nil && !passes {
		err = refusal{err}
	}
	return adopted, err
}

// lock returns errLocked unless a takeover is allowed. It respects both kinds of lock, whichever this broker uses.
func (s *Source) lock(ctx context.Context, conn *sql.Conn) (state, error) {
	ctx, cancel := context.WithTimeout(ctx, max(s.options.Locker.Timeout, time.Minute))
	defer cancel()
	if err := s.inspect(ctx, conn, &s.options); err != nil {
		return state{}, err
	}
	found, err := s.readState(ctx, conn)
	if s.classify(err) == noSuchTable || errors.Is(err, sql.ErrNoRows) {
		if err = s.create(ctx, conn, err); err == nil {
			found, err = s.readState(ctx, conn)
		}
	}
	if err != nil {
		return found, err
	}
	s.reached = true
	if s.away && found.expires != 0 {
		_ = sleep(ctx, min(headStart, s.options.Locker.Timeout/2)) // The query ends with the context too.
		found, err = s.readState(ctx, conn)
		if err != nil {
			return found, err
		}
	}
	s.away = false
	if found.expires > found.now {
		return found, errLocked
	}
	if !s.options.Locker.Lease || found.expires == heldBySession {
		err = s.lockSession(ctx, conn)
	}
	return found, err
}

func (s *Source) readState(ctx context.Context, on session) (found state, err error) {
	// Another version may have other columns.
	var version int
	if err := s.one(ctx, on, "SELECT version FROM {store} WHERE id = 1").Scan(&version); err != nil {
		return found, err
	} else if version != formatVersion {
		return found, refuse("the table %s has format version %d, and this Godwit reads version %d: run the Godwit that wrote it", s.state, version, formatVersion)
	}
	err = s.one(ctx, on, "SELECT term, holder, expires, {now}, "+last(kindChange)+" FROM {store} WHERE id = 1").
		Scan(&found.term, &found.holder, &found.expires, &found.now, &found.head)
	return found, err
}

// create makes what is missing. The row comes last. Of two brokers that do this at once, one may fail and try again.
func (s *Source) create(ctx context.Context, on session, missing error) error {
	var statements []string
	if !errors.Is(missing, sql.ErrNoRows) {
		if s.options.NoCreate {
			return refuse("Godwit keeps messages in tables of its own, %s and %s, and createTablesOnStartup is false: "+
				"start once with it set to true, or create them as docs/reference/sql.md shows", s.state, s.records)
		}
		statements = append(s.recordsTable(s.records), "CREATE TABLE IF NOT EXISTS {store} (id INTEGER PRIMARY KEY, version INTEGER NOT NULL, "+
			"term BIGINT NOT NULL, holder TEXT NOT NULL, expires BIGINT NOT NULL, swept BIGINT NOT NULL)"+s.storeOptions())
	}
	for _, statement := range statements {
		if err := s.exec(ctx, on, statement); err != nil {
			return err
		}
	}
	var records, rows int64
	if err := s.one(ctx, on, "SELECT "+last(kindChange)+", COUNT(*) FROM {store}").Scan(&records, &rows); err != nil || rows > 0 {
		return err
	} else if records > 0 {
		return refuse("the table %s has records, but %s has lost its row: restore both from one backup, or drop both", s.records, s.state)
	}
	return s.exec(ctx, on, "INSERT INTO {store} (id, version, term, holder, expires, swept) VALUES (1, ?, 0, '', 0, 0)", formatVersion)
}

// takeOver begins a term, and empties the store if the options say so. It updates found.
func (s *Source) takeOver(ctx context.Context, tx session, found *state) error {
	var head int64
	if err := s.one(ctx, tx, "SELECT "+last(kindChange)).Scan(&head); err != nil {
		return err
	}
	wipe, locker := s.options.Wipe && !s.led, s.options.Locker
	if head < found.term && !wipe {
		return s.damaged("change %d is missing", found.term)
	}
	term, expires, swept := max(head, found.term)+1, fmt.Sprint(heldBySession), "swept"
	rows := appendRecord(nil, kindChange, term, tagTakeover, nil)
	if wipe {
		if err := s.exec(ctx, tx, "DELETE FROM {records} WHERE kind <> 2 OR tag <> 1"); err != nil {
			return err
		}
		rows, swept = appendRecord(rows, kindCheckpoint, term, 0, newCountedState().checkpoint(new(store.Keys))), "0"
	}
	if locker.Lease {
		expires = fmt.Sprint("{now} + ", locker.Timeout.Milliseconds())
	}
	err := s.insertAll(ctx, tx, rows, func() {})
	if err == nil {
		err = s.update(ctx, tx, errLocked, "UPDATE {store} SET term = ?, holder = ?, expires = "+expires+", swept = "+swept+
			" WHERE id = 1 AND term = ? AND expires = ?", term, locker.Holder, found.term, found.expires)
	}
	found.term = term
	if err == nil {
		err = s.one(ctx, tx, "SELECT swept FROM {store} WHERE id = 1").Scan(&found.swept)
	}
	return err
}

func (d *database) lockSession(ctx context.Context, conn *sql.Conn) error {
	take, _ := d.sessionLock(d.state)
	var taken bool
	if err := d.one(ctx, conn, take).Scan(&taken); err != nil || taken {
		return err
	}
	return errLocked
}

// resign gives up the lock of a term.
func (d *database) resign(ctx context.Context, conn *sql.Conn, term int64, locker Locker) error {
	err := d.exec(ctx, conn, "UPDATE {store} SET holder = '', expires = 0 WHERE id = 1 AND term = ?", term)
	if _, release := d.sessionLock(d.state); err == nil && !locker.Lease {
		err = d.exec(ctx, conn, release)
	}
	return err
}

func (s *Source) announce() {
	s.log.Info("this broker holds the database's lock", "address", *s.address.Load(), "database", s.options.Database.Name, "table", s.records)
	if s.options.AllowUnsynced {
		s.log.Warn("commits need not be synced, so a power cut at the database may lose confirmed messages", "setting", "requireDurableCommits")
	} else if s.syncsLate.Load() {
		s.log.Info("the database does not sync its binary log, so each commit is followed by a write that makes it durable", "setting", "sync_binlog")
	}
}

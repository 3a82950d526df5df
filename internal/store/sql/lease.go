package sql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ownHolder starts the name of each holder that is a Godwit.
const ownHolder = "godwit:"

// Reasons for which a lease cannot be had now, but may be later.
var (
	ErrLeased = errors.New("another broker holds the lease")
	ErrAway   = errors.New("the database of the lock is away")
)

var errNoLockRow = errors.New("it lacks the row with the ID 1")

// LockTable elects the master of a store that is not in the database, by a lease in ActiveMQ's own lock table.
// That needs no right which ActiveMQ did not have, and keeps ActiveMQ's lease locker out too.
//
// The row has the holder's name, and the database's time at which the lease ends. A holder counts from before its
// request, and gives up a quarter early, so it has stopped before the next one starts unless its machine was paused.
type LockTable struct {
	*database
	options Options
	table   string
	// reached says that the table has been read. From then on, a refused login is taken for an outage.
	reached bool
}

// NewLockTable has not yet connected. Of the options, it reads Database, Tables, Locker, NoCreate and Logger.
func NewLockTable(options Options) *LockTable {
	d := openDatabase(options)
	return &LockTable{database: d, options: options, table: newActiveMQ(d, options.Tables).lock}
}

// Close ends the connections. It comes after that of the last lease.
func (t *LockTable) Close() error {
	_ = t.pool.Close() // It only fails to take leave of a server that has gone.
	return nil
}

// Take returns the lease, and does not wait for it. There may be only one at a time.
func (t *LockTable) Take(ctx context.Context) (*Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, max(t.options.Locker.Timeout, t.connector.timeout()))
	defer cancel()
	// A name for each lease keeps a late statement of an earlier one from changing it.
	holder := fmt.Sprintf("%s%.200s:%.8s", ownHolder, t.options.Locker.Holder, rand.Text())
	err := t.checkFree(ctx)
	asked := time.Now()
	if err == nil {
		err = t.update(ctx, t.pool, ErrLeased, t.extension()+"(TIME IS NULL OR TIME < {now})", holder)
	}
	switch {
	case err == nil:
		t.log.Info("this broker holds the lease", "address", *t.address.Load(), "table", t.table)
		return t.hold(holder, asked), nil
	case t.classify(err) == rowLocked:
		err = ErrLeased
	case !errors.Is(err, ErrLeased) && !t.isFinal(err, t.reached):
		err = fmt.Errorf("%w: %w", ErrAway, err)
	}
	return nil, fmt.Errorf("the table %s: %w", t.table, err)
}

// extension starts the statement that gives its first argument a whole lease. A condition has to follow.
func (t *LockTable) extension() string {
	return fmt.Sprintf("UPDATE %s SET BROKER_NAME = ?, TIME = {now} + %d WHERE ID = 1 AND ", t.table, t.options.Locker.Timeout.Milliseconds())
}

func (t *LockTable) checkFree(ctx context.Context) error {
	if _, err := t.locate(ctx); err != nil {
		return err
	}
	var holder sql.NullString
	var remaining sql.NullInt64
	query := "SELECT BROKER_NAME, TIME - {now} FROM " + t.table + " WHERE ID = 1"
	err := t.one(ctx, t.pool, query).Scan(&holder, &remaining)
	if errors.Is(err, sql.ErrNoRows) {
		err = t.create(ctx, errNoLockRow)
	} else if t.classify(err) == noSuchTable {
		err = t.create(ctx, err)
	}
	if err != nil {
		return err
	}
	t.reached = true
	switch {
	case !holder.Valid || remaining.Int64 <= 0:
		// ActiveMQ's database locker holds the row itself, and an UPDATE would wait for it.
		return t.one(ctx, t.pool, query+" FOR UPDATE NOWAIT").Scan(&holder, &remaining)
	case strings.HasPrefix(holder.String, ownHolder):
		return fmt.Errorf("%w: %s", ErrLeased, holder.String)
	}
	return refuse("ActiveMQ's broker %q holds the lease for another %d ms: stop ActiveMQ, and its standby too", holder.String, remaining.Int64)
}

// create makes the table as ActiveMQ does. Of two brokers that do this at once, one may fail and try again.
func (t *LockTable) create(ctx context.Context, missing error) error {
	if t.options.NoCreate {
		return refuse(`%w: set createTablesOnStartup="true" on the locker`, missing)
	}
	return cmp.Or(
		t.exec(ctx, t.pool, "CREATE TABLE IF NOT EXISTS "+t.table+" (ID BIGINT PRIMARY KEY, TIME BIGINT, BROKER_NAME VARCHAR(250))"+t.storeOptions()),
		t.exec(ctx, t.pool, "INSERT INTO "+t.table+" (ID) VALUES (1)"))
}

// Lease renews itself until it is closed or lost.
type Lease struct {
	table  *LockTable
	holder string
	ctx    context.Context
	end    context.CancelCauseFunc
	ended  chan struct{}
}

func (t *LockTable) hold(holder string, asked time.Time) *Lease {
	l := &Lease{table: t, holder: holder, ended: make(chan struct{})}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	go l.keep(asked)
	return l
}

// Context ends, with the reason as its cause, when the holder has to stop writing.
func (l *Lease) Context() context.Context { return l.ctx }

func (l *Lease) keep(asked time.Time) {
	defer close(l.ended)
	locker := l.table.options.Locker
	quarter := locker.Timeout / 4
	lapse := time.AfterFunc(time.Until(asked.Add(3*quarter)), func() {
		l.end(fmt.Errorf("%w, and the lease in the table %s is running out", ErrAway, l.table.table))
	})
	defer lapse.Stop()
	usual := atMost(quarter, locker.KeepAlive)
	for pause := usual; sleep(l.ctx, pause) == nil; {
		asked = time.Now()
		switch err := l.renew(quarter); {
		case err == nil:
			lapse.Reset(time.Until(asked.Add(3 * quarter)))
			pause = usual
		case errors.Is(err, ErrLeased):
			l.end(fmt.Errorf("the table %s: %w", l.table.table, err))
		default:
			pause = min(usual, pollPeriod)
			_, _ = l.table.locate(l.ctx) // If it finds no host, the next renewal fails too.
		}
	}
}

func (l *Lease) renew(patience time.Duration) error {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	return l.table.update(ctx, l.table.pool, ErrLeased, l.table.extension()+"BROKER_NAME = ?", l.holder, l.holder)
}

// Close frees the lease. If the database is away, that is left to run out.
func (l *Lease) Close() {
	l.end(nil)
	<-l.ended
	t := l.table
	ctx, cancel := context.WithTimeout(context.Background(), t.options.Locker.Timeout/4)
	defer cancel()
	if err := t.exec(ctx, t.pool, "UPDATE "+t.table+" SET BROKER_NAME = NULL, TIME = 0 WHERE ID = 1 AND BROKER_NAME = ?", l.holder); err != nil {
		t.log.Warn("the lease is left to run out", "table", t.table, "error", err)
	}
}

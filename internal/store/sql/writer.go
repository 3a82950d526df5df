package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// removalDelay is how long lone removals wait for a batch whose commit they can share.
	removalDelay = 10 * time.Millisecond
	retryDelay   = 100 * time.Millisecond
	// minChangeBytes of changes are kept before a checkpoint replaces them.
	minChangeBytes = 1 << 20
)

// writer belongs to the goroutine that commits, and keeps the lock alive.
type writer struct {
	wake chan struct{}
	// connMutex is held by whoever uses conn: the writer, or one who borrows it.
	connMutex sync.Mutex
	// conn is nil while the database is away. With the database locker, its session holds the lock.
	conn *sql.Conn
	// head is the number of the last change on conn's server, and furthest the highest that was ever sent to any.
	head, furthest int64
	// changeBytes have been written since the last checkpoint, which had checkpointBytes.
	changeBytes, checkpointBytes int
	// countedMutex is held to change the state, and by other goroutines to look at it.
	countedMutex sync.Mutex
	counted      *countedState
}

func (s *Store) write() {
	keepAlive := time.NewTicker(atMost(min(time.Second, s.options.Locker.Timeout/4), s.options.Locker.KeepAlive))
	defer keepAlive.Stop()
	var (
		g       group
		spare   []entry
		delayed <-chan time.Time
	)
	for {
		due := false
		select {
		case <-s.wake:
		case <-delayed:
			due = true
		case <-keepAlive.C:
			_ = s.persist(s.renew) // A failure has stopped the store.
			continue
		}
		s.mutex.Lock()
		entries := s.inbox
		if s.closing && len(entries) == 0 {
			s.late = store.NewCompleter(s.completed)
			s.mutex.Unlock()
			s.release()
			return
		}
		due = due || s.awaited || s.closing
		if due {
			s.inbox, s.awaited, delayed = spare, false, nil
		} else if delayed == nil && len(entries) > 0 {
			delayed = time.After(removalDelay)
		}
		if s.closing {
			signal(s.wake)
		}
		s.mutex.Unlock()
		if due {
			s.commit(&g, entries)
			clear(entries)
			spare = entries[:0]
		}
	}
}

// group is what goes into one transaction.
type group struct {
	batches []*store.Batch
	change  encoder
	rows    []row
}

func (s *Store) commit(g *group, entries []entry) {
	s.gather(g, entries)
	err := context.Cause(s.ctx)
	if err == nil && len(g.change.data) > 0 {
		g.change.numbers(stepTotal, uint64(s.counted.addedBytes))
		// The change goes first, so that a master that has been replaced gets no further.
		g.rows = slices.Insert(g.rows, 0, appendRecord(nil, kindChange, s.head+1, tagChange, g.change.sealed())...)
		if err = s.persist(s.inserter(g.rows)); err == nil {
			s.changeBytes += rowBytes + len(g.change.data)
			s.addedBytes.Store(s.counted.addedBytes)
			s.handOver()
		}
	}
	for _, batch := range g.batches {
		if batch.Err == nil {
			batch.Err = err
		}
	}
	if len(g.batches) > 0 {
		s.completed(g.batches)
	}
	clear(g.batches)
	clear(g.rows)
	g.batches, g.rows, g.change.data = g.batches[:0], g.rows[:0], g.change.data[:0]
	if cap(g.change.data) > statementBytes {
		*g = group{}
	}
}

// gather applies the entries to the state, which is then ahead of the database until they are committed.
func (s *Store) gather(g *group, entries []entry) {
	s.countedMutex.Lock()
	defer s.countedMutex.Unlock()
	for _, e := range entries {
		if e.batch == nil {
			s.counted.Remove(e.ref)
			g.change.remove(e.ref)
			continue
		}
		g.batches = append(g.batches, e.batch)
		if e.batch.Err == nil {
			e.batch.Err = s.screen(e.batch)
		}
		if e.batch.Err != nil {
			continue
		}
		s.counted.Apply(e.batch)
		g.change.batch(e.batch)
		for i := range e.batch.Adds {
			if add := &e.batch.Adds[i]; !add.Duplicate && s.counted.holds(add.Sequence) {
				g.rows = appendRecord(g.rows, kindMessage, int64(add.Sequence), add.Format, add.Payload)
				s.counted.addedBytes += int64(rowBytes + len(add.Payload))
			}
		}
	}
}

func (s *Store) screen(batch *store.Batch) error {
	count, payloadBytes, err := s.counted.Screen(batch)
	if err != nil && !errors.Is(err, store.ErrFull) {
		s.stop(err)
	}
	used := s.counted.addedBytes - s.sweptBytes.Load()
	if limit := s.options.LimitBytes; count > 0 && limit > 0 && used+payloadBytes+int64(count)*rowBytes > limit {
		return fmt.Errorf("%w: it has reached its limit of %d bytes", store.ErrFull, limit)
	}
	return err
}

// inserter returns the work of committing the next change. It can be repeated after a lost connection, and does nothing
// if the change then turns out to be committed.
func (s *Store) inserter(rows []row) func() error {
	number, progress := s.head+1, 0
	s.furthest = number
	return func() (err error) {
		switch statements := 0; {
		case s.head >= number:
			return nil
		case s.isOneStatement(rows):
			err = s.insertAll(s.ctx, s.conn, rows, func() {})
		default:
			err = transact(s.ctx, s.conn, func() error {
				return s.insertAll(s.ctx, s.conn, rows, func() {
					statements++
					if statements > progress {
						progress = statements
						s.watchdog.Reset(s.options.Locker.Timeout)
					}
				})
			})
		}
		if err == nil {
			s.head = number
		}
		return err
	}
}

// persist repeats work, each time on a new connection, until it succeeds or the store stops.
func (s *Store) persist(work func() error) error {
	s.connMutex.Lock()
	defer s.connMutex.Unlock()
	for failures := 0; s.ctx.Err() == nil; failures++ {
		err := s.confirm(work)
		if err == nil {
			s.watchdog.Reset(s.options.Locker.Timeout)
			if failures > 1 {
				s.log.Info("the database takes writes again")
			}
			return nil
		}
		s.disconnect()
		if errors.Is(err, store.ErrDeposed) {
			s.stop(err)
		} else if failures > 0 && s.ctx.Err() == nil {
			if failures == 1 {
				s.log.Warn("the database cannot be written, and sends wait for it", "error", err, "atMost", s.options.Locker.Timeout)
			}
			_ = sleep(s.ctx, retryDelay) // The loop ends with the context.
		}
	}
	return context.Cause(s.ctx)
}

// confirm does work, and makes sure that what it has committed, now or in an earlier attempt, is safe.
func (s *Store) confirm(work func() error) (err error) {
	reconnecting := s.conn == nil
	if reconnecting {
		err = s.reconnect()
	}
	if err == nil {
		err = work()
	}
	if err == nil && reconnecting {
		err = s.advance()
	}
	if err != nil || s.head == s.confirmed.Load() {
		return err
	}
	if err := s.flush(s.ctx, s.conn); err != nil {
		return err
	}
	s.confirmed.Store(s.head)
	s.note(position{s.term, s.head})
	return nil
}

// advance commits empty changes, up to a number that no other server can have.
//
// Seeing a commit does not make it safe: PostgreSQL shows one whose wait for a synchronous standby a restart has ended.
// A later commit waits for both.
func (s *Store) advance() error {
	s.furthest = max(s.furthest, s.head) + 1
	var rows []row
	for number := s.head + 1; number <= s.furthest; number++ {
		rows = appendRecord(rows, kindChange, number, tagChange, new(encoder).sealed())
	}
	err := s.insertAll(s.ctx, s.conn, rows, func() {})
	if err == nil {
		s.head = s.furthest
		s.changeBytes += len(rows) * rowBytes
	}
	return err
}

func (s *Store) disconnect() {
	if s.conn != nil {
		discard(s.conn)
		s.conn = nil
	}
}

// reconnect also finds out whether the change that was under way has been committed. If that is still undecided, the
// primary key keeps a second attempt from storing it twice.
func (s *Store) reconnect() (err error) {
	// The others have gone the same way, or lead to a server that has been replaced.
	s.forgetIdle()
	if _, err := s.locate(s.ctx); err != nil {
		return err
	}
	s.conn, err = s.pool.Conn(s.ctx)
	if err != nil {
		return err
	}
	head, err := s.check(s.ctx, s.conn)
	if err == nil {
		err = s.inspect(s.ctx, s.conn, s.options)
	}
	if err == nil && !s.options.Locker.Lease {
		err = s.lockSession(s.ctx, s.conn)
	}
	if err == nil {
		s.head = head
	}
	return err
}

// check returns the number of the last change, if the session's server is as this master left it.
func (s *Store) check(ctx context.Context, on session) (head int64, err error) {
	confirmed, confirmedSwept := s.confirmed.Load(), s.sweptBytes.Load()
	var term, swept int64
	var holder string
	err = s.one(ctx, on, "SELECT term, holder, swept, "+last(kindChange)+" FROM {store} WHERE id = 1").Scan(&term, &holder, &swept, &head)
	switch {
	case err != nil:
	case term < s.term || term == s.term && (head < confirmed || swept < confirmedSwept):
		err = fmt.Errorf("%w: the database has lost transactions that it had confirmed, as a replica that lags would", store.ErrDeposed)
	// On a replica that lacks this master's takeover, another's may have the same number.
	case term > s.term || holder != s.options.Locker.Holder:
		err = fmt.Errorf("%w: %s has taken over", store.ErrDeposed, holder)
	}
	return head, err
}

// besideWriter runs work on the server that the writer uses. One address may lead to several, through DNS or a proxy.
// So work calls check before it relies on its connection, and is repeated on the writer's own if that fails.
func (s *Store) besideWriter(ctx context.Context, work func(*sql.Conn) error) error {
	conn, err := s.pool.Conn(ctx)
	if err != nil {
		return err
	}
	err = work(conn)
	if err == nil {
		return conn.Close()
	}
	discard(conn)
	if !errors.Is(err, store.ErrDeposed) {
		return err
	}
	s.connMutex.Lock()
	defer s.connMutex.Unlock()
	if s.conn == nil {
		return err
	}
	return work(s.conn)
}

var errOvertaken = fmt.Errorf("%w: another broker has taken over", store.ErrDeposed)

// renew gives a sign of life.
func (s *Store) renew() error {
	if err := s.inspect(s.ctx, s.conn, s.options); err != nil {
		return err
	}
	if !s.options.Locker.Lease {
		_, err := s.check(s.ctx, s.conn)
		return err
	}
	return s.update(s.ctx, s.conn, errOvertaken, "UPDATE {store} SET expires = {now} + ? WHERE id = 1 AND term = ?",
		s.options.Locker.Timeout.Milliseconds(), s.term)
}

// release ends the term, so that a standby need not wait for the lock to lapse.
func (s *Store) release() {
	s.connMutex.Lock()
	defer s.connMutex.Unlock()
	if s.ctx.Err() == nil && s.conn != nil {
		if err := s.resign(s.ctx, s.conn, s.term, s.options.Locker); err != nil {
			s.log.Warn("the lock was not given up, and will lapse", "error", err)
		}
	}
	s.stop(store.ErrClosed)
	s.watchdog.Stop()
	s.disconnect()
}

package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// Store implements store.Store for one term of a master.
type Store struct {
	*database
	options *Options
	// term is the number of this master's takeover.
	term int64
	// ctx ends when the store stops, with the reason as its cause.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// watchdog stops the store unless it is reset within Locker.Timeout.
	watchdog  *time.Timer
	workers   sync.WaitGroup
	completed func([]*store.Batch)

	writer
	sweeper
	// addedBytes and sweptBytes are the cost of all messages that were ever committed and deleted.
	addedBytes, sweptBytes atomic.Int64
	// confirmed is the number of the last change that is as safe as the database can make it.
	confirmed atomic.Int64
	// typicalBytes is the mean size of the messages that were last read.
	typicalBytes atomic.Int64

	mutex   sync.Mutex // guards the fields below
	inbox   []entry
	stopped func(error)
	// awaited says that the inbox has a batch.
	awaited, closing bool
	// late completes the batches that come after the writer has ended.
	late *store.Completer
}

// entry is a batch or, if that is nil, a lone removal.
type entry struct {
	batch *store.Batch
	ref   store.Ref
}

// open reads the state as of a takeover, and takes over the connection on which that was made.
func (source *Source) open(ctx context.Context, conn *sql.Conn, term, sweptBytes int64) (*Store, error) {
	s := &Store{database: source.database, options: &source.options, term: term}
	s.writer = writer{conn: conn, counted: newCountedState(), wake: make(chan struct{}, 1)}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	s.sweeper = sweeper{work: make(chan struct{}, 1), unreferenced: new(store.Keys)}
	s.handOver()
	s.confirmed.Store(s.head)
	s.note(position{term, s.head})
	s.addedBytes.Store(s.counted.addedBytes)
	s.sweptBytes.Store(sweptBytes)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.watchdog = time.AfterFunc(s.options.Locker.Timeout, func() {
		s.stop(fmt.Errorf("%w: it has not been able to write to the database for %v", store.ErrDeposed, s.options.Locker.Timeout))
	})
	s.workers.Go(s.write)
	s.workers.Go(s.runSweeper)
	return s, nil
}

func (s *Store) load(ctx context.Context) error {
	if err := s.one(ctx, s.conn, "SELECT "+last(kindCheckpoint)).Scan(&s.head); err != nil {
		return err
	}
	decoded := func(what string, r row, err error) error {
		if err != nil {
			return s.damaged("%s %d: %v", what, r.number, err)
		}
		return nil
	}
	err := s.readRecords(ctx, s.conn, kindCheckpoint, s.head, s.head, func(r row) error {
		s.checkpointBytes = len(r.data)
		return decoded("checkpoint", r, unseal(r.data, s.counted.load))
	})
	if err == nil {
		err = s.readRecords(ctx, s.conn, kindChange, s.head+1, math.MaxInt64, func(r row) error {
			s.head++
			if r.number != s.head {
				return s.damaged("change %d is missing", s.head)
			}
			s.changeBytes += rowBytes + len(r.data)
			if r.tag == tagTakeover {
				return nil
			}
			return decoded("change", r, unseal(r.data, s.counted.replay))
		})
	}
	// What was read means nothing if another master has been at work meanwhile.
	if err == nil || errors.Is(err, store.ErrDamaged) {
		if _, overtaken := s.check(ctx, s.conn); overtaken != nil {
			return overtaken
		}
	}
	return err
}

// Start implements store.Store.
func (s *Store) Start(completed func([]*store.Batch)) store.Contents {
	s.completed = completed
	return s.counted.Contents()
}

// Append implements store.Store.
func (s *Store) Append(batch *store.Batch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	batch.Err = nil
	if s.closing {
		batch.Err = store.ErrClosed
	}
	if s.late != nil {
		s.late.Complete(batch)
		return
	}
	s.inbox = append(s.inbox, entry{batch: batch})
	if !s.awaited {
		s.awaited = true
		signal(s.wake)
	}
}

// Remove implements store.Store.
func (s *Store) Remove(ref store.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.closing {
		return
	}
	s.inbox = append(s.inbox, entry{ref: ref})
	if len(s.inbox) == 1 {
		signal(s.wake)
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Usage returns the bytes in the rows of messages, with those that are about to be deleted.
func (s *Store) Usage() int64 { return max(s.addedBytes.Load()-s.sweptBytes.Load(), 0) }

// stop ends all work on the database, unless that has ended already.
func (s *Store) stop(reason error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ctx.Err() == nil {
		s.cancel(reason)
		if s.stopped != nil && !errors.Is(reason, store.ErrClosed) {
			s.stopped(reason)
		}
	}
}

// report has stopped called when the store stops. It fails if that has happened already.
func (s *Store) report(stopped func(error)) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stopped = stopped
	return context.Cause(s.ctx)
}

// Close implements store.Store, and gives up the lock. It returns the error that stopped the store, if one did.
func (s *Store) Close() error {
	s.mutex.Lock()
	s.closing = true
	signal(s.wake)
	s.mutex.Unlock()
	s.workers.Wait()
	s.late.Wait()
	if err := context.Cause(s.ctx); !errors.Is(err, store.ErrClosed) {
		return err
	}
	return nil
}

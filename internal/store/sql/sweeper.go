package sql

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// sweepDelay lets messages gather, to be deleted together.
	sweepDelay = 100 * time.Millisecond
	// sweepMessages is below the length of a list at which MariaDB gives up the index.
	sweepMessages = 960
	// sweepTimeout is for a connection that has gone silent.
	sweepTimeout = 5 * time.Minute
)

// sweeper belongs to the goroutine that deletes consumed messages, and replaces old changes with a checkpoint.
type sweeper struct {
	work chan struct{}

	sweepMutex sync.Mutex // guards the fields below
	// unreferenced are the messages whose last removal has been committed, and whose rows may still be there.
	unreferenced *store.Keys
	// checkpoint is nil unless one is waiting to be written.
	checkpoint []row
}

// handOver gives the sweeper what follows from the committed changes. It is called by the writer.
func (s *Store) handOver() {
	s.sweepMutex.Lock()
	defer s.sweepMutex.Unlock()
	if !s.counted.unreferenced.IsEmpty() {
		s.unreferenced.Or(s.counted.unreferenced)
		s.counted.unreferenced = new(store.Keys)
		signal(s.work)
	}
	if s.checkpoint == nil && s.changeBytes > max(minChangeBytes, 2*s.checkpointBytes) {
		data := s.counted.checkpoint(s.unreferenced.Clone())
		s.checkpoint = appendRecord(nil, kindCheckpoint, s.head, 0, data)
		s.changeBytes, s.checkpointBytes = 0, len(data)
		signal(s.work)
	}
}

func (s *Store) runSweeper() {
	for failures := 0; ; {
		select {
		case <-s.work:
		case <-s.ctx.Done():
		}
		if sleep(s.ctx, sweepDelay) != nil {
			return
		}
		var err error
		for more := true; more && err == nil; {
			more, err = s.sweepOnce()
		}
		if err == nil {
			failures = 0
			continue
		}
		failures++
		if failures == 10 && s.ctx.Err() == nil {
			s.log.Warn("consumed messages cannot be deleted from the database for now", "error", err)
		}
		signal(s.work)
	}
}

// sweepOnce deletes some messages, and writes the checkpoint if one is waiting. It reports whether more messages may wait.
func (s *Store) sweepOnce() (more bool, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, sweepTimeout)
	defer cancel()
	sequences := make([]uint64, sweepMessages)
	s.sweepMutex.Lock()
	checkpoint := s.checkpoint
	sequences = sequences[:s.unreferenced.ManyIterator().NextMany(sequences)]
	s.sweepMutex.Unlock()
	if len(sequences) > 0 {
		var swept int64
		err = s.commitSweep(ctx, func(tx session) (err error) {
			swept, err = s.sweep(ctx, tx, sequences)
			return err
		})
		if err != nil {
			return false, err
		}
		s.sweptBytes.Store(swept)
	}
	if checkpoint != nil {
		err = s.commitSweep(ctx, func(tx session) error { return s.replaceChanges(ctx, tx, checkpoint) })
	}
	s.sweepMutex.Lock()
	defer s.sweepMutex.Unlock()
	for _, sequence := range sequences {
		s.unreferenced.Remove(sequence)
	}
	if checkpoint != nil && err == nil {
		s.checkpoint = nil
	}
	return len(sequences) == sweepMessages, err
}

// commitSweep does work in a transaction, on a server that has all the changes which the work follows from.
func (s *Store) commitSweep(ctx context.Context, work func(session) error) error {
	return s.besideWriter(ctx, func(conn *sql.Conn) error {
		if _, err := s.check(ctx, conn); err != nil {
			return err
		}
		if err := transact(ctx, conn, func() error { return work(conn) }); err != nil {
			return err
		}
		return s.flush(ctx, conn)
	})
}

// sweep deletes messages, and adds what they cost to the total in the store table, which it returns.
func (s *Store) sweep(ctx context.Context, tx session, sequences []uint64) (int64, error) {
	lowest, highest := int64(sequences[0]), int64(sequences[len(sequences)-1])
	condition, arguments := "BETWEEN ? AND ?", []any{lowest, highest}
	if highest-lowest >= int64(len(sequences)) {
		condition, arguments = s.among(numbersOf(sequences))
	}
	rows := " FROM {records} WHERE kind = 3 AND number " + condition
	var before, count, bytes int64
	err := s.one(ctx, tx, "SELECT (SELECT swept FROM {store} WHERE id = 1), COUNT(*), COALESCE(SUM(size), 0)"+rows+" AND part = 0", arguments...).
		Scan(&before, &count, &bytes)
	if err == nil {
		err = s.exec(ctx, tx, "DELETE"+rows, arguments...)
	}
	after := before + bytes + count*rowBytes
	if err == nil {
		err = s.update(ctx, tx, errors.New("the store table has changed"),
			"UPDATE {store} SET swept = ? WHERE id = 1 AND term = ? AND swept = ?", after, s.term, before)
	}
	return after, err
}

// replaceChanges keeps the takeovers, and the checkpoint's own change, from which the numbers go on.
func (s *Store) replaceChanges(ctx context.Context, tx session, checkpoint []row) error {
	number := checkpoint[0].number
	err := s.exec(ctx, tx, "DELETE FROM {records} WHERE kind = 1 AND number <= ?", number)
	if err == nil {
		err = s.insertAll(ctx, tx, checkpoint, func() {})
	}
	if err == nil {
		err = s.exec(ctx, tx, "DELETE FROM {records} WHERE kind = 2 AND number < ? AND tag = 0", number)
	}
	if err == nil {
		// A replica that has taken over may lack the last changes, and their messages.
		err = s.update(ctx, tx, errOvertaken, "UPDATE {store} SET term = term WHERE id = 1 AND term = ? AND "+last(kindChange)+" >= ?", s.term, number)
	}
	return err
}

func numbersOf(keys []store.Key) []int64 {
	numbers := make([]int64, len(keys))
	for i, key := range keys {
		numbers[i] = int64(store.SequenceOf(key))
	}
	return numbers
}

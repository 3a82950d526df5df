package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/store"
)

// reader implements store.Reader. It is a Store in the last master's term, with neither a writer nor a sweeper.
type reader struct {
	store    *Store
	contents store.Contents
}

// OpenReader reads the tables of brokers that have stopped. It changes no row, and so cannot keep a broker out.
func (s *Source) OpenReader(ctx context.Context) (store.Reader, error) {
	if _, err := s.locate(ctx); err != nil {
		return nil, err
	}
	conn, err := s.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{store: &Store{database: s.database, options: new(s.options), ctx: ctx}}
	r.store.writer = writer{conn: conn, counted: newCountedState()}
	if err := r.load(ctx, s, conn); err != nil {
		discard(conn)
		return nil, err
	}
	return r, nil
}

func (r *reader) load(ctx context.Context, source *Source, conn *sql.Conn) error {
	found, err := source.readState(ctx, conn)
	switch {
	case source.classify(err) == noSuchTable || errors.Is(err, sql.ErrNoRows):
		return fmt.Errorf("no Godwit has used the table %s", source.state)
	case err != nil:
	case found.expires > found.now:
		err = errLocked
	case found.expires == heldBySession:
		// The row says so after a crash too. Only the session's lock tells whether the master is still there.
		err = source.lockSession(ctx, conn)
	}
	if errors.Is(err, errLocked) {
		return fmt.Errorf("%s holds the lock in the table %s: stop it and its standbys, and if it was killed, let its lease run out", found.holder, source.state)
	} else if err != nil {
		return err
	}
	r.store.term, r.store.options.Locker.Holder = found.term, found.holder
	if err := r.store.load(ctx); err != nil {
		return err
	}
	r.contents = r.store.counted.Contents()
	return nil
}

func (r *reader) Contents() store.Contents { return r.contents }

func (r *reader) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	return r.store.Read(keys, visit)
}

func (r *reader) Close() error {
	s := r.store
	defer discard(s.conn)
	// The first connection may have been idle for longer than the server allows.
	return s.besideWriter(s.ctx, func(conn *sql.Conn) error {
		head, err := s.check(s.ctx, conn)
		if errors.Is(err, store.ErrDeposed) || err == nil && head != s.head {
			return fmt.Errorf("a broker has used the table %s while it was read: stop it and its standbys", s.records)
		}
		return err
	})
}

package sql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/store"
)

// One query asks for up to fetchMessages, aims at fetchBytes, and returns at most maxFetchBytes.
const (
	fetchMessages = 256
	fetchBytes    = 384 << 10
	maxFetchBytes = 4 << 20
)

// Read implements store.Store. It never skips a message that a backlog holds: one whose row has gone is damaged.
func (s *Store) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	err := s.read(keys, visit)
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w: %w", store.ErrAway, err)
	}
	return err
}

func (s *Store) read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	ctx, cancel := context.WithTimeout(s.ctx, sweepTimeout)
	defer cancel()
	for len(keys) > 0 {
		count := min(len(keys), fetchMessages, int(fetchBytes/(s.typicalBytes.Load()+1))+1)
		var found map[int64]row
		err := s.besideWriter(ctx, func(conn *sql.Conn) (err error) {
			found, err = s.fetch(ctx, conn, keys[:count])
			return err
		})
		if err != nil {
			return err
		}
		for _, key := range keys[:count] {
			r, known := found[int64(store.SequenceOf(key))]
			if known && len(r.data) != int(r.size) {
				r, known, err = s.fetchWhole(ctx, r.number)
				if err != nil {
					return err
				}
			}
			if !known && s.isHeld(key) {
				return s.damaged("message %d is missing", store.SequenceOf(key))
			}
			if known && !visit(key, byte(r.tag), r.data) {
				return nil
			}
		}
		keys = keys[count:]
	}
	return nil
}

func (s *Store) isHeld(key store.Key) bool {
	s.countedMutex.Lock()
	defer s.countedMutex.Unlock()
	return s.counted.holds(store.SequenceOf(key))
}

// fetchWhole joins the parts of a message.
func (s *Store) fetchWhole(ctx context.Context, number int64) (whole row, known bool, err error) {
	err = s.besideWriter(ctx, func(conn *sql.Conn) error {
		err := s.readRecords(ctx, conn, kindMessage, number, number, func(r row) error {
			whole, known = r, true
			return nil
		})
		if err == nil && !known {
			_, err = s.check(ctx, conn)
		}
		return err
	})
	return whole, known, err
}

// fetch returns the first rows of the messages. Those of large ones come without their data.
func (s *Store) fetch(ctx context.Context, conn *sql.Conn, keys []store.Key) (map[int64]row, error) {
	var r row
	var bytes int64
	found := make(map[int64]row, len(keys))
	condition, arguments := s.among(numbersOf(keys))
	err := s.each(ctx, conn, "SELECT number, tag, size, CASE WHEN size <= ? THEN data END FROM {records} WHERE kind = 3 AND part = 0 AND number "+condition,
		append([]any{min(maxFetchBytes/len(keys), partBytes)}, arguments...), []any{&r.number, &r.tag, &r.size, &r.data}, func() error {
			found[r.number], bytes = r, bytes+int64(r.size)
			return nil
		})
	if len(found) > 0 {
		s.typicalBytes.Store(bytes / int64(len(found)))
	}
	// A message never changes, so any server that has it will do. Only the writer's can tell that there is none.
	if err == nil && len(found) < len(keys) {
		_, err = s.check(ctx, conn)
	}
	return found, err
}

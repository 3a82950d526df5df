package sql

import (
	"context"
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

// Read implements store.Store.
func (s *Store) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	err := s.read(keys, visit)
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w: %w", store.ErrAway, err)
	}
	return err
}

func (s *Store) read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	ctx, cancel := context.WithTimeout(s.ctx, choreTimeout)
	defer cancel()
	for len(keys) > 0 {
		count := min(len(keys), fetchMessages, int(fetchBytes/(s.typicalBytes.Load()+1))+1)
		found, err := s.fetch(ctx, keys[:count])
		if err != nil {
			return err
		}
		for _, key := range keys[:count] {
			r, known := found[int64(store.SequenceOf(key))]
			if known && len(r.data) != int(r.size) {
				known = false
				err := s.readRecords(ctx, s.pool, kindMessage, r.number, r.number, func(whole row) error {
					r, known = whole, true
					return nil
				})
				if err != nil {
					return err
				}
			}
			if known && !visit(key, byte(r.tag), r.data) {
				return nil
			}
		}
		keys = keys[count:]
	}
	return nil
}

// fetch returns the first rows of the messages. Those of large ones come without their data.
func (s *Store) fetch(ctx context.Context, keys []store.Key) (map[int64]row, error) {
	var r row
	var bytes int64
	found := make(map[int64]row, len(keys))
	condition, arguments := s.among(numbersOf(keys))
	err := s.each(ctx, s.pool, "SELECT number, tag, size, CASE WHEN size <= ? THEN data END FROM {records} WHERE kind = 3 AND part = 0 AND number "+condition,
		append([]any{min(maxFetchBytes/len(keys), partBytes)}, arguments...), []any{&r.number, &r.tag, &r.size, &r.data}, func() error {
			found[r.number], bytes = r, bytes+int64(r.size)
			return nil
		})
	if len(found) > 0 {
		s.typicalBytes.Store(bytes / int64(len(found)))
	}
	return found, err
}

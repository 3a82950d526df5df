// Package memory is the store of a broker without persistence: it keeps the contract of package store, but only for as
// long as the process lives.
package memory

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

// overheadBytes is what a message costs beside its payload.
const overheadBytes = 64

// Options configure a Store.
type Options struct {
	// LimitBytes refuses messages that would take Usage past it. Zero means no limit.
	LimitBytes int64
}

// Store implements store.Store in memory.
type Store struct {
	limitBytes int64
	completer  *store.Completer

	mutex    sync.Mutex // guards the fields below
	state    *store.State
	messages messages
	// refusal, once set, is the outcome of every batch.
	refusal error
}

// New returns an empty store.
func New(options Options) *Store {
	s := &Store{
		limitBytes: options.LimitBytes,
		state:      store.NewState(store.Contents{}, new(store.DuplicateIndex)),
		messages:   messages{bySequence: make(map[uint64]stored)},
	}
	s.state.Keeper = &s.messages
	return s
}

// Start implements store.Store.
func (s *Store) Start(completed func([]*store.Batch)) store.Contents {
	s.completer = store.NewCompleter(completed)
	return s.state.Contents()
}

// Append implements store.Store.
func (s *Store) Append(batch *store.Batch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	batch.Err = s.apply(batch)
	s.completer.Complete(batch)
}

func (s *Store) apply(batch *store.Batch) error {
	if s.refusal != nil {
		return s.refusal
	}
	count, payloadBytes, err := s.state.Screen(batch)
	if err != nil {
		if !errors.Is(err, store.ErrFull) {
			s.refusal = err
		}
		return err
	}
	if count > 0 && s.limitBytes > 0 && s.messages.bytes+payloadBytes+int64(count)*overheadBytes > s.limitBytes {
		return fmt.Errorf("%w: it has reached its limit of %d bytes of memory", store.ErrFull, s.limitBytes)
	}
	s.state.Apply(batch)
	return nil
}

// Remove implements store.Store.
func (s *Store) Remove(ref store.Ref) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.state.Remove(ref)
}

// Read implements store.Store.
func (s *Store) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	for _, key := range keys {
		s.mutex.Lock()
		found, known := s.messages.bySequence[store.SequenceOf(key)]
		s.mutex.Unlock()
		if known && !visit(key, found.format, found.payload) {
			break
		}
	}
	return nil
}

// Usage returns the bytes that the stored messages occupy.
func (s *Store) Usage() int64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.messages.bytes
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.mutex.Lock()
	s.refusal = store.ErrClosed
	s.mutex.Unlock()
	if s.completer != nil {
		s.completer.Wait()
	}
	return nil
}

// messages keeps each payload while a key refers to it.
type messages struct {
	bySequence map[uint64]stored
	bytes      int64
}

type stored struct {
	payload []byte
	keys    uint32
	format  byte
}

// Hold implements store.Keeper.
func (m *messages) Hold(add *store.Add) {
	held, known := m.bySequence[add.Sequence]
	if !known {
		held = stored{payload: bytes.Clone(add.Payload), format: add.Format}
		m.bytes += int64(len(held.payload)) + overheadBytes
	}
	held.keys++
	m.bySequence[add.Sequence] = held
}

// Release implements store.Keeper.
func (m *messages) Release(key store.Key) {
	sequence := store.SequenceOf(key)
	held := m.bySequence[sequence]
	held.keys--
	if held.keys > 0 {
		m.bySequence[sequence] = held
		return
	}
	delete(m.bySequence, sequence)
	m.bytes -= int64(len(held.payload)) + overheadBytes
}

package usage

import (
	"sync"
	"time"
)

const (
	// LargeBytes is the size above which a message waits for room in transit. A smaller one is part of what any
	// connection may hold, so acknowledgements and ordinary messages never wait behind large ones.
	LargeBytes = 64 << 10
	// StallTimeout is how long a client may hold room in transit without progress, while others wait for that room.
	StallTimeout = 30 * time.Second
)

// Transit accounts for the messages between the sockets and the backlogs, for all connections together.
// A message waits for each stage while it holds the one before, and never the other way round:
//
//	socket ─ Reading ─ Accepted ─ backlog ─ Leaving ─ Copies ─ socket
//
// Each stage lets one message of any size pass its limit, so no message is too large.
type Transit struct {
	// Reading has the buffers of large frames, until the broker has taken their messages.
	Reading Budget
	// Accepted has the messages that have been read and are in no backlog yet. Large frames wait while it is full.
	Accepted Meter
	// Queued has the small output that sockets have not taken. While it is full, each connection may queue only little.
	Queued Meter
	// Leaving has the large messages that have been dispatched and not written. No more are dispatched while it is full.
	Leaving Shared
	// Copies has what was converted, inflated or framed for one consumer. Such copies are made one at a time.
	Copies Serial
}

// Shared is a meter that counts each slice once, however many hold it.
type Shared struct {
	Serial
	mu      sync.Mutex // guards holders
	holders map[Slice]int
}

// Slice identifies a slice of bytes.
type Slice struct {
	first *byte
	bytes int64
}

// SliceOf returns the identity of data, which is not empty.
func SliceOf(data []byte) Slice { return Slice{&data[0], int64(len(data))} }

// Hold adds a holder.
func (s *Shared) Hold(slice Slice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holders == nil {
		s.holders = map[Slice]int{}
	}
	s.holders[slice]++
	if s.holders[slice] == 1 {
		s.Add(slice.bytes)
	}
}

// Release undoes Hold.
func (s *Shared) Release(slice Slice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holders[slice]--
	if s.holders[slice] == 0 {
		delete(s.holders, slice)
		s.Add(-slice.bytes)
	}
}

// Admits reports whether there is room for one more holder. That costs nothing if the slice has one already.
func (s *Shared) Admits(slice Slice) bool {
	if !s.Full() {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holders[slice] > 0
}

// Serial is a meter for what has an unknown size until it is made. Its users take turns, so that each sees what the
// one before has added.
type Serial struct {
	Meter
	once sync.Once
	turn chan struct{}
}

// Enter waits for the caller's turn, and then for room. It reports false if abandon was closed first.
// Otherwise the caller adds its bytes, and calls Leave.
func (s *Serial) Enter(abandon <-chan struct{}) bool {
	select {
	case s.turns() <- struct{}{}:
	case <-abandon:
		return false
	}
	if !s.Await(abandon) {
		s.Leave()
		return false
	}
	return true
}

// TryEnter is Enter, but reports false where that would wait.
func (s *Serial) TryEnter() bool {
	select {
	case s.turns() <- struct{}{}:
	default:
		return false
	}
	if s.Full() {
		s.Leave()
		return false
	}
	return true
}

func (s *Serial) turns() chan struct{} {
	s.once.Do(func() { s.turn = make(chan struct{}, 1) })
	return s.turn
}

// Leave ends a turn.
func (s *Serial) Leave() { <-s.turn }

// Charge is the part of a meter that one thing accounts for.
type Charge struct{ bytes int64 }

// Set changes the charge, and the meter with it. It is always given the same meter.
func (c *Charge) Set(meter *Meter, bytes int64) {
	meter.Add(bytes - c.bytes)
	c.bytes = bytes
}

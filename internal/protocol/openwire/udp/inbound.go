package udp

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

const (
	// clientKeeps is how many of its last datagrams a client can send again.
	clientKeeps = 48
	// heldBytes is how much may wait for an earlier datagram or for the adapter, and strangerBytes before the login.
	// An early datagram counts earlyBytes more than its size.
	heldBytes, strangerBytes, earlyBytes = 16 << 20, 64 << 10, 64
	// lastChance is how long a datagram that the client no longer keeps may still be on its way.
	lastChance = 2 * time.Second
)

var (
	errLost = errors.New("a datagram was lost that the client can no longer send again; " +
		"have it send synchronously, or use tcp://")
	errFlooded     = errors.New("the client sends faster than the broker can take it, and UDP cannot slow it")
	errInterleaved = errors.New("two threads of the client sent large messages at once, whose fragments cannot be told apart")
	errFragments   = fmt.Errorf("%w: its fragments do not add up to it", wire.ErrMalformed)
)

// inbound puts the client's datagrams in order, and makes a stream of frames of them.
type inbound struct {
	expected, highest int32
	// overdue is what highest was when the timer last ran out.
	overdue int32
	// early holds those that came before their turn. The expected one has been missed since missedAt.
	early     map[int32]datagram
	earlySize int
	missedAt  time.Time
	// stream, from the offset on, is for the adapter, which applies the limit on frames as their fragments come.
	stream []byte
	offset int
	// owed is how many bytes a fragmented frame still lacks. Frames from the client's other threads wait in postponed.
	owed      int
	postponed []byte
}

// sort files a datagram, and reports whether it is new.
func (s *session) sort(d datagram) (fresh bool, err error) {
	number := d.number()
	if number < s.expected || s.early[number] != nil {
		return false, nil
	}
	limit := strangerBytes
	if s.LoggedIn() {
		limit = heldBytes
	}
	if s.earlySize+len(s.stream)-s.offset+len(s.postponed)+len(d) > limit {
		if len(s.early) > 0 {
			return false, errLost
		}
		return false, errFlooded
	}
	s.highest = max(s.highest, number)
	if number > s.expected {
		s.hold(d)
		return true, nil
	}
	for err == nil && d != nil {
		err = s.join(d)
		s.expected++
		if d = s.early[s.expected]; d != nil {
			delete(s.early, s.expected)
			s.earlySize -= len(d) + earlyBytes
		}
	}
	if len(s.early) == 0 {
		s.early = nil
	} else {
		s.missedAt = time.Now()
	}
	return true, err
}

// hold keeps an early datagram. In a burst the request for a missing one cannot wait for the timer, and is repeated
// often, as the client soon forgets it.
func (s *session) hold(d datagram) {
	const repeatEvery, overtakenBy = 4, 8
	if s.early == nil {
		s.early, s.missedAt = map[int32]datagram{}, time.Now()
	}
	s.early[d.number()] = bytes.Clone(d)
	s.earlySize += len(d) + earlyBytes
	if s.proven.Load() && len(s.early)%repeatEvery == 0 {
		s.askForMissing(s.highest - overtakenBy)
	}
}

// askForMissing asks for those below a number. The latest gaps are left alone: a client's threads overtake each other,
// and one that is asked for a datagram while it is still sending that spoils it.
func (s *session) askForMissing(below int32) {
	for first := max(s.expected, s.highest-clientKeeps); first < below; first++ {
		if s.early[first] != nil {
			continue
		}
		last := first
		for last+1 < below && s.early[last+1] == nil {
			last++
		}
		s.send(newReplay(first, last))
		first = last
	}
}

func (s *session) isHopeless() bool {
	return s.highest-s.expected > clientKeeps && time.Since(s.missedAt) > lastChance
}

// join adds the datagram whose turn it is to the stream.
func (s *session) join(d datagram) error {
	switch {
	case d[typeAt] == typeReplay:
		return nil
	case !d.isFragment() && s.owed > 0:
		s.postponed = append(s.postponed, d...)
		return nil
	case !d.isFragment():
		s.pass(d)
		return nil
	}
	data := d[fragmentHeadBytes:]
	if starts := d.startsCommand(); starts && s.owed > 0 {
		return errInterleaved
	} else if starts {
		s.owed = wire.PrefixBytes + int(data.word(0))
	}
	s.owed -= len(data)
	if s.owed < 0 || (s.owed == 0) != (d[typeAt] == typeLastFragment) {
		return errFragments
	}
	s.pass(data)
	if s.owed == 0 {
		s.pass(s.postponed)
		s.postponed = nil
	}
	return nil
}

func (s *session) pass(data []byte) {
	if s.offset > len(s.stream)/2 {
		s.stream, s.offset = s.stream[:copy(s.stream, s.stream[s.offset:])], 0
	}
	s.stream = append(s.stream, data...)
	wake(s.readable)
}

func (s *session) Read(data []byte) (int, error) {
	const keptBytes = 8 << 10
	for {
		s.mu.Lock()
		n := copy(data, s.stream[s.offset:])
		s.offset += n
		if s.offset == len(s.stream) && cap(s.stream) > keptBytes {
			s.stream, s.offset = nil, 0
		}
		s.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		select {
		case <-s.readable:
		case <-s.Done():
			return 0, s.Err()
		}
	}
}

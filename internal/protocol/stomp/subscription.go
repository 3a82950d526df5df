package stomp

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

type ackMode uint8

const (
	ackAuto ackMode = iota
	ackClient
	ackIndividual
)

var ackModes = [...]string{ackAuto: "auto", ackClient: "client", ackIndividual: "client-individual"}

var idSeed = maphash.MakeSeed()

// unacked is a message that the client has been sent. It points into none, so a large prefetch keeps none in memory.
type unacked struct {
	// key is what an ACK knows it by: order in 1.2, and the hash of its message id before that.
	key, order uint64
	tag        queue.Tag
}

// subscription is the link's end of a broker.Consumer.
type subscription struct {
	link           *link
	key            subscriptionKey
	number         int64
	destination    destination.Name
	mode           ackMode
	browser        bool
	transformation string
	// settleLater is settle, without an allocation for each use.
	settleLater func(*queue.Turn)
	// core is set before the gate is opened, which happens once the SUBSCRIBE has its receipt.
	core *broker.Consumer
	gate adapter.Gate
	// opening belongs to Pass.
	opening opening

	// settling is held while messages are acknowledged in auto mode, and guards settled. It is taken before the core's locks.
	settling sync.Mutex
	settled  []unacked

	mu        sync.Mutex // guards what follows, and is taken after the core's locks
	unacked   []unacked
	lastOrder uint64
	closed    bool
}

// Congested implements queue.Sink.
func (s *subscription) Congested() bool { return !s.gate.IsOpen() || s.link.outbox.Congested() }

// Drained implements queue.Sink.
func (s *subscription) Drained(t *queue.Turn) {
	if s.browser {
		s.Deliver(t, queue.Dispatch{Destination: s.destination})
	}
}

// Deliver implements queue.Sink.
func (s *subscription) Deliver(t *queue.Turn, d queue.Dispatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.gate.Hold(d) {
		s.push(t, d)
	}
}

func (s *subscription) open(t *queue.Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.gate.Open() {
		s.push(t, d)
	}
	s.core.Resume(t)
}

func (s *subscription) push(t *queue.Turn, d queue.Dispatch) {
	if s.closed {
		return // The core takes it back.
	}
	unlabelled := false
	s.lastOrder++
	if d.Message != nil {
		u := unacked{key: s.lastOrder, order: s.lastOrder, tag: adapter.TagOf(d)}
		if s.mode != ackAuto && s.link.version < wire.V12 {
			u.key, unlabelled = s.keyOf(d.Message)
		}
		s.unacked = append(s.unacked, u)
		if s.mode == ackAuto && len(s.unacked) == 1 {
			t.Defer(s.settleLater)
		}
	}
	item := output{subscription: s, dispatch: d, order: s.lastOrder, unlabelled: unlabelled}
	if d.Message == nil {
		s.link.outbox.Push(t, item, replyBytes)
	} else {
		s.link.outbox.Carry(t, item, d.Message.Wire, d.Message.Compressed)
	}
}

// keyOf returns the key of a message that is acknowledged by its id. A sender's label may be any text and need not be
// unique, so it gives way to the broker's id where an ACK would miss the message or hit another.
func (s *subscription) keyOf(m *message.Message) (key uint64, unlabelled bool) {
	var room [idBytes]byte
	key = maphash.Bytes(idSeed, appendID(room[:0], m, false))
	if m.Label == "" || canEcho(m.Label) && s.index(key) < 0 {
		return key, false
	}
	return maphash.Bytes(idSeed, appendID(room[:0], m, true)), true
}

func (s *subscription) index(key uint64) int {
	return slices.IndexFunc(s.unacked, func(u unacked) bool { return u.key == key })
}

// settle acknowledges all that an auto subscription has been sent.
func (s *subscription) settle(t *queue.Turn) {
	s.settling.Lock()
	defer s.settling.Unlock()
	s.mu.Lock()
	s.settled, s.unacked = s.unacked, s.settled[:0]
	s.mu.Unlock()
	for _, u := range s.settled {
		adapter.Acknowledge(t, s.core, u.tag)
	}
}

// take removes the message that has the key, with all before it if cumulative is set, and appends them to into.
func (s *subscription) take(key uint64, cumulative bool, into []unacked) []unacked {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(key)
	switch {
	case i < 0 || s.mode == ackAuto:
	case cumulative:
		into, s.unacked = append(into, s.unacked[:i+1]...), s.unacked[i+1:]
	default:
		into = append(into, s.unacked[i])
		copy(s.unacked[1:], s.unacked[:i])
		s.unacked = s.unacked[1:]
	}
	return into
}

// restore undoes take.
func (s *subscription) restore(taken []unacked) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unacked = append(s.unacked, taken...)
	slices.SortFunc(s.unacked, func(a, b unacked) int { return cmp.Compare(a.order, b.order) })
}

// close returns what the client has not acknowledged. In auto mode that is only what it was never sent.
func (s *subscription) close(t *queue.Turn) {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	if s.mode == ackAuto {
		s.settle(t)
	}
	s.core.Close(t, queue.Delivered{All: s.mode != ackAuto})
}

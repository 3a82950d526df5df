package udp

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	// Probes have numbers from firstProbe on, which the other datagrams never reach. A client keeps every different probe
	// for good, so a session takes turns with a few.
	firstProbe, probeNumbers = 1 << 30, 16
	// The pause before a probe or a request is repeated doubles from twice the round trip, within these bounds.
	// A quiet client gets the longest: it waits only two seconds for the response to a request, which may have been lost.
	shortestPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	// idleProbes is the least that a quiet client gets within MaxInactivity.
	idleProbes = 10
	// greetings is how many probes the broker's greeting goes with. It has no number, and a client that never gets it
	// gives up after 30 seconds.
	greetings = 8
)

var errForeign = errors.New("the client's datagrams belong to a connection that has ended")

// session is the net.Conn of one client.
type session struct {
	carrier.Socket
	listener *listener
	address  netip.AddrPort
	// proven is set when the client has answered a probe.
	proven atomic.Bool
	timer  *time.Timer
	// readable and writable wake the adapter's reader and writer.
	readable, writable chan struct{}
	frames             carrier.Frames // belongs to the writer

	mu sync.Mutex // guards what follows
	inbound
	outbound
	// unproven counts the datagrams that came before the proof.
	unproven int
	heard    time.Time
	// startedBy is the number of the first answer to show that the client has read something. A later one that shows
	// nothing read is from a new client at the same address.
	startedBy int32
	// secret is the number of the first probe, and probes how many have been sent.
	secret, probes int32
	// probing is set while the last probe is unanswered. It left at probedAt, after all datagrams below probedUpTo.
	probing    bool
	probedAt   time.Time
	probedUpTo int32
	// stirred is set if the client has sent a command since the last probe, so that a later one may have been lost.
	stirred bool
	// pause is what the timer was set to, or 0 while there is nothing to repeat.
	pause, roundTrip time.Duration
}

func newSession(l *listener, address netip.AddrPort) *session {
	var random [4]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	s := &session{
		listener: l, address: address, readable: make(chan struct{}, 1), writable: make(chan struct{}, 1), heard: time.Now(),
		secret:   firstProbe | int32(binary.BigEndian.Uint32(random[:])>>2)&^(probeNumbers-1),
		inbound:  inbound{expected: 1, stream: carrier.Greeting(version)},
		outbound: outbound{next: 1},
	}
	s.Local, s.Remote = l.Addr(), net.UDPAddrFromAddrPort(netip.AddrPortFrom(address.Addr().Unmap(), address.Port()))
	// It is set going by the first datagram, once the session is on its port.
	s.timer = time.AfterFunc(time.Hour, s.tick)
	s.timer.Stop()
	s.Farewell = func() {
		s.timer.Stop()
		if s.proven.Load() {
			s.send([]byte(farewell))
		}
	}
	return s
}

func (s *session) send(data []byte) { s.listener.send(data, s.address) }

func wake(waiter chan struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// receive takes a sound datagram, which is valid only during the call.
func (s *session) receive(d datagram) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.take(d); err != nil {
		s.End(err)
	}
}

func (s *session) take(d datagram) error {
	// The answer to a probe asks for all up to the number before the probe's.
	isAnswer := d[typeAt] == typeReplay && (d.word(headBytes+4)+1)&^(probeNumbers-1) == s.secret
	switch {
	case isAnswer && d.word(headBytes) == 1 && s.startedBy != 0 && d.number() > s.startedBy:
		return errForeign
	case s.proven.Load():
	case isAnswer:
		s.proven.Store(true)
		if d.word(headBytes) != 1 {
			return errForeign
		}
		s.listener.Offer(s)
	case s.unproven == clientKeeps:
		return errForeign
	default:
		s.unproven++
		if s.unproven == 1 {
			s.timer.Reset(s.listener.options.MaxInactivity)
		}
		s.probe()
	}
	if fresh, err := s.sort(d); err != nil || !fresh || !s.proven.Load() {
		return err
	}
	s.heard = time.Now()
	switch {
	case isAnswer:
		if s.startedBy == 0 && d.word(headBytes) > 1 {
			s.startedBy = d.number()
		}
		s.answered(d.word(headBytes), d.word(headBytes+4)+1)
	case d[typeAt] != typeReplay:
		s.stirred = true
	case !s.probing:
		// A client that waits long for a response asks for it by the wrong number, so only a probe tells what it lacks.
		s.probe()
	}
	s.hurry()
	return nil
}

func (s *session) probe() {
	if s.greeting != nil && s.greeted < greetings {
		s.greeted++
		s.send(s.greeting)
	}
	s.probes = (s.probes + 1) % probeNumbers
	s.probing, s.probedAt, s.probedUpTo, s.stirred = true, time.Now(), s.next, false
	s.send(newDatagram(typeFlush, s.secret+s.probes, headBytes))
}

// answered takes the news that the client expects a number. If a probe has overtaken that datagram, it was lost.
func (s *session) answered(expected, probe int32) {
	s.release(expected)
	if !s.probing || probe != s.secret+s.probes {
		return
	}
	s.probing, s.roundTrip, s.pause = false, time.Since(s.probedAt), 0
	if len(s.unconfirmed) > 0 && s.unconfirmed[0].number() < s.probedUpTo {
		s.send(s.unconfirmed[0])
		s.probe()
	} else if s.isHalfFull() {
		s.probe()
	}
	if !s.isBusy() {
		s.timer.Reset(min(longestPause, s.listener.options.MaxInactivity/idleProbes))
	}
}

func (s *session) isBusy() bool {
	return s.stirred || s.probing || len(s.unconfirmed) > 0 || len(s.early) > 0
}

// hurry has the timer run out soon if anything may have to be repeated.
func (s *session) hurry() {
	if s.pause == 0 && s.isBusy() {
		s.pause = min(max(2*s.roundTrip, shortestPause), longestPause)
		s.timer.Reset(s.pause)
	}
}

func (s *session) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	patience := s.listener.options.MaxInactivity
	switch {
	case s.Err() != nil:
	case !s.proven.Load() || time.Since(s.heard) >= patience:
		s.End(transport.ErrSilent)
	case s.isHopeless():
		s.End(errLost)
	default:
		s.askForMissing(s.overdue)
		s.overdue = s.highest
		s.probe()
		s.pause = min(max(2*s.pause, 2*s.roundTrip, shortestPause), longestPause, patience/idleProbes)
		s.timer.Reset(s.pause)
	}
}

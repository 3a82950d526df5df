package flow

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Peer is the connection that a Sender belongs to.
type Peer interface {
	// Close ends the connection without blocking.
	Close(reason error)
	// Done is closed when the connection ends.
	Done() <-chan struct{}
}

// frameReader is a Peer that reserves memory for each large frame before it reads that.
type frameReader interface {
	// BeforeLargeFrame makes the reader call pause once, before its next reservation. It reports false if one is due already.
	BeforeLargeFrame(pause func()) bool
}

// Key names a line: the sends to a destination, or one transaction.
type Key struct {
	Destination destination.Name
	Transaction info.Transaction
}

// Request is a send or a commit.
type Request struct {
	// Message is nil for a commit.
	Message *message.Message
	// Attempt is given the Message, and commits the request with Done. If it returns an error, it has done nothing.
	Attempt func(*queue.Turn, *message.Message) error
	Done    commit.Done
	// Resent is set if the client makes the request again unless it is answered. It is then given up when the connection
	// ends. Any other outlives the connection, so that what a client sent without waiting for an answer still arrives.
	Resent bool
	// Producer is nil for a commit, and for a send of no announced producer.
	Producer *Counts
}

// Sender has the blocked requests of one connection.
type Sender struct {
	Control *Control
	Peer    Peer
	// Report is told of a limit that holds up a destination's senders: once, until they have gone unhindered for a while.
	// The message is nil for a commit.
	Report func(*queue.Turn, *quota.Limit, *message.Message)
	// IsBridge is set for a sender that never fails at a limit, and carries the sends of many clients.
	IsBridge bool

	closed atomic.Bool
	count  atomic.Int64
	// bytes counts the messages of the lines, also those in the spool.
	bytes usage.Meter
	mu    sync.Mutex // guards lines, and their requests and limits
	lines map[Key]*line
}

// Count counts the blocked requests.
func (s *Sender) Count() int64 { return s.count.Load() }

// Has reports whether requests wait in a line. A new one then has to wait behind them.
func (s *Sender) Has(key Key) bool {
	if s.Count() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lines[key] != nil
}

// Each visits the lines whose limit is known. visit must not call the sender.
func (s *Sender) Each(visit func(key Key, limit *quota.Limit, requests int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, l := range s.lines {
		if l.limit != nil {
			visit(key, l.limit, len(l.requests))
		}
	}
}

// Defer takes over a request whose attempt has failed with err, or that has not been attempted if that is nil.
// The request waits if it may, and otherwise fails. Defer may block while the spool writes.
func (s *Sender) Defer(t *queue.Turn, key Key, request Request, err error) {
	r := &blocked{Request: request, since: time.Now()}
	var limit *quota.Limit
	if err != nil {
		if limit = s.waitOrFail(t, r, err); limit == nil {
			return
		}
	}
	changes := s.Control.changes.Load()
	// The name points into the message, which may leave memory.
	key.Destination = key.Destination.Clone()
	s.Control.hold(t, r)
	l, isNew := s.append(key, r, limit)
	if isNew && (limit == nil || !s.Control.enlist(l, limit, s.patience(r, limit), changes)) {
		l.run(t)
	}
}

func (s *Sender) append(key Key, r *blocked, limit *quota.Limit) (l *line, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l = s.lines[key]
	if isNew = l == nil; isNew {
		if s.lines == nil {
			s.lines = map[Key]*line{}
		}
		l = &line{sender: s, key: key, limit: limit}
		s.lines[key] = l
		r.heldBytes += lineBytes
	}
	l.requests = append(l.requests, r)
	r.countAsBlocked(l.limit)
	s.charge(r, 1)
	return l, isNew
}

// waitOrFail returns the limit that a request has to wait for, after an attempt has failed. Or else it ends the request.
func (s *Sender) waitOrFail(t *queue.Turn, r *blocked, err error) *quota.Limit {
	if limit, ok := errors.AsType[*quota.Limit](err); ok {
		if limit.Account.NoteBlocked(t.Now()) {
			s.Report(t, limit, r.Message)
		}
		if s.patience(r, limit) > 0 {
			return limit
		}
		limit.Account.NoteRefusal(limit)
	}
	r.Done(t, err)
	return nil
}

// patience returns how long a request waits for its limit before the next attempt, or 0 or less if it has to fail.
// Even a limit that stays reached is tried now and then, as the message may be routed past it by then.
func (s *Sender) patience(r *blocked, limit *quota.Limit) time.Duration {
	retry := 10 * time.Second
	if r.spooled != 0 {
		retry *= 3
	}
	switch when := limit.Policy.WhenFull(s.Control.Quota.Limits()); {
	case s.IsBridge:
	case when.Fail:
		return 0
	case when.FailAfter > 0:
		return min(retry, when.FailAfter-time.Since(r.since))
	}
	return retry
}

// LimitBytes is how much the blocked sends may hold before the connection is no longer read. Even the least holds a
// producer's usual window, so such a producer never stops its connection from being read.
func (s *Sender) LimitBytes() int64 {
	q := s.Control.Quota
	limit := q.Limits().Scale(16<<20, 4<<20)
	if s.IsBridge {
		return max(limit, q.Blocked.Limit()/2)
	}
	return limit
}

// Throttle pauses the connection's reader while too much waits for the disk, or too many of its sends are blocked.
// Only a client that sends without waiting for answers can get so far ahead.
//
// A reader that paused with a large message in hand would keep other connections from reading theirs. So that one is let
// through, and the reader pauses before the next.
func (s *Sender) Throttle(t *queue.Turn, m *message.Message) {
	q := s.Control.Quota
	q.AwaitDisk(t, s.Peer.Done())
	if s.Count() == 0 {
		return
	}
	s.bytes.SetLimit(s.LimitBytes())
	if !s.bytes.Full() && !q.Blocked.Full() {
		return
	}
	pause := func(t *queue.Turn) {
		if s.Count() > 0 {
			q.Await(t, &s.bytes, s.Peer.Done())
			q.Await(t, q.Blocked, s.Peer.Done())
		}
	}
	reader, ok := s.Peer.(frameReader)
	if !ok || len(m.Wire) <= usage.LargeBytes || !reader.BeforeLargeFrame(func() { queue.InTurn(pause) }) {
		pause(t)
	}
}

// Close is called when the connection has ended.
func (s *Sender) Close() {
	s.closed.Store(true)
	if s.Count() == 0 {
		return
	}
	s.Control.changes.Add(1)
	s.mu.Lock()
	lines := slices.Collect(maps.Values(s.lines))
	s.mu.Unlock()
	s.Control.wakeAll(lines)
}

// HasEnded reports whether the connection has ended.
func (s *Sender) HasEnded() bool {
	select {
	case <-s.Peer.Done():
		return true
	default:
		return s.closed.Load()
	}
}

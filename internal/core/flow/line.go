package flow

import (
	"time"

	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// line is the blocked requests of one Key, the oldest first. It is either waiting on a list, or being run by one goroutine.
type line struct {
	sender   *Sender
	key      Key
	requests []*blocked
	// limit is what the first request last had to wait for.
	limit *quota.Limit
	place
	// isNext is set while it has had its turn on a list but sent nothing, as another sender may have taken the room.
	isNext bool
}

// blocked is a request in a line.
type blocked struct {
	Request
	since time.Time
	// size is that of the message, and heldBytes what the request takes of memory.
	size, heldBytes int64
	// spooled, unless it is 0, is the message's key in the spool. Message is then nil.
	spooled store.Key
	// overflows is set if the request came while Meters.Blocked was full.
	overflows bool
	// counted, unless it is nil, has counted the request as blocked.
	counted *quota.Account
}

// countAsBlocked counts a request once, for the destination whose limit it first waits for. The limit may be nil.
func (r *blocked) countAsBlocked(limit *quota.Limit) {
	if limit != nil && r.counted == nil {
		r.counted = limit.Account
		r.counted.BlockedSends.Add(1)
		if r.Producer != nil {
			r.Producer.blocked.Add(1)
		}
	}
}

// run attempts the requests in turn, until one has to wait or none is left. A line that takes long goes on by itself,
// as the other lines of its list are waiting for the caller.
func (l *line) run(t *queue.Turn) {
	s, c := l.sender, l.sender.Control
	for r, began := l.first(), time.Now(); r != nil; {
		if time.Since(began) >= queue.LongestTurn && c.Tasks.Go(func() { queue.InTurn(l.run) }) {
			return
		}
		changes := c.changes.Load()
		limit := l.attempt(t, r)
		if limit == nil || l.makeWay(t, limit) {
			l.isNext = false
			r = l.removeFirst()
		} else if c.enlist(l, limit, s.patience(r, limit), changes) {
			return
		}
	}
}

// attempt returns the limit that the request has to wait for, or nil if it has ended.
func (l *line) attempt(t *queue.Turn, r *blocked) *quota.Limit {
	s, c := l.sender, l.sender.Control
	if r.spooled != 0 {
		t.Finish()
		if c.unspooling.Enter(c.Tasks.Stopping()) {
			defer c.unspooling.Leave()
		}
	}
	c.Quota.AwaitDisk(t, nil)
	if r.Resent && s.HasEnded() {
		r.Done(t, failure.ErrAbandoned)
		return nil
	}
	m, err := c.messageOf(r)
	if err == nil {
		err = r.Attempt(t, m)
	}
	if err == nil {
		return nil
	}
	limit := s.waitOrFail(t, r, err)
	if limit != nil && c.Tasks.IsStopping() {
		r.Done(t, failure.ErrAbandoned)
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.limit = limit
	r.countAsBlocked(limit)
	return limit
}

func (l *line) first() *blocked {
	l.sender.mu.Lock()
	defer l.sender.mu.Unlock()
	return l.requests[0]
}

// removeFirst returns the next request, or nil if that was the last. The line is then gone.
func (l *line) removeFirst() *blocked {
	s := l.sender
	s.mu.Lock()
	defer s.mu.Unlock()
	r := l.requests[0]
	if r.counted != nil {
		r.counted.BlockedMillis.Add(time.Since(r.since).Milliseconds())
		if r.Producer != nil {
			r.Producer.noteWait(r.since)
		}
	}
	s.release(r)
	l.requests[0] = nil
	l.requests = l.requests[1:]
	if len(l.requests) == 0 {
		delete(s.lines, l.key)
		return nil
	}
	return l.requests[0]
}

// makeWay gives up the newest requests for the memory that they hold, if it must. It reports whether that came to the
// first, which the caller then removes.
func (l *line) makeWay(t *queue.Turn, cause *quota.Limit) bool {
	s := l.sender
	for {
		s.mu.Lock()
		last := len(l.requests) - 1
		r := l.requests[last]
		must := s.mustMakeWay(r)
		if must && last > 0 && !s.IsBridge {
			l.requests[last] = nil
			l.requests = l.requests[:last]
			s.release(r)
		}
		s.mu.Unlock()
		switch {
		case !must:
			return false
		case s.IsBridge: // It sends again, in order, all that it has no answer to.
			s.Peer.Close(cause)
			return false
		case s.closed.Load():
			s.Control.Discards.Add(discard.AtLimit, 1)
		}
		r.Done(t, cause)
		if last == 0 {
			return true
		}
	}
}

// mustMakeWay is true of a request that overflows, if its sender has gone or it has held up large frames for too long.
func (s *Sender) mustMakeWay(r *blocked) bool {
	q := s.Control.Quota
	return r.overflows && q.Overflow.Full() && (s.closed.Load() || q.Transit.Accepted.Awaited() && time.Since(r.since) >= usage.StallTimeout)
}

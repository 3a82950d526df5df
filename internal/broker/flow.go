package broker

import (
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// work is a send or a commit, which a limit may hold up.
type work struct {
	// message is set for a send, with send for any but a plain one. Anything else has build.
	message *message.Message
	send    func(*change, *message.Message) error
	build   func(*change) error
	done    Done
	// abandon, unless it is nil, ends the wait when it is closed.
	abandon <-chan struct{}
	// parkedAt is when it began to wait, and limit what it last had to wait for, once it is first in its lane.
	parkedAt time.Time
	limit    *limit
	parking
}

// laneKey names what waits in order: a connection's sends to one destination, or one transaction. Other lanes go past.
type laneKey struct {
	destination destination.Name
	transaction info.Transaction
}

// quietMillis is how long senders have to go unhindered before a limit that holds them is reported again.
const quietMillis = 30_000

var errAbandoned = errors.New("the connection closed while its request waited for a limit")

// perform does the work, or parks it until its limits have room. The caller goes on reading either way.
func (c *Connection) perform(t *queue.Turn, key laneKey, w work) {
	if c.parkedWorks.Load() == 0 || !c.hasLane(key) {
		w.limit = c.attempt(t, w)
		if w.limit == nil {
			return
		}
	}
	w.size = sizeOf(w.message)
	c.broker.spoolIfLarge(t, &w)
	c.park(key, w)
}

func (c *Connection) hasLane(key laneKey) bool {
	c.lanesMu.Lock()
	defer c.lanesMu.Unlock()
	return len(c.lanes[key]) > 0
}

// attempt returns the limit that the work has to wait for, or nil if it is done with.
func (c *Connection) attempt(t *queue.Turn, w work) *limit {
	b := c.broker
	if c.isBridge() {
		select {
		case <-w.abandon: // It must not pass an earlier send that was given up.
			w.done(t, errAbandoned)
			return nil
		default:
		}
	}
	err := b.makeChange(t, &c.pipeline, w.done, func(ch *change) error {
		ch.sender = c
		switch {
		case w.build != nil:
			return w.build(ch)
		case w.send != nil:
			return w.send(ch, w.message)
		default:
			return ch.send(w.message)
		}
	})
	if err == nil {
		return nil
	}
	if l, ok := errors.AsType[*limit](err); ok {
		b.reportLimit(t, c, l, w.message)
		when := b.whenFull(l.policy)
		if c.isBridge() || !when.Fail && (when.FailAfter == 0 || w.parkedAt.IsZero() || time.Since(w.parkedAt) < when.FailAfter) {
			return l
		}
		if l.target != nil {
			l.target.refusal.Store(l)
		}
	}
	w.done(t, err)
	return nil
}

// park puts work at the end of its lane.
func (c *Connection) park(key laneKey, w work) {
	// The name points into the message, which may have left memory.
	key.destination = key.destination.Clone()
	w.heldBytes = max(sizeOf(w.message), workBytes)
	w.overflow = w.size > 0 && c.broker.parked.Full()
	c.lanesMu.Lock()
	defer c.lanesMu.Unlock()
	if len(c.lanes[key]) == 0 {
		w.heldBytes += laneBytes
		// The lane outlives the connection, so that what a client sent without waiting for an answer still arrives.
		c.broker.start(func() { c.runLane(key) })
	}
	if c.lanes == nil {
		c.lanes = map[laneKey][]work{}
	}
	w.parkedAt = time.Now()
	c.lanes[key] = append(c.lanes[key], w)
	c.countParked(w, 1)
}

// limitParked follows the memory limit. The least that it allows still holds a producer's usual window, so that such a
// producer never stops its connection from being read. The registry is locked.
func (c *Connection) limitParked() {
	limit := c.broker.rules.Load().Limits.Scale(parkedBytes, 4<<20)
	if c.isBridge() { // It carries the sends of many clients.
		limit = max(limit, c.broker.parked.Limit()/2)
	}
	c.parked.SetLimit(limit)
}

func (c *Connection) countParked(w work, sign int64) {
	c.parkedWorks.Add(sign)
	c.parked.Add(sign * w.size)
	c.broker.parked.Add(sign * w.heldBytes)
	if w.overflow {
		c.broker.accounts.overflow.Add(sign * w.heldBytes)
	}
}

func (c *Connection) runLane(key laneKey) {
	var t queue.Turn
	defer t.Finish()
	for more := true; more; {
		c.lanesMu.Lock()
		w := c.lanes[key][0]
		c.lanesMu.Unlock()
		c.broker.await(&t, c.broker.unwritten, nil)
		c.runFirst(&t, key, w)
		t.Finish()
		c.lanesMu.Lock()
		c.lanes[key][0] = work{}
		if c.lanes[key] = c.lanes[key][1:]; len(c.lanes[key]) == 0 {
			delete(c.lanes, key)
			more = false
		}
		c.unpark(w)
		c.lanesMu.Unlock()
	}
}

// runFirst attempts the first work of a lane until it is done with.
func (c *Connection) runFirst(t *queue.Turn, key laneKey, w work) {
	b, closed := c.broker, c.closed
	last := lastAttempt{b.rules.Load(), time.Now()}
	for {
		w.limit = c.attemptParked(t, w, &last)
		if w.limit == nil {
			return
		}
		c.lanesMu.Lock()
		c.lanes[key][0].limit = w.limit
		c.lanesMu.Unlock()
		if c.hasClosed() {
			closed = nil
		}
		if c.makeWay(t, key, w.limit) {
			return
		}
		t.Finish()
		if !b.awaitLimit(w.limit, w, c.isBridge(), closed) {
			w.done(t, errAbandoned)
			return
		}
	}
}

// awaitLimit returns when the work is worth another attempt, or false if it has to be given up.
// Patient work does not fail after a time. It returns early if wake, which may be nil, is closed.
func (b *Broker) awaitLimit(l *limit, w work, patient bool, wake <-chan struct{}) bool {
	// A store does not tell when it has freed space. A reload may lift the limit, hence the attempt now and then.
	const poll, retry = 25 * time.Millisecond, time.Second
	var room <-chan struct{}
	if l.meter != nil {
		room = l.meter.Room()
	}
	until := time.Now().Add(retry)
	if after := b.whenFull(l.policy).FailAfter; after > 0 && !patient && w.parkedAt.Add(after).Before(until) {
		until = w.parkedAt.Add(after)
	}
	for l.used() >= l.bytes && time.Now().Before(until) {
		select {
		case <-room:
			return true
		case <-wake:
			return true
		case <-time.After(poll):
		case <-w.abandon:
			return false
		case <-b.stopping:
			return false
		}
	}
	return true
}

// throttle pauses a connection's reader while too much waits for the disk, or too many of its sends are parked.
// Only a client that sends without waiting for answers can get so far ahead.
func (c *Connection) throttle(t *queue.Turn) {
	if c.awaitDisk(t); c.parkedWorks.Load() > 0 {
		c.broker.await(t, c.parked, c.peer.Done())
		c.broker.await(t, c.broker.parked, c.peer.Done())
	}
}

// awaitDisk is all that pauses a transaction, whose acknowledgements may be what parked sends wait for.
// Its own sends are bounded by Broker.uncommitted.
func (c *Connection) awaitDisk(t *queue.Turn) { c.broker.await(t, c.broker.unwritten, c.peer.Done()) }

// await blocks while a meter is full. It finishes the turn first.
func (b *Broker) await(t *queue.Turn, meter *usage.Meter, abandon <-chan struct{}) {
	if !meter.Full() {
		return
	}
	t.Finish()
	select {
	case <-meter.Room():
	case <-abandon:
	case <-b.stopping:
	}
}

// reportLimit says in the log, and in advisories, which limit holds a destination's senders: once, until they have
// gone unhindered for a while. m may be nil.
func (b *Broker) reportLimit(t *queue.Turn, c *Connection, l *limit, m *message.Message) {
	logged := &b.scheduler.blockLogged
	if l.target != nil {
		logged = &l.target.blockLogged
	}
	if t.Now()-logged.Swap(t.Now()) < quietMillis {
		return
	}
	b.log.Warn("a limit holds up senders", "limit", l.setting, "bytes", l.bytes, "destination", l.destination,
		"client", c.info.Address)
	b.adviseFull(t, l, m)
}

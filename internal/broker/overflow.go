package broker

import (
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// A connection is read until one of its sends is parked, so sends go on arriving when Broker.parked is full.
// A large one then waits in the spool. Any other overflows into Transit.Accepted, which holds up large frames once it is
// full too; so an overflowing send makes way, if its sender has gone or it has held those frames up for too long.

// laneBytes estimates a lane's goroutine, with the closed connection that it may keep, and workBytes a place in it.
const laneBytes, workBytes = 8 << 10, 512

// parking is how a parked send is held.
type parking struct {
	// size is that of the message, and heldBytes what the send takes of memory.
	size, heldBytes int64
	// spooled, unless it is 0, is the message's key in the spool. work.message is then nil.
	spooled  store.Key
	overflow bool
}

// frameReader is a Peer that reserves memory for each large frame before it reads that.
type frameReader interface {
	// BeforeLargeFrame has the reader call pause once, before its next reservation. It reports false if one is due already.
	BeforeLargeFrame(pause func()) bool
}

// throttleSend is throttle for a message that has been read. A reader that paused with a large one in hand would keep
// other connections from reading theirs, so that one is let through, and the reader pauses before the next.
func (c *Connection) throttleSend(t *queue.Turn, m *message.Message) {
	if len(m.Wire) > usage.LargeBytes && c.parkedWorks.Load() > 0 && (c.parked.Full() || c.broker.parked.Full()) {
		if reader, ok := c.peer.(frameReader); ok && reader.BeforeLargeFrame(func() { queue.InTurn(c.throttle) }) {
			c.awaitDisk(t)
			return
		}
	}
	c.throttle(t)
}

// spoolIfLarge takes the message of work that is about to be parked out of memory, if that has no room for it.
// It blocks while the spool writes.
func (b *Broker) spoolIfLarge(t *queue.Turn, w *work) {
	if w.size <= usage.LargeBytes || b.parked.Used()+w.size <= b.parked.Limit() || !b.openSpool() {
		return
	}
	if limit := b.rules.Load().Limits.TempBytes; limit > 0 && b.spool.usage() >= limit {
		return
	}
	bl, ch := b.spool.parked, b.newChange(t, new(pipeline))
	p := &ch.parcels[ch.addParcel(w.message, message.ID{})]
	p.puts = append(p.puts, put{backlog: bl, entry: &queue.Entry{Message: w.message, Tier: queue.InSpool}})
	written := make(chan store.Key, 1)
	p.onStored = func(key store.Key) { written <- key }
	ch.commit(nil)
	t.Finish()
	select {
	case key := <-written:
		if b.spool.failing() {
			bl.Remove(queue.InSpool, key)
		} else {
			w.spooled, w.message = key, nil
		}
	case <-b.stopping:
	}
}

// attemptParked is attempt for the first work of a lane. A spooled message is read back only if the attempt is due,
// and by one lane at a time.
func (c *Connection) attemptParked(t *queue.Turn, w work, last *lastAttempt) *limit {
	b := c.broker
	if w.spooled == 0 {
		return c.attempt(t, w)
	}
	if !b.spool.unparking.Enter(b.stopping) {
		w.done(t, errAbandoned)
		return nil
	}
	defer b.spool.unparking.Leave()
	b.await(t, b.unwritten, nil)
	if !c.isDue(w, *last) {
		return w.limit
	}
	*last = lastAttempt{b.rules.Load(), time.Now()}
	err := b.read(b.spool.get(), []store.Key{w.spooled}, func(_ store.Key, m *message.Message) bool {
		w.message = m
		return false
	})
	if w.message == nil {
		b.log.Error("cannot read a waiting send from the spool", "error", err)
		w.done(t, fail(ErrLimit, "The message waited for a limit in a temporary file, which cannot be read."))
		return nil
	}
	return c.attempt(t, w)
}

// lastAttempt is when parked work was last attempted, and under which rules.
type lastAttempt struct {
	rules *rules
	at    time.Time
}

// isDue reports whether another attempt could end differently: the limit has room, the settings have changed,
// the work is to fail by now, or so long has passed that it may be routed past that limit.
func (c *Connection) isDue(w work, last lastAttempt) bool {
	const longestPause = 30 * time.Second
	l := w.limit
	if l == nil || l.used() < l.bytes || c.broker.rules.Load() != last.rules || time.Since(last.at) >= longestPause {
		return true
	}
	after := c.broker.whenFull(l.policy).FailAfter
	return after > 0 && !c.isBridge() && time.Since(w.parkedAt) >= after
}

func (c *Connection) hasClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

// mustMakeWay reports whether a parked send has to be given up for the memory that it holds.
func (c *Connection) mustMakeWay(w work) bool {
	a := c.broker.accounts
	if c.hasClosed() {
		return w.overflow && a.overflow.Full()
	}
	return w.overflow && a.overflow.Full() && a.transit.Accepted.Awaited() && time.Since(w.parkedAt) >= usage.StallTimeout
}

// makeWay gives up the newest sends of a lane that must, and reports whether that came to its first.
// The lane's goroutine calls it, and removes the first itself.
func (c *Connection) makeWay(t *queue.Turn, key laneKey, cause *limit) bool {
	for {
		c.lanesMu.Lock()
		lane := c.lanes[key]
		last := len(lane) - 1
		w := lane[last]
		must := c.mustMakeWay(w)
		if must && last > 0 && !c.isBridge() {
			lane[last] = work{}
			c.lanes[key] = lane[:last]
			c.unpark(w)
		}
		c.lanesMu.Unlock()
		switch {
		case !must:
			return false
		case c.isBridge(): // It sends again, in order, all that it has no answer to.
			c.peer.Close(cause)
			return false
		case c.hasClosed():
			c.broker.discards[discardAtLimit].Add(1)
		}
		w.done(t, cause)
		if last == 0 {
			return true
		}
	}
}

// unpark frees what work held while it was parked.
func (c *Connection) unpark(w work) {
	c.countParked(w, -1)
	if w.spooled != 0 {
		c.broker.spool.parked.Remove(queue.InSpool, w.spooled)
	}
}

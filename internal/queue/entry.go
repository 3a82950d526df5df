package queue

import (
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Tier is where a message is kept until it is acknowledged.
type Tier uint8

// The tiers.
const (
	InMemory Tier = iota
	// InStore survives a restart.
	InStore
	// InSpool is on disk only to spare memory.
	InSpool
)

// Entry is a message in memory. The subscribers of a topic share one.
type Entry struct {
	Message *message.Message
	// Meter is set if the message must stay in memory until it is acknowledged, as it must if that is its tier.
	// The meter is charged once, while any queue holds the entry.
	Meter   *usage.Meter
	Tier    Tier
	holders atomic.Int32
	// Receipt is nil unless the message was put in its queue before it was stored.
	Receipt Receipt
}

// Receipt is told that a client has acknowledged a message, whose sender may still be waiting. No lock is held.
type Receipt interface{ Acknowledged(t *Turn) }

func (e *Entry) hold() {
	if e.Meter != nil && e.holders.Add(1) == 1 {
		e.Meter.Add(e.Message.Size())
	}
}

func (e *Entry) release() {
	if e.Meter != nil && e.holders.Add(-1) == 0 {
		e.Meter.Add(-e.Message.Size())
	}
}

// Counters are the figures of a queue, or the totals of a topic.
type Counters struct {
	// Size counts the messages that wait and those in flight.
	Size, InFlight                          atomic.Int64
	Enqueued, Dispatched, Dequeued, Expired atomic.Int64
	// Forwarded counts those of Dequeued that a bridge has taken, and Evicted those that a pending limit has dropped.
	Forwarded, Evicted atomic.Int64
	// Redelivered counts the deliveries of messages that a consumer has had before, also those that a client repeats after a rollback.
	Redelivered atomic.Int64
	// Damaged counts the waiting messages that cannot be read. A topic's totals lack it.
	Damaged atomic.Int64
	// The sizes are those of the messages as their senders encoded them.
	EnqueuedBytes, SmallestBytes, LargestBytes atomic.Int64
	// The waits are from a message's arrival at the broker to its dispatch, in milliseconds.
	TotalWait, ShortestWait, LongestWait atomic.Int64
}

// Arrive counts a new message.
func (c *Counters) Arrive(m *message.Message) {
	bytes := m.SentBytes()
	if c.Enqueued.Add(1) == 1 || bytes < c.SmallestBytes.Load() {
		c.SmallestBytes.Store(bytes)
	}
	if bytes > c.LargestBytes.Load() {
		c.LargestBytes.Store(bytes)
	}
	c.EnqueuedBytes.Add(bytes)
}

func (c *Counters) dispatch(waitMillis int64) {
	if c.Dispatched.Add(1) == 1 || waitMillis < c.ShortestWait.Load() {
		c.ShortestWait.Store(waitMillis)
	}
	if waitMillis > c.LongestWait.Load() {
		c.LongestWait.Store(waitMillis)
	}
	if waitMillis > 0 {
		c.TotalWait.Add(waitMillis)
	}
}

// Reset zeroes the figures that only grow.
func (c *Counters) Reset() {
	for _, figure := range []*atomic.Int64{&c.Enqueued, &c.Dispatched, &c.Dequeued, &c.Expired, &c.Forwarded, &c.Evicted, &c.EnqueuedBytes,
		&c.Redelivered, &c.SmallestBytes, &c.LargestBytes, &c.TotalWait, &c.ShortestWait, &c.LongestWait} {
		figure.Store(0)
	}
}

// countDispatch counts a delivery that is made after a wait.
func (d *Delivery) countDispatch(waitMillis int64, redeliveries int32) {
	d.count(func(c *Counters) {
		c.InFlight.Add(1)
		c.dispatch(waitMillis)
	})
	q := d.queue
	if q.browsing {
		return
	}
	q.observeWait(waitMillis)
	if redeliveries > 0 {
		d.countRedelivery()
	}
}

func (q *Queue) observeWait(millis int64) {
	q.accounts().Waits.Of(uint64(q.options.ID)).Observe(time.Duration(millis) * time.Millisecond)
}

// totalsOf returns the counters of a message's topic, or nil.
func (q *Queue) totalsOf(m *message.Message) *Counters {
	if q.options.TotalsOf != nil {
		return q.options.TotalsOf(m.Destination)
	}
	return q.options.Totals
}

// CountIfRepeated is called when a transaction has claimed the delivery. If an earlier one had, the client has redelivered it
// from its own buffer. A rollback alone does not show that, as other clients then hand the message back.
func (d *Delivery) CountIfRepeated() {
	if d.rolledBack {
		d.rolledBack = false
		d.countRedelivery()
	}
}

func (d *Delivery) countRedelivery() { d.count(func(c *Counters) { c.Redelivered.Add(1) }) }

// count applies a change to the counters of the delivery's queue, and to those of its topic.
func (d *Delivery) count(change func(*Counters)) {
	change(&d.queue.Counters)
	if d.totals != nil {
		change(d.totals)
	}
}

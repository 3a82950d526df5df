package queue

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

type state uint8

const (
	sent    state = iota // on its way to the application
	seen                 // given to the application
	claimed              // being acknowledged, perhaps in a transaction
	gone                 // settled or returned
)

// ErrForgotten is the error about a message that an at-most-once queue has dispatched.
var ErrForgotten = errors.New("the message is no longer kept")

// Delivery is a message that has left its queue's backlog but not yet its tier. It holds the message itself only if
// that has to stay in memory, so a large prefetch costs little.
type Delivery struct {
	queue    *Queue
	consumer *Consumer // nil if the queue withdrew the message
	entry    *Entry
	receipt  Receipt
	totals   *Counters // of its topic, or nil

	previous, next, nextCopy *Delivery

	key          store.Key
	check        int64
	expiration   int64
	inTime       int64
	redeliveries int32
	// bytes is the size of the message, or 0 until that has been read.
	bytes   int32
	tier    Tier
	state   state
	indexed bool
	// passed is set once MarkDelivered has dealt with this delivery and all before it.
	passed bool
	// countedFirst is set if the store is told of the delivery before the consumer is.
	countedFirst bool
	// rolledBack is set from a rollback until the next transaction claims it.
	rolledBack bool
}

// newDelivery describes a message that is about to leave the backlog. e may be nil.
func (q *Queue) newDelivery(key store.Key, e *Entry) *Delivery {
	d := &Delivery{queue: q, key: key, redeliveries: q.redeliveries[key], totals: q.options.Totals}
	if e == nil {
		d.tier = q.tierOf(key)
	} else {
		d.tier, d.check, d.expiration = e.Tier, e.Message.ID.Sequence, e.Message.Expiration
		d.receipt, d.bytes, d.inTime = e.Receipt, int32(len(e.Message.Wire)), e.Message.InTime
		d.totals = q.totalsOf(e.Message)
	}
	return d
}

// claim returns a delivery to no consumer.
func (q *Queue) claim(key store.Key, e *Entry) *Delivery {
	d := q.newDelivery(key, e)
	d.state = claimed
	d.entry = e
	if e != nil {
		e.hold()
	}
	return d
}

// Reserve claims a stored message that no consumer has yet, or returns nil if the queue does not hold it.
// It is for what a prepared transaction had acknowledged before a restart.
func (q *Queue) Reserve(key store.Key) *Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.reserve(key)
}

func (q *Queue) reserve(key store.Key) *Delivery {
	if !q.ready.Contains(key) {
		return nil
	}
	d := q.claim(key, q.lookUp(key))
	if d.entry == nil {
		d.expiration = unknownExpiration
	}
	q.forget(key)
	return d
}

func (q *Queue) destinationOf(m *message.Message) destination.Name {
	if q.options.Name.IsZero() {
		return m.Destination
	}
	return q.options.Name
}

// Host returns the host of the delivery's queue.
func (d *Delivery) Host() Host { return d.queue.options.Host }

// HasCostlySelector is that of the delivery's queue, which may dispatch more once the delivery is settled.
func (d *Delivery) HasCostlySelector() bool { return d.queue.HasCostlySelector() }

// Consumer returns the one that the message was dispatched to, or nil.
func (d *Delivery) Consumer() *Consumer { return d.consumer }

// Key returns the message's key in its queue.
func (d *Delivery) Key() store.Key { return d.key }

// Ref returns the message's place in the store.
func (d *Delivery) Ref() store.Ref { return store.Ref{Backlog: d.queue.options.ID, Key: d.key} }

// Confirm tells the message's Receipt, if it has one, that the client itself has acknowledged it.
// A browser consumes nothing, though it shares the entries that stay in memory.
func (d *Delivery) Confirm(t *Turn) {
	if d.receipt != nil && !d.queue.browsing {
		d.receipt.Acknowledged(t)
	}
}

// Stored reports whether settling the delivery changes the store.
func (d *Delivery) Stored() bool { return d.tier == InStore && !d.queue.browsing }

// DiskBytes returns what settling the delivery frees in the store or the spool, as far as that is known.
func (d *Delivery) DiskBytes() int64 {
	if d.tier == InMemory || d.queue.browsing {
		return 0
	}
	return int64(d.bytes)
}

// Resident reports whether Dispatch returns without reading from disk.
func (d *Delivery) Resident() bool { return d.entry != nil || d.tier == InMemory }

// Shed lets go of a claimed message that can be read again.
func (d *Delivery) Shed() {
	if d.entry != nil && d.entry.Meter == nil {
		d.entry = nil
	}
}

// Dispatch returns the message and where it is. It may read from disk.
func (d *Delivery) Dispatch() (Dispatch, error) {
	p := page{tier: d.tier, keys: []store.Key{d.key}, entries: []*Entry{d.entry}}
	if !d.Resident() {
		p.read(d.Host(), 1)
	}
	if p.err != nil {
		return Dispatch{}, p.err
	}
	if p.entries[0] == nil {
		return Dispatch{}, ErrForgotten
	}
	m := p.entries[0].Message
	if d.bytes == 0 {
		d.bytes = int32(len(m.Wire))
	}
	return Dispatch{Message: m, Destination: d.queue.destinationOf(m), Sequence: d.sequence(),
		Redeliveries: m.Redeliveries + d.redeliveries}, nil
}

// Discard ends a claimed delivery, and removes the message from its tier.
func (d *Delivery) Discard(t *Turn) {
	if d.Stored() {
		d.Host().Remove(InStore, d.key)
	}
	d.Settle(t)
}

// Settle ends a claimed delivery whose message the caller has removed from the store, if it was Stored.
func (d *Delivery) Settle(t *Turn) {
	if c := d.consumer; c != nil {
		c.mu.Lock()
		c.remove(d)
		c.account.wakeIfRoom(t, c)
		c.health.Dequeued++
		c.freed(t)
		c.mu.Unlock()
		if c.options.Forwards {
			d.count(func(c *Counters) { c.Forwarded.Add(1) })
		}
	}
	d.leave()
	d.finish()
}

// leaveConsumer takes a delivery that was not consumed from its consumer, if it has one.
func (d *Delivery) leaveConsumer(t *Turn) {
	if c := d.consumer; c != nil {
		c.mu.Lock()
		c.remove(d)
		c.account.wakeIfRoom(t, c)
		c.freed(t)
		c.mu.Unlock()
	}
}

// CountExpiry counts the message as expired.
func (d *Delivery) CountExpiry() { d.count(func(c *Counters) { c.Expired.Add(1) }) }

// leave counts the delivery as no longer in flight.
func (d *Delivery) leave() {
	if d.consumer != nil {
		d.count(func(c *Counters) { c.InFlight.Add(-1) })
	}
}

// finish frees what a message holds when it leaves its queue for good, and counts it as dequeued.
func (d *Delivery) finish() {
	q := d.queue
	if d.entry != nil {
		d.entry.release()
		d.entry = nil
	}
	if d.tier == InSpool && !q.browsing {
		d.Host().Remove(InSpool, d.key)
	}
	if d.tier != InMemory && q.options.Tally != nil {
		q.options.Tally.Uncount(d.tier, d.key, int64(d.bytes))
	}
	if d.counted() {
		q.restart.set(d.key, 0)
	}
	q.Counters.Size.Add(-1)
	d.count(func(c *Counters) { c.Dequeued.Add(1) })
}

func (d *Delivery) settled() bool {
	d.consumer.mu.Lock()
	defer d.consumer.mu.Unlock()
	return d.state == gone
}

// Unclaim undoes Claim for a client that redelivers from its own buffer. A delivery whose consumer has closed goes back
// to its queue.
func Unclaim(t *Turn, deliveries []*Delivery) {
	var orphans []*Delivery
	for _, d := range deliveries {
		if c := d.consumer; c != nil {
			c.mu.Lock()
			open := !c.closed
			if open {
				d.state, d.rolledBack = seen, true
			}
			c.mu.Unlock()
			if open {
				continue
			}
		}
		orphans = append(orphans, d)
	}
	Return(t, orphans, true)
}

// Return puts claimed deliveries back in their queues, in their old places. With failed set they count as redelivered.
func Return(t *Turn, deliveries []*Delivery, failed bool) {
	for _, d := range deliveries {
		d.leaveConsumer(t)
		d.reportReturn(t)
		if failed {
			d.redeliveries++
		}
	}
	restoreAll(t, deliveries)
}

func (d *Delivery) reportReturn(t *Turn) {
	if c := d.consumer; c != nil && c.isWatched() && !d.queue.options.AtMostOnce {
		t.report(Event{Kind: Returned, Queue: d.queue, Consumer: c, Delivery: d})
	}
}

// restoreAll gives deliveries that no consumer has any more back to their queues.
func restoreAll(t *Turn, deliveries []*Delivery) {
	byQueue := map[*Queue][]*Delivery{}
	for _, d := range deliveries {
		byQueue[d.queue] = append(byQueue[d.queue], d)
	}
	for q, returned := range byQueue {
		q.restore(t, returned)
	}
}

func (q *Queue) restore(t *Turn, deliveries []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.takeBack(deliveries)
	q.dispatchAll(t)
}

package queue

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// inFlight lists a consumer's deliveries in dispatch order, which is what the ranges of acknowledgements refer to.
type inFlight struct {
	oldest, newest *Delivery
	// bySequence has the oldest delivery of each message. Copies of it from other queues follow by nextCopy.
	// Most acknowledgements name the oldest delivery of all and need no map, so it is filled only when one names another.
	// unindexed is the first delivery that it does not have yet.
	bySequence map[uint64]*Delivery
	unindexed  *Delivery
	// count is the length of the list, and undelivered how many of them the application has not been given.
	count, undelivered int
	// account is nil until the first delivery.
	account *InFlightAccount
}

func (f *inFlight) add(d *Delivery) {
	d.previous = f.newest
	if f.newest != nil {
		f.newest.next = d
	} else {
		f.oldest = d
	}
	f.newest = d
	f.count++
	f.account = &d.queue.accounts().InFlight
	f.chargeDelivery(1)
	f.undelivered++
	if f.unindexed == nil {
		f.unindexed = d
	}
}

func (f *inFlight) index(d *Delivery) {
	d.indexed = true
	other := f.bySequence[d.sequence()]
	if other == nil {
		put(&f.bySequence, d.sequence(), d)
		return
	}
	for other.nextCopy != nil {
		other = other.nextCopy
	}
	other.nextCopy = d
}

func (f *inFlight) remove(d *Delivery) {
	f.setState(d, gone)
	f.chargeDelivery(-1)
	f.count--
	if d.previous != nil {
		d.previous.next = d.next
	} else {
		f.oldest = d.next
	}
	if d.next != nil {
		d.next.previous = d.previous
	} else {
		f.newest = d.previous
	}
	if d.indexed {
		f.unindex(d)
	} else if f.unindexed == d {
		f.unindexed = d.next
	}
	d.previous, d.next, d.nextCopy = nil, nil, nil
}

func (f *inFlight) unindex(d *Delivery) {
	switch other := f.bySequence[d.sequence()]; {
	case other != d:
		for other.nextCopy != d {
			other = other.nextCopy
		}
		other.nextCopy = d.nextCopy
	case d.nextCopy != nil:
		f.bySequence[d.sequence()] = d.nextCopy
	default:
		delete(f.bySequence, d.sequence())
	}
}

func (f *inFlight) setState(d *Delivery, state state) {
	if d.state == sent {
		f.undelivered--
	}
	d.state = state
}

// Tag names a message in flight.
type Tag struct {
	// Sequence is Dispatch.Sequence.
	Sequence uint64
	// Check, unless it is 0, must be the sequence in the message's id. It keeps a late acknowledgement of what another
	// broker sent from matching by chance.
	Check int64
	// Destination, unless it is zero, chooses among copies from several queues.
	Destination destination.Name
}

// Range names the messages from First to Last. With a zero First it starts at the oldest.
type Range struct {
	First, Last Tag
	// Count, unless it is 0, is how many the client believes that to be.
	Count int
	// Trailing limits a range with a zero First to the Count messages that end at Last.
	Trailing bool
}

// One returns the range of a single message.
func One(tag Tag) Range { return Range{First: tag, Last: tag, Count: 1} }

// find returns the oldest delivery that the tag names. It returns a claimed one only if there is no other.
func (f *inFlight) find(tag Tag) *Delivery {
	if d := f.oldest; d != nil && tag.names(d) && tag.prefers(d) {
		return d
	}
	for ; f.unindexed != nil; f.unindexed = f.unindexed.next {
		f.index(f.unindexed)
	}
	first := f.bySequence[tag.Sequence]
	if first == nil || !tag.names(first) {
		return nil
	}
	for d := first; d != nil && first.nextCopy != nil; d = d.nextCopy {
		if tag.prefers(d) {
			return d
		}
	}
	return first
}

func (m Tag) names(d *Delivery) bool {
	return m.Sequence == d.sequence() && (m.Check == 0 || m.Check == d.check)
}

func (m Tag) prefers(d *Delivery) bool {
	name := d.queue.options.Name
	return d.state != claimed && (m.Destination.IsZero() || name.IsZero() || m.Destination == name)
}

// resolve returns the first and last deliveries of a range, its length, and how many of its deliveries are unclaimed.
// The length is 0 if the range is not in flight.
func (f *inFlight) resolve(acked Range) (first, last *Delivery, length, unclaimed int) {
	last = f.find(acked.Last)
	switch {
	case acked.First.Sequence == 0 && acked.Trailing:
		first = last
		for left := acked.Count - 1; left > 0 && first != nil && first.previous != nil; left-- {
			first = first.previous
		}
	case acked.First.Sequence == 0:
		first = f.oldest
	case acked.Count == 1 && acked.First.Sequence == acked.Last.Sequence:
		first = last
	default:
		first = f.find(acked.First)
	}
	for d := first; d != nil && last != nil; d = d.next {
		length++
		if d.state != claimed {
			unclaimed++
		}
		if d == last {
			return first, last, length, unclaimed
		}
	}
	return nil, last, 0, 0
}

// MarkDelivered notes that the application has been given the messages up to last, so that they no longer fill the prefetch.
// It takes no range, because clients lose count of its start after a rollback.
func (c *Consumer) MarkDelivered(t *Turn, last Tag) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d := c.find(last); d != nil && !d.passed; d = d.previous {
		d.passed = true
		if d.state == sent {
			c.setState(d, seen)
		}
	}
	c.health.LastAck = t.Now()
	c.freed(t)
}

// Claim reserves the messages of a range and appends them to into; the caller must settle, unclaim or return each.
// It reports whether the range was just as the client said. If the range has more unclaimed messages than the client
// counted, nothing is claimed, as the application cannot have seen them all. The client's count may include the messages
// that are claimed already, or leave them out.
func (c *Consumer) Claim(t *Turn, acked Range, into []*Delivery) (deliveries []*Delivery, exact bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first, last, length, unclaimed := c.resolve(acked)
	if last != nil && last.queue.options.AtMostOnce {
		// Nothing can be lost here, and a message left behind would narrow the prefetch for good.
		acked.Count = 0
		if length == 0 {
			first, _, length, unclaimed = c.resolve(Range{Last: acked.Last})
		}
	}
	if acked.First.Sequence == 0 {
		acked.Count = 0
	}
	if length == 0 || acked.Count != 0 && unclaimed > acked.Count {
		return into, false
	}
	for d, left := first, length; left > 0; d, left = d.next, left-1 {
		if d.state != claimed {
			c.setState(d, claimed)
			into = append(into, d)
		}
	}
	c.health.LastAck = t.Now()
	c.freed(t)
	return into, acked.Count <= length
}

// Delivered tells which of a closing consumer's messages its application was given, beyond those that MarkDelivered has noted.
type Delivered struct {
	// All counts every message. It is for a client that has gone without saying.
	All bool
	// Last is the sequence number of the last one given, or 0.
	Last uint64
	// Below counts every message with a number up to Last, even if that one is not in flight.
	Below bool
}

// unclaimed takes out all deliveries that are not claimed, and counts a redelivery for those that were seen.
func (f *inFlight) unclaimed(known Delivered) (deliveries []*Delivery) {
	given := known.All
	for d := f.newest; d != nil; {
		given = given || d.sequence() == known.Last
		previous := d.previous
		if d.state != claimed {
			if given || d.state == seen || known.Below && d.sequence() <= known.Last {
				d.redeliveries++
			}
			f.remove(d)
			deliveries = append(deliveries, d)
		}
		d = previous
	}
	slices.Reverse(deliveries)
	return deliveries
}

func (c *Consumer) eachInFlight(q *Queue, visit func(*Delivery)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d := c.oldest; d != nil; d = d.next {
		if d.queue == q {
			visit(d)
		}
	}
}

func (d *Delivery) sequence() uint64 { return store.SequenceOf(d.key) }

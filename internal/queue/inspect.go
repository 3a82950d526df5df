package queue

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/store"
)

// Status is what a queue can tell without going through its messages or consumers.
type Status struct {
	// Size counts all messages, and Waiting those that neither a consumer nor a transaction has.
	Size, Waiting int64
	// SetAside counts the waiting messages that no consumer may get.
	SetAside int64
	// Cached counts the waiting messages that are in memory.
	Cached, Consumers int
	Suspended         bool
}

// Status returns the queue's status.
func (q *Queue) Status() Status {
	q.mu.Lock()
	defer q.mu.Unlock()
	setAside := q.aside.keys.count()
	return Status{Size: q.Counters.Size.Load(), Waiting: int64(q.ready.GetCardinality()) + setAside, SetAside: setAside,
		Cached: len(q.pinned) + len(q.cache), Consumers: q.subscriptions.Len(), Suspended: q.suspended}
}

// Inspection is the state of a queue's dispatch at one moment.
type Inspection struct {
	Policy Policy
	// Waiting counts the messages that no consumer has, and Unwanted those of them that every consumer's filter has refused.
	Waiting, Unwanted int64
	// Damaged counts the messages that cannot be read. They are neither Waiting nor Detached.
	Damaged int64
	// Detached counts the messages that have left the backlog but are with no attached consumer: in a transaction that
	// has outlived its consumer, or on their way to another queue.
	Detached int64
	// SetAside counts the messages that the host has yet to deal with. They are neither Waiting nor Detached.
	SetAside int64
	// Gated is set while dispatch waits for more consumers.
	Suspended, Gated bool
	// Attached has the consumers, in the order in which they came.
	Attached []ConsumerState
}

// ConsumerState is an attached consumer, as one queue sees it.
type ConsumerState struct {
	Consumer *Consumer
	Health
	// Room is how many more messages it may be sent.
	Room      int
	Congested bool
	// ActiveExclusive is set for the exclusive consumer that is being served.
	ActiveExclusive bool
	// Held counts its messages in flight from this queue, and Claimed those of them that are being acknowledged.
	Held, Claimed int64
	// Redeliveries is the most failed deliveries that one of those messages has had.
	Redeliveries int32
	// Candidates counts the waiting messages that its filter may take.
	Candidates int64
	// Groups counts the message groups that it owns, and Grouped the messages that are known to wait for it because of that.
	Groups  int
	Grouped int64
}

// Inspect examines the queue. It reads no message.
func (q *Queue) Inspect() Inspection {
	q.mu.Lock()
	defer q.mu.Unlock()
	in := Inspection{Policy: *q.policy, Waiting: int64(q.ready.GetCardinality()), Suspended: q.suspended, Gated: q.gate != nil}
	in.SetAside = q.aside.keys.count()
	in.Detached = q.Counters.Size.Load() - in.Waiting - in.SetAside
	ready := &q.ready
	if !q.damaged.isEmpty() {
		ready = roaring64.AndNot(ready, q.damaged.all())
		in.Damaged = int64(q.damaged.all().GetCardinality())
		in.Waiting -= in.Damaged
	}
	var wanted store.Keys
	want := func(keys *store.Keys) int64 {
		wanted.Or(keys)
		return int64(keys.AndCardinality(ready))
	}
	candidates := map[*view]int64{}
	for v := range q.views.Values() {
		candidates[v] = want(v.candidates.all())
	}
	subscriptions := make([]*subscription, 0, q.subscriptions.Len())
	for s := range q.subscriptions.Keys() {
		subscriptions = append(subscriptions, s)
	}
	slices.SortFunc(subscriptions, func(a, b *subscription) int { return cmp.Compare(a.joined, b.joined) })
	for _, s := range subscriptions {
		c := s.consumer
		described := ConsumerState{Consumer: c, Health: c.Health(), Room: c.spareRoom(), Congested: c.congested(), ActiveExclusive: q.exclusive == s,
			Candidates: candidates[s.view], Groups: len(s.owned), Grouped: want(s.withheld.all())}
		if s.parked != nil {
			described.Grouped += want(s.parked.candidates.all())
		}
		c.eachInFlight(q, func(d *Delivery) {
			described.Held++
			described.Redeliveries = max(described.Redeliveries, d.redeliveries)
			if d.state == claimed {
				described.Claimed++
			}
		})
		in.Detached -= described.Held
		in.Attached = append(in.Attached, described)
	}
	in.Unwanted = in.Waiting - int64(wanted.AndCardinality(ready))
	in.Detached = max(in.Detached, 0)
	return in
}

func (c *Consumer) congested() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.options.Urgent && c.options.Sink.Congested()
}

package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// Dispatch is a message on its way to a consumer.
type Dispatch struct {
	Message *message.Message
	// Destination differs from the message's own if this is a copy that routing made.
	Destination destination.Name
	// Sequence is the broker's number for the message, by which it is acknowledged.
	Sequence     uint64
	Redeliveries int32
	FirstOfGroup bool
	// Consumer is the one that it is for.
	Consumer *Consumer
}

// Sink is a protocol's end of a consumer. It is called under locks, so it must only take note.
type Sink interface {
	Deliver(t *Turn, d Dispatch)
	// Drained tells that a pull found nothing, that credit was left over, or that a browser has seen all.
	Drained(t *Turn)
	// Congested holds dispatch back until Consumer.Resume is called.
	Congested() bool
}

// Pacer holds back the messages of one queue, while a consumer's others go on. It is called under locks.
type Pacer interface {
	// HasRoom is asked about a queue by its Options.Name. If it reports false, that queue sends the consumer nothing until
	// Consumer.Resume is called.
	HasRoom(queue destination.Name) bool
}

// ConsumerOptions describe a consumer.
type ConsumerOptions struct {
	Sink Sink
	// Pacer may be nil.
	Pacer Pacer
	// Owner is for the host, to recognise the consumer in an Event.
	Owner any
	// Prefetch, and Snapshots, which is how many snapshots a browser is attached to, change under the consumer's lock.
	Prefetch, Snapshots int
	// Watched, unless it is nil, has each dispatch and return reported while it is set.
	Watched   *atomic.Bool
	Priority  int8
	Exclusive bool
	// StrictPrefetch counts a message against the prefetch until it is acknowledged, not just until it is seen.
	StrictPrefetch bool
	// Urgent consumers are served even while their sink is congested.
	Urgent bool
	// Forwards is set for a bridge's consumer.
	Forwards bool
}

// Consumer takes messages from any number of queues, within one prefetch.
type Consumer struct {
	options ConsumerOptions
	// refilling is held, before any other lock, while subscriptions are woken. Otherwise a pull could give up on a
	// subscription that another goroutine is just about to wake.
	refilling sync.Mutex

	mu            sync.Mutex // guards all that follows, and the state and links of its deliveries
	subscriptions compact.Set[*subscription]
	// outOfCredit lists the subscriptions that found the consumer full, which wait to be told that it has room.
	outOfCredit []*subscription
	// paced lists those that the Pacer holds back. It is nil without one.
	paced *[]*subscription
	// credit allows deliveries beyond the prefetch. grants counts the calls of Grant, so that the timer of an earlier
	// call can see that it is out of date.
	credit int
	timer  *time.Timer
	grants uint32
	closed bool
	inFlight
	// pending is nonePending until a delivery has to wait.
	pending *pending
	health  Record
}

// Health is what the policies for slow consumers go by.
type Health struct {
	InFlight, Prefetch int
	Record
}

// Record is how a consumer has done so far.
type Record struct {
	Dispatched, Dequeued int64
	// SlowSince is when the prefetch filled with more messages waiting, or 0. SlowCount is how often that has happened.
	SlowSince int64
	SlowCount int
	// LastAck is the time of the last acknowledgement, or else of the consumer's creation.
	LastAck int64
	// HoldingSince is when it last went from having no message in flight to having one.
	HoldingSince int64
}

// NewConsumer returns a consumer that is attached to nothing.
func NewConsumer(t *Turn, options ConsumerOptions) *Consumer {
	c := &Consumer{options: options, pending: &nonePending, health: Record{LastAck: t.Now()}}
	if options.Pacer != nil {
		c.paced = new([]*subscription)
	}
	return c
}

// Owner returns ConsumerOptions.Owner.
func (c *Consumer) Owner() any { return c.options.Owner }

// Health returns the consumer's figures.
func (c *Consumer) Health() Health {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Health{c.count, c.options.Prefetch, c.health}
}

func (c *Consumer) list(s *subscription) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.subscriptions.Add(s)
	}
	return !c.closed
}

func (c *Consumer) unlist(s *subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions.Delete(s)
}

// room is how many more messages the consumer may be sent.
func (c *Consumer) room() int {
	held := c.undelivered
	if c.options.StrictPrefetch {
		held = c.count
	}
	return max(c.credit-c.pending.credit, 0) + max(c.options.Prefetch-held, 0)
}

func (c *Consumer) spareRoom() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.room()
}

func (c *Consumer) ready() bool {
	return !c.closed && c.room() > 0 && c.pending.bytes < maxPendingBytes && (c.options.Urgent || !c.options.Sink.Congested()) &&
		c.account.admits(c)
}

// wants reports whether the consumer can take a message now. If not, s is woken when it can.
func (c *Consumer) wants(t *Turn, s *subscription) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wantsLocked(t, s)
}

func (c *Consumer) wantsLocked(t *Turn, s *subscription) bool {
	if c.ready() {
		if c.options.Pacer == nil || c.options.Pacer.HasRoom(s.queue.options.Name) {
			return true
		}
		*c.paced = append(*c.paced, s)
		return false
	}
	c.outOfCredit = append(c.outOfCredit, s)
	c.noteIfSlow(t, s)
	return false
}

// take puts a message in flight, or returns nil if the consumer is full. The queue of s is locked.
func (c *Consumer) take(t, later *Turn, s *subscription, key store.Key, e *Entry, dispatch *Dispatch) *Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wantsLocked(t, s) {
		return nil
	}
	q := s.queue
	d := q.newDelivery(key, e)
	d.consumer = c
	if e.Meter != nil && !q.options.AtMostOnce {
		d.entry = e
		e.hold()
	}
	c.add(d)
	if c.count == 1 {
		c.health.HoldingSince, later = t.Now(), t
	}
	c.health.Dispatched++
	d.countDispatch(max(t.Now()-d.inTime, 0), dispatch.Redeliveries)
	c.deliver(later, d, dispatch)
	if later != t {
		t.takeWork(later)
	}
	if c.isWatched() {
		watched := *dispatch
		t.report(Event{Kind: Dispatched, Queue: q, Consumer: c, Dispatch: &watched})
	}
	return d
}

func (c *Consumer) isWatched() bool { return c.options.Watched != nil && c.options.Watched.Load() }

// freed notes that the consumer may have room again.
func (c *Consumer) freed(t *Turn) {
	if c.room() > 0 {
		c.health.SlowSince = 0
	}
	if len(c.outOfCredit) > 0 {
		t.refillLater(c)
	}
}

// wakeLater has the end of the turn wake a subscription, or else the moment when the consumer has room.
func (c *Consumer) wakeLater(t *Turn, s *subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outOfCredit = append(c.outOfCredit, s)
	t.refillLater(c)
}

// refill wakes the subscriptions that found the consumer full, one after another, while it has room.
func (c *Consumer) refill(t *Turn) {
	c.refilling.Lock()
	defer c.refilling.Unlock()
	for {
		c.mu.Lock()
		if len(c.outOfCredit) == 0 || !c.ready() {
			c.mu.Unlock()
			return
		}
		s := c.outOfCredit[0]
		if len(c.outOfCredit) == 1 {
			c.outOfCredit = c.outOfCredit[:0]
		} else {
			c.outOfCredit = c.outOfCredit[1:]
		}
		c.mu.Unlock()
		s.wake(t)
	}
}

func (s *subscription) wake(t *Turn) {
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	s.queue.wake(t, s)
}

// Resume goes on with dispatch after the sink was congested, or the Pacer had no room.
func (c *Consumer) Resume(t *Turn) {
	if c.options.Pacer != nil {
		c.mu.Lock()
		c.outOfCredit = append(c.outOfCredit, *c.paced...)
		*c.paced = nil
		c.mu.Unlock()
	}
	t.refillLater(c)
}

// SetPrefetch changes the prefetch.
func (c *Consumer) SetPrefetch(t *Turn, prefetch int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Prefetch = prefetch
	c.freed(t)
}

// Forever is the wait of credit that is never withdrawn.
const Forever time.Duration = -1

// Grant sets how many messages may be sent beyond the prefetch. If credit is left after wait, and after the backlog
// has been searched, it is withdrawn and the sink is told.
func (c *Consumer) Grant(t *Turn, credit int, wait time.Duration) {
	c.mu.Lock()
	c.credit = credit
	c.grants++
	grant := c.grants
	if len(c.pending.deliveries) > 0 {
		t.Defer(c.fitPendingToCredit)
	}
	c.stopTimer()
	if wait > 0 && !c.closed {
		c.timer = time.AfterFunc(wait, func() { InTurn(func(t *Turn) { c.drain(t, grant) }) })
	}
	c.mu.Unlock()
	c.refill(t)
	if wait == 0 {
		c.drain(t, grant)
	}
}

func (c *Consumer) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

func (c *Consumer) drain(t *Turn, grant uint32) {
	c.mu.Lock()
	var subscriptions []*subscription
	if c.credit > 0 {
		subscriptions = slices.Collect(c.subscriptions.Keys())
	}
	c.mu.Unlock()
	var awaited atomic.Int64
	awaited.Store(int64(len(subscriptions)) + 1)
	searched := func(t *Turn) {
		if awaited.Add(-1) == 0 {
			c.withdrawCredit(t, grant)
		}
	}
	for _, s := range subscriptions {
		s.queue.afterLoading(t, s, searched)
	}
	searched(t)
}

func (c *Consumer) withdrawCredit(t *Turn, grant uint32) {
	const congestionPoll = 10 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed || c.grants != grant || c.credit == 0:
	case len(c.outOfCredit) > 0 || len(c.pending.deliveries) > 0:
		// A message waits for this consumer: the sink is congested, or the redelivery count is being stored. Try again soon.
		c.timer = time.AfterFunc(congestionPoll, func() { InTurn(func(t *Turn) { c.drain(t, grant) }) })
	default:
		c.credit = 0
		c.options.Sink.Drained(t)
	}
}

func (c *Consumer) endBrowse(t *Turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Snapshots--
	if c.options.Snapshots == 0 {
		c.credit = 0
		c.options.Sink.Drained(t)
	}
}

// Close detaches the consumer, and returns its unclaimed messages to their queues.
// Each that the application has seen counts as redelivered.
func (c *Consumer) Close(t *Turn, seen Delivered) {
	c.mu.Lock()
	c.closed = true
	c.stopTimer()
	returned := map[*Queue][]*Delivery{}
	var unsent []*Delivery
	for len(c.pending.deliveries) > 0 {
		unsent = c.takeLastPending(unsent)
	}
	for _, d := range append(c.unclaimed(seen), unsent...) {
		returned[d.queue] = append(returned[d.queue], d)
		d.reportReturn(t)
	}
	c.account.wakeIfRoom(t, c)
	subscriptions := c.subscriptions
	c.subscriptions, c.outOfCredit = compact.Set[*subscription]{}, nil
	c.mu.Unlock()
	for s := range subscriptions.Keys() {
		s.queue.detach(t, s, returned[s.queue])
		delete(returned, s.queue)
	}
	for q, deliveries := range returned {
		q.restore(t, deliveries)
	}
}

package queue

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/indexed"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// Filter is which messages a consumer takes.
type Filter struct {
	Selector *selector.Selector
	// NotFrom, unless it is empty, is a connection whose messages are left out.
	NotFrom string
	// Reader, unless it is nil, takes only the messages of destinations that it may read.
	Reader Reader
	// Bridge is set for the consumer of a bridge.
	Bridge *BridgeFilter
}

// Reader is a client with rights of its own. It is comparable, and is called under locks.
type Reader interface {
	MayRead(name destination.Name) bool
}

// Admits applies all of the filter but its selector.
func (f Filter) Admits(m *message.Message) bool {
	return (f.NotFrom == "" || f.NotFrom != m.ID.Producer.Connection) && (f.Reader == nil || f.Reader.MayRead(m.Destination)) &&
		(f.Bridge == nil || f.Bridge.Admits(m))
}

// view is the backlog as the consumers with one filter see it.
type view struct {
	Filter
	// candidates has every ready key that may match, and perhaps keys that are ready no more.
	candidates candidates
	// withCredit has the subscriptions whose consumers may have room, with the next to serve on top.
	withCredit indexed.Heap[*subscription]
	// owner is set if the view holds the messages that wait for the owner of their group.
	owner   *subscription
	members int32
	loading bool
	waiters []func(*Turn) // run when loading ends
}

// subscription joins one consumer to one queue.
type subscription struct {
	queue    *Queue
	consumer *Consumer
	view     *view
	joined   uint64
	// turn grows when the consumer is served, which sends it to the back of those of its priority.
	turn uint64
	// place is its index in the view's withCredit, or -1 while the consumer is known to have no room.
	place     int
	priority  int8
	exclusive bool
	closed    bool
	// lagging is set from when the consumer is reported as slow until it has caught up.
	lagging bool
	groupOwnership
}

func (s *subscription) hasCredit() bool { return s.place >= 0 }

// SetPlace implements indexed.Item.
func (s *subscription) SetPlace(index int) { s.place = index }

// Before implements indexed.Item.
func (s *subscription) Before(other *subscription) bool {
	if s.priority != other.priority {
		return s.priority > other.priority
	}
	return s.turn < other.turn
}

// Attach lets a consumer take messages from the queue, until either is closed.
func (q *Queue) Attach(t *Turn, c *Consumer, filter Filter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ticks++
	s := &subscription{queue: q, consumer: c, joined: q.ticks, turn: q.ticks, place: -1}
	if q.closed || !c.list(s) {
		return
	}
	if !q.policy.IgnoreConsumerPriority {
		s.priority = c.options.Priority
	}
	s.view = q.viewOf(filter)
	s.view.members++
	q.subscriptions.Add(s)
	q.accounts().Objects.Add(subscriptionBytes)
	s.exclusive = c.options.Exclusive || q.policy.AllExclusive
	if s.exclusive {
		q.exclusives++
		if q.exclusive == nil || s.priority > q.exclusive.priority {
			q.exclusive = s
			for other := range q.subscriptions.Keys() {
				q.releaseGroups(other)
			}
		}
	}
	if q.subscriptions.Len() == 1 {
		q.closeGate()
	}
	if s.view.Selector != nil && !s.view.candidates.isEmpty() && q.gate == nil {
		c.wakeLater(t, s) // The search may be long, and the caller may hold a lock that other queues need.
	} else {
		q.wake(t, s)
	}
	if wanted := q.policy.ConsumersBeforeDispatch; q.gate != nil && wanted > 0 && q.subscriptions.Len() >= wanted {
		q.stopGate()
		q.dispatchAll(t)
	}
}

func (q *Queue) viewOf(filter Filter) *view {
	v := q.views.get(filter)
	if v == nil {
		v = &view{Filter: filter}
		if !q.ready.IsEmpty() {
			v.candidates.keys = q.candidatesFor(filter.Selector)
		}
		q.views.add(v)
		if v.Selector.IsCostly() {
			q.costlyViews.Add(1)
		}
	}
	return v
}

// detach ends a subscription, and takes back what was in flight to it.
func (q *Queue) detach(t *Turn, s *subscription, returned []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	changed := false
	if !s.closed {
		s.closed = true
		q.noteFull(s)
		q.subscriptions.Delete(s)
		q.accounts().Objects.Add(-subscriptionBytes)
		s.view.members--
		if s.view.members == 0 {
			q.views.remove(s.view)
			if s.view.Selector.IsCostly() {
				q.costlyViews.Add(-1)
			}
		}
		changed = q.releaseGroups(s)
		if q.policy.Replay.Allowed && s.view.members == 0 && s.view.Bridge == nil {
			changed = q.offerForReplay() || changed
		}
		if s.exclusive {
			q.exclusives--
		}
		if q.exclusive == s {
			q.exclusive = q.successor()
			changed = true
		}
	}
	q.takeBack(returned)
	if changed || len(returned) > 0 {
		q.dispatchAll(t)
	}
	if q.subscriptions.Len() == 0 {
		// A queue keeps its cache until Tidy, for clients that open a consumer for each message. Tidy is never called
		// on a browser's snapshot, so that lets go at once.
		if q.browsing {
			q.dropResident()
		}
		q.stopGate()
	}
}

// successor returns the exclusive consumer of the highest priority that came first.
func (q *Queue) successor() (next *subscription) {
	if q.exclusives == 0 {
		return nil
	}
	for s := range q.subscriptions.Keys() {
		if s.exclusive && (next == nil || s.priority > next.priority || s.priority == next.priority && s.joined < next.joined) {
			next = s
		}
	}
	return next
}

// matching returns the views that take the message. The slice is valid until the next call.
func (q *Queue) matching(m *message.Message) []*view {
	f := q.views.filtered
	if f == nil {
		return q.views.unfiltered()
	}
	f.matched = append(f.matched[:0], q.views.unfiltered()...)
	f.matched = f.selectors.Match(selector.Candidate{Message: m, Destination: q.options.Name}, f.matched)
	return slices.DeleteFunc(f.matched, func(v *view) bool { return !q.admits(v, m) })
}

// offerAgain makes keys candidates of every view.
func (q *Queue) offerAgain(keys *store.Keys) {
	if keys.IsEmpty() {
		return
	}
	for v := range q.views.Values() {
		v.candidates.addAll(keys)
	}
}

// closeGate holds dispatch back for a while, if the policy waits for more consumers than the first.
func (q *Queue) closeGate() {
	const defaultWait = time.Second
	if q.policy.ConsumersBeforeDispatch == 0 && q.policy.TimeBeforeDispatch == 0 {
		return
	}
	var gate *time.Timer
	gate = time.AfterFunc(cmp.Or(q.policy.TimeBeforeDispatch, defaultWait), func() {
		InTurn(func(t *Turn) {
			q.mu.Lock()
			defer q.mu.Unlock()
			if q.gate == gate {
				q.stopGate()
				q.dispatchAll(t)
			}
		})
	})
	q.gate = gate
}

func (q *Queue) stopGate() {
	if q.gate != nil {
		q.gate.Stop()
		q.gate = nil
	}
}

// Pause holds dispatch back until Resume, for messages that are still on their way and belong in front.
func (q *Queue) Pause() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.paused = true
}

// Resume undoes Pause.
func (q *Queue) Resume(t *Turn) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.paused = false
	q.dispatchAll(t)
}

// Suspend stops dispatch or lets it go on, for an operator. It is independent of Pause.
func (q *Queue) Suspend(t *Turn, suspended bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.suspended = suspended
	q.dispatchAll(t)
}

func (q *Queue) heldBack() bool {
	return q.gate != nil || q.paused || q.suspended || q.options.Stopping != nil && q.options.Stopping.Load()
}

// wake notes that a consumer may have room, and serves it.
func (q *Queue) wake(t *Turn, s *subscription) {
	if s.closed || s.hasCredit() {
		return
	}
	heap.Push(&s.view.withCredit, s)
	if s.parked != nil {
		q.dispatchFrom(t, s.parked)
	}
	q.dispatchFrom(t, s.view)
}

// noteFull notes that a consumer has no room.
func (q *Queue) noteFull(s *subscription) {
	if s.hasCredit() {
		heap.Remove(&s.view.withCredit, s.place)
	}
}

package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// next returns the subscription that the view should serve now, or nil.
func (q *Queue) next(v *view) *subscription {
	s := v.owner
	switch {
	case q.heldBack() || q.closed:
		return nil
	case s == nil && q.exclusive != nil && q.exclusive.view == v:
		s = q.exclusive
	case s == nil && len(v.withCredit) > 0:
		s = v.withCredit[0]
	}
	if s == nil || !s.hasCredit() || q.exclusive != nil && q.exclusive != s {
		return nil
	}
	return s
}

// handOver gives a new message straight to a consumer for which no older message waits, and reports whether it did.
// Such a message never enters the backlog.
func (q *Queue) handOver(t, later *Turn, views []*view, key store.Key, e *Entry) bool {
	if !q.mayLeave(e) {
		return false
	}
	if g := q.groupOf(e); g != nil {
		s := g.owner
		return !q.heldBack() && s.takesGroupNow() && s.view.candidates.isEmpty() && slices.Contains(views, s.view) &&
			q.offer(t, later, s, key, e)
	}
	for {
		best := q.firstInLine(views, q.spreadsGroup(e))
		if best == nil {
			return false
		}
		if q.offer(t, later, best, key, e) {
			best.lagging = false
			return true
		}
	}
}

// firstInLine returns the subscription that gets a new message, or nil. spreadsGroup is set if that opens a group.
func (q *Queue) firstInLine(views []*view, spreadsGroup bool) (best *subscription) {
	for _, v := range views {
		s := q.next(v)
		if s == nil || !v.candidates.isEmpty() {
			continue
		}
		if spreadsGroup {
			best = v.firstForGroup(cmp.Or(best, s))
		} else if best == nil || s.Before(best) {
			best = s
		}
	}
	return best
}

// dispatchFrom dispatches a view's candidates in order, until its consumers are full or a page has to be read.
func (q *Queue) dispatchFrom(t *Turn, v *view) {
	// Keys that other views took are dropped one by one, unless there seem to be many.
	const manyStale = 64
	for stale := 0; !v.loading && !v.candidates.isEmpty(); {
		s := q.next(v)
		if s == nil {
			return
		}
		key := v.candidates.first()
		if !q.ready.Contains(key) {
			v.candidates.remove(key)
			stale++
			if stale == manyStale {
				v.candidates.keepOnly(&q.ready)
			}
			continue
		}
		switch e := q.lookUp(key); {
		case e != nil:
			q.consider(t, v, s, key, e)
		case !s.consumer.wants(t, s):
			q.noteFull(s)
		case q.huge && q.accounts().Leaving.Full() && !q.damaged.contains(key):
			q.loadLarge(v, key) // It is probably too large to leave now, so do not read it yet.
		default:
			q.load(v)
		}
	}
	if s := q.next(v); q.browsing && !v.loading && s != nil {
		q.noteFull(s)
		s.consumer.endBrowse(t)
	}
}

// consider dispatches, expires or skips a view's first candidate, and removes it from the view. It stays there only if
// the consumer turns out to be full, or if it is large and has to wait for memory.
func (q *Queue) consider(t *Turn, v *view, s *subscription, key store.Key, e *Entry) {
	candidate := selector.Candidate{Message: e.Message, Destination: q.options.Name, Redeliveries: q.redeliveries[key]}
	if q.indexes != nil {
		q.indexes.add(key, candidate)
	}
	g := q.groupOf(e)
	switch {
	case q.expired(t, e):
		q.withdraw(t, key, e, Expired)
	case !q.admits(v, e.Message) || !v.Selector.Matches(candidate):
		if q.views.Len() == 1 {
			q.uncache(key)
		}
	case g != nil && v.owner == nil && (g.owner.view != v || !g.owner.takesGroupNow()):
		q.skipForOwner(key, g, v)
	case !q.mayLeave(e):
		q.loadLarge(v, key)
		return
	default:
		if g != nil {
			s = g.owner
		} else if q.spreadsGroup(e) {
			s = v.firstForGroup(s)
		}
		if !q.offer(t, t, s, key, e) {
			return
		}
		q.forget(key)
	}
	v.candidates.remove(key)
}

func (q *Queue) dispatchAll(t *Turn) {
	for s := range q.subscriptions.Keys() {
		if s.parked != nil {
			q.dispatchFrom(t, s.parked)
		}
	}
	for v := range q.views.Values() {
		q.dispatchFrom(t, v)
	}
}

// offer dispatches a message to a consumer, unless that is full.
func (q *Queue) offer(t, later *Turn, s *subscription, key store.Key, e *Entry) bool {
	m, g := e.Message, q.groupOf(e)
	dispatch := Dispatch{Message: m, Destination: q.destinationOf(m), Sequence: store.SequenceOf(key),
		Redeliveries: m.Redeliveries + q.redeliveries[key], Consumer: s.consumer,
		FirstOfGroup: q.hasGroup(e) && (g == nil || g.reopened)}
	d := s.consumer.take(t, later, s, key, e, &dispatch)
	if d == nil {
		q.noteFull(s)
		return false
	}
	if q.hasGroup(e) {
		q.assign(t, s, key, m, d)
	}
	q.noteServed(s)
	return true
}

func (q *Queue) noteServed(s *subscription) {
	q.idle = false
	if q.policy.StrictOrder {
		return
	}
	q.ticks++
	s.turn = q.ticks
	if len(s.view.withCredit) > 1 {
		heap.Fix(&s.view.withCredit, s.place)
	}
}

func (q *Queue) expired(t *Turn, e *Entry) bool {
	return e.Message.Expiration != 0 && e.Message.ExpiredAt(t.Now())
}

// takeBack makes deliveries ready again. Their keys put them ahead of newer messages.
func (q *Queue) takeBack(deliveries []*Delivery) {
	var keys store.Keys
	for _, d := range deliveries {
		d.leave()
		if q.closed || q.options.AtMostOnce {
			d.finish()
			continue
		}
		keys.Add(d.key)
		q.keep(d.key, d.tier, d.expiration)
		q.countRedeliveries(d.key, d.redeliveries)
		q.recount(d)
		if d.entry != nil && d.entry.Meter != nil {
			q.pin(d.key, d.entry)
		}
	}
	q.offerAgain(&keys)
}

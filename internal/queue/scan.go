package queue

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// windowKeys is how many messages a scan lists under one lock.
const windowKeys = 1024

// Scope is which messages a scan lists.
type Scope struct {
	// From is the lowest key to list.
	From store.Key
	// Only, unless it is nil, limits the scan to these keys.
	Only *store.Keys
	// Before, unless it is 0, leaves out the sequence numbers from it on, so that a scan ends however fast more come.
	Before uint64
	// InFlight adds the messages that attached consumers have.
	InFlight bool
	// KeysOnly reads a message only if Take needs it, which it does when the queue has message groups.
	KeysOnly bool
}

// Listed is a message that a scan has found.
type Listed struct {
	Key store.Key
	// Message is nil if it is damaged, and Err then has the cause. With KeysOnly it may be nil too.
	Message *message.Message
	Err     error
	// Destination and Redeliveries are as in a selector.Candidate.
	Destination  destination.Name
	Redeliveries int32
	// Consumer is set if the message is in flight.
	Consumer *Consumer

	tier Tier
	// looked is set once its tier has been asked for it.
	looked bool
}

// Scan lists messages in dispatch order, each at most once, and takes none. It reads from disk with no lock held, a
// page at a time, so what it yields may have gone since. An error ends it.
func (q *Queue) Scan(scope Scope) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		var window []Listed
		for from := scope.From; ; {
			var grouped bool
			window, grouped = q.window(scope, from, window[:0])
			if len(window) == 0 {
				return
			}
			from = window[len(window)-1].Key + 1
			for i := range window {
				// Take has to know a message's group.
				if window[i].unread() && (grouped || !scope.KeysOnly) {
					if err := q.fill(window[i:]); err != nil {
						yield(Listed{}, err)
						return
					}
				}
				l := window[i]
				window[i].Message = nil
				if l.Message != nil {
					l.Destination = q.destinationOf(l.Message)
				}
				if (l.Message != nil || l.Err != nil || scope.KeysOnly) && !yield(l, nil) {
					return
				}
			}
		}
	}
}

func (l *Listed) unread() bool { return l.Message == nil && !l.looked && l.tier != InMemory }

// window appends the first messages of a scope from a key on, and reports whether any group has an owner.
func (q *Queue) window(scope Scope, from store.Key, window []Listed) (_ []Listed, grouped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	add := func(l Listed, e *Entry) {
		if e != nil {
			l.Message = e.Message
		}
		window = append(window, l)
	}
	tooNew := func(key store.Key) bool { return scope.Before != 0 && store.SequenceOf(key) >= scope.Before }
	ready := q.listable()
	if scope.Only != nil {
		only := scope.Only.Clone()
		only.And(ready)
		ready = only
	}
	keys := ready.Iterator()
	for keys.AdvanceIfNeeded(from); keys.HasNext() && len(window) < windowKeys; {
		if key := keys.Next(); tooNew(key) {
			nextRank := key - store.SequenceOf(key) + store.KeyOf(1, 0)
			keys.AdvanceIfNeeded(nextRank)
		} else {
			add(q.list(key))
		}
	}
	if !scope.InFlight {
		return window, len(q.groups) > 0
	}
	last := ^store.Key(0)
	trim := func() {
		slices.SortFunc(window, func(a, b Listed) int { return cmp.Compare(a.Key, b.Key) })
		if len(window) >= windowKeys {
			window, last = window[:windowKeys], window[windowKeys-1].Key
		}
	}
	trim()
	for s := range q.subscriptions.Keys() {
		s.consumer.eachInFlight(q, func(d *Delivery) {
			if d.key < from || d.key > last || tooNew(d.key) || scope.Only != nil && !scope.Only.Contains(d.key) {
				return
			}
			add(Listed{Key: d.key, Redeliveries: d.redeliveries, Consumer: s.consumer, tier: d.tier}, d.entry)
			if len(window) == 2*windowKeys {
				trim()
			}
		})
	}
	trim()
	return window, len(q.groups) > 0
}

// fill reads the first of the messages, and a page of those behind it that have the same tier.
func (q *Queue) fill(window []Listed) error {
	p := page{tier: window[0].tier}
	var places []*Listed
	for i := range window[:min(len(window), pageKeys)] {
		if l := &window[i]; l.unread() && l.tier == p.tier {
			p.keys = append(p.keys, l.Key)
			places = append(places, l)
		}
	}
	p.read(q.options.Host, pageBytes)
	for i, e := range p.entries {
		places[i].looked = true
		if e != nil {
			places[i].Message = e.Message
		}
	}
	switch {
	case len(p.entries) > 0:
	case errors.Is(p.err, store.ErrDamaged):
		window[0].Err = p.err
	default:
		return p.err
	}
	return nil
}

// Keys returns those of all messages that wait, are set aside, or are in flight to an attached consumer.
func (q *Queue) Keys() *store.Keys {
	q.mu.Lock()
	defer q.mu.Unlock()
	keys := q.listable().Clone()
	for s := range q.subscriptions.Keys() {
		s.consumer.eachInFlight(q, func(d *Delivery) { keys.Add(d.key) })
	}
	return keys
}

// Tier returns where the message is kept.
func (l *Listed) Tier() Tier { return l.tier }

// Take claims the listed messages that still wait or are set aside. The result lines up with them, and has nil for the others.
// The caller must settle or return each.
func (q *Queue) Take(listed []Listed) []*Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	deliveries := make([]*Delivery, len(listed))
	for i, l := range listed {
		if q.aside.keys.contains(l.Key) {
			deliveries[i], _ = q.takeAside(l.Key)
		} else {
			deliveries[i] = q.reserve(l.Key)
			if deliveries[i] != nil && l.Message != nil {
				q.unpark(l.Key, l.Message.GroupID)
			}
		}
		if deliveries[i] != nil && l.Message != nil {
			deliveries[i].bytes = int32(len(l.Message.Wire))
		}
	}
	return deliveries
}

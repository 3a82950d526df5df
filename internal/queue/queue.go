// Package queue is the delivery engine: one backlog, and its dispatch to consumers. A JMS queue, a topic subscription
// and a browser's snapshot are each a Queue.
//
// A backlog is a set of keys, which sort in dispatch order. The messages themselves are in a store and are read a page
// at a time; memory holds a cache that can be dropped, and the messages that have no other tier. Consumers with the same
// selector share a view: the subset of the keys that may match it. So a selector sees past any backlog, and a returned
// message finds its old place by itself.
//
// Invariant: a view that has a consumer with credit has no candidates, or is waiting for a page.
//
// Lock order: Queue, then Consumer, then whatever a Sink locks. Nothing blocks under these locks; what might is put off
// to the caller's Turn, or runs on the Loader.
package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// Host connects a queue to the stores and to the broker.
type Host interface {
	// Read visits the messages of the keys in turn, as store.Store.Read does.
	Read(tier Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error
	// Remove deletes a message from its tier.
	Remove(tier Tier, key store.Key)
	// Handle is called with no lock held.
	Handle(t *Turn, event Event)
}

// Tally counts what a backlog holds on disk.
type Tally interface {
	// Uncount is told of a message that its tier has been asked to remove. bytes is 0 if it could not be read.
	// It may be called under the queue's lock.
	Uncount(tier Tier, key store.Key, bytes int64)
}

// Policy is how a queue dispatches. The zero value is ActiveMQ's default.
type Policy struct {
	// StrictOrder fills one consumer before the next, where otherwise they take turns.
	StrictOrder            bool
	IgnoreConsumerPriority bool
	AllExclusive           bool
	// Dispatch starts once there are ConsumersBeforeDispatch consumers, or TimeBeforeDispatch after the first came.
	ConsumersBeforeDispatch int
	TimeBeforeDispatch      time.Duration
	Replay                  Replay
}

// Options describe a queue for its whole life.
type Options struct {
	// ID is what the stores know the backlog by.
	ID store.BacklogID
	// Name is where the messages are, whatever they were sent to. If it is zero, each is in its own destination.
	Name   destination.Name
	Host   Host
	Loader *Loader
	// Subscription is set for the backlog of one topic subscriber, to which message groups do not apply.
	Subscription bool
	// AtMostOnce is set if a message is never wanted again once it is dispatched, so that it need not be kept.
	AtMostOnce bool
	// AllowsLag is set for a topic subscriber that is not durable. As on ActiveMQ, that is slow only once more messages
	// wait than its prefetch holds, and never with a prefetch of 1.
	AllowsLag bool
	// Limit, unless it is nil, bounds how many messages may wait.
	Limit *Limit
	// Totals, unless it is nil, also counts this queue's deliveries.
	Totals *Counters
	// TotalsOf, unless it is nil, returns the Totals of a message's own destination, or nil. It is called under locks.
	TotalsOf func(destination.Name) *Counters
	// Tally may be nil.
	Tally Tally
	// CountKeeper, unless it is nil, stores the redelivery counts.
	CountKeeper CountKeeper
	// Stopping, unless it is nil, ends dispatch once it is set.
	Stopping *atomic.Bool
}

// Queue is a backlog and the consumers that take from it. A broker may have one for each of a million subscribers, so
// it holds only what a message needs that goes straight to a consumer.
type Queue struct {
	options  Options
	Counters Counters
	// restart is nil without a CountKeeper.
	restart *restartCounts
	// costlyViews counts the views whose selector is costly.
	costlyViews atomic.Int32

	mu         sync.Mutex // guards all that follows, and the views, subscriptions and groups that it reaches
	exclusives int32
	policy     *Policy
	*backlog
	oldest arrival // of a message that is or was the oldest

	subscriptions compact.Set[*subscription]
	views         views
	exclusive     *subscription
	ticks         uint64      // orders subscriptions by their turn
	gate          *time.Timer // set while dispatch waits for more consumers

	// browsing is set for a snapshot, and never changes.
	browsing                  bool
	closed, paused, suspended bool
	replayDue                 bool // set while a timer waits for Replay.Delay
	// isUntidy is set while the queue waits for a visit from Loader.Tidy.
	isUntidy bool
	// idle is set by Tidy and cleared by a dispatch. If Tidy finds it still set, it drops the cache.
	idle bool
}

// backlog is what a queue needs once a message has to wait, or belongs to a group.
type backlog struct {
	ready        store.Keys // messages that wait; those in flight are with their consumers
	spooled      rareKeys   // the ready keys whose tier is the spool
	redeliveries map[store.Key]int32
	aside        aside
	indexes      *indexes // nil until a selector needs one; a snapshot has those of its queue
	resident
	damage
	expiries
	groups     map[string]*group
	groupLimit int
}

// Queues share these until they need their own, so they must never change. Whatever adds a key or a group to a queue
// calls ownBacklog first, and all other changes of a backlog follow from having one of those.
var (
	noBacklog   backlog
	usualPolicy Policy
)

func (q *Queue) ownBacklog() {
	if q.backlog == &noBacklog {
		q.backlog = new(backlog)
	}
}

// New returns a queue without consumers.
func New(options Options, policy Policy) *Queue {
	q := &Queue{options: options, policy: &usualPolicy, backlog: &noBacklog}
	q.SetPolicy(policy)
	if options.CountKeeper != nil {
		q.restart = new(restartCounts)
	}
	return q
}

// Restore gives a new queue the backlog that the store already holds, with the counts that its CountKeeper had.
// mayExpire tells whether any of it has a time to live.
func (q *Queue) Restore(keys *store.Keys, counts Counts, mayExpire bool) {
	q.ownBacklog()
	q.ready = *keys
	q.expiryUnknown, q.unsized = mayExpire, true
	q.restoreCounts(counts)
	q.Counters.Size.Store(int64(q.ready.GetCardinality()))
}

// SetPolicy changes the policy, for the consumers that come later.
func (q *Queue) SetPolicy(policy Policy) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if policy != *q.policy {
		q.policy = new(policy)
	}
}

// Put adds a message that its tier can read, and reports whether a consumer has taken it at once.
func (q *Queue) Put(t *Turn, key store.Key, e *Entry) (dispatched bool) {
	return q.PutEarly(t, t, key, e)
}

// PutEarly is Put for a message that is still being stored. A consumer that is busy with earlier messages is flushed by the
// turn later, so that one write carries several. The caller must see to it that some turn absorbs that one.
func (q *Queue) PutEarly(t, later *Turn, key store.Key, e *Entry) (dispatched bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.Counters.Arrive(e.Message)
	if q.Counters.Size.Add(1) == 1 {
		q.oldest = arrival{key, e.Message.InTime}
	}
	if q.expired(t, e) {
		t.report(Event{Kind: Expired, Queue: q, Delivery: q.claim(key, e)})
		return false
	}
	views := q.matching(e.Message)
	if q.handOver(t, later, views, key, e) {
		return true
	}
	if q.indexes != nil {
		q.indexes.add(key, selector.Candidate{Message: e.Message, Destination: q.options.Name})
	}
	q.keep(key, e.Tier, e.Message.Expiration)
	q.huge = q.huge || len(e.Message.Wire) > hugeBytes
	if e.Meter != nil {
		e.hold()
		q.pin(key, e)
	} else if len(views) > 0 && q.cacheHasRoom() && e.Message.Size() <= queueCacheBytes {
		q.cacheEntry(key, e)
	}
	for _, v := range views {
		v.candidates.add(key)
	}
	for _, v := range views {
		q.dispatchFrom(t, v)
	}
	q.checkLag(t)
	q.enforceLimit(t)
	return false
}

// keep makes a key ready.
func (q *Queue) keep(key store.Key, tier Tier, expiration int64) {
	q.ownBacklog()
	q.ready.Add(key)
	if q.hasOwnIndexes() {
		q.indexes.noteReady(key)
	}
	if tier == InSpool {
		q.spooled.edit().Add(key)
	}
	q.noteExpiry(key, expiration)
}

// tierOf returns the tier of a ready key.
func (q *Queue) tierOf(key store.Key) Tier {
	if e := q.pinned[key]; e != nil {
		return e.Tier
	}
	if q.spooled.contains(key) {
		return InSpool
	}
	return InStore
}

// forget undoes keep. Views drop the key when they come to it.
func (q *Queue) forget(key store.Key) {
	q.ready.Remove(key)
	q.markUntidy()
	q.unmarkDamaged(key)
	q.spooled.remove(key)
	delete(q.redeliveries, key)
	q.evict(key)
}

// withdraw takes a ready message out, for a reason other than dispatch, and reports that.
func (q *Queue) withdraw(t *Turn, key store.Key, e *Entry, reason EventKind) {
	if !q.browsing {
		t.report(Event{Kind: reason, Queue: q, Delivery: q.claim(key, e)})
	}
	if e != nil {
		q.unpark(key, e.Message.GroupID)
	}
	q.forget(key)
}

// Close drops all messages from memory and ends dispatch. The caller drops them from their tiers.
func (q *Queue) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.unmarkUntidy()
	q.accounts().Objects.Add(-int64(q.subscriptions.Len()) * subscriptionBytes)
	if q.backlog != &noBacklog {
		q.dropBacklog()
	}
	for s := range q.subscriptions.Keys() {
		s.consumer.unlist(s)
		s.closed = true
	}
	q.subscriptions, q.exclusive = compact.Set[*subscription]{}, nil
	q.stopGate()
}

func (q *Queue) dropBacklog() {
	q.dropResident()
	q.accounts().Groups.Add(-int64(len(q.groups)) * groupBytes)
	q.groups = nil
	q.dropIndexes(func(*fieldIndex) bool { return true })
	q.Counters.Size.Add(-int64(q.ready.GetCardinality()))
	q.ready.Clear()
	q.damaged = rareKeys{}
	q.Counters.Damaged.Store(0)
	q.dropAside()
}

func (q *Queue) dropResident() {
	for key := range q.pinned {
		q.evict(key)
	}
	q.dropCache()
}

// Consumers counts the attached consumers.
func (q *Queue) Consumers() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.subscriptions.Len()
}

// HasCostlySelector reports whether Put may take long, or wait long for the lock. It takes no lock itself.
func (q *Queue) HasCostlySelector() bool { return q.costlyViews.Load() > 0 }

// Selects reports whether an attached consumer's selector matches the message.
func (q *Queue) Selects(m *message.Message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.matching(m)) > 0
}

// Snapshot returns a queue for a browser: it holds the same messages, those in flight too, and removes none of them.
// It may leave out those that the browser's selector cannot match. Those that are only in memory stay charged until
// its consumer leaves, or it is closed.
func (q *Queue) Snapshot(wanted *selector.Selector) *Queue {
	q.mu.Lock()
	defer q.mu.Unlock()
	keys := q.candidatesFor(wanted)
	snapshot := New(Options{Name: q.options.Name, Host: q.options.Host, Loader: q.options.Loader,
		Subscription: true, AtMostOnce: true}, Policy{})
	snapshot.Restore(keys, nil, false)
	snapshot.browsing = true
	snapshot.spooled.keys = roaring64.And(keys, q.spooled.all())
	snapshot.indexes = q.indexes
	share := func(key store.Key, e *Entry) {
		e.hold()
		snapshot.pin(key, e)
	}
	eachWithin(keys, q.pinned, share)
	eachWithin(keys, q.redeliveries, snapshot.countRedeliveries)
	for s := range q.subscriptions.Keys() {
		s.consumer.eachInFlight(q, func(d *Delivery) {
			snapshot.keep(d.key, d.tier, 0)
			snapshot.countRedeliveries(d.key, d.redeliveries)
			if d.entry != nil {
				share(d.key, d.entry)
			}
		})
	}
	return snapshot
}

// eachWithin visits the entries of a map whose keys are in a set. It walks the smaller of the two.
func eachWithin[V any](keys *store.Keys, m map[store.Key]V, visit func(store.Key, V)) {
	if uint64(len(m)) <= keys.GetCardinality() {
		for key, value := range m {
			if keys.Contains(key) {
				visit(key, value)
			}
		}
		return
	}
	for key := range roaring64.Values(keys) {
		if value, found := m[key]; found {
			visit(key, value)
		}
	}
}

func (q *Queue) countRedeliveries(key store.Key, count int32) {
	if count > 0 {
		put(&q.redeliveries, key, count)
	}
}

// put sets an entry of a map that is made on first use, as most maps of most queues stay empty.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

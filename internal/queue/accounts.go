package queue

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/histogram"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// These estimate memory, with the maps that lead to each thing and what a protocol keeps beside it.
const subscriptionBytes, groupBytes, deliveryBytes = 512, 384, 160

// deliveryBlock is how many deliveries are charged at a time. A consumer may always have so many in flight.
const deliveryBlock = 256

// Accounts are charged with what all queues hold beside their messages.
type Accounts struct {
	// Objects has each consumer's place at each of its queues, and Groups the message groups.
	Objects, Groups *usage.Meter
	// Leaving is charged by the sinks. A large message is dispatched only while it has room.
	Leaving  *usage.Shared
	InFlight InFlightAccount
	// Indexes has the indexes of headers and properties. While it is full, more messages are left to be scanned.
	Indexes usage.Meter
	// Waits counts the times from arrival to dispatch.
	Waits histogram.Striped
}

// InFlightAccount bounds the memory for the records of unacknowledged deliveries. While it is full, a consumer that has
// deliveryBlock messages in flight gets no more.
//
// Some clients acknowledge only after thousands of messages. If all consumers were such clients, they would wait for ever.
// So one consumer at a time has an overdraft: it is served until the account is at twice its limit. It keeps the
// overdraft until it acknowledges, or PassOn is called.
type InFlightAccount struct {
	usage.Meter
	// contended is set while there is an overdraft or a waiter. Otherwise an acknowledgement need not take mu.
	contended atomic.Bool

	mu        sync.Mutex // guards what follows, and is taken after a consumer's lock
	overdraft *Consumer
	waiters   map[*Consumer]struct{}
}

// admits reports whether the consumer may have another delivery. If not, it is woken once it may.
// The consumer is locked.
func (a *InFlightAccount) admits(c *Consumer) bool {
	if c.count < deliveryBlock || !a.Full() {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.contended.Store(true)
	if a.overdraft == nil {
		a.overdraft = c
	}
	if !a.Full() || a.overdraft == c && !a.Above(200) {
		return true
	}
	put(&a.waiters, c, struct{}{})
	return false
}

// wakeIfRoom wakes the waiters, if the end of one of the consumer's deliveries has made room. The consumer is locked.
func (a *InFlightAccount) wakeIfRoom(t *Turn, c *Consumer) {
	if a == nil || !a.contended.Load() {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.overdraft == c {
		a.overdraft = nil
	}
	if c.closed {
		delete(a.waiters, c)
	}
	_, holderWaits := a.waiters[a.overdraft]
	holderMayGoOn := holderWaits && !a.Above(200)
	if a.Full() && a.overdraft != nil && !holderMayGoOn {
		return
	}
	a.wakeWaiters(t)
}

// PassOn offers the overdraft to the waiters, as its holder may never get enough messages to acknowledge them.
func (a *InFlightAccount) PassOn(t *Turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.overdraft = nil
	a.wakeWaiters(t)
}

func (a *InFlightAccount) wakeWaiters(t *Turn) {
	for waiter := range a.waiters {
		t.refillLater(waiter)
	}
	a.waiters = nil
	a.contended.Store(a.overdraft != nil)
}

// chargeDelivery charges a block of deliveries (sign 1) just after the count has risen to a multiple of deliveryBlock, and
// gives it back (sign -1) just before the count falls from one.
func (f *inFlight) chargeDelivery(sign int64) {
	if f.count%deliveryBlock == 0 {
		f.account.Add(sign * deliveryBlock * deliveryBytes)
	}
}

func (q *Queue) accounts() *Accounts { return q.options.Loader.accounts }

// groupKey returns the key under which a queue remembers a group. A sender can make an id of any length, so a long one
// is replaced by its digest.
func groupKey(id string) string {
	const longestKeptID = 64
	if len(id) <= longestKeptID {
		return id
	}
	digest := sha256.Sum256([]byte(id))
	return string(digest[:])
}

// mayLeave reports whether there is room for the message on its way to a socket.
func (q *Queue) mayLeave(e *Entry) bool {
	return !isLarge(e) || q.accounts().Leaving.Admits(usage.SliceOf(e.Message.Wire))
}

// isLarge counts every compressed message as large, because it is inflated for a consumer on another protocol.
func isLarge(e *Entry) bool { return len(e.Message.Wire) > usage.LargeBytes || e.Message.Compressed }

// loadLarge dispatches a view's first candidate once there is room for a large message. Until then the message stays
// in its tier. Such loads take turns, so that each sees what the one before has dispatched.
func (q *Queue) loadLarge(v *view, key store.Key) {
	loader := q.options.Loader
	v.loading = true
	q.uncache(key)
	loader.start(func() {
		if !loader.accounts.Leaving.Enter(loader.closed) {
			return
		}
		defer loader.accounts.Leaving.Leave()
		loader.hugeReads <- struct{}{}
		defer func() { <-loader.hugeReads }()
		var p page
		q.mu.Lock()
		if q.ready.Contains(key) && q.lookUp(key) == nil && q.next(v) != nil {
			p = page{tier: q.tierOf(key), keys: []store.Key{key}}
		}
		q.mu.Unlock()
		p.read(q.options.Host, 1)
		InTurn(func(t *Turn) { q.loaded(t, v, &p) })
	})
}

// finishPage is called after dispatch from a page. It notes whether the page had a huge message. If the caches are
// full, it drops the page's large messages that no consumer has taken.
func (q *Queue) finishPage(p *page) {
	q.unsized = q.unsized && len(p.entries) == 0
	for i, e := range p.entries {
		if e == nil || !isLarge(e) {
			continue
		}
		q.huge = q.huge || len(e.Message.Wire) > hugeBytes
		if q.options.Loader.cached.Full() {
			q.uncache(p.keys[i])
		}
	}
	q.huge = q.huge && !q.ready.IsEmpty()
}

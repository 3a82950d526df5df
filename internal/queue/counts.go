package queue

import (
	"fmt"
	"math/bits"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

// Counts holds the redelivery counts of a backlog as a bit-sliced index: set i has the keys whose count has bit i set.
// A key with a count of 5 is in sets 0 and 2. A thousand messages that have come back once are a single run in set 0.
type Counts []*store.Keys

// DecodeCounts reads what Queue.EncodeCounts has written.
func DecodeCounts(encoded [][]byte) (Counts, error) {
	counts := make(Counts, len(encoded))
	for bit, data := range encoded {
		counts[bit] = new(store.Keys)
		if err := counts[bit].UnmarshalBinary(data); err != nil {
			return nil, fmt.Errorf("read the redelivery counts: %w", err)
		}
	}
	return counts, nil
}

func (c *Counts) set(key store.Key, count int32) {
	for len(*c) < bits.Len32(uint32(count)) {
		*c = append(*c, new(store.Keys))
	}
	for bit, keys := range *c {
		if count>>bit&1 == 1 {
			keys.Add(key)
		} else {
			keys.Remove(key)
		}
	}
}

// CountKeeper stores the redelivery counts of a queue's stored messages. It is called under locks.
type CountKeeper interface {
	// CountsChanged asks for the counts to be stored before long.
	CountsChanged()
	// StoresCountFirst reports whether a delivery has to be counted in the store before it is made.
	StoresCountFirst() bool
}

// restartCounts are the counts that the messages would have after a restart, wherever they are now: waiting, in flight
// or in a transaction.
type restartCounts struct {
	mu     sync.Mutex // guards what follows, and is the last lock in the order
	counts Counts
	// version grows with each count that is set. The store has every change up to storedVersion.
	version, storedVersion uint64
	// waiting has the consumers that hold back a delivery. While there are any, the host is storing the counts.
	waiting map[*Consumer]uint64
}

// restoreCounts takes over the counts of the messages that are still in the backlog.
func (q *Queue) restoreCounts(counts Counts) {
	if q.restart != nil {
		q.restart.counts = counts
	}
	for bit, keys := range counts {
		keys.And(&q.ready)
		for each := keys.Iterator(); each.HasNext(); {
			key := each.Next()
			q.countRedeliveries(key, q.redeliveries[key]|1<<bit)
		}
	}
}

// recount notes the count of a delivery that has come back.
func (q *Queue) recount(d *Delivery) {
	if q.options.CountKeeper == nil || !d.Stored() || !d.counted() {
		return
	}
	q.restart.set(d.key, d.redeliveries)
	q.options.CountKeeper.CountsChanged()
}

// counted reports whether restartCounts may have the delivery's key.
func (d *Delivery) counted() bool { return d.redeliveries > 0 || d.countedFirst }

// set does nothing for a queue that keeps no counts.
func (r *restartCounts) set(key store.Key, count int32) (version uint64) {
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts.set(key, count)
	r.version++
	return r.version
}

// await has the consumer told when a version is stored, and reports whether it is the first to wait.
func (r *restartCounts) await(c *Consumer, version uint64) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first = len(r.waiting) == 0
	put(&r.waiting, c, version)
	return first
}

func (r *restartCounts) isStored(version uint64) bool {
	if version == 0 {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return version <= r.storedVersion
}

// EncodeCounts returns the counts to store, and their version for CountsStored. It may be called under any lock.
func (q *Queue) EncodeCounts() (encoded [][]byte, version uint64) {
	r := q.restart
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.counts) > 0 && r.counts[len(r.counts)-1].IsEmpty() {
		r.counts = r.counts[:len(r.counts)-1]
	}
	for _, keys := range r.counts {
		keys.RunOptimize()
		data, _ := keys.MarshalBinary() // Writing to memory cannot fail.
		encoded = append(encoded, data)
	}
	return encoded, r.version
}

// CountsStored tells the queue that the store has a version of the counts, and makes the deliveries that waited for it.
// The host calls it exactly once for each Uncounted event.
func (q *Queue) CountsStored(t *Turn, version uint64) {
	r := q.restart
	r.mu.Lock()
	defer r.mu.Unlock()
	r.storedVersion = version
	for c, awaited := range r.waiting {
		t.Defer(c.deliverPending)
		if awaited <= version {
			delete(r.waiting, c)
		}
	}
	if len(r.waiting) > 0 {
		t.report(Event{Kind: Uncounted, Queue: q})
	}
}

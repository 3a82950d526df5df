package queue

import (
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// Expiry is tracked for blocks of 1<<blockBits keys. So a sweep reads only the blocks in which something has expired,
// and no memory is needed for each message.
const blockBits = 12

// unknownExpiration stands for the expiration of a message that has not been read. It is long past, so the next sweep reads it.
const unknownExpiration = 1

type expiries struct {
	// earliest has, for each block with a message that can expire, a time before which none does.
	earliest map[uint64]int64
	// expiryUnknown is set until the backlog that the queue started with has been read.
	expiryUnknown bool
}

func (q *Queue) noteExpiry(key store.Key, expiration int64) {
	if expiration <= 0 {
		return
	}
	if at, known := q.earliest[key>>blockBits]; !known || expiration < at {
		put(&q.earliest, key>>blockBits, expiration)
	}
}

// Sweep withdraws the waiting messages that have expired. It reads from disk, and yields after each page so that the
// caller can stop it, or wait for the host to catch up.
func (q *Queue) Sweep() iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		var t Turn
		for _, block := range q.dueBlocks(t.Now()) {
			for keys := q.keysOf(block); !keys.IsEmpty(); {
				q.sweepPage(&t, keys)
				t.Finish()
				if !yield(struct{}{}) {
					return
				}
			}
		}
	}
}

func (q *Queue) dueBlocks(nowMillis int64) []uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.expiryUnknown {
		q.expiryUnknown = false
		for keys := q.ready.Iterator(); keys.HasNext(); {
			key := keys.PeekNext()
			q.noteExpiry(key, unknownExpiration)
			keys.AdvanceIfNeeded((key>>blockBits + 1) << blockBits)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(q.earliest)), func(block uint64) bool { return q.earliest[block] >= nowMillis })
}

// keysOf returns the ready keys of a block, whose earliest expiry the caller is about to work out again.
func (q *Queue) keysOf(block uint64) *store.Keys {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.earliest, block)
	keys := new(store.Keys)
	keys.AddRange(block<<blockBits, (block+1)<<blockBits)
	keys.And(&q.ready)
	keys.AndNot(q.damaged.all())
	return keys
}

// sweepPage examines the first of the keys, and takes those out of the set.
func (q *Queue) sweepPage(t *Turn, keys *store.Keys) {
	q.mu.Lock()
	p := q.nextPage(keys)
	q.mu.Unlock()
	p.read(q.options.Host, pageBytes)
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.err != nil && len(p.entries) == 0 {
		if !errors.Is(p.err, store.ErrDamaged) {
			// The store cannot be reached, so the block is left to the next sweep.
			t.report(Event{Kind: Unreadable, Queue: q, Err: p.err})
			q.noteExpiry(p.keys[0], unknownExpiration)
			keys.Clear()
			return
		}
		q.markDamaged(t, p.keys[0], p.err)
		keys.Remove(p.keys[0])
	}
	for !keys.IsEmpty() {
		key := keys.Minimum()
		e := q.lookUp(key)
		i, wasRead := slices.BinarySearch(p.keys[:len(p.entries)], key)
		if wasRead && e == nil {
			e = p.entries[i]
		}
		switch {
		case !q.ready.Contains(key) || wasRead && e == nil:
		case e == nil:
			return
		case q.expired(t, e):
			q.withdraw(t, key, e, Expired)
		default:
			q.noteExpiry(key, e.Message.Expiration)
		}
		keys.Remove(key)
	}
}

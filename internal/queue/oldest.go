package queue

import (
	"errors"
	"math"

	"github.com/godwit-mq/godwit/internal/store"
)

// ErrUnread is the error of Oldest if only the disk can tell, and it may not be read.
var ErrUnread = errors.New("the message is not in memory")

// arrival is when the message with a key reached the broker, in milliseconds since 1970.
type arrival struct {
	key    store.Key
	millis int64
}

// Oldest returns the InTime of the message that has been in the queue longest, whether it waits, is set aside or is with
// an attached consumer. It returns 0 if there is none. With mayRead set, it reads a message that is not in memory, but
// only once while that stays the oldest.
func (q *Queue) Oldest(mayRead bool) (millis int64, err error) {
	millis, unread := q.oldestInMemory()
	if len(unread.keys) == 0 {
		return millis, nil
	}
	if !mayRead {
		return 0, ErrUnread
	}
	unread.read(q.options.Host, 1)
	if unread.err != nil {
		return 0, unread.err
	}
	if unread.entries[0] == nil { // It has just left.
		return q.Oldest(false)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.oldest = arrival{unread.keys[0], unread.entries[0].Message.InTime}
	return q.oldest.millis, nil
}

// oldestInMemory returns either the answer of Oldest, or the message to read for it.
func (q *Queue) oldestInMemory() (millis int64, unread page) {
	q.mu.Lock()
	defer q.mu.Unlock()
	key, found := q.firstToCome(q.listable())
	sequence := uint64(math.MaxUint64)
	if found {
		sequence = store.SequenceOf(key)
	}
	if q.Counters.InFlight.Load() > 0 {
		for s := range q.subscriptions.Keys() {
			s.consumer.eachInFlight(q, func(d *Delivery) {
				if d.sequence() < sequence {
					sequence, millis, found = d.sequence(), d.inTime, false
				}
			})
		}
	}
	if !found {
		return millis, page{}
	}
	if q.oldest.key == key {
		return q.oldest.millis, page{}
	}
	listed, e := q.list(key)
	if e == nil {
		return 0, page{tier: listed.tier, keys: []store.Key{key}}
	}
	q.oldest = arrival{key, e.Message.InTime}
	return q.oldest.millis, page{}
}

// firstToCome returns the undamaged key with the lowest sequence number, which is the first of one of the ranks.
func (q *Queue) firstToCome(keys *store.Keys) (first store.Key, found bool) {
	if keys.IsEmpty() {
		return 0, false
	}
	rankOf := func(key store.Key) store.Key { return key - store.SequenceOf(key) }
	if lowest := keys.Minimum(); rankOf(lowest) == rankOf(keys.Maximum()) && !q.damaged.contains(lowest) {
		return lowest, true
	}
	for each := keys.Iterator(); each.HasNext(); {
		key := each.Next()
		if q.damaged.contains(key) {
			continue
		}
		if !found || store.SequenceOf(key) < store.SequenceOf(first) {
			first, found = key, true
		}
		each.AdvanceIfNeeded(rankOf(key) + store.KeyOf(1, 0))
	}
	return first, found
}

package queue

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// tidiesPerRecheck spaces out the reads of damaged messages, each of which can keep a failing disk busy for seconds.
	tidiesPerRecheck = 6
	// A recheck ends after failuresPerRecheck failed reads. The next one starts where it ended.
	failuresPerRecheck = 16
)

var errMissing = errors.New("a waiting message is missing from the store")

// damage has the ready messages that their tier cannot read, or lacks. They stay in the backlog, where they are counted
// and can be deleted, and dispatch skips them. They are read again now and then, as a disk or a row may come back.
type damage struct {
	damaged rareKeys
	// recheckFrom is the key at which the next recheck starts, and tidies how many calls of Tidy it has waited for.
	recheckFrom store.Key
	tidies      int
	rechecking  bool
}

// Damaged returns the keys of the waiting messages that are known to be damaged.
func (q *Queue) Damaged() *store.Keys {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.damaged.all().Clone()
}

// markDamaged makes dispatch skip a message that cannot be read. A browser's snapshot just drops it, because there a
// message is missing whenever a consumer has taken it since the snapshot was made.
func (q *Queue) markDamaged(t *Turn, key store.Key, cause error) {
	switch {
	case !q.ready.Contains(key) || q.lookUp(key) != nil:
	case q.browsing:
		q.forget(key)
		q.Counters.Size.Add(-1)
	case q.damaged.edit().CheckedAdd(key):
		q.markUntidy()
		// Only the first is reported, as one lost file can hold thousands.
		if q.Counters.Damaged.Add(1) == 1 {
			t.report(Event{Kind: Unreadable, Queue: q, Err: cause})
		}
	}
}

// unmarkDamaged reports whether the message was marked.
func (q *Queue) unmarkDamaged(key store.Key) bool {
	if !q.damaged.remove(key) {
		return false
	}
	q.Counters.Damaged.Add(-1)
	return true
}

// skipDamaged drops the damaged messages at the head of a view.
func (q *Queue) skipDamaged(v *view) {
	for !v.candidates.isEmpty() && q.damaged.contains(v.candidates.first()) {
		v.candidates.remove(v.candidates.first())
	}
}

// Verify has the loader read those of the keys that wait here, so that damage shows before a consumer comes to it.
func (q *Queue) Verify(keys *store.Keys) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := roaring64.And(keys, &q.ready)
	waiting.AndNot(q.damaged.all())
	if waiting.IsEmpty() {
		return
	}
	q.options.Loader.Go(func() {
		for each := waiting.Iterator(); each.HasNext() && !q.options.Loader.isClosed(); {
			q.verify(each.Next())
		}
	})
}

// recheckIfDue has the loader read some of the damaged messages again.
func (q *Queue) recheckIfDue() {
	if q.damaged.isEmpty() || q.rechecking {
		return
	}
	q.tidies++
	if q.tidies < tidiesPerRecheck {
		return
	}
	if q.recheckFrom > q.damaged.all().Maximum() {
		q.recheckFrom = 0
	}
	keys := q.damaged.all().Clone().Iterator()
	keys.AdvanceIfNeeded(q.recheckFrom)
	q.tidies = 0
	q.rechecking = true
	q.options.Loader.Go(func() {
		var key store.Key
		for failures := 0; failures < failuresPerRecheck && keys.HasNext() && !q.options.Loader.isClosed(); {
			key = keys.Next()
			if !q.verify(key) {
				failures++
			}
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		q.recheckFrom = key + 1
		q.rechecking = false
	})
}

// verify reports whether a message can be read. It marks one that cannot as damaged. One that was marked, and can be read
// again, is offered to the consumers. The queue is not locked.
func (q *Queue) verify(key store.Key) (readable bool) {
	q.mu.Lock()
	p := page{tier: q.tierOf(key), keys: []store.Key{key}}
	q.mu.Unlock()
	p.read(q.options.Host, 1)
	readable = len(p.entries) == 1 && p.entries[0] != nil
	InTurn(func(t *Turn) {
		q.mu.Lock()
		defer q.mu.Unlock()
		switch {
		case errors.Is(p.err, store.ErrDamaged):
			q.markDamaged(t, key, p.err)
		case p.err != nil:
		case !readable:
			q.markDamaged(t, key, errMissing)
		case q.unmarkDamaged(key):
			q.noteExpiry(key, p.entries[0].Message.Expiration)
			q.offerAgain(roaring64.BitmapOf(key))
			q.dispatchAll(t)
		}
	})
	return readable
}

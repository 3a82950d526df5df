package queue

import "sync"

// untidy is the set of queues that may have something to tidy. Most queues of a large broker hand each message straight
// to a consumer, or sit unchanged, and visiting them all would cost more than their messages do.
type untidy struct {
	mu     sync.Mutex // guards queues; it is taken after the lock of a queue, and no lock is taken under it
	queues map[*Queue]struct{}
}

// Tidy frees memory that queues hold in vain, and has their damaged messages read again. It is meant to be called every
// few seconds.
func (l *Loader) Tidy() {
	l.untidy.mu.Lock()
	queues := l.untidy.queues
	l.untidy.queues = nil
	l.untidy.mu.Unlock()
	for q := range queues {
		q.tidyIndexes()
		q.tidy()
	}
}

// markUntidy has the next Tidy visit the queue. A browser's snapshot is never tidied.
func (q *Queue) markUntidy() {
	if q.isUntidy || q.browsing || q.closed {
		return
	}
	q.isUntidy = true
	set := &q.options.Loader.untidy
	set.mu.Lock()
	defer set.mu.Unlock()
	put(&set.queues, q, struct{}{})
}

// unmarkUntidy keeps the set from holding a closed queue in memory.
func (q *Queue) unmarkUntidy() {
	if !q.isUntidy {
		return
	}
	set := &q.options.Loader.untidy
	set.mu.Lock()
	defer set.mu.Unlock()
	delete(set.queues, q)
}

func (q *Queue) tidy() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.idle {
		q.dropCache()
	}
	q.idle = true
	if q.ready.IsEmpty() {
		q.pinned, q.redeliveries, q.earliest = nil, nil, nil
	}
	q.recheckIfDue()
	for v := range q.views.Values() {
		v.candidates.keepOnly(&q.ready)
	}
	for s := range q.subscriptions.Keys() {
		if !s.withheld.isEmpty() {
			s.withheld.edit().And(&q.ready)
		}
	}
	q.isUntidy = false
	if q.cache != nil || !q.damaged.isEmpty() || q.hasOwnIndexes() && !q.indexes.isEmpty() {
		q.markUntidy()
	}
}

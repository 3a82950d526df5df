package queue

import (
	"errors"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

const (
	// queueCacheBytes is how much one queue caches of its stored messages.
	queueCacheBytes = 2 << 20
	// A page is read at once. When the caches are full, pages are small.
	pageKeys, pageBytes, smallPageBytes = 256, 384 << 10, 8 << 10
	concurrentReads                     = 8
	// A message above hugeBytes is huge. Of all the queues that may hold one, only one reads a page at a time.
	hugeBytes = 1 << 20
	// retryDelay is how long a view waits after its tier failed to read.
	retryDelay = time.Second
)

// Loader reads pages for all queues, and bounds what they cache together.
type Loader struct {
	cached   *usage.Meter
	accounts *Accounts
	reads    chan struct{}
	closed   chan struct{}
	// hugeReads limits the reads of pages that may have a huge message, as reads limits the others.
	hugeReads chan struct{}
	untidy    untidy

	mu      sync.Mutex // orders starts before Close
	running sync.WaitGroup
}

// NewLoader returns a loader whose queues charge their caches to a meter, and keep them to about its limit.
func NewLoader(cached *usage.Meter, accounts *Accounts) *Loader {
	return &Loader{cached: cached, accounts: accounts, reads: make(chan struct{}, concurrentReads), hugeReads: make(chan struct{}, 1),
		closed: make(chan struct{})}
}

// Go runs work that reads from disk, a few at a time. After Close it does nothing.
func (l *Loader) Go(work func()) { l.goWithin(l.reads, work) }

func (l *Loader) goWithin(places chan struct{}, work func()) {
	l.start(func() {
		places <- struct{}{}
		defer func() { <-places }()
		work()
	})
}

func (l *Loader) start(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isClosed() {
		return
	}
	l.running.Go(work)
}

func (l *Loader) isClosed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

// Close waits for the work that is under way.
func (l *Loader) Close() {
	l.mu.Lock()
	close(l.closed)
	l.mu.Unlock()
	l.running.Wait()
}

// resident holds the ready messages that are in memory.
type resident struct {
	pinned, cache map[store.Key]*Entry
	cacheBytes    int64
	// huge is set when a message above hugeBytes is seen, and cleared when the backlog is empty. unsized is set for a backlog
	// that was in the store at the start, until its first page has been read. With either, a page may hold a huge message.
	huge, unsized bool
}

func (q *Queue) lookUp(key store.Key) *Entry {
	if e := q.pinned[key]; e != nil {
		return e
	}
	return q.cache[key]
}

// pin takes over a hold on the entry.
func (q *Queue) pin(key store.Key, e *Entry) { put(&q.pinned, key, e) }

func (q *Queue) cacheHasRoom() bool {
	return q.cacheBytes < queueCacheBytes && !q.options.Loader.cached.Full()
}

func (q *Queue) cacheEntry(key store.Key, e *Entry) {
	put(&q.cache, key, e)
	q.markUntidy()
	q.chargeCache(e.Message.Size())
}

func (q *Queue) chargeCache(bytes int64) {
	q.cacheBytes += bytes
	q.options.Loader.cached.Add(bytes)
}

// evict lets go of a message's memory.
func (q *Queue) evict(key store.Key) {
	if e := q.pinned[key]; e != nil {
		delete(q.pinned, key)
		e.release()
	}
	q.uncache(key)
}

func (q *Queue) uncache(key store.Key) {
	if e := q.cache[key]; e != nil {
		delete(q.cache, key)
		q.chargeCache(-e.Message.Size())
	}
}

func (q *Queue) dropCache() {
	q.cache = nil
	q.chargeCache(-q.cacheBytes)
}

// page is some ready keys of one tier, and what reading them gave.
type page struct {
	tier Tier
	keys []store.Key
	// entries lines up with the first of the keys. It has nil for a message that its tier does not have.
	entries []*Entry
	err     error
}

// nextPage lists the first ready keys of a set that are not in memory, and have the same tier as the very first.
func (q *Queue) nextPage(set *store.Keys) (p page) {
	for keys, seen := set.Iterator(), 0; keys.HasNext() && seen < pageKeys; seen++ {
		key := keys.Next()
		if !q.ready.Contains(key) || q.lookUp(key) != nil {
			continue
		}
		if tier := q.tierOf(key); len(p.keys) == 0 {
			p.tier = tier
		} else if tier != p.tier {
			continue
		}
		p.keys = append(p.keys, key)
	}
	return p
}

// read reads at least one message, and stops at limitBytes. The queue is not locked.
func (p *page) read(host Host, limitBytes int64) {
	if len(p.keys) == 0 {
		return
	}
	p.entries = make([]*Entry, 0, len(p.keys))
	p.err = host.Read(p.tier, p.keys, func(key store.Key, m *message.Message) bool {
		for p.keys[len(p.entries)] != key {
			p.entries = append(p.entries, nil)
		}
		p.entries = append(p.entries, &Entry{Message: m, Tier: p.tier})
		limitBytes -= m.Size()
		return limitBytes > 0
	})
	if p.err == nil && limitBytes > 0 {
		p.entries = p.entries[:len(p.keys)]
	}
}

// load has the loader read the view's next page and go on dispatching.
func (q *Queue) load(v *view) {
	v.loading = true
	places := q.options.Loader.reads
	if q.huge || q.unsized {
		places = q.options.Loader.hugeReads
	}
	q.options.Loader.goWithin(places, func() {
		q.mu.Lock()
		q.skipDamaged(v)
		p := q.nextPage(v.candidates.all())
		q.mu.Unlock()
		limit := int64(pageBytes)
		if q.options.Loader.cached.Full() {
			limit = smallPageBytes
		}
		p.read(q.options.Host, limit)
		InTurn(func(t *Turn) { q.loaded(t, v, &p) })
	})
}

func (q *Queue) loaded(t *Turn, v *view, p *page) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.cacheBytes > 2*queueCacheBytes || q.options.Loader.cached.Full() {
		q.dropCache()
	}
	for i, e := range p.entries {
		switch key := p.keys[i]; {
		case !q.ready.Contains(key) || q.lookUp(key) != nil:
		case e == nil:
			q.markDamaged(t, key, errMissing)
		case q.damaged.contains(key): // It is left to recheckIfDue, which offers it to every view again.
		case q.subscriptions.Len() > 0:
			q.cacheEntry(key, e)
		}
	}
	if p.err != nil && len(p.entries) == 0 {
		if !errors.Is(p.err, store.ErrDamaged) {
			t.report(Event{Kind: Unreadable, Queue: q, Err: p.err})
			time.AfterFunc(retryDelay, func() { InTurn(func(t *Turn) { q.loaded(t, v, &page{}) }) })
			return
		}
		q.markDamaged(t, p.keys[0], p.err)
	}
	v.loading = false
	q.dispatchFrom(t, v)
	if !v.loading {
		t.deferred = append(t.deferred, v.waiters...)
		v.waiters = nil
	}
	q.finishPage(p)
}

// afterLoading runs work once the views of s have dispatched all that they can.
func (q *Queue) afterLoading(t *Turn, s *subscription, work func(*Turn)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, v := range []*view{s.parked, s.view} {
		if v != nil && v.loading && s.hasCredit() {
			v.waiters = append(v.waiters, func(t *Turn) { q.afterLoading(t, s, work) })
			return
		}
	}
	t.Defer(work)
}

// First returns the message at the head of the backlog, or nil if there is none that can be read. It may read from disk.
func (q *Queue) First() *message.Message {
	q.mu.Lock()
	if q.ready.IsEmpty() {
		q.mu.Unlock()
		return nil
	}
	key := q.ready.Minimum()
	d := q.newDelivery(key, q.lookUp(key))
	d.entry = q.lookUp(key)
	q.mu.Unlock()
	dispatch, _ := d.Dispatch()
	return dispatch.Message
}

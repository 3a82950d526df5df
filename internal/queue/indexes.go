package queue

import (
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// deepBacklog is how many messages a new selector must have to scan before an index is worth its memory.
	deepBacklog = 1024
	// maxIndexes is how many fields a queue indexes. JMSCorrelationID is indexed even beyond that.
	maxIndexes = 4
	// maxLookUpValues is the longest IN list that is looked up. Each value is searched for under the queue's lock.
	maxLookUpValues = 64
	// indexLifetime is how long an index is kept after its last use.
	indexLifetime = time.Hour
)

// indexes spare a new selector such as JMSCorrelationID = 'x' its scan of a deep backlog. A queue has none until such a
// selector comes. Nothing is read to build an index: a message is indexed as it arrives, or as a scan passes it.
type indexes struct {
	// mu guards all that follows, because the queue's snapshots add what their browsers scan. It is taken after the
	// lock of a queue, and no lock is taken under it.
	mu      sync.Mutex
	byField []*fieldIndex
	// named has the hashes of the last fields that a selector named and that got no index.
	named [16]uint64
	seed  maphash.Seed
}

// candidatesFor returns a new set with every ready key that may match a selector.
func (q *Queue) candidatesFor(s *selector.Selector) *store.Keys {
	if q.browsing || q.ready.GetCardinality() < deepBacklog {
		return q.ready.Clone()
	}
	equalities := s.Equalities(maxLookUpValues)
	if len(equalities) == 0 {
		return q.ready.Clone()
	}
	if q.indexes == nil {
		q.indexes = &indexes{seed: maphash.MakeSeed()}
	}
	q.indexes.mu.Lock()
	defer q.indexes.mu.Unlock()
	keys := q.indexes.lookUp(equalities, &q.ready)
	if keys == nil {
		keys = q.ready.Clone()
	}
	if keys.GetCardinality() >= deepBacklog {
		for _, equality := range equalities {
			q.considerIndexing(equality.Field)
		}
	}
	return keys
}

func (all *indexes) of(field selector.Field) *fieldIndex {
	for _, x := range all.byField {
		if x.field == field {
			return x
		}
	}
	return nil
}

func (all *indexes) isEmpty() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.byField) == 0
}

// lookUp returns the smallest set of candidates that any index gives, or nil.
func (all *indexes) lookUp(equalities []selector.Equality, ready *store.Keys) (fewest *store.Keys) {
	var best *fieldIndex
	for _, equality := range equalities {
		x := all.of(equality.Field)
		if x == nil {
			continue
		}
		keys := x.lookUp(equality.Hashes, ready)
		if keys != nil && (best == nil || keys.GetCardinality() < fewest.GetCardinality()) {
			best, fewest = x, keys
		}
	}
	if best != nil {
		best.usedAt = time.Now()
	}
	return fewest
}

// considerIndexing starts an index on a field whose selector is about to scan. A correlation id is new with each request,
// so it is indexed at once. Any other field has to be named again, as its consumer may well be one that stays.
func (q *Queue) considerIndexing(field selector.Field) {
	all, account := q.indexes, &q.accounts().Indexes
	if all.of(field) != nil || account.Full() {
		return
	}
	if field.Name() == "JMSCorrelationID" || len(all.byField) < maxIndexes && all.namedAgain(field) {
		all.byField = append(all.byField, newFieldIndex(field, &q.ready, account))
		q.markUntidy()
	}
}

// namedAgain notes that a selector names a field, and reports whether a recent one did.
func (all *indexes) namedAgain(field selector.Field) bool {
	hash := maphash.Comparable(all.seed, field)
	if slices.Contains(all.named[:], hash) {
		return true
	}
	copy(all.named[1:], all.named[:])
	all.named[0] = hash
	return false
}

// add indexes a message that is at hand.
func (all *indexes) add(key store.Key, c selector.Candidate) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, x := range all.byField {
		x.add(key, c)
	}
}

// noteReady must be told of each key that becomes ready.
func (all *indexes) noteReady(key store.Key) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, x := range all.byField {
		x.noteReady(key)
	}
}

// hasOwnIndexes is false of a snapshot, which only adds to the indexes of its queue.
func (q *Queue) hasOwnIndexes() bool { return q.indexes != nil && !q.browsing }

// dropIndexes drops those for which unwanted is true.
func (q *Queue) dropIndexes(unwanted func(*fieldIndex) bool) {
	if !q.hasOwnIndexes() {
		return
	}
	all := q.indexes
	all.mu.Lock()
	defer all.mu.Unlock()
	var kept []*fieldIndex
	for _, x := range all.byField {
		if unwanted(x) {
			x.drop()
		} else {
			kept = append(kept, x)
		}
	}
	all.byField = kept
}

// tidyIndexes drops the indexes that are not used, and compacts the others. It is called with no lock held, and locks
// the queue for one segment at a time, so that dispatch goes on meanwhile.
func (q *Queue) tidyIndexes() {
	q.mu.Lock()
	q.dropIndexes(func(x *fieldIndex) bool { return time.Since(x.usedAt) > indexLifetime })
	indexed := q.hasOwnIndexes()
	q.mu.Unlock()
	if !indexed {
		return
	}
	for i := 0; ; i++ {
		segments := 0
		if !q.withIndex(i, func(x *fieldIndex) { segments = x.startCompaction(&q.ready) }) {
			return
		}
		for range segments {
			q.withIndex(i, func(x *fieldIndex) { x.compactOldest(&q.ready) })
		}
	}
}

// withIndex does work on the index at a position, under both locks, and reports whether there is one.
func (q *Queue) withIndex(position int, work func(*fieldIndex)) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.indexes.mu.Lock()
	defer q.indexes.mu.Unlock()
	if position >= len(q.indexes.byField) {
		return false
	}
	work(q.indexes.byField[position])
	return true
}

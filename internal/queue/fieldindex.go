package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

const (
	// segmentLength bounds the work that is done at once under the queue's lock: sorting a segment, or compacting it.
	segmentLength = 4096
	// postingBytes is the 12 bytes of a posting, and an allowance for its key in the bitmaps.
	postingBytes    = 16
	fieldIndexBytes = 512
	// maxMatches is how many postings a look-up collects. A scan soon meets a value that is more common than that.
	maxMatches = 16384
)

// posting says that the field of the message with a key has a hash. The key is in halves to spare the padding.
type posting struct{ hash, keyHigh, keyLow uint32 }

func (p posting) key() store.Key { return store.Key(p.keyHigh)<<32 | store.Key(p.keyLow) }

// fieldIndex finds the messages of one queue that may have a given value in one header or property. It only rules
// messages out: the selector is still evaluated on the rest, so hashes may collide.
//
// Postings gather in the tail, which becomes a segment, sorted by hash, when it is full. A message that leaves the backlog
// keeps its posting until that is compacted, so consuming costs nothing here.
//
// Invariant: each ready key is in either indexed or unindexed, and each key in indexed has exactly one posting.
type fieldIndex struct {
	field  selector.Field
	hashOf func(selector.Candidate) uint32
	usedAt time.Time

	segments           [][]posting
	tail               []posting
	indexed, unindexed store.Keys

	account *usage.Meter
	charge  usage.Charge
}

// newFieldIndex returns an index that has yet to see the ready messages.
func newFieldIndex(field selector.Field, ready *store.Keys, account *usage.Meter) *fieldIndex {
	field = field.Clone()
	x := &fieldIndex{field: field, hashOf: field.Hasher(), usedAt: time.Now(), unindexed: *ready.Clone(), account: account}
	x.updateCharge()
	return x
}

func (x *fieldIndex) updateCharge() {
	postings := len(x.segments)*segmentLength + cap(x.tail)
	x.charge.Set(x.account, int64(fieldIndexBytes+len(x.field.Name())+postings*postingBytes))
}

// add indexes a message, unless it is indexed already or there is no room.
func (x *fieldIndex) add(key store.Key, c selector.Candidate) {
	if x.tail == nil && x.account.Full() || !x.indexed.CheckedAdd(key) {
		return
	}
	x.unindexed.Remove(key)
	x.append(posting{hash: x.hashOf(c), keyHigh: uint32(key >> 32), keyLow: uint32(key)})
}

func (x *fieldIndex) append(p posting) {
	if x.tail == nil {
		x.tail = make([]posting, 0, segmentLength)
		x.updateCharge()
	}
	x.tail = append(x.tail, p)
	if len(x.tail) == segmentLength {
		slices.SortFunc(x.tail, func(a, b posting) int { return cmp.Compare(a.hash, b.hash) })
		x.segments = append(x.segments, x.tail)
		x.tail = nil
	}
}

// noteReady upholds the invariant for a key that becomes ready.
func (x *fieldIndex) noteReady(key store.Key) {
	if !x.indexed.Contains(key) {
		x.unindexed.Add(key)
	}
}

// lookUp returns the ready keys that have one of the hashes or are not indexed. It returns nil if the hashes are too common.
func (x *fieldIndex) lookUp(hashes []uint32, ready *store.Keys) *store.Keys {
	var matches []store.Key
	for _, hash := range hashes {
		for _, segment := range x.segments {
			i, _ := slices.BinarySearchFunc(segment, hash, func(p posting, hash uint32) int { return cmp.Compare(p.hash, hash) })
			for ; i < len(segment) && segment[i].hash == hash; i++ {
				matches = append(matches, segment[i].key())
			}
			if len(matches) > maxMatches {
				return nil
			}
		}
	}
	for _, p := range x.tail {
		if slices.Contains(hashes, p.hash) {
			matches = append(matches, p.key())
		}
	}
	slices.Sort(matches)
	keys := roaring64.BitmapOf(matches...)
	keys.Or(&x.unindexed)
	keys.And(ready)
	return keys
}

// startCompaction drops what is cheap to drop of the messages that have left the backlog. It returns how many calls of
// compactOldest drop the rest, or 0 while less than a quarter of the postings are stale.
func (x *fieldIndex) startCompaction(ready *store.Keys) (segments int) {
	x.unindexed.And(ready)
	postings := x.indexed.GetCardinality()
	live := ready.GetCardinality() - x.unindexed.GetCardinality()
	if postings == 0 || live*4 > postings*3 {
		return 0
	}
	tail := x.tail
	x.tail = nil
	x.keepReady(tail, ready)
	return len(x.segments)
}

// compactOldest moves the live postings of the oldest segment behind the newest.
func (x *fieldIndex) compactOldest(ready *store.Keys) {
	if len(x.segments) == 0 {
		return
	}
	oldest := x.segments[0]
	x.segments = slices.Delete(x.segments, 0, 1)
	if slices.ContainsFunc(oldest, func(p posting) bool { return !ready.Contains(p.key()) }) {
		x.keepReady(oldest, ready)
	} else {
		x.segments = append(x.segments, oldest)
	}
}

// keepReady appends those of some removed postings whose keys are ready, and forgets the others.
func (x *fieldIndex) keepReady(removed []posting, ready *store.Keys) {
	for _, p := range removed {
		if ready.Contains(p.key()) {
			x.append(p)
		} else {
			x.indexed.Remove(p.key())
		}
	}
	x.updateCharge()
}

// drop gives the memory back.
func (x *fieldIndex) drop() {
	x.segments, x.tail = nil, nil
	x.charge.Set(x.account, 0)
}

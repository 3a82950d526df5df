package store

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// The limits of a DuplicateIndex. Past them it forgets producers, as evict says, and a producer's lowest ranges.
const (
	MaxIndexedProducers = 65536
	MaxIndexedRanges    = 1024
	MaxIndexedBytes     = 16 << 20
)

// A bridge may forward only some of a producer's messages, such as every third. Each of those is then a range of its
// own, and after a crash the other broker may resend thousands of them. So a producer behind a bridge may have
// MaxBridgedRanges. Its ranges beyond MaxIndexedRanges are its surplus. The surplus of all producers together has a limit
// of its own, so it takes no room from the others.
const (
	MaxBridgedRanges  = 1 << 15
	MaxIndexedSurplus = 1 << 18
)

// Range is the sequence numbers from First to Last, both included.
type Range struct{ First, Last int64 }

// DuplicateIndex remembers the ids of stored messages. It keeps exact ranges and no high-water mark, because a producer's
// messages can be refused, rolled back or overtaken: it may forget an id, but never claims one that it was not given.
// A producer that has a scope may have MaxBridgedRanges, as all those behind a bridge have one.
// It ignores the zero id. The zero DuplicateIndex is empty and ready for use. It is not safe for concurrent use.
type DuplicateIndex struct {
	producers      map[Producer]*indexedProducer
	oldest, newest *indexedProducer
	// found spares Add the hashing that Contains has just done.
	found *indexedProducer
	// victims are the producers to forget next, but for those that are no longer chosen.
	victims []*indexedProducer
	// bytes leaves out the surplus, which is counted in ranges.
	bytes, surplus int
}

type indexedProducer struct {
	id Producer
	// ranges ascend, and neither touch nor overlap.
	ranges       []Range
	maxRanges    int
	older, newer *indexedProducer
	// chosen is set from when it is listed among the victims until it is given another id.
	chosen bool
}

// Contains reports whether id was added and is still remembered.
func (d *DuplicateIndex) Contains(id Origin) bool {
	known := d.find(id.Producer)
	if known == nil || id.IsZero() {
		return false
	}
	at := known.search(id.Sequence)
	return at < len(known.ranges) && known.ranges[at].First <= id.Sequence
}

// Add remembers id.
func (d *DuplicateIndex) Add(id Origin) {
	if !id.IsZero() {
		d.AddRange(id.Producer, Range{id.Sequence, id.Sequence})
	}
}

// AddRange remembers a range of a producer's ids, and makes that producer the most recent.
func (d *DuplicateIndex) AddRange(id Producer, sequences Range) {
	known := d.find(id)
	if known == nil {
		if d.producers == nil {
			d.producers = make(map[Producer]*indexedProducer)
		}
		id.Scope, id.ID.Connection = Scope(strings.Clone(string(id.Scope))), strings.Clone(id.ID.Connection)
		known = &indexedProducer{id: id, maxRanges: MaxIndexedRanges}
		if id.Scope != "" {
			known.maxRanges = MaxBridgedRanges
		}
		d.producers[id] = known
	} else {
		d.unlink(known)
		known.chosen = false
	}
	known.insert(sequences)
	d.link(known)
	for len(d.producers) > MaxIndexedProducers || d.bytes > MaxIndexedBytes {
		d.evict()
	}
	if d.surplus > MaxIndexedSurplus {
		d.halveSurplus()
	}
}

// halveSurplus takes from all alike, so that producers which have stopped soon leave the room to those which go on.
func (d *DuplicateIndex) halveSurplus() {
	for known := d.oldest; known != nil; known = known.newer {
		if forgotten := (known.surplus() + 1) / 2; forgotten > 0 {
			known.ranges = slices.Clone(known.ranges[forgotten:])
			d.surplus -= forgotten
		}
	}
}

// All yields each producer's ranges, least recent producer first, so that AddRange can make an equal DuplicateIndex from them.
func (d *DuplicateIndex) All() iter.Seq2[Producer, []Range] {
	return func(yield func(Producer, []Range) bool) {
		for known := d.oldest; known != nil && yield(known.id, known.ranges); {
			known = known.newer
		}
	}
}

// Clone returns an equal index that shares nothing with this one.
func (d *DuplicateIndex) Clone() *DuplicateIndex {
	clone := new(DuplicateIndex)
	clone.Merge(d)
	return clone
}

// Merge remembers all that another index does.
func (d *DuplicateIndex) Merge(other *DuplicateIndex) {
	for id, ranges := range other.All() {
		for _, sequences := range ranges {
			d.AddRange(id, sequences)
		}
	}
}

func (d *DuplicateIndex) find(id Producer) *indexedProducer {
	if d.found == nil || d.found.id != id {
		d.found = d.producers[id]
	}
	return d.found
}

func (d *DuplicateIndex) link(p *indexedProducer) {
	p.older, p.newer = d.newest, nil
	if d.newest != nil {
		d.newest.newer = p
	} else {
		d.oldest = p
	}
	d.newest = p
	d.bytes += p.size()
	d.surplus += p.surplus()
}

func (d *DuplicateIndex) unlink(p *indexedProducer) {
	if p.older != nil {
		p.older.newer = p.newer
	} else {
		d.oldest = p.newer
	}
	if p.newer != nil {
		p.newer.older = p.older
	} else {
		d.newest = p.older
	}
	d.bytes -= p.size()
	d.surplus -= p.surplus()
}

func (p *indexedProducer) size() int {
	const overheadBytes, rangeBytes = 144, 16
	return overheadBytes + p.id.Size() + rangeBytes*min(len(p.ranges), MaxIndexedRanges)
}

func (p *indexedProducer) surplus() int { return max(len(p.ranges)-MaxIndexedRanges, 0) }

// search returns the position of the first range that ends at or after sequence.
func (p *indexedProducer) search(sequence int64) int {
	if count := len(p.ranges); count == 0 || p.ranges[count-1].Last < sequence {
		return count
	}
	return sort.Search(len(p.ranges), func(i int) bool { return p.ranges[i].Last >= sequence })
}

func (p *indexedProducer) insert(added Range) {
	from := p.search(added.First)
	if from > 0 && p.ranges[from-1].Last+1 == added.First {
		from--
	}
	to := from
	for ; to < len(p.ranges) && (p.ranges[to].First <= added.Last || p.ranges[to].First-1 == added.Last); to++ {
		added = Range{min(added.First, p.ranges[to].First), max(added.Last, p.ranges[to].Last)}
	}
	if to == 0 && len(p.ranges) == p.maxRanges {
		return // It would be the lowest, and so be forgotten at once.
	}
	p.ranges = slices.Replace(p.ranges, from, to, added)
	if len(p.ranges) > p.maxRanges {
		p.ranges = p.ranges[1:]
	}
	// The limit on bytes counts ranges in use, so the room of those that have merged must go back.
	if cap(p.ranges) > 4*len(p.ranges)+4 {
		p.ranges = slices.Clone(p.ranges)
	}
}

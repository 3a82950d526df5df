package export

import (
	"hash/maphash"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// A destination can have two messages with one id: a dead-letter queue does if two subscribers have failed on the same
// message. KahaDB would drop the second. Remembering every id would take too much memory, so a first pass uses a Bloom
// filter to find the few that may repeat, and the writing remembers only those.

var idSeed = maphash.MakeSeed()

func hashOf(id message.ID) uint64 { return maphash.Comparable(idSeed, id) }

// bloomFilter takes two bytes for each member, and mistakes about one in a thousand for another.
type bloomFilter []uint64

func newBloomFilter(members uint64) bloomFilter { return make(bloomFilter, members/4+1) }

// add reports whether the hash may have been added before.
func (f bloomFilter) add(hash uint64) (known bool) {
	const probes = 5
	known = true
	for step, i := hash>>32|1, 0; i < probes; hash, i = hash+step, i+1 {
		word, bit := &f[hash/64%uint64(len(f))], uint64(1)<<(hash%64)
		known = known && *word&bit != 0
		*word |= bit
	}
	return known
}

func (e *exporter) findRepeats() error {
	e.begin("Checking", e.messages())
	for _, o := range e.destinations {
		seen := newBloomFilter(o.size())
		err := e.readAll(o, func(_ store.Key, m *message.Message) error {
			if hash := hashOf(m.ID); seen.add(hash) {
				if o.suspects == nil {
					o.suspects = map[uint64]bool{}
				}
				o.suspects[hash] = true
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// repeats tells, while a destination is written, which messages have the id of an earlier one.
type repeats struct {
	suspects map[uint64]bool
	seen     map[string]bool
}

func (r repeats) isRepeat(id message.ID) bool {
	if !r.suspects[hashOf(id)] {
		return false
	}
	text := id.String()
	repeated := r.seen[text]
	r.seen[text] = true
	return repeated
}

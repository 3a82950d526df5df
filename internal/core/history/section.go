package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// rank is that of all kept messages. It is the one that they have in a backlog without priorities, so that the two sets
// of keys can be compared whole.
const rank = message.MaxPriority - message.DefaultPriority

func keyOf(sequence uint64) store.Key { return store.KeyOf(rank, sequence) }

const (
	pageBytes = 64 << 10
	// maxUnwrittenPages bounds what waits for a store that has stalled. Further steps are dropped.
	maxUnwrittenPages = 256
)

// section is the history of the destinations of one policy entry.
type section struct {
	history *History
	// entry is the pattern of the policy entry.
	entry                 string
	pages, index, waiting *keptSet
	// definition is that of the pages, which stores the terms.
	definition *catalog.History
	loading    loading
	trimming   trimming

	mu    sync.Mutex // guards what follows, and the keys of all its backlogs
	terms policy.History
	// closed is set once the section has been dropped.
	closed       bool
	destinations map[destination.Name]*kept
	// fromTopics has the keys of the messages that topics have taken, whichever subscriptions they are in.
	fromTopics store.Keys
	open       pageWriter
	last       pageHeader
	unwritten  [][]byte
	volumes    []volume
	// unsealed has the postings that no volume has yet. Readers share it, so it is only appended to or replaced.
	unsealed []posting
}

// keptSet is a backlog of history, and the keys that the store has confirmed for it.
type keptSet struct {
	section *section
	backlog *commit.Backlog
	keys    *store.Keys
}

// kept has the messages of one destination.
type kept struct {
	keptSet
	name destination.Name
	// version is outdated before the backlog is dropped. The section guards the pointer.
	version *commit.Version
}

func newSection(h *History, entry string) *section {
	s := &section{history: h, entry: entry, destinations: map[destination.Name]*kept{}}
	s.definition = &catalog.History{Part: catalog.HistorySteps}
	s.pages = new(s.newSet(s.definition))
	s.index = new(s.newSet(&catalog.History{Part: catalog.HistoryIndex}))
	s.waiting = new(s.newSet(&catalog.History{Part: catalog.HistoryWaiting}))
	return s
}

func (s *section) newSet(definition *catalog.History) keptSet {
	definition.Entry = []byte(s.entry)
	return keptSet{s, s.history.broker.Log.NewBacklog(definition), new(store.Keys)}
}

func (s *section) restore(stored commit.Stored, definition *catalog.History) {
	set := keptSet{s, stored.Backlog, stored.Keys}
	switch definition.Part {
	case catalog.HistorySteps:
		s.pages, s.definition = &set, definition
		s.terms = policy.History{Period: definition.Period, LimitBytes: definition.LimitBytes}
		s.trimming.storedTerms = s.terms
	case catalog.HistoryIndex:
		s.index = &set
	case catalog.HistoryWaiting:
		s.waiting = &set
	case catalog.HistoryMessages:
		name := definition.Destination()
		if former := s.destinations[name]; former != nil {
			// A crash has come between the making of this one and the dropping of that, which is empty.
			s.trimming.superseded = append(s.trimming.superseded, former)
		}
		s.destinations[name] = &kept{set, name, new(commit.Version)}
		if name.Kind.IsTopic() {
			s.fromTopics.Or(set.keys)
		}
		if !set.keys.IsEmpty() {
			s.last.through = max(s.last.through, set.keys.Maximum())
		}
	}
	s.loading.restoredThrough = s.last.through
}

func (s *section) setTerms(terms policy.History) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms = terms
}

func (s *section) currentTerms() policy.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms
}

// keptFor returns a destination's backlog, which it makes if need be, or nil if the section has been dropped.
func (s *section) keptFor(name destination.Name) (*kept, *commit.Version) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, nil
	}
	k := s.destinations[name]
	if k == nil {
		set := s.newSet(&catalog.History{Part: catalog.HistoryMessages, Name: []byte(name.String())})
		k = &kept{set, name.Clone(), new(commit.Version)}
		s.destinations[k.name] = k
	}
	return k, k.version
}

// find returns a destination's backlog, or nil.
func (s *section) find(name destination.Name) *kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.destinations[name]
}

func (s *section) allKept() []*kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.destinations))
}

func (s *section) keepsFromTopic(key store.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fromTopics.Contains(key)
}

// note adds a step, which happens now.
func (s *section) note(happened step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unwritten) >= maxUnwrittenPages {
		return
	}
	if len(s.open.data) == 0 {
		signal(s.history.unwritten)
	}
	happened.at = time.Now().UnixMicro()
	s.last.closedAt = max(s.last.closedAt, happened.at)
	if happened.arrives {
		s.last.through = happened.key
		if happened.where.Kind.IsTopic() {
			s.fromTopics.Add(happened.key)
		}
	}
	s.open.add(happened)
	if len(s.open.data) >= pageBytes {
		s.closePage()
	}
}

// closePage is called with the section locked.
func (s *section) closePage() {
	if len(s.open.data) > 0 {
		s.unwritten = append(s.unwritten, s.open.finish(s.last))
	}
}

// bytes returns what the section holds in the store.
func (s *section) bytes() int64 {
	total := s.pages.bytes() + s.index.bytes() + s.waiting.bytes()
	for _, k := range s.allKept() {
		total += k.bytes()
	}
	return total
}

func (k *keptSet) bytes() int64 {
	stored, _ := k.backlog.OnDisk()
	return stored.Bytes
}

func (k *keptSet) add(keys ...store.Key) {
	k.section.mu.Lock()
	defer k.section.mu.Unlock()
	for _, key := range keys {
		k.keys.Add(key)
	}
}

func (k *keptSet) has(key store.Key) bool {
	k.section.mu.Lock()
	defer k.section.mu.Unlock()
	return k.keys.Contains(key)
}

// copyKeys returns the keys as they are now.
func (k *keptSet) copyKeys() *store.Keys {
	k.section.mu.Lock()
	defer k.section.mu.Unlock()
	return k.keys.Clone()
}

// first returns the lowest key, or 0.
func (k *keptSet) first() store.Key {
	k.section.mu.Lock()
	defer k.section.mu.Unlock()
	if k.keys.IsEmpty() {
		return 0
	}
	return k.keys.Minimum()
}

// keysThrough returns a copy of the keys up to last.
func (k *keptSet) keysThrough(last store.Key) *store.Keys {
	if first := k.first(); first == 0 || first > last {
		return new(store.Keys)
	}
	keys := k.copyKeys()
	if !keys.IsEmpty() && keys.Maximum() > last {
		keys.RemoveRange(last+1, keys.Maximum()+1)
	}
	return keys
}

// remove deletes a key from the store, and returns about how many bytes that frees: 0 if the set does not have it.
//
// The message is not read, but taken to be of the mean size. The tally corrects that as each of its runs ends.
func (k *keptSet) remove(key store.Key) (bytes int64) {
	s := k.section
	s.mu.Lock()
	removed := k.keys.CheckedRemove(key)
	s.mu.Unlock()
	if !removed {
		return 0
	}
	before, _ := k.backlog.OnDisk()
	k.backlog.Remove(queue.InStore, key)
	k.backlog.Uncount(queue.InStore, key, max(before.Bytes/max(before.Messages, 1), 1))
	return max(before.Bytes-k.bytes(), 1)
}

// removeAll returns how many of the keys it has removed. It pauses for the store, which queues removals without limit.
func (k *keptSet) removeAll(keys *store.Keys) (count int64, err error) {
	const removalsPerSync = 1 << 16
	for key := range roaring64.Values(keys) {
		if k.remove(key) == 0 {
			continue
		}
		count++
		if count%removalsPerSync == 0 {
			if err := k.section.history.broker.Sync(); err != nil {
				return count, err
			}
		}
	}
	return count, nil
}

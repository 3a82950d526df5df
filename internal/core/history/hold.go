package history

import (
	"math"
	"sync"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// holds keeps the messages that replays have yet to read from being trimmed for space. The copies of a replay take
// space, and would otherwise push out its remaining originals, which are the oldest.
type holds struct {
	mu sync.Mutex // guards next
	// next has, for each replay under way, the lowest key that it may still read.
	next map[*replay]store.Key
}

func (h *holds) set(r *replay, next store.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.next == nil {
		h.next = map[*replay]store.Key{}
	}
	h.next[r] = next
}

func (h *holds) release(r *replay) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.next, r)
}

// first returns the lowest key that is held in the destinations that pass a test.
func (h *holds) first(wanted func(destination.Name) bool) store.Key {
	h.mu.Lock()
	defer h.mu.Unlock()
	first := store.Key(math.MaxUint64)
	for r, next := range h.next {
		if wanted(r.From) {
			first = min(first, next)
		}
	}
	return first
}

// heldFrom returns the key from which the section must not shrink. Nothing is held once senders are about to meet a limit.
func (s *section) heldFrom() store.Key {
	isNearlyFull := s.history.isNearlyFull.Load()
	return s.history.holds.first(func(name destination.Name) bool { return !isNearlyFull && s.find(name) != nil })
}

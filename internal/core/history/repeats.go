package history

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
)

// mayRepeat reports whether a way of arriving can bring a message that the destination has had before.
func mayRepeat(action info.Action) bool {
	return slices.Contains([]info.Action{info.Moved, info.Copied, info.DeadLettered, info.Retried, info.Redelivered}, action)
}

// standing is what a replay has yet to do about a message.
type standing uint8

const (
	unsent standing = iota
	stillWaiting
	dealtWith
)

// repeats lets a replay treat all arrivals of a message as one. History keeps each of them: a message that was sent,
// dead-lettered and moved back is there twice.
type repeats struct {
	from destination.Name
	// keys are those of the arrivals that may repeat another.
	keys *store.Keys
	// standings has only the messages of those, by hash, as a dead-letter queue may have had millions.
	standings map[uint64]standing
	seed      maphash.Seed
}

// findRepeats reads the arrivals that may repeat another, among those that are chosen or that wait.
func (h *History) findRepeats(ctx context.Context, which Selection, chosen, waiting *store.Keys) (*repeats, error) {
	which.Until = time.Time{} // A chosen message may have come back since.
	keys, err := h.keysOf(ctx, which, mayRepeat)
	if err != nil {
		return nil, err
	}
	relevant := chosen.Clone()
	relevant.Or(waiting)
	keys.And(relevant)
	r := &repeats{from: which.From, keys: keys, standings: map[uint64]standing{}, seed: maphash.MakeSeed()}
	for found, err := range h.read(ctx, keys) {
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			id, own := r.hashes(m.Message)
			switch _, isKnown := r.standings[id]; {
			case waiting.Contains(m.key):
				r.standings[id], r.standings[own] = stillWaiting, stillWaiting
			case !isKnown:
				r.standings[id] = unsent
			}
		}
	}
	return r, nil
}

// hashes returns that of a message's id, and that of the id with the backlog that it has come from, if it records one.
// The dead letters that two subscribers make of one message share the first, but are no repeats of each other.
func (r *repeats) hashes(m *message.Message) (id, own uint64) {
	type identity struct {
		id     message.ID
		origin message.Origin
	}
	id = maphash.Comparable(r.seed, identity{id: m.ID})
	// What the redelivery plugin brings back records where it was sent, which is no backlog that it has come from.
	if origin := m.Origin(); origin.Destination != r.from && m.Redeliveries == 0 {
		return id, maphash.Comparable(r.seed, identity{m.ID, origin})
	}
	return id, id
}

// take returns the standing of an arrival's message, which from then on is dealtWith.
func (r *repeats) take(m stored) standing {
	if len(r.standings) == 0 {
		return unsent
	}
	id, own := r.hashes(m.Message)
	if _, mayBeRepeated := r.standings[id]; !mayBeRepeated {
		return unsent
	}
	if own == id && r.keys.Contains(m.key) && m.Property(OriginalIDProperty).String != "" {
		return dealtWith // It is an earlier replay's copy that has come back.
	}
	before := r.standings[own]
	r.standings[id], r.standings[own] = dealtWith, dealtWith
	return before
}

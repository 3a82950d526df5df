package broker

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Rematch changes which messages the consumer's topic subscription takes from now on. Its backlog stays.
func (c *Consumer) Rematch(t *queue.Turn, matching info.Matching) {
	c.connection.broker.mu.Lock()
	defer c.connection.broker.mu.Unlock()
	if c.subscriber != nil {
		c.subscriber.rematch(t, matching)
	}
}

func (s *subscriber) rematch(t *queue.Turn, matching info.Matching) {
	if s.matching == matching {
		return
	}
	s.matching = matching
	if s.rebind(); s.durable() {
		s.backlog.broker.define(t, s.backlog, func(d *definition) { d.Matching = storedMatching(matching) })
	}
}

// storedMatching is info.Matching with the names that it has in a definition.
type storedMatching struct {
	Precedence   int8 `json:"precedence,omitempty"`
	SkipReserved bool `json:"skipReserved,omitempty"`
}

// skips reports whether the subscriber's wildcards pass a topic by.
func (s *subscriber) skips(name destination.Name) bool {
	return s.matching.SkipReserved && (strings.HasPrefix(name.Path, "$") || isAdvisory(name))
}

// withoutOutranked leaves, of each client's subscribers that have a precedence, the one with the highest. Among equals
// it is always the oldest, so that a topic's messages keep to one backlog, and so to their order.
func (r *routing) withoutOutranked(matched []*subscriber) []*subscriber {
	overlap := false
	for _, s := range matched {
		if s.matching.Precedence == 0 || len(matched) == 1 {
			continue
		}
		if r.foremost == nil {
			r.foremost = map[string]*subscriber{}
		}
		rival := r.foremost[s.clientID]
		if overlap = overlap || rival != nil; rival == nil || s.outranks(rival) {
			r.foremost[s.clientID] = s
		}
	}
	if overlap {
		matched = slices.DeleteFunc(matched, func(s *subscriber) bool { return s.matching.Precedence != 0 && r.foremost[s.clientID] != s })
	}
	clear(r.foremost)
	return matched
}

func (s *subscriber) outranks(other *subscriber) bool {
	if s.matching.Precedence != other.matching.Precedence {
		return s.matching.Precedence > other.matching.Precedence
	}
	return s.backlog.id < other.backlog.id
}

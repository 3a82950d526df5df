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
	Retired      bool `json:"retired,omitempty"`
}

// skips reports whether the subscriber's wildcards pass a topic by.
func (s *subscriber) skips(name destination.Name) bool {
	return s.matching.SkipReserved && (strings.HasPrefix(name.Path, "$") || isAdvisory(name))
}

// withoutOutranked leaves, of each client's subscribers that have a precedence, the one with the highest. Among equals
// it is always the oldest, so that a topic's messages keep to one backlog, and so to their order.
func (r *routing) withoutOutranked(matched []*subscriber) []*subscriber {
	for i := len(matched) - 1; i >= 0; i-- {
		if s := matched[i]; s.matching.Retired && !slices.ContainsFunc(matched, s.standsInFor) {
			matched = slices.Delete(matched, i, i+1)
		}
	}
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

func (s *subscriber) standsInFor(other *subscriber) bool {
	return other.clientID == s.clientID && other.matching.Precedence != 0 && !other.matching.Retired
}

// Overlaps reports whether the consumer's topic subscription is for a topic, or for some of those of a pattern.
func (c *Consumer) Overlaps(topics destination.Name) bool {
	var tree destination.Tree[bool]
	tree.Add(c.info.Destination, true)
	c.connection.broker.mu.RLock()
	defer c.connection.broker.mu.RUnlock()
	return len(tree.Overlapping(topics)) > 0 && (isPattern(topics) || c.subscriber.mayRead(topics))
}

// StopIfEmpty has the consumer's topic subscription take no more messages, unless it has some, and reports whether it
// did. The subscription is then only fit to be deleted.
func (c *Consumer) StopIfEmpty() bool {
	c.connection.broker.mu.Lock()
	defer c.connection.broker.mu.Unlock()
	empty := c.subscriber.backlog.isEmpty()
	if empty {
		c.subscriber.stop()
	}
	return empty
}

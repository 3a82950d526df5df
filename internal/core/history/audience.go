package history

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/route"
)

// audience is all that a replay to a topic reaches.
type audience struct {
	broker  *broker.Broker
	reached reach
	// had remembers the answers of hasHad.
	had map[destination.Name]bool
}

func newAudience(b *broker.Broker, topic destination.Name) *audience {
	a := &audience{broker: b, had: map[destination.Name]bool{}}
	a.reached.add(b.Rules().Router, topic)
	return a
}

// hasHad reports whether some of the audience may have had a message that has been in some destinations.
func (a *audience) hasHad(names destination.Name) bool {
	had, isKnown := a.had[names]
	if !isKnown {
		had = a.overlaps(a.formerReach(names))
		a.had[names.Clone()] = had
	}
	return had
}

// formerReach includes the topics that feed a queue, since a dead letter records only the queue that it has died in.
func (a *audience) formerReach(names destination.Name) (former reach) {
	router := a.broker.Rules().Router
	members, _ := names.Members() // The zero name has none.
	for _, name := range members {
		former.add(router, name)
		for _, source := range router.Sources(name) {
			former.add(router, source.Topics)
		}
	}
	return former
}

func (a *audience) overlaps(former reach) bool {
	registry := a.broker.RLock()
	defer registry.RUnlock()
	for _, name := range former {
		if d := registry.Destination(name); d != nil && d.Topic != nil {
			for s := range d.Subscriptions.Keys() {
				if a.reached.overlaps(s.Members) {
					return true
				}
			}
		}
	}
	return a.reached.overlaps(former)
}

// reach lists destinations, with all to which composites and mirrors may forward from them. It is a route.Registry.
type reach []destination.Name

func (r *reach) add(router *route.Router, name destination.Name) {
	_, _ = route.Build(router, name, r) // Only a loop fails it, by when the names in that are listed.
}

// Ensure implements route.Registry.
func (r *reach) Ensure(name destination.Name) (destination.Name, error) {
	*r = append(*r, name)
	return name, nil
}

// Overlapping implements route.Registry. A virtual topic stands for its queues.
func (*reach) Overlapping(destination.Name) []destination.Name { return nil }

func (r *reach) overlaps(patterns []destination.Name) bool {
	return slices.ContainsFunc(*r, func(name destination.Name) bool { return broker.Covers(patterns, name) })
}

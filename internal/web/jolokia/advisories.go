package jolokia

import (
	"maps"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// An advisory topic is no destination of the broker's, and its messages are made only for those who listen. So its bean
// is made from its subscribers.

// listAdvisories has the topics that some subscriber names.
func (x *exchange) listAdvisories() (beans []*bean) {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(x.index().byDestination)), func(name destination.Name) bool { return !name.IsAdvisory() })
	slices.SortFunc(names, func(a, b destination.Name) int { return strings.Compare(a.Path, b.Path) })
	for _, name := range names {
		beans = append(beans, x.advisoryBean(name))
	}
	return beans
}

// advisoriesFor finds a topic also while nobody listens to it, since ActiveMQ would have made it.
func (x *exchange) advisoriesFor(name destination.Name) []*bean {
	listed := x.advisories()
	isListed := slices.ContainsFunc(listed, func(b *bean) bool { return encode(b.subject.(*admin.Destination).Name) == name.Path })
	if isListed || name.IsWildcard() || name.Check() != nil || !x.admin.May(admin.See, name) || x.overview().Role != admin.RoleMaster {
		return listed
	}
	return []*bean{x.advisoryBean(name)}
}

// advisoryBean has the messages of the subscribers that name only that topic.
func (x *exchange) advisoryBean(name destination.Name) *bean {
	d := &admin.Destination{Name: name.Path, Kind: "topic", MemoryLimitBytes: x.overview().Memory.LimitBytes}
	for _, b := range x.index().subscribersOf(name) {
		s := b.subject.(*subscriber)
		if s.active {
			d.Consumers++
		}
		if s.name == name {
			d.Enqueued = max(d.Enqueued, s.Enqueued)
			d.Dispatched += s.Dispatched
			d.Dequeued += s.Dequeued
			d.InFlight += s.InFlight
		}
	}
	return x.destinationBean(d)
}

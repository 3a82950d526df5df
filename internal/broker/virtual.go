package broker

import (
	"fmt"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
)

// virtualTopics are the advisories by which bridges learn that a virtual destination is wanted, because something
// that it feeds is.
const virtualTopics = "VirtualDestination.Consumer."

// sources returns the virtual topics and composite destinations that feed any of the names.
func (r *rules) sources(names destination.Name) (found []destination.Name) {
	members, _ := names.Members() // An invalid name has none.
	var wanted destination.Tree[bool]
	for _, name := range members {
		wanted.Add(name, true)
		if feeder := r.router.Feeder(name); feeder != nil {
			found = append(found, feeder.Topics(name))
		}
	}
	for _, composite := range r.Routes.Composites {
		if slices.ContainsFunc(composite.ForwardTo, func(f route.Forward) bool {
			targets, _ := f.To.Members()
			return slices.ContainsFunc(targets, func(name destination.Name) bool { return len(wanted.Covering(name)) > 0 })
		}) {
			found = append(found, composite.Name)
		}
	}
	return distinct(found)
}

// announceVirtual repeats the news of a consumer that has come or gone for each of its sources, under an id for each.
func (b *Broker) announceVirtual(t *queue.Turn, only *subscriber, names destination.Name, subject any) {
	r := b.rules.Load()
	if !r.VirtualDemand {
		return
	}
	for _, source := range r.sources(names) {
		rename := func(id message.ClientID) message.ClientID {
			id.Connection = fmt.Sprint(id.Connection, "-", source)
			return id
		}
		switch s := subject.(type) {
		case info.Consumer:
			virtual := info.Consumer{ID: rename(s.ID), Destination: source, Prefetch: s.Prefetch, Browser: s.Browser, Path: s.Path}
			b.advise(t, only, virtualTopics+about(source, false), virtual, nil)
		case info.ConsumerClosed:
			b.advise(t, only, virtualTopics+about(source, false), info.ConsumerClosed(rename(message.ClientID(s))), nil)
		}
	}
}

// announceVirtualQueue has a queue count as a consumer of itself, for as long as it exists.
func (b *Broker) announceVirtualQueue(t *queue.Turn, only *subscriber, d *target, removed bool) {
	if d.name.Kind != destination.Queue || !b.rules.Load().VirtualDemandOfQueues {
		return
	}
	id := message.ClientID{Connection: b.ownID.Connection, Value: int64(d.backlog.id)}
	if removed {
		b.announceVirtual(t, only, d.name, info.ConsumerClosed(id))
	} else {
		b.announceVirtual(t, only, d.name, info.Consumer{ID: id})
	}
}

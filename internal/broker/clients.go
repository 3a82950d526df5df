package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// ConnectionState describes a connection.
type ConnectionState struct {
	info.Connection
	// Protocol is empty unless the Peer has a method of that name.
	Protocol             string
	Since                time.Time
	Consumers, Producers int
	// Parked counts its sends and commits that wait for a limit.
	Parked int64
}

// Connections describes the connections, in no order.
func (b *Broker) Connections() []ConnectionState {
	b.mu.RLock()
	defer b.mu.RUnlock()
	states := make([]ConnectionState, 0, len(b.connections))
	for _, c := range b.connections {
		state := ConnectionState{Connection: c.info, Since: c.since, Consumers: len(c.consumers), Producers: len(c.producers), Parked: c.parkedWorks.Load()}
		if named, ok := c.peer.(interface{ Protocol() string }); ok {
			state.Protocol = named.Protocol()
		}
		states = append(states, state)
	}
	return states
}

// ConsumerState describes a consumer.
type ConsumerState struct {
	info.Consumer
	Connection info.Connection
	queue.Health
	// Pending and Enqueued are those of its subscription. A queue's consumer has nothing pending of its own.
	Pending, Enqueued int64
}

// Consumers describes the consumers, in no order: those that read a destination, or all if that is zero.
func (b *Broker) Consumers(of destination.Name) []ConsumerState {
	var consumers []*Consumer
	b.mu.RLock()
	for _, c := range b.connections {
		consumers = slices.AppendSeq(consumers, maps.Keys(c.consumers))
	}
	b.mu.RUnlock()
	var states []ConsumerState
	for _, c := range consumers {
		if of.IsZero() || covers(c.members, of) {
			states = append(states, c.state())
		}
	}
	return states
}

// covers reports whether one of some names and patterns stands for a destination.
func covers(members []destination.Name, name destination.Name) bool {
	var patterns destination.Tree[bool]
	for _, member := range members {
		if member == name {
			return true
		}
		if isPattern(member) {
			patterns.Add(member, true)
		}
	}
	return len(patterns.Covering(name)) > 0
}

func (c *Consumer) state() ConsumerState {
	state := ConsumerState{Consumer: c.Info(), Connection: c.connection.info, Health: c.queue.Health()}
	if state.Enqueued = state.Dispatched; c.subscriber != nil {
		counters := &c.subscriber.backlog.queue.Counters
		state.Pending, state.Enqueued = max(counters.Size.Load()-counters.InFlight.Load(), 0), counters.Enqueued.Load()
	}
	return state
}

// ProducerState describes a producer.
type ProducerState struct {
	info.Producer
	Connection info.Connection
	// Blocked is set if its connection has sends to its destination that wait for a limit.
	Blocked bool
}

// Producers describes the producers, in no order: those that name a destination, or all if that is zero.
func (b *Broker) Producers(of destination.Name) (states []ProducerState) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, c := range b.connections {
		for _, p := range c.producers {
			if !of.IsZero() && !lists(p.Destination, of) {
				continue
			}
			c.lanesMu.Lock()
			states = append(states, ProducerState{p, c.info, len(c.lanes[laneKey{destination: p.Destination}]) > 0})
			c.lanesMu.Unlock()
		}
	}
	return states
}

// lists reports whether a name is another, or a composite that has it.
func lists(names, name destination.Name) bool {
	if !names.IsComposite() {
		return names == name
	}
	members, _ := names.Members() // An invalid name lists nothing.
	return slices.Contains(members, name)
}

// SubscriptionState describes a topic subscription.
type SubscriptionState struct {
	ClientID, Name, Selector string
	Topics                   destination.Name
	Durable, Shared, NoLocal bool
	// OfflineSince is in milliseconds since 1970. It means something only if there are no Consumers.
	OfflineSince int64
	Figures
}

// Subscriptions describes the durable subscriptions, in no order: those that collect from a topic, or all if that is zero.
func (b *Broker) Subscriptions(of destination.Name) (states []SubscriptionState) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, s := range b.durables {
		if s.durable() && (of.IsZero() || covers(s.members, of)) {
			states = append(states, s.state())
		}
	}
	return states
}

// state needs the registry's lock.
func (s *subscriber) state() SubscriptionState {
	state := SubscriptionState{ClientID: s.key.clientID, Name: s.key.name, Selector: s.filter.Selector.String(), Topics: s.names,
		Durable: s.durable(), Shared: s.shared, NoLocal: s.noLocal, OfflineSince: s.offlineSince}
	state.add(&s.backlog.queue.Counters)
	state.Consumers = int64(s.consumers)
	return state
}

package inspect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// ConnectionState describes a connection.
type ConnectionState struct {
	info.Connection
	// Protocol is empty unless the connection's broker.Peer has a method of that name.
	Protocol string
	// Connector is the name of the one that it came in by, if any.
	Connector string
	// Bridge is set if it is another broker's.
	Bridge               bool
	Since                time.Time
	Consumers, Producers int
	// Parked counts its sends and commits that wait for a limit.
	Parked int64
	// Transactions counts those that are open, of which the first began at TransactionsSince.
	Transactions      int
	TransactionsSince time.Time
	// Unwritten counts the frames that wait for its socket. It is Congested while they are so many that dispatch pauses.
	Unwritten int
	Congested bool
	// FailsOver is set if the client reconnects by itself, and Manageable if it heeds the broker's commands.
	FailsOver, Manageable bool
}

// Connections describes the connections, in no order.
func (in *Inspector) Connections() (states []ConnectionState) {
	r := in.broker.RLock()
	connections := slices.Collect(r.Connections())
	for _, c := range connections {
		states = append(states, ConnectionState{
			Connection: c.Info, Bridge: c.IsBridge(), Since: c.Since, Consumers: c.Consumers.Len(), Producers: len(c.Producers), Parked: c.Blocked.Count(),
		})
	}
	r.RUnlock()
	for i, c := range connections {
		states[i].addPeer(c.Peer)
		client, _ := c.Transactions.(*txn.Client)
		states[i].Transactions, states[i].TransactionsSince = client.Open()
	}
	return states
}

// addPeer adds what only some protocols can tell.
func (s *ConnectionState) addPeer(peer broker.Peer) {
	if named, ok := peer.(interface{ Protocol() string }); ok {
		s.Protocol = named.Protocol()
	}
	if accepted, ok := peer.(interface{ ListenerName() string }); ok {
		s.Connector = accepted.ListenerName()
	}
	if writer, ok := peer.(interface{ Unwritten() (int, bool) }); ok {
		s.Unwritten, s.Congested = writer.Unwritten()
	}
	if client, ok := peer.(interface{ Abilities() (bool, bool) }); ok {
		s.FailsOver, s.Manageable = client.Abilities()
	}
}

// ConsumerState describes a consumer.
type ConsumerState struct {
	info.Consumer
	Connection info.Connection
	queue.Health
	// Pending and Enqueued are those of its subscription. A queue's consumer has nothing pending of its own.
	Pending, Enqueued int64
	// Evicted counts what its subscription has lost to MaxPending, which is -1 if there is no such limit.
	Evicted    int64
	MaxPending int
}

// Consumers describes the consumers, in no order: those that read a destination, or all if that is zero.
func (in *Inspector) Consumers(of destination.Name) (states []ConsumerState) {
	r := in.broker.RLock()
	consumers := r.Consumers()
	r.RUnlock()
	for _, c := range consumers {
		if of.IsZero() || broker.Covers(c.Members, of) {
			states = append(states, consumerState(c))
		}
	}
	return states
}

func consumerState(c *broker.Consumer) ConsumerState {
	state := ConsumerState{Consumer: c.Info(), Connection: c.Connection.Info, Health: c.Queue.Health(), MaxPending: -1}
	state.Enqueued = state.Dispatched
	if c.Subscription != nil {
		counters := &c.Subscription.Backlog.Queue.Counters
		state.Pending, state.Enqueued = max(counters.Size.Load()-counters.InFlight.Load(), 0), counters.Enqueued.Load()
		state.Evicted, state.MaxPending = counters.Evicted.Load(), c.Subscription.PendingLimit
	}
	return state
}

// ProducerState describes a producer.
type ProducerState struct {
	info.Producer
	Connection info.Connection
	// BlockedOn has the destinations for which its connection has sends that wait for a limit. An anonymous producer has
	// all those that no other producer of the connection names.
	BlockedOn []destination.Name
	flow.Statistics
}

// Producers describes the producers, in no order: those that name a destination or are blocked on it, or all if that is zero.
func (in *Inspector) Producers(of destination.Name) (states []ProducerState) {
	r := in.broker.RLock()
	defer r.RUnlock()
	for c := range r.Connections() {
		for _, p := range producersOf(c) {
			members, _ := p.Destination.Members() // An anonymous producer has none.
			if of.IsZero() || slices.Contains(members, of) || slices.Contains(p.BlockedOn, of) {
				states = append(states, p)
			}
		}
	}
	return states
}

// producersOf makes up an anonymous producer for blocked sends that are no announced one's, as MQTT's are.
func producersOf(c *broker.Connection) (states []ProducerState) {
	blocked := map[destination.Name]bool{}
	c.Blocked.Each(func(key flow.Key, l *quota.Limit, _ int) { blocked[cmp.Or(key.Destination, l.Destination)] = true })
	unnamed := maps.Clone(blocked)
	var anonymous []*broker.Producer
	for _, p := range c.Producers {
		if p.Destination.IsZero() {
			anonymous = append(anonymous, p)
			continue
		}
		state := ProducerState{Producer: p.Producer, Connection: c.Info, Statistics: p.Statistics()}
		if blocked[p.Destination] {
			state.BlockedOn = []destination.Name{p.Destination}
			delete(unnamed, p.Destination)
		}
		states = append(states, state)
	}
	if len(anonymous) == 0 && len(unnamed) > 0 {
		anonymous = []*broker.Producer{{Producer: info.Producer{ID: message.ClientID{Connection: c.Info.ID}}}}
	}
	for _, p := range anonymous {
		states = append(states, ProducerState{p.Producer, c.Info, slices.Collect(maps.Keys(unnamed)), p.Statistics()})
	}
	return states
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
func (in *Inspector) Subscriptions(of destination.Name) (states []SubscriptionState) {
	r := in.broker.RLock()
	defer r.RUnlock()
	for s := range r.Durables() {
		if of.IsZero() || broker.Covers(s.Members, of) {
			states = append(states, subscriptionState(s))
		}
	}
	return states
}

// subscriptionState needs the registry's lock.
func subscriptionState(s *broker.Subscription) SubscriptionState {
	state := SubscriptionState{
		ClientID: s.Key.ClientID, Name: s.Key.Name, Selector: s.Filter().Selector.String(), Topics: s.Topics,
		Durable: s.Key.IsDurable(), Shared: s.Shared, NoLocal: s.NoLocal, OfflineSince: s.OfflineSince,
	}
	state.add(&s.Backlog.Queue.Counters)
	state.Consumers, state.Cached = int64(s.Consumers), int64(s.Backlog.Queue.Status().Cached)
	return state
}

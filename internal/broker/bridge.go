package broker

import (
	"strconv"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// This file has what the connection of a bridge to another broker can do that a client's cannot. Its rights are those
// of its login.

// Way is where the consumers of a bridge lead.
type Way struct {
	queue.BridgeFilter
	// Permits reports whether a destination's messages may cross. It is called under locks.
	Permits func(destination.Name) bool
}

// IsAdvisory reports whether a name is that of an advisory topic.
func IsAdvisory(name destination.Name) bool { return isAdvisory(name) }

// Replay returns a queue's policy on messages that would go back to a broker.
func (b *Broker) Replay(name destination.Name) queue.Replay {
	return b.rules.Load().policy(name).Dispatch.Replay
}

func (c *Connection) isBridge() bool { return c.bridge != "" }

// AdministersQueues reports whether the login may make and delete any queue. Any goroutine may call it.
func (c *Connection) AdministersQueues() bool {
	return c.broker.allows(c.principal, security.Admin, destination.Name{Kind: destination.Queue, Path: ">"})
}

// AnnounceBridge publishes that the connection forwards to another broker, until it closes.
func (c *Connection) AnnounceBridge(t *queue.Turn, bridge info.Bridge) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.announced = &bridge
	c.announceBridge(t, nil, true)
}

// announceBridge does nothing before AnnounceBridge. The registry is locked.
func (c *Connection) announceBridge(t *queue.Turn, only *subscriber, started bool) {
	if c.announced == nil {
		return
	}
	c.broker.advise(t, only, bridgeTopic, *c.announced, func() message.Map {
		properties := message.Map{{Name: "started", Value: started}}
		if started {
			properties = properties.With("createdByDuplex", c.announced.Accepted).With("remoteIp", c.info.Address)
		}
		return properties
	})
}

// Forward opens a consumer on behalf of those that described.Path leads to. Of a connection's consumers that match a
// topic's message only one gets it, and a durable one if there is any.
//
// A durable subscription collects without the way while it is closed, so the sink has to apply that again.
func (c *Connection) Forward(t *queue.Turn, described info.Consumer, way *Way, sink queue.Sink) (*Consumer, error) {
	described.NoDefaultRecovery = true
	consumer, err := c.newConsumer(described)
	if err != nil {
		return nil, err
	}
	consumer.way, consumer.filter.Bridge, consumer.info.Prefetch = way, &way.BridgeFilter, max(consumer.info.Prefetch, 1)
	return c.open(t, consumer, sink)
}

// share has a bridge's topic subscription divide messages with its others. That is not stored: a subscription that is
// closed must keep none from those that are open. The registry is locked for writing.
func (c *Consumer) share(retired bool) {
	c.subscriber.matching = info.Matching{Precedence: 1, Retired: retired}
	if c.subscriber.durable() {
		c.subscriber.matching.Precedence++
	}
}

// Retire has a bridge's consumer take no more, or undoes that. For a topic it still gets what it has collected, and
// what it keeps from the bridge's other consumers.
func (c *Consumer) Retire(t *queue.Turn, retired bool) {
	c.connection.broker.mu.Lock()
	defer c.connection.broker.mu.Unlock()
	switch {
	case c.subscriber != nil:
		c.share(retired)
	case retired:
		c.queue.SetPrefetch(t, 0)
	default:
		c.queue.SetPrefetch(t, int(c.info.Prefetch))
	}
}

// Reroute announces a bridge's consumer under a new id, as standing for another that is reached by another path.
// The old id ends only afterwards, so that the brokers beyond see no gap in the demand.
func (c *Consumer) Reroute(t *queue.Turn, id, origin message.ClientID, path message.Path) {
	b := c.connection.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	old := c.info.ID
	c.infoMu.Lock()
	c.info.ID, c.info.Origin, c.info.Path = id, origin, path
	c.infoMu.Unlock()
	b.announceConsumer(t, nil, c.info.Destination, c.info)
	b.announceConsumer(t, nil, c.info.Destination, info.ConsumerClosed(old))
}

// Withhold claims a message in flight, so that it goes to no other consumer when this one closes. The caller must
// discard or return it. It returns nil if the message is not in flight.
func (c *Consumer) Withhold(t *queue.Turn, mark queue.Tag) *queue.Delivery {
	if deliveries, _ := c.queue.Claim(t, queue.One(mark), nil); len(deliveries) > 0 {
		return deliveries[0]
	}
	return nil
}

// Mirror makes a temporary destination that stands for one which the path leads to, or takes it over from another
// bridge. It never touches that of a client.
func (c *Connection) Mirror(t *queue.Turn, name destination.Name, path message.Path) error {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	d := b.destinations[name]
	if d == nil {
		_, err := b.createAt(t, name.Clone(), c, path)
		return err
	}
	if !d.owner.isBridge() {
		return fail(security.ErrDenied, "The temporary destination %s belongs to a client of this broker", name)
	}
	if err := c.authorize(security.Admin, name); err != nil {
		return err
	}
	delete(d.owner.temporaries, d)
	d.owner, d.path, c.temporaries[d] = c, path, struct{}{}
	b.announceDestination(t, nil, d, false)
	return nil
}

// HasTemporary reports whether a temporary destination exists here, be it a client's or a mirror.
func (b *Broker) HasTemporary(name destination.Name) bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.destinations[name] != nil
}

// Unmirror undoes Mirror, unless the destination has been taken over.
func (c *Connection) Unmirror(t *queue.Turn, name destination.Name) {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if d := b.destinations[name]; d != nil && d.owner == c {
		b.remove(t, d)
	}
}

// Durables describes the durable subscriptions whose consumers' advisories the connection may read. One that is open is
// described by its consumer.
func (c *Connection) Durables() (all []info.Consumer) {
	b := c.broker
	b.mu.RLock()
	defer b.mu.RUnlock()
	open := map[*subscriber]info.Consumer{}
	for _, consumer := range b.allConsumers() {
		open[consumer.subscriber] = consumer.info
	}
	for key, s := range b.durables {
		if !s.durable() || key.clientID != c.info.ClientID && c.mayNotRead(advisoryName(consumerTopics+about(s.names, false))) {
			continue
		}
		described, found := open[s]
		if !found {
			described = info.Consumer{Destination: s.names, Selector: s.filter.Selector.String(),
				ID: message.ClientID{Connection: b.ownID.Connection, Value: int64(s.backlog.id)}}
		}
		described.ClientID, described.Subscription = key.clientID, key.name
		all = append(all, described)
	}
	return all
}

// arrivalID is what the audits know a message by that came over a bridge. Its own id is not enough: copies in other
// destinations have the same, and it may come back to a queue, which it then does by a longer path. The login is part
// of it, so that nobody can have what another sends dropped as a duplicate.
func (c *Connection) arrivalID(m *message.Message) message.ID {
	text := append(make([]byte, 0, 256), c.user()...)
	if !m.Destination.Kind.IsTopic() {
		text = strconv.AppendInt(append(text, 0), int64(m.Path.Hops()), 10)
	}
	origin := OriginOf(m)
	if m.Destination.Kind.IsTopic() && origin.Subscription == "" {
		origin.Destination = destination.Name{}
	}
	text = append(text, 0, byte('0'+m.Destination.Kind))
	for _, part := range [...]string{m.Destination.Path, origin.Destination.Path, origin.ClientID, origin.Subscription} {
		text = append(append(text, part...), 0)
	}
	if !origin.Destination.IsZero() {
		text = strconv.AppendInt(text, m.Property(retriesProperty).Integer, 10)
	}
	if !m.OriginalDestination.IsZero() {
		text = append(text, m.Property(copyProperty).String...)
	}
	id := m.ID
	id.Producer.Connection = string(append(append(text, 0), id.Producer.Connection...))
	return id
}

// auditUnstored marks the parcels from a bridge that have come before, where no store can tell. The sequencer is locked.
func (ch *change) auditUnstored() {
	arrivals := &ch.broker.arrivals
	for i := range ch.parcels {
		p := &ch.parcels[i]
		p.repeated = p.add < 0 && arrivals.Contains(p.origin)
	}
	for i := range ch.parcels {
		if p := &ch.parcels[i]; p.add < 0 {
			arrivals.Add(p.origin)
		}
	}
}

package broker

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// This file has what the connection of a bridge to another broker can do that a client's cannot. Its rights are those
// of its login.

// Forwarding is which messages a bridge's consumers may take.
type Forwarding struct {
	queue.BridgeFilter
	// Permits reports whether a destination's messages may cross. It is called under locks.
	Permits func(destination.Name) bool
}

// AnnounceBridge publishes that the connection forwards to another broker, until it closes.
func (c *Connection) AnnounceBridge(t *queue.Turn, bridge info.Bridge) {
	r := c.broker.Lock()
	defer r.Unlock()
	c.Bridge = &bridge
	r.emit(t, Event{Kind: BridgeStarted, Connection: c})
}

// Forward opens a consumer on behalf of those that described.Path leads to. Of a connection's consumers that match a
// topic's message only one gets it, and a durable one if there is any.
//
// A durable subscription collects without the filter while it is closed, so the sink has to apply that again.
func (c *Connection) Forward(t *queue.Turn, described info.Consumer, forwarding *Forwarding, sink queue.Sink) (*Consumer, error) {
	described.NoDefaultRecovery = true
	consumer, err := c.newConsumer(described)
	if err != nil {
		return nil, err
	}
	consumer.Forwarding, consumer.Filter.Bridge = forwarding, &forwarding.BridgeFilter
	consumer.info.Prefetch = max(consumer.info.Prefetch, 1)
	return consumer.open(t, sink)
}

// shareWithinBridge makes a subscription divide messages with the bridge's others. That is not stored: a subscription
// that is closed must keep none from those that are open.
func (r *Registry) shareWithinBridge(s *Subscription, retired bool) {
	matching := info.Matching{Precedence: 1, Retired: retired}
	if s.Key.IsDurable() {
		matching.Precedence++
	}
	edited := *s.binding
	edited.Matching = matching
	r.setBinding(s, edited)
}

// Retire makes a bridge's consumer take no more, or undoes that. For a topic it still gets what it has collected, and
// what it keeps from the bridge's other consumers.
func (c *Consumer) Retire(t *queue.Turn, retired bool) {
	r := c.Connection.broker.Lock()
	defer r.Unlock()
	switch {
	case c.Subscription != nil:
		r.shareWithinBridge(c.Subscription, retired)
	case retired:
		c.Queue.SetPrefetch(t, 0)
	default:
		c.Queue.SetPrefetch(t, int(c.info.Prefetch))
	}
}

// Reroute announces a bridge's consumer under a new id, as standing for another that is reached by another path.
func (c *Consumer) Reroute(t *queue.Turn, id, origin message.ClientID, path message.Path) {
	r := c.Connection.broker.Lock()
	defer r.Unlock()
	c.infoMu.Lock()
	former := c.info.ID
	c.info.ID, c.info.Origin, c.info.Path = id, origin, path
	c.infoMu.Unlock()
	r.emit(t, Event{Kind: ConsumerRerouted, Consumer: c, FormerID: former})
}

// Mirror makes a temporary destination that stands for one which the path leads to, or takes it over from another
// bridge. It never touches that of a client.
func (c *Connection) Mirror(t *queue.Turn, name destination.Name, path message.Path) error {
	r := c.broker.Lock()
	defer r.Unlock()
	d := r.Destination(name)
	if d == nil {
		_, err := r.create(t, name, c, path)
		return err
	}
	if !d.Owner.IsBridge() {
		return c.Deny("admin", name.String(), "The temporary destination %s belongs to a client of this broker", name)
	}
	if err := c.Authorize(security.Admin, name); err != nil {
		return err
	}
	delete(d.Owner.temporaries, d)
	d.Owner, d.Path = c, path
	c.own(d)
	r.emit(t, Event{Kind: DestinationMoved, Destination: d})
	return nil
}

// Unmirror undoes Mirror, unless the destination has been taken over.
func (c *Connection) Unmirror(t *queue.Turn, name destination.Name) {
	r := c.broker.Lock()
	defer r.Unlock()
	if d := r.Destination(name); d != nil && d.Owner == c {
		r.Remove(t, d)
	}
}

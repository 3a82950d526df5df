package network

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// subscriptionKey is what demands have in common that share a subscription.
type subscriptionKey struct {
	name    destination.Name
	durable bool
	// only is set if a consumer has the subscription to itself.
	only message.ClientID
}

// subscription is a local consumer, which serves some demands. Without any it is retired, and closes once the peer
// has answered for all that it was given: a message that went back to its queue before could arrive twice.
type subscription struct {
	bridge   *bridge
	key      subscriptionKey
	consumer *broker.Consumer

	// These are guarded by the network. lead is the demand whose path the consumer is announced with.
	demands map[*demand]struct{}
	lead    *demand

	pace    pace
	retired atomic.Bool
	// unconfirmed counts the messages that the peer has not confirmed, and refusals those among them that it has refused.
	unconfirmed, refusals atomic.Int64
}

func (b *bridge) nextConsumerID() message.ClientID {
	b.lastConsumer++
	return message.ClientID{Connection: b.id, Session: 2, Value: b.lastConsumer}
}

// serve gives a demand its subscription, and reports whether the broker has allowed that. The network is locked.
func (b *bridge) serve(t *queue.Turn, d *demand) bool {
	name := d.wanted.Destination
	key := subscriptionKey{name: name, durable: d.wanted.Subscription != ""}
	shared := b.terms.Conduit && (name.Kind != destination.Queue || d.wanted.Path.Hops() == 1 || b.terms.ConduitBridges)
	if !shared && !key.durable {
		key.only = d.key.consumer
	}
	var err error
	if name.Kind.IsTemporary() {
		err = b.local.Mirror(t, name, d.wanted.Path)
	}
	s := b.subscriptions[key]
	if s == nil && err == nil {
		s, err = b.subscribe(t, key, d)
	}
	if err != nil {
		b.network.failLocked(b.route, local, fmt.Errorf("cannot forward %s: %w", name, err))
		return false
	}
	s.demands[d], d.served = struct{}{}, s
	if s.retired.Swap(false) {
		s.consumer.Retire(t, false)
	}
	if _, stays := s.demands[s.lead]; !stays || d.distance() < s.lead.distance() {
		s.follow(t, d)
	}
	return true
}

func (b *bridge) subscribe(t *queue.Turn, key subscriptionKey, d *demand) (_ *subscription, err error) {
	described := d.wanted
	described.ID, described.Prefetch = b.nextConsumerID(), b.terms.Prefetch
	if key.name.Kind == destination.Queue && key.name.IsPattern() {
		described.Prefetch = min(described.Prefetch, math.MaxInt32/patternWindows) * patternWindows
	}
	if key.only.Connection == "" || b.terms.Conduit {
		described.Selector = ""
	}
	if priority := b.terms.PriorityBase; b.terms.DecreasePriority {
		if hops := described.Path.Hops(); hops > 1 {
			priority -= hops + 1
		}
		described.Priority = int8(min(max(priority, math.MinInt8), math.MaxInt8))
	}
	s := &subscription{bridge: b, key: key, demands: map[*demand]struct{}{}, lead: d}
	s.pace.Rate = b.network.broker.Rules().Policy(key.name).BridgeRate
	// Dispatch may begin at once, and the answer come on another goroutine. That reads the consumer under this lock.
	b.opening.Lock()
	defer b.opening.Unlock()
	if s.consumer, err = b.local.Forward(t, described, &b.forwarding, s); err != nil {
		return nil, err
	}
	b.subscriptions[key] = s
	return s, nil
}

// core returns the consumer, to whoever does not hold the network's lock.
func (s *subscription) core() *broker.Consumer {
	s.bridge.opening.Lock()
	defer s.bridge.opening.Unlock()
	return s.consumer
}

// follow makes a demand the lead. The brokers beyond have to hear of a new path: by an old one, the subscriptions of a
// ring would keep each other open after the last consumer has gone.
func (s *subscription) follow(t *queue.Turn, d *demand) {
	if old := s.lead.wanted; old.Path != d.wanted.Path || old.Origin != d.wanted.Origin && s.bridge.terms.ConsumerTTL != 1 {
		s.consumer.Reroute(t, s.bridge.nextConsumerID(), d.wanted.Origin, d.wanted.Path)
	}
	s.lead = d
}

// unserve undoes serve. The network is locked.
func (b *bridge) unserve(t *queue.Turn, d *demand) {
	s := d.served
	if s == nil {
		return
	}
	d.served = nil
	delete(s.demands, d)
	switch {
	case len(s.demands) == 0 && s.key.name.Kind.IsTemporary():
		b.close(t, s)
		b.local.Unmirror(t, s.key.name)
	case len(s.demands) == 0:
		s.consumer.Retire(t, true)
		s.retired.Store(true)
		b.closeIfDone(t, s)
	case s.lead == d:
		s.follow(t, s.nearest())
	}
}

func (s *subscription) nearest() (best *demand) {
	for d := range s.demands {
		if best == nil || d.distance() < best.distance() {
			best = d
			if d.distance() == 1 {
				break
			}
		}
	}
	return best
}

// closeIfDone closes a retired subscription that waits for nothing. The network is locked.
func (b *bridge) closeIfDone(t *queue.Turn, s *subscription) {
	if b.subscriptions[s.key] == s && s.retired.Load() && s.unconfirmed.Load() == s.refusals.Load() &&
		(s.key.name.Kind == destination.Queue || s.refusals.Load() > 0 || s.consumer.StopIfEmpty()) {
		b.close(t, s)
	}
}

func (b *bridge) close(t *queue.Turn, s *subscription) {
	delete(b.subscriptions, s.key)
	b.dropRefused(t, s)
	s.consumer.Close(t, queue.Delivered{})
	if s.key.durable {
		b.unsubscribe(t, s.key.name)
	}
}

func (b *bridge) unsubscribe(t *queue.Turn, topics destination.Name) {
	if err := b.local.Unsubscribe(t, b.durableName(topics), info.Sharing{}); err != nil {
		b.network.failLocked(b.route, local, fmt.Errorf("cannot delete the subscription to %s: %w", topics, err))
	}
}

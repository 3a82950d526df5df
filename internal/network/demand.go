package network

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// maxDemands bounds the consumers that one peer may tell of.
const maxDemands = 1 << 18

// maxRivals bounds the ways to one consumer that are compared, and so the time of an election. Any more are all served.
const maxRivals = 64

// demandState is guarded by the network, as is all in this file.
type demandState struct {
	demands       map[demandKey][]*demand
	subscriptions map[subscriptionKey]*subscription
	// lastConsumer numbers the local consumers.
	lastConsumer int64
}

// demandKey is what the peer names a demand by when it ends. One of its groups of fields is set.
type demandKey struct {
	consumer               message.ClientID
	clientID, subscription string
	// name is that of a temporary destination, or of one that is static or kept.
	name destination.Name
	// kept is set for a stored subscription, which stands for durable subscribers that the peer has not told of.
	kept bool
}

// demand is a reason to forward one destination or pattern.
type demand struct {
	bridge *bridge
	key    demandKey
	// wanted has the path as seen from here. Its Subscription is set if the demand is durable.
	wanted info.Consumer
	// served is nil while a rival is served in its place, or if the broker has refused it.
	served *subscription
	// hearsay is set if the path is longer than it says.
	hearsay bool
}

// rivalry is what demands share if several bridges lead to one consumer, or to one temporary destination.
type rivalry struct {
	origin message.ClientID
	name   destination.Name
}

// rivalry reports whether only the shortest way is to be served.
func (d *demand) rivalry() (rivalry, bool) {
	name, terms := d.wanted.Destination, d.bridge.terms
	if name.Kind.IsTemporary() {
		return rivalry{name: name}, true
	}
	return rivalry{d.wanted.Origin, name}, d.wanted.Subscription == "" &&
		(name.Kind == destination.Queue && terms.SuppressQueues || name.Kind == destination.Topic && terms.SuppressTopics)
}

// distance orders demands by how good a way they are.
func (d *demand) distance() int {
	if d.key.kept || d.hearsay {
		return math.MaxInt
	}
	return d.wanted.Path.Hops()
}

// follow applies the subject of an advisory.
func (b *bridge) follow(t *queue.Turn, subject any) error {
	switch s := subject.(type) {
	case info.Consumer:
		// A temporary destination is demand by itself, so that replies need not wait for the news of a consumer.
		if !s.Browser && !s.Destination.Kind.IsTemporary() {
			b.want(t, keyOf(s), s)
		}
	case info.ConsumerClosed:
		b.replace(t, demandKey{consumer: message.ClientID(s)}, nil)
	case info.Unsubscribed:
		b.replace(t, demandKey{clientID: s.ClientID, subscription: s.Subscription}, nil)
	case info.Destination:
		if s.Removed && s.Name.Kind.IsTemporary() {
			b.replace(t, demandKey{name: s.Name}, nil)
		} else if s.Name.Kind.IsTemporary() && !s.Name.IsComposite() {
			b.mirror(t, s)
		}
	}
	return b.checkDemands()
}

func (b *bridge) checkDemands() error {
	if len(b.demands) > maxDemands {
		return fmt.Errorf("the peer has told of more than %d consumers", maxDemands)
	}
	return nil
}

// mirror records a temporary destination of the peer. ActiveMQ announces its own mirrors without their path, and only
// the connection tells them from the real ones. Such a one may be the echo of what this broker has, so it counts only
// if it is news.
func (b *bridge) mirror(t *queue.Turn, announced info.Destination) {
	name := announced.Name
	hearsay := announced.Path == "" && !strings.HasPrefix(name.Path, announced.Connection+":")
	if hearsay && b.network.broker.Lookup(name) != nil {
		return
	}
	key := demandKey{name: name}
	demands := b.demandsOf(key, info.Consumer{Destination: name, Path: announced.Path})
	for _, d := range demands {
		d.hearsay = hearsay
	}
	b.replace(t, key, demands)
}

func keyOf(c info.Consumer) demandKey {
	if c.Subscription != "" {
		return demandKey{clientID: c.ClientID, subscription: c.Subscription}
	}
	return demandKey{consumer: c.ID}
}

// want records a consumer of the peer, in place of what the key stood for.
func (b *bridge) want(t *queue.Turn, key demandKey, c info.Consumer) {
	b.replace(t, key, b.demandsOf(key, c))
}

// demandsOf returns what the terms allow of a consumer. The TTL is for what the peer tells, not for what stands here.
func (b *bridge) demandsOf(key demandKey, c info.Consumer) (demands []*demand) {
	members, _ := c.Destination.Members() // An invalid name has none.
	heard := key.name == c.Destination && !key.name.Kind.IsTemporary() ||
		c.Path.Within(b.terms.ConsumerTTL) && !c.Path.Contains(b.network.broker.ID())
	for _, name := range members {
		if !heard || name.Kind != c.Destination.Kind || !b.lists.permits(name) {
			continue
		}
		wanted := info.Consumer{Destination: name, Selector: c.Selector, Priority: c.Priority,
			Path: c.Path.Then(b.other.ID), Origin: cmp.Or(c.Origin, c.ID)}
		if wanted.Origin.Connection == "" {
			wanted.Origin = b.nextConsumerID()
		}
		if name.Kind == destination.Topic && (c.Subscription != "" || b.lists.forcesDurable(name)) {
			wanted.Subscription = b.durableName(name)
		}
		demands = append(demands, &demand{bridge: b, key: key, wanted: wanted})
	}
	return demands
}

// replace sets the demands of a key. The new ones come first, so that a subscription which they share stays.
func (b *bridge) replace(t *queue.Turn, key demandKey, demands []*demand) {
	n, old := b.network, b.demands[key]
	if b.demands[key] = demands; demands == nil {
		delete(b.demands, key)
	}
	for _, d := range demands {
		if r, exclusive := d.rivalry(); exclusive && len(n.rivals[r]) < maxRivals {
			n.rivals[r] = append(n.rivals[r], d)
			n.elect(t, r)
		} else {
			b.serve(t, d)
		}
	}
	for _, d := range old {
		s := d.served
		if n.withdraw(t, d); s != nil && s.key.durable && len(s.demands) == 1 && !key.kept {
			b.replace(t, demandKey{name: s.key.name, kept: true}, nil)
		}
	}
}

func (n *Network) withdraw(t *queue.Turn, d *demand) {
	if r, exclusive := d.rivalry(); exclusive {
		n.rivals[r] = slices.DeleteFunc(n.rivals[r], func(other *demand) bool { return other == d })
		n.elect(t, r)
	}
	d.bridge.unserve(t, d)
}

// elect serves the rival with the shortest path that the broker allows, and of equals the oldest.
func (n *Network) elect(t *queue.Turn, r rivalry) {
	rivals := n.rivals[r]
	if len(rivals) == 0 {
		delete(n.rivals, r)
	}
	slices.SortStableFunc(rivals, func(x, y *demand) int { return cmp.Compare(x.distance(), y.distance()) })
	elected := false
	for _, d := range rivals {
		if elected {
			d.bridge.unserve(t, d)
		} else {
			elected = d.served != nil || d.bridge.serve(t, d)
		}
	}
}

// openStanding opens the subscriptions that need no news from the peer.
func (b *bridge) openStanding(t *queue.Turn) {
	b.reopenDurables(t)
	for _, entry := range b.terms.Static {
		if !entry.Kind.IsTemporary() {
			b.want(t, demandKey{name: entry.Name}, info.Consumer{Destination: entry.Name})
		}
	}
}

// closeDemand hands the bridge's demand to its rivals. Its durable subscriptions stay, unless they were about to go.
func (b *bridge) closeDemand(t *queue.Turn) {
	n := b.network
	for _, s := range b.subscriptions {
		if len(s.demands) == 0 {
			b.close(t, s)
		}
	}
	var contested []rivalry
	for _, demands := range b.demands {
		for _, d := range demands {
			if r, exclusive := d.rivalry(); exclusive {
				n.rivals[r] = slices.DeleteFunc(n.rivals[r], func(other *demand) bool { return other == d })
				contested = append(contested, r)
			}
		}
	}
	for _, r := range contested {
		n.elect(t, r)
	}
	b.demands, b.subscriptions = nil, nil
}

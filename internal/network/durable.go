package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/advisory"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// durablePrefix starts the name of each durable subscription of a bridge.
const durablePrefix = "NC-DS_"

func (b *bridge) durableName(topics destination.Name) string {
	return durablePrefix + b.network.broker.Name() + "_" + topics.Path
}

// collectsFor reports whether a durable subscription is that of a bridge to the named broker.
func (b *bridge) collectsFor(c info.Consumer, name string) bool {
	gap := b.terms.Separator
	return strings.HasPrefix(c.Subscription, durablePrefix) && strings.Contains(c.ClientID, gap+name+gap+"inbound"+gap)
}

// reopenDurables opens the subscriptions that earlier bridges to this peer have left. The network is locked.
func (b *bridge) reopenDurables(t *queue.Turn) {
	for _, c := range advisory.Durables(b.local.Connection) {
		switch name := c.Destination; {
		case c.ClientID != b.localClientID() || c.Subscription != b.durableName(name) || b.terms.DynamicOnly:
		case b.lists.permits(name):
			b.want(t, demandKey{name: name, kept: true}, info.Consumer{Destination: name, Subscription: c.Subscription})
		case b.terms.SyncDurables:
			b.unsubscribe(t, name)
		}
	}
}

// listDurables tells the peer of this broker's durable subscriptions. The peer deletes its own for those that are
// missing, so it gets the whole list or none.
func (b *bridge) listDurables(t *queue.Turn) {
	own := b.network.broker
	durables := slices.DeleteFunc(advisory.Durables(cmp.Or(b.local, b.Connection()).Connection), func(c info.Consumer) bool { return b.collectsFor(c, b.other.Name) })
	if len(durables) > wire.MaxSubscriptions {
		b.network.fail(b.route, local, fmt.Errorf("syncDurableSubs can list only %d subscriptions, and there are %d", wire.MaxSubscriptions, len(durables)))
		return
	}
	b.Post(t, &wire.BrokerSubscriptionInfo{BrokerID: own.ID(), Name: own.Name(), Subscriptions: durables})
}

// synchronise follows the peer's list of its durable subscriptions. ActiveMQ lists only those of the included
// destinations, so only for those does a missing one mean that it has gone. The network is locked.
func (b *bridge) synchronise(t *queue.Turn) {
	listed := b.listed
	if b.listed = nil; listed == nil || !b.terms.SyncDurables || b.terms.DynamicOnly {
		return
	}
	for _, c := range listed.Subscriptions {
		// A bridge's subscription that is closed has no path, though its subscribers are at least one broker farther.
		tooFar := strings.HasPrefix(c.Subscription, durablePrefix) && b.terms.ConsumerTTL == 1
		if key := keyOf(c); c.Subscription != "" && b.demands[key] == nil && !tooFar && !b.collectsFor(c, b.network.broker.Name()) {
			b.want(t, key, c)
		}
		if err := b.checkDemands(); err != nil {
			b.Close(err)
			return
		}
	}
	for key := range b.demands {
		// Consumers that are forced to be durable may not have been told of yet.
		if key.kept && len(b.lists.included.Covering(key.name)) > 0 && !b.lists.forcesDurable(key.name) {
			b.replace(t, key, nil)
		}
	}
}

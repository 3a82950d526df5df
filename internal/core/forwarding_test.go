package core

import (
	"slices"
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/core/advisory"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

func (c *client) forward(described info.Consumer) *receiver {
	r := &receiver{client: c}
	way := &broker.Forwarding{BridgeFilter: queue.BridgeFilter{Peer: "peer", MaxHops: -1}, Permits: func(destination.Name) bool { return true }}
	var err error
	r.Consumer, err = c.Forward(&c.turn, described, way, r)
	must(c.rig.tb, err)
	c.rest()
	return r
}

func TestABridgeIsAnnouncedUntilItCloses(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		bridge := r.connectBridge()
		bridge.AnnounceBridge(&bridge.turn, info.Bridge{ID: "peer", Name: "other"})
		bridge.rest()
		watcher := r.connect("ann").watch("NetworkBridge")
		bridge.disconnect()
		synctest.Wait()
		sameList[any](t, "started", watcher.valuesOf("started"), true, false)
	})
}

func TestABridgeGetsATopicsMessageOnceAndPrefersItsDurableSubscription(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bridge := r.connect("ann"), r.connectBridge()
		plain, durable := bridge.forward(info.Consumer{Destination: named("topic://t"), Prefetch: 10}), bridge.forward(durableOn("t", "s"))
		c.send(1, "topic://t")
		sameList(t, "durable", durable.drain(), 1)
		sameList(t, "plain", plain.drain())
		c.subscribe(durableOn("u", "offline")).leave()
		var names []string
		for _, each := range advisory.Durables(bridge.Connection.Connection) {
			names = append(names, each.ClientID+"/"+each.Subscription)
		}
		slices.Sort(names)
		sameList(t, "durable subscriptions", names, "ann/offline", "bridge/s")
	})
}

func TestARetiredConsumerOfABridgeTakesNothingAndAWithheldMessageIsNotReturned(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bridge := r.connect("ann"), r.connectBridge()
		consumer := bridge.forward(info.Consumer{Destination: named("q"), Prefetch: 10})
		consumer.Retire(&bridge.turn, true)
		c.send(2, "q")
		same(t, "delivered while retired", len(consumer.take()), 0)
		consumer.Retire(&bridge.turn, false)
		bridge.rest()
		withheld := consumer.Withhold(&bridge.turn, tagOf(consumer.take()[0]))
		consumer.leave()
		sameList(t, "for the next consumer", c.consume("q", 10).drain(), 2)
		consumer.RejectWithheld(&bridge.turn, withheld, "refused")
		bridge.rest()
		sameList(t, "dead letters", r.browse(deadLetterQueue), 1)
	})
}

func TestABridgeMirrorsTemporaryDestinationsButNeverAClients(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, bridge := r.connect("ann"), r.connectBridge()
		own, far := named("temp-queue://ID:ann:1"), named("temp-queue://ID:far:1")
		must(t, c.ChangeDestination(&c.turn, info.Destination{Name: own}))
		c.rest()
		wantError(t, bridge.Mirror(&bridge.turn, own, "peer"), security.ErrDenied)
		must(t, bridge.Mirror(&bridge.turn, far, "peer"))
		must(t, bridge.Mirror(&bridge.turn, far, "other"))
		same(t, "mirrored", r.Lookup(far) != nil, true)
		bridge.Unmirror(&bridge.turn, own)
		bridge.Unmirror(&bridge.turn, far)
		bridge.rest()
		sameList(t, "left", []bool{r.Lookup(own) != nil, r.Lookup(far) != nil}, true, false)
	})
}

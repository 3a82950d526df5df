package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/route"
)

func lastImage(r *rig) {
	r.setPolicy("topic://t", func(p *policy.Policy) { p.Recovery = policy.Recovery{Messages: 1} })
}

func retroactive(from, subscription string) info.Consumer {
	return info.Consumer{Destination: named(from), Subscription: subscription, Retroactive: true, Prefetch: 10}
}

func TestARefusedOrRepeatedMessageDoesNotDisplaceTheLastImage(t *testing.T) {
	scenario(t, func(r *rig) { lastImage(r); r.useJournal() }, func(t *testing.T, r *rig) {
		c, first := r.connect("ann"), r.message("topic://t")
		c.subscribe(retroactive("topic://t", "s")).leave()
		must(t, c.try(first))
		c.send(1, "topic://t")
		must(t, c.try(first))
		sameList(t, "after a duplicate", c.subscribe(retroactive("topic://t", "")).drain(), 2)
	})
	scenario(t, lastImage, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.subscribe(retroactive("topic://t", "s")).leave()
		c.send(1, "topic://t")
		r.disk.set(func(d *disk) { d.full = true })
		if c.try(r.message("topic://t")) == nil {
			t.Fatal("a full disk took a message")
		}
		sameList(t, "after a refusal", r.connect("bob").subscribe(retroactive("topic://t", "")).drain(), 1)
	})
}

func TestARetroactiveSubscriberGetsWhatIsStillOnItsWayToTheDisk(t *testing.T) {
	scenario(t, lastImage, func(t *testing.T, r *rig) {
		c, other := r.connect("ann"), r.connect("bob")
		c.subscribe(retroactive("topic://t", "s")).leave()
		r.disk.set(func(d *disk) { d.stalled = true })
		c.post(r.message("topic://t"), noTransaction)
		c.post(r.message("topic://t", transient), noTransaction)
		early := other.subscribe(retroactive("topic://t", ""))
		r.disk.set(func(d *disk) { d.stalled = false })
		c.rest()
		sameList(t, "meanwhile", early.drain(), 2)
		sameList(t, "afterwards", other.subscribe(retroactive("topic://t", "")).drain(), 2)
	})
}

func TestLiveMessagesWaitForAReplayThatWaitsForTheDisk(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, other := r.connect("ann"), r.connect("bob")
		c.send(2, "topic://t")
		r.disk.set(func(d *disk) { d.stalled = true })
		late := other.subscribe(retroactive("topic://t", "s"))
		c.send(1, "topic://t", transient)
		r.disk.set(func(d *disk) { d.stalled = false })
		c.rest()
		sameList(t, "order", late.drain(), 1, 2, 3)
	})
}

func TestARetroactiveConsumerThatMakesAVirtualTopicsQueueGetsItsPastOnce(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.Routes.VirtualTopics = append(r.settings.Routes.VirtualTopics,
			route.VirtualTopic{Name: "events.*", Prefix: "to.*.", Postfix: ".q", SelectorAware: true})
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "topic://VirtualTopic.T")
		c.send(1, "topic://VirtualTopic.Other")
		first := c.subscribe(retroactive("Consumer.A.VirtualTopic.T", ""))
		c.send(1, "topic://VirtualTopic.T")
		sameList(t, "the first consumer", first.drain(), 1, 2, 4)
		first.leave()
		sameList(t, "the next consumer", c.subscribe(retroactive("Consumer.A.VirtualTopic.T", "")).drain())
		sameList(t, "a plain consumer", c.consume("Consumer.B.VirtualTopic.T", 10).drain())
		same(t, "from all topics", len(c.subscribe(retroactive("Consumer.C.VirtualTopic.>", "")).drain()), 4)

		c.send(1, "topic://events.x", with("colour", "red"))
		c.send(1, "topic://events.x")
		selective := retroactive("to.A.events.x.q", "")
		selective.Selector = "colour = 'red'"
		c.subscribe(selective)
		sameList(t, "selected", r.browse("to.A.events.x.q"), 5)
	})
}

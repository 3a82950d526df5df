package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestAPolicyReplacesOnlyTheDefaultPrefetchOfBrowsersAndDurableSubscribers(t *testing.T) {
	scenario(t, func(r *rig) {
		r.setPolicy("q", func(p *policy.Policy) { p.Prefetch.Browser = 2 })
		r.setPolicy("topic://set", func(p *policy.Policy) { p.Prefetch.AutoDurable = policy.ClientPrefetch.Durable })
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(5, "q")
		for asked, want := range map[int32]int{policy.ClientPrefetch.Browser: 2, 3: 3} {
			same(t, "shown", len(c.subscribe(info.Consumer{Destination: named("q"), Browser: true, Prefetch: asked}).take()), want)
		}
		for topic, want := range map[string]int32{"topic://set": 100, "topic://unset": 1000} {
			same(t, topic, c.subscribe(info.Consumer{Destination: named(topic), Subscription: topic, Prefetch: 1000}).Info().Prefetch, want)
		}
	})
}

func TestAVirtualTopicCanLeaveOutAFullQueue(t *testing.T) {
	const full, roomy = "Consumer.A.VirtualTopic.T", "Consumer.B.VirtualTopic.T"
	scenario(t, func(r *rig) {
		r.settings.Routes.VirtualTopics[0].DropOnResourceLimit = true
		r.setPolicy(full, func(p *policy.Policy) { p.MemoryBytes, p.InMemory.Queue = 1, true })
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.consume(full, 0)
		c.consume(roomy, 0)
		for range 3 {
			c.send(1, "topic://VirtualTopic.T")
		}
		sameList(t, "the full queue", r.browse(full), 1)
		sameList(t, "the other", r.browse(roomy), 1, 2, 3)
		same(t, "counted", r.Discards.ByName()["at_limit"], 2)
	})
}

func TestAQueueRemembersItsSelectorsAcrossARestart(t *testing.T) {
	const name = "Consumer.A.VirtualTopic.T"
	scenario(t, func(r *rig) {
		r.settings.Routes.VirtualTopics[0].SelectorAware = true
		r.settings.Plugins.SelectorCache = new(policy.SelectorCache)
	}, func(t *testing.T, r *rig) {
		r.connect("ann").subscribe(info.Consumer{Destination: named(name), Selector: "colour = 'red'"})
		r.restart()
		c := r.connect("ann")
		c.send(1, "topic://VirtualTopic.T", with("colour", "blue"))
		c.send(1, "topic://VirtualTopic.T", with("colour", "red"))
		sameList(t, "collected", r.browse(name), 2)
	})
}

func TestFutureOnlyTimestampsNeverBringAnExpiryForward(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Plugins.Timestamps = &policy.Timestamps{FutureOnly: true} }, func(t *testing.T, r *rig) {
		const life = 60_000
		c, now := r.connect("ann"), time.Now().UnixMilli()
		consumer := c.consume("q", 5)
		for sent, want := range map[int64]int64{now - 5000: now + life, now + 5000: now + 5000 + life} {
			c.send(1, "q", expiringAt(sent+life), func(c *message.Content) { c.Timestamp = sent })
			same(t, "expiry", consumer.take()[0].Message.Expiration, want)
		}
	})
}

func TestNestedPatternsOfAVirtualTopicEachGetOneCopy(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		wide := c.consume("Consumer.A.VirtualTopic.>", 10)
		narrow := c.consume("Consumer.A.VirtualTopic.T.>", 10)
		c.send(2, "topic://VirtualTopic.T.x")
		sameList(t, "the wide one", wide.drain(), 1, 2)
		sameList(t, "the narrow one", narrow.drain(), 1, 2)
	})
}

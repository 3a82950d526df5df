package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/selector"
)

func TestTheFirstRetroactiveConsumerOfAnOlderBacklogGetsTheRetainedMessage(t *testing.T) {
	for topic, described := range map[string]info.Consumer{
		"topic://VirtualTopic.t": {Destination: named("Consumer.A.VirtualTopic.t"), Prefetch: 10},
		"topic://composite":      {Destination: named("out"), Prefetch: 10},
		"topic://t":              durableOn("t", "d"),
	} {
		scenario(t, func(r *rig) {
			forwards := []route.Forward{{To: named("out")}, {To: named("other,out")}}
			r.settings.Routes.Composites = []route.Composite{{Name: named("topic://composite"), ForwardTo: forwards}}
		}, func(t *testing.T, r *rig) {
			c := r.connect("ann")
			plain := c.subscribe(described)
			c.send(1, topic, toRetain, sized(1))
			c.send(1, topic, sized(1))
			sameList(t, "live from "+topic, plain.drain(), 1, 2)
			plain.leave()
			plain = c.subscribe(described)
			sameList(t, "a consumer that does not ask", plain.drain())
			plain.leave()

			described.Retroactive = true
			first := c.subscribe(described)
			got := first.take()
			sameList(t, "the first to ask", numbersOf(got), 1)
			same(t, "marked", got[0].Message.IsSet(retain.RetainedProperty), true)
			first.acknowledge(noTransaction, got...)
			if described.Subscription == "" {
				sameList(t, "the second", append(c.subscribe(described).drain(), first.drain()...))
			}
		})
	}
}

func TestARetainedMessageIsNotLeftInAQueueThatWouldNotHaveIt(t *testing.T) {
	never, err := selector.Parse("a = 1")
	must(t, err)
	scenario(t, func(r *rig) {
		forwards := []route.Forward{{To: named("all")}, {To: named("chosen"), Selector: never}}
		r.settings.Routes.Composites = []route.Composite{{Name: named("topic://t"), ForwardTo: forwards}}
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "topic://t", toRetain, sized(1))
		c.subscribe(info.Consumer{Destination: named("chosen"), Prefetch: 1, Retroactive: true})
		c.subscribe(info.Consumer{Destination: named("all"), Prefetch: 1, Retroactive: true, Selector: "a = 1"})
		same(t, "past the forward's selector", r.size("chosen"), 0)
		same(t, "past the consumer's", r.size("all"), 1)
	})
}

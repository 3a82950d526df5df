package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/route"
)

func (c *client) watch(advisories string) *receiver {
	return c.consume("topic://ActiveMQ.Advisory."+advisories, 100)
}

// valuesOf lists one property of each message that has come since the last call.
func (r *receiver) valuesOf(property string) (values []any) {
	for _, d := range r.take() {
		values = append(values, d.Message.Properties().Get(property))
	}
	return values
}

func TestAdvisoriesTellALateSubscriberWhatExistsAndThenWhatChanges(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, watcher := r.connect("ann"), r.connect("watcher")
		producer := info.Producer{ID: message.ClientID{Connection: "ID:ann", Value: 1}, Destination: named("q")}
		must(t, c.AddProducer(&c.turn, producer))
		c.consume("q", 1)
		producers, consumers := watcher.watch("Producer.Queue.q"), watcher.watch("Consumer.Queue.q")
		queues, connections := watcher.watch("Queue"), watcher.watch("Connection")
		c.disconnect()
		must(t, watcher.ChangeDestination(&watcher.turn, info.Destination{Name: named("q"), Removed: true}))
		watcher.rest()
		sameList[any](t, "producers", producers.valuesOf("producerCount"), int32(1), int32(0))
		sameList[any](t, "consumers", consumers.valuesOf("consumerCount"), int32(1), int32(0))
		same(t, "a queue that came and went", len(queues.take()), 2)
		same(t, "two connections that came and one that went", len(connections.take()), 3)
	})
}

func TestAPolicyTurnsOnTheAdvisoriesAboutMessages(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("q", func(p *policy.Policy) { p.Advise = policy.Advise{Delivered: true, Dispatched: true, Consumed: true} })
		r.setPolicy("topic://t", func(p *policy.Policy) { p.Advise.NoConsumers = true })
		r.reload()
		c, m := r.connect("ann"), r.message("q")
		watchers := []*receiver{c.watch("MessageDelivered.Queue.q"), c.watch("MessageDispatched.Queue.q"), c.watch("MessageConsumed.Queue.q")}
		unheard := c.watch("NoConsumer.Topic.t")
		must(t, c.try(m))
		c.consume("q", 1).drain()
		for _, watcher := range watchers {
			sameList[any](t, watcher.Info().Destination.Path, watcher.valuesOf("orignalMessageId"), m.ID.String())
		}
		c.send(1, "topic://t", transient)
		sameList(t, "unheard", unheard.drain(), 2)
	})
}

func TestWhatAVirtualDestinationFeedsCountsAsDemandForIt(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.settings.VirtualDemand, r.settings.VirtualDemandOfQueues = true, true
		r.settings.Routes.Composites = []route.Composite{{Name: named("topic://in"), ForwardTo: []route.Forward{{To: named("out")}}}}
		r.reload()
		c := r.connect("ann")
		must(t, r.Manage.CreateDestination(named("out")))
		demand := c.watch("VirtualDestination.Consumer.Topic.in")
		same(t, "the queue", len(demand.take()), 1)
		c.consume("out", 1).leave()
		same(t, "a consumer that came and went", len(demand.take()), 2)
		_, err := r.Manage.DeleteDestination(named("out"))
		must(t, err)
		c.rest()
		same(t, "the end of the queue", len(demand.take()), 1)
	})
}

package core

import "testing"

func TestEachNewSubscriberIsToldOnceThatTheBrokerIsTheMaster(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const topic = "topic://ActiveMQ.Advisory.MasterBroker"
		first, second := r.connect("ann").consume(topic, 10), r.connect("bob").consume(topic, 10)
		for _, subscriber := range []*receiver{first, second} {
			got := subscriber.take()
			same(t, "advisories", len(got), 1)
			same(t, "the topic", got[0].Destination, named(topic))
		}
	})
}

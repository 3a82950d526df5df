package core

import (
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
)

// slowAt lists the destinations that the advisories since the last call are about.
func (r *receiver) slowAt() (names []string) {
	for _, d := range r.take() {
		names = append(names, d.Destination.Path[len("ActiveMQ.Advisory.SlowConsumer."):])
	}
	slices.Sort(names)
	return names
}

func adviseSlow(p *policy.Policy) { p.Advise.SlowConsumers = true }

func TestATopicSubscriberIsSlowOnceMoreThanItsPrefetchWaits(t *testing.T) {
	scenario(t, func(r *rig) { r.setPolicy("topic://>", adviseSlow) }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		watcher, subscriber := c.watch("SlowConsumer.>"), c.consume("topic://t", 2)
		c.consume("topic://t", 1)
		for range 2 {
			c.send(4, "topic://t")
			sameList(t, "with two waiting", watcher.slowAt())
			c.send(1, "topic://t")
			sameList(t, "with three", watcher.slowAt(), "Topic.t")
			c.send(20, "topic://t")
			same(t, "messages", len(subscriber.drain()), 25)
			sameList(t, "while it catches up", watcher.slowAt())
		}
	})
}

func TestASlowWildcardSubscriberIsAdvisedUnderTheTopicsThatAskForIt(t *testing.T) {
	scenario(t, func(r *rig) { r.setPolicy("topic://a.one,topic://a.two", adviseSlow) }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		watcher := c.watch("SlowConsumer.>")
		c.consume("topic://a.>", 2)
		c.send(2, "topic://a.one,topic://a.two,topic://a.quiet")
		sameList(t, "advisories", watcher.slowAt(), "Topic.a.one", "Topic.a.two")
	})
}

func TestAConsumerThatStopsAcknowledgingIsAdvisedOnce(t *testing.T) {
	abort := policy.DefaultAbortSlow()
	abort.ByAcks, abort.MaxDuration = true, time.Hour
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("q", func(p *policy.Policy) { p.AbortSlow, p.Advise.SlowConsumers = &abort, true })
		r.reload()
		c := r.connect("ann")
		watcher := c.watch("SlowConsumer.>")
		c.consume("q", 10)
		c.send(1, "q")
		sameList(t, "at first", watcher.slowAt())
		pass(5 * time.Minute)
		sameList(t, "after its silence", watcher.slowAt(), "Queue.q")
	})
}

func TestATopicCountsWhatWildcardSubscribersTake(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		readers := []*receiver{c.consume("topic://a.b", 1), c.consume("topic://a.>", 1), c.subscribe(durableOn("a.*", "d"))}
		c.send(3, "topic://a.b")
		c.send(1, "topic://a.c")
		for _, reader := range readers {
			reader.drain()
		}
		c.subscribe(info.Consumer{Destination: named("topic://a.c,topic://other"), Prefetch: 1})
		c.send(1, "topic://a.c")
		for name, want := range map[string][3]int64{"topic://a.b": {9, 9, 0}, "topic://a.c": {5, 2, 3}} {
			counters := r.Lookup(named(name)).Counters()
			same(t, "dispatched, dequeued and in flight of "+name, [3]int64{counters.Dispatched.Load(), counters.Dequeued.Load(), counters.InFlight.Load()}, want)
		}
	})
}

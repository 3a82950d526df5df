package core

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

func countsOf(got []queue.Dispatch) (counts []int32) {
	for _, d := range got {
		counts = append(counts, d.Redeliveries)
	}
	return counts
}

// crash restarts the broker without what it would write as it stops.
func (r *rig) crash() {
	r.disk.set(func(d *disk) { d.dead = true })
	r.restart()
}

func persistRedelivered(r *rig) {
	r.settings.DefaultPolicy.PersistRedelivered = true
}

func TestRedeliveryCountsSurviveARestart(t *testing.T) {
	for name, described := range map[string]info.Consumer{
		"queue":        {Destination: named("q"), Prefetch: 2},
		"subscription": {Destination: named("topic://t"), Prefetch: 2, Subscription: "s"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				c := r.connect("c")
				consumer := c.subscribe(described)
				c.send(3, described.Destination.String())
				first := consumer.take()[0]
				for range 4 {
					consumer.Release(&c.turn, rangeOf(first), true)
					c.rest()
				}
				r.restart()
				r.restart()
				described.Prefetch = 3
				sameList(t, "counts", countsOf(r.connect("c").subscribe(described).take()), 5, 1, 0)
			})
		})
	}
}

func TestRedeliveriesShareOneLaterWriteThatSurvivesACrash(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(1, "q")
		writes := r.disk.writes()
		consumer := c.consume("q", 1)
		for range 100 {
			consumer.Release(&c.turn, rangeOf(consumer.take()...), true)
			c.rest()
		}
		same(t, "writes at once", r.disk.writes(), writes)
		time.Sleep(time.Minute)
		synctest.Wait()
		same(t, "writes in all", r.disk.writes(), writes+1)
		r.crash()
		sameList(t, "counts", countsOf(r.connect("c").consume("q", 1).take()), 100)
	})
}

func TestAConsumedMessageLeavesNoCountBehind(t *testing.T) {
	scenario(t, persistRedelivered, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(3000, "q")
		sameList(t, "messages", c.consume("q", 2000).drain(), upTo(3000)...)
		encoded, _ := r.Lookup(named("q")).Backlog.Queue.EncodeCounts()
		same(t, "sets of counts", len(encoded), 0)
	})
}

func TestPersistRedeliveredStoresTheCountBeforeTheDelivery(t *testing.T) {
	scenario(t, persistRedelivered, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(1, "q")
		c.send(1, "q", transient)
		c.send(2, "q")
		r.disk.set(func(d *disk) { d.stalled = true })
		consumer := c.consume("q", 3)
		sameList(t, "messages before the sync", numbersOf(consumer.take()))
		r.disk.set(func(d *disk) { d.stalled = false })
		c.rest()
		got := consumer.take()
		sameList(t, "messages after it", numbersOf(got), 1, 2, 3)
		sameList(t, "first counts", countsOf(got), 0, 0, 0)
		r.crash()
		sameList(t, "counts after a crash", countsOf(r.connect("c").consume("q", 3).take()), 1, 1, 0)
	})
}

func TestADeliveryThatWaitsForItsCountKeepsToTheCredit(t *testing.T) {
	scenario(t, persistRedelivered, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(4, "q")
		consumer := c.consume("q", 0)
		r.disk.set(func(d *disk) { d.stalled = true })
		for _, credit := range []int{3, 3, 1} {
			consumer.Grant(&c.turn, credit, 0)
			c.rest()
		}
		time.Sleep(time.Second)
		r.disk.set(func(d *disk) { d.stalled = false })
		c.rest()
		sameList(t, "messages", numbersOf(consumer.take()), 1)
		same(t, "empty pulls", consumer.drains.Load(), 0)
		got := c.consume("q", 9).take()
		sameList(t, "the other consumer's", numbersOf(got), 2, 3, 4)
		sameList(t, "their counts", countsOf(got), 0, 0, 0)
	})
}

func TestADeliveryThatNeverLeftTheBrokerIsNotCounted(t *testing.T) {
	scenario(t, persistRedelivered, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(1, "q")
		r.disk.set(func(d *disk) { d.stalled = true })
		consumer := c.consume("q", 1)
		r.restart()
		sameList(t, "messages", numbersOf(consumer.take()))
		sameList(t, "counts", countsOf(r.connect("c").consume("q", 1).take()), 0)
	})
}

func TestAStoppingBrokerDoesNotPassReturnedMessagesOn(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		first, second := r.connect("first"), r.connect("second")
		first.send(1, "q")
		sameList(t, "the first consumer's", numbersOf(first.consume("q", 1).take()), 1)
		next := second.consume("q", 1)
		r.StopDispatch()
		first.disconnect()
		second.send(1, "q")
		sameList(t, "the second consumer's", numbersOf(next.take()))
		r.restart()
		sameList(t, "counts", countsOf(r.connect("c").consume("q", 2).take()), 1, 0)
	})
}

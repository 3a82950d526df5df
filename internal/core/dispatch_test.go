package core

import (
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

func TestASelectorSeesPastAnyBacklogInBoundedMemory(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.Quota.Cached.SetLimit(64 << 10)
		c := r.connect("ann")
		c.send(5000, "q", sized(500))
		c.send(1, "q", with("wanted", true))
		first := c.subscribe(info.Consumer{Destination: named("q"), Selector: "wanted", Prefetch: 1})
		sameList(t, "selected", numbersOf(first.take()), 5001)
		c.send(1, "q", with("other", true))
		second := c.subscribe(info.Consumer{Destination: named("q"), Selector: "other", Prefetch: 1})
		sameList(t, "selected", numbersOf(second.take()), 5002)
		if used := r.Quota.Cached.Used() + r.Quota.Memory.Used(); used > 512<<10 {
			t.Fatalf("the search left %d bytes in memory", used)
		}
	})
}

func TestAConsumerThatNeverAcknowledgesHoldsOnlyItsPrefetch(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		stuck := c.consume("q", 1000)
		c.send(3000, "q")
		same(t, "prefetched", len(stuck.take()), 1000)
		sameList(t, "the rest", c.consume("q", 100).drain(), upTo(3000)[1000:]...)
	})
}

func TestConsumersOfHigherPriorityFillFirstAndEqualsTakeTurns(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		one, other := c.consume("q", 10), c.consume("q", 10)
		high := c.subscribe(info.Consumer{Destination: named("q"), Prefetch: 2, Priority: 1, Selector: "JMSPriority > 0"})
		c.send(6, "q")
		sameList(t, "high", numbersOf(high.take()), 1, 2)
		sameList(t, "one", numbersOf(one.take()), 3, 5)
		sameList(t, "other", numbersOf(other.take()), 4, 6)
	})
}

func TestOnlyMessagesThatWereSeenCountAsRedelivered(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(3, "q")
		first := c.consume("q", 10)
		first.Close(&c.turn, queue.Delivered{Last: first.take()[1].Sequence})
		var counts []int32
		for _, d := range c.consume("q", 10).take() {
			counts = append(counts, d.Redeliveries)
		}
		sameList(t, "redeliveries", counts, 1, 1, 0)
	})
}

func TestARangeMayLeaveOutAMessageThatIsStillBeingDeadLettered(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(3, "q")
		consumer := c.consume("q", 3)
		got, id := consumer.take(), c.begin(false)
		r.disk.set(func(d *disk) { d.stalled = true })
		consumer.Expire(&c.turn, rangeOf(got[1]))
		consumer.acknowledge(id, got[0], got[2])
		r.disk.set(func(d *disk) { d.stalled = false })
		must(t, c.do(commitNow, id))
		same(t, "left", r.size("q"), 0)
	})
}

func TestARangeWithMoreThanTheClientKnowsOfRemovesNothing(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(3, "q")
		consumer := c.consume("q", 3)
		got, id := consumer.take(), c.begin(false)
		consumer.acknowledge(noTransaction, got[0], got[2])
		consumer.acknowledge(id, got[0], got[2])
		wantError(t, c.do(commitNow, id), failure.ErrRolledBack)
		same(t, "left", r.size("q"), 3)
	})
}

func TestSeeingWidensThePrefetchAcrossAClaimedMessage(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(10, "q")
		consumer := c.consume("q", 3)
		got := consumer.take()
		consumer.acknowledge(c.begin(false), got[1])
		consumer.MarkDelivered(&c.turn, tagOf(got[2]))
		c.rest()
		sameList(t, "further messages", numbersOf(consumer.take()), 4, 5, 6)
	})
}

func TestAPullEndsWhenItsWaitIsOverAndLeavesNoClaim(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		consumer := c.consume("q", 0)
		consumer.Grant(&c.turn, 1, time.Second)
		time.Sleep(999 * time.Millisecond)
		same(t, "early ends", consumer.drains.Load(), 0)
		time.Sleep(2 * time.Millisecond)
		c.send(1, "q")
		same(t, "ends", consumer.drains.Load(), 1)
		sameList(t, "delivered", numbersOf(consumer.take()))
	})
}

func TestTheSizeIsZeroAfterResendsAndExpiries(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		resent := r.message("q")
		c := r.connect("ann")
		must(t, c.try(resent))
		c.send(5, "q", expiringAt(time.Now().Add(time.Second).UnixMilli()))
		r.restart()
		c = r.connect("ann")
		must(t, c.try(resent))
		time.Sleep(31 * time.Second)
		same(t, "size", r.size("q"), 1)
		sameList(t, "consumed", c.consume("q", 10).drain(), 1)
		same(t, "size", r.size("q"), 0)
		same(t, "duplicates", r.Discards.ByName()["duplicate"], 1)
		sameList(t, "dead letters", r.browse(deadLetterQueue), 2, 3, 4, 5, 6)
	})
}

func TestABacklogThatAlternatesBetweenStoreAndSpoolIsReadInPages(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.DefaultPolicy.MemoryBytes = 1 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for range 200 {
			c.send(1, "q")
			c.send(1, "q", transient)
		}
		sameList(t, "consumed", c.consume("q", 1000).drain(), upTo(400)...)
		if reads := r.disk.reads.Load(); reads > 10 {
			t.Fatalf("200 stored messages took %d reads", reads)
		}
	})
}

func TestDispatchGoesOnAfterAFailedReadAndPastADamagedMessage(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(3, "q")
		r.disk.set(func(d *disk) { d.readErr = errPowerCut })
		consumer := c.consume("q", 10)
		r.disk.set(func(d *disk) { d.readErr = nil })
		time.Sleep(2 * time.Second)
		sameList(t, "after a failed read", consumer.drain(), 1, 2, 3)
		consumer.leave()

		c.send(1, "q")
		r.disk.set(func(d *disk) { d.readErr = store.ErrDamaged })
		consumer = c.consume("q", 10)
		c.send(1, "q")
		sameList(t, "past the damage", consumer.drain(), 5)
		r.disk.set(func(d *disk) { d.readErr = nil })
		r.restart()
		sameList(t, "kept for repair", r.browse("q"), 4)
	})
}

func TestASlowSubscriberKeepsItsPrefetchAndTheNewest(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.DefaultPolicy.PendingLimit = &policy.PendingLimit{Messages: 3} }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		subscriber := c.consume("topic://t", 2)
		c.send(20, "topic://t", transient)
		sameList(t, "received", subscriber.drain(), 1, 2, 18, 19, 20)
		same(t, "evicted", r.Discards.ByName()["evicted"], 15)
		r.wantNothingHeld()
	})
}

func TestDeletingDestinationsFreesAllThatTheyHeld(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.DefaultPolicy.MemoryBytes = 4 << 10 }, func(t *testing.T, r *rig) {
		owner, other := r.connect("ann"), r.connect("bob")
		const temporary = "temp-queue://ID:ann:1"
		must(t, owner.ChangeDestination(&owner.turn, info.Destination{Name: named(temporary)}))
		consumers := []*receiver{owner.consume(temporary, 3), owner.consume("q", 3), owner.consume("topic://t", 3)}
		for _, to := range []string{temporary, "q", "topic://t"} {
			other.send(20, to, transient)
			other.send(20, to)
		}
		id := owner.begin(true)
		for _, consumer := range slices.Backward(consumers) {
			consumer.acknowledge(id, consumer.take()[0])
		}
		must(t, owner.do(prepare, id))
		owner.disconnect()
		must(t, other.ChangeDestination(&other.turn, info.Destination{Name: named("q"), Removed: true}))
		must(t, other.do(rollback, id))
		r.wantNothingHeld()
		same(t, "bytes in the store", r.disk.Usage(), 0)
		wantError(t, other.try(r.message(temporary)), failure.ErrNoDestination)
	})
}

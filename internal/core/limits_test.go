package core

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

// smallQueue has senders to the queue "small" wait once it holds two messages.
func smallQueue(r *rig) {
	r.setPolicy("small", func(p *policy.Policy) { p.InMemory.Queue, p.MemoryBytes = true, 1000 })
}

func TestAnUnreadQueueLeavesMemoryToTheOthers(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Limits.MemoryBytes = 100 << 10 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1000, "unread", sized(2000))
		same(t, "memory", r.Quota.Memory.Used(), 0)
		c.send(500, "other", transient, sized(2000))
		sameList(t, "the other queue", c.consume("other", 50).drain(), upTo(1500)[1000:]...)
		r.wantNothingHeld()
	})
}

func TestParkedSendsKeepTheirOrderWhileTheirConnectionGoesOn(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		var answers []*answer
		for range 50 {
			answers = append(answers, c.post(r.message("small", transient), noTransaction))
		}
		c.send(1, "other")
		wantError(t, answers[2].err(), errUnanswered)
		consumer := c.consume("small", 1)
		first := consumer.take()
		must(t, consumer.Acknowledge(&c.turn, rangeOf(first...), noTransaction))
		answers = append(answers, c.post(r.message("small"), noTransaction))
		c.rest()
		sameList(t, "order", append(numbersOf(first), consumer.drain()...), append(upTo(50), 52)...)
		for _, a := range answers {
			must(t, a.err())
		}
		r.wantNothingHeld()
	})
}

// flood sends messages of 1 MiB from a goroutine, and returns how many the broker has taken when it pauses the sender.
func flood(c *client, to string) (taken int64, finished chan struct{}) {
	var count atomic.Int64
	finished = make(chan struct{})
	go func() {
		defer close(finished)
		for range 24 {
			c.post(c.rig.message(to, transient, sized(1<<20)), noTransaction)
			count.Add(1)
		}
	}()
	synctest.Wait()
	return count.Load(), finished
}

func TestASenderIsPausedWhenTooMuchOfItsOwnIsParked(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		taken, finished := flood(r.connect("ann"), "small")
		got := r.connect("bob").consume("small", 1).drain()
		<-finished
		same(t, "taken before the pause", taken, 1+parkedBytes>>20)
		sameList(t, "order", got, upTo(24)...)
		r.wantNothingHeld()
	})
}

func TestASenderIsPausedWhenTooMuchWaitsBehindASlowDisk(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		r.disk.set(func(d *disk) { d.stalled = true })
		c.post(r.message("q"), noTransaction)
		taken, finished := flood(c, "q")
		r.disk.set(func(d *disk) { d.stalled = false })
		<-finished
		same(t, "taken before the pause", taken, unwrittenBytes>>20)
		sameList(t, "order", c.consume("q", 5).drain(), upTo(25)...)
	})
}

func TestASendFailsAtOnceOrAfterItsTimeoutAndNeverAppears(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "small", transient)
		r.settings.Limits.WhenFull = policy.WhenFull{Fail: true}
		r.reload()
		wantError(t, c.try(r.message("small")), failure.ErrLimit)
		r.settings.Limits.WhenFull = policy.WhenFull{FailAfter: 3 * time.Second}
		r.reload()
		late := c.post(r.message("small"), noTransaction)
		time.Sleep(2900 * time.Millisecond)
		wantError(t, late.err(), errUnanswered)
		time.Sleep(200 * time.Millisecond)
		wantError(t, late.err(), failure.ErrLimit)
		sameList(t, "consumed", c.consume("small", 5).drain(), 1, 2)
	})
}

func TestAParkedSendOutlivesItsConnectionButAParkedCommitDoesNot(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "small", transient)
		c.post(r.message("small"), noTransaction)
		id := c.begin(false)
		must(t, c.post(r.message("small"), id).err())
		wantError(t, c.do(commitNow, id), errUnanswered)
		c.disconnect()
		synctest.Wait()
		sameList(t, "consumed", r.connect("bob").consume("small", 5).drain(), 1, 2, 3)
		r.wantNothingHeld()
	})
}

func TestMessagesStayInMemoryAndInOrderWhenTheSpoolFails(t *testing.T) {
	for name, open := range map[string]func() (store.Store, error){
		"cannot open": func() (store.Store, error) { return nil, errPowerCut },
		"fills up":    func() (store.Store, error) { return memory.New(memory.Options{LimitBytes: 3000}), nil },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(r *rig) { r.openSpool, r.settings.Limits.MemoryBytes = open, 20<<10 }, func(t *testing.T, r *rig) {
				c := r.connect("ann")
				var last *answer
				for range 100 {
					last = c.post(r.message("q", transient, sized(500)), noTransaction)
					c.rest()
				}
				wantError(t, last.err(), errUnanswered)
				sameList(t, "consumed", c.consume("q", 5).drain(), upTo(100)...)
				r.wantNothingHeld()
			})
		})
	}
}

func TestTheStoreLimitHoldsOnlyPersistentSendsUntilSpaceIsFreed(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Limits.StoreBytes = 1000 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "q", sized(1000))
		held := c.post(r.message("later"), noTransaction)
		c.send(1, "q", transient)
		wantError(t, held.err(), errUnanswered)
		sameList(t, "consumed", c.consume("q", 5).drain(), 1, 3)
		time.Sleep(time.Second)
		must(t, held.err())
	})
}

func TestAFullStoreRefusesSendsWhileConsumingAndExpiryGoOn(t *testing.T) {
	scenario(t, func(r *rig) { r.setPolicy("dropped", func(p *policy.Policy) { p.DeadLetters.Discard = true }) }, func(t *testing.T, r *rig) {
		c, soon := r.connect("ann"), expiringAt(time.Now().Add(time.Second).UnixMilli())
		c.send(2, "q")
		c.send(2, "kept", soon)
		c.send(2, "dropped", soon)
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("q")), failure.ErrLimit)
		consumer, id := c.consume("q", 5), c.begin(false)
		consumer.acknowledge(id, consumer.take()...)
		must(t, c.do(commitNow, id))
		time.Sleep(time.Minute)
		sameList(t, "sizes", []int64{r.size("q"), r.size("dropped"), r.size("kept"), r.size(deadLetterQueue)}, 0, 0, 2, 0)
		r.disk.set(func(d *disk) { d.full = false })
		time.Sleep(2 * deadLetterRetry)
		sameList(t, "sizes", []int64{r.size("kept"), r.size(deadLetterQueue)}, 0, 2)
	})
}

func TestExpiredMessagesThatCannotBeMovedStayOutOfMemory(t *testing.T) {
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("ann").send(64, "q", sized(256<<10), expiringAt(time.Now().Add(time.Second).UnixMilli()))
		r.disk.set(func(d *disk) { d.full = true })
		before := heapBytes()
		pass(31 * time.Second) // A retry is due at this instant, and what it allocates during a collection would count.
		if grown := heapBytes() - before; grown > 4<<20 {
			t.Fatalf("the heap grew by %d bytes", grown)
		}
		reads := r.disk.reads.Load()
		pass(10 * deadLetterRetry)
		same(t, "reads in ten retries", r.disk.reads.Load()-reads, 10)
		same(t, "size", r.size("q"), 64)
	})
}

func TestAnExpiredBacklogIsNotDeadLetteredFasterThanTheDiskWrites(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(200, "q", sized(4000), expiringAt(time.Now().Add(time.Second).UnixMilli()))
		time.Sleep(2 * time.Second)
		r.Quota.Unwritten.SetLimit(20_000)
		r.disk.set(func(d *disk) { d.stalled = true })
		c.consume("q", 1)
		if waiting := r.Quota.Unwritten.Used(); waiting > 100_000 {
			t.Fatalf("%d bytes wait for the disk", waiting)
		}
		r.disk.set(func(d *disk) { d.stalled = false })
		time.Sleep(2 * deadLetterRetry)
		same(t, "dead letters", r.size(deadLetterQueue), 200)
	})
}

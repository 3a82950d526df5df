package core

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

func littleMemory(r *rig) {
	smallQueue(r)
	r.settings.Limits.MemoryBytes = 8 << 20
}

func withoutSpool(r *rig) {
	littleMemory(r)
	r.openSpool = nil
}

// parkEach has so many connections each leave a send of 1 MiB waiting at the small queue.
func parkEach(r *rig, count int) (senders []*client, answers []*answer) {
	r.connect("filler").send(1, "small", transient, sized(1<<20))
	for i := range count {
		c := r.connect(fmt.Sprint("sender", i))
		senders, answers = append(senders, c), append(answers, c.post(r.message("small", transient, sized(1<<20)), noTransaction))
	}
	synctest.Wait()
	return senders, answers
}

func TestLargeParkedSendsWaitInTheSpoolAndOutliveTheirSenders(t *testing.T) {
	scenario(t, littleMemory, func(t *testing.T, r *rig) {
		senders, answers := parkEach(r, 30)
		for _, c := range senders {
			c.disconnect()
		}
		time.Sleep(time.Minute)
		same(t, "parked sends are within their limit", r.Quota.Blocked.Used() < r.Quota.Blocked.Limit(), true)
		same(t, "received", len(r.connect("bob").consume("small", 1).drain()), 31)
		for _, a := range answers {
			must(t, a.err())
		}
		r.wantNothingHeld()
	})
}

func TestASpooledSendFailsAfterItsTimeout(t *testing.T) {
	scenario(t, func(r *rig) {
		littleMemory(r)
		r.settings.Limits.WhenFull.FailAfter = 3 * time.Second
	}, func(t *testing.T, r *rig) {
		_, answers := parkEach(r, 12)
		time.Sleep(3 * time.Second)
		synctest.Wait()
		for _, a := range answers {
			wantError(t, a.err(), failure.ErrLimit)
		}
		same(t, "received", len(r.connect("bob").consume("small", 1).drain()), 1)
		r.wantNothingHeld()
	})
}

func TestWithoutASpoolTheOverflowingSendsOfSendersThatHaveGoneAreDroppedAndCounted(t *testing.T) {
	scenario(t, withoutSpool, func(t *testing.T, r *rig) {
		senders, _ := parkEach(r, 30)
		for _, c := range senders {
			c.disconnect()
			synctest.Wait()
		}
		same(t, "there is room for large frames", r.Quota.Transit.Accepted.Full(), false)
		received, dropped := len(r.connect("bob").consume("small", 1).drain()), r.Discards.ByName()["at_limit"]
		same(t, "received and dropped", int64(received)+dropped, 31)
		same(t, "received", received, 1+8+3)
		r.wantNothingHeld()
	})
}

func TestOverflowingSendsFailOnlyOnceTheyHaveHeldUpLargeFrames(t *testing.T) {
	scenario(t, withoutSpool, func(t *testing.T, r *rig) {
		_, answers := parkEach(r, 20)
		time.Sleep(2 * usage.StallTimeout)
		for _, a := range answers {
			wantError(t, a.err(), errUnanswered)
		}
		r.Quota.Transit.Accepted.Await(nil)
		synctest.Wait()
		received := len(r.connect("bob").consume("small", 1).drain())
		confirmed := 0
		for _, a := range answers {
			if a.err() == nil {
				confirmed++
			} else {
				wantError(t, a.err(), failure.ErrLimit)
			}
		}
		same(t, "received", received, 1+confirmed)
		same(t, "some were confirmed and some refused", confirmed >= 8 && confirmed < 20, true)
		r.wantNothingHeld()
	})
}

func TestALargeMessageWaitsForRoomOnItsWayOutWhileOtherQueuesGoOn(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		leaving, c := &r.Quota.Transit.Leaving, r.connect("ann")
		large, small := c.consume("large", 10), c.consume("other", 10)
		leaving.Add(leaving.Limit())
		c.send(1, "large", sized(1<<20))
		c.send(1, "large", sized(1<<20), transient)
		c.send(1, "large")
		c.send(1, "other")
		sameList(t, "dispatched without room", []int{len(large.take()), len(small.drain())}, 0, 1)
		same(t, "large messages are cached", r.Quota.Cached.Used() >= 1<<20, false)
		leaving.Add(-leaving.Limit())
		c.rest()
		sameList(t, "order", large.drain(), upTo(3)...)
		r.wantNothingHeld()
	})
}

func TestConsumersThatAcknowledgeLateTakeTurnsWhenDeliveriesFillTheirAccount(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const consumers, batch = 8, 1000
		account, c := &r.Quota.Queues.InFlight, r.connect("ann")
		account.SetLimit(256 << 10)
		waiting := map[*receiver][]queue.Dispatch{}
		for range consumers {
			waiting[c.consume("topic://t", batch)] = nil
		}
		c.send(batch, "topic://t", transient)
		for round := 0; len(waiting) > 0; round++ {
			same(t, "each round completes a batch", round < consumers, true)
			same(t, "the account is within twice its limit", account.Above(220), false)
			for consumer, got := range waiting {
				got = append(got, consumer.take()...)
				if waiting[consumer] = got; len(got) == batch {
					consumer.acknowledge(noTransaction, got...)
					delete(waiting, consumer)
				}
			}
		}
		same(t, "bytes in flight", account.Used(), 0)
	})
}

func TestIdleGroupsAreForgottenWhenTheirAccountIsFullAndLongIDsStayApart(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, groups := r.connect("ann"), r.Quota.Queues.Groups
		groups.SetLimit(1 << 10)
		first, second := c.consume("q", 10), c.consume("q", 10)
		long := strings.Repeat("g", 1000)
		for _, id := range []string{"a", "b", "b", "a"} {
			c.send(1, "q", inGroup(long+id))
		}
		sameList(t, "first", first.drain(), 1, 4)
		sameList(t, "second", second.drain(), 2, 3)
		second.leave()
		perGroup := groups.Used()
		for i := range 1500 {
			c.send(1, "q", transient, inGroup(fmt.Sprint(i)))
			first.drain()
		}
		same(t, "at most 1,024 groups are remembered", groups.Used() <= 1024*perGroup, true)
		first.leave()
		same(t, "bytes of groups", groups.Used(), 0)
	})
}

func TestUnusedTopicsMakeWayAndThoseInUseStay(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.Quota.Objects.SetLimit(1 << 20)
		r.Quota.Topics.SetLimit(128 << 10)
		c := r.connect("ann")
		exact, everything := c.consume("topic://heard", 10), c.consume("topic://t.>", 1000)
		c.send(1, "topic://retaining", with(retain.RetainProperty, true), sized(1))
		const topics = 2000
		for i := range topics {
			c.send(1, fmt.Sprint("topic://t.", i%(topics/2)), transient)
			same(t, "heard through the pattern", len(everything.drain()), 1)
		}
		same(t, "topics are near their limit", r.Quota.Topics.Above(200), false)
		c.send(1, "topic://heard")
		c.send(1, "a.new.queue")
		same(t, "heard", len(exact.take()), 1)
		same(t, "retained", !r.Lookup(named("topic://retaining")).Past.IsEmpty(&c.turn, false), true)
	})
}

// objectKinds make the nth of each kind of object that a client can leave with the broker.
var objectKinds = map[string]func(c *client, n int) error{
	"queues": func(c *client, n int) error {
		return c.ChangeDestination(&c.turn, info.Destination{Name: named(fmt.Sprint("q.", n, ".a.b.c"))})
	},
	"temporary queues": func(c *client, n int) error {
		return c.ChangeDestination(&c.turn, info.Destination{Name: named(fmt.Sprint("temp-queue://", c.Info.ID, ":", n))})
	},
	"consumers": func(c *client, _ int) error { return subscribeBare(c, info.Consumer{Destination: named("q")}) },
	"subscribers": func(c *client, n int) error {
		return subscribeBare(c, info.Consumer{Destination: named(fmt.Sprint("topic://t", n))})
	},
	"durable subscriptions": func(c *client, n int) error {
		return subscribeBare(c, info.Consumer{Destination: named("topic://t"), Subscription: fmt.Sprint(n)})
	},
	"selectors": func(c *client, n int) error {
		return subscribeBare(c, info.Consumer{Destination: named("q"), Selector: strings.Repeat("a=1 OR ", 100) + fmt.Sprint("a=", n)})
	},
	"regular expressions": func(c *client, n int) error {
		return subscribeBare(c, info.Consumer{Destination: named("q"), Selector: fmt.Sprintf("REGEX('%da{900}', b)", n)})
	},
	"producers": func(c *client, n int) error {
		return c.AddProducer(&c.turn, info.Producer{ID: message.ClientID{Connection: c.Info.ID, Value: int64(n)}})
	},
	"transactions": func(c *client, n int) error {
		return c.Begin(&c.turn, info.Transaction{XA: true, Global: fmt.Sprint(n)})
	},
}

func subscribeBare(c *client, described info.Consumer) error {
	_, err := c.Subscribe(&c.turn, described, new(receiver))
	return err
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestEachKindOfObjectIsRefusedAtTheLimitHavingTakenNoMoreMemoryThanItWasCharged(t *testing.T) {
	for kind, add := range objectKinds {
		t.Run(kind, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				const limit = 2 << 20
				objects, c := r.Quota.Objects, r.connect("ann")
				c.send(1, "q")
				objects.SetLimit(limit)
				before := liveHeap()
				var err error
				for n := 0; err == nil; n++ {
					err = add(c, n)
				}
				c.rest()
				wantError(t, err, failure.ErrLimit)
				grown := liveHeap() - before
				t.Logf("%d bytes were charged, and the heap grew by %d", objects.Used(), grown)
				same(t, "the heap is near the charge", grown < objects.Used()*5/4, true)
				sameList(t, "drained by a newcomer", r.connect("bob").consume("q", 1).drain(), 1)

				for _, c := range r.clients {
					c.disconnect()
				}
				queue.InTurn(func(t *queue.Turn) {
					registry := r.Lock()
					defer registry.Unlock()
					for _, d := range registry.Destinations() {
						registry.Remove(t, d)
					}
				})
				same(t, "charged in the end", objects.Used(), 0)
			})
		})
	}
}

func TestABrowserKeepsWhatItHoldsInMemoryCharged(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(10, "q", transient, sized(1000))
		browser := c.subscribe(info.Consumer{Destination: named("q"), Browser: true, Prefetch: 1})
		c.consume("q", 10).drain()
		same(t, "nine messages are charged", r.Quota.Memory.Used() > 9000, true)
		browser.leave()
		r.wantNothingHeld()
	})
}

package core

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// stuck is a consumer whose deliveries take until it is released.
type stuck struct {
	receiver
	released chan struct{}
}

func (s *stuck) Deliver(t *queue.Turn, d queue.Dispatch) {
	<-s.released
	s.receiver.Deliver(t, d)
}

func TestASlowDeliveryHoldsUpNoOtherConnection(t *testing.T) {
	for name, slow := range map[string]struct {
		selector string
		trait    trait
	}{
		"a costly selector": {costly, sized(1)},
		"a large message":   {"", sized(1 << 20)},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				ann, bob, released := r.connect("ann"), r.connect("bob"), make(chan struct{})
				ann.consumeAfter(info.Consumer{Destination: named("slow"), Selector: slow.selector, Prefetch: 9}, func(*queue.Turn, queue.Dispatch) { <-released })
				first := ann.postAheadOfDisk(r.message("slow", slow.trait))
				second := ann.post(r.message("other", transient), noTransaction)
				bob.send(1, "other")
				bob.send(1, "other", transient)
				sameList(t, "the slow sender's answers", []error{first.err(), second.err()}, errUnanswered, errUnanswered)
				close(released)
				ann.rest()
				sameList(t, "its answers afterwards", []error{first.err(), second.err()}, nil, nil)
			})
		})
	}
}

func TestSendsGoOnWhileOtherThingsAreOpenedAndClosed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		consumers := []*receiver{c.consume("q", 9), c.consume("topic://t", 9), c.consume("Consumer.A.VirtualTopic.v", 9)}
		sendToAll := func() {
			for _, to := range []string{"q", "topic://t", "topic://VirtualTopic.v"} {
				c.send(1, to)
			}
		}
		sendToAll()
		r.connect("bob").consume("Consumer.A.VirtualTopic.unrelated", 1)
		registry := r.Lock()
		sendToAll()
		registry.Unlock()
		for _, consumer := range consumers {
			same(t, "messages", len(consumer.take()), 2)
		}
	})
}

func TestASendIsRoutedAgainIfItsDestinationChangesBeforeTheCommit(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann, bob := r.connect("ann"), r.connect("bob")
		for i, names := range [][2]string{{"topic://t", "topic://t"}, {"topic://VirtualTopic.v", "Consumer.A.VirtualTopic.v"}} {
			var late *receiver
			var sent answer
			subscribe := sync.OnceFunc(func() { late = bob.open(info.Consumer{Destination: named(names[1]), Prefetch: 9, Retroactive: true}) })
			ann.Send(&ann.turn, r.message(names[0]), broker.SendOptions{With: func(*broker.Batch) error {
				subscribe()
				return nil
			}}, sent.done)
			ann.rest()
			must(t, sent.err())
			sameList(t, "messages", numbersOf(late.take()), int64(i+1))
		}
	})
}

func TestASendThatKeepsMeetingChangesStillCommits(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann, builds := r.connect("ann"), 0
		consumer, m := ann.consume("topic://t", 9), r.message("topic://t")
		must(t, r.CommitAndWait(func(batch *broker.Batch) error {
			err := batch.Route(m, store.Origin{})
			if builds++; builds <= 3 {
				batch.View(func(registry *broker.Registry) { registry.HoldSenders(registry.Destination(m.Destination)) })
			}
			return err
		}))
		sameList(t, "messages", numbersOf(consumer.take()), 1)
	})
}

func TestBlockedSendersShareOneGoroutine(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		const senders = 500
		before := runtime.NumGoroutine()
		answers := make([]*answer, senders)
		for i := range answers {
			answers[i] = r.connect(fmt.Sprint(i)).post(r.message("small", sized(1000), transient), noTransaction)
			r.clients[i].rest()
		}
		wantError(t, answers[senders/2].err(), errUnanswered)
		same(t, "few goroutines", runtime.NumGoroutine()-before < 10, true)
		sameList(t, "the order", r.connect("consumer").consume("small", 1).drain(), upTo(senders)...)
		must(t, answers[senders-1].err())
	})
}

// costly is a selector that matches all messages.
const costly = "colour LIKE '%' OR XPATH '/a' OR TRUE"

// delayed is a consumer that does something before each delivery.
type delayed struct {
	receiver
	before func(*queue.Turn, queue.Dispatch)
}

func (d *delayed) Deliver(t *queue.Turn, dispatch queue.Dispatch) {
	d.before(t, dispatch)
	d.receiver.Deliver(t, dispatch)
}

func (c *client) consumeAfter(described info.Consumer, before func(*queue.Turn, queue.Dispatch)) *receiver {
	sink := &delayed{receiver: receiver{client: c}, before: before}
	var err error
	sink.Consumer, err = c.Subscribe(&c.turn, described, sink)
	must(c.rig.tb, err)
	c.rest()
	return &sink.receiver
}

// sendsAtOnce reports whether a persistent send is confirmed while no time passes.
func (c *client) sendsAtOnce(to string) bool {
	var sent answer
	m := c.rig.message(to)
	go queue.InTurn(func(t *queue.Turn) { c.Send(t, m, broker.SendOptions{}, sent.done) })
	synctest.Wait()
	return sent.err() == nil
}

type flushCount struct{ atomic.Int64 }

func (f *flushCount) Flush() { f.Add(1) }

func TestALongRunOfSlowDeliveriesIsWrittenAsItGoes(t *testing.T) {
	scenario(t, func(r *rig) { r.disk.stalled = true }, func(t *testing.T, r *rig) {
		ann, flushes := r.connect("ann"), new(flushCount)
		r.connect("bob").consumeAfter(info.Consumer{Destination: named("slow"), Selector: costly, Prefetch: 9}, func(t *queue.Turn, _ queue.Dispatch) {
			time.Sleep(time.Second)
			t.Flush(flushes)
		})
		for range 3 {
			ann.post(r.message("slow"), noTransaction)
		}
		ann.sync()
		time.Sleep(2500 * time.Millisecond)
		written := flushes.Load()
		time.Sleep(time.Second)
		same(t, "deliveries written before the last", written, 2)
	})
}

func TestASenderAheadOfItsSlowDeliveriesHoldsUpNoOther(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const messages = 2 * unwrittenBytes >> 20
		ann, bob, released := r.connect("ann"), r.connect("bob"), make(chan struct{})
		consumer := bob.consumeAfter(info.Consumer{Destination: named("slow"), Prefetch: 99}, func(*queue.Turn, queue.Dispatch) { <-released })
		ann.postAheadOfDisk(r.message("slow", large))
		var sending sync.WaitGroup
		sending.Go(func() {
			for range messages - 1 {
				ann.post(r.message("slow", large), noTransaction)
			}
		})
		synctest.Wait()
		unhindered := bob.sendsAtOnce("other")
		close(released)
		sending.Wait()
		ann.rest()
		same(t, "another's send is confirmed", unhindered, true)
		same(t, "the slow messages", len(consumer.drain()), messages)
	})
}

func TestANewSelectorSearchesABacklogOnlyOnceTheRegistryIsFree(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann := r.connect("ann")
		ann.send(2, "slow", transient)
		consumer := &receiver{client: ann}
		_, err := ann.Subscribe(&ann.turn, info.Consumer{Destination: named("slow"), Selector: costly, Prefetch: 10}, consumer)
		must(t, err)
		same(t, "deliveries within Subscribe", len(consumer.got), 0)
		ann.turn.Finish()
		same(t, "deliveries at the end of the turn", len(consumer.got), 2)
	})
}

func TestTheStoreWaitsForNoCostlySelectorAfterACommit(t *testing.T) {
	scenario(t, func(r *rig) { r.setPolicy("slow", func(p *policy.Policy) { p.StrictPrefetch = true }) }, func(t *testing.T, r *rig) {
		ann, bob, released := r.connect("ann"), r.connect("bob"), make(chan struct{})
		consumer := ann.consumeAfter(info.Consumer{Destination: named("slow"), Selector: costly, Prefetch: 1}, func(_ *queue.Turn, d queue.Dispatch) {
			if d.Message.ID.Sequence == 2 {
				<-released
			}
		})
		bob.send(2, "slow")
		id := ann.begin(false)
		consumer.acknowledge(id, consumer.take()...)
		r.disk.set(func(d *disk) { d.stalled = true })
		ann.Commit(&ann.turn, id, new(answer).done)
		r.disk.set(func(d *disk) { d.stalled = false })
		synctest.Wait()
		unhindered := bob.sendsAtOnce("other")
		close(released)
		same(t, "another's send is confirmed", unhindered, true)
	})
}

func TestTheStoreWaitsForNoWorkThatABatchLeaves(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		ann, bob, released := r.connect("ann"), r.connect("bob"), make(chan struct{})
		bob.send(1, "q")
		r.disk.set(func(d *disk) { d.stalled = true })
		// Such work may have to wait for the registry, as an advisory does.
		ann.Send(&ann.turn, r.message("q"), broker.SendOptions{With: func(batch *broker.Batch) error {
			batch.Then(func(*queue.Turn) { <-released })
			return nil
		}}, new(answer).done)
		r.disk.set(func(d *disk) { d.stalled = false })
		synctest.Wait()
		unhindered := bob.sendsAtOnce("other")
		close(released)
		same(t, "another's send is confirmed", unhindered, true)
	})
}

func TestALongLineOfBlockedSendsHoldsUpNoOtherLine(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Limits.StoreBytes = 1000 }, func(t *testing.T, r *rig) {
		ann, bob, carl := r.connect("ann"), r.connect("bob"), r.connect("carl")
		r.disk.set(func(d *disk) { d.admits = true })
		filler := carl.consume("filler", 1)
		carl.send(1, "filler", sized(2000))
		carl.consumeAfter(info.Consumer{Destination: named("slow"), Prefetch: 9}, func(*queue.Turn, queue.Dispatch) { time.Sleep(time.Second) })
		ann.post(r.message("slow"), noTransaction)
		for range 3 {
			ann.post(r.message("slow", transient), noTransaction)
		}
		sent := bob.post(r.message("other"), noTransaction)
		bob.rest()
		wantError(t, sent.err(), errUnanswered)
		filler.drain()
		time.Sleep(1500 * time.Millisecond)
		err := sent.err()
		time.Sleep(3 * time.Second)
		must(t, err)
	})
}

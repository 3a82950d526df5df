package core

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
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
		"a costly selector": {"colour LIKE '%' OR XPATH '/a' OR TRUE", sized(1)},
		"a large message":   {"", sized(1 << 20)},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				ann, bob, sink := r.connect("ann"), r.connect("bob"), &stuck{released: make(chan struct{})}
				_, err := ann.Subscribe(&ann.turn, info.Consumer{Destination: named("slow"), Selector: slow.selector, Prefetch: 9}, sink)
				must(t, err)
				first := ann.postAheadOfDisk(r.message("slow", slow.trait))
				second := ann.post(r.message("other", transient), noTransaction)
				bob.send(1, "other")
				bob.send(1, "other", transient)
				sameList(t, "the slow sender's answers", []error{first.err(), second.err()}, errUnanswered, errUnanswered)
				close(sink.released)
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

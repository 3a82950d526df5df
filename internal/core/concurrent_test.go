package core

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// slowDisk gives a rig a disk that admits batches, and syncs only when it is told to.
func slowDisk(r *rig) { r.disk.admits, r.disk.stalled = true, true }

// consumeAndConfirm opens a consumer whose acknowledgements are its client's own.
func (c *client) consumeAndConfirm(from string) *receiver {
	return c.subscribe(info.Consumer{Destination: named(from), Prefetch: 100, ClientAcknowledges: true})
}

func (c *client) sync() {
	c.rig.disk.sync()
	c.rest()
}

func TestAnAcknowledgementConfirmsASendBeforeItsSync(t *testing.T) {
	scenario(t, slowDisk, func(t *testing.T, r *rig) {
		ann, consumer := r.connect("ann"), r.connect("bob").consumeAndConfirm("q")
		first, second := ann.post(r.message("q"), noTransaction), ann.post(r.message("q"), noTransaction)
		got := consumer.take()
		sameList(t, "dispatched before the sync", numbersOf(got), 1, 2)
		consumer.acknowledge(noTransaction, got[1])
		sameList(t, "answers while the first is unacknowledged", []error{first.err(), second.err()}, errUnanswered, errUnanswered)
		consumer.acknowledge(noTransaction, got[0])
		sameList(t, "answers", []error{first.err(), second.err()}, nil, nil)
		ann.sync()
		r.wantNothingHeld()
	})
}

func TestOnlyAnIdleConsumerIsWrittenToBeforeTheSync(t *testing.T) {
	scenario(t, slowDisk, func(t *testing.T, r *rig) {
		ann, consumer := r.connect("ann"), r.connect("bob").consumeAndConfirm("q")
		for range 3 {
			ann.post(r.message("q"), noTransaction)
		}
		before := consumer.flushes.Load()
		ann.sync()
		sameList(t, "flushes before and after the sync", []int64{before, consumer.flushes.Load()}, 1, 3)
	})
}

func TestAQueueThatIsBackedUpStoresFirstUntilItHasCaughtUp(t *testing.T) {
	scenario(t, slowDisk, func(t *testing.T, r *rig) {
		ann := r.connect("ann")
		ann.post(r.message("q"), noTransaction)
		ann.post(r.message("q"), noTransaction)
		same(t, "in the queue before the sync", r.size("q"), 1)
		ann.sync()
		consumer := r.connect("bob").consumeAndConfirm("q")
		ann.post(r.message("q"), noTransaction)
		sameList(t, "dispatched before the next sync", numbersOf(consumer.take()), 1, 2, 3)
	})
}

func TestOnlyAClientsOwnAcknowledgementConfirmsASend(t *testing.T) {
	acknowledge := func(consumer *receiver) { consumer.acknowledge(noTransaction, consumer.take()...) }
	for name, c := range map[string]struct {
		open    func(*rig) *receiver
		consume func(*receiver)
	}{
		"the protocol's": {func(r *rig) *receiver { return r.connect("bob").consume("q", 1) }, acknowledge},
		"a bridge's":     {func(r *rig) *receiver { return r.connectBridge().consumeAndConfirm("q") }, acknowledge},
		"a transaction's": {func(r *rig) *receiver { return r.connect("bob").consumeAndConfirm("q") }, func(consumer *receiver) {
			id := consumer.client.begin(false)
			consumer.acknowledge(id, consumer.take()...)
			wantError(consumer.client.rig.tb, consumer.client.do(commitNow, id), errUnanswered)
		}},
		"an expiry": {func(r *rig) *receiver { return r.connect("bob").consumeAndConfirm("q") }, func(consumer *receiver) {
			consumer.Expire(&consumer.client.turn, rangeOf(consumer.take()...))
			consumer.client.rest()
		}},
		"a browser's": {func(r *rig) *receiver { return r.connect("bob").consume("other", 1) }, func(other *receiver) {
			acknowledge(other.client.subscribe(info.Consumer{Destination: named("q"), Prefetch: 1, Browser: true, ClientAcknowledges: true}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, slowDisk, func(t *testing.T, r *rig) {
				ann, consumer := r.connect("ann"), c.open(r)
				sent := ann.post(r.message("q"), noTransaction)
				c.consume(consumer)
				wantError(t, sent.err(), errUnanswered)
				ann.sync()
				must(t, sent.err())
			})
		})
	}
}

func TestSomeMessagesAreDispatchedOnlyOnceTheyAreStored(t *testing.T) {
	scenario(t, func(r *rig) {
		slowDisk(r)
		r.setPolicy("counted", func(p *policy.Policy) { p.PersistRedelivered = true })
	}, func(t *testing.T, r *rig) {
		bob := r.connect("bob")
		consumers := map[string]*receiver{
			"counted":     bob.consumeAndConfirm("counted"),
			"topic://t":   bob.subscribe(info.Consumer{Destination: named("topic://t"), Subscription: "s", Prefetch: 1, ClientAcknowledges: true}),
			"q,topic://t": bob.consumeAndConfirm("q"),
		}
		for to, consumer := range consumers {
			r.connect(to).post(r.message(to), noTransaction)
			bob.rest()
			sameList(t, "dispatched from "+to, numbersOf(consumer.take()))
			same(t, "waiting in "+to, r.size(to), 0)
		}
	})
}

func TestSendsAskForNoSyncOnlyWhileAcknowledgementsAreQuicker(t *testing.T) {
	const syncTime = time.Millisecond
	scenario(t, slowDisk, func(t *testing.T, r *rig) {
		ann, consumer := r.connect("ann"), r.connect("bob").consumeAndConfirm("q")
		// exchange sends messages one at a time, and returns how many syncs they asked for.
		exchange := func(count int, ackTime time.Duration) int {
			before := r.disk.hurried
			for range count {
				ann.post(r.message("q"), noTransaction)
				acknowledge := func() { consumer.acknowledge(noTransaction, consumer.take()...) }
				steps := []func(){acknowledge, ann.sync}
				if ackTime > syncTime {
					slices.Reverse(steps)
				}
				time.Sleep(min(ackTime, syncTime))
				steps[0]()
				time.Sleep((ackTime - syncTime).Abs())
				steps[1]()
			}
			return r.disk.hurried - before
		}
		same(t, "syncs for a slow consumer", exchange(50, 2*syncTime), 50)
		exchange(50, syncTime/10)
		same(t, "syncs for a quick one", exchange(50, syncTime/10), 0)
		exchange(1, 4*store.UnhurriedDelay)
		same(t, "syncs once it has slowed down", exchange(50, 2*syncTime), 50)
		exchange(50, syncTime/10)
		consumer.leave()
		before := r.disk.hurried
		ann.post(r.message("q"), noTransaction)
		same(t, "syncs once it has gone", r.disk.hurried-before, 1)
	})
}

// powerCutModel is a producer, and a consumer of each kind, on a disk that syncs at random and then loses power.
type powerCutModel struct {
	*rig
	random    *rand.Rand
	producer  *client
	consumers map[string]*receiver
	// held has what each consumer has been given and not dealt with, and acknowledged what its client has acknowledged.
	held         map[string][]queue.Dispatch
	acknowledged map[string][]int64
	dispatched   map[string][]int64
	sends        []modelSend
	confirmed    []int64
}

type modelSend struct {
	message *message.Message
	answer  *answer
}

// The protocol acknowledges for the consumer of "auto". That of "relayed" sends each message on to "out" in a transaction.
var modelDestinations = []string{"a", "b", "a,b", "auto", "a,auto", "relayed"}

func TestAPowerCutLeavesEachConfirmedMessageStoredOrAcknowledged(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			scenario(t, slowDisk, func(t *testing.T, r *rig) {
				m := &powerCutModel{
					rig: r, random: rand.New(rand.NewPCG(seed, 0)), producer: r.connect("producer"),
					held: map[string][]queue.Dispatch{}, acknowledged: map[string][]int64{}, dispatched: map[string][]int64{},
					consumers: map[string]*receiver{"auto": r.connect("auto").consume("auto", 100)},
				}
				for _, name := range []string{"a", "b", "relayed"} {
					m.consumers[name] = r.connect(name).consumeAndConfirm(name)
				}
				for range 5 + m.random.IntN(60) {
					m.step()
				}
				r.disk.cutPower()
				m.producer.rest()
				r.disk.set(func(d *disk) { d.full = false })
				r.restart()
				m.check(t)
			})
		})
	}
}

func (m *powerCutModel) step() {
	switch choice := m.random.IntN(20); {
	case choice < 6:
		m.send(m.message(modelDestinations[m.random.IntN(len(modelDestinations))]))
	case choice < 7 && len(m.sends) > 0:
		if earlier := m.sends[m.random.IntN(len(m.sends))]; earlier.answer.err() == nil {
			m.producer.post(earlier.message, noTransaction)
		}
	case choice < 8:
		m.disk.set(func(d *disk) { d.full = m.random.IntN(3) == 0 })
	case choice < 10:
		m.disk.sync()
	default:
		m.consume([]string{"a", "b", "auto", "relayed"}[m.random.IntN(4)])
	}
	m.producer.rest()
	for name, consumer := range m.consumers {
		got := consumer.take()
		m.held[name] = append(m.held[name], got...)
		m.dispatched[name] = append(m.dispatched[name], numbersOf(got)...)
	}
}

func (m *powerCutModel) send(sent *message.Message) {
	a := new(answer)
	m.sends = append(m.sends, modelSend{sent, a})
	m.producer.Send(&m.producer.turn, sent, broker.SendOptions{}, func(t *queue.Turn, err error) {
		m.confirmed = append(m.confirmed, sent.ID.Sequence)
		a.done(t, err)
	})
}

func (m *powerCutModel) consume(name string) {
	consumer, held := m.consumers[name], m.held[name]
	if len(held) == 0 {
		return
	}
	i := m.random.IntN(len(held))
	d := held[i]
	m.held[name] = slices.Delete(held, i, i+1)
	if name == "relayed" {
		id := consumer.client.begin(false)
		consumer.acknowledge(id, d)
		consumer.client.post(m.message("out", with("number", d.Message.ID.Sequence)), id)
		_ = consumer.client.do(commitNow, id) // The check holds whatever becomes of it.
		return
	}
	if name != "auto" {
		m.acknowledged[name] = append(m.acknowledged[name], d.Message.ID.Sequence)
	}
	consumer.acknowledge(noTransaction, d)
}

func (m *powerCutModel) check(t *testing.T) {
	same(t, "answers in the order of the sends", slices.IsSorted(m.confirmed), true)
	c := m.connect("checker")
	for _, s := range m.sends {
		if s.answer.err() != nil && s.message.Destination.Path == "relayed" {
			must(t, c.try(s.message))
		}
	}
	relayed := m.browse("relayed")
	for _, d := range c.consume("out", 1000).take() {
		relayed = append(relayed, d.Message.Property("number").Integer)
	}
	for _, s := range m.sends {
		number, err := s.message.ID.Sequence, s.answer.err()
		for name := range strings.SplitSeq(s.message.Destination.Path, ",") {
			dispatches := occurrences(m.dispatched[name], number)
			switch {
			case dispatches > 1 || dispatches > 0 && errors.Is(err, failure.ErrLimit):
				t.Fatalf("message %d, whose answer was %v, was dispatched from %s %d times", number, err, name, dispatches)
			case name == "relayed":
				same(t, fmt.Sprint("copies of the relayed message ", number), occurrences(relayed, number), 1)
			case err == nil && !slices.Contains(m.acknowledged[name], number) && !slices.Contains(m.storedIn(name), number):
				t.Fatalf("message %d was confirmed, but is neither in %s nor acknowledged", number, name)
			}
		}
	}
}

// storedIn lists a queue's messages. For "auto" it is all that were ever durable, as the protocol's acknowledgement
// removes a message once it is.
func (m *powerCutModel) storedIn(name string) (numbers []int64) {
	if name != "auto" {
		return m.browse(name)
	}
	for _, batch := range m.disk.durable {
		for _, add := range batch.Adds {
			numbers = append(numbers, add.Origin.Sequence)
		}
	}
	return numbers
}

func occurrences(numbers []int64, number int64) int {
	return len(slices.DeleteFunc(slices.Clone(numbers), func(each int64) bool { return each != number }))
}

package core

import (
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// postDraft sends the next message as a draft whose body is its number, and then overwrites the frame as a reader would.
func (c *client) postDraft(to string, id info.Transaction, traits ...trait) *answer {
	number := c.rig.numbers.Add(1)
	frame := strconv.AppendInt([]byte("head:"), number, 10)
	defer clear(frame)
	content := message.Content{
		Header: message.Header{
			ID:          message.ID{Producer: message.ClientID{Connection: c.Info.ID}, Sequence: number},
			Destination: named(to), InTime: c.turn.Now(),
		},
		Body: message.Body{Kind: message.BytesBody, Bytes: frame[len("head:"):]},
	}
	for _, edit := range traits {
		edit(&content)
	}
	return c.post(testkit.Must(message.Draft(wire.Format, &content, frame)), id)
}

// sendDrafts sends so many, which have to be confirmed. The first to a destination takes the long way, and makes its snapshot.
func (c *client) sendDrafts(count int, to string, traits ...trait) {
	c.rig.tb.Helper()
	for range count {
		a := c.postDraft(to, noTransaction, traits...)
		c.rest()
		must(c.rig.tb, a.err())
	}
}

// passer is a sink that takes drafts too.
type passer struct {
	receiver
	passed atomic.Int64
}

func (p *passer) Pass(t *queue.Turn, d queue.Dispatch) bool {
	p.passed.Add(1)
	d.Message = testkit.Must(d.Message.Lasting())
	p.Deliver(t, d)
	return true
}

func (c *client) openPasser(described info.Consumer) *passer {
	p := new(passer)
	described.Prefetch = 30000
	p.client, p.Consumer = c, testkit.Must(c.Subscribe(&c.turn, described, p))
	c.turn.Finish()
	return p
}

func reading(name string) info.Consumer {
	return info.Consumer{Destination: named(name), Prefetch: 30000}
}

func retroactiveOnTopic() info.Consumer {
	described := reading("topic://t")
	described.Retroactive = true
	return described
}

// intact returns the numbers of what has come, and checks that each body is that of its own message.
func (r *receiver) intact() []int64 {
	tb, got := r.client.rig.tb, r.take()
	tb.Helper()
	for _, d := range got {
		same(tb, "a draft was kept", d.Message.IsDraft(), false)
		same(tb, "the body", string(testkit.Must(d.Message.Body()).Bytes), fmt.Sprint(d.Message.ID.Sequence))
	}
	return numbersOf(got)
}

func persistent(c *message.Content) { c.Persistent = true }

func TestADraftIsPassedWhereItCanBeAndEncodedForTheOthers(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		exact, wildcard, plain := c.openPasser(reading("topic://a.b")), c.openPasser(reading("topic://a.*")), c.open(reading("topic://a.b"))
		selective := c.openPasser(info.Consumer{Destination: named("topic://a.b"), Selector: "colour = 'red'"})
		noLocal := c.openPasser(info.Consumer{Destination: named("topic://a.b"), NoLocal: true})
		c.sendDrafts(2, "topic://a.b")
		c.sendDrafts(1, "topic://a.b", with("colour", "red"))
		r.connect("bob").sendDrafts(1, "topic://a.b")
		for _, each := range []*receiver{&exact.receiver, &wildcard.receiver, plain} {
			sameList(t, "all", each.intact(), upTo(4)...)
		}
		sameList(t, "selected", selective.intact(), 3)
		sameList(t, "not local", noLocal.intact(), 4)
		sameList(t, "passed", []int64{exact.passed.Load(), wildcard.passed.Load(), selective.passed.Load(), noLocal.passed.Load()}, 3, 3, 1, 1)
	})
}

func TestNothingIsPassedThatTheBrokerHasToWatchChangeOrArrange(t *testing.T) {
	withPolicy := func(edit func(*policy.Policy)) func(*rig) { return func(r *rig) { r.setPolicy("topic://t", edit) } }
	for name, prepare := range map[string]func(*rig){
		"logging of producers": func(r *rig) { r.settings.Plugins.Logging.Producers = true },
		"logging of consumers": func(r *rig) { r.settings.Plugins.Logging.Consumers = true },
		"user ids":             func(r *rig) { r.settings.Security.PopulateUserID = true },
		"history":              withPolicy(func(p *policy.Policy) { p.History.Period = time.Hour }),
		"delivered":            withPolicy(func(p *policy.Policy) { p.Advise.Delivered = true }),
		"dispatched":           withPolicy(func(p *policy.Policy) { p.Advise.Dispatched = true }),
		"consumed":             withPolicy(func(p *policy.Policy) { p.Advise.Consumed = true }),
		"strict order":         withPolicy(func(p *policy.Policy) { p.TopicOrder = policy.StrictOrder }),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, prepare, func(t *testing.T, r *rig) {
				c := r.connect("ann")
				p := c.openPasser(reading("topic://t"))
				c.sendDrafts(3, "topic://t")
				sameList(t, "messages", p.intact(), upTo(3)...)
				same(t, "passed", p.passed.Load(), 0)
			})
		})
	}
}

func TestADraftIsRoutedToAVirtualTopicsQueues(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(reading("Consumer.A.VirtualTopic.T"))
		c.sendDrafts(3, "topic://VirtualTopic.T")
		sameList(t, "messages", p.intact(), upTo(3)...)
	})
}

func TestADraftOvertakesNoMessageThatIsBeingStored(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(durableOn("t", "kept"))
		c.sendDrafts(2, "topic://t")
		r.disk.set(func(d *disk) { d.stalled = true })
		c.postDraft("topic://t", noTransaction, persistent)
		behind := c.postDraft("topic://t", noTransaction)
		c.rest()
		wantError(t, behind.err(), errUnanswered)
		r.disk.set(func(d *disk) { d.stalled = false })
		c.rest()
		c.sendDrafts(1, "topic://t")
		sameList(t, "order", p.intact(), upTo(5)...)
		same(t, "passed", p.passed.Load(), 2)
	})
}

func TestADraftOvertakesNoBlockedSend(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Limits.StoreBytes = 1 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(reading("q"))
		c.sendDrafts(2, "q")
		r.connect("bob").post(r.message("filler", sized(2000)), noTransaction)
		c.rest()
		blocked, behind := c.postDraft("q", noTransaction, persistent), c.postDraft("q", noTransaction)
		c.rest()
		wantError(t, blocked.err(), errUnanswered)
		wantError(t, behind.err(), errUnanswered)
		r.settings.Limits.StoreBytes = 1 << 30
		r.reload()
		c.rest()
		sameList(t, "order", p.intact(), 1, 2, 4, 5)
	})
}

func TestADraftInATransactionWaitsForTheCommit(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(reading("q"))
		c.sendDrafts(1, "q")
		id := c.begin(false)
		c.postDraft("q", id)
		c.sendDrafts(1, "q")
		must(t, c.do(commitNow, id))
		c.sendDrafts(1, "q")
		sameList(t, "order", p.intact(), 1, 3, 2, 4)
	})
}

func TestDraftsWaitAtAMemoryLimit(t *testing.T) {
	scenario(t, smallQueue, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.sendDrafts(2, "small")
		third := c.postDraft("small", noTransaction)
		c.rest()
		wantError(t, third.err(), errUnanswered)
		sameList(t, "messages", c.consume("small", 1).drain(), upTo(3)...)
		r.wantNothingHeld()
	})
}

func TestDraftsKeepToTheirUsersSendRate(t *testing.T) {
	scenario(t, withUserLimits(policy.UserLimit{User: "ann", SendRate: 3}), func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(reading("q"))
		c.sendDrafts(3, "q")
		same(t, "passed", p.passed.Load(), 2)
		fourth := c.postDraft("q", noTransaction)
		c.rest()
		wantError(t, fourth.err(), errUnanswered)
		time.Sleep(2 * time.Second)
		sameList(t, "messages", p.intact(), upTo(4)...)
	})
}

// onlyAnnWrites allows all else.
type onlyAnnWrites struct{}

func (onlyAnnWrites) Allows(principal *security.Principal, right security.Right, _ destination.Name) bool {
	return right != security.Write || principal.Name == "ann"
}

func TestADraftNeedsTheRightToWrite(t *testing.T) {
	prepare := func(r *rig) {
		r.settings.Security = policy.Security{Authenticator: byName{}, Authorizer: onlyAnnWrites{}}
	}
	scenario(t, prepare, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		p := c.openPasser(reading("q"))
		c.sendDrafts(2, "q")
		wantError(t, r.connect("bob").postDraft("q", noTransaction).err(), security.ErrDenied)
		sameList(t, "messages", p.intact(), 1, 2)
		same(t, "passed", p.passed.Load(), 1)
	})
}

func keeping(recovery policy.Recovery) func(*rig) {
	return func(r *rig) { r.setPolicy("topic://t", func(p *policy.Policy) { p.Recovery = recovery }) }
}

func TestARetroactiveConsumerGetsDraftsWhoseFramesAreGone(t *testing.T) {
	scenario(t, keeping(policy.Recovery{Messages: 3}), func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.sendDrafts(11, "topic://t")
		late := c.subscribe(retroactiveOnTopic())
		c.sendDrafts(9, "topic://t") // These recycle the copies that it was given.
		sameList(t, "messages", late.intact(), upTo(20)[8:]...)
		sameList(t, "a later one's", c.subscribe(retroactiveOnTopic()).intact(), 18, 19, 20)
	})
}

// Any sender to the topic would wait for the encoding, and hold up all others meanwhile.
func TestSweepingARecoveryWindowEncodesNoDraft(t *testing.T) {
	scenario(t, keeping(policy.Recovery{Age: time.Minute}), func(t *testing.T, r *rig) {
		const count = 500
		r.connect("ann").sendDrafts(count, "topic://t")
		past := r.Lookup(named("topic://t")).Past
		sweep := func(turn *queue.Turn) {
			past.Expire(turn)
			same(t, "empty", past.IsEmpty(turn, true), false)
		}
		if allocations := testing.AllocsPerRun(3, func() { queue.InTurn(sweep) }); allocations >= count {
			t.Errorf("a sweep made %v allocations", allocations)
		}
		time.Sleep(2 * time.Minute)
		same(t, "empty at last", past.IsEmpty(new(queue.Turn), true), true)
		same(t, "bytes kept", r.Quota.Recovery.Used(), 0)
	})
}

// interrupter runs work once, at the next send, when that has read its destination's snapshot.
type interrupter struct {
	broker.Limiter
	work func()
}

func (i *interrupter) AdmitSends(*security.Principal, *message.Message, int) error {
	if work := i.work; work != nil {
		i.work = nil
		work()
	}
	return nil
}

func TestAConsumerThatComesDuringASendGetsItsDraftOnce(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		sender, c := r.connect("sender"), r.connect("consumer")
		sender.sendDrafts(2, "topic://t")
		var late *passer
		r.Features.Limiter = &interrupter{r.Features.Limiter, func() { late = c.openPasser(retroactiveOnTopic()) }}
		sender.sendDrafts(2, "topic://t")
		sameList(t, "messages", late.intact(), upTo(4)...)
	})
}

func TestConsumersThatComeWhileDraftsAreSentGetEachOnceAndInOrder(t *testing.T) {
	const consumers, step = 30, 40
	r := newRig(t)
	keeping(policy.Recovery{Messages: consumers * step})(r)
	r.start()
	sender, c := r.connect("sender"), r.connect("consumers")
	due := make(chan struct{}, consumers)
	var sending sync.WaitGroup
	sending.Go(func() {
		for i := range consumers * step {
			if i%step == 0 {
				due <- struct{}{}
			}
			sender.postDraft("topic://t", noTransaction)
		}
		close(due)
	})
	var all []*passer
	for range due {
		all = append(all, c.openPasser(retroactiveOnTopic()))
		c.openPasser(reading("topic://t")).Close(&c.turn, queue.Delivered{})
		c.turn.Finish()
	}
	sending.Wait()
	must(t, sender.AwaitSync(&sender.turn))
	for _, p := range all {
		testkit.Await(t, "all messages", func() bool { return p.Queue.Health().Dispatched >= consumers*step })
		sameList(t, "messages", p.intact(), upTo(consumers*step)...)
	}
}

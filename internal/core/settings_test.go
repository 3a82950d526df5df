package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// refusalOf returns why a consumer cannot be opened.
func (c *client) refusalOf(described info.Consumer) error {
	defer c.turn.Finish()
	_, err := c.Subscribe(&c.turn, described, &receiver{client: c})
	return err
}

func TestAConnectorLimitsTheProducersAndConsumersOfEachConnection(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		login := loginOf("ID:ann", "ann")
		login.Allowance = quota.Allowance{Producers: new(1), Consumers: new(1)}
		c, err := r.login(login)
		must(t, err)
		defer c.disconnect()
		first, second := message.ClientID{Connection: "ID:ann", Value: 1}, message.ClientID{Connection: "ID:ann", Value: 2}
		must(t, c.AddProducer(&c.turn, info.Producer{ID: first}))
		wantError(t, c.AddProducer(&c.turn, info.Producer{ID: second}), failure.ErrLimit)
		c.RemoveProducer(&c.turn, first)
		must(t, c.AddProducer(&c.turn, info.Producer{ID: second}))

		consumer := c.consume("q", 1)
		wantError(t, c.refusalOf(info.Consumer{Destination: named("q")}), failure.ErrLimit)
		c.consume("topic://ActiveMQ.Advisory.TempQueue", 1).leave()
		consumer.leave()
		c.consume("q", 1)
	})
}

func TestATransactionWithTooManySendsRollsBackWhole(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.MaxUncommitted = 2 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for _, sends := range []int{2, 3} {
			id := c.begin(false)
			for range 2 {
				must(t, c.post(r.message("q"), id).err())
			}
			if sends == 2 {
				must(t, c.do((*Connection).Commit, id))
				continue
			}
			wantError(t, c.post(r.message("q"), id).err(), failure.ErrLimit)
			wantError(t, c.do((*Connection).Commit, id), failure.ErrRolledBack)
		}
		sameList(t, "committed", r.browse("q"), 1, 2)
	})
}

func TestDurableConsumersCanBeRejected(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.RejectDurables = true }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		wantError(t, c.refusalOf(info.Consumer{Destination: named("topic://t"), Subscription: "s"}), security.ErrDenied)
		c.consume("topic://t", 1)
	})
}

func TestAnOfflineSubscriptionCanCollectOnlyPersistentMessages(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.OfflinePersistentOnly = true }, func(t *testing.T, r *rig) {
		durable := info.Consumer{Destination: named("topic://t"), Subscription: "s", Prefetch: 9}
		sendBoth := func() {
			c := r.connect(message.NewID())
			c.send(1, "topic://t", transient)
			c.send(1, "topic://t")
		}
		r.connect("ann").subscribe(durable).leave()
		sendBoth()
		r.restart()
		sendBoth()
		consumer := r.connect("ann").subscribe(durable)
		sendBoth()
		sameList(t, "received", consumer.drain(), 2, 4, 5, 6)
	})
}

func TestAMarkedQueueIsShownAsOneOfDeadLetters(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.Destinations = []destination.Name{named("failed"), named("q")}
		r.settings.DeadLetterQueues = r.settings.Destinations[:1]
	}, func(t *testing.T, r *rig) {
		same(t, "marked", testkit.Must(r.Inspect.Destination(named("failed"))).DeadLetters, true)
		same(t, "unmarked", testkit.Must(r.Inspect.Destination(named("q"))).DeadLetters, false)
	})
}

func TestAPolicyCanShareTemporaryQueuesUntilTheirMakerLeaves(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.DefaultPolicy.SharedTemporary = true }, func(t *testing.T, r *rig) {
		ann, bob, name := r.connect("ann"), r.connect("bob"), destination.Name{Kind: destination.TempQueue, Path: "ID:ann:1"}
		must(t, ann.ChangeDestination(&ann.turn, info.Destination{Name: name}))
		consumer := bob.subscribe(info.Consumer{Destination: name, Prefetch: 1})
		ann.send(2, name.String(), transient)
		got := consumer.take()
		sameList(t, "received", numbersOf(got), 1)
		ann.disconnect()
		consumer.acknowledge(noTransaction, got...)
		sameList(t, "afterwards", consumer.drain())
	})
}

func TestATopicsMessageCanNameTheOneClientThatGetsIt(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.DefaultPolicy.Addressing = &policy.Addressing{Property: "to", Suffix: ".PTP"}
	}, func(t *testing.T, r *rig) {
		ann, bob := r.connect("ann"), r.connect("bob")
		anns, bobs := ann.consume("topic://t.>", 9), bob.consume("topic://t.>", 9)
		ann.send(1, "topic://t.PTP", with("to", "bob"))
		ann.send(1, "topic://t.PTP")
		ann.send(1, "topic://t.other", with("to", "bob"))
		sameList(t, "ann's", anns.drain(), 2)
		sameList(t, "bob's", bobs.drain(), 1, 2)
	})
}

func TestAnInterceptorChangesOnlyTheMessagesOfItsPolicy(t *testing.T) {
	scenario(t, func(r *rig) {
		r.setPolicy("changed", func(p *policy.Policy) {
			p.Interceptors = []policy.Interceptor{{Persistent: new(true)}, {Timestamps: &policy.Timestamps{DefaultTimeToLive: time.Minute}}}
		})
	}, func(t *testing.T, r *rig) {
		c, now := r.connect("ann"), time.Now().UnixMilli()
		for name, changed := range map[string]bool{"changed": true, "other": false} {
			consumer := c.consume(name, 1)
			c.send(1, name, transient, func(c *message.Content) { c.Timestamp = 1 })
			m := consumer.take()[0].Message
			same(t, name+" is persistent", m.Persistent, changed)
			same(t, name+" expires", m.Expiration == now+time.Minute.Milliseconds(), changed)
		}
	})
}

func TestEachBrokerAddsItsNameToATracedPath(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Plugins.PathProperty = "BrokerPath" }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		consumer := c.consume("q", 2)
		c.send(1, "q")
		c.send(1, "q", with("BrokerPath", "east"))
		got := consumer.take()
		same(t, "the first", got[0].Message.Properties().Get("BrokerPath"), any("localhost"))
		same(t, "the second", got[1].Message.Properties().Get("BrokerPath"), any("east,localhost"))
	})
}

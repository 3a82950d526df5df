package admin

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/route"
)

const deadLetterQueue = "ActiveMQ.DLQ"

var allPast = PastSelection{All: true}

func TestAMessageThatHasComeBackIsReplayedOnce(t *testing.T) {
	const q = "Consumer.A.VirtualTopic.T"
	ways := map[string]func(*rig){
		"moved": func(r *rig) {
			value(r.Move(r.tb.Context(), queueNamed(deadLetterQueue), Selection{All: true}, named(q), nil))
		},
		"copied": func(r *rig) {
			value(r.Copy(r.tb.Context(), queueNamed(deadLetterQueue), Selection{All: true}, named(q), nil))
		},
		"retried": func(r *rig) { value(r.Retry(r.tb.Context(), queueNamed(deadLetterQueue), Selection{All: true}, nil)) },
	}
	for way, bringBack := range ways {
		t.Run(way, func(t *testing.T) {
			scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
				counted := func(which PastSelection) [2]int64 {
					count := value(r.CountReplay(t.Context(), Replay{From: named(q), Which: which}))
					return [2]int64{count.Messages, count.Waiting}
				}
				reader := c.consume(q, 10)
				c.send(1, "topic://VirtualTopic.T", numbered)
				reader.reject("bad")
				c.send(1, "topic://VirtualTopic.T", numbered)
				reader.drain()
				elapse(time.Minute)
				bringBack(r)
				same(t, "while it waits again", counted(allPast), [2]int64{1, 1})
				same(t, "if it has come back after the chosen time", counted(PastSelection{Until: "30s"}), [2]int64{1, 1})
				reader.drain()
				reader.leave()
				same(t, "if it was first sent before the chosen time", counted(PastSelection{Since: "30s"}), [2]int64{1, 0})
				same(t, "once it has been consumed", counted(allPast), [2]int64{2, 0})
				value(r.Replay(t.Context(), Replay{From: named(q), Which: allPast}, nil))
				sameList(t, "the copies", r.propertiesIn(q), 1, 2)

				reader = c.consume(q, 10)
				reader.reject("bad")
				bringBack(r)
				reader.drain()
				same(t, "after the copies have come back", counted(allPast), [2]int64{2, 0})
			})
		})
	}
}

func TestEachSubscribersDeadLetterIsReplayedOnceAndNotToTheirTopic(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		readers := []*receiver{c.consume("Consumer.A.VirtualTopic.T", 9), c.consume("Consumer.B.VirtualTopic.T", 9)}
		c.send(1, "topic://VirtualTopic.T")
		for range 2 {
			for _, reader := range readers {
				reader.reject("bad")
			}
			same(t, "retried", value(r.Retry(t.Context(), queueNamed(deadLetterQueue), Selection{All: true}, nil)).Done, 2)
		}
		asked := Replay{From: named(deadLetterQueue), Which: allPast, To: named("elsewhere")}
		same(t, "to a queue", value(r.Replay(t.Context(), asked, nil)).Done, 2)
		asked.To = named("topic://VirtualTopic.T")
		progress := value(r.Replay(t.Context(), asked, nil))
		same(t, "sent to the topic, and skipped", [2]int64{progress.Done, progress.Skipped}, [2]int64{0, 2})
	})
}

func TestAReplayGivesNoSecondCopyThroughAComposite(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.Routes.Composites = []route.Composite{{Name: named("topic://outer"), ForwardTo: []route.Forward{{To: named("topic://inner,queue://q")}}}}
	}, func(t *testing.T, r *rig, c *client) {
		subscriber, reader := c.consume("topic://inner", 9), c.consume("q", 9)
		c.send(1, "topic://outer")
		c.send(1, "topic://inner")
		subscriber.drain()
		reader.drain()
		replay := func(from, to string) (Progress, error) {
			return r.Replay(t.Context(), Replay{From: named(from), Which: allPast, To: named(to)}, nil)
		}
		same(t, "to where it forwards", errors.Is(errorOf(replay("topic://outer", "topic://inner")), ErrInvalid), true)
		same(t, "to what forwards to it", errors.Is(errorOf(replay("topic://inner", "topic://outer")), ErrInvalid), true)
		same(t, "from beside it", value(replay("q", "topic://inner")).Skipped, 1)
		same(t, "to another topic", value(replay("topic://inner", "topic://other")).Done, 2)
		sameList(t, "second copies", subscriber.drain())
	})
}

func TestAReplayGivesASubscriptionNothingThatIsAddressedToAnotherClient(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.DefaultPolicy.Addressing = &policy.Addressing{Property: "to", Suffix: ".PTP"}
	}, func(t *testing.T, r *rig, c *client) {
		mine := c.subscribe("topic://T.PTP", info.Consumer{Subscription: "mine", Prefetch: 9})
		c.send(1, "topic://T.PTP", with("to", "app"))
		c.send(2, "topic://T.PTP", with("to", "another"))
		mine.drain()
		asked := Replay{From: named("topic://T.PTP"), Which: allPast, ClientID: "app", Subscription: "mine"}
		same(t, "counted", value(r.CountReplay(t.Context(), asked)).Messages, 1)
		value(r.Replay(t.Context(), asked, nil))
		same(t, "got", len(mine.drain()), 1)
	})
}

func TestAUserReplaysElsewhereOnlyInItsOwnName(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.Security.Authorizer, s.Security.PopulateUserID = allRights{}, true
	}, func(t *testing.T, r *rig, _ *client) {
		value(r.asUser("bob").Send(named("q"), Draft{}))
		value(r.Purge(t.Context(), queueNamed("q"), nil))
		for to, want := range map[string]string{"q": "bob", "elsewhere": "ann"} {
			value(r.asUser("ann").Replay(t.Context(), Replay{From: named("q"), Which: allPast, To: named(to)}, nil))
			same(t, "the sender in "+to, r.all(queueNamed(to), PageQuery{})[0].UserID, want)
		}
	})
}

func TestWhatTheBrokerHasRedeliveredIsReplayedOnce(t *testing.T) {
	const q = "Consumer.A.VirtualTopic.T"
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		twice := policy.RedeliveryPolicy{MaxRedeliveries: 2, InitialDelay: time.Second, Delay: time.Second}
		s.Plugins.Redelivery = &policy.Redelivery{Policies: []policy.RedeliveryEntry{{Pattern: named(q), Policy: twice}}}
	}, func(t *testing.T, r *rig, c *client) {
		reader := c.consume(q, 9)
		c.send(1, "topic://VirtualTopic.T")
		for range 2 {
			reader.reject("bad")
			elapse(time.Minute)
		}
		same(t, "redelivered", len(reader.drain()), 1)
		same(t, "replayed", value(r.Replay(t.Context(), Replay{From: named(q), Which: allPast}, nil)).Done, 1)
	})
}

func TestTheCopiesOfAReplayDoNotPushOutItsOriginals(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.Limits.StoreBytes = 16 << 20
	}, func(t *testing.T, r *rig, c *client) {
		c.send(50, "q", numbered, sized(100_000))
		value(r.Purge(t.Context(), queueNamed("q"), nil))
		asked := Replay{From: named("q"), Which: allPast}
		same(t, "replayed", value(r.Replay(t.Context(), asked, func(Progress) { elapse(time.Second) })).Done, 50)
		elapse(time.Second)
		same(t, "originals once history has given way", value(r.CountReplay(t.Context(), asked)).Messages, 0)
	})
}

func TestAReplayHoldsNothingInAStoreThatIsNearlyFull(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.Limits.StoreBytes = 16 << 20
	}, func(t *testing.T, r *rig, c *client) {
		c.send(50, "q", sized(100_000))
		value(r.Purge(t.Context(), queueNamed("q"), nil))
		fill := sync.OnceFunc(func() {
			for range 14 {
				c.send(10, "live", sized(100_000))
				elapse(5 * time.Second)
			}
		})
		progress := value(r.Replay(t.Context(), Replay{From: named("q"), Which: allPast}, func(Progress) { fill() }))
		same(t, "live messages, and originals that gave way", [2]int64{r.size("live"), progress.Skipped}, [2]int64{140, 50})
	})
}

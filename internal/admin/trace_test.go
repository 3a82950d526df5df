package admin

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
)

var noTx info.Transaction

func keeping(period time.Duration, limitBytes int64) func(*policy.Settings) {
	return func(s *policy.Settings) {
		s.DefaultPolicy.History = policy.History{Period: period, LimitBytes: limitBytes}
	}
}

var keepingAnHour = keeping(time.Hour, 0)

func correlated(id string) trait { return func(c *message.Content) { c.CorrelationID = id } }

func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) trace(text string) []Story {
	r.tb.Helper()
	return value(r.Trace(r.tb.Context(), TraceQuery{Text: text, Limit: MaxStories})).Stories
}

func (r *rig) story(text string) Story {
	r.tb.Helper()
	stories := r.trace(text)
	same(r.tb, "stories of "+text, len(stories), 1)
	return stories[0]
}

// told lists the steps and then the places, each with its destinations.
func told(s Story) []string {
	steps := mapped(s.Steps, func(step StoryStep) string {
		return strings.TrimSpace(step.Action + " " + step.Destination + " " + step.To)
	})
	return append(steps, mapped(s.Places, func(p Place) string { return p.State + " " + p.Destination })...)
}

func (r *rig) keptNumbers(selector string) []int64 {
	return mapped(r.trace(selector), func(s Story) int64 { return numberOf(s.Message) })
}

// propertiesIn lists the property n of a queue's messages, which a copy has in common with its original.
func (r *rig) propertiesIn(name string) []int64 {
	return mapped(r.all(queueNamed(name), PageQuery{}), func(m Message) int64 { return value(strconv.ParseInt(m.Properties[0].Value, 10, 64)) })
}

func TestAStoryGoesThroughAVirtualTopicADeadLetterAndARetry(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		const topic, q, dead = "topic://VirtualTopic.T", "queue://Consumer.A.VirtualTopic.T", "queue://ActiveMQ.DLQ"
		first := c.consume(q, 10)
		c.send(1, topic, correlated("order-1"))
		elapse(time.Second)
		first.leave()
		second, tx := c.consume(q, 10), c.begin("undone")
		elapse(time.Second)
		second.settle(func(t *queue.Turn, span queue.Range) {
			must(r.tb, second.Acknowledge(t, span, tx))
			c.Rollback(t, tx, ignore)
			second.Reject(t, span, "java.lang.Error: no stock")
		})
		elapse(time.Second)
		want := []string{
			"sent " + topic, "routed " + topic + " " + q, "dispatched " + q, "returned " + q, "dispatched " + q, "rolled back " + q,
			"dead-lettered " + q + " " + dead,
		}
		sameList(t, "the story so far", told(r.story("order-1")), append(slices.Clone(want), "waiting "+dead)...)
		value(r.Retry(t.Context(), queueNamed(dead), Selection{All: true}, nil))
		elapse(time.Second)
		want = append(want, "retried "+dead+" "+q, "dispatched "+q)
		sameList(t, "in flight", told(r.story("order-1")), append(slices.Clone(want), "in flight "+q)...)
		second.acknowledge(noTx)
		r.restart()
		story := r.story(r.story("order-1").Message.ID)
		sameList(t, "after a restart", told(story), append(want, "acknowledged "+q)...)
		same(t, "the sender", story.Steps[0].ClientID, "app")
		same(t, "the cause", story.Steps[6].Detail, "poisoned: java.lang.Error: no stock")
		same(t, "who retried it", story.Steps[7].Operator, operator)
		same(t, "the time of its return", story.Steps[3].Time.Sub(story.Steps[0].Time), time.Second)
	})
}

func TestAStoryTellsOfDelaysTransactionsExpiryAndOperators(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q", correlated("delayed"), with(schedule.DelayProperty, int64(5000)))
		sameList(t, "while it waits", told(r.story("delayed")), "scheduled queue://q", "scheduled queue://q")
		elapse(6 * time.Second)
		value(r.Move(t.Context(), queueNamed("q"), Selection{All: true}, named("other"), nil))
		elapse(time.Second)
		value(r.Purge(t.Context(), queueNamed("other"), nil))
		story := r.story("delayed")
		sameList(t, "delayed", told(story), "scheduled queue://q", "released queue://q", "moved queue://q queue://other", "deleted queue://other")
		same(t, "who deleted it", story.Steps[3].Operator, operator)

		c.send(1, "q", correlated("brief"), transient, func(c *message.Content) { c.Expiration = time.Now().UnixMilli() + 1 })
		elapse(time.Minute)
		sameList(t, "expired", told(r.story("brief")), "sent queue://q", "expired queue://q")

		reader, tx := c.subscribe("topic://t.>", info.Consumer{Subscription: "d", Prefetch: 1}), c.begin("sending")
		c.post(r.message("topic://t.1", correlated("transacted")), tx)
		c.Commit(&c.turn, tx, ignore)
		tx = c.begin("receiving")
		reader.acknowledge(tx)
		c.Commit(&c.turn, tx, ignore)
		c.rest()
		story = r.story("transacted")
		sameList(t, "transacted", told(story), "sent topic://t.1", "dispatched topic://t.1", "acknowledged topic://t.>")
		same(t, "its sender and subscription", story.Steps[0].ClientID+story.Steps[2].Subscription, "appd")
	})
}

func TestAWaitingMessageIsFoundWithoutHistory(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.subscribe("topic://t", info.Consumer{Subscription: "d"})
		c.send(3, "q", numbered)
		c.send(1, "q,topic://t", correlated("both"))
		c.send(1, "q", correlated("later"), with(schedule.DelayProperty, int64(5000)))
		sameList(t, "places", told(r.story("both")), "waiting topic://t", "waiting queue://q")
		sameList(t, "a job", told(r.story("later")), "scheduled queue://q")
		sameList(t, "by selector", r.keptNumbers("n >= 2"), 2, 3)
		same(t, "unknown", len(r.trace("ID:none")), 0)
		same(t, "a bad selector", errors.Is(errorOf(r.Trace(t.Context(), TraceQuery{Text: "n >= "})), ErrInvalid), true)
		same(t, "a replay", errors.Is(errorOf(r.CountReplay(t.Context(), Replay{From: named("q"), Which: PastSelection{All: true}})), ErrNotFound), true)
	})
}

func TestAMessageIsKeptForThePeriodAfterItHasLeft(t *testing.T) {
	scenario(t, keeping(time.Minute, 0), func(t *testing.T, r *rig, c *client) {
		c.send(1, "slow", numbered)
		c.send(1, "fast", numbered)
		c.consume("fast", 1).drain()
		elapse(59 * time.Second)
		sameList(t, "within the period", r.keptNumbers("n > 0"), 1, 2)
		elapse(2 * time.Minute)
		sameList(t, "one that still waits", told(r.story("n > 0")), "sent queue://slow", "waiting queue://slow")
		c.consume("slow", 1).drain()
		r.restart()
		elapse(59 * time.Second)
		sameList(t, "after it has left", told(r.story("n > 0")), "sent queue://slow", "dispatched queue://slow", "acknowledged queue://slow")
		elapse(20 * time.Second)
		same(t, "what is left on disk", len(value(r.Disk()).Holders), 0)
	})
}

func TestHistoryOutlastsItsSettingByItsPeriodAndThenLeavesNoTrace(t *testing.T) {
	scenario(t, keeping(time.Minute, 0), func(t *testing.T, r *rig, c *client) {
		c.send(1, "q", numbered)
		c.consume("q", 1).drain()
		elapse(time.Second)
		keeping(0, 0)(&r.settings)
		r.restart()
		elapse(50 * time.Second)
		sameList(t, "kept", r.keptNumbers("n > 0"), 1)
		elapse(30 * time.Second)
		same(t, "backlogs in the store", len(r.running.Load().Log.Backlogs()), 1)
	})
}

func TestAReloadStartsHistoryForConsumersThatAreOpen(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		reader := c.consume("q", 1)
		keepingAnHour(&r.settings)
		must(t, r.running.Load().Reload(r.settings))
		c.send(1, "q", correlated("new"))
		reader.drain()
		sameList(t, "story", told(r.story("new")), "sent queue://q", "dispatched queue://q", "acknowledged queue://q")
	})
}

func TestTheOldestGoAtTheLimit(t *testing.T) {
	scenario(t, keeping(time.Hour, 55_000), func(t *testing.T, r *rig, c *client) {
		c.send(20, "q", numbered, sized(10_000))
		c.consume("q", 20).drain()
		elapse(time.Second)
		sameList(t, "kept", r.keptNumbers("n > 0"), between(16, 20)...)
	})
}

func TestHistoryGivesWayToLiveMessages(t *testing.T) {
	scenario(t, func(s *policy.Settings) {
		keepingAnHour(s)
		s.Limits.StoreBytes = 16 << 20
	}, func(t *testing.T, r *rig, c *client) {
		c.send(60, "past", numbered, sized(100_000))
		c.consume("past", 100).drain()
		same(t, "kept while there is room", len(r.trace("n > 0")), 60)
		for range 14 {
			c.send(10, "live", sized(100_000))
			elapse(5 * time.Second)
		}
		same(t, "live messages", r.size("live"), 140)
		same(t, "kept", len(r.trace("n > 0")), 0)
	})
}

func TestAMoveIntoNothingButHistoryIsRefused(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		c.send(1, "q")
		err := errorOf(r.Move(t.Context(), queueNamed("q"), Selection{All: true}, named("topic://unread"), nil))
		same(t, "refused", errors.Is(err, ErrConflict), true)
	})
}

func TestErasedMessagesStayErased(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		c.send(4, "q", numbered)
		c.consume("q", 4).drain()
		id := r.story("n = 1").Message.ID
		same(t, "by id", value(r.Erase(t.Context(), named("q"), PastSelection{IDs: []string{id}}, nil)).Done, 1)
		same(t, "by selector", value(r.Erase(t.Context(), named("q"), PastSelection{Selector: "n = 3"}, nil)).Done, 1)
		same(t, "with no choice", errors.Is(errorOf(r.Erase(t.Context(), named("q"), PastSelection{}, nil)), ErrInvalid), true)
		r.restart()
		same(t, "its stories", len(r.trace(id)), 0)
		sameList(t, "kept", r.keptNumbers("n > 0"), 2, 4)
	})
}

func TestAReplaySendsWhatWasCountedInItsOrder(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		for range 3 {
			c.send(3, "q", numbered)
			elapse(10 * time.Second)
		}
		reader := c.consume("q", 10)
		reader.drain()
		reader.leave()
		c.send(1, "q", numbered)
		asked := Replay{From: named("q"), Which: PastSelection{Since: "25s", Selector: "n <> 5"}}
		count := value(r.CountReplay(t.Context(), asked))
		same(t, "counted and waiting", [2]int64{count.Messages, count.Waiting}, [2]int64{5, 1})
		same(t, "replayed", value(r.Replay(t.Context(), asked, nil)).Done, 5)
		sameList(t, "the queue", r.propertiesIn("q"), 10, 4, 6, 7, 8, 9)

		c.consume("q", 10).drain()
		asked = Replay{From: named("q"), Which: PastSelection{Since: "1h", Until: "15s"}, To: named("elsewhere")}
		value(r.Replay(t.Context(), asked, nil))
		sameList(t, "elsewhere", r.propertiesIn("elsewhere"), between(1, 6)...)
		all := Replay{From: named("q"), Which: PastSelection{All: true}}
		same(t, "copies are not replayed again", value(r.CountReplay(t.Context(), all)).Messages, 10)

		stories := r.trace(r.trace("n = 1")[0].Message.ID)
		same(t, "the original and its copy", len(stories), 2)
		same(t, "the copy's mark", stories[1].OriginalID, stories[0].Message.ID)
		sameList(t, "the copy", told(stories[1]), "replayed queue://q queue://elsewhere", "waiting queue://elsewhere")
	})
}

func TestAReplayGivesNoOtherSubscriberASecondCopy(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		const topic = "topic://VirtualTopic.T"
		mine := c.subscribe(topic, info.Consumer{Subscription: "mine", Selector: "n <> 2", Prefetch: 9})
		others := []*receiver{c.subscribe(topic, info.Consumer{Subscription: "other", Prefetch: 9}), c.consume("topic://VirtualTopic.>", 9),
			c.consume("Consumer.B.VirtualTopic.T", 9)}
		own := c.consume("Consumer.A.VirtualTopic.T", 9)
		c.send(3, topic, numbered)
		for _, reader := range append(others, mine, own) {
			reader.drain()
		}
		all := PastSelection{All: true}
		for _, to := range []string{topic, "topic://VirtualTopic.U"} {
			same(t, "to "+to, errors.Is(errorOf(r.Replay(t.Context(), Replay{From: named(topic), Which: all, To: named(to)}, nil)), ErrInvalid), true)
		}
		fromQueue := Replay{From: named("Consumer.A.VirtualTopic.T"), Which: all, To: named(topic)}
		same(t, "back to the topic", value(r.Replay(t.Context(), fromQueue, nil)).Skipped, 3)
		value(r.Replay(t.Context(), Replay{From: fromQueue.From, Which: all}, nil))
		value(r.Replay(t.Context(), Replay{From: named(topic), Which: all, ClientID: "app", Subscription: "mine"}, nil))
		same(t, "the subscription's and the queue's", [2]int{len(mine.drain()), len(own.drain())}, [2]int{2, 3})
		for _, reader := range others {
			sameList(t, "another's", reader.drain())
		}
	})
}

func TestAReplayCanBeStopped(t *testing.T) {
	scenario(t, keepingAnHour, func(t *testing.T, r *rig, c *client) {
		c.send(1500, "q")
		value(r.Purge(t.Context(), queueNamed("q"), nil))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		progress, err := r.Replay(ctx, Replay{From: named("q"), Which: PastSelection{All: true}}, func(p Progress) {
			if p.Done > 0 {
				stop()
			}
		})
		same(t, "stopped", errors.Is(err, context.Canceled), true)
		same(t, "done and sent", [2]int64{progress.Done, r.size("q")}, [2]int64{1024, 1024})
	})
}

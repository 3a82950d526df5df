package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	amqp "github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/store"
)

func TestSelectionsChooseWhatIsMovedCopiedAndDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		ctx, from := t.Context(), queueNamed("a")
		c.send(8, "a", numbered)
		c.send(2, "a", numbered, transient)
		holder, listed := c.consume("a", 1), r.all(from, PageQuery{})
		value(r.Move(ctx, from, Selection{IDs: []string{listed[2].ID, listed[1].Key}}, named("b"), nil))
		value(r.Move(ctx, from, Selection{Selector: "n > 6", Limit: 3}, named("b"), nil))
		value(r.Copy(ctx, from, Selection{IDs: []string{listed[3].Key}}, named("b"), nil))
		value(r.Delete(ctx, from, Selection{Selector: "n = 5 OR n = 1"}, nil))
		sameList(t, "left", r.numbersIn(from), 1, 4, 6, 10)
		sameList(t, "moved", r.numbersIn(queueNamed("b")), 2, 3, 7, 8, 9, 4)
		moved := r.all(queueNamed("b"), PageQuery{})[0]
		same(t, "destinations", moved.Destination+" "+moved.OriginalDestination, "queue://b queue://a")

		wantError(t, errorOf(r.Delete(ctx, from, Selection{IDs: []string{listed[0].Key}}, nil)), ErrNotFound)
		for _, which := range []Selection{{}, {Selector: " "}, {IDs: []string{}}, {Limit: 1}, {Selector: "n >"}, {All: true, Limit: -1}} {
			wantError(t, errorOf(r.Delete(ctx, from, which, nil)), ErrInvalid)
		}
		for to, want := range map[string]error{"a": ErrInvalid, "b.*": ErrInvalid, "temp-queue://x": ErrNotFound, "topic://unheard": ErrConflict} {
			wantError(t, errorOf(r.Move(ctx, from, everything, named(to), nil)), want)
		}
		same(t, "purge", value(r.Purge(ctx, from, nil)), Progress{Total: 4, Scanned: 4, Done: 3, InFlight: 1})
		sameList(t, "consumed", holder.drain(), 1)
		same(t, "counted", r.Overview().Discards["deleted"], 4)
		same(t, "logged", strings.Contains(r.logged.String(), "action=purge user=olga from=here:1 target=queue://a outcome=done all=true done=3"), true)
		r.restart()
		sameList(t, "left after a restart", r.numbersIn(from))
		sameList(t, "moved after a restart", r.numbersIn(queueNamed("b")), 2, 3, 7, 8, 4)
	})
}

// A crash leaves the store as it was after some batch, and the snapshot shows each such state.
func TestAMoveLeavesEachMessageInOnePlaceAfterEveryBatch(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		const messages = 3000
		c.send(messages, "a")
		var states []*store.Snapshot
		r.disk.watch(func(batch *store.Batch) {
			batch.Snapshot = new(store.Snapshot)
			states = append(states, batch.Snapshot)
		})
		var reported []int64
		value(r.Move(t.Context(), queueNamed("a"), everything, named("b"), func(p Progress) { reported = append(reported, p.Done) }))
		sameList(t, "progress", reported, stepMessages, 2*stepMessages, messages)
		same(t, "batches, with the new queue's", len(states), 4)
		for _, state := range states {
			var stored uint64
			for _, backlog := range (*state)().Backlogs {
				stored += backlog.Keys.GetCardinality()
			}
			same(t, "stored", stored, messages)
		}
		same(t, "removals outside a batch", r.disk.removes.Load(), 0)
		sameList(t, "moved", r.numbersIn(queueNamed("b")), between(1, messages)...)
	})
}

func TestAMoveThatIsStoppedLosesNothing(t *testing.T) {
	prepare := func(s *policy.Settings) {
		small := policy.Default()
		small.MemoryBytes, small.InMemory.Queue = 1, true
		s.Policies = []policy.Entry{{Pattern: named("small"), Policy: small}}
	}
	scenario(t, prepare, func(t *testing.T, r *rig, c *client) {
		c.send(3000, "a")
		c.send(1, "small")
		ctx, cancel := context.WithCancel(t.Context())
		done, err := r.Move(ctx, queueNamed("a"), everything, named("b"), func(Progress) { cancel() })
		wantError(t, err, context.Canceled)
		same(t, "done", done.Done, stepMessages)
		wantError(t, errorOf(r.Move(t.Context(), queueNamed("a"), everything, named("small"), nil)), ErrConflict)
		r.rest()
		r.disk.full = true
		wantError(t, errorOf(r.Move(t.Context(), queueNamed("a"), everything, named("b"), nil)), ErrConflict)
		r.rest()
		r.disk.full = false
		sameList(t, "left", r.numbersIn(queueNamed("a")), between(stepMessages+1, 3000)...)
		done, err = r.Move(t.Context(), queueNamed("a"), everything, named("b"), func(Progress) { r.stop() })
		wantError(t, err, ErrStandby)
		r.start()
		sameList(t, "both", append(r.numbersIn(queueNamed("b")), r.numbersIn(queueNamed("a"))...), between(1, 3000)...)
		same(t, "moved", r.size("b"), stepMessages+done.Done)
	})
}

func TestAMoveAndAConsumerNeverBothGetAMessage(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(4000, "a", numbered, func(m *message.Content) {
			m.Persistent, m.GroupID = m.ID.Sequence%3 > 0, strconv.FormatInt(m.ID.Sequence%7, 10)
		})
		first, second := c.consume("a", 20), c.consume("a", 20)
		var consumed []int64
		// After the first step the consumers overtake the move, and get messages that it has listed.
		value(r.Move(t.Context(), queueNamed("a"), Selection{Selector: "n % 3 <> 0 AND n < 2400"}, named("b"), func(p Progress) {
			for p.Done == stepMessages && len(consumed) < 800 {
				consumed = slices.Concat(consumed, first.acknowledge(info.Transaction{}), second.acknowledge(info.Transaction{}))
			}
		}))
		r.rest = func() {}
		var moving sync.WaitGroup
		moving.Go(func() { value(r.Move(t.Context(), queueNamed("a"), everything, named("b"), nil)) })
		for r.size("a") > 0 {
			got := slices.Concat(first.drain(), second.drain())
			if consumed = append(consumed, got...); len(got) == 0 {
				time.Sleep(time.Millisecond)
			}
		}
		moving.Wait()
		sameList(t, "all", slices.Sorted(slices.Values(append(consumed, r.numbersIn(queueNamed("b"))...))), between(1, 4000)...)
	})
}

func TestCopyingIntoTheSameQueueEndsAndIsNoDuplicate(t *testing.T) {
	scenario(t, func(s *policy.Settings) { s.DefaultPolicy.Prioritized = true }, func(t *testing.T, r *rig, c *client) {
		c.send(2500, "a", func(m *message.Content) { m.Priority = uint8(m.ID.Sequence%2) * 9 })
		same(t, "copied", value(r.Copy(t.Context(), queueNamed("a"), everything, named("a"), nil)).Done, 2500)
		same(t, "size", r.size("a"), 5000)
		before := r.disk.reads.Load()
		same(t, "purged", value(r.Purge(t.Context(), queueNamed("a"), nil)).Done, 5000)
		same(t, "read for the purge", r.disk.reads.Load(), before)
	})
}

func TestADamagedMessageIsShownSkippedAndCanBeDeleted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		c.send(3, "a")
		key := r.all(queueNamed("a"), PageQuery{})[1].Key
		r.disk.damaged.Store(value(strconv.ParseUint(key, 10, 64)))
		sameList(t, "errors", mapped(r.all(queueNamed("a"), PageQuery{}), func(m Message) string { return m.Error }), "", store.ErrDamaged.Error(), "")
		same(t, "move", value(r.Move(t.Context(), queueNamed("a"), everything, named("b"), nil)),
			Progress{Total: 3, Scanned: 3, Done: 2, Skipped: 1, Reason: store.ErrDamaged.Error()})
		value(r.Delete(t.Context(), queueNamed("a"), Selection{IDs: []string{key}}, nil))
		same(t, "size", r.size("a"), 0)
	})
}

func TestRetrySendsEachDeadLetterToTheQueueRecordedOnIt(t *testing.T) {
	prepare := func(s *policy.Settings) {
		s.DefaultPolicy.DeadLetters.Shared, s.DefaultPolicy.DeadLetters.Once = named("ActiveMQ.DLQ.Queue.decoy"), true
		s.Routes.Mirror = &route.Mirror{Prefix: "mirror."}
	}
	scenario(t, prepare, func(t *testing.T, r *rig, c *client) {
		ctx, dead := t.Context(), queueNamed("ActiveMQ.DLQ.Queue.decoy")
		a, b, mirror := c.consume("a", 10), c.consume("b", 10), c.consume("topic://mirror.a", 10)
		c.send(2, "a")
		r.format = amqp.Format
		c.send(1, "b")
		c.send(1, dead.Queue.Path)
		a.reject("boom")
		b.reject("boom")
		b.leave()
		must(t, r.DeleteDestination(named("b")))
		sameList(t, "mirrored", mirror.drain(), 1, 2)
		value(r.Move(ctx, dead, Selection{Origin: "queue://b"}, named("parked"), nil))
		value(r.Retry(ctx, queueNamed("parked"), everything, nil))
		back := r.all(queueNamed("b"), PageQuery{})[0]
		same(t, "in the queue made again", [2]any{numberOf(back), back.OriginalDestination}, [2]any{int64(3), ""})
		sameList(t, "its properties", mapped(back.Properties, func(p Property) string { return p.Name }), "originalExpiration", "dlqRetries")
		for range 3 { // The audit of dead letters has to let them die again.
			same(t, "retry", value(r.Retry(ctx, dead, everything, nil)),
				Progress{Total: 3, Scanned: 3, Done: 2, Skipped: 1, Reason: "it records no original destination"})
			sameList(t, "retried", a.reject("boom"), 1, 2)
		}
		sameList(t, "mirrored again", mirror.drain())
		wantError(t, errorOf(r.Destination(named("decoy"))), ErrNotFound)
		sameList(t, "dead-letter queues", mapped(value(r.Destinations(Query{DeadLetters: true})).Items, nameOfDestination), dead.Queue.Path)
	})
}

func TestRetryGivesASubscriptionsDeadLetterToItAlone(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		durable := func(c *client, name, topic string) *receiver {
			return c.subscribe(topic, info.Consumer{Subscription: name, Prefetch: 10})
		}
		failing, gone, well := durable(c, "failing", "topic://VirtualTopic.*"), durable(c, "gone", "topic://VirtualTopic.t"), durable(c, "well", "topic://VirtualTopic.t")
		queued := c.consume("Consumer.A.VirtualTopic.t", 10)
		c.send(1, "topic://VirtualTopic.t", with("originalClientId", "app"), with("originalSubscription", "well"))
		failing.reject("boom")
		gone.reject("boom")
		queued.reject("boom")
		well.drain()
		wantError(t, r.DeleteSubscription("app", "gone"), ErrConflict)
		r.restart()
		must(t, r.DeleteSubscription("app", "gone"))
		done := value(r.Retry(t.Context(), dlq, everything, nil))
		same(t, "retry", done, Progress{Total: 3, Scanned: 3, Done: 2, Skipped: 1, Reason: `client "app" has no durable subscription "gone"`})
		r.restart()
		sameList(t, "for the one that failed", r.numbersIn(Backlog{ClientID: "app", Subscription: "failing"}), 1)
		sameList(t, "for the other", r.numbersIn(Backlog{ClientID: "app", Subscription: "well"}))
		sameList(t, "for the virtual topic's queue", r.numbersIn(queueNamed("Consumer.A.VirtualTopic.t")), 1)
		sameList(t, "delivered", durable(r.connect("app"), "failing", "topic://VirtualTopic.*").drain(), 1)
	})
}

func TestDeadLettersAreGroupedByCauseAndOrigin(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		const java = "java.lang.Throwable: Delivery[7] exceeds redelivery policy limit:RedeliveryPolicy {destination = null, maximumRedeliveries = 6}, " +
			"cause:com.shop.S3Exception: no order %d for %x-f00d\n\tat line %[1]d"
		a := c.consume("a", 10)
		for i := range 3 {
			c.send(1, "a")
			a.reject(fmt.Sprintf(java, 17*i, 0xabc+i))
		}
		c.send(2, "b", func(m *message.Content) { m.Expiration = m.ID.Sequence })
		c.send(1, dlq.Queue.Path)
		groups := value(r.DeadLetters(t.Context(), dlq)).Groups
		sameList(t, "groups", mapped(groups, func(g DeadLetterGroup) string {
			return fmt.Sprint(g.Count, g.Obstacle == "", " ", g.Origin, " ", g.Cause)
		}),
			"3 true queue://a java.lang.Throwable: Delivery[#] exceeds redelivery policy limit, cause:com.shop.S3Exception: no order # for #",
			"2 true queue://b java.lang.Throwable: Message Expired. Expiration:#",
			"1 false unknown unknown")
		expired := groups[1]
		sameList(t, "browsed", mapped(r.all(dlq, PageQuery{Cause: expired.Cause}), numberOf), 4, 5)
		value(r.Retry(t.Context(), dlq, Selection{Cause: expired.Cause, Origin: expired.Origin}, nil))
		sameList(t, "retried, and not expired again", c.consume("b", 10).drain(), 4, 5)
		value(r.Delete(t.Context(), dlq, Selection{Cause: Unknown}, nil))
		sameList(t, "left", r.numbersIn(dlq), 1, 2, 3)
	})
}

package core

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/store/journal/simulated"
)

// onSmallDisk keeps the journal on a disk of 1 MiB.
func onSmallDisk(r *rig) {
	small := simulated.New()
	small.Capacity = 1 << 20
	r.openStore = func() store.Store {
		opened, err := journal.Open(journal.Options{Directory: "small", Folder: small, SegmentBytes: 128 << 10, Logger: silent})
		must(r.tb, err)
		return opened
	}
}

// fill sends messages until the disk refuses one even after the journal has freed what it can, and returns how many it took.
func (c *client) fill(to string, traits ...trait) (count int64) {
	for refusals := 0; refusals < 2; {
		err := c.try(c.rig.message(to, append(traits, sized(2000))...))
		if errors.Is(err, store.ErrFull) {
			refusals++
			time.Sleep(5 * time.Second)
			continue
		}
		must(c.rig.tb, err)
		count, refusals = count+1, 0
	}
	return count
}

func expiringIn(d time.Duration) trait { return expiringAt(time.Now().Add(d).UnixMilli()) }

// listAll returns a queue and its messages, as an operator sees them.
func (r *rig) listAll(name string) (bl manage.Backlog, listed []queue.Listed) {
	bl, err := r.Manage.Queue(named(name))
	must(r.tb, err)
	for l, err := range bl.Scan(queue.Scope{}) {
		must(r.tb, err)
		listed = append(listed, l)
	}
	return bl, listed
}

func (r *rig) subscribeOffline(topic string, count int) {
	c := r.connect("subscriber")
	for i := range count {
		c.subscribe(info.Consumer{Destination: named(topic), Subscription: fmt.Sprint(i), Prefetch: 1}).leave()
	}
}

// drainFor consumes a queue for a time, and returns how many messages it got.
func (c *client) drainFor(name string, d time.Duration) (count int64) {
	consumer := c.consume(name, 10)
	defer consumer.leave()
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
		count += int64(len(consumer.drain()))
	}
	return count
}

func TestMessagesThatExpireOnAFullDiskReachTheReaderOfDeadLetters(t *testing.T) {
	scenario(t, onSmallDisk, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		sent := c.fill("q", expiringIn(time.Minute))
		same(t, "dead letters", c.drainFor(deadLetterQueue, 3*time.Minute), sent)
		c.send(1, "other", sized(2000))
	})
}

func TestDueJobsFireOnAFullDisk(t *testing.T) {
	scenario(t, onSmallDisk, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		sent := c.fill("q", with(schedule.DelayProperty, int64(60_000)))
		same(t, "delivered", c.drainFor("q", 3*time.Minute), sent)
	})
}

func TestAQueueThatFillsTheDiskCanBeMoved(t *testing.T) {
	scenario(t, onSmallDisk, func(t *testing.T, r *rig) {
		sent := r.connect("ann").fill("q")
		bl, listed := r.listAll("q")
		moved, err := bl.Forward(listed, named("b"), true)
		must(t, err)
		same(t, "moved", int64(moved), sent)
		sameList(t, "sizes", []int64{r.size("q"), r.size("b")}, 0, sent)
	})
}

func TestDeadLettersThatFillTheDiskLeaveRoomToCompleteOtherWork(t *testing.T) {
	scenario(t, onSmallDisk, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		var err error
		c.session, _, err = r.Sessions.Open(&c.turn, c.Connection.Connection, false, session.Terms{Linger: queue.Forever})
		must(t, err)
		branch := c.begin(true)
		must(t, c.post(r.message("committed", sized(2000)), branch).err())
		must(t, c.do(prepare, branch))
		c.send(1, "due", sized(2000), with(schedule.DelayProperty, int64(180_000)))
		c.send(1, "exactlyOnce", sized(2000))
		r.subscribeOffline("topic://t", 5)
		c.fill("topic://t", expiringIn(time.Minute))
		time.Sleep(3 * time.Minute)
		found, err := r.Inspect.Diagnose(named("topic://t"))
		must(t, err)
		wantError(t, found.Backlogs[0].Obstacle, store.ErrFull)

		same(t, "fired", r.size("due"), 1)
		must(t, c.do(commitPrepared, branch))
		same(t, "committed", r.size("committed"), 1)
		consumer := c.consume("exactlyOnce", 1)
		var noted answer
		c.session.Amend(&c.turn, c.Connection.Connection, session.Amendment{Add: new(session.Note), Data: make([]byte, 2000), Consumer: consumer.Consumer, Tag: tagOf(consumer.take()[0])}, noted.done)
		c.rest()
		must(t, noted.err())
	})
}

func TestDeadMessagesThatWaitForSpaceCanBeListedAndPurged(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "q")
		c.send(1, "q", transient)
		c.send(3, "q", expiringIn(time.Second))
		consumer := c.consume("q", 2)
		r.disk.set(func(d *disk) { d.full = true })
		time.Sleep(2 * time.Second)
		consumer.Reject(&c.turn, rangeOf(consumer.take()...), "refused")
		c.rest()
		time.Sleep(time.Minute + deadLetterRetry/2)
		found, err := r.Inspect.Diagnose(named("q"))
		must(t, err)
		sameList(t, "set aside, in flight", []int64{found.Backlogs[0].SetAside, found.InFlight}, 5, 0)
		same(t, "dispatched again", len(consumer.take()), 0)

		bl, listed := r.listAll("q")
		deleted, err := bl.Delete(listed)
		must(t, err)
		same(t, "deleted", deleted, 5)
		r.disk.set(func(d *disk) { d.full = false })
		time.Sleep(time.Minute)
		r.wantNothingHeld()
		r.restart()
		sameList(t, "sizes", []int64{r.size("q"), r.size(deadLetterQueue)}, 0, 0)
	})
}

func TestARejectedMessageKeepsItsCauseWhileItWaitsForSpace(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "q")
		c.send(1, "deleted", transient)
		r.disk.set(func(d *disk) { d.full = true })
		for _, name := range []string{"q", "deleted"} {
			consumer := c.consume(name, 1)
			consumer.Reject(&c.turn, rangeOf(consumer.take()...), "refused")
			c.rest()
			consumer.leave()
		}
		_, err := r.Manage.DeleteDestination(named("deleted"))
		must(t, err)
		r.disk.set(func(d *disk) { d.full = false })
		time.Sleep(time.Minute)
		_, letters := r.listAll(deadLetterQueue)
		same(t, "dead letters", len(letters), 1)
		same(t, "cause", letters[0].Message.Property(message.CauseProperty).String, "refused")
		r.wantNothingHeld()
	})
}

func TestDeadLettersOfManySubscriptionsWaitAtStoreUsage(t *testing.T) {
	const limitBytes, subscriptions, messages = 100_000, 20, 30
	scenario(t, func(r *rig) { r.settings.Limits.StoreBytes = limitBytes }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		r.subscribeOffline("topic://t", subscriptions)
		c.send(messages, "topic://t", sized(2000), expiringIn(time.Second))
		time.Sleep(5 * time.Minute)
		if percent := r.Log.StoreUsage() * 100 / limitBytes; percent < 100 || percent > 130 {
			t.Fatalf("%d%% of storeUsage is in use", percent)
		}
		held := c.post(r.message("q"), noTransaction)
		c.rest()
		wantError(t, held.err(), errUnanswered)
		same(t, "dead letters", c.drainFor(deadLetterQueue, 5*time.Minute), subscriptions*messages)
		must(t, held.err())
	})
}

func TestAQueueFarAboveStoreUsageCanStillBeMovedAndDeadLettered(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("ann").send(50, "q", sized(2000), expiringIn(time.Minute))
		r.settings.Limits.StoreBytes = 10_000
		r.reload()
		bl, listed := r.listAll("q")
		_, err := bl.Forward(listed, named("copies"), false)
		wantError(t, err, failure.ErrLimit)
		_, err = bl.Forward(listed, named("b"), true)
		must(t, err)
		time.Sleep(2 * time.Minute)
		same(t, "dead letters", r.size(deadLetterQueue), 50)
	})
}

func TestAnExpiredDeadLetterIsNotCaughtAgainByItsStrategy(t *testing.T) {
	expiring := func(r *rig) {
		individual := policy.DefaultIndividualDeadLetters()
		individual.PerSubscriber = true
		for _, all := range []string{">", "topic://>"} {
			r.setPolicy(all, func(p *policy.Policy) { p.DeadLetters.Individual, p.DeadLetters.TimeToLive = &individual, time.Minute })
		}
	}
	scenario(t, expiring, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		r.subscribeOffline("topic://t", 1)
		// The second queue only has the name of a dead-letter queue.
		for _, name := range []string{"q", "ActiveMQ.DLQ.Queue.direct", "topic://t"} {
			c.send(1, name, expiringIn(time.Second))
		}
		time.Sleep(45 * time.Second)
		for _, name := range []string{"Queue.q", "Queue.ActiveMQ.DLQ.Queue.direct", "Topic.t.subscriber:0"} {
			same(t, name, r.size("ActiveMQ.DLQ."+name), 1)
		}
		backlogs := len(r.Backlogs())
		time.Sleep(time.Hour)
		same(t, "backlogs", len(r.Backlogs()), backlogs)
		same(t, "dropped", r.Discards.ByName()["expired"], 3)
	})
}

func TestEachMemberOfACompositeGetsTheDeadLetterOnce(t *testing.T) {
	composite := func(r *rig) {
		r.setPolicy(">", func(p *policy.Policy) {
			p.DeadLetters.Shared.Path, p.DeadLetters.TimeToLive, p.DeadLetters.Once = "first, second,topic://alerts", time.Hour, true
		})
	}
	scenario(t, composite, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		alerts, first := c.consume("topic://alerts", 10), c.consume("first", 10)
		c.send(1, "q", expiringIn(time.Second))
		time.Sleep(time.Minute)
		sameList(t, "alerts", alerts.drain(), 1)
		letters := first.take()
		sameList(t, "letters", numbersOf(letters), 1)
		same(t, "origin", letters[0].Message.At(letters[0].Destination).OriginalDestination.Path, "q")
		first.Reject(&c.turn, rangeOf(letters...), "refused")
		c.rest()
		for _, name := range []string{"first", "second"} {
			same(t, name, r.size(name), 1)
			same(t, "marked", r.Rules().NamesDeadLetters(named(name)), true)
		}
		time.Sleep(2 * time.Hour)
		same(t, "left after its expiry", r.size("second"), 0)
		sameList(t, "further alerts", alerts.drain())
	})
}

func TestAMessageRejectedInItsDeadLetterQueueIsOfferedAgain(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, deadLetterQueue)
		consumer := c.consume(deadLetterQueue, 1)
		consumer.Release(&c.turn, rangeOf(consumer.take()...), true)
		c.rest()
		consumer.Reject(&c.turn, rangeOf(consumer.take()...), "refused")
		c.rest()
		sameList(t, "next", consumer.drain(), 2)
		time.Sleep(rejectedAgainDelay / 2)
		same(t, "early deliveries", len(consumer.take()), 0)
		time.Sleep(rejectedAgainDelay)
		again := consumer.take()
		sameList(t, "offered again", numbersOf(again), 1)
		same(t, "redeliveries", again[0].Redeliveries, 0)
	})
}

func TestWaitingForSpaceReadsOneMessageARound(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("ann").send(100, "q", expiringIn(time.Second))
		r.disk.set(func(d *disk) { d.full = true })
		time.Sleep(time.Minute + deadLetterRetry/2)
		before := r.disk.reads.Load()
		time.Sleep(10 * deadLetterRetry)
		same(t, "reads", r.disk.reads.Load()-before, 10)
	})
}

package admin

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

func (r *rig) measured(name string) MeasuredDestination {
	r.tb.Helper()
	r.rest()
	for _, d := range r.Measure(r.tb.Context()).Destinations {
		if d.FullName() == named(name) {
			return d
		}
	}
	r.tb.Fatalf("%s is not measured", name)
	return MeasuredDestination{}
}

func aged(d time.Duration) inspect.Age { return inspect.Age{Duration: d, Known: true} }

func arrivingNow(c *message.Content) { c.InTime = time.Now().UnixMilli() }

func TestTheAgeIsThatOfTheFirstMessageToComeWhereverItIs(t *testing.T) {
	prioritized := func(s *policy.Settings) { s.DefaultPolicy.Prioritized = true }
	scenario(t, prioritized, func(t *testing.T, r *rig, app *client) {
		for _, priority := range []uint8{4, 9, 0} {
			app.send(1, "q", arrivingNow, func(c *message.Content) { c.Priority = priority })
			time.Sleep(time.Minute)
		}
		same(t, "behind a more urgent one", r.measured("q").Age, aged(3*time.Minute))

		r.restart()
		same(t, "after a restart", r.measured("q").Age, aged(3*time.Minute))
		reads := r.disk.reads.Load()
		r.measured("q")
		same(t, "reads for a second measurement", r.disk.reads.Load(), reads)

		consumer := r.connect("worker").consume("q", 1)
		sameList(t, "first", consumer.acknowledge(info.Transaction{}), 2)
		same(t, "in flight", r.measured("q").Age, aged(3*time.Minute))
		sameList(t, "second", consumer.acknowledge(info.Transaction{}), 1)
		same(t, "once it is acknowledged", r.measured("q").Age, aged(time.Minute))
		consumer.drain()
		same(t, "empty", r.measured("q").Age, aged(0))
	})
}

func TestASubscriptionHasAnAge(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, app *client) {
		app.subscribe("topic://t", info.Consumer{Subscription: "away"}).leave()
		app.send(2, "topic://t", arrivingNow)
		time.Sleep(time.Minute)
		same(t, "age", r.Measure(t.Context()).Subscriptions[0].Age, aged(time.Minute))
	})
}

func TestWaitsAndEachRedeliveryAreCountedOnce(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, app *client) {
		app.send(2, "q", arrivingNow)
		time.Sleep(3 * time.Second)
		consumer := app.consume("q", 10)
		var both queue.Range
		consumer.settle(func(_ *queue.Turn, one queue.Range) { both.Last = one.Last })
		consumeAndRollBack := func(name string) {
			tx := app.begin(name)
			must(t, consumer.Acknowledge(&app.turn, both, tx))
			must(t, app.await(func(done commit.Done) { app.Rollback(&app.turn, tx, done) }))
		}
		consumeAndRollBack("first")
		same(t, "after a rollback", r.measured("q").Redelivered, 0)
		waits := r.Measure(t.Context()).Waits
		same(t, "waits", waits.Count, 2)
		same(t, "their sum", waits.SumSeconds, 6)

		consumeAndRollBack("second")
		same(t, "repeated by the client", r.measured("q").Redelivered, 2)
		consumer.Release(&app.turn, both, true)
		app.rest()
		same(t, "and by the broker", r.measured("q").Redelivered, 4)
	})
}

func TestACallerWithoutRightsIsGivenNoMeasurements(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, app *client) {
		app.subscribe("topic://t", info.Consumer{Subscription: "s", Prefetch: 1})
		app.send(1, "topic://t")
		stranger := r.service.As(Caller{Name: "stranger"})
		same(t, "refused", stranger.Pause(named("q")) != nil, true)
		m := stranger.Measure(t.Context())
		same(t, "lists", len(m.Destinations)+len(m.Subscriptions), 0)
		same(t, "counts", m.Waits.Count+m.Syncs.Count+m.Confirmations.Count+uint64(m.Refusals.Rights), 0)
		same(t, "what a monitor sees", r.Measure(t.Context()).Refusals.Rights, 1)
	})
}

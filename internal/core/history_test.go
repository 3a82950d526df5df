package core

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/history"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func keepHistory(r *rig) { r.settings.DefaultPolicy.History.Period = time.Hour }

func (r *rig) storiesOf(m *message.Message) []*history.Story {
	q := history.Query{Text: m.MessageID(), Limit: 10, Visible: func(destination.Name) bool { return true }}
	return testkit.Must(r.History.Trace(r.tb.Context(), q)).Stories
}

// tapped shows a store's batches to a function, which may empty them.
type tapped struct {
	store.Store
	see func(*store.Batch)
}

func (t tapped) Append(batch *store.Batch) {
	t.see(batch)
	t.Store.Append(batch)
}

func (r *rig) tap(see func(*store.Batch)) {
	r.openStore = func() store.Store { return tapped{r.disk, see} }
}

func TestAKeptBodyIsStoredOnceAndDispatchedAfterThat(t *testing.T) {
	var bodies atomic.Int64
	scenario(t, func(r *rig) {
		keepHistory(r)
		r.tap(func(batch *store.Batch) {
			for _, add := range batch.Adds {
				if len(add.Payload) > 10_000 && !batch.Admit {
					bodies.Add(1)
				}
			}
		})
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		readers := []*receiver{c.consume("Consumer.A.VirtualTopic.T", 1), c.consume("Consumer.B.VirtualTopic.T", 1)}
		m := r.message("topic://VirtualTopic.T", sized(10_000))
		must(t, c.try(m))
		must(t, c.try(m))
		for _, reader := range readers {
			sameList(t, "delivered", reader.drain(), 1)
		}
		same(t, "bodies offered to the store, with the duplicate", bodies.Load(), 2)
		story := r.storiesOf(m)[0]
		same(t, "destinations that keep it", len(story.KeptIn), 3)
		same(t, "steps: a send, and three in each queue", len(story.Steps), 7)
	})
}

func TestAConfirmedMessageIsInHistoryThoughACrashLosesItsSteps(t *testing.T) {
	var losesPages atomic.Bool
	scenario(t, func(r *rig) {
		keepHistory(r)
		r.tap(func(batch *store.Batch) {
			if losesPages.Load() && len(batch.Adds) > 0 && batch.Adds[0].Origin.IsZero() {
				batch.Adds[0].Targets = nil
			}
		})
	}, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		ofAnn := func(m *message.Content) { m.ID.Producer.Connection = c.Info.ID }
		must(t, c.try(r.message("q", ofAnn)))
		time.Sleep(time.Second)
		losesPages.Store(true)
		m := r.message("q", ofAnn)
		must(t, c.try(m))
		sameList(t, "consumed", c.consume("q", 2).drain(), 1, 2)
		r.stop()
		losesPages.Store(false)
		for range 2 {
			r.restart()
			steps := r.storiesOf(m)[0].Steps
			same(t, "steps", len(steps), 1)
			same(t, "what is known", [2]string{string(steps[0].Action), steps[0].Client.ClientID}, [2]string{string(info.Sent), "ann"})
		}
	})
}

func TestHistoryWaitsUntilEveryReplicaCanReadIt(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		var format atomic.Int64
		format.Store(1)
		r.Options.GroupFormat = func() int { return int(format.Load()) }
		keepHistory(r)
		r.reload()
		c := r.connect("ann")
		reader, early, late := c.consume("q", 1), r.message("q"), r.message("q")
		must(t, c.try(early))
		reader.drain()
		time.Sleep(time.Second)
		same(t, "backlogs in the store", len(r.Log.Backlogs()), 1)
		format.Store(2)
		must(t, c.try(late))
		reader.drain()
		same(t, "stories", [2]int{len(r.storiesOf(early)), len(r.storiesOf(late))}, [2]int{0, 1})
	})
}

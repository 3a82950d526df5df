package broker

import (
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestAnOperatorMakesPausesAndDeletesAQueue(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		q := named("q")
		must(t, r.CreateDestination(named("q,topic://t")))
		must(t, r.SetPaused(q, true))
		r.restart()
		for range 2 {
			_, err := r.Inject(message.Content{Header: message.Header{Destination: q, Persistent: true}}, "admin")
			must(t, err)
		}
		consumer := r.connect("ann").consume("q", 1)
		same(t, "delivered while paused", len(consumer.take()), 0)
		must(t, r.SetPaused(q, false))
		synctest.Wait()
		same(t, "delivered afterwards", len(consumer.take()), 1)
		_, err := r.DeleteDestination(q)
		wantError(t, err, ErrInUse)
		consumer.leave()
		count, err := r.DeleteDestination(q)
		must(t, err)
		same(t, "deleted", count, 2)
		r.restart()
		_, err = r.DeleteDestination(q)
		wantError(t, err, ErrNoDestination)
	})
}

func TestAnOperatorsRequestsForWhatCannotBeAreRefused(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		for _, name := range []string{"a.>", "topic://ActiveMQ.Advisory.Queue", "temp-queue://x", "topic://ActiveMQ.Scheduler.Management"} {
			wantError(t, r.CreateDestination(named(name)), destination.ErrInvalid)
		}
		wantError(t, r.SetPaused(named("topic://t"), true), destination.ErrInvalid)
		wantError(t, r.SetPaused(named("missing"), true), ErrNoDestination)
		wantError(t, r.Disconnect("ID:nobody"), ErrNotFound)
		wantError(t, r.RemoveJob("none"), ErrNotFound)
		_, err := r.Durable("ann", "none")
		wantError(t, err, ErrNoSubscription)
	})
}

func TestAnOperatorDeletesASubscriptionOnceItsClientIsDisconnected(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.subscribe(durableOn("t", "s"))
		c.send(3, "topic://t")
		_, err := r.DeleteSubscription("ann", "s")
		wantError(t, err, ErrInUse)
		must(t, r.Disconnect("ID:ann"))
		same(t, "told to end", c.reason != nil, true)
		c.disconnect()
		count, err := r.DeleteSubscription("ann", "s")
		must(t, err)
		same(t, "deleted", count, 3)
		r.restart()
		_, err = r.DeleteSubscription("ann", "s")
		wantError(t, err, ErrNoSubscription)
	})
}

func TestAnOperatorResolvesAPreparedBranch(t *testing.T) {
	for commits, want := range map[bool][]int64{true: {2}, false: {1}} {
		scenario(t, nil, func(t *testing.T, r *rig) {
			c := r.connect("ann")
			c.send(1, "q")
			consumer, id := c.consume("q", 1), c.begin(true)
			consumer.acknowledge(id, consumer.take()...)
			must(t, c.post(r.message("q"), id).err())
			must(t, c.do(prepare, id))
			r.restart()
			branch := r.Branches()[0]
			sameList(t, "sends and acknowledgements", []int{branch.Sends[named("q")], branch.Acks[named("q")]}, 1, 1)
			diagnosis, err := r.Diagnose(named("q"))
			must(t, err)
			same(t, "prepared", diagnosis.Backlogs[0].Prepared, 1)
			must(t, r.ResolveBranch(id, commits))
			same(t, "branches", len(r.Branches()), 0)
			sameList(t, "the queue", r.browse("q"), want...)
		})
	}
}

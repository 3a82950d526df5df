package core

import (
	"testing"
	"testing/synctest"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

func TestAnOperatorMakesPausesAndDeletesAQueue(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		q := named("q")
		must(t, r.Manage.CreateDestination(named("q,topic://t")))
		must(t, r.Manage.SetPaused(q, true))
		r.restart()
		for range 2 {
			_, err := r.Manage.Inject(message.Content{Header: message.Header{Destination: q, Persistent: true}}, &security.Principal{Name: "admin"})
			must(t, err)
		}
		consumer := r.connect("ann").consume("q", 1)
		same(t, "delivered while paused", len(consumer.take()), 0)
		must(t, r.Manage.SetPaused(q, false))
		synctest.Wait()
		same(t, "delivered afterwards", len(consumer.take()), 1)
		_, err := r.Manage.DeleteDestination(q)
		wantError(t, err, failure.ErrInUse)
		consumer.leave()
		count, err := r.Manage.DeleteDestination(q)
		must(t, err)
		same(t, "deleted", count, 2)
		r.restart()
		_, err = r.Manage.DeleteDestination(q)
		wantError(t, err, failure.ErrNoDestination)
	})
}

func TestAnOperatorsRequestsForWhatCannotBeAreRefused(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		for _, name := range []string{"a.>", "topic://ActiveMQ.Advisory.Queue", "temp-queue://x", "topic://ActiveMQ.Scheduler.Management"} {
			wantError(t, r.Manage.CreateDestination(named(name)), destination.ErrInvalid)
		}
		wantError(t, r.Manage.SetPaused(named("topic://t"), true), destination.ErrInvalid)
		wantError(t, r.Manage.SetPaused(named("missing"), true), failure.ErrNoDestination)
		wantError(t, r.Manage.Disconnect("ID:nobody"), failure.ErrNotFound)
		wantError(t, r.Scheduler.RemoveJob("none"), failure.ErrNotFound)
		_, err := r.Manage.Durable("ann", "none")
		wantError(t, err, failure.ErrNoSubscription)
	})
}

func TestAnOperatorDeletesASubscriptionOnceItsClientIsDisconnected(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.subscribe(durableOn("t", "s"))
		c.send(3, "topic://t")
		_, err := r.Manage.DeleteSubscription("ann", "s")
		wantError(t, err, failure.ErrInUse)
		must(t, r.Manage.Disconnect("ID:ann"))
		same(t, "told to end", c.reason != nil, true)
		c.disconnect()
		count, err := r.Manage.DeleteSubscription("ann", "s")
		must(t, err)
		same(t, "deleted", count, 3)
		r.restart()
		_, err = r.Manage.DeleteSubscription("ann", "s")
		wantError(t, err, failure.ErrNoSubscription)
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
			branch := r.Transactions.Branches()[0]
			sameList(t, "sends and acknowledgements", []int{branch.Sends[named("q")], branch.Acks[named("q")]}, 1, 1)
			diagnosis, err := r.Inspect.Diagnose(named("q"))
			must(t, err)
			same(t, "prepared", diagnosis.Backlogs[0].Prepared, 1)
			must(t, r.Transactions.ResolveBranch(id, commits))
			same(t, "branches", len(r.Transactions.Branches()), 0)
			sameList(t, "the queue", r.browse("q"), want...)
		})
	}
}

package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

func (r *rig) scanQueue(name string) (backlog manage.Backlog, listed []queue.Listed) {
	backlog, err := r.Manage.Queue(named(name))
	must(r.tb, err)
	for each, err := range backlog.Scan(queue.Scope{}) {
		must(r.tb, err)
		listed = append(listed, each)
	}
	return backlog, listed
}

func TestAnOperatorCopiesMovesAndDeletesMessages(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("ann").send(4, "q")
		q, listed := r.scanQueue("q")
		one := func(count int, err error) {
			t.Helper()
			must(t, err)
			same(t, "count", count, 1)
		}
		_, err := q.Forward(listed, named("q"), true)
		wantError(t, err, destination.ErrInvalid)
		_, err = q.Forward(listed, named("topic://unheard"), true)
		wantError(t, err, failure.ErrUnwanted)
		one(q.Forward(listed[:1], named("other"), false))
		one(q.Forward(listed[1:2], named("other"), true))
		one(q.Delete(listed[1:3]))
		same(t, "size", q.Size(), 2)
		same(t, "damaged", q.Damaged().IsEmpty(), true)
		r.restart()
		sameList(t, "left", r.browse("q"), 1, 4)
		sameList(t, "arrived", r.browse("other"), 1, 2)
	})
}

func TestARetriedDeadLetterGoesOnlyToWhereItDied(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		queued, failed, other := c.consume("q", 1), c.subscribe(durableOn("t", "failed")), c.subscribe(durableOn("t", "other"))
		c.send(1, "q")
		c.send(1, "topic://t")
		for _, consumer := range []*receiver{queued, failed} {
			consumer.Reject(&c.turn, rangeOf(consumer.take()...), "poison")
			c.rest()
		}
		dead, listed := r.scanQueue(deadLetterQueue)
		same(t, "origin", listed[1].Message.Origin(), message.Origin{Destination: named("topic://t"), ClientID: "ann", Subscription: "failed"})
		for origin, want := range map[message.Origin]error{
			{}:                                failure.ErrNoDestination,
			{Destination: named("topic://t")}: failure.ErrNoSubscription,
			{Destination: named("topic://u"), ClientID: "ann", Subscription: "failed"}: failure.ErrNoSubscription,
			{Destination: named(deadLetterQueue)}:                                      destination.ErrInvalid,
			{Destination: named("temp-queue://gone")}:                                  failure.ErrNoDestination,
		} {
			wantError(t, dead.CheckRetry(origin), want)
		}
		must(t, dead.CheckRetry(message.Origin{Destination: named("gone")}))
		for _, each := range listed {
			must(t, dead.CheckRetry(each.Message.Origin()))
		}
		_, err := dead.Retry(listed)
		must(t, err)
		c.rest()
		sameList(t, "the queue", queued.drain(), 1)
		sameList(t, "the subscription", failed.drain(), 2)
		sameList(t, "the other, once", other.drain(), 2)
		same(t, "dead letters", dead.Size(), 0)
	})
}

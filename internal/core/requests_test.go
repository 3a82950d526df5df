package core

import (
	"errors"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
)

func TestANumberedMessageThatIsSentAgainIsStoredOnceAndAnOfferedOneEachTime(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for range 2 {
			var numbered, offered answer
			c.Send(&c.turn, r.message("numbered"), broker.SendOptions{ClientID: message.ID{Producer: message.ClientID{Connection: "own"}, Sequence: 1}}, numbered.done)
			c.Send(&c.turn, r.message("offered"), broker.SendOptions{Resent: true}, offered.done)
			c.rest()
			must(t, errors.Join(numbered.err(), offered.err()))
		}
		sameList(t, "numbered", r.browse("numbered"), 1)
		sameList(t, "offered", r.browse("offered"), 2, 4)
	})
}

func TestADoomedTransactionRollsBack(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		id := c.begin(false)
		must(t, c.post(r.message("q"), id).err())
		c.Doom(id, failure.ErrMalformed)
		wantError(t, c.do(commitNow, id), failure.ErrRolledBack)
		same(t, "queued", r.size("q"), 0)
	})
}

func TestAMessageThatCannotBeEncodedIsDeadLetteredAndALargerPrefetchBringsMore(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(4, "q")
		consumer := c.consume("q", 1)
		broker.Undeliverable(&c.turn, consumer.take()[0], failure.ErrMalformed)
		c.rest()
		sameList(t, "dead letters", r.browse(deadLetterQueue), 1)
		same(t, "prefetch", consumer.SetPrefetch(&c.turn, 2), 2)
		c.rest()
		sameList(t, "delivered", numbersOf(consumer.take()), 2, 3)
	})
}

func TestTheHeadroomOfTheStoreFollowsTheStrictestPolicy(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("q", func(p *policy.Policy) { p.StorePercent = 50 })
		r.reload()
		same(t, "headroom", r.Inspect.StoreHeadroom(inspect.Usage{Bytes: 100, LimitBytes: 1000}), 400)
	})
}

package broker

import (
	"errors"
	"testing"

	"github.com/godwit-mq/godwit/internal/message"
)

func TestANumberedMessageThatIsSentAgainIsStoredOnceAndAnOfferedOneEachTime(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for range 2 {
			var numbered, offered answer
			c.SendNumbered(&c.turn, r.message("numbered"), message.ID{Producer: message.ClientID{Connection: "own"}, Sequence: 1}, numbered.done)
			c.Offer(&c.turn, r.message("offered"), offered.done)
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
		c.Doom(id, ErrMalformed)
		wantError(t, c.do(commit, id), ErrRolledBack)
		same(t, "queued", r.size("q"), 0)
	})
}

func TestAMessageThatCannotBeEncodedIsDeadLetteredAndALargerPrefetchBringsMore(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(4, "q")
		consumer := c.consume("q", 1)
		Undeliverable(&c.turn, consumer.take()[0], ErrMalformed)
		c.rest()
		sameList(t, "dead letters", r.browse(deadLetterQueue), 1)
		same(t, "prefetch", consumer.SetPrefetch(&c.turn, 2), 2)
		c.rest()
		sameList(t, "delivered", numbersOf(consumer.take()), 2, 3)
	})
}

func TestTheHeadroomOfTheStoreFollowsTheStrictestPolicy(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.setPolicy("q", func(p *Policy) { p.StorePercent = 50 })
		r.reload()
		same(t, "headroom", r.StoreHeadroom(Usage{Bytes: 100, LimitBytes: 1000}), 400)
	})
}

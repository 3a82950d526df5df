package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/info"
)

var toRetain = with(retain.RetainProperty, true)

func TestATopicRetainsItsLastMessageAcrossARestartUntilAnEmptyOne(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "topic://t", toRetain, sized(1))
		c.send(1, "topic://t", sized(1))
		r.restart()
		c = r.connect("ann")
		m, err := retain.Retained(&c.turn, c.Connection.Connection, named("topic://t"))
		must(t, err)
		same(t, "retained", m.ID.Sequence, 2)
		same(t, "marked", m.IsSet(retain.RetainedProperty), true)
		late := c.subscribe(info.Consumer{Destination: named("topic://t"), Prefetch: 10, Retroactive: true})
		sameList(t, "retroactive", late.drain(), 2)
		plain := c.consume("topic://t", 10)
		sameList(t, "plain", plain.drain())
		retain.Recall(&c.turn, plain.Consumer, named("topic://>"))
		c.rest()
		sameList(t, "recalled", plain.drain(), 2)
		c.send(1, "topic://t", toRetain)
		r.restart()
		c = r.connect("ann")
		m, err = retain.Retained(&c.turn, c.Connection.Connection, named("topic://t"))
		must(t, err)
		same(t, "after an empty one", m, nil)
	})
}

func TestARetainedMessageExpiresAndOneThatIsTooLargeDoesNotReplaceIt(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Limits.MemoryBytes = 1 << 20 }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(1, "topic://t", toRetain, sized(1), expiringAt(time.Now().Add(time.Minute).UnixMilli()))
		wantError(t, c.try(r.message("topic://t", toRetain, sized(300<<10))), failure.ErrLimit)
		consumer := c.consume("q", 10)
		recall := func() []int64 {
			retain.Recall(&c.turn, consumer.Consumer, named("topic://t"))
			c.rest()
			return consumer.drain()
		}
		sameList(t, "in time", recall(), 1)
		pass(2 * time.Minute)
		sameList(t, "too late", recall())
	})
}

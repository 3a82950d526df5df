package broker

import (
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Undeliverable dead-letters a message that its protocol has failed to encode, so that it does not meet each later
// consumer in turn. It never blocks, and any goroutine may call it.
func Undeliverable(t *queue.Turn, dispatch queue.Dispatch, cause error) {
	if dispatch.Consumer == nil {
		return // It has come from no queue.
	}
	c, where := consumerOf(dispatch.Consumer), dispatch.Destination
	b := c.connection.broker
	b.log.Error("cannot deliver a message", "id", dispatch.Message.ID, "destination", where, "consumer", c.info.ID, "error", cause)
	claimed, _ := dispatch.Consumer.Claim(t, queue.One(queue.Tag{Sequence: dispatch.Sequence, Destination: where}), nil)
	for _, d := range claimed {
		c.connection.Go(func(t *queue.Turn) { c.RejectWithheld(t, d, "java.lang.Throwable: "+cause.Error()) })
	}
}

// Go runs work that may block on a goroutine of its own, unless the broker is stopping.
func (c *Connection) Go(work func(*queue.Turn)) { c.broker.start(func() { queue.InTurn(work) }) }

// RejectWithheld is Reject for a message that Withhold has claimed. It may block, and any goroutine may call it.
func (c *Consumer) RejectWithheld(t *queue.Turn, d *queue.Delivery, cause string) {
	c.giveUpClaimed(t, d, death{reason: discardPoisoned, cause: cause})
}

func (c *Consumer) giveUpClaimed(t *queue.Turn, d *queue.Delivery, why death) {
	b := c.connection.broker
	switch {
	case c.info.Browser:
		d.Discard(t)
	case c.subscriber != nil && !c.subscriber.durable():
		b.discard(t, d, why.reason)
	default:
		b.await(t, b.unwritten, nil)
		b.bury(t, d, why)
	}
}

// build turns a panic of a format or a selector into the failure of this one change.
func (ch *change) build(build func(*change) error) (err error) {
	defer panics.Recover("route a message", &err)
	return build(ch)
}

package broker

import (
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// MarkDelivered notes that the application has been given the messages up to last, which frees their share of the prefetch.
func (c *Consumer) MarkDelivered(t *queue.Turn, last queue.Tag) { c.Queue.MarkDelivered(t, last) }

// Acknowledge removes the messages of a range: at once, or at the commit of a transaction unless that is zero.
// The removal is durable once a following Sync is done.
//
// A range that is not in flight removes nothing. That is usual after a failover, so it is no error, but a transaction
// cannot commit after it.
func (c *Consumer) Acknowledge(t *queue.Turn, acknowledged queue.Range, id info.Transaction) error {
	b := c.Connection.broker
	if !id.IsZero() && !c.info.Browser {
		return c.Connection.Transactions.AddAck(t, id, c, acknowledged)
	}
	var few [4]*queue.Delivery
	deliveries, _ := c.Queue.Claim(t, acknowledged, few[:0])
	for _, d := range deliveries {
		if emit := c.consumedEvent(d); emit != nil {
			t.Defer(emit)
		}
		b.Report(t, Acknowledged, d, nil)
		d.Discard(t)
		if c.info.ClientAcknowledges && !c.Connection.IsBridge() {
			d.Confirm(t)
		}
	}
	return nil
}

// consumedEvent returns what to run once a claimed delivery is consumed, or nil. It may read from disk.
func (c *Consumer) consumedEvent(d *queue.Delivery) func(*queue.Turn) {
	b, bl := c.Connection.broker, BacklogOf(d)
	if !b.IsObserved(Consumed, bl.Policy()) || c.info.Browser {
		return nil
	}
	dispatch, err := d.Dispatch()
	if err != nil {
		return nil
	}
	return b.emitLater(Event{Kind: Consumed, Where: bl.Where(dispatch.Destination), Policy: bl.Policy(), Message: dispatch.Message, Consumer: c})
}

// Acks are acknowledgements that take effect with a batch.
type Acks struct {
	Deliveries []*queue.Delivery
	events     []func(*queue.Turn)
}

// Claim adds the messages of a range to acks, and reports whether the range was just as the client said.
func (c *Consumer) Claim(t *queue.Turn, acknowledged queue.Range, acks *Acks) (exact bool) {
	before := len(acks.Deliveries)
	acks.Deliveries, exact = c.Queue.Claim(t, acknowledged, acks.Deliveries)
	for _, d := range acks.Deliveries[before:] {
		d.CountIfRepeated()
		if emit := c.consumedEvent(d); emit != nil {
			acks.events = append(acks.events, emit)
		}
	}
	return exact
}

// Acknowledge makes acknowledgements a part of the batch.
func (b *Batch) Acknowledge(acks Acks) {
	b.Settle(acks.Deliveries...)
	b.Then(acks.events...)
	b.Report(Acknowledged, acks.Deliveries...)
}

// Release hands the messages of a range back, for any consumer to get. With failed set they count as redelivered.
// It never blocks, and any goroutine may call it.
func (c *Consumer) Release(t *queue.Turn, released queue.Range, failed bool) {
	deliveries, _ := c.Queue.Claim(t, released, nil)
	queue.Return(t, deliveries, failed)
}

// Withhold claims a message in flight, so that it goes to no other consumer when this one closes. The caller must
// discard, reject or return it. It returns nil if the message is not in flight.
func (c *Consumer) Withhold(t *queue.Turn, tag queue.Tag) *queue.Delivery {
	if deliveries, _ := c.Queue.Claim(t, queue.One(tag), nil); len(deliveries) > 0 {
		return deliveries[0]
	}
	return nil
}

// Reject gives up on the messages of a range, which are dead-lettered or tried again later.
func (c *Consumer) Reject(t *queue.Turn, rejected queue.Range, cause string) {
	deliveries, _ := c.Queue.Claim(t, rejected, nil)
	c.giveUp(t, Cause{discard.Poisoned, cause}, deliveries...)
}

// RejectWithheld is Reject for a message that Withhold has claimed. It may block, and any goroutine may call it.
func (c *Consumer) RejectWithheld(t *queue.Turn, d *queue.Delivery, cause string) {
	c.giveUp(t, Cause{discard.Poisoned, cause}, d)
}

// Expire takes back the messages of a range, which the client has found to be expired.
func (c *Consumer) Expire(t *queue.Turn, expired queue.Range) {
	deliveries, _ := c.Queue.Claim(t, expired, nil)
	c.giveUp(t, Cause{Reason: discard.Expired}, deliveries...)
}

func (c *Consumer) giveUp(t *queue.Turn, cause Cause, claimed ...*queue.Delivery) {
	b := c.Connection.broker
	for _, d := range claimed {
		switch {
		case c.info.Browser:
			d.Discard(t)
		case c.Subscription != nil && !c.Subscription.Key.IsDurable():
			b.Discard(t, d, cause.Reason)
		default:
			b.Quota.AwaitDisk(t, nil)
			b.Features.DeadLetters.Handle(t, d, cause)
		}
	}
}

// Undeliverable dead-letters a message that its protocol has failed to encode, so that it does not meet each later
// consumer in turn. It never blocks, and any goroutine may call it.
func Undeliverable(t *queue.Turn, dispatch queue.Dispatch, cause error) {
	if dispatch.Consumer == nil {
		return // It has come from no queue.
	}
	c, where := ConsumerOf(dispatch.Consumer), dispatch.Destination
	c.Connection.broker.Logger.Error("cannot deliver a message", "id", dispatch.Message.ID, "destination", where, "consumer", c.Info().ID, "error", cause)
	if d := c.Withhold(t, queue.Tag{Sequence: dispatch.Sequence, Destination: where}); d != nil {
		c.Connection.Go(func(t *queue.Turn) { c.RejectWithheld(t, d, "java.lang.Throwable: "+cause.Error()) })
	}
}

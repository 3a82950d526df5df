package broker

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// MarkDelivered notes that the application has been given the messages up to last, which frees their share of the prefetch.
func (c *Consumer) MarkDelivered(t *queue.Turn, last queue.Tag) { c.queue.MarkDelivered(t, last) }

// Acknowledge removes the messages of a span: at once, or at the commit of a transaction unless that is zero.
// The removal is durable once a following Sync is done.
//
// A span that is not in flight removes nothing. That is usual after a failover, so it is no error, but a transaction
// cannot commit after it.
func (c *Consumer) Acknowledge(t *queue.Turn, span queue.Range, id info.Transaction) error {
	b := c.connection.broker
	if b.rules.Load().Plugins.Logging.Consumers {
		b.log.Info("received an acknowledgement", "consumer", c.Info().ID, "last", span.Last.Sequence, "count", span.Count)
	}
	if !id.IsZero() && !c.info.Browser {
		return c.acknowledgeInTransaction(t, span, id)
	}
	var few [4]*queue.Delivery
	deliveries, _ := c.queue.Claim(t, span, few[:0])
	for _, d := range deliveries {
		if advise := c.consumedAdvisory(d); advise != nil {
			t.Defer(advise)
		}
		d.Discard(t)
	}
	return nil
}

// Release hands the messages of a span back, for any consumer to get. With failed set they count as redelivered.
// It never blocks, and any goroutine may call it.
func (c *Consumer) Release(t *queue.Turn, span queue.Range, failed bool) {
	deliveries, _ := c.queue.Claim(t, span, nil)
	queue.Return(t, deliveries, failed)
}

// Reject gives up on the messages of a span, which are dead-lettered or tried again later.
func (c *Consumer) Reject(t *queue.Turn, span queue.Range, cause string) {
	c.giveUp(t, span, death{reason: discardPoisoned, cause: cause})
}

// Expire takes back the messages of a span, which the client has found to be expired.
func (c *Consumer) Expire(t *queue.Turn, span queue.Range) {
	c.giveUp(t, span, death{reason: discardExpired})
}

func (c *Consumer) giveUp(t *queue.Turn, span queue.Range, why death) {
	deliveries, _ := c.queue.Claim(t, span, nil)
	for _, d := range deliveries {
		c.giveUpClaimed(t, d, why)
	}
}

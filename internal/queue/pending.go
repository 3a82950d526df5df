package queue

import "slices"

// maxPendingBytes is how much a consumer's pending deliveries may hold before dispatch to it pauses.
const maxPendingBytes = 512 << 10

// pending lists the deliveries that are in flight but have not reached the sink: those that wait for their count to be
// stored, and those behind them.
type pending struct {
	deliveries []pendingDelivery
	bytes      int64
	// credit is the part of the consumer's credit that they will use.
	credit int
}

// nonePending is shared, so it must never change.
var nonePending pending

type pendingDelivery struct {
	*Delivery
	dispatch Dispatch
	// version is the version of its queue's redelivery counts that must be stored first, or 0.
	version    uint64
	usesCredit bool
}

func (p *pending) account(d *pendingDelivery, sign int) {
	p.bytes += int64(sign) * d.dispatch.Message.Size()
	if d.usesCredit {
		p.credit += sign
	}
}

// deliver passes a delivery to the sink, unless it has to wait. The consumer is locked.
func (c *Consumer) deliver(t *Turn, d *Delivery, dispatch *Dispatch) {
	q := d.queue
	d.countedFirst = q.options.CountKeeper != nil && d.Stored() && q.options.CountKeeper.StoresCountFirst()
	if !d.countedFirst && len(c.pending.deliveries) == 0 {
		c.credit = max(c.credit-1, 0)
		c.options.Sink.Deliver(t, *dispatch)
		return
	}
	if c.pending == &nonePending {
		c.pending = new(pending)
	}
	waiting := pendingDelivery{Delivery: d, dispatch: *dispatch, usesCredit: c.credit > c.pending.credit}
	if d.countedFirst {
		waiting.version = q.restart.set(d.key, d.redeliveries+1)
		if q.restart.await(c, waiting.version) {
			t.report(Event{Kind: Uncounted, Queue: q})
		}
	}
	c.pending.account(&waiting, 1)
	c.pending.deliveries = append(c.pending.deliveries, waiting)
}

// deliverPending passes on the deliveries that need wait no longer.
func (c *Consumer) deliverPending(t *Turn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done := 0
	for ; done < len(c.pending.deliveries); done++ {
		d := &c.pending.deliveries[done]
		if d.usesCredit && c.credit == 0 || !d.queue.restart.isStored(d.version) {
			break
		}
		if d.usesCredit {
			c.credit--
		}
		c.pending.account(d, -1)
		c.options.Sink.Deliver(t, d.dispatch)
	}
	if done > 0 {
		c.pending.deliveries = slices.Delete(c.pending.deliveries, 0, done)
	}
	c.freed(t)
}

// fitPendingToCredit returns the pending deliveries whose credit the client has withdrawn, and goes on with the others.
func (c *Consumer) fitPendingToCredit(t *Turn) {
	var returned []*Delivery
	c.mu.Lock()
	for c.pending.credit > c.credit {
		returned = c.takeLastPending(returned)
	}
	c.mu.Unlock()
	restoreAll(t, returned)
	c.deliverPending(t)
}

// takeLastPending removes the newest pending delivery. Unless that has been claimed, it is also taken out of flight and
// appended to returned.
func (c *Consumer) takeLastPending(returned []*Delivery) []*Delivery {
	last := len(c.pending.deliveries) - 1
	d := c.pending.deliveries[last]
	c.pending.account(&d, -1)
	c.pending.deliveries = slices.Delete(c.pending.deliveries, last, last+1)
	if d.state == claimed || d.state == gone {
		return returned
	}
	c.remove(d.Delivery)
	return append(returned, d.Delivery)
}

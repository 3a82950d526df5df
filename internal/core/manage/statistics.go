package manage

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

func reset(d *broker.Destination) {
	d.Counters().Reset()
	d.BlockedSends.Store(0)
	d.BlockedMillis.Store(0)
	d.Overlong.Store(0)
}

// ResetAll zeroes the counts of all destinations that exist.
func (o *Operator) ResetAll() {
	r := o.broker.RLock()
	defer r.RUnlock()
	for _, d := range r.Destinations() {
		reset(d)
	}
}

// ResetDestination zeroes the counts of a destination. Its size stays.
func (o *Operator) ResetDestination(name destination.Name) error {
	r := o.broker.RLock()
	defer r.RUnlock()
	d, err := r.Existing(name)
	if err == nil {
		reset(d)
	}
	return err
}

// ResetSubscription zeroes the counts of a durable subscription.
func (o *Operator) ResetSubscription(clientID, name string) error {
	r := o.broker.RLock()
	defer r.RUnlock()
	s, err := existingDurable(r, clientID, name)
	if err == nil {
		s.Backlog.Queue.Counters.Reset()
	}
	return err
}

// ResetConsumer zeroes the counts of a consumer, and those of its subscription.
func (o *Operator) ResetConsumer(id string) error {
	c, err := o.consumer(id)
	if err != nil {
		return err
	}
	c.Queue.ResetStatistics()
	if c.Subscription != nil {
		c.Subscription.Backlog.Queue.Counters.Reset()
	}
	return nil
}

// CloseConsumer closes a consumer as a slow-consumer strategy does.
func (o *Operator) CloseConsumer(id string) error {
	c, err := o.consumer(id)
	if err == nil {
		queue.InTurn(func(t *queue.Turn) { c.Abort(t, "an operator has asked for it") })
	}
	return err
}

func (o *Operator) consumer(id string) (*broker.Consumer, error) {
	r := o.broker.RLock()
	consumers := r.Consumers()
	r.RUnlock()
	for _, c := range consumers {
		if c.Info().ID.String() == id {
			return c, nil
		}
	}
	return nil, failure.New(failure.ErrNotFound, "there is no consumer %q", id)
}

// ResetProducer zeroes a producer's count of sends, or else its figures of flow control.
func (o *Operator) ResetProducer(id string, flowControl bool) error {
	r := o.broker.RLock()
	defer r.RUnlock()
	for c := range r.Connections() {
		for _, p := range c.Producers {
			if p.ID.String() != id {
				continue
			}
			if flowControl {
				p.ResetBlocked()
			} else {
				p.ResetSent()
			}
			return nil
		}
	}
	return failure.New(failure.ErrNotFound, "there is no producer %q", id)
}

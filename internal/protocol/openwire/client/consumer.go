package client

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// Delivery is a message that a consumer has been given.
type Delivery = wire.MessageDispatch

// Consumer receives messages. One goroutine at a time may use it.
type Consumer struct {
	conn *Conn
	info info.Consumer
	// waiting has room for the prefetch. Beyond that, the connection is not read until the consumer has caught up.
	waiting chan *Delivery
	life    context.Context // holds the reason for the consumer's end
	end     context.CancelCauseFunc
	// lastDelivered tells the broker, at the end, which messages count as redelivered.
	lastDelivered int64
}

// Subscribe opens a consumer, and gives it its id. Without a prefetch, it gets only what it pulls.
func (c *Conn) Subscribe(described info.Consumer) (*Consumer, error) {
	described.ID = c.idOf(c.lastNumber.Add(1))
	consumer := &Consumer{
		conn: c, info: described, waiting: make(chan *Delivery, max(described.Prefetch, 0)+1), lastDelivered: wire.NothingDelivered,
	}
	consumer.life, consumer.end = context.WithCancelCause(context.Background())
	c.mu.Lock()
	c.consumers[described.ID] = consumer
	c.mu.Unlock()
	if err := c.Request(&wire.ConsumerInfo{Consumer: described, DispatchAsync: true}); err != nil {
		consumer.forget()
		return nil, err
	}
	return consumer, nil
}

func (c *Conn) consumer(id message.ClientID) *Consumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.consumers[id]
}

func (c *Conn) openConsumers() []*Consumer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.consumers))
}

func (c *Consumer) deliver(d *Delivery) {
	select {
	case c.waiting <- d:
	case <-c.life.Done():
	case <-c.conn.input.Done():
	}
}

// Receive waits for the next message. It returns nil at the end of a browse.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	select {
	case d := <-c.waiting:
		if d.Message == nil {
			return nil, nil
		}
		c.lastDelivered = d.BrokerSequence
		return d, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.life.Done():
		return nil, context.Cause(c.life)
	case <-c.conn.ended:
		return nil, c.conn.err
	}
}

// Pull asks for one message, for a consumer without prefetch. It returns nil if the broker has had none for as long as
// wait, which is 0 for ever and negative for no time at all.
func (c *Consumer) Pull(ctx context.Context, wait time.Duration) (*Delivery, error) {
	millis := int64(-1)
	if wait >= 0 {
		millis = max(wait.Milliseconds(), min(int64(wait), 1))
	}
	if err := c.conn.Post(&wire.MessagePull{Consumer: c.info.ID, Destination: c.info.Destination, TimeoutMillis: millis}); err != nil {
		return nil, err
	}
	return c.Receive(ctx)
}

// Acknowledge removes a message, without waiting for the broker.
func (c *Conn) Acknowledge(d *Delivery) error { return c.acknowledge(d, info.Transaction{}) }

func (c *Conn) acknowledge(d *Delivery, transaction info.Transaction) error {
	return c.Post(&wire.MessageAck{
		Destination: d.Destination, Transaction: transaction, Consumer: d.Consumer, Kind: wire.AckIndividual,
		Last: wire.MessageID{ID: d.Message.ID, BrokerSequence: d.BrokerSequence}, Count: 1,
	})
}

// Close returns the messages that were not acknowledged. Only those that Receive has returned count as redelivered.
func (c *Consumer) Close() error {
	c.forget()
	return c.conn.Request(&wire.RemoveInfo{What: wire.RemoveConsumer, ID: c.info.ID, LastDelivered: c.lastDelivered})
}

func (c *Consumer) forget() {
	c.end(ErrClosed)
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	delete(c.conn.consumers, c.info.ID)
}

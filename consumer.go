package godwit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
)

// inboxBytes is how much may wait for Receive before dispatch pauses, whatever the prefetch.
const inboxBytes = 1 << 20

// ConsumerOptions describe a consumer. The zero value takes every message, and leaves it to be acknowledged.
type ConsumerOptions struct {
	// Selector is a condition on headers and properties, such as "region = 'north' AND total > 100".
	Selector string
	// Durable names a subscription to a topic, which collects messages while it has no consumer.
	// It needs a Login with a ClientID.
	Durable string
	// AutoAck acknowledges each message as Receive returns it.
	AutoAck bool
	// Prefetch is how many messages may wait for Receive. Zero leaves that to the destination's policy.
	Prefetch int
}

// Consumer receives from queues or topics.
type Consumer struct {
	conn    *Conn
	core    *broker.Consumer
	autoAck bool
	life    context.Context
	end     context.CancelCauseFunc
	inbox   inbox
}

// Subscribe opens a consumer.
func (c *Conn) Subscribe(ctx context.Context, from string, options ConsumerOptions) (*Consumer, error) {
	described, err := c.describe(from, options)
	if err != nil {
		return nil, err
	}
	consumer := &Consumer{conn: c, autoAck: options.AutoAck, inbox: inbox{arrived: make(chan struct{}, 1)}}
	consumer.life, consumer.end = context.WithCancelCause(c.life)
	c.consumers.Store(described.ID, consumer)
	open := func(t *queue.Turn) (err error) {
		consumer.core, err = c.core.Subscribe(t, described, &consumer.inbox)
		return err
	}
	if options.Durable == "" {
		err = c.do(open)
	} else {
		err = c.durably(ctx, open)
	}
	if err != nil {
		c.consumers.Delete(described.ID)
		return nil, errors.Join(err, consumer.Close())
	}
	return consumer, nil
}

func (c *Conn) describe(from string, options ConsumerOptions) (described info.Consumer, err error) {
	described = info.Consumer{ID: c.clientIDOf(c.lastID.Add(1)), Selector: options.Selector, Subscription: options.Durable, Releases: !options.AutoAck}
	described.ClientAcknowledges = !options.AutoAck
	described.Destination, err = parseName(from)
	described.Prefetch = cmp.Or(int32(min(options.Prefetch, math.MaxInt32)), policy.ClientPrefetch.Of(described))
	switch {
	case err != nil:
	case options.Prefetch < 0:
		err = fmt.Errorf("the Prefetch cannot be %d", options.Prefetch)
	case options.Durable != "" && described.Destination.Kind != destination.Topic:
		err = fmt.Errorf("a durable subscription is to a topic, such as topic://%s", described.Destination.Path)
	case options.Durable != "" && c.clientID == "":
		err = errors.New("a durable subscription needs a Login with a ClientID")
	}
	return described, err
}

// Close hands back the messages that have not been acknowledged. Those that Receive has returned count as redelivered.
func (c *Consumer) Close() error {
	c.end(fmt.Errorf("the consumer is %w", ErrClosed))
	// A connection that has ended closes its consumers itself.
	_ = c.conn.do(func(t *queue.Turn) error {
		if c.core != nil {
			c.conn.consumers.Delete(c.core.Info().ID)
			c.core.Close(t, queue.Delivered{})
		}
		return nil
	})
	return nil
}

// Receive waits for the next message. One whose body cannot be decoded is rejected, and reported as an error;
// the consumer stays open.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	for ctx.Err() == nil {
		var delivery *Delivery
		err := c.conn.do(func(t *queue.Turn) (err error) {
			delivery, err = c.next(t)
			return err
		})
		if delivery != nil || err != nil {
			return delivery, err
		}
		select {
		case <-c.inbox.arrived:
		case <-c.life.Done():
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// next returns nil if no message waits.
func (c *Consumer) next(t *queue.Turn) (*Delivery, error) {
	if err := context.Cause(c.life); err != nil {
		return nil, err
	}
	for {
		dispatch, relieved := c.inbox.take()
		if relieved {
			c.core.Resume(t)
		}
		if dispatch.Message == nil {
			if c.core.Info().Prefetch == 0 {
				c.core.Grant(t, 1, queue.Forever)
			}
			return nil, nil
		}
		tag := adapter.TagOf(dispatch)
		if !dispatch.Message.ExpiredAt(t.Now()) {
			return c.deliver(t, dispatch, tag)
		}
		c.core.Expire(t, queue.One(tag))
	}
}

func (c *Consumer) deliver(t *queue.Turn, dispatch queue.Dispatch, tag queue.Tag) (_ *Delivery, err error) {
	m := dispatch.Message
	d := &Delivery{
		ID: m.MessageID(), Destination: dispatch.Destination.String(), Sent: timeOf(m.Timestamp), Redeliveries: int(dispatch.Redeliveries),
		consumer: c, tag: tag, settled: c.autoAck,
	}
	if d.Message, err = decode(m); err != nil {
		c.core.Reject(t, queue.One(d.tag), "Its body cannot be decoded")
		return nil, fmt.Errorf("message %s was rejected: %w", d.ID, err)
	}
	if c.autoAck {
		return d, c.core.Acknowledge(t, queue.One(d.tag), info.Transaction{})
	}
	c.core.MarkDelivered(t, tag)
	return d, nil
}

// Delivery is a message that a consumer has received. Unless that has AutoAck, the delivery is settled by one call of
// Ack, Release, Reject or [Tx.Ack].
type Delivery struct {
	Message
	// ID is the JMSMessageID.
	ID string
	// Destination is the queue or topic that it came from, with its prefix.
	Destination string
	Sent        time.Time
	// Redeliveries counts the deliveries that came before this one, and were not acknowledged.
	Redeliveries int

	consumer *Consumer
	tag      queue.Tag
	settled  bool // guarded by the connection
}

// Ack removes the message. It does not wait for the disk, so a crash just after it can bring the message back;
// a transaction rules that out.
func (d *Delivery) Ack() error {
	return d.settle(func(t *queue.Turn, core *broker.Consumer) error {
		return core.Acknowledge(t, queue.One(d.tag), info.Transaction{})
	})
}

// Release hands the message back, to be delivered again at once. Nothing limits how often: see Redeliveries and Reject.
func (d *Delivery) Release() error {
	return d.settle(func(t *queue.Turn, core *broker.Consumer) error {
		core.Release(t, queue.One(d.tag), true)
		return nil
	})
}

// Reject gives up on the message, which goes to the dead-letter queue with that cause, as the destination's policy says.
func (d *Delivery) Reject(cause string) error {
	return d.settle(func(t *queue.Turn, core *broker.Consumer) error {
		core.Reject(t, queue.One(d.tag), cause)
		return nil
	})
}

func (d *Delivery) settle(how func(*queue.Turn, *broker.Consumer) error) error {
	return d.consumer.conn.do(func(t *queue.Turn) error {
		if d.settled {
			return fmt.Errorf("the delivery is %w", ErrFinished)
		}
		err := context.Cause(d.consumer.life)
		if err == nil {
			err = how(t, d.consumer.core)
		}
		d.settled = err == nil
		return err
	})
}

// inbox implements queue.Sink.
type inbox struct {
	// arrived has a token whenever messages wait.
	arrived chan struct{}

	mutex     sync.Mutex // guards what follows, and is taken after the core's locks
	waiting   []queue.Dispatch
	bytes     int64
	congested bool
}

func (in *inbox) Deliver(_ *queue.Turn, d queue.Dispatch) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.waiting, in.bytes = append(in.waiting, d), in.bytes+d.Message.Size()
	in.congested = in.congested || in.bytes >= inboxBytes
	in.signal()
}

func (*inbox) Drained(*queue.Turn) {}

func (in *inbox) Congested() bool {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	return in.congested
}

func (in *inbox) signal() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

// take returns the oldest message or else zero, and reports whether that has ended a congestion.
func (in *inbox) take() (d queue.Dispatch, relieved bool) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if len(in.waiting) == 0 {
		return d, false
	}
	d, in.waiting[0] = in.waiting[0], queue.Dispatch{}
	in.waiting, in.bytes = in.waiting[1:], in.bytes-d.Message.Size()
	if len(in.waiting) > 0 {
		in.signal()
	}
	relieved = in.congested && in.bytes < inboxBytes/2
	if relieved {
		in.congested = false
	}
	return d, relieved
}

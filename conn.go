package godwit

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// unansweredBytes limits a connection's sends that wait for the broker. It is less than the broker takes before it
// pauses a connection, which would hold up the acknowledgements that those sends may be waiting for.
const unansweredBytes = 4 << 20

// Login says who connects. The zero value suits a broker without an authentication plugin.
type Login struct {
	User, Password string
	// ClientID names the owner of durable subscriptions. One connection at a time can have it.
	ClientID string
}

// Conn is a connection from within the process. It is subject to the same rights, limits and policies as any other.
type Conn struct {
	broker       *core.Core
	id, clientID string
	// life ends with the reason for closing, and closed is closed once the broker has let go of the connection.
	life   context.Context
	end    context.CancelCauseFunc
	closed chan struct{}

	// numbers tell apart the messages, and lastID all else that the connection names.
	numbers, lastID atomic.Int64
	unanswered      *semaphore.Weighted
	consumers       sync.Map // of message.ClientID to *Consumer

	mutex sync.Mutex // lets one goroutine at a time use the core and its consumers
	core  *core.Connection
	turn  queue.Turn
}

// Connect opens a connection.
func (b *Broker) Connect(login Login) (*Conn, error) {
	term := b.server.Join()
	if term == nil {
		return nil, fmt.Errorf("%w: the broker has stopped, or stands by", ErrClosed)
	}
	c := &Conn{
		broker: term.Broker, id: message.NewID(), clientID: login.ClientID,
		closed: make(chan struct{}), unanswered: semaphore.NewWeighted(unansweredBytes),
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	err := c.do(func(t *queue.Turn) (err error) {
		c.core, err = c.broker.Connect(t, broker.Login{
			Connection:  info.Connection{ID: c.id, ClientID: cmp.Or(login.ClientID, c.id), User: login.User, Address: "vm://" + c.broker.Name()},
			Credentials: security.Credentials{User: login.User, Password: login.Password},
		}, peer{c})
		return err
	})
	if err != nil {
		term.Leave()
		return nil, err
	}
	forget := context.AfterFunc(term.Context, func() { c.end(fmt.Errorf("%w: the broker has stopped", ErrClosed)) })
	context.AfterFunc(c.life, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.core.Close(&c.turn, queue.Delivered{})
		c.turn.Finish()
		forget()
		term.Leave()
		close(c.closed)
	})
	return c, nil
}

// Close rolls back the connection's transactions, closes its consumers and deletes its temporary queues.
func (c *Conn) Close() error {
	c.end(fmt.Errorf("the connection is %w", ErrClosed))
	<-c.closed
	return nil
}

// do runs work on the core, unless the connection has ended.
func (c *Conn) do(work func(*queue.Turn) error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := context.Cause(c.life); err != nil {
		return err
	}
	defer c.turn.Finish()
	return work(&c.turn)
}

// request is do for work that the broker answers later, and that holds about so many bytes until then. Work that holds
// none goes past the sends that wait, since they may be waiting for a commit.
// Work that returns an error has not been handed to the broker.
func (c *Conn) request(ctx context.Context, bytes int64, work func(*queue.Turn, commit.Done) error) error {
	bytes = min(bytes, unansweredBytes)
	if err := c.reserve(ctx, bytes); err != nil {
		return err
	}
	answer := make(chan error, 1)
	done := func(_ *queue.Turn, err error) {
		c.unanswered.Release(bytes)
		answer <- err
	}
	if err := c.do(func(t *queue.Turn) error { return work(t, done) }); err != nil {
		done(nil, err)
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.life.Done():
		return context.Cause(c.life)
	}
}

func (c *Conn) reserve(ctx context.Context, bytes int64) error {
	if ctx.Err() == nil && (bytes == 0 || c.unanswered.TryAcquire(bytes)) {
		return nil
	}
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	if c.unanswered.Acquire(either, bytes) != nil {
		return cmp.Or(context.Cause(c.life), context.Cause(ctx))
	}
	return nil
}

// durably does work, and waits until it would survive a crash.
func (c *Conn) durably(ctx context.Context, work func(*queue.Turn) error) error {
	return c.request(ctx, 0, func(t *queue.Turn, done commit.Done) error {
		err := work(t)
		if err == nil {
			c.core.Sync(t, done)
		}
		return err
	})
}

// Send returns when the broker has confirmed the message, which for a persistent one means that it is stored, or that
// its consumer has acknowledged it. It waits
// while a limit holds the destination's senders. If the context or the connection ends first, the message may still arrive.
func (c *Conn) Send(ctx context.Context, to string, m Message) error {
	composed, err := c.compose(to, m)
	if err != nil {
		return err
	}
	return c.request(ctx, composed.Size(), func(t *queue.Turn, done commit.Done) error {
		c.core.Send(t, composed, broker.SendOptions{}, done)
		return nil
	})
}

// TemporaryQueue makes a queue that only this connection can consume from, and that ends with it. It returns the name.
func (c *Conn) TemporaryQueue() (string, error) {
	name := destination.Name{Kind: destination.TempQueue, Path: fmt.Sprintf("%s:%d", c.id, c.lastID.Add(1))}
	return name.String(), c.do(func(t *queue.Turn) error {
		return c.core.ChangeDestination(t, info.Destination{Name: name, Connection: c.id})
	})
}

// Unsubscribe deletes a durable subscription of the connection's client id, with its messages. It must have no consumer.
func (c *Conn) Unsubscribe(ctx context.Context, name string) error {
	return c.durably(ctx, func(t *queue.Turn) error { return c.core.Unsubscribe(t, name, info.Sharing{}) })
}

func (c *Conn) clientIDOf(value int64) message.ClientID {
	return message.ClientID{Connection: c.id, Session: 1, Value: value}
}

// peer implements broker.Peer, whose methods are not for the users of a Conn.
type peer struct{ conn *Conn }

func (p peer) Close(reason error) {
	p.conn.end(fmt.Errorf("the connection is %w: %w", ErrClosed, reason))
}

func (p peer) Done() <-chan struct{} { return p.conn.life.Done() }

func (p peer) ConsumerClosed(_ *queue.Turn, closed info.Consumer) {
	if consumer, open := p.conn.consumers.LoadAndDelete(closed.ID); open {
		consumer.(*Consumer).end(fmt.Errorf("the broker has %w the consumer; its log says why", ErrClosed))
	}
}

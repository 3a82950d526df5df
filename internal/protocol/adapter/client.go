package adapter

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

var errConsumerClosed = errors.New("the broker has closed its consumer")

// Client is a connection without a socket, such as that of an HTTP request. It lasts as long as its context, and has at
// most one consumer, which pulls. It is that consumer's queue.Sink, and the connection's broker.Peer.
type Client struct {
	context.Context
	// Connection is nil until Connect has succeeded. The owner sets Consumer.
	Connection *core.Connection
	Consumer   *broker.Consumer

	protocol string
	cancel   context.CancelCauseFunc
	// pulled gets the outcome of a pull, which has no message if there was none.
	pulled chan queue.Dispatch
}

// NewClient returns one that has not logged in. Operators see it as speaking that protocol.
func NewClient(parent context.Context, protocol string) *Client {
	c := &Client{protocol: protocol, pulled: make(chan queue.Dispatch, 1)}
	c.Context, c.cancel = context.WithCancelCause(parent)
	return c
}

// Connect logs in under a new connection id, which is also the client id if the login has none.
func (c *Client) Connect(t *queue.Turn, b *core.Core, login broker.Login) (err error) {
	login.ID = message.NewID()
	login.ClientID = cmp.Or(login.ClientID, login.ID)
	c.Connection, err = b.Connect(t, login, c)
	return err
}

// Disconnect ends the context, closes the connection if there is one, and finishes the turn.
func (c *Client) Disconnect(t *queue.Turn) {
	c.cancel(nil)
	if c.Connection != nil {
		c.Connection.Close(t, queue.Delivered{})
	}
	t.Finish()
}

// Send returns when a message is safe. It waits for as long as a limit blocks the message and the context lasts.
func (c *Client) Send(t *queue.Turn, m *message.Message, options broker.SendOptions) error {
	return Await(t, func(done commit.Done) { c.Connection.Send(t, m, options, done) })
}

// Pull waits for one message, and returns a dispatch without one if the time runs out. It fails if the client or the
// request ends first. A message that comes with that error is in flight, but has nobody to go to.
func (c *Client) Pull(request context.Context, t *queue.Turn, wait time.Duration) (d queue.Dispatch, _ error) {
	c.Consumer.Grant(t, 1, wait)
	t.Finish()
	select {
	case d = <-c.pulled:
		if request.Err() == nil {
			return d, nil
		}
	case <-request.Done():
	case <-c.Done():
	}
	c.Consumer.Grant(t, 0, queue.Forever)
	select {
	case d = <-c.pulled:
	default:
	}
	return d, cmp.Or(context.Cause(c), context.Cause(request))
}

// Protocol tells operators what the client speaks.
func (c *Client) Protocol() string { return c.protocol }

// Close implements broker.Peer. The reason becomes the context's cause.
func (c *Client) Close(reason error) { c.cancel(reason) }

// ConsumerClosed implements broker.Peer. There is no other consumer to stay open for.
func (c *Client) ConsumerClosed(*queue.Turn, info.Consumer) { c.cancel(errConsumerClosed) }

// Deliver implements queue.Sink.
func (c *Client) Deliver(_ *queue.Turn, d queue.Dispatch) { c.pulled <- d }

// Drained implements queue.Sink.
func (c *Client) Drained(*queue.Turn) { c.pulled <- queue.Dispatch{} }

// Congested implements queue.Sink.
func (*Client) Congested() bool { return false }

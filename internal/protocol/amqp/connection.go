// Package amqp serves AMQP 1.0 clients: it turns the performatives of package wire into calls on the broker.
//
// A connection has two sides. The reader owns the sessions and the links, and calls the broker. The writer, which is
// whichever goroutine empties the outbox, numbers the deliveries, converts their messages and keeps within the client's
// session windows. They share only atomic counters and each session's unsettled deliveries.
//
// The broker answers on the client's own channel and handle numbers. A client may use a number again as soon as it has
// given it up, so the reader never lets an answer to an attach, a detach or an end fall behind the next request.
package amqp

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
)

// What one connection may hold.
const (
	strangerFrameBytes = 64 << 10
	lastChannel        = 1<<15 - 1
	maxLinks           = 100_000
)

// errClosed is why reading stops when the client has said goodbye.
var errClosed = errors.New("the client has closed the connection")

// connection is one socket.
type connection struct {
	*transport.Conn
	broker  *core.Core
	options Options
	log     *slog.Logger
	outbox  *transport.Outbox[output]
	id      string
	// core is nil until the client has logged in. It and frameBytes are set before anything that needs them is queued.
	core atomic.Pointer[core.Connection]
	// frameBytes is the size of the largest frame to write.
	frameBytes int
	// consumers has each *outbound under its message.ClientID.
	consumers sync.Map
	writer    writer

	// The rest belongs to the reader.
	turn       queue.Turn
	decoder    wire.Decoder
	frameLimit uint32
	// loginRefused is set once the outcome of SASL has said so.
	loginRefused bool
	// opened is set once the broker has sent its open, after which it can say why it closes.
	opened       bool
	sessions     map[uint16]*session
	transactions map[uint64]*transaction
	links        int
	// partialBytes is the size of the messages that have begun to arrive.
	partialBytes int64
	// numbered is the last number given to a link or a transaction.
	numbered int64
}

// Serve speaks AMQP on a connection until it ends.
func Serve(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger) {
	c := &connection{
		Conn: conn, broker: b, options: options, log: log, frameLimit: strangerFrameBytes,
		sessions: map[uint16]*session{}, transactions: map[uint64]*transaction{},
	}
	c.outbox = transport.NewOutbox(conn, c)
	conn.InterruptOnStop()
	transport.Serve(conn, c)
}

// EndReading implements transport.Adapter.
func (c *connection) EndReading(err error) {
	c.disconnect(err)
	switch {
	case errors.Is(err, errClosed):
		c.push(&c.turn, 0, new(wire.Close))
	case errors.Is(err, transport.ErrStopping) && c.opened:
		c.push(&c.turn, 0, &wire.Close{Error: condition(err)})
	case !transport.HungUp(err):
		c.log.Warn("closing an AMQP connection", "client", c.Address(), "reason", err)
		if c.opened {
			c.push(&c.turn, 0, &wire.Close{Error: condition(err)})
		}
	}
	c.turn.Finish()
	c.BeginFarewell()
	c.outbox.Linger()
	if c.loginRefused {
		c.AwaitHangUp()
	}
	c.HangUp()
}

// disconnect gives back all that the client holds. Unless it said goodbye, its application may have seen all of that.
func (c *connection) disconnect(reason error) {
	core := c.core.Load()
	if core == nil {
		return
	}
	orderly, stopping := errors.Is(reason, errClosed), errors.Is(reason, transport.ErrStopping)
	for _, s := range c.sessions {
		s.stopDeliveries(!orderly && !stopping)
	}
	core.Close(&c.turn, queue.Delivered{All: !orderly})
	for _, tx := range c.transactions {
		tx.refusals.Undo(&c.turn)
	}
	if orderly || stopping {
		_ = c.sync() // The client is leaving, and what was not stored comes again.
	}
}

// ParseFrame implements transport.Adapter. It skips the frames without a body, which are only signs of life.
func (c *connection) ParseFrame() (frame wire.Frame, want int, err error) {
	for frame.Body == nil && err == nil {
		want, err = wire.FrameBytes(c.Buffered(), c.frameLimit)
		if err != nil || want > len(c.Buffered()) {
			return frame, want, err
		}
		data, _ := c.Take(want)
		frame, err = c.decoder.Decode(data)
	}
	return frame, 0, err
}

// PauseReading implements transport.Adapter.
func (c *connection) PauseReading() {
	c.turn.Finish()
	c.decoder.Release()
	c.outbox.Throttle()
}

// Trim implements transport.Adapter.
func (c *connection) Trim() {
	c.turn = queue.Turn{}
	c.outbox.Trim()
}

// sync waits until all that the client has done is durable.
func (c *connection) sync() error {
	err := c.core.Load().AwaitSync(&c.turn)
	if errors.Is(err, net.ErrClosed) {
		return errClosed
	}
	return err
}

func (c *connection) number() int64 {
	c.numbered++
	return c.numbered
}

// HandleFrame implements transport.Adapter. It returns an error only if the connection has to end.
func (c *connection) HandleFrame(frame wire.Frame) error {
	s := c.sessions[frame.Channel]
	switch body := frame.Body.(type) {
	case *wire.Close:
		return errClosed
	case *wire.Begin:
		if s != nil || frame.Channel > lastChannel {
			return refuse(notAllowed, "channel %d is in use, or above %d", frame.Channel, lastChannel)
		}
		c.begin(frame.Channel, body)
		return nil
	}
	if s == nil {
		return refuse(notAllowed, "channel %d has no session", frame.Channel)
	}
	switch body := frame.Body.(type) {
	case *wire.Transfer:
		return s.transfer(body, frame.Payload)
	case *wire.Disposition:
		s.dispose(body)
		return nil
	case *wire.Flow:
		s.flow(body)
		return nil
	case *wire.Attach:
		return s.attach(body)
	case *wire.Detach:
		return s.detach(body)
	case *wire.End:
		s.end()
		return nil
	default:
		return refuse(notAllowed, "an open connection takes no %T", body)
	}
}

// ConsumerClosed implements broker.Peer.
func (c *connection) ConsumerClosed(t *queue.Turn, closed info.Consumer) {
	found, _ := c.consumers.Load(closed.ID)
	if o, ok := found.(*outbound); ok {
		o.fail(t, refuse(detachForced, "the broker has closed the consumer of %s", closed.Destination))
	}
}

func (c *connection) newID(s *session) message.ClientID {
	return message.ClientID{Connection: c.id, Session: int64(s.channel), Value: c.number()}
}

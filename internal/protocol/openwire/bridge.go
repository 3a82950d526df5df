package openwire

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Bridge is the part of a link that deals with another broker. The link's reader calls it.
type Bridge interface {
	// Handle sees each command first. What it has not handled is served as a client's is. An error ends the link.
	Handle(t *queue.Turn, command wire.Command) (handled bool, err error)
	// End is called once, when the socket has been closed.
	End(t *queue.Turn, reason error)
}

// Link is a socket as its Bridge sees it. Any goroutine may write to it.
type Link struct{ *link }

// Dial speaks OpenWire on a socket that this broker has opened to another, and returns why that has ended.
func Dial(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger, bridge func(Link) Bridge) error {
	options.Encoding = wire.Encoding{} // Another Godwit takes a message in that encoding without rewriting it.
	l := newLink(conn, b, options, log)
	l.bridge, l.dialled = bridge(Link{l}), true
	transport.Serve(conn, l)
	return l.endReason
}

func (l *link) accept(peer *wire.BrokerInfo) (err error) {
	switch {
	case l.options.Accept == nil:
		return errors.New("the client is a network bridge, and this broker joins no network")
	case l.bridge != nil || l.connectionID != "":
		return errors.New("a broker must introduce itself before it logs in, and only once")
	}
	l.bridge, err = l.options.Accept(Link{l}, peer)
	return err
}

// Version returns the version of OpenWire that was agreed.
func (l Link) Version() int32 { return l.version.Load() }

// Login returns what the command asks for.
func (l Link) Login(command *wire.ConnectionInfo) broker.Login { return l.loginOf(command) }

// LogIn opens the connection that serves the other end's commands. It is for the reader.
func (l Link) LogIn(command *wire.ConnectionInfo, login broker.Login) error {
	return l.connect(command, login)
}

// Connection returns what LogIn has opened, or nil.
func (l Link) Connection() *core.Connection { return l.connection.Load() }

// Feed names a connection whose consumers wait while the link is congested.
func (l Link) Feed(c *core.Connection) { l.forwarder.Store(c) }

// Congested reports whether so much waits to be written that no more messages should be added.
func (l Link) Congested() bool { return l.outbox.Congested() }

// Post sends a command.
func (l Link) Post(t *queue.Turn, command wire.Command) { l.push(t, command) }

// Respond answers a command if it wants that. A failure is reported either way.
func (l Link) Respond(t *queue.Turn, head wire.Base, err error) { l.respond(t, head, err) }

// Forward is a message for the other broker, in any format.
type Forward struct {
	wire.Forward
	// Failure is told if the message can never be sent, in place of a response.
	Failure interface {
		Unsendable(t *queue.Turn, commandID int32, cause error)
	}
}

// Forward sends a message. It may be called under locks.
func (l Link) Forward(t *queue.Turn, f *Forward) {
	l.outbox.Carry(t, output{command: f}, f.Message.Wire, false)
}

func (l *link) encodeForward(data []byte, f *Forward) []byte {
	framed, forward := data, &l.encoding.forward
	*forward = f.Forward
	var err error
	if forward.Message, err = f.Message.In(wire.Format); err == nil {
		framed, err = l.encoding.encoder.Append(data, forward, l.version.Load())
	}
	forward.Message = nil
	if size := int64(len(framed) - len(data)); l.peerFrameBytes > 0 && size > lessHeadroom(l.peerFrameBytes) {
		l.encoding.encoder.Retract()
		err = fmt.Errorf("%w: %d bytes, and the other broker takes %d", wire.ErrTooLarge, size, lessHeadroom(l.peerFrameBytes))
	}
	if err != nil {
		queue.InTurn(func(t *queue.Turn) { f.Failure.Unsendable(t, f.CommandID, err) })
		return data
	}
	return framed
}

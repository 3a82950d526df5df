package openwire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Reasons to stop reading.
var (
	errShutdown = errors.New("the other end has shut down")
	errRefused  = errors.New("the client was refused")
)

// producer is what the link has to know of a producer.
type producer struct{ windowed bool }

// handle carries out a command. It returns an error only if the link has to end.
func (l *link) handle(command wire.Command) error {
	t, head := &l.turn, *command.Head()
	switch command := command.(type) {
	case *wire.KeepAliveInfo:
		if head.ResponseRequired {
			l.push(t, &wire.KeepAliveInfo{Base: wire.Base{CommandID: head.CommandID}})
		}
	case *wire.ShutdownInfo:
		return errShutdown
	case *wire.ConnectionControl, *wire.ControlCommand, *wire.FlushCommand:
		l.respond(t, head, nil)
	case *wire.Response: // Java's failover transport replays its own marker for each unanswered request of a transaction.
	case *wire.ConnectionInfo:
		return l.connect(command, l.loginOf(command))
	case *wire.BrokerInfo:
		return l.accept(command)
	default:
		if c := l.connection.Load(); c != nil {
			return l.handleConnected(c, command)
		}
		// After a close, or a failover in the middle of one, clients still send what they had under way.
		if _, closing := command.(*wire.RemoveInfo); closing || !head.ResponseRequired && l.connectionID != "" {
			l.respond(t, head, nil)
			return nil
		}
		return errors.New("the client sent a command before it had logged in")
	}
	return nil
}

func (l *link) handleConnected(c *core.Connection, command wire.Command) error {
	if l.replay != nil && l.followReplay(c, command) {
		return nil
	}
	t, head := &l.turn, *command.Head()
	switch command := command.(type) {
	case *wire.Send:
		l.send(c, command)
	case *wire.MessageAck:
		l.respondDurably(c, head, l.acknowledge(c, command))
	case *wire.MessagePull:
		l.pull(command)
		l.respond(t, head, nil)
	case *wire.TransactionInfo:
		l.transact(c, command)
	case *wire.SessionInfo:
		c.NoteSession(t, "added a session", command.ID.Session)
		l.respond(t, head, nil)
	case *wire.ProducerInfo:
		l.respond(t, head, l.addProducer(c, command))
	case *wire.ConsumerInfo:
		if err := l.addConsumer(c, command); command.Subscription != "" {
			l.respondDurably(c, head, err)
		} else {
			l.respond(t, head, err)
		}
	case *wire.ConsumerControl:
		if consumer := l.consumers[command.Consumer]; consumer != nil {
			consumer.setPrefetch(t, command.Prefetch)
		}
		l.respond(t, head, nil)
	case *wire.DestinationInfo:
		if err := c.ChangeDestination(t, command.Destination); command.Name.Kind.IsTemporary() {
			l.respond(t, head, err)
		} else {
			l.respondDurably(c, head, err)
		}
	case *wire.RemoveSubscriptionInfo:
		l.respondDurably(c, head, c.DeleteSubscription(t, command.Subscription, info.Sharing{}))
	case *wire.RemoveInfo:
		l.remove(c, command)
		l.respondDurably(c, head, nil)
	default:
		return fmt.Errorf("%w: a client may not send a %T", wire.ErrMalformed, command)
	}
	return nil
}

func (l *link) loginOf(command *wire.ConnectionInfo) broker.Login {
	login := adapter.Login(l.Conn, command.User, command.Password, l.options.AllowLinkStealing)
	login.Connection = command.Connection
	login.Address = l.Address()
	return login
}

func (l *link) connect(command *wire.ConnectionInfo, login broker.Login) error {
	t := &l.turn
	l.failsOver.Store(command.FaultTolerant)
	l.manageable.Store(command.Manageable)
	if l.connection.Load() != nil {
		if command.ID != l.connectionID {
			return errors.New("the client opened a second connection on one socket")
		}
		l.respond(t, command.Base, nil)
		return nil
	}
	c, err := l.broker.Connect(t, login, l)
	// The failover transport hands any answer to the application, but tries again after a connection that just ends.
	if !command.FaultTolerant || !errors.Is(err, security.ErrUnavailable) {
		l.respond(t, command.Base, err)
	}
	if err != nil {
		l.awaitHangUp()
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	l.Stay()
	l.connection.Store(c)
	l.options.Cluster.admit(l, command)
	if command.FailoverReconnect {
		l.replay = &replay{open: map[info.Transaction]*replayed{}}
	}
	l.connectionID, l.consumers, l.producers = command.ID, map[message.ClientID]*consumer{}, map[message.ClientID]producer{}
	return nil
}

// awaitHangUp gives a refused client time to read why. One that sees the socket close first reports only that.
func (l *link) awaitHangUp() {
	const patience = 2 * time.Second
	l.turn.Finish()
	defer time.AfterFunc(patience, func() { l.Close(errRefused) }).Stop()
	for l.Take(len(l.Buffered())); l.Fill(1) == nil; {
		l.Take(len(l.Buffered()))
	}
}

func (l *link) disconnect(seen queue.Delivered) {
	if c := l.connection.Swap(nil); c != nil {
		l.options.Cluster.dismiss(l)
		c.Close(&l.turn, seen)
		l.consumers, l.producers = nil, nil
	}
}

// owns refuses an id that names another connection. With one, a client could pose as another in advisories, or have
// that one's next message dropped as a duplicate.
func (l *link) owns(id message.ClientID) error {
	if id.Connection != l.connectionID {
		return fmt.Errorf("%w: the id %s belongs to another connection", security.ErrDenied, id)
	}
	return nil
}

func (l *link) send(c *core.Connection, command *wire.Send) {
	done := l.whenSent(&command.Envelope, command.WindowBytes())
	err := l.owns(command.ID.Producer)
	// A frame that fits in the tight encoding, or with the cache, has to fit in the loose one too, for some consumers.
	if size, limit := int64(len(command.Message.Wire)), l.frameLimit(true); size > limit {
		err = fmt.Errorf("%w: %d bytes, and the limit is %d", wire.ErrTooLarge, size, limit)
	}
	if err != nil {
		c.Doom(command.Transaction, err)
		done(&l.turn, err)
		return
	}
	c.Send(&l.turn, command.Message, broker.SendOptions{Transaction: command.Transaction}, done)
}

func (l *link) addProducer(c *core.Connection, command *wire.ProducerInfo) error {
	if err := l.owns(command.ID); err != nil {
		return err
	}
	err := c.AddProducer(&l.turn, command.Producer)
	if err == nil {
		l.producers[command.ID] = producer{windowed: command.WindowBytes > 0}
	}
	return err
}

// whenSent returns what answers a send. Each one-way send of a producer with a window gives that back, even if it failed.
func (l *link) whenSent(send *wire.Envelope, windowBytes int32) commit.Done {
	if send.ResponseRequired || !l.producers[send.Producer].windowed {
		return l.responder(send.Base)
	}
	ack := &wire.ProducerAck{Producer: send.Producer, Bytes: windowBytes}
	ack.Producer.Connection = strings.Clone(ack.Producer.Connection) // It would keep a message that waits in the spool in memory.
	return func(t *queue.Turn, err error) {
		l.reportFailure(t, err)
		l.push(t, ack)
	}
}

// remove closes something, and all that belongs to it.
func (l *link) remove(c *core.Connection, command *wire.RemoveInfo) {
	t, id := &l.turn, command.ID
	seen := queue.Delivered{All: command.LastDelivered == wire.UnknownDelivered, Last: uint64(max(command.LastDelivered, 0))}
	removeProducer := func(id message.ClientID) {
		c.RemoveProducer(t, id)
		delete(l.producers, id)
	}
	switch command.What {
	case wire.RemoveConnection:
		l.disconnect(seen)
	case wire.RemoveConsumer:
		l.removeConsumer(id, seen)
	case wire.RemoveProducer:
		removeProducer(id)
	case wire.RemoveSession:
		for consumer := range l.consumers {
			if consumer.Session == id.Session {
				l.removeConsumer(consumer, seen)
			}
		}
		for producer := range l.producers {
			if producer.Session == id.Session {
				removeProducer(producer)
			}
		}
		c.NoteSession(t, "removed a session", id.Session)
	}
}

// The votes of a prepared transaction.
const xaOK, xaReadOnly = 0, 3

func (l *link) transact(c *core.Connection, command *wire.TransactionInfo) {
	t, head, id := &l.turn, command.Base, command.Transaction
	done := l.responder(head)
	if id.XA {
		c.AwaitBranch(t, id)
		done = func(t *queue.Turn, err error) { l.respond(t, head, asXA(err)) }
	}
	response := wire.Response{Correlation: head.CommandID}
	switch command.Operation {
	case wire.Begin:
		done(t, c.Begin(t, id))
	case wire.End:
		c.End(t, id, done)
	case wire.Prepare:
		c.Prepare(t, id, func(t *queue.Turn, readOnly bool, err error) {
			switch {
			case err == nil && readOnly:
				l.push(t, &wire.IntegerResponse{Response: response, Result: xaReadOnly})
			case err == nil:
				l.push(t, &wire.IntegerResponse{Response: response, Result: xaOK})
			case errors.Is(err, failure.ErrUnknownTransaction):
				l.respond(t, head, err) // Without a code it becomes XAER_RMFAIL, as with ActiveMQ.
			default:
				done(t, err)
			}
		})
	case wire.CommitOnePhase:
		c.Commit(t, id, done)
	case wire.CommitTwoPhase:
		c.CommitPrepared(t, id, done)
	case wire.Rollback, wire.Forget:
		c.Rollback(t, id, done)
	case wire.Recover:
		if prepared, err := c.Recover(t); err != nil {
			l.respond(t, head, asXA(err))
		} else {
			l.push(t, &wire.DataArrayResponse{Response: response, Transactions: prepared})
		}
	default:
		done(t, fmt.Errorf("%w: the transaction operation %d is unknown", wire.ErrMalformed, command.Operation))
	}
}

// ConsumerClosed implements broker.Peer.
func (l *link) ConsumerClosed(t *queue.Turn, closed info.Consumer) {
	l.push(t, &wire.ConsumerControl{Destination: closed.Destination, Consumer: closed.ID, Close: true})
}

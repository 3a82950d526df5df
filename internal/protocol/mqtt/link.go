// Package mqtt serves clients of MQTT 3.1, 3.1.1 and 5: it turns the packets of package wire into calls on the broker.
//
// Each filter is a consumer, of a durable subscription if it has to collect while the client is away. The broker keeps
// the session and the will. What is MQTT's own, the filters and the state of each exchange, is in the session's notes,
// so nothing of a client stays in this package once its connection has ended.
//
// Invariant: in a session that lingers, no packet of a QoS 2 exchange is sent before the state that it reveals is
// durable. A message moves from its subscription into a note, or arrives together with a note, in one change.
//
// The broker calls back under its locks, so those calls only take note, and defer the rest to when link.mu can be held.
// Lock order: link.mu, the broker's locks, link.arrivals, the outbox.
package mqtt

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/transport"
)

// connectBytes limits the packet of a client that has not logged in. It has room for the largest will.
const connectBytes = 128 << 10

var (
	errDisconnected = errors.New("the client has disconnected")
	errNoConnect    = errors.New("the client sent no CONNECT in time")
)

// link is one socket, and the session while the client is connected.
type link struct {
	*transport.Conn
	broker  *core.Core
	options *Options
	log     *slog.Logger
	outbox  *transport.Outbox[output]
	writer  writer
	// refusing and closing let only the first reason to end the connection count.
	refusing, closing sync.Once
	// accepted is set once the agreement is, and CONNACK has been queued.
	accepted atomic.Bool
	// dismissed is set before DISCONNECT is queued.
	dismissed atomic.Bool
	// warned is set once the log has told of a refused message.
	warned atomic.Bool
	agreement

	// These belong to the reader. reading is nil while the connection is at rest.
	*reading
	lastSequence int64
	aliases      map[uint16]string
	// sentUnconfirmed is the commit.Done of messages with QoS 0.
	sentUnconfirmed commit.Done

	// session is nil while there is nothing to keep: the session ends with the connection, and has no will and no
	// shared subscription. The reader sets it, under mu once the client has been accepted.
	session *session.Session

	arrivals arrivals

	mu            sync.Mutex                         // guards what follows, and the subscriptions and exchanges
	subscriptions compact.Map[string, *subscription] // by filter
	retired       []*subscription                    // those of them that are to go once they are empty
	consumers     uint32
	ended         bool
	received      map[uint16]*receipt
	// outbound is nil until there is a message for the client.
	*outbound
}

// reading is what a link borrows while it has a reader.
type reading struct {
	turn      queue.Turn
	decoder   wire.Decoder
	published lastName
	// packet has the bytes of the one under way.
	packet []byte
}

var readings = sync.Pool{New: func() any { return new(reading) }}

// wake undoes Trim.
func (l *link) wake() {
	if l.reading == nil {
		l.reading, _ = readings.Get().(*reading)
		l.decoder.Version = l.version
	}
}

// agreement is what CONNECT settles. It does not change once anybody but the reader can see it.
type agreement struct {
	clientID   string
	producer   message.ClientID
	connection *core.Connection
	// linger is how long the session outlasts the connection.
	linger time.Duration
	// window is how many messages may await acknowledgement, and maxPacketBytes what the client takes.
	window, maxPacketBytes int
	version                wire.Version
	// durable is set if the session keeps notes and subscriptions.
	durable      bool
	wantsReasons bool
}

// Serve speaks MQTT on a connection until it ends. The options must not change meanwhile.
func Serve(conn *transport.Conn, b *core.Core, options *Options, log *slog.Logger) {
	l := &link{Conn: conn, broker: b, options: options, log: log}
	l.outbox, l.arrivals.pump = transport.NewOutbox(conn, l), l.pump
	l.sentUnconfirmed = func(t *queue.Turn, err error) { l.confirm(t, wire.Ack{}, err) }
	l.wake()
	transport.Serve(conn, l)
}

// EndReading implements transport.Adapter.
func (l *link) EndReading(err error) {
	l.wake()
	defer l.turn.Finish()
	l.end()
	if transport.HungUp(err) {
		return
	}
	if !errors.Is(err, errDisconnected) {
		l.refuse(&l.turn, err)
	}
	l.turn.Finish()
	l.outbox.Linger()
	l.HangUp()
}

// ParseFrame implements transport.Adapter.
func (l *link) ParseFrame() (packet any, want int, err error) {
	l.wake()
	buffered, limit := l.Buffered(), l.options.MaxFrameSize
	if l.decoder.Version == 0 {
		if len(buffered) > 0 && wire.Type(buffered[0]>>4) != wire.TypeConnect {
			return nil, 0, fmt.Errorf("the client does not speak MQTT, or did not begin with CONNECT; it sent %.24q", buffered)
		}
		limit = min(limit, connectBytes)
	}
	size, err := wire.PacketBytes(buffered, limit)
	if err != nil || size > len(buffered) {
		return nil, size, err
	}
	l.packet, _ = l.Take(size)
	packet, err = l.decoder.Decode(l.packet)
	return packet, 0, err
}

// PauseReading implements transport.Adapter.
func (l *link) PauseReading() {
	l.turn.Finish()
	l.decoder.Release()
	l.packet = nil
	l.outbox.Throttle()
}

// Trim implements transport.Adapter.
func (l *link) Trim() {
	if l.reading != nil {
		l.published = lastName{}
		readings.Put(l.reading)
		l.reading = nil
	}
	l.outbox.Trim()
}

// HandleFrame implements transport.Adapter.
func (l *link) HandleFrame(packet any) error {
	switch p := packet.(type) {
	case *wire.Publish:
		return l.publish(p)
	case *wire.Ack:
		l.mu.Lock()
		defer l.mu.Unlock()
		if p.Type == wire.TypePubRel {
			l.release(&l.turn, p.ID)
		} else {
			l.acknowledged(&l.turn, p)
		}
	case *wire.Subscribe:
		l.subscribe(p)
	case *wire.Unsubscribe:
		l.unsubscribe(p)
	case wire.Ping:
		l.push(&l.turn, p)
	case *wire.Disconnect:
		return l.disconnect(p)
	}
	return nil
}

// locked makes a commit.Done that runs work under l.mu, unless the connection has ended by then.
func (l *link) locked(work commit.Done) commit.Done {
	return func(t *queue.Turn, err error) {
		t.Defer(func(t *queue.Turn) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if !l.ended {
				work(t, err)
			}
		})
	}
}

// whenStored is like locked, but ends the connection if the store fails: the client then takes up the last stored state.
func (l *link) whenStored(work func(*queue.Turn)) commit.Done {
	return l.locked(func(t *queue.Turn, err error) {
		if err != nil {
			l.Close(err)
		} else {
			work(t)
		}
	})
}

// end hands the session back to the broker. Ending twice is harmless.
func (l *link) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended || l.connection == nil {
		return
	}
	l.ended = true
	if l.durable && l.linger != 0 {
		// Another member of a shared subscription can have its messages at once.
		l.detach(&l.turn, func(s *subscription) bool { return !s.isShared() })
	}
	l.connection.Close(&l.turn, queue.Delivered{All: true})
}

// refuse says in the log, and to a client of version 5, why its connection ends.
func (l *link) refuse(t *queue.Turn, cause error) {
	l.refusing.Do(func() {
		if !l.accepted.Load() {
			l.log.Warn("refused an MQTT connection", "client", l.Address(), "reason", cause)
			return
		}
		if !errors.Is(cause, transport.ErrStopping) {
			l.log.Warn("closing an MQTT connection", "client", l.Address(), "clientId", l.clientID, "reason", cause)
		}
		l.dismissed.Store(true)
		l.push(t, &wire.Disconnect{Reason: reasonFor(cause), Properties: l.explain(cause)})
	})
}

// Close implements broker.Peer. The socket stays open for a moment, so that the client can be told why.
func (l *link) Close(reason error) {
	l.closing.Do(func() {
		var t queue.Turn
		l.refuse(&t, reason)
		go func() {
			t.Finish()
			l.outbox.Linger()
			l.Conn.Close(reason)
		}()
	})
}

// ConsumerClosed implements broker.Peer. MQTT cannot tell of the end of one subscription.
func (l *link) ConsumerClosed(_ *queue.Turn, consumer info.Consumer) {
	l.Close(wire.Errorf(wire.AdministrativeAction, "the broker has closed the subscription to %s", consumer.Destination))
}

var reasons = adapter.Codes[wire.Reason]{
	{security.ErrDenied, wire.NotAuthorized},
	{failure.ErrLimit, wire.QuotaExceeded},
	{failure.ErrTakenOver, wire.TakenOver},
	{failure.ErrClientID, wire.InvalidClientID},
	{destination.ErrInvalid, wire.InvalidTopic},
	{transport.ErrSilent, wire.KeepAliveTimeout},
	{transport.ErrStopping, wire.ShuttingDown},
}

func reasonFor(err error) wire.Reason {
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal.Reason
	} else if err == nil {
		return wire.Success
	}
	return reasons.Of(err, wire.Unspecified)
}

// explain returns the reason string for an error, if the client takes one of that size.
func (l *link) explain(err error) wire.Properties {
	const longest, otherBytes = 1024, 16
	if err == nil || !l.wantsReasons {
		return nil
	}
	text := err.Error()
	text = asText(text[:min(len(text), longest)])
	if len(text)+otherBytes > l.maxPacketBytes {
		return nil
	}
	return wire.Properties{{ID: wire.ReasonString, Text: text}}
}

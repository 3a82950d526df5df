package xmpp

import (
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

const (
	// strangerBytes limits the stanzas of a client that has not logged in.
	strangerBytes      = 16 << 10
	maxDepth, maxNodes = 32, 4096
	// session is that of all ids.
	session = -1
)

var errEnded = errors.New("the client has ended its stream")

// link is one socket, and the broker connection on it.
type link struct {
	options Options
	broker  *core.Core
	conn    *transport.Conn
	outbox  *transport.Outbox[output]
	id      string

	// These are settled by the login. account is the client's address without its resource.
	domain, account, address string
	connection               *core.Connection

	// outstanding counts the sends that are under way.
	outstanding adapter.Outstanding
	// presenceBytes is how much of other occupants' presence waits in the outbox.
	presenceBytes atomic.Int64
	// These belong to the outbox's writer: whether it has written the stream's end tag, and when the last ping.
	ended  bool
	pinged time.Time

	mu    sync.Mutex // guards what follows, and is taken after the core's locks and that of Rooms
	rooms map[destination.Name]*room
	deliveries

	// The rest belongs to the reader.
	turn   queue.Turn
	input  input
	reader *xmltree.Reader
	// greeted is set while the client has the start tag of the broker's stream.
	greeted                bool
	lastRoom, lastSequence int64
}

// Serve speaks XMPP on a connection until it ends.
func Serve(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger) {
	l := &link{options: options, broker: b, conn: conn, id: message.NewID(), rooms: map[destination.Name]*room{}}
	l.outbox, l.input.link = transport.NewOutbox(conn, l), l
	l.pinged = time.Now()

	err := l.run()
	switch {
	case transport.HungUp(err):
		return
	case errors.Is(err, errEnded):
		err = nil
		l.outstanding.Wait(&l.turn, l.conn.Done())
	default:
		log.Warn("closing an XMPP connection", "client", conn.Address(), "reason", brief(err))
	}
	if !l.greeted {
		l.greet()
	}
	l.push(&l.turn, output{text: streamEnd(err), last: true})
	l.turn.Finish()
	l.outbox.Linger()
	conn.HangUp()
}

// run handles stanzas until there is a reason to stop, and then ends the broker connection.
func (l *link) run() error {
	defer l.turn.Finish()
	if err := l.negotiate(); err != nil {
		return err
	}
	defer l.connection.Close(&l.turn, queue.Delivered{All: true})
	defer l.leaveAll()
	if err := l.connection.AddProducer(&l.turn, info.Producer{ID: l.clientID(1)}); err != nil {
		return err
	}
	l.reader.Limits.Bytes = int(min(l.options.MaxStanzaBytes, math.MaxInt32))
	l.conn.OnDismissal(l.Close)
	l.watch()
	for {
		stanza, err := l.next()
		if err == nil {
			err = l.handle(stanza)
		}
		if err != nil {
			return err
		}
	}
}

// next reads a child of the stream.
func (l *link) next() (*xmltree.Element, error) {
	if err := l.input.awaitTag(); err != nil {
		return nil, err
	}
	element, err := l.reader.Next()
	if err == nil && (element == nil || element.Is(spaceStream, "error")) {
		return nil, errEnded
	}
	return element, l.input.blame(err)
}

// handle carries out a stanza. It returns an error only if the stream has to end.
func (l *link) handle(stanza *xmltree.Element) (err error) {
	kind := stanza.Attribute("type")
	switch {
	case stanza.Space != spaceClient || stanza.Local != "message" && stanza.Local != "presence" && stanza.Local != "iq":
		return refuse("unsupported-stanza-type", "%.40q in %.80q is no stanza", stanza.Local, stanza.Space)
	case stanza.Local == "iq" && (kind == "result" || kind == "error"):
		l.acknowledge(stanza.Attribute("id"))
	case kind == "error":
	case stanza.Local == "message":
		err = l.send(stanza)
	case stanza.Local == "presence":
		l.pace()
		err = l.presence(stanza)
	default:
		l.pace()
		err = l.request(stanza)
	}
	if err != nil {
		l.answer(&l.turn, envelopeOf(stanza), "error", markup{}.stanzaError(err))
	}
	return nil
}

// pace waits while the client has too much to read. A short stanza may have a long answer.
func (l *link) pace() {
	l.turn.Finish()
	l.outbox.Throttle()
}

// watch drops a client that falls silent, and pings so that a live one has something to answer.
func (l *link) watch() {
	l.conn.Watch(transport.Heartbeat{MaxSilence: l.options.MaxInactivity, Interval: l.options.MaxInactivity / 2, Beat: func() {
		queue.InTurn(func(t *queue.Turn) { l.push(t, output{}) })
	}})
}

func (l *link) clientID(value int64) message.ClientID {
	return message.ClientID{Connection: l.id, Session: session, Value: value}
}

// Close implements broker.Peer. The client gets a moment to read why.
func (l *link) Close(reason error) {
	const patience = 250 * time.Millisecond
	l.conn.CloseAfter(patience, reason)
	queue.InTurn(func(t *queue.Turn) { l.push(t, output{text: streamEnd(reason), last: true}) })
}

// Done implements broker.Peer.
func (l *link) Done() <-chan struct{} { return l.conn.Done() }

// Protocol tells operators what the client speaks.
func (*link) Protocol() string { return "XMPP" }

// Unwritten tells operators how far the client is behind with reading.
func (l *link) Unwritten() (frames int, congested bool) { return l.outbox.Unwritten() }

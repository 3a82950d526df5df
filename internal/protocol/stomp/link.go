package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	// strangerFrameBytes limits the frames of a client that has not logged in.
	strangerFrameBytes = 32 << 10
	// server tells clients which ActiveMQ's behaviour to expect.
	server = "ActiveMQ/6.3.3"
	// session is that of all ids, as with ActiveMQ.
	session = -1
)

// Reasons to stop reading.
var (
	errDisconnected = errors.New("the client has disconnected")
	errNoVersion    = errors.New("the supported versions are 1.0, 1.1 and 1.2")
)

// link is one socket, and the broker connection on it.
type link struct {
	*transport.Conn
	broker  *core.Core
	options Options
	log     *slog.Logger
	outbox  *transport.Outbox[output]

	// These are settled by the login, before anything that depends on them is queued.
	id         string
	version    wire.Version
	connection *core.Connection

	// aliases has the client's own name for each of its temporary destinations.
	aliases sync.Map
	// outstanding counts the sends and commits that are under way.
	outstanding adapter.Outstanding
	// reportFailure is the commit.Done of sends that want no receipt.
	reportFailure commit.Done

	// The rest belongs to the reader.
	turn   queue.Turn
	reader wire.Reader
	// frameBytes are those of the frame under way.
	frameBytes []byte
	// receipt is what the frame under way asks to be answered with. It is empty if there is none.
	receipt string
	// lastSentTo has the destination header of the last SEND, and what that names.
	lastSentTo struct {
		text string
		name destination.Name
	}
	// stopTimeout is called when the client has logged in.
	stopTimeout func() bool
	closed      bool
	// produces is set by the first SEND, so that a client which only consumes is not counted as a producer.
	produces bool
	// lastNumber numbers subscriptions, transactions and temporary destinations, and lastSequence messages.
	lastNumber, lastSequence int64
	// subscriptions has those of each key, oldest first. Clients do give several the same id.
	subscriptions map[subscriptionKey][]*subscription
	numbered      map[int64]*subscription
	transactions  map[string]*transaction
	temporaries   map[string]destination.Name
}

// Serve speaks STOMP on a connection until it ends.
func Serve(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger) {
	l := &link{Conn: conn, broker: b, options: options, log: log, stopTimeout: conn.CloseAfter(options.ConnectTimeout, adapter.ErrNoLogin)}
	l.outbox = transport.NewOutbox(conn, l)
	l.reader = wire.Reader{MaxFrameBytes: min(options.MaxFrameBytes, strangerFrameBytes), MaxBodyBytes: options.MaxBodyBytes}
	transport.Serve(conn, l)
}

// StartReading implements transport.Adapter.
func (l *link) StartReading() error {
	l.InterruptOnStop()
	return nil
}

// EndReading implements transport.Adapter.
func (l *link) EndReading(err error) {
	defer l.stopTimeout()
	defer l.turn.Finish()
	l.close()
	switch {
	case errors.Is(err, transport.ErrStopping) && l.connection != nil:
		_ = l.connection.AwaitSync(&l.turn) // What gets no receipt is not confirmed.
		l.answer(&l.turn, "", err)
	case transport.HungUp(err):
		return
	case !errors.Is(err, errDisconnected):
		l.log.Warn("closing a STOMP connection", "client", l.Address(), "reason", err)
		l.answer(&l.turn, l.receipt, err)
	}
	l.turn.Finish()
	l.BeginFarewell()
	l.outbox.Linger()
	l.HangUp()
}

// ParseFrame implements transport.Adapter.
func (l *link) ParseFrame() (frame *wire.Frame, want int, err error) {
	if l.connection == nil {
		if other := transport.Recognise(l.Buffered()); other != transport.Unknown && other != transport.STOMP {
			return nil, 0, fmt.Errorf("the client speaks %s, not STOMP", other)
		}
	}
	// A NUL before the login may be the start of another protocol.
	if n := wire.Padding(l.Buffered()); n > 0 && (l.connection != nil || l.Buffered()[0] != 0) {
		l.Take(n)
	}
	l.receipt = ""
	frame, size, err := l.reader.Read(l.Buffered())
	switch {
	case err != nil && l.connection == nil:
		return nil, 0, fmt.Errorf("the client does not speak STOMP: %w", err)
	case err != nil:
		return nil, 0, err
	case frame != nil:
		l.frameBytes, _ = l.Take(size)
		return frame, 0, nil
	case size == 0 || int64(size) == l.reader.MaxFrameBytes: // The frame has no content-length.
		return nil, transport.UnknownSize, nil
	default:
		return nil, size, nil
	}
}

// PauseReading implements transport.Adapter.
func (l *link) PauseReading() {
	l.turn.Finish()
	l.reader.Release()
	l.frameBytes = nil
	l.outbox.Throttle()
}

// Trim implements transport.Adapter.
func (l *link) Trim() {
	l.turn = queue.Turn{}
	l.outbox.Trim()
}

// HandleFrame implements transport.Adapter. It returns an error only if the link has to end.
func (l *link) HandleFrame(f *wire.Frame) (err error) {
	l.receipt = strings.Clone(f.Get("receipt"))
	greeting := f.Command == "CONNECT" || f.Command == "STOMP"
	switch {
	case l.connection == nil && greeting:
		return l.connect(f)
	case l.connection == nil:
		return errors.New("not connected: send CONNECT first")
	}
	switch f.Command {
	case "SEND":
		err = l.send(f)
	case "ACK", "NACK":
		err = l.acknowledge(f)
	case "SUBSCRIBE", "SUB":
		err = l.subscribe(f)
	case "UNSUBSCRIBE", "UNSUB":
		err = l.unsubscribe(f)
	case "BEGIN":
		err = l.begin(f)
	case "COMMIT", "ABORT":
		err = l.complete(f)
	case "CONNECT", "STOMP":
		err = errors.New("already connected")
	case "DISCONNECT":
		return l.disconnect()
	default:
		return fmt.Errorf("unknown STOMP action: %.40s", f.Command)
	}
	if err != nil {
		l.answer(&l.turn, l.receipt, err)
	}
	return nil
}

func (l *link) connect(f *wire.Frame) (err error) {
	version, agreed := f.Version()
	if !agreed {
		return errNoVersion
	}
	beat := l.options.DefaultHeartBeat
	if text, found := f.Lookup("heart-beat"); found {
		if beat, err = ParseHeartBeat(text); err != nil {
			return err
		}
	}
	l.id, l.version = message.NewID(), version
	login := adapter.Login(l.Conn, f.Get("login"), f.Get("passcode"), l.options.AllowLinkStealing)
	login.ID, login.ClientID = l.id, cmp.Or(f.Get("client-id"), l.id)
	c, err := l.broker.Connect(&l.turn, login, l)
	if err != nil {
		return err
	}
	l.stopTimeout()
	l.connection, l.reader.Version, l.reader.MaxFrameBytes = c, version, l.options.MaxFrameBytes
	l.subscriptions, l.numbered = map[subscriptionKey][]*subscription{}, map[int64]*subscription{}
	l.transactions, l.temporaries = map[string]*transaction{}, map[string]destination.Name{}
	l.reportFailure = l.whenDone("")

	headers := []wire.Header{
		{Name: "version", Value: version.String()}, {Name: "server", Value: server}, {Name: "session", Value: login.ClientID},
		{Name: "heart-beat", Value: HeartBeat{Sends: beat.Wants, Wants: beat.Sends}.String()},
	}
	if request := cmp.Or(f.Get("request-id"), l.receipt); request != "" {
		headers = append(headers, wire.Header{Name: "response-id", Value: request}, wire.Header{Name: "receipt-id", Value: request})
	}
	l.outbox.Reply(&l.turn, output{frame: &wire.Frame{Command: "CONNECTED", Headers: headers}}, replyBytes)
	l.watch(beat)
	return nil
}

func (l *link) producer() message.ClientID {
	return message.ClientID{Connection: l.id, Session: session, Value: 1}
}

func (l *link) nextNumber() int64 {
	l.lastNumber++
	return l.lastNumber
}

// disconnect gives the receipt only when all that the client has sent is safe, even what a limit holds up.
func (l *link) disconnect() error {
	l.close()
	if l.receipt == "" {
		return errDisconnected
	}
	l.outstanding.Add()
	l.connection.Sync(&l.turn, l.reportFailure)
	if l.outstanding.Wait(&l.turn, l.Done()) {
		l.answer(&l.turn, l.receipt, nil)
	}
	return errDisconnected
}

// close ends the broker connection, if there is one.
func (l *link) close() {
	if l.connection == nil || l.closed {
		return
	}
	l.closed = true
	for _, s := range l.numbered {
		s.close(&l.turn)
	}
	l.connection.Close(&l.turn, queue.Delivered{All: true})
}

// ConsumerClosed implements broker.Peer.
func (l *link) ConsumerClosed(t *queue.Turn, closed info.Consumer) {
	l.answer(t, "", fmt.Errorf("the broker has closed the subscription to %s", closed.Destination))
}

package openwire

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	// strangerFrameBytes limits the frames of a client that has not logged in.
	strangerFrameBytes = 64 << 10
	// strangeBrokerFrameBytes is for a broker, which may list its durable subscriptions before it logs in.
	strangeBrokerFrameBytes = 1 << 20
	// providerVersion tells clients which ActiveMQ's behaviour to expect.
	providerVersion = "6.3.3"
)

var errStalled = errors.New("the client stalled before it had logged in")

// link is one socket. It carries at most one broker connection at a time.
type link struct {
	*transport.Conn
	broker  *core.Core
	options Options
	log     *slog.Logger
	outbox  *transport.Outbox[output]

	// version, jakarta and the encoding are settled by the greeting, before anything that depends on them is queued.
	version        atomic.Int32
	jakarta        bool
	peerFrameBytes int64
	encoding       encoding
	// failsOver and manageable are only for operators.
	failsOver, manageable atomic.Bool

	// The rest belongs to the reader.
	turn    queue.Turn
	decoder wire.Decoder
	greeted bool
	// sample is nil unless the client may yet be changed to the tight encoding.
	sample *frameSample
	// endReason is why the reading has ended.
	endReason error
	// deadline, unless it is nil, applies Options.StrangerTimeout.
	deadline *time.Timer
	// connection is nil until the client has logged in. Only the reader changes it.
	connection   atomic.Pointer[core.Connection]
	connectionID string
	consumers    map[message.ClientID]*consumer
	producers    map[message.ClientID]producer
	// replay is nil unless a failover client may still be completing transactions that it has replayed.
	replay *replay
	// reportFailure is the commit.Done of commands that want no response.
	reportFailure commit.Done
	// bridge is nil unless the other end is a broker. dialled is set if this end has opened the socket.
	bridge  Bridge
	dialled bool
	// forwarder, unless it is nil, is the connection whose consumers feed the bridge.
	forwarder atomic.Pointer[core.Connection]
}

// Serve speaks OpenWire on a connection until it ends.
func Serve(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger) {
	conn.InterruptOnStop()
	transport.Serve(conn, newLink(conn, b, options, log))
}

func newLink(conn *transport.Conn, b *core.Core, options Options, log *slog.Logger) *link {
	l := &link{Conn: conn, broker: b, options: options, log: log}
	l.outbox = transport.NewOutbox(conn, l)
	l.encoding.encoder.Splice = l.outbox.Splice
	l.version.Store(wire.NewestVersion)
	l.reportFailure = func(t *queue.Turn, err error) { l.respond(t, wire.Base{}, err) }
	return l
}

// StartReading implements transport.Adapter.
func (l *link) StartReading() error {
	l.push(&l.turn, l.greeting(l.options.Encoding))
	return nil
}

func (l *link) greeting(encoding wire.Encoding) *wire.WireFormatInfo {
	options := &l.options
	return wire.Offer{MaxInactivity: options.MaxInactivity, InitialDelay: options.InitialDelay,
		MaxFrameBytes: options.MaxFrameBytes, Provider: "ActiveMQ", ProviderVersion: providerVersion, Encoding: encoding}.Info()
}

// EndReading implements transport.Adapter.
func (l *link) EndReading(err error) {
	l.endReason = err
	defer l.liftDeadline()
	defer l.turn.Finish()
	defer l.disconnect(queue.Delivered{All: true})
	defer func() {
		if l.bridge != nil {
			l.Close(err)
			l.bridge.End(&l.turn, err)
		}
	}()

	if errors.Is(err, transport.ErrStopping) && l.greeted {
		l.shutDown()
	}
	if errors.Is(err, errShutdown) || transport.HungUp(err) {
		return
	}
	if l.bridge == nil {
		l.log.Warn("closing an OpenWire connection", "client", l.Address(), "reason", err)
	}
	if l.greeted && !errors.Is(err, errRefused) {
		l.respond(&l.turn, wire.Base{}, err)
	}
	l.turn.Finish()
	l.outbox.Linger()
}

// shutDown answers what the client has asked for, and tells it that the broker is stopping.
func (l *link) shutDown() {
	if c := l.connection.Load(); c != nil {
		_ = c.AwaitSync(&l.turn) // A failover client repeats what stays unanswered.
	}
	if l.bridge == nil { // A bridge has its connection until it has ended.
		l.disconnect(queue.Delivered{All: true})
	}
	l.push(&l.turn, new(wire.ShutdownInfo))
	l.turn.Finish()
	if l.bridge == nil {
		l.BeginFarewell()
	}
	l.outbox.Linger()
	l.HangUp()
}

// ParseFrame implements transport.Adapter. The command is nil for a message that it has refused as too large.
func (l *link) ParseFrame() (command wire.Command, want int, err error) {
	c := l.connection.Load()
	size, err := wire.FrameBytes(l.Buffered(), l.frameLimit(c != nil || l.dialled))
	switch {
	case c != nil && errors.Is(err, wire.ErrTooLarge):
		return nil, 0, l.refuseLarge(c, size, err)
	case err != nil && !l.greeted:
		return nil, 0, fmt.Errorf("the client does not speak OpenWire; it sent %.24q", l.Buffered())
	case err != nil || size > len(l.Buffered()):
		return nil, size, err
	}
	l.liftDeadline()
	frame, padded := l.TakePadded(size)
	command, err = l.decoder.DecodeWithin(frame[wire.PrefixBytes:], padded, l.version.Load(), l.turn.Now())
	if l.sample != nil && err == nil {
		l.sampleFrame(command, size)
	}
	return command, 0, err
}

// PauseReading implements transport.Adapter.
func (l *link) PauseReading() {
	l.turn.Finish()
	l.decoder.Release()
	if l.deadline == nil && l.connection.Load() == nil && !l.dialled {
		l.deadline = time.AfterFunc(l.options.StrangerTimeout, func() { l.Close(errStalled) })
	}
	l.outbox.Throttle()
	if l.greeted && len(l.Buffered()) == 0 {
		l.liftDeadline()
	}
}

// Trim implements transport.Adapter.
func (l *link) Trim() {
	l.turn = queue.Turn{}
	l.outbox.Trim()
}

func (l *link) liftDeadline() {
	if l.deadline != nil {
		l.deadline.Stop()
		l.deadline = nil
	}
}

func (l *link) frameLimit(loggedIn bool) int64 {
	if !loggedIn && l.bridge != nil {
		return min(l.options.MaxFrameBytes, strangeBrokerFrameBytes)
	} else if !loggedIn {
		return min(l.options.MaxFrameBytes, strangerFrameBytes)
	}
	return lessHeadroom(l.options.MaxFrameBytes)
}

// lessHeadroom leaves room for what a broker adds to a message, because its consumers apply the same limit.
func lessHeadroom(limit int64) int64 {
	const addedBytes = 2 << 10
	return limit - min(addedBytes, limit/32)
}

// refuseLarge reads past a message that is too large, and fails its send. Not all clients check the limit
// themselves, and a failover client would answer a closed connection by sending the message again, for ever.
func (l *link) refuseLarge(c *core.Connection, size int, cause error) error {
	lead := min(size, wire.LeadBytes)
	if l.awaitAll(lead) != nil {
		return cause
	}
	send := l.decoder.Skip(l.Buffered()[:lead], size, l.version.Load())
	if send == nil {
		return cause
	}
	l.log.Warn("refused a message", "client", l.Address(), "destination", send.Destination, "reason", cause)
	if err := l.discard(size - send.TailBytes); err != nil {
		return err
	}
	if err := l.awaitAll(send.TailBytes); err != nil {
		return err
	}
	tail, _ := l.Take(send.TailBytes)
	if err := send.Finish(tail); err != nil {
		return err
	}
	c.Doom(send.Transaction, cause)
	l.whenSent(&send.Envelope, int32(size))(&l.turn, cause)
	return nil
}

// awaitAll waits until so many bytes are buffered.
func (l *link) awaitAll(bytes int) (err error) {
	for len(l.Buffered()) < bytes && err == nil {
		l.PauseReading()
		err = l.Fill(bytes)
	}
	return err
}

// discard reads past so many bytes.
func (l *link) discard(bytes int) error {
	for bytes > 0 {
		if err := l.awaitAll(1); err != nil {
			return err
		}
		skipped, _ := l.Take(min(bytes, len(l.Buffered())))
		bytes -= len(skipped)
	}
	return nil
}

// HandleFrame implements transport.Adapter.
func (l *link) HandleFrame(command wire.Command) error {
	if command == nil {
		return nil
	}
	if l.connectionID == "" && int64(l.decoder.CachedBytes()) > l.frameLimit(l.dialled) {
		return errors.New("the client has filled the marshalling cache before it had logged in")
	}
	if greeting, ok := command.(*wire.WireFormatInfo); ok == l.greeted {
		return fmt.Errorf("%w: WireFormatInfo must come first, and only once", wire.ErrMalformed)
	} else if ok {
		return l.greet(greeting)
	}
	if l.bridge != nil {
		if handled, err := l.bridge.Handle(&l.turn, command); handled || err != nil {
			return err
		}
	}
	return l.handle(command)
}

func (l *link) greet(greeting *wire.WireFormatInfo) error {
	if oldest := max(wire.OldestVersion, l.options.OldestVersion); greeting.Version < oldest {
		return fmt.Errorf("the client speaks OpenWire version %d, and %d is the oldest supported", greeting.Version, oldest)
	}
	offer := greeting.Offer()
	agreed, err := l.options.Encoding.Agree(offer.Encoding)
	if err != nil {
		return err
	}
	l.greeted, l.jakarta, l.peerFrameBytes = true, usesJakarta(offer.ProviderVersion), offer.MaxFrameBytes
	l.version.Store(min(greeting.Version, wire.NewestVersion))
	l.decoder.Use(agreed)
	l.encoding.encoder.Use(agreed)
	if silence := min(offer.MaxInactivity, l.options.MaxInactivity); silence > 0 {
		// A client is checked on after each whole period, and writes only if it has not done so for a third of one.
		l.Watch(transport.Heartbeat{
			Interval: silence * 2 / 3, MaxSilence: silence, Grace: min(offer.InitialDelay, l.options.InitialDelay),
			Beat: func() { queue.InTurn(func(t *queue.Turn) { l.push(t, new(wire.KeepAliveInfo)) }) },
		})
	}
	if l.dialled {
		return nil
	}
	if l.options.TightWhenLarge && canTighten(offer, agreed) {
		l.sample = new(frameSample)
	}
	if l.broker.ChecksLogins() {
		l.YieldAfter(l.options.StrangerTimeout)
	}
	l.push(&l.turn, &wire.BrokerInfo{BrokerID: l.broker.ID(), Name: l.broker.Name(), URL: l.broker.URL()})
	return nil
}

package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Why a connection was closed.
var (
	ErrStopping = errors.New("the broker is stopping")
	ErrSilent   = errors.New("the client was silent for too long")
)

// Conn is a client's socket. One goroutine at a time reads it; anybody may close it.
type Conn struct {
	socket net.Conn
	// stream is what is read and written: the socket, or else web or secure.
	stream io.ReadWriter
	// listener is nil for a connection that was dialled.
	listener *Listener
	web      *webStream
	// secure is nil without TLS. It is the socket, unless StartTLS has put it on top of that.
	secure secured
	// raw is nil unless the socket is plain TCP on a system where it can be used without blocking.
	raw    syscall.RawConn
	ctx    context.Context // ends with the connection, and holds the reason
	cancel context.CancelCauseFunc
	// input is nil while the connection is at rest. onReadable reads the raw socket into it with no allocation.
	*input
	onReadable func(fd uintptr) bool
	account
	rest
	options *ConnOptions

	// reads is odd while the reader waits for bytes, and grows with each wait.
	reads atomic.Uint64
	// wrote is set when output begins, and sending while the socket has yet to take it.
	wrote, sending atomic.Bool
	// answered is set with wrote, and cleared by the reader.
	answered atomic.Bool
	// interrupted is set when the listener has ended the reading alone.
	interrupted atomic.Bool
	writers     sync.WaitGroup
	// yieldsFrom, unless it is nil, is when the connection starts to make way on a port that is full.
	yieldsFrom atomic.Pointer[time.Time]
	farewell   atomic.Pointer[func(reason error)]

	mu    sync.Mutex // guards watch and the start and end of a rest, and orders the start of writers before Close
	watch *time.Timer
}

// secured is a *tls.Conn, or a socket that is carried by some.
type secured interface{ ConnectionState() tls.ConnectionState }

// NewConn takes over a socket.
func NewConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket, stream: socket, raw: rawConn(socket)}
	c.borrowInput()
	c.transit = unlimited
	c.options = &usualOptions
	c.secure, _ = socket.(secured)
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

// Address returns where the client connects from, such as "tcp://127.0.0.1:40000".
func (c *Conn) Address() string {
	remote := c.socket.RemoteAddr()
	if c.web != nil {
		return remote.Network() + "://" + c.web.client
	}
	return remote.Network() + "://" + remote.String()
}

// Certificates returns the client's certificate, if TLS has verified one. It is known once something has been read.
func (c *Conn) Certificates() []*x509.Certificate {
	if c.secure == nil {
		return nil
	}
	return ProvenCertificates(c.secure.ConnectionState())
}

// ProvenCertificates returns the peer's own certificate, if it has shown one, without the issuers that it claims.
// VerifiedChains is empty, because keystore.Policy does the checking, and fails the handshake of an untrusted peer.
func ProvenCertificates(state tls.ConnectionState) []*x509.Certificate {
	return state.PeerCertificates[:min(len(state.PeerCertificates), 1)]
}

// IsTLS reports whether the connection is encrypted.
func (c *Conn) IsTLS() bool { return c.secure != nil }

// Close closes the socket without blocking. The first reason given is the one that reading returns.
func (c *Conn) Close(reason error) {
	c.cancel(reason)
	c.stopWatch()
	c.wake()
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // A TLS goodbye could block for seconds.
	}
	_ = socket.Close() // Nothing can be done about it, and closing twice is usual.
}

// OnDismissal has farewell take the place of Close when the client falls silent or the listener closes, so that the
// protocol can say why. It must not block, and must see to it that Close follows soon.
func (c *Conn) OnDismissal(farewell func(reason error)) { c.farewell.Store(&farewell) }

func (c *Conn) dismiss(reason error) {
	if farewell := c.farewell.Load(); farewell != nil {
		(*farewell)(reason)
	} else {
		c.Close(reason)
	}
}

// YieldAfter lets a new client take the connection's place, once the delay has passed, if the port is full.
func (c *Conn) YieldAfter(delay time.Duration) { c.yieldsFrom.Store(new(time.Now().Add(delay))) }

// Stay undoes YieldAfter when the client has logged in. A socket with limits of its own for strangers is told too.
func (c *Conn) Stay() {
	c.yieldsFrom.Store(nil)
	if socket, ok := c.socket.(interface{ Stay() }); ok {
		socket.Stay()
	}
}

// Done is closed with the connection.
func (c *Conn) Done() <-chan struct{} { return c.ctx.Done() }

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ctx }

// HungUp reports whether an error from reading only means that one side has gone away.
func HungUp(err error) bool {
	for _, usual := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, context.Canceled, syscall.ECONNRESET, syscall.EPIPE, ErrStopping} {
		if errors.Is(err, usual) {
			return true
		}
	}
	return false
}

// goWrite runs a writer that the listener waits for. On a closed connection writing fails at once, so it needs no goroutine.
func (c *Conn) goWrite(write func()) {
	c.mu.Lock()
	open := c.ctx.Err() == nil
	if open {
		c.writers.Go(write)
	}
	c.mu.Unlock()
	if !open {
		write()
	}
}

// watchAgain has check called after a delay, unless the connection closes. Every call has the same check.
func (c *Conn) watchAgain(delay time.Duration, check func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ctx.Err() != nil:
	case c.watch == nil:
		c.watch = time.AfterFunc(delay, check)
	default:
		c.watch.Reset(delay)
	}
}

func (c *Conn) stopWatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.watch != nil {
		c.watch.Stop()
	}
}

// Heartbeat is a protocol's rule for telling a quiet peer from a dead one. A duration of 0 turns its part off.
type Heartbeat struct {
	// Beat is called often enough that the client never goes without output for Interval.
	Beat     func()
	Interval time.Duration
	// Required is set if the protocol does not let ConnOptions.NoKeepAlive turn the beats off.
	Required bool
	// MaxSilence is how long the client may send nothing. Time in which the broker did not read is not held against it.
	MaxSilence time.Duration
	// Grace is added to MaxSilence at first.
	Grace time.Duration
	// Checks is how often silence is looked for within MaxSilence, which one such step may exceed. 0 means 3.
	Checks int
}

// Watch applies the rule until the connection closes. It is called at most once.
func (c *Conn) Watch(rule Heartbeat) {
	const checksPerSilence, shortestTick = 3, 10 * time.Millisecond
	rule = c.options.relax(rule)
	tick := rule.MaxSilence / time.Duration(cmp.Or(rule.Checks, checksPerSilence))
	if half := rule.Interval / 2; half > 0 && (tick == 0 || half < tick) {
		tick = half
	}
	if tick == 0 {
		return
	}
	tick = max(tick, shortestTick)
	reads, silence := c.reads.Load(), -rule.Grace
	var check func()
	check = func() {
		if now := c.reads.Load(); now == reads && now%2 == 1 {
			silence += tick
		} else {
			reads, silence = now, min(silence+tick, 0)
		}
		if rule.MaxSilence > 0 && silence >= rule.MaxSilence {
			c.dismiss(ErrSilent)
			return
		}
		// Beats would only pile up behind output that the client does not read.
		if !c.wrote.Swap(false) && !c.sending.Load() && rule.Interval > 0 {
			rule.Beat()
		}
		c.watchAgain(tick, check)
	}
	c.watchAgain(tick, check)
}

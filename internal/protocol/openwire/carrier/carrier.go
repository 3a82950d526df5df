// Package carrier has what the ways of carrying OpenWire without a TCP connection of its own have in common.
//
// A carrier is a net.Listener, and each of its clients a net.Conn on which whole frames are written and a stream of
// frames is read. So the one adapter serves them, under a transport.Listener, and cannot tell them from sockets.
// Their clients do not negotiate: the carrier greets the adapter for them, and itself notices when they have gone.
package carrier

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// MaxStrangers is how many clients of a port may be waiting to log in. One more displaces the oldest.
const MaxStrangers = 1024

var errDisplaced = errors.New("too many clients of this port have not logged in")

// Greeting returns the frame that a client of that version would start with. It asks for no keep-alives.
func Greeting(version int32) []byte {
	greeting := wire.Offer{}.Info()
	greeting.Version = version
	frame, _ := new(wire.Encoder).Append(nil, greeting, version) // It holds nothing that could be too long.
	return frame
}

// Socket is all of a client's net.Conn but reading and writing. Port.Add makes it ready.
type Socket struct {
	Local, Remote net.Addr
	// Farewell, unless it is nil, is called once when the socket ends. It must not block.
	Farewell func()

	ctx      context.Context
	cancel   context.CancelCauseFunc
	loggedIn atomic.Bool
	// settle takes the socket off the port's list of strangers, and leave off the port.
	settle, leave func()
}

func (s *Socket) socket() *Socket { return s }

// End closes the socket. The first reason given is the one that Err returns.
func (s *Socket) End(reason error) {
	s.cancel(reason)
	s.leave()
}

// Done is closed when the socket has ended.
func (s *Socket) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns why the socket has ended, or nil.
func (s *Socket) Err() error { return context.Cause(s.ctx) }

// Stay is called by the transport when the client has logged in.
func (s *Socket) Stay() {
	s.loggedIn.Store(true)
	s.settle()
}

// LoggedIn reports whether Stay has been called.
func (s *Socket) LoggedIn() bool { return s.loggedIn.Load() }

// Close implements net.Conn.
func (s *Socket) Close() error {
	s.End(net.ErrClosed)
	return nil
}

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return s.Local }

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr { return s.Remote }

// SetDeadline implements net.Conn. The transport sets no deadlines: it closes the socket.
func (*Socket) SetDeadline(time.Time) error { return errors.ErrUnsupported }

// SetReadDeadline implements net.Conn.
func (*Socket) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

// SetWriteDeadline implements net.Conn.
func (*Socket) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// Client is a type that embeds a Socket.
type Client interface{ socket() *Socket }

// Port knows a carrier's clients by their keys, and hands them to Accept.
type Port[K comparable, C Client] struct {
	offered chan net.Conn
	closed  chan struct{}

	mu      sync.Mutex // guards what follows
	clients map[K]C    // nil once the port is closed
	// strangers has the *Socket of each client that has not logged in, the oldest first.
	strangers list.List
}

// NewPort returns a port without clients.
func NewPort[K comparable, C Client]() *Port[K, C] {
	return &Port[K, C]{offered: make(chan net.Conn, MaxStrangers), closed: make(chan struct{}), clients: map[K]C{}}
}

// Find returns the client that has the key.
func (p *Port[K, C]) Find(key K) (client C, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	client, found = p.clients[key]
	return client, found
}

// Add keeps a client until its socket ends. It reports false if the key is taken or the port is closed.
func (p *Port[K, C]) Add(key K, client C) bool {
	p.mu.Lock()
	if _, taken := p.clients[key]; taken || p.clients == nil {
		p.mu.Unlock()
		return false
	}
	s := client.socket()
	place := p.strangers.PushBack(s)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.settle = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.strangers.Remove(place)
	}
	s.leave = sync.OnceFunc(func() {
		s.settle()
		if s.Farewell != nil {
			s.Farewell()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, key)
	})
	p.clients[key] = client
	var oldest *Socket
	if p.strangers.Len() > MaxStrangers {
		oldest, _ = p.strangers.Remove(p.strangers.Front()).(*Socket)
	}
	p.mu.Unlock()
	if oldest != nil {
		oldest.End(errDisplaced)
	}
	return true
}

// Offer has Accept return the connection, or closes it if too many are waiting for that.
func (p *Port[K, C]) Offer(conn net.Conn) {
	select {
	case p.offered <- conn:
	default:
		_ = conn.Close() // It cannot fail.
	}
}

// Accept implements net.Listener.
func (p *Port[K, C]) Accept() (net.Conn, error) {
	select {
	case conn := <-p.offered:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Dismiss ends all clients, and admits no more.
func (p *Port[K, C]) Dismiss() {
	p.mu.Lock()
	clients := slices.Collect(maps.Values(p.clients))
	if p.clients != nil {
		close(p.closed)
	}
	p.clients = nil
	p.mu.Unlock()
	for _, client := range clients {
		client.socket().End(net.ErrClosed)
	}
}

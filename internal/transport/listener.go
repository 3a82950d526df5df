// Package transport moves bytes for the protocols: it accepts connections, and buffers their input and output.
//
// A busy connection costs one goroutine, which reads. Whoever has produced output writes it, if the socket takes it without
// blocking; only what is left gets a goroutine of its own. An idle connection holds no buffer, and with plain TCP on Linux
// no goroutine either: it is at rest, and its listener's poller starts a reader when input comes or it is closed.
package transport

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"runtime/debug"
	"sync"
	"time"
)

var errDisplaced = errors.New("the port has its maximumConnections, and this client had not logged in")

// Options describe a listening port.
type Options struct {
	// Address is a host and a port. Port 0 picks a free one.
	Address string
	// MaxConnections, unless it is 0, is how many may be open at once. Further ones are closed as they come,
	// unless an open one yields.
	MaxConnections int
	// TLS, unless it is nil, is spoken on every connection.
	TLS    *tls.Config
	Socket SocketOptions
	// Proxies are believed when they name a client: in HTTP, and with ProxyProtocol in the header that they must then send.
	Proxies       Proxies
	ProxyProtocol bool
}

// Listener serves the connections of one port.
type Listener struct {
	// Name is how operators know the port. It is set before Serve.
	Name    string
	options Options
	socket  net.Listener
	log     *slog.Logger
	serving sync.WaitGroup
	// connections counts those that have been admitted and have not ended.
	connections sync.WaitGroup
	// finishing counts the connections in unfinished.
	finishing sync.WaitGroup

	mu   sync.Mutex // guards what follows
	open map[*Conn]struct{}
	// unfinished has those that Stop still waits for.
	unfinished map[*Conn]struct{}
	closed     bool
	refused    bool // whether the log has said that the port is full
	state      ListenerState
}

// Listen opens the port. Clients can connect at once, but are not served until Serve is called.
func Listen(options Options, log *slog.Logger) (*Listener, error) {
	socket, err := Open(options, log)
	if err != nil {
		return nil, err
	}
	return NewListener(socket, options, log), nil
}

// NewListener takes over a port that is open. Options.Address is not used.
func NewListener(socket net.Listener, options Options, log *slog.Logger) *Listener {
	return &Listener{options: options, socket: socket, log: log, open: map[*Conn]struct{}{}}
}

// Address returns the address that the port is bound to.
func (l *Listener) Address() net.Addr { return l.socket.Addr() }

// Serve starts to call handle for each connection, in a goroutine of its own. The connection is closed when it returns,
// unless it has come to rest.
func (l *Listener) Serve(handle func(*Conn)) {
	poller, err := newPoller(func(conn *Conn) { l.run(conn, conn.resume) })
	if err != nil {
		l.log.Warn("idle connections will each keep a goroutine", "error", err)
	}
	l.serving.Go(func() {
		l.accept(poller, handle)
		l.connections.Wait()
		if poller != nil {
			poller.close()
		}
	})
}

// accept returns when the port is closed.
func (l *Listener) accept(poller *poller, handle func(*Conn)) {
	const firstPause, longestPause = 5 * time.Millisecond, time.Second
	for pause := firstPause; ; {
		socket, err := l.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			l.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
			continue
		}
		pause = firstPause
		if l.options.TLS != nil {
			socket = tls.Server(socket, l.options.TLS)
		}
		conn := NewConn(socket)
		conn.poller, conn.listener = poller, l
		if l.admit(conn) {
			l.connections.Add(1)
			go l.run(conn, func() { handle(conn) })
		} else {
			conn.Close(ErrStopping)
		}
	}
}

func (l *Listener) admit(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.options.MaxConnections > 0 && len(l.open) >= l.options.MaxConnections && !l.makeWay()
	if full && !l.refused {
		l.log.Warn("refusing connections", "limit", "maximumConnections", "value", l.options.MaxConnections)
	}
	if full {
		l.state.Refused++
	}
	l.refused = full
	if full || l.closed || l.state.Suspended {
		return false
	}
	l.open[conn] = struct{}{}
	return true
}

// makeWay closes the connection that has been ready to yield for longest, and reports whether there was one.
func (l *Listener) makeWay() bool {
	var oldest *Conn
	since := time.Now()
	for conn := range l.open {
		if from := conn.yieldsFrom.Load(); from != nil && from.Before(since) {
			oldest, since = conn, *from
		}
	}
	if oldest != nil {
		oldest.Close(errDisplaced)
		delete(l.open, oldest)
	}
	return oldest != nil
}

// run is a connection's reader, until that ends or comes to rest.
func (l *Listener) run(conn *Conn, read func()) {
	resting := false
	defer func() {
		if cause := recover(); cause != nil {
			l.log.Error("a connection ended in a panic", "client", conn.Address(), "panic", cause, "stack", string(debug.Stack()))
		}
		if !resting {
			l.end(conn)
		}
	}()
	for read(); conn.wantsRest; conn.resume() {
		conn.wantsRest = false
		if resting = conn.startRest(); resting {
			return
		}
	}
}

func (l *Listener) end(conn *Conn) {
	defer l.connections.Done()
	conn.Settle()
	conn.Close(nil)
	conn.writers.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, conn)
	l.finish(conn)
}

// finish has Stop no longer wait for a connection. The listener is locked.
func (l *Listener) finish(conn *Conn) {
	if _, awaited := l.unfinished[conn]; awaited {
		delete(l.unfinished, conn)
		l.finishing.Done()
	}
}

// Stop closes the port and dismisses its connections. It returns when each has ended, or has begun its farewell.
func (l *Listener) Stop() error {
	err := l.socket.Close()
	l.mu.Lock()
	if !l.closed {
		l.unfinished = maps.Clone(l.open)
		l.finishing.Add(len(l.unfinished))
	}
	l.closed = true
	for conn := range l.open {
		conn.dismiss(ErrStopping)
	}
	l.mu.Unlock()
	l.finishing.Wait()
	return err
}

// Wait returns when the handlers of a listener that was stopped have all ended.
func (l *Listener) Wait() { l.serving.Wait() }

// Close is Stop and Wait.
func (l *Listener) Close() error {
	defer l.Wait()
	return l.Stop()
}

// Package transport moves bytes for the protocols: it accepts connections, and buffers their input and output.
//
// A connection costs one goroutine, which reads. Whoever has produced output writes it, if the socket takes it without
// blocking; only what is left gets a goroutine of its own. An idle connection holds no buffer.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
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
	TLS *tls.Config
}

// Listener serves the connections of one port.
type Listener struct {
	options Options
	socket  net.Listener
	log     *slog.Logger
	serving sync.WaitGroup

	mu      sync.Mutex // guards what follows
	open    map[*Conn]struct{}
	closed  bool
	refused bool // whether the log has said that the port is full
}

// Listen opens the port. Clients can connect at once, but are not served until Serve is called.
func Listen(options Options, log *slog.Logger) (*Listener, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("open a connector: %w", err)
	}
	return NewListener(socket, options, log), nil
}

// NewListener takes over a port that is open. Options.Address is not used.
func NewListener(socket net.Listener, options Options, log *slog.Logger) *Listener {
	return &Listener{options: options, socket: socket, log: log, open: map[*Conn]struct{}{}}
}

// Address returns the address that the port is bound to.
func (l *Listener) Address() net.Addr { return l.socket.Addr() }

// Serve starts to call handle for each connection, in a goroutine of its own. The connection is closed when it returns.
func (l *Listener) Serve(handle func(*Conn)) {
	l.serving.Go(func() {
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
			if pause = firstPause; l.options.TLS != nil {
				socket = tls.Server(socket, l.options.TLS)
			}
			if conn := NewConn(socket); l.admit(conn) {
				l.serving.Go(func() { l.run(conn, handle) })
			} else {
				conn.Close(ErrStopping)
			}
		}
	})
}

func (l *Listener) admit(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	full := l.options.MaxConnections > 0 && len(l.open) >= l.options.MaxConnections && !l.makeWay()
	if full && !l.refused {
		l.log.Warn("refusing connections", "limit", "maximumConnections", "value", l.options.MaxConnections)
	}
	if l.refused = full; full || l.closed {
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

func (l *Listener) run(conn *Conn, handle func(*Conn)) {
	defer func() {
		if cause := recover(); cause != nil {
			l.log.Error("a connection ended in a panic", "client", conn.Address(), "panic", cause, "stack", string(debug.Stack()))
		}
		conn.Settle()
		conn.Close(nil)
		conn.writers.Wait()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, conn)
	}()
	handle(conn)
}

// Close closes the port and its connections, and waits for their handlers.
func (l *Listener) Close() error {
	err := l.socket.Close()
	l.mu.Lock()
	l.closed = true
	for conn := range l.open {
		conn.dismiss(ErrStopping)
	}
	l.mu.Unlock()
	l.serving.Wait()
	return err
}

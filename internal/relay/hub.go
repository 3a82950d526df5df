package relay

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// Port is a listener on the leader, whose connections are those that followers relay.
type Port struct {
	vet     func(*tls.ConnectionState) error
	sockets chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

// NewPort returns the companion of one of the leader's ports. If that speaks TLS, vet checks a client's handshake and
// completes its state. Otherwise it is nil.
func NewPort(vet func(*tls.ConnectionState) error) *Port {
	return &Port{vet: vet, sockets: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept implements net.Listener.
func (p *Port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.sockets:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener. The port has none; each connection has the one that its client has dialled.
func (*Port) Addr() net.Addr { return new(net.TCPAddr) }

// Close implements net.Listener. The connections that were accepted stay open.
func (p *Port) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}

// socketFor refuses a client that the port would not have admitted itself.
func (p *Port) socketFor(conn net.Conn, client *Client) (net.Conn, error) {
	if client.TLS == nil && p.vet != nil {
		return nil, errors.New("its port needs TLS")
	}
	if client.TLS == nil {
		return newSocket(conn, client), nil
	}
	state, err := client.TLS.state()
	if err != nil {
		return nil, err
	}
	if p.vet == nil {
		state.PeerCertificates = nil // There is nothing to check them against.
	} else if err := p.vet(&state); err != nil {
		return nil, err
	}
	return &secureSocket{newSocket(conn, client), state}, nil
}

// Hub is the leader's end of the relay. Its zero value has no ports.
type Hub struct {
	mutex sync.Mutex // guards what follows
	// ports is nil unless the broker serves. opened, unless it is nil, is closed when it starts to.
	ports  map[string]*Port
	opened chan struct{}
	// lasting are the ports that take clients whether or not the broker serves.
	lasting map[string]*Port
}

// Keep adds a port that is open from now on, whatever Open and Close do. Whoever accepts from it closes it.
func (h *Hub) Keep(name string, port *Port) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.lasting == nil {
		h.lasting = map[string]*Port{}
	}
	h.lasting[name] = port
}

// Open starts to pass connections to the ports, by their names.
func (h *Hub) Open(ports map[string]*Port) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.ports = ports
	if h.opened != nil {
		close(h.opened)
		h.opened = nil
	}
}

// Close closes the ports. The hub can be opened again.
func (h *Hub) Close() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, port := range h.ports {
		_ = port.Close() // It cannot fail.
	}
	h.ports = nil
}

// names returns those of all ports if the broker serves, or else a channel that is closed when it starts to.
func (h *Hub) names() ([]string, <-chan struct{}) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.ports != nil {
		return slices.AppendSeq(slices.Sorted(maps.Keys(h.ports)), maps.Keys(h.lasting)), nil
	}
	if h.opened == nil {
		h.opened = make(chan struct{})
	}
	return nil, h.opened
}

func (h *Hub) port(name string) (*Port, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if port := cmp.Or(h.ports[name], h.lasting[name]); port != nil {
		return port, nil
	}
	if h.ports == nil {
		return nil, ErrNotServing
	}
	return nil, fmt.Errorf("it has no port %q", name)
}

// Serve takes over a connection from a follower. It returns when a port has accepted that, or it is closed.
func (h *Hub) Serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { discard(conn) })
	var asked request
	if readFrame(conn, &asked) != nil {
		return
	}
	// A reply that cannot be written means that the follower has gone.
	if asked.Client == nil {
		_ = writeFrame(conn, h.listPorts(ctx))
		return
	}
	port, socket, err := h.admit(conn, asked)
	if err != nil {
		_ = writeFrame(conn, reply{Refusal: err.Error(), NotServing: errors.Is(err, ErrNotServing)})
		return
	}
	if writeFrame(conn, reply{}) != nil {
		return
	}
	select {
	case port.sockets <- socket:
		keep()
	case <-port.closed:
	case <-ctx.Done():
	}
}

// listPorts waits for the broker to start, since a follower hears of the election first.
func (h *Hub) listPorts(ctx context.Context) reply {
	const patience = exchangeTimeout / 2
	for timeout := time.After(patience); ; {
		names, opened := h.names()
		if opened == nil {
			return reply{Ports: names}
		}
		select {
		case <-opened:
			continue
		case <-timeout:
		case <-ctx.Done():
		}
		return reply{NotServing: true}
	}
}

func (h *Hub) admit(conn net.Conn, asked request) (*Port, net.Conn, error) {
	port, err := h.port(asked.Port)
	if err != nil {
		return nil, nil, err
	}
	socket, err := port.socketFor(conn, asked.Client)
	return port, socket, err
}

package transport

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/godwit-mq/godwit/internal/security/proxy"
)

// proxyPatience is how long a proxy may take over its header, which it sends as it connects.
const proxyPatience = 10 * time.Second

var errNoProxyHeader = errors.New("it is among trustedProxies, but sent no header of the PROXY protocol")

// Proxies returns those that are trusted at the moment. A nil one trusts nobody.
type Proxies func() proxy.List

func (p Proxies) list() proxy.List {
	if p == nil {
		return nil
	}
	return p()
}

// Client returns where a request comes from, as HOST:PORT.
func (p Proxies) Client(r *http.Request) string { return p.list().Client(r) }

func (c *Conn) proxies() Proxies {
	if c.listener == nil {
		return nil
	}
	return c.listener.options.Proxies
}

// Open opens the TCP port beneath a listener. Its sockets have their clients' addresses, and have yet to start TLS.
func Open(options Options, log *slog.Logger) (net.Listener, error) {
	socket, err := (&net.ListenConfig{Control: options.Socket.Prepare}).Listen(context.Background(), "tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("open a connector: %w", err)
	}
	socket = tunedPort{socket, options.Socket}
	if !options.ProxyProtocol {
		return socket, nil
	}
	p := &proxiedPort{Listener: socket, proxies: options.Proxies, log: log, ready: make(chan acceptance)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// proxiedPort reads the header of each listed proxy's connection on a goroutine of its own, so that none holds up another.
// proxyproto.Listener would leave a buffer around each socket, which could then neither rest nor be read without blocking.
type proxiedPort struct {
	net.Listener
	proxies Proxies
	log     *slog.Logger
	ready   chan acceptance
	// ctx ends when the port is closed.
	ctx     context.Context
	cancel  context.CancelFunc
	start   sync.Once
	running sync.WaitGroup
}

type acceptance struct {
	socket net.Conn
	err    error
}

// proxiedSocket is a proxy's connection, with the address of its client.
type proxiedSocket struct {
	*net.TCPConn
	client net.Addr
}

func (s proxiedSocket) RemoteAddr() net.Addr { return s.client }

func (p *proxiedPort) Accept() (net.Conn, error) {
	p.start.Do(func() { p.running.Go(p.acceptAll) })
	select {
	case next := <-p.ready:
		return next.socket, next.err
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *proxiedPort) Close() error {
	p.cancel()
	p.start.Do(func() {}) // Nothing starts from here on.
	defer p.running.Wait()
	return p.Listener.Close()
}

func (p *proxiedPort) acceptAll() {
	for p.ctx.Err() == nil {
		socket, err := p.Listener.Accept()
		if err == nil && p.proxies.list().Trusts(socket.RemoteAddr().String()) {
			p.running.Go(func() { p.greet(socket.(*net.TCPConn)) })
		} else {
			p.offer(acceptance{socket, err})
		}
	}
}

func (p *proxiedPort) offer(next acceptance) {
	select {
	case p.ready <- next:
	case <-p.ctx.Done():
		if next.socket != nil {
			_ = next.socket.Close() // Nothing has been said on it.
		}
	}
}

func (p *proxiedPort) greet(socket *net.TCPConn) {
	ctx, cancel := context.WithTimeout(p.ctx, proxyPatience)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	client, err := readProxyHeader(socket)
	if !stop() {
		err = errNoProxyHeader
	}
	switch {
	case err != nil:
		// A balancer's check of the port hangs up without a word.
		if !HungUp(err) && p.ctx.Err() == nil {
			p.log.Warn("closing a connection", "client", socket.RemoteAddr(), "reason", err)
		}
		_ = socket.Close() // Nothing has been said on it.
	case client == nil:
		p.offer(acceptance{socket: socket})
	default:
		p.offer(acceptance{socket: proxiedSocket{socket, client}})
	}
}

// readProxyHeader returns the client's address, or nil if the proxy speaks for itself or for no client of TCP.
func readProxyHeader(from io.Reader) (*net.TCPAddr, error) {
	whole, err := takeProxyHeader(from)
	if err != nil {
		return nil, err
	}
	header, err := proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(whole), len(whole)))
	if err != nil {
		return nil, err
	}
	if client, _, isTCP := header.TCPAddrs(); isTCP && header.Command.IsProxy() {
		return client, nil
	}
	return nil, nil
}

// takeProxyHeader reads a header's bytes, and none of those that follow.
func takeProxyHeader(from io.Reader) (header []byte, err error) {
	const longestLine, fixedPart = 107, 16
	take := func(count int) {
		if err == nil {
			header = append(header, make([]byte, count)...)
			_, err = io.ReadFull(from, header[len(header)-count:])
		}
	}
	take(len(proxyproto.SIGV1))
	switch {
	case err != nil:
	case bytes.Equal(header, proxyproto.SIGV1):
		for err == nil && header[len(header)-1] != '\n' && len(header) < longestLine {
			take(1)
		}
	case bytes.HasPrefix(proxyproto.SIGV2, header):
		take(fixedPart - len(header))
		take(int(binary.BigEndian.Uint16(header[fixedPart-2:])))
	default:
		err = errNoProxyHeader
	}
	return header, err
}

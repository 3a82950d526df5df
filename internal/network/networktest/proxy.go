// Package networktest has a link between brokers that can be slow, or be cut.
package networktest

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy passes the connections to a loopback port on to a target.
type Proxy struct {
	listener net.Listener
	delay    time.Duration
	deaf     atomic.Bool
	running  sync.WaitGroup

	mu      sync.Mutex // guards what follows
	target  string
	sockets []net.Conn
}

// NewProxy returns a proxy without a target, which holds all bytes back for the delay in each direction.
func NewProxy(delay time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, delay: delay}
	p.running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			p.connect(client)
		}
	})
	return p, nil
}

// URL is where the proxy listens.
func (p *Proxy) URL() string { return "tcp://" + p.listener.Addr().String() }

func (p *Proxy) connect(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return
	}
	p.sockets = append(p.sockets, client, server)
	p.running.Go(func() { p.pass(client, server, new(atomic.Bool)) })
	p.running.Go(func() { p.pass(server, client, &p.deaf) })
}

func (p *Proxy) pass(from, to net.Conn, dropping *atomic.Bool) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	const chunkBytes, chunksUnderWay = 256 << 10, 4096
	chunks := make(chan chunk, chunksUnderWay)
	p.running.Go(func() {
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // The other direction notices a failure.
		}
		_ = to.Close()
	})
	defer close(chunks)
	for buffer := make([]byte, chunkBytes); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !dropping.Load() {
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(p.delay)}
		}
	}
}

// Deafen drops all that the target sends, until the next Switch.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Switch cuts all connections, and leads new ones to a host and port. With an empty target they are refused.
func (p *Proxy) Switch(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		_ = socket.Close() // It may have ended already.
	}
	p.target, p.sockets = target, nil
	p.deaf.Store(false)
}

// Close ends the proxy with its connections.
func (p *Proxy) Close() error {
	err := p.listener.Close()
	p.Switch("")
	p.running.Wait()
	return err
}

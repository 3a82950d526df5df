// Package udp carries OpenWire in datagrams, for the udp:// URLs of ActiveMQ's Java client.
//
// Each side numbers its datagrams from 1, and asks for those that it misses with a replay request. The protocol has no
// acknowledgement, no handshake and no keep-alive, but one habit of the client gives all three: it answers a datagram
// that is far ahead of its turn with a request for everything from the one that it expects up to that one. So the broker
// sends a probe, an empty command with a huge number that is drawn at random. The answer shows that the client has
// the address it claims, that it is alive, and how far it has read; and the answer's own number shows what it has sent.
//
// The client cannot be slowed, and keeps only its last 48 datagrams. If an older one is missing, the connection ends.
// Nothing is ever skipped, so a message that was confirmed has arrived whole, and so has all that came before it.
package udp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
)

const (
	// DefaultDatagramBytes is the largest datagram that a client reads, unless its URL says otherwise.
	DefaultDatagramBytes = 4 << 10
	// MinDatagramBytes holds any response that has been shortened.
	MinDatagramBytes = 512
	// MaxDatagramBytes is the most that IPv4 carries.
	MaxDatagramBytes = 65507

	// version is what a client speaks that has not negotiated.
	version = 11
	// socketBytes is asked of the system, to take the bursts of clients.
	socketBytes = 4 << 20
)

// Options describe a port.
type Options struct {
	Address       string
	MaxFrameBytes int64
	// DatagramBytes is the most that the broker sends in one.
	DatagramBytes int
	// MaxInactivity is how long a client may leave probes unanswered. It is positive.
	MaxInactivity time.Duration
}

type listener struct {
	*carrier.Port[netip.AddrPort, *session]
	options Options
	socket  *net.UDPConn
	address net.Addr
	// send never blocks for long. A datagram that it cannot send counts as lost.
	send    func(data []byte, to netip.AddrPort)
	reading sync.WaitGroup
}

// Listen opens a port whose connections are the clients that have answered a probe.
func Listen(options Options, log *slog.Logger) (net.Listener, error) {
	opened, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("open a connector: %w", err)
	}
	socket, _ := opened.(*net.UDPConn)
	if err := socket.SetReadBuffer(socketBytes); err != nil {
		log.Warn("the port keeps the system's receive buffer", "error", err)
	}
	l := &listener{Port: carrier.NewPort[netip.AddrPort, *session](), options: options, socket: socket, address: socket.LocalAddr()}
	l.send = func(data []byte, to netip.AddrPort) { _, _ = socket.WriteToUDPAddrPort(data, to) }
	l.reading.Go(l.read)
	return l, nil
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	l.Dismiss()
	defer l.reading.Wait()
	return l.socket.Close()
}

func (l *listener) read() {
	buffer := make([]byte, 1<<16)
	for {
		// Other errors are about single datagrams.
		if n, from, err := l.socket.ReadFromUDPAddrPort(buffer); err == nil {
			l.receive(buffer[:n], from)
		} else if errors.Is(err, net.ErrClosed) {
			return
		}
	}
}

// receive never sends an address that has not answered a probe more datagrams, or more bytes, than came from it.
func (l *listener) receive(d datagram, from netip.AddrPort) {
	if !d.isSound() {
		return
	}
	s, found := l.Find(from)
	if !found {
		if d.number() > clientKeeps {
			l.send([]byte(farewell), from)
			return
		}
		if s = newSession(l, from); !l.Add(from, s) {
			return
		}
	}
	s.receive(d)
}

// Package client is a small OpenWire client, for the commands of the godwit program and for tests. It also works with
// ActiveMQ.
//
// A Conn has one session and one anonymous producer, and is safe for concurrent use. Callers write to the socket
// themselves, so a broker that stops reading holds them back. One goroutine reads, and hands out responses and messages.
// Nothing reconnects: the first failure ends the connection, and every later call returns it. What the broker refuses
// comes back as a wire.Exception.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	// patience is how long the broker may take to let the client in, and how long it may be silent afterwards.
	patience = 30 * time.Second
	// maxFrameBytes limits frames in both directions. The broker may set a lower limit on what it is sent.
	maxFrameBytes = 1 << 30
	session       = 1
)

// ErrClosed is the error of a connection or a consumer that has been closed.
var ErrClosed = errors.New("it has been closed")

// Options say where to connect, and as whom.
type Options struct {
	// URL is tcp://HOST:PORT or ssl://HOST:PORT.
	URL            string
	User, Password string
	// TLS is for ssl:// only. If it is nil, the system's authorities are trusted.
	TLS *tls.Config
	// ConnectionID is made up if it is empty, and so is ClientID. An earlier connection's id takes its place.
	ConnectionID, ClientID string
}

// Conn is a connection that has logged in.
type Conn struct {
	id     string
	socket net.Conn
	input  *transport.Conn
	// ended is closed when the reader has stopped, and err is why.
	ended chan struct{}
	err   error
	// greeted is closed when version and frameLimit are settled.
	greeted    chan struct{}
	version    int32
	frameLimit int64
	// lastNumber numbers consumers and transactions, and lastSequence messages.
	lastNumber, lastSequence atomic.Int64

	writing sync.Mutex // guards encoder and frame, and keeps frames whole
	encoder wire.Encoder
	frame   []byte

	mu          sync.Mutex // guards what follows
	lastCommand int32
	replies     map[int32]chan error
	consumers   map[message.ClientID]*Consumer
}

// Dial connects and logs in. The connection is cut when the context ends.
func Dial(ctx context.Context, options Options) (*Conn, error) {
	socket, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	c := &Conn{
		id: cmp.Or(options.ConnectionID, message.NewID()), socket: socket, input: transport.NewConn(socket),
		ended: make(chan struct{}), greeted: make(chan struct{}),
		replies: map[int32]chan error{}, consumers: map[message.ClientID]*Consumer{},
	}
	go func() {
		defer context.AfterFunc(ctx, func() { c.input.Close(context.Cause(ctx)) })()
		c.err = c.read()
		c.input.Close(c.err)
		close(c.ended)
	}()
	defer time.AfterFunc(patience, func() { c.input.Close(transport.ErrSilent) }).Stop()
	if err := c.logIn(options); err != nil {
		c.Abort()
		return nil, fmt.Errorf("log in at %s: %w", options.URL, err)
	}
	return c, nil
}

func open(ctx context.Context, options Options) (net.Conn, error) {
	u, err := url.Parse(options.URL)
	if err != nil || u.Port() == "" || u.User != nil || u.RawQuery != "" || len(u.Path) > 1 {
		return nil, errors.New("write the URL as tcp://HOST:PORT or ssl://HOST:PORT, without a user or options")
	}
	dialer := &net.Dialer{Timeout: patience}
	switch u.Scheme {
	case "tcp", "nio":
		if options.TLS != nil {
			return nil, fmt.Errorf("%s is not encrypted, so TLS settings do not apply; use ssl://", options.URL)
		}
		return dialer.DialContext(ctx, "tcp", u.Host)
	case "ssl", "nio+ssl":
		return (&tls.Dialer{NetDialer: dialer, Config: options.TLS}).DialContext(ctx, "tcp", u.Host)
	default:
		return nil, fmt.Errorf("the URL's scheme is %q, and must be tcp or ssl", u.Scheme)
	}
}

func (c *Conn) logIn(options Options) error {
	offer := wire.Offer{MaxInactivity: patience, InitialDelay: patience, MaxFrameBytes: maxFrameBytes, Provider: "Godwit"}
	greeting, err := new(wire.Encoder).Append(nil, offer.Info(), wire.NewestVersion)
	if err == nil {
		err = c.write(greeting)
	}
	if err != nil {
		return err
	}
	select {
	case <-c.greeted:
	case <-c.ended:
		return c.err
	}
	login := info.Connection{ID: c.id, ClientID: cmp.Or(options.ClientID, c.id), User: options.User}
	if err := c.Request(&wire.ConnectionInfo{Connection: login, Password: options.Password}); err != nil {
		return err
	}
	if err := c.Post(&wire.SessionInfo{ID: c.idOf(0)}); err != nil {
		return err
	}
	return c.Request(&wire.ProducerInfo{Producer: info.Producer{ID: c.producer()}})
}

// ID returns the connection's id.
func (c *Conn) ID() string { return c.id }

// MaxFrameBytes returns the size of the largest frame that the broker takes.
func (c *Conn) MaxFrameBytes() int64 { return c.frameLimit }

func (c *Conn) idOf(value int64) message.ClientID {
	return message.ClientID{Connection: c.id, Session: session, Value: value}
}

func (c *Conn) producer() message.ClientID { return c.idOf(1) }

// Close closes the consumers and the connection. Once it has succeeded, the broker has carried out all that it was sent.
func (c *Conn) Close() error {
	defer c.Abort()
	for _, consumer := range c.openConsumers() {
		if err := consumer.Close(); err != nil {
			return err
		}
	}
	err := c.Request(&wire.RemoveInfo{What: wire.RemoveConnection, ID: c.idOf(0), LastDelivered: wire.NothingDelivered})
	if err != nil {
		return err
	}
	return c.Post(new(wire.ShutdownInfo))
}

// Abort closes the socket without a goodbye.
func (c *Conn) Abort() {
	c.input.Close(ErrClosed)
	<-c.ended
}

package mirror

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// A connection is TLS 1.3, under a certificate made up for the occasion. Inside it the caller, and then the one called, sends:
//
//	| HMAC-SHA256 of the side's name and of keying material from this TLS session 32 | version 1 | a frame with a greeting in JSON |
//
// A proof is worthless in any other session, so it can be neither replayed nor relayed. A stranger is told nothing.
const (
	wireVersion      = 1
	maxGreetingBytes = 4 << 10
	// greetingLimit ends a connection that has not greeted, and silenceLimit one on which nothing moves.
	greetingLimit, silenceLimit = 5 * time.Second, 20 * time.Second
	// maxConnections limits those that are answered at a time.
	maxConnections = 64
)

var errStranger = errors.New("the sites do not accept each other; give both the same secret")

// greeting is what a site says of itself.
type greeting struct {
	Role Role `json:"role"`
	lineage
	Serving bool `json:"serving,omitempty"`
	// Format is its store.NewestFormat.
	Format int `json:"format"`
	// LastSequence is that of a mirror's last point. If it calls to follow, it is the highest that it has stored.
	LastSequence uint64 `json:"lastSequence,omitempty"`
}

// obstacleToFollowing returns what a mirror has to wait for before it follows a source, or nothing.
func (g greeting) obstacleToFollowing(source greeting) string {
	switch {
	case source.Role != Source || !source.Serving:
		return "the other site to serve, or to be promoted"
	case g.History != "" && g.lineage != source.lineage:
		return "an operator, since the other site's store is not the one that this is a copy of: promote this site, or move its store away"
	case g.Format < source.Format:
		return "an upgrade, since the other site may store what this release cannot read"
	}
	return ""
}

func parseGreeting(body []byte) (g greeting, _ error) {
	if err := json.Unmarshal(body, &g); err != nil {
		return g, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if g.LastSequence != store.SequenceOf(g.LastSequence) || g.Role == Source && (g.History == "" || g.Backlog == 0 || g.Backlog > maxBacklog) {
		return g, errMalformed
	}
	return g, nil
}

// link makes connections between the sites.
type link struct {
	key       []byte
	addresses []string
	tls       *tls.Config
}

func newLink(key []byte, addresses []string) (*link, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := new(x509.Certificate)
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return &link{key, addresses, &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{raw}, PrivateKey: private}},
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // The proof of the key stands in for the certificate.
	}}, err
}

// call tries all of the other site's brokers at once, since only the one that has the store listens.
func (l *link) call(ctx context.Context, own greeting) (*connection, error) {
	var dialing sync.WaitGroup
	var first sync.Once
	var answered *connection
	problems := make([]string, len(l.addresses))
	others, cancel := context.WithCancel(ctx)
	defer cancel()
	for i, address := range l.addresses {
		dialing.Go(func() {
			c, err := l.dial(others, address, own)
			if err != nil {
				problems[i] = address + ": " + withoutAddresses(err).Error()
				return
			}
			first.Do(func() {
				answered = c
				cancel()
			})
			if c != answered {
				c.close()
			}
		})
	}
	dialing.Wait()
	if answered == nil {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	answered.closeWith(ctx)
	return answered, nil
}

// withoutAddresses leaves out the local port, so that the same trouble reads the same each time.
func withoutAddresses(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	}
	return err
}

func (l *link) dial(ctx context.Context, address string, own greeting) (*connection, error) {
	socket, err := (&net.Dialer{Timeout: greetingLimit}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := l.newConnection(socket, tls.Client, "caller", "called")
	interrupt := context.AfterFunc(ctx, c.close)
	if err = c.greet(own); err == nil {
		err = c.awaitGreeting()
		if errors.Is(err, io.EOF) {
			err = errStranger
		}
	}
	if !interrupt() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// serve passes on each connection that has greeted, until the context ends. It closes the listener, and waits for answer.
func (l *link) serve(ctx context.Context, listener net.Listener, answer func(context.Context, *connection)) {
	var answering sync.WaitGroup
	defer answering.Wait()
	answering.Go(func() {
		<-ctx.Done()
		_ = listener.Close() // Nothing is lost with it.
	})
	slots := make(chan struct{}, maxConnections)
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			pause(ctx, 100*time.Millisecond)
			continue
		}
		slots <- struct{}{}
		answering.Go(func() {
			defer func() { <-slots }()
			c := l.newConnection(socket, tls.Server, "called", "caller")
			c.closeWith(ctx)
			defer c.close()
			if c.awaitGreeting() == nil {
				answer(ctx, c)
			}
		})
	}
}

// connection is one between the sites.
type connection struct {
	address string
	other   greeting
	// greeted is when this side began to send its greeting.
	greeted time.Time
	// close can be called more than once, from any goroutine.
	close func()

	key             []byte
	side, otherSide string
	socket          *socket
	session         *tls.Conn
}

func (l *link) newConnection(plain net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, side, otherSide string) *connection {
	_ = plain.SetDeadline(time.Now().Add(greetingLimit)) // It fails only on a closed connection, as reading then does.
	c := &connection{address: plain.RemoteAddr().String(), key: l.key, side: side, otherSide: otherSide, socket: &socket{Conn: plain}}
	c.session = secure(c.socket, l.tls)
	c.close = func() { _ = plain.Close() } // A TLS goodbye could block, and a frame that is cut short counts for nothing.
	return c
}

// closeWith closes the connection when a context ends.
func (c *connection) closeWith(ctx context.Context) {
	closeSocket := c.close
	stop := context.AfterFunc(ctx, closeSocket)
	c.close = func() {
		stop()
		closeSocket()
	}
}

// proof completes the TLS handshake, and returns what one side of the session has to show.
func (c *connection) proof(side string) ([]byte, error) {
	if err := c.session.Handshake(); err != nil {
		return nil, err
	}
	state := c.session.ConnectionState()
	material, err := state.ExportKeyingMaterial("EXPORTER-godwit-mirror", nil, sha256.Size)
	mac := hmac.New(sha256.New, c.key)
	mac.Write(append([]byte(side), material...))
	return mac.Sum(nil), err
}

func (c *connection) greet(own greeting) error {
	proof, err := c.proof(c.side)
	if err != nil {
		return err
	}
	body, err := json.Marshal(own)
	if err != nil {
		return err
	}
	whole := bytes.NewBuffer(append(proof, wireVersion))
	_ = writeFrame(whole, body) // A buffer does not fail.
	c.greeted = time.Now()
	_, err = whole.WriteTo(c.session)
	return err
}

func (c *connection) awaitGreeting() error {
	wanted, err := c.proof(c.otherSide)
	if err != nil {
		return err
	}
	var head [sha256.Size + 1]byte
	if _, err := io.ReadFull(c.session, head[:]); err != nil {
		return err
	}
	body, err := readFrame(c.session, maxGreetingBytes)
	switch version := head[sha256.Size]; {
	case !hmac.Equal(head[:sha256.Size], wanted):
		return errStranger
	case version != wireVersion:
		if c.side == "called" {
			_ = c.greet(greeting{}) // The caller is to learn of the versions too, if it still listens.
		}
		return fmt.Errorf("the other site speaks version %d of their protocol, and this one %d", version, wireVersion)
	case err != nil:
		return err
	}
	c.socket.isOpen = true
	c.other, err = parseGreeting(body)
	return err
}

func (c *connection) send(frames [][]byte) error {
	for _, body := range frames {
		if err := writeFrame(c.session, body); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) receive() ([]step, error) {
	body, err := readFrame(c.session, maxFrameBytes)
	if err != nil {
		return nil, withoutAddresses(err)
	}
	return decode(body)
}

// socket is the connection beneath TLS. Once the other side has greeted, it times out only when nothing moves.
// A deadline that cannot be set means a closed connection, which reading and writing report.
type socket struct {
	net.Conn
	isOpen bool
}

func (s *socket) Read(data []byte) (int, error) {
	if s.isOpen {
		_ = s.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	return s.Conn.Read(data)
}

func (s *socket) Write(data []byte) (int, error) {
	if s.isOpen {
		_ = s.SetWriteDeadline(time.Now().Add(silenceLimit))
	}
	return s.Conn.Write(data)
}

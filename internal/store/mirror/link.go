package mirror

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/proof"
)

// A connection is TLS 1.3, under a certificate made up for the occasion. Inside it the caller, and then the one called, sends:
//
//	| proof 32 | version 1 | a frame with a greeting in JSON |
//
// A stranger is told nothing.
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
	// Upgrading is set by a source whose lineage is not stored yet, and so is not to be followed.
	Upgrading bool `json:"upgrading,omitempty"`
	// Format is the newest that a source may come to store, or that all of a mirror's brokers can read.
	Format int `json:"format"`
	// LastSequence is that of a mirror's last point. If it calls to follow, it is the highest that it has stored.
	LastSequence uint64 `json:"lastSequence,omitempty"`
}

// obstacleToFollowing returns what a mirror has to wait for before it follows a source, or nothing.
func (g greeting) obstacleToFollowing(source greeting) string {
	switch {
	case source.Role != Source || !source.Serving:
		return "the other site to serve, or to be promoted"
	case source.Upgrading:
		return "all of the other site's replicas to run a release that has mirrors"
	case g.History != "" && g.lineage != source.lineage:
		return "an operator, since the other site's store is not the one that this is a copy of: promote this site, or move its store away"
	case g.Format < source.Format:
		return "an upgrade of all of this site's brokers, since the other site may store what one of them cannot read"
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
	config, err := proof.NewConfig()
	return &link{key, addresses, config}, err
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
	c := l.newConnection(socket, tls.Client, proof.Caller, proof.Called)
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
			c := l.newConnection(socket, tls.Server, proof.Called, proof.Caller)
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
	side, otherSide proof.Side
	socket          *socket
	session         *tls.Conn
}

func (l *link) newConnection(plain net.Conn, secure func(net.Conn, *tls.Config) *tls.Conn, side, otherSide proof.Side) *connection {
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

func (c *connection) greet(own greeting) error {
	shown, err := proof.Of(c.session, proof.Mirror, c.side, c.key)
	if err != nil {
		return err
	}
	body, err := json.Marshal(own)
	if err != nil {
		return err
	}
	whole := bytes.NewBuffer(append(shown, wireVersion))
	_ = writeFrame(whole, body) // A buffer does not fail.
	c.greeted = time.Now()
	_, err = whole.WriteTo(c.session)
	return err
}

func (c *connection) awaitGreeting() error {
	wanted, err := proof.Of(c.session, proof.Mirror, c.otherSide, c.key)
	if err != nil {
		return err
	}
	var head [proof.Bytes + 1]byte
	if _, err := io.ReadFull(c.session, head[:]); err != nil {
		return err
	}
	body, err := readFrame(c.session, maxGreetingBytes)
	switch version := head[proof.Bytes]; {
	case !hmac.Equal(head[:proof.Bytes], wanted):
		return errStranger
	case version != wireVersion:
		if c.side == proof.Called {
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

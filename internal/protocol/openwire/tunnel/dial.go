package tunnel

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

const (
	// beatPeriod is a third of the time after which ActiveMQ gives up on a silent client.
	beatPeriod = 10 * time.Second
	// farewellPatience is how long the other broker may take to hear that the tunnel has been closed.
	farewellPatience = 2 * time.Second
)

// brokersPackages hold the exceptions with which brokers answer.
var brokersPackages = []string{"org.apache.activemq", "jakarta.jms", "javax.jms", "javax.transaction.xa", "java.lang", "java.io"}

// Dialer opens a tunnel to another broker.
type Dialer struct {
	URL *url.URL
	// Sockets is for this tunnel alone, which closes them.
	Sockets       *http.Transport
	MaxFrameBytes int64
	// ForClient is set if it is a client that writes, whose frames have to be small until it has logged in.
	ForClient bool
	// Timeout is how long opening may take, and PollTimeout how long a poll may go without progress. 0 is for ever.
	Timeout, PollTimeout time.Duration
}

// dialled is the net.Conn of a tunnel that this broker has opened. It stands for the other broker in the greeting,
// where it offers the newest version in the loose encoding, and itself keeps the tunnel alive.
type dialled struct {
	Dialer
	client http.Client
	name   string
	// ctx ends with the tunnel, and holds the reason.
	ctx    context.Context
	end    context.CancelCauseFunc
	keeper sync.WaitGroup
	login  loginWatch

	unread  []byte // belongs to the reader
	frames  carrier.Frames
	greeted bool // belongs to the writer, as frames does
}

// Dial opens the tunnel. The context is only for that. The caller ends with Release.
func (d Dialer) Dial(ctx context.Context) (net.Conn, error) {
	jar, _ := cookiejar.New(nil) // It cannot fail.
	// A redirection could lead the bridge's password off TLS.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c := &dialled{
		Dialer: d, client: http.Client{Transport: d.Sockets, Jar: jar, CheckRedirect: stay},
		name: "ID:" + rand.Text(), unread: carrier.Greeting(wire.NewestVersion),
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.Timeout, math.MaxInt64))
	defer cancel()
	if err := c.tell(ctx, http.MethodHead, nil); err != nil {
		d.Sockets.CloseIdleConnections()
		return nil, err
	}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.keeper.Go(c.keepAlive)
	return c, nil
}

// request returns the body of an answer of 200.
func (c *dialled) request(ctx context.Context, method string, body []byte) (io.ReadCloser, error) {
	r, err := http.NewRequestWithContext(ctx, method, c.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// So the request is never repeated. ActiveMQ would answer a second poll with the next command, and the first is lost.
	r.Body, r.GetBody = io.NopCloser(r.Body), nil
	r.Header.Set("Clientid", c.name)
	response, err := c.client.Do(r)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the tunnel's %s got the status %d", method, response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}

// tell makes a request whose answer has no body.
func (c *dialled) tell(ctx context.Context, method string, body []byte) error {
	answer, err := c.request(ctx, method, body)
	if err != nil {
		return err
	}
	return answer.Close()
}

func (c *dialled) post(ctx context.Context, frame []byte) error {
	text, err := wire.AppendXML(nil, frame[wire.PrefixBytes:])
	if err != nil {
		return err
	}
	return c.tell(ctx, http.MethodPost, text)
}

func frameOf(command wire.Command) []byte {
	frame, _ := new(wire.Encoder).Append(nil, command, wire.NewestVersion) // It is for commands without fields.
	return frame
}

// keepAlive runs until just after the tunnel has ended. No closing socket would tell the other broker of that, which
// would hold on to the client id and the prefetched messages.
func (c *dialled) keepAlive() {
	defer c.Sockets.CloseIdleConnections()
	for c.ctx.Err() == nil {
		select {
		case <-c.ctx.Done():
		case <-time.After(beatPeriod):
			if err := c.post(c.ctx, frameOf(new(wire.KeepAliveInfo))); err != nil {
				c.end(err)
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
	defer cancel()
	_ = c.post(ctx, frameOf(new(wire.ShutdownInfo))) // Or else it finds out by the silence.
}

// Write returns when the other broker has taken all the frames that are whole.
func (c *dialled) Write(data []byte) (int, error) {
	n, err := c.frames.Write(data, c.limitFor, func(frame []byte) error {
		if c.greeted {
			c.login.sent(frame)
			return c.post(c.ctx, frame)
		}
		c.greeted = true
		return checkGreeting(frame)
	})
	if err != nil {
		c.end(err)
	}
	return n, err
}

func (c *dialled) limitFor(frameBytes int) int64 {
	switch {
	case !c.ForClient:
		return math.MaxInt32
	case frameBytes > strangerBytes && c.login.awaitGrant(c.ctx.Done()):
		return c.MaxFrameBytes
	}
	return min(strangerBytes, c.MaxFrameBytes)
}

func checkGreeting(frame []byte) error {
	if greeting, ok := decode(frame).(*wire.WireFormatInfo); !ok || greeting.Version < wire.NewestVersion {
		return fmt.Errorf("only version %d of OpenWire passes through a tunnel", wire.NewestVersion)
	}
	return nil
}

func (c *dialled) Read(data []byte) (n int, err error) {
	for len(c.unread) == 0 {
		if c.unread, err = c.poll(); err != nil {
			c.end(err)
			return 0, context.Cause(c.ctx)
		}
		if c.unread != nil {
			c.login.admits(c.unread)
		}
	}
	n = copy(data, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// poll returns the next frame, or nothing if the other broker has had none for a while.
func (c *dialled) poll() (frame []byte, err error) {
	patience := cmp.Or(c.PollTimeout, math.MaxInt64)
	silence := time.AfterFunc(patience, func() { c.end(errors.New("the tunnel's poll was not answered in time")) })
	defer silence.Stop()
	body, err := c.request(c.ctx, http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }() // It has been read, or has failed.
	var answer bytes.Buffer
	limit := textLimit(c.MaxFrameBytes)
	for err == nil && int64(answer.Len()) <= limit {
		silence.Reset(patience)
		_, err = io.CopyN(&answer, body, pieceBytes)
	}
	if int64(answer.Len()) > limit {
		return nil, fmt.Errorf("%w: its XML has more than %d bytes", wire.ErrTooLarge, limit)
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return frameOfAnswer(answer.Bytes())
}

// frameOfAnswer reads a length and XML. ActiveMQ answers with neither when the tunnel has ended.
func frameOfAnswer(answer []byte) ([]byte, error) {
	switch size, err := wire.FrameBytes(answer, math.MaxInt32); {
	case len(answer) == 0:
		return nil, io.EOF
	case err != nil || size != len(answer):
		return nil, errors.New("the answer to a poll is not that of a tunnel")
	case string(answer) == nothing:
		return nil, nil
	}
	return wire.FromXML(answer[wire.PrefixBytes:], brokersPackages...)
}

// Close does not block.
func (c *dialled) Close() error {
	c.end(net.ErrClosed)
	return nil
}

// Release closes what a Dialer has returned, or any other socket, and waits until the other broker has been told.
func Release(socket net.Conn) {
	_ = socket.Close() // Nothing more is owed to it.
	if c, ok := socket.(*dialled); ok {
		c.keeper.Wait()
	}
}

// CloseWrite ends the tunnel, which has no halves.
func (c *dialled) CloseWrite() error { return c.Close() }

func (c *dialled) LocalAddr() net.Addr  { return address{scheme: c.URL.Scheme} }
func (c *dialled) RemoteAddr() net.Addr { return address{c.URL.Scheme, c.URL.Host} }

func (*dialled) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*dialled) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*dialled) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

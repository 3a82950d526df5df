// Package stomptest is a small STOMP client for tests. Whatever goes wrong fails the test.
package stomptest

import (
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
)

const patience = time.Minute

// Client is one connection. Its methods take headers as "name:value", without escapes.
type Client struct {
	t      testing.TB
	Socket net.Conn
	reader wire.Reader
	input  []byte
	// early are the messages that came while an answer was awaited.
	early []*wire.Frame
}

// New takes over a socket, and closes it when the test ends.
func New(t testing.TB, socket net.Conn) *Client {
	t.Cleanup(func() { _ = socket.Close() }) // The test may have closed it.
	c := &Client{t: t, Socket: socket, reader: wire.Reader{MaxFrameBytes: math.MaxInt32, MaxBodyBytes: math.MaxInt32}}
	c.must(socket.SetDeadline(time.Now().Add(patience)))
	return c
}

func (c *Client) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Connect logs in, and returns the CONNECTED or ERROR frame.
func (c *Client) Connect(headers ...string) *wire.Frame {
	c.t.Helper()
	c.Post("CONNECT", "", headers...)
	answer := c.Next()
	c.reader.Version, _ = (&wire.Frame{Headers: []wire.Header{{Name: "accept-version", Value: answer.Get("version")}}}).Version()
	return answer
}

// Raw sends bytes as they are.
func (c *Client) Raw(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.Socket, text)
	c.must(err)
}

// Post sends a frame without waiting.
func (c *Client) Post(command, body string, headers ...string) {
	c.t.Helper()
	f := wire.Frame{Command: command, Body: []byte(body)}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		f.Headers = append(f.Headers, wire.Header{Name: name, Value: value})
	}
	c.Raw(string(f.Append(nil, c.reader.Version)))
}

// Try sends a frame that asks for a receipt, and returns the message of the ERROR that it gets instead, if it does.
func (c *Client) Try(command, body string, headers ...string) error {
	c.t.Helper()
	c.Post(command, body, append([]string{"receipt:r:1"}, headers...)...)
	for {
		switch f := c.read(); {
		case f == nil:
			c.t.Fatalf("the connection closed after %s", command)
		case f.Command == "MESSAGE":
			c.early = append(c.early, f)
		case f.Get("receipt-id") != "r:1":
			c.t.Fatalf("%s was answered with %q", command, *f)
		case f.Command == "ERROR":
			return errors.New(f.Get("message"))
		default:
			return nil
		}
	}
}

// Do sends a frame, and waits for its receipt.
func (c *Client) Do(command, body string, headers ...string) {
	c.t.Helper()
	c.must(c.Try(command, body, headers...))
}

// Next returns the next frame, or nil if the broker has closed the connection.
func (c *Client) Next() (f *wire.Frame) {
	c.t.Helper()
	if len(c.early) == 0 {
		return c.read()
	}
	f, c.early = c.early[0], c.early[1:]
	return f
}

func (c *Client) read() *wire.Frame {
	c.t.Helper()
	for {
		c.input = c.input[wire.Padding(c.input):]
		f, size, err := c.reader.Read(c.input)
		c.must(err)
		if f != nil {
			c.input = c.input[size:]
			return &wire.Frame{Command: f.Command, Headers: slices.Clone(f.Headers), Body: f.Body}
		}
		c.input = slices.Grow(c.input, 64<<10)
		n, err := c.Socket.Read(c.input[len(c.input):cap(c.input)])
		if errors.Is(err, io.EOF) {
			return nil
		}
		c.must(err)
		c.input = c.input[:len(c.input)+n]
	}
}

// Expect returns the next frame, which must be a MESSAGE with the body and the headers. "name:" expects none of that name.
func (c *Client) Expect(body string, headers ...string) *wire.Frame {
	c.t.Helper()
	f := c.Next()
	if f == nil {
		c.t.Fatalf("the connection closed before %.80q", body)
	}
	if f.Command != "MESSAGE" || string(f.Body) != body {
		c.t.Fatalf("expected %.500q, and got %.500q", body, *f)
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); f.Get(name) != value {
			c.t.Errorf("expected %q in %q", header, f.Headers)
		}
	}
	return f
}

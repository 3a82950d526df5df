package transport

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// maxRequestBytes limits a handshake, most of which may be a browser's cookies.
const maxRequestBytes = 32 << 10

// subprotocols are in the order of preference.
var subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp", "mqttv3.1", "mqtt", "amqp", "AMQPWSB10"}

var errNoHandshake = errors.New("the client did not finish its WebSocket handshake within transport.connectAttemptTimeout")

// WebOptions say whom a WebSocket connector admits.
type WebOptions struct {
	// Timeout is how long a handshake may take; 0 is for ever.
	Timeout time.Duration
	// Origins, unless it is empty, lists those of the pages that may connect, such as "https://example.com", or "*".
	Origins []string
}

// Upgrade answers a WebSocket handshake, and returns the protocol that the connection carries from then on. The caller
// ends it with HangUp. isOpen reports whether the broker admits a client without a login.
func (c *Conn) Upgrade(options WebOptions, isOpen func() bool) (Protocol, error) {
	defer c.CloseAfter(options.Timeout, errNoHandshake)()
	limited := &io.LimitedReader{R: c.socket, N: maxRequestBytes}
	h := &handshake{socket: c.socket, header: http.Header{}, buffers: bufio.NewReadWriter(bufio.NewReader(limited), bufio.NewWriter(c.socket))}
	request, err := h.read()
	switch {
	case err != nil && c.ctx.Err() != nil:
		return Unknown, context.Cause(c.ctx)
	case err != nil && limited.N == 0:
		return Unknown, h.refuse(http.StatusRequestHeaderFieldsTooLarge, fmt.Errorf("the request is larger than %d bytes", maxRequestBytes))
	case err != nil:
		return Unknown, h.refuse(http.StatusBadRequest, err)
	}
	if origin := request.Header.Get("Origin"); origin != "" && !c.admits(origin, options.Origins, isOpen) {
		return Unknown, h.refuse(http.StatusForbidden, fmt.Errorf("a page of %.100q may not connect; add it to websocket.allowedOrigins", origin))
	}
	// The library's own check of origins, which this skips, believes the Host header.
	conn, err := websocket.Accept(h, request, &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true})
	if flushErr := h.buffers.Flush(); err != nil || flushErr != nil {
		return Unknown, errors.Join(err, flushErr)
	}
	conn.SetReadLimit(-1) // Messages are streamed, and each protocol limits its frames.
	protocol := STOMP
	switch conn.Subprotocol() {
	case "mqttv3.1", "mqtt":
		protocol = MQTT
	case "amqp", "AMQPWSB10":
		protocol = AMQP
	}
	request.RemoteAddr = c.socket.RemoteAddr().String()
	c.web = &webStream{conn: conn, client: c.proxies().Client(request), framed: protocol == STOMP}
	c.raw, c.stream = nil, c.web
	return protocol, nil
}

// admits keeps the sites that a developer visits out of a broker on the same machine, which only its address protects.
func (c *Conn) admits(origin string, listed []string, isOpen func() bool) bool {
	if len(listed) > 0 {
		return slices.ContainsFunc(listed, func(entry string) bool { return entry == "*" || strings.EqualFold(entry, origin) })
	}
	if local, ok := c.socket.LocalAddr().(*net.TCPAddr); ok && !local.IP.IsLoopback() {
		return true
	}
	page, err := url.Parse(origin)
	return err == nil && (page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback()) || !isOpen()
}

// IsFramed reports whether each item of an outbox leaves as a WebSocket message of its own.
func (c *Conn) IsFramed() bool { return c.web != nil && c.web.framed }

// LimitMessages has a WebSocket send its stream as messages of at most so many bytes. It means nothing to other sockets.
func (c *Conn) LimitMessages(bytes int) {
	if c.web != nil {
		c.web.messageBytes.Store(int64(bytes))
	}
}

// handshake is the http.ResponseWriter of a connection's one request, which spares it an http.Server and its goroutines.
type handshake struct {
	socket  net.Conn
	buffers *bufio.ReadWriter
	header  http.Header
}

func (h *handshake) read() (*http.Request, error) {
	first, err := h.buffers.Peek(greetingBytes)
	if err != nil {
		return nil, err
	}
	if other := Recognise(first); other != HTTP && other != Unknown {
		return nil, fmt.Errorf("the client speaks %s without WebSocket", other)
	}
	request, err := http.ReadRequest(h.buffers.Reader)
	if err != nil && !HungUp(err) {
		// The error's own text may quote a cookie or a password.
		return nil, errors.New("the client sent no valid HTTP request")
	}
	return request, err
}

func (h *handshake) refuse(status int, reason error) error {
	if !HungUp(reason) {
		http.Error(h, reason.Error(), status)
		_ = h.buffers.Flush() // The reason is returned whether or not the client hears it.
	}
	return reason
}

func (h *handshake) Header() http.Header { return h.header }

// WriteHeader leaves errors in the buffer, which reports them when it is flushed.
func (h *handshake) WriteHeader(status int) {
	if status != http.StatusSwitchingProtocols {
		h.header.Set("Connection", "close")
	}
	_, _ = fmt.Fprintf(h.buffers, "HTTP/1.1 %d %s\r\n", status, http.StatusText(status))
	_ = h.header.Write(h.buffers)
	_, _ = h.buffers.WriteString("\r\n")
}

func (h *handshake) Write(body []byte) (int, error) { return h.buffers.Write(body) }

func (h *handshake) Hijack() (net.Conn, *bufio.ReadWriter, error) { return h.socket, h.buffers, nil }

// webStream reads messages of both types as one stream. Closing the socket beneath it ends its calls.
type webStream struct {
	conn *websocket.Conn
	// client is the address of the socket's peer, or the one that a trusted proxy has named.
	client string
	// framed sends what is UTF-8 as text, which is what STOMP's clients in browsers expect.
	framed bool
	// message is the one under way, or nil.
	message io.Reader
	// messageBytes, unless it is 0, is the size of the largest message to send.
	messageBytes atomic.Int64
}

func (s *webStream) Read(data []byte) (n int, err error) {
	for n == 0 && err == nil {
		if s.message == nil {
			_, s.message, err = s.conn.Reader(context.Background())
		} else if n, err = s.message.Read(data); err == io.EOF { //nolint:errorlint // A wrapped one is the socket's end.
			s.message, err = nil, nil
		}
	}
	if err == nil {
		return n, nil
	} else if websocket.CloseStatus(err) != -1 {
		err = io.EOF
	}
	// The library has not unmasked the bytes that come with an error. Among them, any NUL would end a STOMP frame.
	return 0, err
}

func (s *webStream) Write(data []byte) (int, error) {
	kind := websocket.MessageBinary
	if s.framed && utf8.Valid(data) {
		kind = websocket.MessageText
	}
	written := 0
	for part := range slices.Chunk(data, cmp.Or(int(s.messageBytes.Load()), math.MaxInt/2)) {
		if err := s.conn.Write(context.Background(), kind, part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

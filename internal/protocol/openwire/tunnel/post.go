package tunnel

import (
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

const (
	postCookie = "godwit-post"
	// strangerBytes limits the XML of a client that has not logged in.
	strangerBytes = 64 << 10
)

// post hands a command to the adapter. One that cannot be read ends the tunnel, as later ones may depend on it.
func (t *tunnel) post(w http.ResponseWriter, r *http.Request) *refusal {
	if !t.posted.Swap(true) {
		w.Header().Set("Set-Cookie", postCookie+"="+t.postSecret)
	} else if !sameSecret(cookieOf(r, postCookie), t.postSecret) {
		return stranger
	}
	control := http.NewResponseController(w)
	p := posted{request: r, body: patientReader{r.Body, control, t}, outcome: make(chan error, 1)}
	// Waiting does not keep the tunnel: the adapter may be waiting for the polls of a client that has gone.
	select {
	case t.posts <- p:
	case <-t.Done():
		return gone
	}
	defer t.attend()()
	if err := <-p.outcome; err != nil {
		if errors.Is(err, wire.ErrTooLarge) {
			return &refusal{http.StatusRequestEntityTooLarge, err.Error()}
		}
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	_ = control.SetWriteDeadline(time.Now().Add(t.options.MaxInactivity)) // Then writing fails too.
	return nil
}

// posted is a request whose command the adapter is to read.
type posted struct {
	request *http.Request
	body    io.Reader
	outcome chan error
}

// readNext waits for a command. The adapter's goroutine reads it, so that it is charged as that of any socket is.
func (t *tunnel) readNext() (err error) {
	if t.conn != nil {
		t.conn.UnreserveParsed()
	}
	select {
	case p := <-t.posts:
		defer func() { p.outcome <- err }()
		t.unread, err = t.readCommand(p.body, p.request)
		if err != nil {
			t.End(err)
			return err
		}
		t.login.sent(t.unread)
		return nil
	case <-t.Done():
		return t.Err()
	}
}

// chargedReader waits for room for what it has read.
type chargedReader struct {
	io.Reader
	conn *transport.Conn
}

func (r chargedReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	return n, cmp.Or(r.conn.ReserveParsed(n), err)
}

// textLimit is that of a frame's XML. Base64 adds a third. The rest is room for the adapter to refuse a send and keep the connection.
func textLimit(maxFrameBytes int64) int64 {
	return strangerBytes + 2*min(maxFrameBytes, math.MaxInt32/4)
}

func (t *tunnel) readCommand(body io.Reader, r *http.Request) (frame []byte, err error) {
	limit, zipped := int64(strangerBytes), r.Header.Get("Content-Type") == "application/x-gzip"
	mayBeLarge := zipped || r.ContentLength < 0 || r.ContentLength > limit
	if t.LoggedIn() || mayBeLarge && t.login.awaitGrant(t.Done()) {
		limit = textLimit(t.options.MaxFrameBytes)
	}
	if zipped {
		if body, err = gzip.NewReader(io.LimitReader(body, limit)); err != nil {
			return nil, fmt.Errorf("read a command: %w", err)
		}
	}
	if t.conn != nil {
		body = chargedReader{body, t.conn}
	}
	text, err := io.ReadAll(io.LimitReader(body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("read a command: %w", err)
	} else if int64(len(text)) > limit {
		return nil, fmt.Errorf("%w: its XML has more than %d bytes", wire.ErrTooLarge, limit)
	}
	return wire.FromXML(text)
}

// patientReader lets a body take any time, as long as it keeps coming and its tunnel is open.
type patientReader struct {
	body    io.Reader
	control *http.ResponseController
	tunnel  *tunnel
}

func (p patientReader) Read(data []byte) (int, error) {
	if err := p.tunnel.Err(); err != nil {
		return 0, err
	}
	_ = p.control.SetReadDeadline(time.Now().Add(p.tunnel.options.MaxInactivity)) // Then reading fails too.
	return p.body.Read(data)
}

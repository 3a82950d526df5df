package tunnel

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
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
	// Waiting does not keep the tunnel: the adapter may be waiting for the polls of a client that has gone.
	select {
	case <-t.hungry:
	case <-t.Done():
		return gone
	}
	defer t.attend()()
	control := http.NewResponseController(w)
	frame, err := t.readCommand(patientReader{r.Body, control, t}, r)
	if err != nil {
		if t.End(err); errors.Is(err, wire.ErrTooLarge) {
			return &refusal{http.StatusRequestEntityTooLarge, err.Error()}
		}
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	t.frames <- frame
	_ = control.SetWriteDeadline(time.Now().Add(t.options.MaxInactivity)) // Then writing fails too.
	return nil
}

func (t *tunnel) readCommand(body io.Reader, r *http.Request) (frame []byte, err error) {
	limit := int64(strangerBytes)
	if t.LoggedIn() {
		// Base64 adds a third. The rest is room for the adapter to refuse a send and keep the connection.
		limit += 2 * min(t.options.MaxFrameBytes, math.MaxInt32/4)
	}
	if r.Header.Get("Content-Type") == "application/x-gzip" {
		if body, err = gzip.NewReader(io.LimitReader(body, limit)); err != nil {
			return nil, fmt.Errorf("read a command: %w", err)
		}
	}
	text := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), strangerBytes)+bytes.MinRead))
	if n, err := text.ReadFrom(io.LimitReader(body, limit+1)); err != nil {
		return nil, fmt.Errorf("read a command: %w", err)
	} else if n > limit {
		return nil, fmt.Errorf("%w: its XML has more than %d bytes", wire.ErrTooLarge, limit)
	}
	return wire.FromXML(text.Bytes())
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

package tunnel

import (
	"bytes"
	"compress/gzip"
	"crypto/subtle"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	pollCookie = "godwit-poll"
	// longestPoll is a third of the time after which a client gives up on a silent broker.
	longestPoll = 10 * time.Second
	// nothing answers a poll that has waited in vain.
	nothing = "\x00\x00\x00\x07<null/>"
	// compressedBytes is the least that is worth compressing, and pieceBytes what a client must take within MaxInactivity.
	compressedBytes, pieceBytes = 2 << 10, 64 << 10
)

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return compressor
}}

func (t *tunnel) setPollCookie(w http.ResponseWriter, answered uint64) {
	w.Header().Set("Set-Cookie", pollCookie+"="+t.pollSecret+"."+strconv.FormatUint(answered, 10))
}

// cookieOf returns the value of a cookie, or "".
func cookieOf(r *http.Request, name string) string {
	if cookie, err := r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func sameSecret(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// poll answers with the next command, or with the last one again if the client has not seen that.
func (t *tunnel) poll(w http.ResponseWriter, r *http.Request) *refusal {
	secret, count, _ := strings.Cut(cookieOf(r, pollCookie), ".")
	seen, err := strconv.ParseUint(count, 10, 64)
	if err != nil || !sameSecret(secret, t.pollSecret) {
		return stranger
	}
	defer t.attend()()
	select {
	case t.polling <- struct{}{}:
		defer func() { <-t.polling }()
	case <-r.Context().Done():
		return gone
	}
	switch {
	case seen == t.answered:
		if !t.awaitAnswer(r) {
			return gone
		}
	case seen+1 != t.answered || t.last == nil:
		return &refusal{http.StatusConflict, "the poll is out of turn"}
	}
	t.setPollCookie(w, t.answered)
	t.write(w, r, t.last)
	return nil
}

func (t *tunnel) awaitAnswer(r *http.Request) bool {
	t.last = nil
	patience := time.NewTimer(min(longestPoll, t.options.MaxInactivity/3))
	defer patience.Stop()
	select {
	case t.last = <-t.answers:
	case <-patience.C:
		t.last = []byte(nothing)
	case <-r.Context().Done():
		return false
	case <-t.Done():
		return false
	}
	t.answered++
	return true
}

func (t *tunnel) write(w http.ResponseWriter, r *http.Request, body []byte) {
	// Every client accepts "gzip,deflate". One with useCompression asks for gzip alone as well.
	if len(body) >= compressedBytes && slices.Contains(r.Header.Values("Accept-Encoding"), "gzip") {
		body = compress(body)
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	control := http.NewResponseController(w)
	for piece := range slices.Chunk(body, pieceBytes) {
		_ = control.SetWriteDeadline(time.Now().Add(t.options.MaxInactivity)) // Then writing fails too.
		if _, err := w.Write(piece); err != nil {
			return // The client polls again, or the tunnel expires.
		}
	}
}

func compress(body []byte) []byte {
	var compressed bytes.Buffer
	compressor, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&compressed)
	_, _ = compressor.Write(body) // A buffer cannot fail.
	_ = compressor.Close()
	return compressed.Bytes()
}

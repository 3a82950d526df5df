package adapter

import (
	"cmp"
	"io"
	"sync"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Producers number the messages of requests, which take turns with a few. The store recognises the duplicates of a
// limited number of producers, so a new one for each request would push out those of other clients.
// The zero value is ready.
type Producers struct {
	mu   sync.Mutex // guards idle
	idle []message.ID
}

// Take returns the last id of a producer that is the caller's alone. The caller raises its Sequence for each message.
func (p *Producers) Take() message.ID {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return message.ID{Producer: message.ClientID{Connection: message.NewID(), Session: 1, Value: 1}}
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return last
}

// Return takes the last id that the caller has used, once the core has answered its sends.
func (p *Producers) Return(last message.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, last)
}

// Share is one request's part of the memory that all requests under way may hold.
type Share struct {
	Meter *usage.Meter
	// Full is the error for a request that finds the meter full.
	Full  error
	bytes int64
}

// Hold counts bytes until Release is called.
func (s *Share) Hold(bytes int) error {
	if s.Meter.Full() {
		return s.Full
	}
	s.bytes += int64(bytes)
	s.Meter.Add(int64(bytes))
	return nil
}

// Release gives all back. It is called once, as the request ends.
func (s *Share) Release() { s.Meter.Add(-s.bytes) }

// Reader holds factor bytes for each one that is read from the body.
func (s *Share) Reader(body io.Reader, factor int) io.Reader { return heldReader{body, s, factor} }

type heldReader struct {
	body   io.Reader
	share  *Share
	factor int
}

func (r heldReader) Read(into []byte) (int, error) {
	n, err := r.body.Read(into)
	return n, cmp.Or(r.share.Hold(n*r.factor), err)
}

package wsn

import (
	"bytes"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
)

// With the notifications, the slots keep at most 8 MiB.
const recentSlots, maxRecentBytes = 512, 8 << 10

// recent lets a message's subscribers share one notification, where each would parse and hold its own. A body is found
// by its bytes, since any client can choose a message's id.
type recent [recentSlots]slot

type slot struct {
	// written is a small one that the service has made, which need not be parsed at all.
	written atomic.Pointer[parsed]
	mu      sync.Mutex // guards inUse, and is held while that is being parsed
	inUse   weak.Pointer[parsed]
}

type parsed struct {
	body         message.Body
	notification wire.Notification
}

func (p *parsed) isOf(body message.Body) bool {
	return p != nil && p.body.Kind == body.Kind && bytes.Equal(p.body.Bytes, body.Bytes)
}

func (r *recent) slot(body message.Body) *slot {
	return &r[crc32.ChecksumIEEE(body.Bytes)%recentSlots]
}

// write returns the body of a notification's message.
func (r *recent) write(n wire.Notification) message.Body {
	body := message.Body{Kind: message.TextBody, Bytes: wire.Notify(n)}
	if len(body.Bytes) <= maxRecentBytes {
		r.slot(body).written.Store(&parsed{body, n})
	}
	return body
}

// read is wire.FromBody. Its result is shared for as long as somebody keeps it.
func (r *recent) read(body message.Body) (_ *parsed, err error) {
	defer panics.Recover("convert a message to a notification", &err)
	s := r.slot(body)
	if known := s.written.Load(); known.isOf(body) {
		return known, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.inUse.Value(); known.isOf(body) {
		return known, nil
	}
	n, err := wire.FromBody(body)
	if err != nil {
		return nil, err
	}
	fresh := &parsed{body, n}
	if len(body.Bytes) > 0 { // Maps and streams have no bytes to be told apart by.
		s.inUse = weak.Make(fresh)
	}
	return fresh, nil
}

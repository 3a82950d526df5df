package wsn

import (
	"bytes"
	"hash/crc32"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/wsn/wire"
)

// With the notifications, the slots hold at most 8 MiB.
const recentSlots, maxRecentBytes = 512, 8 << 10

// recent spares each subscriber from parsing a small body that the service has just written. A body is found by its
// bytes, since any client can choose a message's id.
type recent [recentSlots]atomic.Pointer[written]

type written struct {
	body         []byte
	notification wire.Notification
}

func (r *recent) slot(body []byte) *atomic.Pointer[written] {
	return &r[crc32.ChecksumIEEE(body)%recentSlots]
}

// write returns the body of a notification's message.
func (r *recent) write(n wire.Notification) []byte {
	body := wire.Notify(n)
	if len(body) <= maxRecentBytes {
		r.slot(body).Store(&written{body, n})
	}
	return body
}

// read is wire.FromBody.
func (r *recent) read(body message.Body) (wire.Notification, error) {
	if len(body.Bytes) <= maxRecentBytes {
		if known := r.slot(body.Bytes).Load(); known != nil && bytes.Equal(known.body, body.Bytes) {
			return known.notification, nil
		}
	}
	return wire.FromBody(body)
}

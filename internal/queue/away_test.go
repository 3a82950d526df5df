package queue

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// distantHost has a store that may be away, and in which every message has expired.
type distantHost struct {
	fixture
	away bool
}

func (h *distantHost) Read(_ Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	if h.away {
		return store.ErrAway
	}
	var expired message.Content
	expired.Expiration = 1
	for _, key := range keys {
		if !visit(key, messagetest.New(expired)) {
			break
		}
	}
	return nil
}

func (*distantHost) Remove(Tier, store.Key) {}

func TestMessagesExpireThoughTheStoreWasAwayAtTheirSweep(t *testing.T) {
	host := &distantHost{away: true}
	loader := NewLoader(usage.NewMeter(0, nil), &Accounts{Groups: usage.NewMeter(0, nil), Leaving: new(usage.Shared)})
	q := New(Options{Host: host, Loader: loader}, Policy{})
	q.Restore(roaring64.BitmapOf(1, 2, 3), nil, true)
	for _, want := range []int64{3, 0} {
		for range q.Sweep() {
			continue
		}
		if size := q.Counters.Size.Load(); size != want {
			t.Fatalf("%d messages are left, want %d", size, want)
		}
		host.away = false
	}
}

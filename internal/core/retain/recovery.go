package retain

import (
	"maps"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/usage"
)

// recovery has a topic's newest messages, for retroactive consumers.
type recovery struct {
	mu sync.Mutex // guards what follows
	window
	// pending has, by sequence number, the messages that the store may yet refuse or find to be duplicates, and those
	// behind them. They displace nothing until they are accepted.
	pending map[uint64]*message.Message
}

// window is the messages that a recovery policy keeps, the oldest first. The drafts among them are its own.
type window struct {
	messages []*message.Message
	bytes    int64
	meter    *usage.Meter
}

func (w *window) add(m *message.Message, p policy.Recovery, meter *usage.Meter, nowMillis int64) {
	if meter != w.meter {
		w.meter.Add(-w.bytes)
		meter.Add(w.bytes)
		w.meter = meter
	}
	w.messages = append(w.messages, m)
	w.charge(m.Size())
	w.trim(p, nowMillis)
}

func (w *window) charge(bytes int64) {
	w.bytes += bytes
	w.meter.Add(bytes)
}

func (w *window) trim(p policy.Recovery, nowMillis int64) {
	for len(w.messages) > 0 && w.exceeds(p, nowMillis) {
		w.charge(-w.messages[0].Size())
		w.messages[0].Recycle()
		w.messages[0] = nil
		w.messages = w.messages[1:]
	}
}

func (w *window) exceeds(p policy.Recovery, nowMillis int64) bool {
	keepsNothing := p.Messages == 0 && p.Bytes == 0 && p.Age == 0
	return keepsNothing || w.meter.Full() ||
		p.Messages > 0 && len(w.messages) > p.Messages ||
		p.Bytes > 0 && w.bytes > p.Bytes ||
		p.Age > 0 && nowMillis-w.messages[0].InTime > p.Age.Milliseconds()
}

// expire drops what the policy no longer keeps, and reports whether nothing is left.
func (r *recovery) expire(p policy.Recovery, nowMillis int64) (isEmpty bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trim(p, nowMillis)
	return len(r.messages)+len(r.pending) == 0
}

// current drops what the policy no longer keeps, and returns what it will keep if all pending messages are accepted.
// That encodes the drafts, so the topic's senders must be held back: one that waited for the lock would have the sequencer.
func (r *recovery) current(p policy.Recovery, nowMillis int64) []*message.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trim(p, nowMillis)
	expected := window{meter: usage.NewMeter(0, nil)}
	for _, m := range r.messages {
		if lasting, err := m.Lasting(); err == nil { // No draft is too large for that.
			expected.add(lasting, p, expected.meter, nowMillis)
		}
	}
	for _, sequence := range slices.Sorted(maps.Keys(r.pending)) {
		expected.add(r.pending[sequence], p, expected.meter, nowMillis)
	}
	return expected.messages
}

func (r *recovery) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = nil
	r.trim(policy.Recovery{}, 0)
}

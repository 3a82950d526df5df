package network

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	// windowBytes is how much of one destination may be unconfirmed. A peer holds that for a destination which is
	// full, and has to go on reading.
	windowBytes = 2 << 20
	// patternWindows is how many full windows a subscription to a pattern of queues may have.
	patternWindows = 16
)

// window counts the unconfirmed messages of one queue, or of one topic or pattern of topics, so that a destination
// which is full at the peer holds up no other. It exists while it has any, and the transfers' lock guards it.
type window struct {
	name               destination.Name
	messages, refusals int32
	bytes              int64
	// waiting has the subscriptions that found it closed.
	waiting []*subscription
}

// obstacle returns why no more may be sent, or 0. Nothing passes a refused message, unless it may be for another topic.
func (w *window) obstacle(prefetch int32) Cause {
	switch {
	case w == nil:
		return 0
	case w.refusals > 0 && !w.name.IsPattern():
		return Refused
	case w.messages >= prefetch || w.bytes >= windowBytes:
		return Unanswered
	default:
		return 0
	}
}

// HasRoom implements queue.Pacer.
func (s *subscription) HasRoom(name destination.Name) bool {
	b := s.bridge
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	if !s.isWithinRate() {
		return false
	}
	w := b.windows[cmp.Or(name, s.key.name)]
	if w.obstacle(b.terms.Prefetch) == 0 {
		return true
	}
	if !slices.Contains(w.waiting, s) {
		w.waiting = append(w.waiting, s)
	}
	return false
}

// enter counts a transfer in its window. The transfers are locked.
func (b *bridge) enter(f *transfer) {
	w := b.windows[f.window]
	if w == nil {
		w = &window{name: f.window}
		b.windows[f.window] = w
	}
	w.messages++
	w.bytes += f.Message.Size()
}

// leave undoes enter.
func (b *bridge) leave(t *queue.Turn, f *transfer) {
	b.transfersMu.Lock()
	w := b.windows[f.window]
	w.bytes -= f.Message.Size()
	if f.refused {
		w.refusals--
	}
	w.messages--
	if w.messages == 0 {
		delete(b.windows, f.window)
	}
	waiting := w.waiting
	w.waiting = nil
	b.transfersMu.Unlock()
	for _, s := range waiting {
		s.core().Resume(t)
	}
}

func (b *bridge) obstacle(name destination.Name) Cause {
	b.transfersMu.Lock()
	defer b.transfersMu.Unlock()
	return b.windows[name].obstacle(b.terms.Prefetch)
}

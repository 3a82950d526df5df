package mqtt

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

func (l *link) unsubscribe(request *wire.Unsubscribe) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, answer := &l.turn, &wire.SubAck{Type: wire.TypeUnsubAck, ID: request.ID}
	for _, filter := range request.Filters {
		if s := l.subscriptions.Get(filter); s == nil || s.retired {
			answer.Reasons = append(answer.Reasons, wire.NoSubscriptionExisted)
		} else {
			answer.Reasons = append(answer.Reasons, wire.Success)
			l.retire(t, s)
		}
	}
	l.whenDurable(func(t *queue.Turn) { l.push(t, answer) })
}

// retire removes a subscription, unless it has messages that another filter may be owed. It then goes on serving such
// filters until it is empty, which keeps each topic's messages in one backlog, and so in order.
func (l *link) retire(t *queue.Turn, s *subscription) {
	s.retired = true
	if !s.sharesCopies() || s.core.StopIfEmpty() || l.successorOf(s.core.Info().Destination) == nil {
		l.remove(t, s)
		return
	}
	s.core.Rematch(t, s.matching())
	s.save(t)
	l.retired = append(l.retired, s)
}

// sharesCopies reports whether the subscription is open, and one of those that get one copy of a message between them.
func (s *subscription) sharesCopies() bool {
	return s.core != nil && s.backing.destination.Kind == destination.Topic && s.matching().Precedence != 0
}

// successorOf returns the subscription of the highest QoS that is owed a retired one's messages of some topics, or nil.
func (l *link) successorOf(topics destination.Name) (successor *subscription) {
	for s := range l.subscriptions.Values() {
		if !s.retired && (successor == nil || s.QoS > successor.QoS) && s.sharesCopies() && s.core.Overlaps(topics) {
			successor = s
		}
	}
	return successor
}

// removeEmptied removes the retired subscriptions that have nothing left.
func (l *link) removeEmptied(t *queue.Turn) {
	l.retired = slices.DeleteFunc(l.retired, func(s *subscription) bool {
		if s.retired && s.core != nil && s.load.Load() == 0 && s.core.StopIfEmpty() {
			l.remove(t, s)
		}
		return !s.retired || s.core == nil
	})
}

func (l *link) remove(t *queue.Turn, s *subscription) {
	l.subscriptions.Delete(s.Filter)
	s.close(t)
	if s.collects() {
		l.session.Release(t, s.consumer())
	}
	if s.note != nil {
		l.amend(t, session.Amendment{Remove: s.note})
	}
}

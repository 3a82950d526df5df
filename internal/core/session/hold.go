package session

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Hold ties the durable subscription or the queue that a consumer reads, if any, to the session. It is deleted once no
// session holds it any more.
func (s *Session) Hold(t *queue.Turn, consumer *broker.Consumer) {
	r := s.manager.broker.Lock()
	defer r.Unlock()
	bl := r.BacklogFor(s.connection, consumer.Info())
	if _, held := s.held[bl]; bl != nil && !held {
		s.hold(bl)
		s.manager.saveHolders(t, bl)
	}
}

func (s *Session) hold(bl *broker.Backlog) {
	if s.held == nil {
		s.held = map[*broker.Backlog]struct{}{}
	}
	s.held[bl] = struct{}{}
	s.manager.holders[bl] = append(s.manager.holders[bl], s.id)
}

// Release undoes Hold, for a consumer that is not open.
func (s *Session) Release(t *queue.Turn, described info.Consumer) {
	r := s.manager.broker.Lock()
	defer r.Unlock()
	bl := r.BacklogFor(s.connection, described)
	if _, held := s.held[bl]; held {
		s.release(t, r, bl)
	}
}

func (s *Session) release(t *queue.Turn, r *broker.Registry, bl *broker.Backlog) {
	m := s.manager
	delete(s.held, bl)
	m.holders[bl] = slices.DeleteFunc(m.holders[bl], func(id store.BacklogID) bool { return id == s.id })
	if len(m.holders[bl]) == 0 {
		delete(m.holders, bl)
	}
	if !m.deleteIfUnheld(t, r, bl) {
		m.saveHolders(t, bl)
	}
}

func (m *Manager) saveHolders(t *queue.Turn, bl *broker.Backlog) {
	holders := slices.Clone(m.holders[bl])
	bl.Redefine(t, func() { bl.Consumed.Held, bl.Consumed.Holders = true, holders })
}

// deleteIfUnheld reports whether the backlog has gone. A subscription that another protocol's consumer has open stays.
func (m *Manager) deleteIfUnheld(t *queue.Turn, r *broker.Registry, bl *broker.Backlog) bool {
	switch {
	case r.Backlog(bl.ID) != bl:
	case len(m.holders[bl]) > 0 || bl.Subscription != nil && bl.Subscription.Consumers > 0:
		return false
	case bl.Subscription != nil:
		r.Unsubscribe(t, bl.Subscription, nil)
	default:
		r.Remove(t, r.Destination(bl.Name))
	}
	return true
}

func (m *Manager) restoreHolds(t *queue.Turn, r *broker.Registry, sessions map[store.BacklogID]*Session) {
	for _, bl := range r.Backlogs() {
		for _, id := range bl.Consumed.Holders {
			if s := sessions[id]; s != nil {
				s.hold(bl)
			}
		}
		if bl.Consumed.Held {
			m.deleteIfUnheld(t, r, bl)
		}
	}
}

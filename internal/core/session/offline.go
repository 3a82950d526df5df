package session

import (
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

func (s *Session) goOffline(t *queue.Turn, r *broker.Registry, p *commit.Pipeline) {
	s.connection, s.offlineSince = nil, t.Now()
	// Otherwise review is about to delete the session, or to store it as it sends the will.
	if s.terms.Linger != 0 && (s.terms.Will == nil || s.terms.WillDelay > 0) {
		s.save(t, r, p)
	}
	s.review(t, r, p)
}

// review does what is due for a session that is offline, and sets a timer for the rest.
func (s *Session) review(t *queue.Turn, r *broker.Registry, p *commit.Pipeline) {
	m, away := s.manager, time.Duration(max(t.Now()-s.offlineSince, 0))*time.Millisecond
	next := s.terms.Linger
	switch {
	case next != queue.Forever && away >= next:
		s.end(t, r, p)
		return
	case s.terms.Will == nil:
	case away >= s.terms.WillDelay:
		s.sendWill(t, r, p)
	case next == queue.Forever || s.terms.WillDelay < next:
		next = s.terms.WillDelay
	}
	s.stopTimer()
	if next == queue.Forever {
		return
	}
	s.timer = m.broker.Tasks.After(next-away, func(t *queue.Turn) {
		r := m.broker.Lock()
		defer r.Unlock()
		if s.connection == nil && m.byClientID[s.clientID] == s {
			s.review(t, r, &m.pipeline)
		}
	})
}

func (s *Session) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// sendWill sends the will and forgets it in one batch, so it is sent once, whenever the broker is killed.
func (s *Session) sendWill(t *queue.Turn, r *broker.Registry, p *commit.Pipeline) {
	b, will := s.manager.broker, s.terms.Will
	s.terms.Will = nil
	header := will.Header
	if header.Expiration > 0 {
		header.Expiration += t.Now() - header.Timestamp
	}
	header.Timestamp, header.InTime = t.Now(), t.Now()
	err := r.Commit(t, p, b.LogFailure("send a will"), func(batch *broker.Batch) error {
		m, err := will.Revise(header, will.Properties())
		if err != nil {
			return err
		}
		batch.AtLimit, batch.Purpose = broker.Exceed, store.Moving // The will leaves the session's definition.
		s.addState(batch)
		return batch.Route(m, store.Origin{})
	})
	if err != nil {
		b.Logger.Error("cannot send a will", "clientId", s.clientID, "destination", will.Destination, "error", err)
		s.save(t, r, p)
	}
}

// end deletes the session, with what only it holds.
func (s *Session) end(t *queue.Turn, r *broker.Registry, p *commit.Pipeline) {
	s.stopTimer()
	delete(s.manager.byClientID, s.clientID)
	s.charge.Set(s.manager.broker.Quota.Objects, 0)
	if s.terms.Will != nil {
		s.sendWill(t, r, p)
	}
	if s.stored != nil {
		r.Submit(t, p, s.manager.broker.LogFailure("delete a session"), func(batch *broker.Batch) error {
			batch.Drop(s.backlog)
			return nil
		})
	}
	for bl := range s.held {
		s.release(t, r, bl)
	}
}

// Package session keeps what a client id owns from one connection to the next, as MQTT needs: a will, the subscriptions
// and queues that it holds, and its protocol's notes.
//
// A session is stored as a backlog without a queue, whose definition has the terms and whose messages are the notes.
// One that ends with its connection and has no will is not stored at all.
package session

import (
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// maxSessions bounds the sessions, online or not.
const maxSessions = 1 << 20

// Manager has all sessions. As a broker.Observer it learns that their connections have closed.
// The registry's lock guards it.
type Manager struct {
	broker     *broker.Broker
	byClientID map[string]*Session
	// holders has, for each queue or subscription that sessions hold, the ids of their backlogs.
	holders map[*broker.Backlog][]store.BacklogID
	// pipeline orders the batches of sessions that are offline.
	pipeline commit.Pipeline
}

// NewManager returns the manager of a broker's sessions.
func NewManager(b *broker.Broker) *Manager {
	return &Manager{broker: b, byClientID: map[string]*Session{}, holders: map[*broker.Backlog][]store.BacklogID{}}
}

// Terms say what becomes of a session when its connection ends, or the broker does.
type Terms struct {
	// Linger is how long the session then lasts. It may be queue.Forever.
	Linger time.Duration
	// Will, unless it is nil, is sent when the session ends or has been without a connection for WillDelay.
	// Its time to live starts then.
	Will      *message.Message
	WillDelay time.Duration
}

// Session is the state of one client id.
type Session struct {
	manager  *Manager
	clientID string
	// id names it among the holders of a backlog.
	id store.BacklogID
	// stored is nil for a session that is not stored.
	*stored

	// The rest is guarded by the registry.
	terms      Terms
	user       string
	connection *broker.Connection // nil while the session is offline
	// offlineSince is when the last connection ended, and interruptedAt is set if that was by a crash of the broker.
	offlineSince, interruptedAt int64
	held                        map[*broker.Backlog]struct{}
	timer                       *time.Timer
	charge                      usage.Charge
}

// stored is a session's part in the store.
type stored struct {
	backlog    *commit.Backlog
	definition *catalog.Session
	notes      notes
}

// Resumption tells what a session was before it was opened.
type Resumption struct {
	// Present is set if it goes on, and Replaced if it has ended for a new one.
	Present, Replaced bool
	// Foreign is set if it goes on for another user, whose right to what the notes hold has not been checked.
	Foreign bool
	// InterruptedAt, unless it is 0, is when the broker restarted after a crash that ended the last connection.
	InterruptedAt int64
}

// Open gives a connection the session of its client id, or with fresh a new one in its place. A connection calls it at
// most once. The session is durable once a following Sync is done.
func (m *Manager) Open(t *queue.Turn, c *broker.Connection, fresh bool, terms Terms) (_ *Session, was Resumption, err error) {
	if terms.Will != nil {
		if terms.Will, err = acceptWill(t, c, terms.Will); err != nil {
			return nil, was, err
		}
	}
	r := m.broker.Lock()
	defer r.Unlock()
	s := m.byClientID[c.Info.ClientID]
	if err := m.mayOpen(c, s, terms); err != nil {
		return nil, was, err
	}
	if terms.Will != nil {
		// The right to make the destination cannot be checked once the client has gone.
		if _, err := r.Ensure(t, terms.Will.Destination, c); err != nil {
			return nil, was, err
		}
	}
	if s != nil && fresh {
		s.end(t, r, &c.Pipeline)
		s, was.Replaced = nil, true
	}
	if s == nil {
		s = m.add(c.Info.ClientID, m.broker.Log.NewBacklogID())
		if terms.Linger != 0 || terms.Will != nil {
			definition := &catalog.Session{ClientID: []byte(s.clientID)}
			s.stored = &stored{backlog: m.broker.Log.BacklogWithID(s.id, definition), definition: definition}
		}
	} else {
		was = Resumption{Present: true, Foreign: s.user != c.User(), InterruptedAt: s.interruptedAt}
		s.stopTimer()
	}
	s.terms, s.user, s.connection = terms, c.User(), c
	s.offlineSince, s.interruptedAt = 0, 0
	s.setCharge()
	s.save(t, r, &c.Pipeline)
	return s, was, nil
}

// mayOpen checks the limit and the connection's rights. s may be nil. Anybody can claim a client id, so another user's
// session is only for one who may read all that it holds.
func (m *Manager) mayOpen(c *broker.Connection, s *Session, terms Terms) error {
	if s == nil && len(m.byClientID) >= maxSessions {
		return failure.New(failure.ErrLimit, "the broker has its limit of %d sessions", maxSessions)
	}
	if s == nil && (terms.Linger != 0 || terms.WillDelay > 0) {
		return m.broker.Quota.RoomForObject("a session")
	}
	if s == nil || s.user == c.User() {
		return nil
	}
	for bl := range s.held {
		if bl.Subscription == nil && !c.MayRead(bl.Name) || bl.Subscription != nil && !c.MayManage(bl.Subscription) {
			return c.Deny("take over session", s.clientID, "User %s is not authorized to take over the session of %s", c.User(), s.clientID)
		}
	}
	return nil
}

func (m *Manager) add(clientID string, id store.BacklogID) *Session {
	s := &Session{manager: m, clientID: clientID, id: id}
	m.byClientID[s.clientID] = s
	return s
}

func (s *Session) setCharge() {
	bytes := quota.SessionBytes + int64(2*len(s.clientID))
	if s.terms.Will != nil {
		bytes += s.terms.Will.Size()
	}
	s.charge.Set(s.manager.broker.Quota.Objects, bytes)
}

// Has reports whether a client id has a session. If not, a connection whose Terms are zero can put off Open until it has
// something to Hold.
func (m *Manager) Has(clientID string) bool {
	r := m.broker.RLock()
	defer r.RUnlock()
	return m.byClientID[clientID] != nil
}

// WithPrefix returns, by client id, the sessions whose id has the prefix. Only their Notes may be asked for.
func (m *Manager) WithPrefix(prefix string) map[string]*Session {
	r := m.broker.RLock()
	defer r.RUnlock()
	found := map[string]*Session{}
	for clientID, s := range m.byClientID {
		if strings.HasPrefix(clientID, prefix) {
			found[clientID] = s
		}
	}
	return found
}

// Settle changes the terms of a session whose connection is about to end: it sets how long the session lingers, and
// may withdraw the will. A session that was opened not to linger cannot be made to.
func (s *Session) Settle(linger time.Duration, keepWill bool) {
	r := s.manager.broker.Lock()
	defer r.Unlock()
	if s.terms.Linger != 0 {
		s.terms.Linger = linger
	}
	if !keepWill {
		s.terms.Will = nil
	}
}

// Observe implements broker.Observer.
func (m *Manager) Observe(t *queue.Turn, e broker.Event) {
	if e.Kind != broker.ConnectionClosed {
		return
	}
	if s := m.byClientID[e.Connection.Info.ClientID]; s != nil && s.connection == e.Connection {
		// In the connection's own pipeline, the will follows all that it has sent.
		s.goOffline(t, e.Registry, &e.Connection.Pipeline)
	}
}

func (s *Session) save(t *queue.Turn, r *broker.Registry, p *commit.Pipeline) {
	if s.stored == nil {
		return
	}
	r.Submit(t, p, s.manager.broker.LogFailure("store a session"), func(batch *broker.Batch) error {
		s.addState(batch)
		return nil
	})
}

// addState makes a batch store the session's present state.
func (s *Session) addState(batch *broker.Batch) {
	if s.stored == nil {
		return
	}
	user := s.user
	state := catalog.SessionState{Linger: s.terms.Linger, OfflineSince: s.offlineSince, InterruptedAt: s.interruptedAt}
	if will := s.terms.Will; will != nil {
		state.Will, state.WillFormat, state.WillDelay = will.Wire, will.Format.Code(), s.terms.WillDelay
	}
	batch.Define(s.backlog, func() { s.definition.User, s.definition.State = user, state })
}

// Restore rebuilds the sessions, once all queues and subscriptions are back. Those that had a connection have lost it.
func (m *Manager) Restore(t *queue.Turn, r *broker.Registry, backlogs []commit.Stored) (err error) {
	var restored []*Session
	byID := map[store.BacklogID]*Session{}
	for _, each := range backlogs {
		definition, _ := each.Definition.(*catalog.Session)
		s, state := m.add(string(definition.ClientID), each.Backlog.ID), definition.State
		s.stored = &stored{backlog: each.Backlog, definition: definition}
		s.user, s.notes.keys = definition.User, *each.Keys
		s.terms = Terms{Linger: state.Linger, WillDelay: state.WillDelay}
		s.offlineSince, s.interruptedAt = state.OfflineSince, state.InterruptedAt
		if state.Will != nil {
			if s.terms.Will, err = m.broker.Log.Parse(state.WillFormat, state.Will); err != nil {
				return err
			}
		}
		s.setCharge()
		restored, byID[s.id] = append(restored, s), s
	}
	m.restoreHolds(t, r, byID)
	for _, s := range restored {
		if s.offlineSince == 0 {
			s.interruptedAt = t.Now()
			s.goOffline(t, r, &m.pipeline)
		} else {
			s.review(t, r, &m.pipeline)
		}
	}
	return nil
}

// acceptWill treats a will as a send, as its client will not be there to be refused when it is published.
func acceptWill(t *queue.Turn, c *broker.Connection, will *message.Message) (*message.Message, error) {
	will, err := c.Accept(t, will)
	if err != nil {
		return nil, err
	}
	will, more, err := c.Intercept(t, will)
	if len(more) > 0 {
		return nil, failure.New(destination.ErrInvalid, "a will has one destination")
	}
	return will, err
}

package broker

import (
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

// maxSessions bounds the sessions, online or not.
const maxSessions = 1 << 20

// Terms say what becomes of a session when its connection ends, or the broker does.
type Terms struct {
	// Linger is how long the session then lasts. It may be queue.Forever.
	Linger time.Duration
	// Will, unless it is nil, is sent when the session ends or has been without a connection for WillDelay.
	// Its time to live starts then.
	Will      *message.Message
	WillDelay time.Duration
}

// Session is what a client id keeps from one connection to the next: a will, the subscriptions and queues that it
// holds, and its protocol's notes. It is a backlog without a queue, whose definition has the terms and whose messages
// are the notes. A session that ends with its connection and has no will is not stored at all.
type Session struct {
	broker   *Broker
	clientID string
	backlog  *backlog
	notebook

	// The rest is guarded by the registry.
	terms      Terms
	user       string
	connection *Connection // nil while the session is offline
	// offlineSince is when the last connection ended, and interruptedAt is set if that was by a crash of the broker.
	offlineSince, interruptedAt int64
	held                        map[*backlog]struct{}
	timer                       *time.Timer
}

// storedSession is a session's part of a definition. OfflineSince is 0 while it has a connection.
type storedSession struct {
	Linger        time.Duration `json:"linger,omitempty"`
	Will          []byte        `json:"will,omitempty"`
	WillFormat    byte          `json:"willFormat,omitempty"`
	WillDelay     time.Duration `json:"willDelay,omitempty"`
	OfflineSince  int64         `json:"offlineSince,omitempty"`
	InterruptedAt int64         `json:"interruptedAt,omitempty"`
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

// OpenSession gives the connection the session of its client id, or with fresh a new one in its place. It is called at
// most once. The session is durable once a following Sync is done.
func (c *Connection) OpenSession(t *queue.Turn, fresh bool, terms Terms) (_ *Session, was Resumption, err error) {
	b := c.broker
	if terms.Will != nil {
		if terms.Will, err = c.accept(t, terms.Will); err != nil {
			return nil, was, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.sessions[c.info.ClientID]
	if err := c.mayOpen(t, s, terms); err != nil {
		return nil, was, err
	}
	if s != nil && fresh {
		s.end(t, &c.pipeline)
		s, was.Replaced = nil, true
	}
	if s == nil {
		s = b.addSession(c.info.ClientID, &backlog{broker: b, id: b.nextBacklogID()})
	} else {
		was = Resumption{Present: true, Foreign: s.user != c.user(), InterruptedAt: s.interruptedAt}
		s.stopTimer()
	}
	s.terms, s.user, s.connection, s.offlineSince, s.interruptedAt = terms, c.user(), c, 0, 0
	s.backlog.durable = was.Present || terms.Linger != 0 || terms.Will != nil
	c.session = s
	s.backlog.charge.Set(b.accounts.objects, s.bytes())
	s.save(b.newChange(t, &c.pipeline))
	return s, was, nil
}

// mayOpen checks the limit and the connection's rights. Anybody can claim a client id, so another user's session is
// only for one who may read all that it holds.
func (c *Connection) mayOpen(t *queue.Turn, s *Session, terms Terms) (err error) {
	b := c.broker
	if s == nil && len(b.sessions) >= maxSessions {
		return fail(ErrLimit, "the broker has its limit of %d sessions", maxSessions)
	}
	if s == nil && (terms.Linger != 0 || terms.WillDelay > 0) {
		if err := b.roomForObject("a session"); err != nil {
			return err
		}
	}
	if s != nil && s.user != c.user() {
		for bl := range s.held {
			if bl.subscriber == nil && c.mayNotRead(bl.name) || bl.subscriber != nil && !c.mayManage(bl.subscriber) {
				return fail(security.ErrDenied, "User %s is not authorized to take over the session of %s", c.user(), s.clientID)
			}
		}
	}
	if terms.Will != nil {
		// The right to make the destination cannot be checked once the client has gone.
		_, err = b.ensure(t, terms.Will.Destination, c)
	}
	return err
}

func (b *Broker) addSession(clientID string, bl *backlog) *Session {
	s := &Session{broker: b, clientID: clientID, backlog: bl}
	if b.sessions == nil {
		b.sessions = map[string]*Session{}
	}
	b.sessions[clientID] = s
	return s
}

// Settle changes the terms of a session whose connection is about to end: it sets how long the session lingers, and
// may withdraw the will. A session that was opened not to linger cannot be made to.
func (s *Session) Settle(linger time.Duration, keepWill bool) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	if s.terms.Linger != 0 {
		s.terms.Linger = linger
	}
	if !keepWill {
		s.terms.Will = nil
	}
}

// save commits a change that also stores the session's state.
func (s *Session) save(ch *change) {
	if s.backlog.durable {
		state := &storedSession{Linger: s.terms.Linger, OfflineSince: s.offlineSince, InterruptedAt: s.interruptedAt}
		if will := s.terms.Will; will != nil {
			state.Will, state.WillFormat, state.WillDelay = will.Wire, will.Format.Code(), s.terms.WillDelay
		}
		ch.defines, ch.edit = s.backlog, func(d *definition) {
			*d = definition{Kind: kindSession, ClientID: []byte(s.clientID), User: s.user, Session: state}
		}
	}
	ch.commit(s.broker.logFailure("store a session, or send its will"))
}

// leave notes that the connection has ended. p is its pipeline, so that the will follows all that it has sent.
func (s *Session) leave(t *queue.Turn, p *pipeline) {
	s.connection, s.offlineSince = nil, t.Now()
	if s.terms.Linger != 0 && (s.terms.Will == nil || s.terms.WillDelay > 0) {
		s.save(s.broker.newChange(t, p))
	}
	s.review(t, p)
}

// review does what is due for a session that is offline, and sets a timer for the rest.
func (s *Session) review(t *queue.Turn, p *pipeline) {
	b, away := s.broker, time.Duration(max(t.Now()-s.offlineSince, 0))*time.Millisecond
	next := s.terms.Linger
	if next != queue.Forever && away >= next {
		s.end(t, p)
		return
	}
	if s.terms.Will != nil && away >= s.terms.WillDelay {
		s.sendWill(t, p)
	} else if s.terms.Will != nil && (next == queue.Forever || s.terms.WillDelay < next) {
		next = s.terms.WillDelay
	}
	if s.stopTimer(); next != queue.Forever {
		s.timer = b.after(next-away, func(t *queue.Turn) {
			b.mu.Lock()
			defer b.mu.Unlock()
			if s.connection == nil && b.sessions[s.clientID] == s {
				s.review(t, &b.own)
			}
		})
	}
}

func (s *Session) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// sendWill sends the will and forgets it in one change, so it is sent once, whenever the broker is killed.
func (s *Session) sendWill(t *queue.Turn, p *pipeline) {
	b, will := s.broker, s.terms.Will
	s.terms.Will = nil
	header := will.Header
	if header.Expiration > 0 {
		header.Expiration += t.Now() - header.Timestamp
	}
	header.Timestamp, header.InTime = t.Now(), t.Now()
	ch := b.newChange(t, p)
	ch.mayWrite, ch.force = true, true
	ch.stored.Purpose = store.Moving // The will leaves the session's definition.
	err := ch.build(func(ch *change) error {
		m, err := will.Revise(header, will.Properties())
		if err != nil {
			return err
		}
		return ch.route(m, message.ID{})
	})
	if err != nil {
		b.log.Error("cannot send a will", "clientId", s.clientID, "destination", will.Destination, "error", err)
		ch.recycle()
		ch = b.newChange(t, p)
	}
	s.save(ch)
}

// end deletes the session, with what only it holds.
func (s *Session) end(t *queue.Turn, p *pipeline) {
	b := s.broker
	s.stopTimer()
	delete(b.sessions, s.clientID)
	s.backlog.charge.Set(b.accounts.objects, 0)
	if s.terms.Will != nil {
		s.sendWill(t, p)
	}
	ch := b.newChange(t, p)
	ch.drops = s.backlog
	ch.commit(b.logFailure("delete a session"))
	for bl := range s.held {
		s.release(t, bl)
	}
}

// backlogFor returns the durable subscription or the queue that a consumer reads, or nil. The registry is locked.
func (c *Connection) backlogFor(described info.Consumer) *backlog {
	b := c.broker
	if s := b.durables[c.subscriptionKey(described.Subscription, described.Sharing)]; s != nil && s.durable() {
		return s.backlog
	}
	if d := b.destinations[b.rules.Load().canonical(described.Destination)]; d != nil && d.name.Kind == destination.Queue {
		return d.backlog
	}
	return nil
}

// Hold ties the durable subscription or the queue that a consumer reads, if any, to the session. It is deleted once no
// session holds it any more.
func (s *Session) Hold(t *queue.Turn, consumer *Consumer) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	bl := s.connection.backlogFor(consumer.info)
	if _, held := s.held[bl]; bl != nil && !held {
		s.hold(bl)
		bl.saveHolders(t)
	}
}

func (s *Session) hold(bl *backlog) {
	if s.held == nil {
		s.held = map[*backlog]struct{}{}
	}
	s.held[bl] = struct{}{}
	bl.holders = append(bl.holders, s.backlog.id)
}

// Release undoes Hold, for a consumer that is not open.
func (s *Session) Release(t *queue.Turn, described info.Consumer) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	bl := s.connection.backlogFor(described)
	if _, held := s.held[bl]; held {
		s.release(t, bl)
	}
}

func (s *Session) release(t *queue.Turn, bl *backlog) {
	delete(s.held, bl)
	bl.holders = slices.DeleteFunc(bl.holders, func(id store.BacklogID) bool { return id == s.backlog.id })
	if !bl.deleteIfUnheld(t) {
		bl.saveHolders(t)
	}
}

func (bl *backlog) saveHolders(t *queue.Turn) {
	holders := slices.Clone(bl.holders)
	bl.broker.define(t, bl, func(d *definition) { d.Held, d.Holders = true, holders })
}

// deleteIfUnheld reports whether the backlog has gone. A subscription that another protocol's consumer has open stays.
func (bl *backlog) deleteIfUnheld(t *queue.Turn) bool {
	switch b := bl.broker; {
	case b.backlogs[bl.id] != bl:
	case len(bl.holders) > 0 || bl.subscriber != nil && bl.subscriber.consumers > 0:
		return false
	case bl.subscriber != nil:
		b.deleteDurable(t, bl.subscriber, "")
	default:
		b.remove(t, b.destinations[bl.name])
	}
	return true
}

// restoreSessions runs once all queues and subscriptions are back. The sessions that had a connection have lost it now.
func (b *Broker) restoreSessions(t *queue.Turn, stored []*storedBacklog) (err error) {
	byID := map[store.BacklogID]*Session{}
	for _, each := range stored {
		described, state := each.definition, each.definition.Session
		s := b.addSession(string(described.ClientID), &backlog{broker: b, id: each.id, durable: true, definition: described})
		s.user, s.keys, byID[each.id] = described.User, *each.keys, s
		s.terms = Terms{Linger: state.Linger, WillDelay: state.WillDelay}
		if s.offlineSince, s.interruptedAt = state.OfflineSince, state.InterruptedAt; state.Will != nil {
			if s.terms.Will, err = b.parse(state.WillFormat, state.Will); err != nil {
				return err
			}
		}
		s.backlog.charge.Set(b.accounts.objects, s.bytes())
	}
	for _, bl := range slices.Collect(maps.Values(b.backlogs)) {
		for _, id := range bl.definition.Holders {
			if s := byID[id]; s != nil {
				s.hold(bl)
			}
		}
		if bl.definition.Held {
			bl.deleteIfUnheld(t)
		}
	}
	for _, each := range stored {
		if s := byID[each.id]; s.offlineSince == 0 {
			s.interruptedAt = t.Now()
			s.leave(t, &b.own)
		} else {
			s.review(t, &b.own)
		}
	}
	return nil
}

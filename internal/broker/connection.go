package broker

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/usage"
)

// maxPerConnection bounds each of a connection's consumers, producers and open transactions.
const maxPerConnection = 100_000

// ErrTakenOver is why a connection is closed when its client connects again.
var ErrTakenOver = errors.New("another connection has taken this one's place")

// errUnavailable is all that a client is told of a security.ErrUnavailable, whose details are for the log.
var errUnavailable = fail(security.ErrUnavailable, "The broker cannot check logins and rights at the moment; try again later.")

// Peer is a protocol's end of a connection.
type Peer interface {
	// Close ends the connection without blocking. The protocol then calls Connection.Close.
	Close(reason error)
	// Done is closed when the connection ends.
	Done() <-chan struct{}
	// ConsumerClosed tells the client that the broker has closed one of its consumers.
	ConsumerClosed(t *queue.Turn, consumer info.Consumer)
}

// Login is a client's request to connect.
type Login struct {
	info.Connection
	Credentials security.Credentials
	// StealClientID closes another connection with the same client id, where otherwise this one would be refused.
	StealClientID bool
	// Bridge is the id of the other broker, if the client is a bridge to one.
	Bridge string

	principal *security.Principal
}

// Authenticate checks the login's credentials, unless it has done so already. It may block. Connect calls it, so it is
// only for a protocol that has to answer before it knows the client id.
func (b *Broker) Authenticate(t *queue.Turn, login *Login) error {
	t.Finish()
	checks := b.rules.Load().Security
	if security.IsUnavailable(checks.Authorizer) {
		// A failover client that was let in would lose the consumers that it restores, and not be told.
		return errUnavailable
	}
	authenticator := checks.Authenticator
	if authenticator == nil || login.principal != nil {
		return nil
	}
	principal, err := authenticator.Authenticate(login.Credentials)
	if err != nil {
		b.log.Warn("refused a login", "user", login.Credentials.User, "client", login.Address, "error", err)
		if errors.Is(err, security.ErrUnavailable) {
			return errUnavailable
		}
		return fail(security.ErrDenied, "User name [%s] or password is invalid.", login.Credentials.User)
	}
	login.principal = principal
	return nil
}

// Connection is a client that has logged in. Its methods, and those of its consumers, are for one goroutine at a time,
// Resume aside.
type Connection struct {
	broker    *Broker
	info      info.Connection
	principal *security.Principal
	// claimed is the name that the client gave, which a guest or certificate login does not check.
	claimed string
	// bridge is Login.Bridge.
	bridge   string
	peer     Peer
	pipeline pipeline
	closed   chan struct{}
	since    time.Time

	// These are guarded by the registry.
	consumers   map[*Consumer]struct{}
	producers   map[message.ClientID]info.Producer
	temporaries map[*target]struct{}
	session     *Session     // nil unless the protocol has opened one
	announced   *info.Bridge // nil before AnnounceBridge

	transactions map[info.Transaction]*transaction
	// forgetAt is the number of transactions at which those that have ended are next looked for.
	forgetAt int
	// order is used only by a bridge.
	order bridgeOrder

	lanesMu     sync.Mutex // guards lanes
	lanes       map[laneKey][]work
	parkedWorks atomic.Int64
	// parked counts the messages of the lanes, also those that wait in the spool.
	parked *usage.Meter
}

// Connect logs a client in. It may block.
func (b *Broker) Connect(t *queue.Turn, login Login, peer Peer) (*Connection, error) {
	c := &Connection{
		broker: b, info: login.Connection, bridge: login.Bridge, peer: peer, since: time.Now(), closed: make(chan struct{}),
		parked: usage.NewMeter(0, nil), consumers: map[*Consumer]struct{}{}, producers: map[message.ClientID]info.Producer{},
		temporaries: map[*target]struct{}{}, transactions: map[info.Transaction]*transaction{}, pipeline: pipeline{peer: peer},
	}
	if c.info.ID == "" || c.info.ClientID == "" {
		return nil, fail(ErrClientID, "No clientID specified for connection request")
	}
	// Its messages could otherwise have ids that the audit keeps for those of another login.
	if strings.Contains(c.info.ID, "\x00") {
		return nil, fail(ErrClientID, "A connection's id may not contain a NUL")
	}
	if err := b.Authenticate(t, &login); err != nil {
		return nil, err
	}
	if c.principal = login.principal; c.principal != nil {
		c.info.User, c.claimed = c.principal.Name, login.Credentials.User
	}
	for {
		rival, err := b.admit(t, c, login.StealClientID)
		if err != nil {
			return nil, err
		}
		if rival == nil {
			return c, nil
		}
		rival.peer.Close(ErrTakenOver)
		select {
		case <-rival.closed:
		case <-peer.Done():
			return nil, errAbandoned
		}
	}
}

// admit registers the connection, or returns the one that it has to replace first. A connection's id is no secret,
// as it is part of every message id, so only the same user may take its place.
func (b *Broker) admit(t *queue.Turn, c *Connection, steal bool) (rival *Connection, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rival = b.connections[c.info.ID]; rival == nil {
		rival = b.clientIDs[c.info.ClientID]
	}
	switch {
	case rival == nil:
	case (steal || rival.info.ID == c.info.ID || c.isBridge() && rival.bridge == c.bridge) && rival.user() == c.user():
		return rival, nil
	default:
		return nil, fail(ErrClientID, "Broker: %s - Client: %s already connected from %s", b.Name(), c.info.ClientID, rival.info.Address)
	}
	b.connections[c.info.ID], b.clientIDs[c.info.ClientID] = c, c
	b.admitted++
	c.limitParked()
	b.trace(b.rules.Load().Plugins.Logging.Connections, "added a connection", "connection", c.info)
	b.advise(t, nil, connectionTopic, c.info, nil)
	return nil, nil
}

// user returns the name that the client has proved, if any.
func (c *Connection) user() string {
	if c.principal == nil {
		return ""
	}
	return c.principal.Name
}

// Close rolls back the open transactions that no other connection has joined, and closes all that this one has opened.
func (c *Connection) Close(t *queue.Turn, seen queue.Delivered) {
	b := c.broker
	c.leaveTransactions(t)
	b.mu.Lock()
	defer b.mu.Unlock()
	for consumer := range c.consumers {
		consumer.close(t, seen)
	}
	for id := range c.producers {
		c.removeProducer(t, id)
	}
	for d := range c.temporaries {
		b.remove(t, d)
	}
	if c.session != nil {
		c.session.leave(t, &c.pipeline)
	}
	c.announceBridge(t, nil, false)
	delete(b.connections, c.info.ID)
	delete(b.clientIDs, c.info.ClientID)
	b.trace(b.rules.Load().Plugins.Logging.Connections, "removed a connection", "connection", c.info)
	b.advise(t, nil, connectionTopic, info.ConnectionClosed(c.info.ID), nil)
	close(c.closed)
}

// Sync calls done once all that the connection has done so far is durable, parked sends aside.
func (c *Connection) Sync(t *queue.Turn, done Done) {
	ch := c.broker.newChange(t, &c.pipeline)
	ch.sync = true
	ch.commit(done)
}

// Resume goes on with dispatch after the connection was congested. Any goroutine may call it.
func (c *Connection) Resume(t *queue.Turn) {
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	for consumer := range c.consumers {
		consumer.queue.Resume(t)
	}
}

// NoteSession logs the opening or closing of a session, which the broker otherwise has no need to know of.
func (c *Connection) NoteSession(event string, session int64) {
	c.broker.trace(c.broker.rules.Load().Plugins.Logging.Sessions, event, "connection", c.info.ID, "session", session)
}

// mayName reports whether a temporary destination has a name that only this connection may give.
func (c *Connection) mayName(name destination.Name) bool {
	number, ok := strings.CutPrefix(name.Path, c.info.ID+":")
	return ok && !strings.Contains(number, ":")
}

var rightVerbs = [...]string{security.Read: "read from", security.Write: "write to", security.Admin: "create"}

func (c *Connection) authorize(right security.Right, name destination.Name) error {
	switch {
	case c.broker.allows(c.principal, right, name):
		return nil
	case security.IsUnavailable(c.broker.rules.Load().Security.Authorizer):
		return errUnavailable
	}
	return fail(security.ErrDenied, "User %s is not authorized to %s: %s", c.user(), rightVerbs[right], name)
}

// MayRead implements queue.Reader. Any goroutine may call it.
func (c *Connection) MayRead(name destination.Name) bool {
	return c.broker.allows(c.principal, security.Read, name)
}

func (c *Connection) mayNotRead(name destination.Name) bool { return !c.MayRead(name) }

func (b *Broker) allows(principal *security.Principal, right security.Right, name destination.Name) bool {
	authorizer := b.rules.Load().Security.Authorizer
	return authorizer == nil || authorizer.Allows(principal, right, name)
}

// allConsumers lists the consumers in the order of their opening. The registry is locked.
func (b *Broker) allConsumers() (all []*Consumer) {
	for _, c := range b.connections {
		all = slices.AppendSeq(all, maps.Keys(c.consumers))
	}
	slices.SortFunc(all, func(x, y *Consumer) int { return int(x.opened - y.opened) })
	return all
}

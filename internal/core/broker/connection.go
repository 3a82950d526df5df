package broker

import (
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core/arrival"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Peer is a protocol's end of a connection.
type Peer interface {
	// Close ends the connection without blocking. The protocol then calls Connection.Close.
	Close(reason error)
	// Done is closed when the connection ends.
	Done() <-chan struct{}
	// ConsumerClosed tells the client that the broker has closed one of its consumers.
	ConsumerClosed(t *queue.Turn, consumer info.Consumer)
}

// Connection is a client that has logged in. Its methods, and those of its consumers, are for one goroutine at a time,
// unless they say otherwise.
type Connection struct {
	Info         info.Connection
	Peer         Peer
	Since        time.Time
	Transactions Transactions
	// Pipeline orders all that the client asks for, and Blocked has what waits for a limit.
	Pipeline commit.Pipeline
	Blocked  flow.Sender

	// The registry guards these. Bridge is nil before AnnounceBridge.
	Consumers   compact.Set[*Consumer]
	Producers   map[message.ClientID]*Producer
	Bridge      *info.Bridge
	temporaries map[*Destination]struct{}

	broker    *Broker
	principal *security.Principal
	allowance quota.Allowance
	// lastProducer spares most sends a look-up.
	lastProducer *Producer
	// claimed is the name that the client gave, which a guest or certificate login does not check.
	claimed string
	// remoteBroker is Login.Bridge. arrivals is nil unless that is set.
	remoteBroker string
	arrivals     *arrival.Order
	// open is outdated as the connection closes, and closed is closed once it has. That is nil, and guarded by the
	// registry, until another connection waits to take its place.
	open   commit.Version
	closed chan struct{}
}

// Register opens the connection of a client whose login has been checked. It may block.
func (b *Broker) Register(t *queue.Turn, login Login, peer Peer) (*Connection, error) {
	if login.ID == "" || login.ClientID == "" {
		return nil, failure.New(failure.ErrClientID, "No clientID specified for connection request")
	}
	// Its messages could otherwise have the ids that store.ScopedOrigin gives to those of another login.
	if strings.Contains(login.ID, "\x00") {
		return nil, failure.New(failure.ErrClientID, "A connection's id may not contain a NUL")
	}
	c := b.newConnection(login, peer)
	for {
		rival, err := b.admit(t, c, login.StealClientID)
		if err != nil {
			return nil, err
		}
		if rival == nil {
			return c, nil
		}
		rival.Peer.Close(failure.ErrTakenOver)
		select {
		case <-rival.closed:
		case <-peer.Done():
			return nil, failure.ErrAbandoned
		}
	}
}

func (b *Broker) newConnection(login Login, peer Peer) *Connection {
	c := &Connection{
		Info: login.Connection, Peer: peer, Since: time.Now(), broker: b, principal: login.Principal,
		remoteBroker: login.Bridge, allowance: login.Allowance,
	}
	c.Pipeline.Peer, c.Transactions = peer, b.Features.NewTransactions(c)
	c.Blocked = flow.Sender{Control: b.flow, Peer: peer, IsBridge: c.IsBridge(), Report: c.reportLimit}
	if c.principal != nil {
		c.Info.User, c.claimed = c.principal.Name, login.Credentials.User
	}
	if c.IsBridge() {
		c.arrivals = new(arrival.Order)
	}
	return c
}

// admit registers the connection, or returns the one that it has to replace first. A connection's id is no secret,
// as it is part of every message id, so only the same user may take its place.
func (b *Broker) admit(t *queue.Turn, c *Connection, steal bool) (rival *Connection, err error) {
	r := b.Lock()
	defer r.Unlock()
	if rival = r.connections[c.Info.ID]; rival == nil {
		rival = r.clientIDs[c.Info.ClientID]
	}
	if rival == nil {
		if err := b.Features.Limiter.AdmitConnection(c); err != nil {
			return nil, err
		}
		r.connections[c.Info.ID], r.clientIDs[c.Info.ClientID] = c, c
		r.followPredecessor(t, c)
		r.emit(t, Event{Kind: ConnectionOpened, Connection: c})
		return nil, nil
	}
	reconnects := rival.Info.ID == c.Info.ID || c.IsBridge() && rival.remoteBroker == c.remoteBroker
	if (steal || reconnects) && rival.User() == c.User() {
		if rival.closed == nil {
			rival.closed = make(chan struct{})
		}
		return rival, nil
	}
	return nil, failure.New(failure.ErrClientID, "Broker: %s - Client: %s already connected from %s", b.Name(), c.Info.ClientID, rival.Info.Address)
}

// followPredecessor keeps what a client sends after a failover from passing what it sent before.
func (r *Registry) followPredecessor(t *queue.Turn, c *Connection) {
	found, _ := r.unfinished.Load(c.Info.ClientID)
	if earlier, ok := found.(*commit.Pipeline); ok {
		r.broker.Log.Follow(t, &c.Pipeline, earlier)
	}
}

// rememberUntilFinished lets the client's next connection find the pipeline of one that is closing.
func (r *Registry) rememberUntilFinished(t *queue.Turn, c *Connection) {
	r.unfinished.Store(c.Info.ClientID, &c.Pipeline)
	forget := func(*queue.Turn, error) { r.unfinished.CompareAndDelete(c.Info.ClientID, &c.Pipeline) }
	r.broker.Log.NewBatch().Commit(t, &c.Pipeline, forget)
}

// Broker returns the connection's broker.
func (c *Connection) Broker() *Broker { return c.broker }

// IsBridge reports whether the client is another broker.
func (c *Connection) IsBridge() bool { return c.remoteBroker != "" }

// Close rolls back the open transactions that no other connection has joined, and closes all that this one has opened.
func (c *Connection) Close(t *queue.Turn, delivered queue.Delivered) {
	c.Transactions.LeaveAll(t)
	r := c.broker.Lock()
	defer r.Unlock()
	c.broker.Log.Outdate(&c.open)
	for consumer := range c.Consumers.Keys() {
		r.closeConsumer(t, consumer, delivered)
	}
	for id := range c.Producers {
		r.removeProducer(t, c, id)
	}
	for d := range c.temporaries {
		r.Remove(t, d)
	}
	delete(r.connections, c.Info.ID)
	delete(r.clientIDs, c.Info.ClientID)
	r.emit(t, Event{Kind: ConnectionClosed, Connection: c})
	r.rememberUntilFinished(t, c)
	c.Blocked.Close()
	if c.closed != nil {
		close(c.closed)
	}
}

// Sync calls done once all that the connection has done so far is durable, blocked sends aside.
func (c *Connection) Sync(t *queue.Turn, done commit.Done) {
	batch := c.broker.Log.NewBatch()
	batch.Sync = true
	batch.Commit(t, &c.Pipeline, done)
}

// Resume goes on with dispatch after the connection was congested. Any goroutine may call it.
func (c *Connection) Resume(t *queue.Turn) {
	r := c.broker.RLock()
	defer r.RUnlock()
	for consumer := range c.Consumers.Keys() {
		consumer.Resume(t)
	}
}

// Go runs work that may block on a goroutine of its own, unless the broker is stopping.
func (c *Connection) Go(work func(*queue.Turn)) { c.broker.Tasks.Go(func() { queue.InTurn(work) }) }

// own makes a temporary destination end with the connection.
func (c *Connection) own(d *Destination) { compact.Store(&c.temporaries, d, struct{}{}) }

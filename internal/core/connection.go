package core

import (
	"cmp"
	"errors"
	"net"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/cutthrough"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Connection is a client that has logged in, with its transactions.
type Connection struct {
	*broker.Connection
	*txn.Client
}

// Connect logs a client in. It may block.
func (c *Core) Connect(t *queue.Turn, login broker.Login, peer broker.Peer) (*Connection, error) {
	if err := c.Authenticate(t, &login); err != nil {
		return nil, err
	}
	connection, err := c.Register(t, login, peer)
	if err != nil {
		return nil, err
	}
	if !login.Absent {
		if err := c.reviewer.Admit(t, connection); err != nil {
			return nil, err
		}
	}
	client, _ := connection.Transactions.(*txn.Client)
	return &Connection{connection, client}, nil
}

// Send is the broker's, but tries the short way first. The message may be a draft, which Send recycles.
func (c *Connection) Send(t *queue.Turn, m *message.Message, options broker.SendOptions, done commit.Done) {
	defer m.Recycle()
	if options.Transaction.IsZero() && options.With == nil {
		if sent, err := cutthrough.Send(t, c.Connection, m); sent {
			done(t, err)
			return
		}
	}
	lasting, err := m.Lasting()
	if err != nil {
		c.Doom(options.Transaction, err)
		done(t, err)
		return
	}
	c.Connection.Send(t, lasting, options, done)
}

// AwaitSync is Sync for a reader that has nothing else to do. All that the connection has asked for, blocked sends aside,
// has been answered when it returns nil.
func (c *Connection) AwaitSync(t *queue.Turn) error {
	synced := make(chan error, 1)
	c.Sync(t, func(_ *queue.Turn, err error) { synced <- err })
	t.Finish()
	select {
	case err := <-synced:
		return err
	case <-c.Peer.Done():
		return net.ErrClosed
	}
}

// DeleteSubscription is Unsubscribe for a client, who will hear the answer. It may block.
func (c *Connection) DeleteSubscription(t *queue.Turn, name string, sharing info.Sharing) error {
	return c.verifyAbsence(t, c.Unsubscribe(t, name, sharing))
}

// FindSubscription is Subscription for a client, who will hear the answer. It may block.
func (c *Connection) FindSubscription(t *queue.Turn, name string, sharing info.Sharing) (info.Consumer, error) {
	found, err := c.Subscription(name, sharing)
	return found, c.verifyAbsence(t, err)
}

// verifyAbsence waits for the store before a client hears that a durable subscription does not exist. A master that is
// being replaced may lack one that the next has, which would then gather messages for a client that thinks it gone.
func (c *Connection) verifyAbsence(t *queue.Turn, err error) error {
	if errors.Is(err, failure.ErrNoSubscription) {
		return cmp.Or(c.AwaitSync(t), err)
	}
	return err
}

// NoteSession tells the observers that a JMS session has opened or closed. The broker itself has no need to know.
func (c *Connection) NoteSession(t *queue.Turn, step string, session int64) {
	if b := c.Broker(); b.IsObserved(broker.SessionChanged, nil) {
		b.Emit(t, broker.Event{Kind: broker.SessionChanged, Connection: c.Connection, Step: step, Session: session})
	}
}

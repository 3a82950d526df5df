package core

import (
	"net"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/txn"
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
	return &Connection{connection, c.Transactions.NewClient(connection)}, nil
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

// NoteSession tells the observers that a JMS session has opened or closed. The broker itself has no need to know.
func (c *Connection) NoteSession(t *queue.Turn, step string, session int64) {
	if b := c.Broker(); b.IsObserved(broker.SessionChanged, nil) {
		b.Emit(t, broker.Event{Kind: broker.SessionChanged, Connection: c.Connection, Step: step, Session: session})
	}
}

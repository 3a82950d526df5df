package txn

import (
	"cmp"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// Client is one connection's part in transactions. It implements broker.Transactions, and is for that connection's reader.
type Client struct {
	manager    *Manager
	connection *broker.Connection
	// Only the reader changes open, and it then holds mu, with which others may read it.
	mu   sync.Mutex
	open map[info.Transaction]*transaction
	// forgetAt is the number of open transactions at which those that have ended are next looked for.
	forgetAt int
}

// NewClient returns a *Client, for broker.Features.
func (m *Manager) NewClient(connection *broker.Connection) broker.Transactions {
	return &Client{manager: m, connection: connection}
}

// Begin starts a transaction, or joins an XA branch. Beginning one again is harmless.
func (c *Client) Begin(t *queue.Turn, id info.Transaction) error {
	if c.open[id] != nil && !id.XA {
		return nil
	}
	if id.IsZero() {
		return failure.New(failure.ErrLimit, "a transaction needs an id")
	}
	c.forgetEnded()
	if err := c.manager.broker.Quota.RoomInConnection("transaction", len(c.open), ownBytes(id)); err != nil {
		return err
	}
	tx := c.manager.begin(id, c.connection.User())
	if c.open[id] != tx {
		c.remember(id, tx)
		tx.join(c)
	}
	c.report(t, "began a transaction", id)
	return nil
}

func (c *Client) remember(id info.Transaction, tx *transaction) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[info.Transaction]*transaction{}
	}
	c.open[id] = tx
}

func (c *Client) forget(id info.Transaction) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, id)
}

// forgetEnded drops, now and then, the connection's branches that another connection has finished.
func (c *Client) forgetEnded() {
	if len(c.open) < c.forgetAt {
		return
	}
	for id, tx := range c.open {
		if tx.is(ended) {
			c.forget(id)
		}
	}
	c.forgetAt = 2*len(c.open) + 16
}

func (c *Client) report(t *queue.Turn, step string, id info.Transaction) {
	if b := c.manager.broker; b.IsObserved(broker.TransactionChanged, nil) {
		b.Emit(t, broker.Event{Kind: broker.TransactionChanged, Connection: c.connection, Step: step, Transaction: id})
	}
}

// find returns a local transaction of this connection, or any XA branch.
func (c *Client) find(id info.Transaction) (*transaction, error) {
	tx := c.open[id]
	if id.XA {
		tx = c.manager.branch(id)
	}
	if tx == nil {
		return nil, failure.New(failure.ErrUnknownTransaction, "Transaction '%s' has not been started.", id)
	}
	return tx, nil
}

// AddSend implements broker.Transactions.
func (c *Client) AddSend(t *queue.Turn, id info.Transaction, m *message.Message, more []*message.Message, refusal error) error {
	tx, err := c.find(id)
	if err != nil {
		return err
	}
	if refusal == nil {
		refusal = c.checkSend(t, m)
	}
	for i := 0; refusal == nil && i < len(more); i++ {
		refusal = c.checkSend(t, more[i])
	}
	return tx.addSend(m, more, refusal)
}

// checkSend finds what would make a message fail at commit, and makes its destinations while the sender is known.
func (c *Client) checkSend(t *queue.Turn, m *message.Message) error {
	b := c.manager.broker
	if rules := b.Rules(); rules.Scheduler && schedule.Wanted(m) {
		if _, err := schedule.Parse(m, t.Now(), rules.MaxSchedulerRepeats); err != nil {
			return err
		}
	}
	if b.Lookup(m.Destination) != nil {
		return nil
	}
	return b.Commit(t, nil, nil, func(batch *broker.Batch) error {
		batch.Sender = c.connection
		return batch.Ensure(m.Destination)
	})
}

// AddAck implements broker.Transactions.
func (c *Client) AddAck(t *queue.Turn, id info.Transaction, consumer *broker.Consumer, acknowledged queue.Range) error {
	tx, err := c.find(id)
	if err != nil {
		return err
	}
	return tx.addAck(t, consumer, acknowledged)
}

// Doom makes a transaction roll back, if there is one, because the protocol could not carry out a part of it.
func (c *Client) Doom(id info.Transaction, cause error) {
	if tx, err := c.find(id); err == nil {
		tx.mu.Lock()
		defer tx.mu.Unlock()
		if tx.state == active {
			tx.failure = cmp.Or(tx.failure, cause)
		}
	}
}

// complete takes an active transaction out of the clients' hands. If it is doomed, it is rolled back instead.
func (c *Client) complete(t *queue.Turn, id info.Transaction) (*transaction, error) {
	tx, err := c.find(id)
	if err != nil {
		return nil, err
	}
	doubt := tx.doubt(t)
	if !tx.move(active, busy) {
		return nil, tx.notActive()
	}
	c.forget(id)
	if cause := cmp.Or(tx.failure, doubt); cause != nil {
		return nil, tx.rollBackFor(t, cause)
	}
	return tx, nil
}

// Commit commits a transaction in one phase, or a branch that is prepared: ActiveMQ-CPP asks for both alike.
func (c *Client) Commit(t *queue.Turn, id info.Transaction, done commit.Done) {
	if id.XA {
		if tx := c.manager.branch(id); tx != nil && tx.is(prepared) {
			c.CommitPrepared(t, id, done)
			return
		}
	}
	c.report(t, "committing a transaction", id)
	done = c.verifyingFailure(id, done)
	tx, err := c.complete(t, id)
	if err != nil {
		done(t, err)
		return
	}
	c.connection.SubmitWhenRoom(t, id, func(t *queue.Turn, err error) {
		if err != nil {
			err = tx.rollBackFor(t, err)
		} else {
			tx.end(t, true)
		}
		done(t, err)
	}, c.paced(tx, tx.build))
}

// paced makes a transaction's sends meet its user's send rate first. They count once, however often build is tried.
func (c *Client) paced(tx *transaction, build broker.Build) broker.Build {
	admitted := len(tx.sends) == 0
	return func(batch *broker.Batch) error {
		if !admitted {
			if err := c.manager.broker.Features.Limiter.AdmitSends(c.connection.Principal(), tx.sends[0], len(tx.sends)); err != nil {
				return err
			}
			admitted = true
		}
		return build(batch)
	}
}

// Rollback undoes a transaction, prepared or not.
func (c *Client) Rollback(t *queue.Turn, id info.Transaction, done commit.Done) {
	c.report(t, "rolling back a transaction", id)
	tx, err := c.find(id)
	switch {
	case err != nil:
	case tx.move(active, busy):
		tx.end(t, false)
		c.forget(id)
	default:
		c.resolve(t, tx, false, c.verifyingFailure(id, done))
		return
	}
	if id.XA {
		c.Verify(t, err, done)
	} else {
		done(t, err)
	}
}

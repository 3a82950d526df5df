package godwit

import (
	"context"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Tx is a transaction: sends and acknowledgements that take effect together, or not at all. Once one of them has
// failed, it can only roll back.
type Tx struct {
	conn *Conn
	id   info.Transaction

	// These are guarded by the connection.
	acknowledged []*Delivery
	ended        bool
}

var errEnded = fmt.Errorf("the transaction is %w", ErrFinished)

// Begin starts a transaction. A connection may have several.
func (c *Conn) Begin() (*Tx, error) {
	tx := &Tx{conn: c, id: info.Transaction{Connection: c.id, Local: c.lastID.Add(1)}}
	if err := c.do(func(t *queue.Turn) error { return c.core.Begin(t, tx.id) }); err != nil {
		return nil, err
	}
	return tx, nil
}

// Send adds a message, which consumers see only after Commit.
func (tx *Tx) Send(ctx context.Context, to string, m Message) error {
	c := tx.conn
	composed, err := c.compose(to, m)
	if err != nil {
		return tx.doom(err)
	}
	return tx.doom(c.request(ctx, 0, func(t *queue.Turn, done commit.Done) error {
		if tx.ended {
			return errEnded
		}
		c.core.Send(t, composed, broker.SendOptions{Transaction: tx.id}, done)
		return nil
	}))
}

// Ack adds the removal of a message that a consumer of the same connection has received.
func (tx *Tx) Ack(d *Delivery) error {
	if d.consumer.conn != tx.conn {
		return tx.doom(errors.New("the delivery belongs to another connection than the transaction"))
	}
	return tx.doom(d.settle(func(t *queue.Turn, core *broker.Consumer) error {
		if tx.ended {
			return errEnded
		}
		// Only the message's place is kept, and not its body.
		tx.acknowledged = append(tx.acknowledged, &Delivery{consumer: d.consumer, tag: d.tag})
		return core.Acknowledge(t, queue.One(d.tag), tx.id)
	}))
}

// doom keeps the transaction from committing if there is an error, which it returns.
func (tx *Tx) doom(err error) error {
	if err == nil {
		return nil
	}
	// A connection that has ended commits nothing.
	_ = tx.conn.do(func(*queue.Turn) error {
		tx.conn.core.Doom(tx.id, err)
		return nil
	})
	return err
}

// Commit returns when the transaction is stored, or has been rolled back. If the context or the connection ends first,
// it may still commit.
func (tx *Tx) Commit(ctx context.Context) error {
	return tx.conn.request(ctx, 0, func(t *queue.Turn, done commit.Done) error {
		if tx.ended {
			return errEnded
		}
		tx.ended = true
		tx.conn.core.Commit(t, tx.id, func(t *queue.Turn, err error) {
			if err != nil {
				t.Defer(tx.release)
			}
			done(t, err)
		})
		return nil
	})
}

// Rollback drops the sends, and releases the deliveries. After Commit it changes nothing, so it can be deferred.
func (tx *Tx) Rollback() error {
	return tx.conn.do(func(t *queue.Turn) error {
		if tx.ended {
			return errEnded
		}
		tx.ended = true
		tx.conn.core.Rollback(t, tx.id, func(t *queue.Turn, _ error) { t.Defer(tx.release) })
		return nil
	})
}

func (tx *Tx) release(t *queue.Turn) {
	for _, d := range tx.acknowledged {
		d.consumer.core.Release(t, queue.One(d.tag), true)
	}
}

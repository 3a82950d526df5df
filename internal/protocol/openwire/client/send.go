package client

import (
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// compose makes a message with the present time and, unless the content has one, the connection's next id.
func (c *Conn) compose(content message.Content) (*message.Message, error) {
	if content.ID == (message.ID{}) {
		content.ID = message.ID{Producer: c.producer(), Sequence: c.lastSequence.Add(1)}
	}
	content.Timestamp = time.Now().UnixMilli()
	return wire.Format.Compose(content)
}

// Send sends a message, and waits until the broker has confirmed it.
func (c *Conn) Send(content message.Content) error { return c.Pipeline(content).Wait() }

// Pipeline sends a message without waiting for its confirmation.
func (c *Conn) Pipeline(content message.Content) Reply {
	return c.start(c.sending(content, info.Transaction{}))
}

func (c *Conn) sending(content message.Content, transaction info.Transaction) encode {
	return func(data []byte, head wire.Base) ([]byte, error) {
		m, err := c.compose(content)
		if err != nil {
			return data, err
		}
		return c.encoder.AppendSend(data, m, head, transaction, c.version)
	}
}

// Transaction is a local transaction. Its sends and acknowledgements take effect together, at its commit.
type Transaction struct {
	conn *Conn
	id   info.Transaction
}

// Begin starts a transaction.
func (c *Conn) Begin() (Transaction, error) {
	tx := Transaction{c, info.Transaction{Connection: c.id, Local: c.lastNumber.Add(1)}}
	return tx, c.Post(tx.command(wire.Begin))
}

func (tx Transaction) command(operation byte) wire.Command {
	return &wire.TransactionInfo{Connection: tx.conn.id, Transaction: tx.id, Operation: operation}
}

// Send adds a message, without waiting for the broker.
func (tx Transaction) Send(content message.Content) error {
	return tx.conn.emit(tx.conn.sending(content, tx.id), wire.Base{})
}

// Acknowledge adds the removal of a message, without waiting for the broker.
func (tx Transaction) Acknowledge(d *Delivery) error { return tx.conn.acknowledge(d, tx.id) }

// Commit waits until the broker has confirmed the transaction.
func (tx Transaction) Commit() error { return tx.conn.Request(tx.command(wire.CommitOnePhase)) }

// Rollback undoes the transaction. What it acknowledged stays with its consumer, until that is closed.
func (tx Transaction) Rollback() error { return tx.conn.Request(tx.command(wire.Rollback)) }

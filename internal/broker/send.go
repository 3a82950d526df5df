package broker

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Send takes a message, as part of a transaction unless that is zero. A persistent message is confirmed once it is
// durable. Send may pause while too much of what the connection has sent is still waiting.
func (c *Connection) Send(t *queue.Turn, m *message.Message, id info.Transaction, done Done) {
	if id.IsZero() {
		c.throttleSend(t, m)
	} else {
		c.awaitDisk(t)
	}
	m, err := c.accept(t, m)
	switch {
	case err == nil && c.broker.rules.Load().isService(m.Destination):
		c.serve(t, m, done)
	case !id.IsZero():
		done(t, c.sendInTransaction(t, m, id, err))
	case err != nil:
		done(t, err)
	case c.isBridge(): // It sends again what it has no answer to.
		c.perform(t, laneKey{destination: m.Destination}, work{message: m, done: done, abandon: c.peer.Done()})
	default:
		c.perform(t, laneKey{destination: m.Destination}, work{message: m, done: done})
	}
}

// accept returns the message as the plugins want it, if the sender has the right to send that.
func (c *Connection) accept(t *queue.Turn, m *message.Message) (_ *message.Message, err error) {
	r := c.broker.rules.Load()
	if r.adjusts {
		if m, err = c.adjusted(t, r, m); err != nil {
			return nil, err
		}
	}
	if r.Plugins.Logging.Producers {
		c.broker.log.Info("received a message", "id", m.ID, "destination", m.Destination, "bytes", len(m.Wire))
	}
	if m.Destination.IsComposite() {
		_, err = c.writable(m.Destination)
		return m, err
	}
	return m, c.mayWrite(m.Destination)
}

func (c *Connection) adjusted(t *queue.Turn, r *rules, m *message.Message) (*message.Message, error) {
	header := r.adjust(m.Header, t.Now())
	// Any client can claim to be a bridge, so only one that administers the destination may name another sender.
	if r.Security.PopulateUserID && (!c.isBridge() || header.UserID == "" || !c.broker.allows(c.principal, security.Admin, header.Destination)) {
		if header.UserID = c.info.User; c.claimed != "" && r.Security.UserIDIsClaimed {
			header.UserID = c.claimed
		}
	}
	if header == m.Header {
		return m, nil
	}
	return m.Revise(header, m.Properties())
}

// SendNumbered is Send outside a transaction, for a client whose own id for the message is that of a producer and a
// sequence number. The store recognises the message by it if the same login sends it again, on whichever connection.
func (c *Connection) SendNumbered(t *queue.Turn, m *message.Message, id message.ID, done Done) {
	if !m.Persistent || c.broker.rules.Load().isService(m.Destination) {
		c.Send(t, m, info.Transaction{}, done)
		return
	}
	c.throttleSend(t, m)
	m, err := c.accept(t, m)
	if err != nil {
		done(t, err)
		return
	}
	id.Producer.Connection = c.user() + "\x00" + id.Producer.Connection
	send := func(ch *change, m *message.Message) error { return ch.sendAs(m, id) }
	c.perform(t, laneKey{destination: m.Destination}, work{message: m, send: send, done: done})
}

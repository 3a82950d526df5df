package broker

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/core/arrival"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

// SendOptions say how a message is sent. The zero value is a plain send.
type SendOptions struct {
	// Transaction, unless it is zero, holds the message until its commit. The other options then do not apply.
	Transaction info.Transaction
	// Resent is for a client that sends the message again unless it is answered. If a limit still holds the message up
	// when the connection ends, it is given up.
	Resent bool
	// ClientID, unless it is zero, is the client's own id for the message: that of a producer, and a sequence number.
	// The store recognises the message by it if the same login sends it again, on whichever connection.
	ClientID message.ID
	// With, unless it is nil, adds more to the message's batch.
	With Build
	// more has the versions of the message that other members of its composite name get.
	more []*message.Message
	// producer is nil unless that has been announced.
	producer *flow.Counts
}

// Send takes a message from the client. A persistent one is confirmed once it is durable, or once the consumers of its
// queues have acknowledged it. Send may pause while too much of what the connection has sent is still waiting.
func (c *Connection) Send(t *queue.Turn, m *message.Message, options SendOptions, done commit.Done) {
	options.producer = c.NoteSend(m)
	c.broker.Log.KeepPace(t, &c.Pipeline, c.Peer)
	transacted := !options.Transaction.IsZero()
	if transacted {
		// Blocked sends must not pause a transaction, whose acknowledgements may be what they wait for.
		c.broker.Quota.AwaitDisk(t, c.Peer.Done())
	} else {
		c.Blocked.Throttle(t, m)
	}
	m, err := c.Accept(t, m)
	if err == nil && c.broker.IsService(m.Destination) {
		c.request(t, m, done)
		return
	}
	if err == nil {
		m, options.more, err = c.Intercept(t, m)
	}
	switch {
	case transacted:
		done(t, c.Transactions.AddSend(t, options.Transaction, m, options.more, err))
	case err != nil:
		done(t, err)
	default:
		c.sendOrBlock(t, m, options, done)
	}
}

// Accept returns a message as the plugins want it, if the client has the right to send that.
func (c *Connection) Accept(t *queue.Turn, m *message.Message) (_ *message.Message, err error) {
	b := c.broker
	if rules := b.Rules(); rules.Adjusts {
		sender := policy.Sender{Principal: c.principal, User: c.Info.User, Claimed: c.claimed, IsBridge: c.IsBridge()}
		if m, err = rules.Accept(m, sender, t.Now()); err != nil {
			return nil, err
		}
	}
	if b.IsObserved(Received, nil) {
		b.Emit(t, Event{Kind: Received, Where: m.Destination, Message: m, Connection: c})
	}
	return m, c.CheckWrite(m.Destination)
}

// Intercept returns what the send hook and the message rules make of an accepted message. It may block.
func (c *Connection) Intercept(t *queue.Turn, m *message.Message) (first *message.Message, more []*message.Message, err error) {
	interceptor := c.broker.Rules().Interceptor
	if interceptor == nil {
		return m, nil, nil
	}
	if interceptor.Hook != nil {
		t.Finish()
	}
	sender := intercept.Sender{Principal: c.principal, ConnectionID: c.Info.ID, ClientID: c.Info.ClientID, Address: c.Info.Address}
	first, more, err = interceptor.Apply(sender, m, t.Now())
	if errors.Is(err, security.ErrDenied) {
		err = c.Record("send", m.Destination.String(), err)
	}
	return first, more, err
}

// sendOrBlock commits a send, or leaves it to wait for a limit. The caller goes on reading either way.
func (c *Connection) sendOrBlock(t *queue.Turn, m *message.Message, options SendOptions, done commit.Done) {
	key := flow.Key{Destination: m.Destination}
	var err error
	if !c.Blocked.Has(key) {
		if err = c.commitSend(t, m, options, done); err == nil {
			return
		}
	}
	c.Blocked.Defer(t, key, c.blockedSend(m, options, done), err)
}

func (c *Connection) blockedSend(m *message.Message, options SendOptions, done commit.Done) flow.Request {
	return flow.Request{
		Message: m, Done: done, Resent: options.Resent || c.IsBridge(), Producer: options.producer,
		Attempt: func(t *queue.Turn, m *message.Message) error { return c.commitSend(t, m, options, done) },
	}
}

func (c *Connection) commitSend(t *queue.Turn, m *message.Message, options SendOptions, done commit.Done) error {
	origin := store.OriginOf(m.ID)
	switch {
	case c.IsBridge() && c.Blocked.HasEnded():
		return failure.ErrAbandoned // It must not pass an earlier send that was given up.
	case c.IsBridge():
		origin = arrival.ID(m, c.User())
	case m.Persistent && options.ClientID != message.ID{}:
		origin = store.ScopedOrigin(options.ClientID, c.User())
	}
	if err := c.broker.Features.Limiter.AdmitSends(c.principal, m, 1); err != nil {
		return err
	}
	return c.broker.Commit(t, &c.Pipeline, done, func(batch *Batch) error {
		batch.Sender, batch.Concurrent = c, true
		if c.IsBridge() {
			c.arrivals.Keep(batch.Batch)
		}
		if err := batch.SendAll(m, options.more, origin); err != nil || options.With == nil {
			return err
		}
		return options.With(batch)
	})
}

// SubmitWhenRoom commits the batch of a transaction, once its limits allow. It is given up if the connection ends first.
func (c *Connection) SubmitWhenRoom(t *queue.Turn, id info.Transaction, done commit.Done, build Build) {
	c.broker.Quota.AwaitDisk(t, c.Peer.Done())
	attempt := func(t *queue.Turn, _ *message.Message) error { return c.broker.Commit(t, &c.Pipeline, done, build) }
	if err := attempt(t, nil); err != nil {
		c.Blocked.Defer(t, flow.Key{Transaction: id}, flow.Request{Attempt: attempt, Done: done, Resent: true}, err)
	}
}

func (c *Connection) reportLimit(t *queue.Turn, l *quota.Limit, m *message.Message) {
	c.broker.Logger.Warn("a limit holds up senders", "limit", l.Name(), "bytes", l.Bytes, "destination", l.Destination, "client", c.Info.Address)
	c.broker.Emit(t, Event{Kind: LimitReached, Where: l.Destination, Policy: l.Policy, Limit: l, Message: m})
}

// request carries out a request to a Service at once, even in a transaction. It may block.
func (c *Connection) request(t *queue.Turn, m *message.Message, done commit.Done) {
	t.Finish()
	var err error
	if !m.ReplyTo.IsZero() {
		err = c.CheckWrite(m.ReplyTo)
	}
	if service := c.broker.serviceOf(m.Destination); err == nil && service != nil {
		err = service.Serve(t, c, m)
	}
	if err != nil {
		done(t, err)
	} else {
		c.Sync(t, done)
	}
}

// Reply sends a Service's non-persistent answer to the client's request.
func (c *Connection) Reply(t *queue.Turn, reply *message.Message) error {
	c.Blocked.Throttle(t, reply)
	defer t.Finish()
	return c.broker.Commit(t, &c.Pipeline, nil, func(batch *Batch) error {
		batch.Sender = c
		return batch.Route(reply, store.Origin{})
	})
}

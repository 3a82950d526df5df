package mqtt

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// receipt is a message of QoS 2 that the client has sent, and not yet released.
type receipt struct {
	// note is nil unless the session is durable.
	note *session.Note
	// taken is set once the broker has the message. Until then, repeats and released say what has come for it since.
	taken, released bool
	repeats         int
}

// answers gives the packet that answers a PUBLISH of each QoS.
var answers = [...]wire.Type{wire.AtLeastOnce: wire.TypePubAck, wire.ExactlyOnce: wire.TypePubRec}

func (l *link) publish(p *wire.Publish) error {
	t, answer := &l.turn, wire.Ack{Type: answers[p.QoS], ID: p.ID}
	if err := l.expand(p); err != nil {
		return err
	}
	if p.QoS == wire.ExactlyOnce && l.isRepeat(p.ID) {
		return nil
	}
	if l.withholds(p) {
		l.withhold(p, answer)
		return nil
	}
	switch m, err := l.compose(p, l.packet); {
	case err != nil:
		l.confirm(t, answer, err)
	case p.QoS == wire.AtMostOnce:
		l.connection.Send(t, m, broker.SendOptions{}, l.sentUnconfirmed)
	case p.QoS == wire.AtLeastOnce:
		id := p.ID
		l.connection.Send(t, m, broker.SendOptions{}, func(t *queue.Turn, err error) { l.confirm(t, wire.Ack{Type: wire.TypePubAck, ID: id}, err) })
	default:
		l.receive(m, answer)
	}
	return nil
}

// expand learns a topic alias, or replaces it with its topic.
func (l *link) expand(p *wire.Publish) error {
	if _, has := p.Properties.Get(wire.SubscriptionID); has {
		return wire.Errorf(wire.ProtocolError, "a client's PUBLISH may not have a subscription identifier")
	}
	switch alias, has := p.Properties.Get(wire.TopicAlias); {
	case !has:
	case alias.Number == 0 || alias.Number > maxAliases:
		return wire.Errorf(wire.InvalidAlias, "a topic alias must be from 1 to %d", maxAliases)
	case p.Topic != "":
		put(&l.aliases, uint16(alias.Number), p.Topic)
	default:
		if p.Topic = l.aliases[uint16(alias.Number)]; p.Topic == "" {
			return wire.Errorf(wire.ProtocolError, "the topic alias %d has not been given a topic", alias.Number)
		}
	}
	return nil
}

// withholds reports whether a message is for a topic that is reserved to the server.
func (l *link) withholds(p *wire.Publish) bool {
	return isReserved(p.Topic) && !l.options.PublishDollarTopics
}

func errReserved(p *wire.Publish) error {
	return wire.Errorf(wire.NotAuthorized, "%.100q starts with $, and transport.publishDollarTopics is not set", p.Topic)
}

// withhold drops such a message. ActiveMQ acknowledges it, which clients rely on that have no way to be told otherwise.
func (l *link) withhold(p *wire.Publish, answer wire.Ack) {
	err := errReserved(p)
	if l.version == wire.V5 {
		l.confirm(&l.turn, answer, err)
		return
	}
	l.warnOnce("dropped an MQTT client's message", err)
	l.confirm(&l.turn, answer, nil)
}

// confirm tells the outcome of a send. Before version 5, the only way to refuse a message is to end the connection.
func (l *link) confirm(t *queue.Turn, answer wire.Ack, err error) {
	switch {
	case err == nil && answer.Type != 0:
		l.pushAck(t, answer.Type, answer.ID)
	case err == nil:
	case l.version < wire.V5:
		l.Close(err)
	case answer.Type != 0:
		l.push(t, &wire.Ack{Type: answer.Type, ID: answer.ID, Reason: reasonFor(err), Properties: l.explain(err)})
	default:
		l.warnOnce("refused an MQTT client's message", err)
	}
}

// warnOnce logs the first loss of a connection that the client cannot be told of.
func (l *link) warnOnce(event string, cause error) {
	if !l.warned.Swap(true) {
		l.log.Warn(event, "client", l.Address(), "clientId", l.clientID, "reason", cause)
	}
}

// isRepeat reports whether a message of QoS 2 has come before, and then answers it again.
func (l *link) isRepeat(id uint16) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.received[id]
	switch {
	case r == nil:
	case r.taken:
		l.pushAck(&l.turn, wire.TypePubRec, id)
	default:
		const mostAnswers = 8
		r.repeats = min(r.repeats+1, mostAnswers)
	}
	return r != nil
}

// receive sends a message of QoS 2 on at once, and remembers its identifier until the client releases it.
func (l *link) receive(m *message.Message, answer wire.Ack) {
	r := new(receipt)
	if l.durable {
		r.note = new(session.Note)
	}
	l.mu.Lock()
	put(&l.received, answer.ID, r)
	l.mu.Unlock()
	done := l.locked(func(t *queue.Turn, err error) {
		r.taken = true
		if err != nil {
			delete(l.received, answer.ID)
		}
		for range 1 + r.repeats {
			l.confirm(t, answer, err)
		}
		if r.released {
			l.release(t, answer.ID)
		}
	})
	if l.durable {
		note := l.session.WithNote(l.connection.Connection, r.note, noteOf(&wire.Ack{Type: wire.TypePubRec, ID: answer.ID}))
		l.connection.Send(&l.turn, m, broker.SendOptions{Resent: true, With: note}, done)
	} else {
		l.connection.Send(&l.turn, m, broker.SendOptions{}, done)
	}
}

// release answers a PUBREL. The client may then use the identifier for another message, so it must be forgotten for good.
func (l *link) release(t *queue.Turn, id uint16) {
	r := l.received[id]
	if r != nil && !r.taken {
		r.released = true
		return
	}
	answer := &wire.Ack{Type: wire.TypePubComp, ID: id}
	var amendment session.Amendment
	delete(l.received, id)
	if r == nil {
		answer.Reason = wire.UnknownPacketID
	} else {
		amendment.Remove = r.note
	}
	if l.durable {
		l.session.Amend(t, l.connection.Connection, amendment, l.whenStored(func(t *queue.Turn) { l.push(t, answer) }))
	} else {
		l.push(t, answer)
	}
}

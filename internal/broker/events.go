package broker

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// The advisories in this file are about single messages and limits. They are called with no lock held.
// The misspellings of "original" are ActiveMQ's.

// adviseMessage publishes an advisory that carries a message which was in the destination where.
func (b *Broker) adviseMessage(t *queue.Turn, topic string, where destination.Name, m *message.Message, more ...message.Entry) {
	if isAdvisory(where) {
		return
	}
	withBody := b.rules.Load().policy(where).Advise.WithBody
	subject := func() (*message.Message, error) {
		if withBody {
			return redirect(m, where)
		}
		body, _ := m.Body() // Only its kind is wanted, which is known even if it cannot be read.
		return m.Format.Compose(message.Content{Header: headerIn(m, where), Properties: m.Properties(),
			Body: message.Body{Kind: body.Kind, Withheld: true}})
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.advise(t, nil, topic, subject, func() message.Map {
		return append(message.Map{{Name: "orignalMessageId", Value: m.ID.String()}, {Name: "orignalDestination", Value: where.String()}}, more...)
	})
}

func (b *Broker) adviseArrival(t *queue.Turn, where destination.Name, m *message.Message, wanted Advise, unheard bool) {
	if wanted.Delivered {
		b.adviseMessage(t, "MessageDelivered."+about(where, true), where, m)
	}
	if wanted.NoConsumers && unheard && !m.Persistent {
		name := advisoryName("NoConsumer." + about(where, false))
		b.mu.RLock()
		defer b.mu.RUnlock()
		b.publishAdvisory(t, nil, name, func() (*message.Message, error) {
			header := m.Header
			header.Destination = name
			return m.Revise(header, m.Properties())
		})
	}
}

func (b *Broker) adviseDispatched(t *queue.Turn, where destination.Name, dispatch queue.Dispatch, c *Consumer) {
	if b.rules.Load().policy(where).Advise.Dispatched {
		b.adviseMessage(t, "MessageDispatched."+about(where, true), where, dispatch.Message,
			message.Entry{Name: "consumerId", Value: c.Info().ID.String()})
	}
}

// consumedAdvisory returns what to run once a claimed delivery is consumed, or nil. It may read from disk.
func (c *Consumer) consumedAdvisory(d *queue.Delivery) func(*queue.Turn) {
	bl := backlogOf(d)
	if !bl.policy.Load().Advise.Consumed || c.info.Browser {
		return nil
	}
	dispatch, err := d.Dispatch()
	if err != nil {
		return nil
	}
	where := bl.whereIs(dispatch)
	return func(t *queue.Turn) {
		bl.broker.adviseMessage(t, "MessageConsumed."+about(where, true), where, dispatch.Message)
	}
}

func (b *Broker) adviseDeath(t *queue.Turn, c *corpse, deadLettered bool) {
	m := c.dispatch.Message
	b.trace(b.rules.Load().Plugins.Logging.Internal, "a message died", "id", m.ID, "destination", c.where,
		"reason", discardNames[c.reason], "deadLettered", deadLettered)
	if c.reason == discardExpired {
		b.adviseMessage(t, "Expired."+about(c.where, false), c.where, m)
	}
	if s := c.backlog.subscriber; c.reason == discardEvicted && c.policy.Advise.Discarded {
		b.adviseMessage(t, "MessageDiscarded."+about(c.where, true), c.where, m,
			message.Entry{Name: "consumerId", Value: s.id}, message.Entry{Name: "discardedCount", Value: s.evictions.Add(1)})
	}
	if deadLettered {
		b.adviseMessage(t, "MessageDLQd."+about(c.where, true), c.where, m)
	}
}

func (b *Broker) adviseSlow(t *queue.Turn, c *Consumer, bl *backlog) {
	if !bl.policy.Load().Advise.SlowConsumers || isAdvisory(bl.describe()) {
		return
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.advise(t, nil, "SlowConsumer."+about(bl.describe(), true), c.info, func() message.Map {
		return message.Map{{Name: "consumerId", Value: c.info.ID.String()}}
	})
}

// adviseFull tells that a limit has held up a message, or a transaction if m is nil.
func (b *Broker) adviseFull(t *queue.Turn, l *limit, m *message.Message) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if l.policy.Advise.Full {
		b.advise(t, nil, "FULL."+about(l.destination, true), nil, func() message.Map {
			return message.Map{{Name: "usageName", Value: l.setting}, {Name: "usageCount", Value: l.used()}}
		})
	}
	if l.policy.Advise.FastProducers && m != nil {
		producer := info.Producer{ID: m.ID.Producer, Destination: m.Destination}
		b.advise(t, nil, "FastProducer."+about(l.destination, true), producer, func() message.Map {
			return message.Map{{Name: "producerId", Value: producer.ID.String()}}
		})
	}
}

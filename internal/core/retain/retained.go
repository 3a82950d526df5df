package retain

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// RetainProperty makes a message its topic's retained one, if it is true. An empty body leaves the topic none.
	RetainProperty = "ActiveMQ.Retain"
	// RetainedProperty takes its place in the copy that later subscribers get.
	RetainedProperty = "ActiveMQ.Retained"
)

// Retained returns a topic's retained message, or nil.
func Retained(t *queue.Turn, c *broker.Connection, topic destination.Name) (*message.Message, error) {
	topic = c.Broker().Rules().Canonical(topic)
	if err := c.Authorize(security.Read, topic); err != nil {
		return nil, err
	}
	if d := c.Broker().Lookup(topic); d != nil {
		if m := pastOf(d).getRetained(); m != nil && !m.ExpiredAt(t.Now()) {
			return m, nil
		}
	}
	return nil, nil
}

func (p *past) getRetained() *message.Message {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.retained
}

// setRetained needs p.mu. m may be nil.
func (p *past) setRetained(m *message.Message) {
	p.retainer.retainedBytes.Add(sizeOf(m) - sizeOf(p.retained))
	p.retained = m
}

func sizeOf(m *message.Message) int64 {
	if m == nil {
		return 0
	}
	return m.Size()
}

// retainIfAsked makes the batch replace the retained message, if m asks for that.
func (p *past) retainIfAsked(batch *broker.Batch, m *message.Message) error {
	if !m.IsSet(RetainProperty) || p.topic.Name.Kind.IsTemporary() {
		return nil
	}
	body, err := m.Body()
	if err != nil {
		return err
	}
	if len(body.Bytes)+len(body.Map)+len(body.Stream) == 0 {
		p.replace(batch, nil)
		return nil
	}
	m, err = m.Revise(m.At(p.topic.Name), m.Properties().Without(RetainProperty).With(RetainedProperty, true))
	if err != nil {
		return err
	}
	err = p.checkRoom(batch, m)
	switch {
	case err == nil:
		p.replace(batch, m)
	case errors.Is(err, failure.ErrLimit) && batch.AtLimit == broker.Exceed:
		// A will cannot be refused, so it is only delivered. The message that it was to replace is out of date.
		batch.CountDiscard(discard.AtLimit)
		p.replace(batch, nil)
	default:
		return err
	}
	return nil
}

// checkRoom refuses a message where a send would wait, since no consumer frees the room of a retained one.
func (p *past) checkRoom(batch *broker.Batch, m *message.Message) error {
	r := p.retainer
	limit, growth := r.broker.Quota.Recovery.Limit(), m.Size()-sizeOf(p.getRetained())
	if limit > 0 && growth > 0 && r.retainedBytes.Load()+growth > limit {
		return failure.New(failure.ErrLimit, "cannot retain a message on %s: retained messages may take %d bytes, a quarter of memoryUsage",
			p.topic.Name, limit)
	}
	if growth > 0 {
		if err := batch.MeetQuotas(p.topic, m); err != nil {
			return err
		}
	}
	return batch.Meet(r.broker.Quota.StoreLimit(p.topic.Policy()), p.topic, m)
}

// replace makes m, which may be nil, the retained message. That happens as the batch is numbered, so that memory and
// the store agree on which message is the last.
func (p *past) replace(batch *broker.Batch, m *message.Message) {
	backlog, stored := p.retainer.backlog, batch.Batch
	index := 0
	if m != nil {
		index = stored.Store(backlog, m, store.Origin{})
	}
	stored.WhenNumbered(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		replaced, replacedKeys := p.retained, p.keys
		stored.Remove(backlog, replacedKeys...)
		p.setRetained(m)
		p.keys = nil
		if m != nil {
			p.keys = []store.Key{stored.Messages[index].Sequence}
		}
		stored.Finally(func(_ *queue.Turn, err error) {
			if err != nil {
				p.undoReplace(m, replaced, replacedKeys)
			}
		})
	})
}

func (p *past) undoReplace(refused, replaced *message.Message, replacedKeys []store.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.keys = append(p.keys, replacedKeys...)
	if p.retained == refused {
		p.setRetained(replaced)
	}
}

// dropRetained deletes the retained message if there is one and it is due.
func (p *past) dropRetained(why discard.Reason, isDue func(*message.Message) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retained == nil || !isDue(p.retained) {
		return
	}
	for _, key := range p.keys {
		p.retainer.backlog.Remove(queue.InStore, key)
	}
	p.setRetained(nil)
	p.keys = nil
	p.retainer.broker.Discards.Add(why, 1)
}

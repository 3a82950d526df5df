package broker

import (
	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core/flow"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Producer is a sender that has been announced.
type Producer struct {
	info.Producer
	flow.Counts
}

// NoteSend counts a message, and returns the counts of its producer, or nil. All that a bridge brings counts for its own.
func (c *Connection) NoteSend(m *message.Message) *flow.Counts {
	p := c.lastProducer
	if p == nil || p.ID != m.ID.Producer && !c.IsBridge() {
		if p = c.Producers[m.ID.Producer]; p == nil {
			return nil
		}
		c.lastProducer = p
	}
	p.NoteSend()
	return &p.Counts
}

// AddProducer announces a producer, and makes its destination. Sending needs none.
func (c *Connection) AddProducer(t *queue.Turn, producer info.Producer) (err error) {
	b := c.broker
	var members []destination.Name
	if !producer.Destination.IsZero() {
		producer.Destination = b.Rules().Canonical(producer.Destination)
		if members, err = producer.Destination.Members(); err != nil {
			return err
		}
		if err := c.CheckWrite(producer.Destination); err != nil {
			return err
		}
	}
	r := b.Lock()
	defer r.Unlock()
	if _, known := c.Producers[producer.ID]; known {
		return nil
	}
	if err := c.allowance.ForProducer(len(c.Producers)); err != nil {
		return err
	}
	if err := b.Quota.RoomInConnection("producer", len(c.Producers), producerBytes(producer)); err != nil {
		return err
	}
	for _, name := range members {
		if b.IsService(name) {
			continue
		}
		if _, err := r.Ensure(t, name, c); err != nil {
			return err
		}
	}
	for _, name := range members {
		r.producerCounts[name.Clone()]++
	}
	c.lastProducer = &Producer{Producer: producer}
	compact.Store(&c.Producers, producer.ID, c.lastProducer)
	b.Quota.Objects.Add(producerBytes(producer))
	r.emit(t, Event{Kind: ProducerOpened, Producer: producer})
	return nil
}

// RemoveProducer undoes AddProducer.
func (c *Connection) RemoveProducer(t *queue.Turn, id message.ClientID) {
	r := c.broker.Lock()
	defer r.Unlock()
	r.removeProducer(t, c, id)
}

func (r *Registry) removeProducer(t *queue.Turn, c *Connection, id message.ClientID) {
	producer, known := c.Producers[id]
	if !known {
		return
	}
	delete(c.Producers, id)
	r.broker.Quota.Objects.Add(-producerBytes(producer.Producer))
	members, _ := producer.Destination.Members() // An anonymous producer has none.
	for _, name := range members {
		r.producerCounts[name]--
		if r.producerCounts[name] == 0 {
			delete(r.producerCounts, name)
		}
	}
	r.emit(t, Event{Kind: ProducerClosed, Producer: producer.Producer})
}

func producerBytes(p info.Producer) int64 {
	return quota.ProducerBytes + quota.NameBytes(p.Destination) + int64(len(p.ID.Connection))
}

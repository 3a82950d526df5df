package broker

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// AddProducer announces a producer, and makes its destination. Sending needs none.
func (c *Connection) AddProducer(t *queue.Turn, producer info.Producer) error {
	b := c.broker
	var members []destination.Name
	if !producer.Destination.IsZero() {
		var err error
		producer.Destination = b.rules.Load().canonical(producer.Destination)
		if members, err = c.writable(producer.Destination); err != nil {
			return err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := c.producers[producer.ID]; known {
		return nil
	}
	if len(c.producers) >= maxPerConnection {
		return fail(ErrLimit, "a connection may have at most %d producers", maxPerConnection)
	}
	if err := c.roomForOwn("a producer", len(c.producers), bytesOfProducer(producer)); err != nil {
		return err
	}
	for _, name := range members {
		if b.rules.Load().isService(name) {
			continue
		}
		if _, err := b.ensure(t, name, c); err != nil {
			return err
		}
	}
	for _, name := range members {
		b.producerCounts[name.Clone()]++
	}
	c.producers[producer.ID] = producer
	b.accounts.objects.Add(bytesOfProducer(producer))
	b.trace(b.rules.Load().Plugins.Logging.Producers, "added a producer", "producer", producer)
	b.announceProducer(t, nil, producer, producer)
	return nil
}

// RemoveProducer undoes AddProducer.
func (c *Connection) RemoveProducer(t *queue.Turn, id message.ClientID) {
	c.broker.mu.Lock()
	defer c.broker.mu.Unlock()
	c.removeProducer(t, id)
}

func (c *Connection) removeProducer(t *queue.Turn, id message.ClientID) {
	b := c.broker
	producer, known := c.producers[id]
	if !known {
		return
	}
	delete(c.producers, id)
	b.accounts.objects.Add(-bytesOfProducer(producer))
	members, _ := producer.Destination.Members() // An anonymous producer has none.
	for _, name := range members {
		if b.producerCounts[name]--; b.producerCounts[name] == 0 {
			delete(b.producerCounts, name)
		}
	}
	b.trace(b.rules.Load().Plugins.Logging.Producers, "removed a producer", "producer", producer)
	b.announceProducer(t, nil, producer, info.ProducerClosed(id))
}

// writable returns the members of a name, if the connection may send to them all.
func (c *Connection) writable(names destination.Name) ([]destination.Name, error) {
	members, err := names.Members()
	for _, name := range members {
		if err == nil {
			err = c.mayWrite(name)
		}
	}
	return members, err
}

func (c *Connection) mayWrite(name destination.Name) error {
	if isAdvisory(name) {
		return fail(security.ErrDenied, "Only the broker may publish advisories: %s", name)
	}
	return c.authorize(security.Write, name)
}

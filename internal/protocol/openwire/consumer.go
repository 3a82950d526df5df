package openwire

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// consumer is the link's end of a broker.Consumer.
type consumer struct {
	link        *link
	id          message.ClientID
	destination destination.Name

	// These belong to the reader.
	core  *broker.Consumer
	pulls bool
}

// Deliver implements queue.Sink.
func (c *consumer) Deliver(t *queue.Turn, dispatch queue.Dispatch) {
	c.link.outbox.Carry(t, output{consumer: c, dispatch: dispatch}, dispatch.Message.Wire, false)
}

// Drained implements queue.Sink.
func (c *consumer) Drained(t *queue.Turn) {
	c.link.outbox.Push(t, output{consumer: c, dispatch: queue.Dispatch{Destination: c.destination}}, replyBytes)
}

// Congested implements queue.Sink.
func (c *consumer) Congested() bool { return c.link.outbox.Congested() }

func (l *link) addConsumer(connection *core.Connection, command *wire.ConsumerInfo) (err error) {
	if err := l.owns(command.ID); err != nil || l.consumers[command.ID] != nil {
		return err
	}
	if command.Filtered {
		return fmt.Errorf("%w: a consumer may not have the filter of a network bridge", wire.ErrMalformed)
	}
	c := &consumer{link: l, id: command.ID, destination: command.Destination}
	command.TracksTemporaries, command.ClientAcknowledges = true, true
	if c.core, err = connection.Subscribe(&l.turn, command.Consumer, c); err != nil {
		return err
	}
	l.consumers[c.id] = c
	// A policy has turned it into a consumer that pulls, which the client has to be told.
	c.pulls = c.core.Info().Prefetch == 0
	if c.pulls && command.Prefetch > 0 {
		l.push(&l.turn, &wire.ConsumerControl{Destination: c.destination, Consumer: c.id})
	}
	return nil
}

func (l *link) removeConsumer(id message.ClientID, seen queue.Delivered) {
	if c := l.consumers[id]; c != nil {
		c.core.Close(&l.turn, seen)
		delete(l.consumers, id)
	}
}

func (c *consumer) setPrefetch(t *queue.Turn, prefetch int32) {
	c.pulls = c.core.SetPrefetch(t, prefetch) == 0
}

func (l *link) pull(command *wire.MessagePull) {
	c := l.consumers[command.Consumer]
	if c == nil || !c.pulls {
		return
	}
	const longestMillis = 1 << 40
	wait := time.Duration(min(max(command.TimeoutMillis, 0), longestMillis)) * time.Millisecond
	if command.TimeoutMillis == 0 {
		wait = queue.Forever
	}
	c.core.Grant(&l.turn, 1, wait)
}

// acknowledge carries out an ack. The broker's sequence number, which clients send back, identifies each message.
func (l *link) acknowledge(connection *core.Connection, ack *wire.MessageAck) error {
	t, c := &l.turn, l.consumers[ack.Consumer]
	if c == nil {
		if ack.Kind == wire.AckStandard || ack.Kind == wire.AckIndividual {
			connection.Doom(ack.Transaction, errors.New("it acknowledged messages for a consumer that is closed"))
		}
		return nil
	}
	named := queue.Range{
		First: queue.Tag{Sequence: uint64(ack.First.BrokerSequence), Check: ack.First.Sequence},
		Last:  queue.Tag{Sequence: uint64(ack.Last.BrokerSequence), Check: ack.Last.Sequence, Destination: ack.Destination},
		Count: int(max(ack.Count, 0)),
		// Client 5.11 names no first of its expired messages, though older ones may still be unacknowledged.
		Trailing: ack.Kind == wire.AckExpired,
	}
	switch ack.Kind {
	case wire.AckStandard:
		return c.core.Acknowledge(t, named, ack.Transaction)
	case wire.AckIndividual:
		return c.core.Acknowledge(t, queue.One(named.Last), ack.Transaction)
	case wire.AckDelivered:
		c.core.MarkDelivered(t, named.Last)
	case wire.AckPoison:
		c.core.Reject(t, named, strings.Clone(ack.PoisonCause.Error()))
	case wire.AckExpired:
		c.core.Expire(t, named)
	case wire.AckRedelivered: // The client redelivers from its own buffer, so nothing changes here.
	default:
		return fmt.Errorf("%w: a client may not send an ack of type %d", wire.ErrMalformed, ack.Kind)
	}
	return nil
}

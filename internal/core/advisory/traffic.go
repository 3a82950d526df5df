package advisory

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// Wants implements broker.TrafficObserver.
func (*Observer) Wants(kind broker.EventKind, rules *policy.Rules, p *policy.Policy) bool {
	switch advise := p.Advise; kind {
	case broker.Enqueued:
		return advise.Delivered || advise.NoConsumers
	case broker.Dispatched:
		return advise.Dispatched
	case broker.Consumed:
		return advise.Consumed
	case broker.SlowConsumer:
		// A wildcard's own policy need not be that of the destinations which it reads.
		return slices.ContainsFunc(rules.AllPolicies(), func(p *policy.Policy) bool { return p.Advise.SlowConsumers })
	case broker.LimitReached:
		return advise.Full || advise.FastProducers
	default:
		return kind == broker.Died || kind == broker.ForwardFailed || kind == broker.AdvisoryForwarded
	}
}

// report publishes what has happened to a message, or to its sender or consumer.
func (p publisher) report(e broker.Event) {
	if e.Where.IsAdvisory() {
		return
	}
	switch e.Kind {
	case broker.Enqueued:
		p.reportArrival(e)
	case broker.Dispatched:
		p.adviseMessage("MessageDispatched."+about(e.Where), e, consumerID(e)...)
	case broker.Consumed:
		p.adviseMessage("MessageConsumed."+about(e.Where), e)
	case broker.Died:
		p.reportDeath(e)
	case broker.SlowConsumer:
		p.reportSlow(e)
	case broker.LimitReached:
		p.reportLimit(e)
	case broker.AdvisoryForwarded:
		topic := strings.TrimPrefix(e.Message.Destination.Path, destination.AdvisoryPrefix)
		p.publish(topic, func(destination.Name) (*message.Message, error) { return e.Message, nil })
	case broker.ForwardFailed:
		p.advise(bridgeTopic+".ForwardFailure", e.Message, func() message.Map { return message.Map{{Name: "cause", Value: e.Err.Error()}} })
	}
}

// reportSlow tells of a slow consumer under the name of its queue, or of each destination that its names stand for.
func (p publisher) reportSlow(e broker.Event) {
	c, names := e.Consumer, e.Where
	if c.Subscription != nil {
		names = c.Subscription.Topics
	}
	for _, d := range p.registry.Matching(names) {
		isRead := c.Subscription == nil && c.Connection.MayRead(d.Name) || c.Subscription != nil && c.Subscription.Bound.Has(d)
		if isRead && d.Policy().Advise.SlowConsumers && !d.Name.IsAdvisory() {
			p.advise("SlowConsumer."+about(d.Name), c.Info(), func() message.Map { return consumerID(e) })
		}
	}
}

func consumerID(e broker.Event) message.Map {
	return message.Map{{Name: "consumerId", Value: e.Consumer.Info().ID.String()}}
}

func (p publisher) reportArrival(e broker.Event) {
	m := e.Message
	if e.Policy.Advise.Delivered {
		p.adviseMessage("MessageDelivered."+about(e.Where), e)
	}
	if e.Policy.Advise.NoConsumers && e.NoConsumers && !m.Persistent {
		p.publish("NoConsumer."+aboutAny(e.Where), func(topic destination.Name) (*message.Message, error) {
			header := m.Header
			header.Destination = topic
			return m.Revise(header, m.Properties())
		})
	}
}

func (p publisher) reportDeath(e broker.Event) {
	if e.Reason == discard.Expired {
		p.adviseMessage("Expired."+aboutAny(e.Where), e)
	}
	if s := e.Subscription; e.Reason == discard.Evicted && e.Policy.Advise.Discarded {
		p.adviseMessage("MessageDiscarded."+about(e.Where), e,
			message.Entry{Name: "consumerId", Value: s.FirstConsumer}, message.Entry{Name: "discardedCount", Value: s.Evictions.Add(1)})
	}
	if e.DeadLettered {
		p.adviseMessage("MessageDLQd."+about(e.Where), e)
	}
}

func (p publisher) reportLimit(e broker.Event) {
	if e.Policy.Advise.Full {
		p.advise("FULL."+about(e.Where), nil, func() message.Map {
			return message.Map{{Name: "usageName", Value: e.Limit.Setting}, {Name: "usageCount", Value: e.Limit.Used()}}
		})
	}
	if e.Policy.Advise.FastProducers && e.Message != nil {
		producer := info.Producer{ID: e.Message.ID.Producer, Destination: e.Message.Destination}
		p.advise("FastProducer."+about(e.Where), producer, func() message.Map {
			return message.Map{{Name: "producerId", Value: producer.ID.String()}}
		})
	}
}

// adviseMessage publishes an advisory that carries the event's message. The misspellings of "original" are ActiveMQ's.
func (p publisher) adviseMessage(topic string, e broker.Event, more ...message.Entry) {
	p.publish(topic, func(name destination.Name) (*message.Message, error) {
		subject, err := shown(e.Message, e.Where, e.Policy.Advise.WithBody)
		if err != nil {
			return nil, err
		}
		properties := message.Map{{Name: "orignalMessageId", Value: e.Message.ID.String()}, {Name: "orignalDestination", Value: e.Where.String()}}
		return p.compose(name, subject, append(properties, more...))
	})
}

// shown returns a message as an advisory carries it.
func shown(m *message.Message, where destination.Name, withBody bool) (*message.Message, error) {
	if withBody {
		return m.Redirect(where)
	}
	body, _ := m.Body() // Only its kind is wanted, which is known even if it cannot be read.
	return m.Format.Compose(message.Content{
		Header: m.At(where), Properties: m.Properties(), Body: message.Body{Kind: body.Kind, Withheld: true},
	})
}

package advisory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// announce publishes that something has come or gone.
func (p publisher) announce(e broker.Event) {
	switch e.Kind {
	case broker.ConnectionOpened:
		p.advise(connectionTopic, e.Connection.Info, nil)
	case broker.ConnectionClosed:
		p.announceBridge(e.Connection, false)
		p.advise(connectionTopic, info.ConnectionClosed(e.Connection.Info.ID), nil)
	case broker.BridgeStarted:
		p.announceBridge(e.Connection, true)
	case broker.ProducerOpened:
		p.announceProducer(e.Producer, e.Producer)
	case broker.ProducerClosed:
		p.announceProducer(e.Producer, info.ProducerClosed(e.Producer.ID))
	case broker.ConsumerOpened:
		p.announceConsumer(e.Consumer.Info().Destination, e.Consumer.Info())
	case broker.ConsumerClosed:
		p.announceConsumer(e.Consumer.Info().Destination, info.ConsumerClosed(e.Consumer.Info().ID))
	case broker.ConsumerRerouted:
		// The old id ends only after the new one has begun, so that the brokers beyond see no gap in the demand.
		p.announceConsumer(e.Consumer.Info().Destination, e.Consumer.Info())
		p.announceConsumer(e.Consumer.Info().Destination, info.ConsumerClosed(e.FormerID))
	case broker.DestinationAdded, broker.DestinationMoved, broker.DestinationRemoved:
		p.announceDestination(e.Destination, e.Kind == broker.DestinationRemoved)
		p.announceVirtualQueue(e.Destination, e.Kind == broker.DestinationRemoved)
	case broker.SubscriptionAdded:
		p.only = e.Subscription
		p.replay()
	case broker.Unsubscribed:
		unsubscribed := info.Unsubscribed{ClientID: e.Subscription.Key.ClientID, Subscription: e.Subscription.Key.Name}
		if e.Connection != nil {
			unsubscribed.Connection = e.Connection.Info.ID
		}
		p.announceConsumer(e.Subscription.Topics, unsubscribed)
	}
}

// replay tells a new subscription of what exists already.
func (p publisher) replay() {
	wants := func(topic string) bool {
		return slices.ContainsFunc(p.only.Members, func(name destination.Name) bool {
			return strings.HasPrefix(name.Path, destination.AdvisoryPrefix+topic)
		})
	}
	for kind := destination.Queue; kind <= destination.TempTopic; kind++ {
		if wants(kindNames[kind]) {
			for _, d := range p.registry.Matching(destination.Name{Kind: kind, Path: ">"}) {
				p.announceDestination(d, false)
			}
		}
	}
	if wants(connectionTopic) || wants(producerTopics) {
		for c := range p.registry.Connections() {
			p.advise(connectionTopic, c.Info, nil)
			for _, producer := range c.Producers {
				p.announceProducer(producer.Producer, producer.Producer)
			}
		}
	}
	if wants(masterTopic) {
		// Only a master has subscribers, so each is told as it comes.
		p.advise(masterTopic, nil, nil)
	}
	if wants(bridgeTopic) {
		for c := range p.registry.Connections() {
			p.announceBridge(c, true)
		}
	}
	if wants(virtualTopics) {
		for _, d := range p.registry.Destinations() {
			p.announceVirtualQueue(d, false)
		}
	}
	if wants(consumerTopics) || wants(virtualTopics) {
		for _, c := range p.registry.Consumers() {
			p.announceConsumer(c.Info().Destination, c.Info())
		}
	}
}

func (p publisher) announceBridge(c *broker.Connection, started bool) {
	if c.Bridge == nil {
		return
	}
	p.advise(bridgeTopic, *c.Bridge, func() message.Map {
		properties := message.Map{{Name: "started", Value: started}}
		if started {
			properties = properties.With("createdByDuplex", c.Bridge.Accepted).With("remoteIp", c.Info.Address)
		}
		return properties
	})
}

func (p publisher) announceDestination(d *broker.Destination, removed bool) {
	subject := info.Destination{Name: d.Name, Removed: removed, Path: d.Path}
	if d.Owner != nil {
		subject.Connection = d.Owner.Info.ID
	}
	p.advise(kindNames[d.Name.Kind], subject, nil)
}

func (p publisher) announceProducer(producer info.Producer, subject any) {
	topic := producerTopics + "Anonymous"
	if !producer.Destination.IsZero() {
		topic = producerTopics + aboutAny(producer.Destination)
	} else if !p.broker.Rules().AnonymousProducerAdvisories {
		return
	}
	p.advise(topic, subject, func() message.Map {
		count := 0
		for _, d := range p.registry.Matching(producer.Destination) {
			count += p.registry.ProducerCount(d.Name)
		}
		return message.Map{{Name: "producerCount", Value: int32(count)}}
	})
}

func (p publisher) announceConsumer(names destination.Name, subject any) {
	if names.IsAdvisory() {
		return
	}
	p.announceVirtual(names, subject)
	p.advise(consumerTopics+aboutAny(names), subject, func() message.Map {
		count := 0
		for _, d := range p.registry.Matching(names) {
			count += d.Consumers()
		}
		// A browser reads a snapshot, but counts as a consumer of the queue.
		if consumer, ok := subject.(info.Consumer); ok && consumer.Browser {
			count++
		}
		return message.Map{{Name: "consumerCount", Value: int32(count)}}
	})
}

// announceVirtual tells bridges that a virtual topic or composite destination is wanted, because a consumer of what it
// feeds has come, or that this has ended. The consumer gets an id for each of them.
func (p publisher) announceVirtual(names destination.Name, subject any) {
	rules := p.broker.Rules()
	if !rules.VirtualDemand {
		return
	}
	for _, source := range rules.Sources(names) {
		topic := virtualTopics + aboutAny(source)
		rename := func(id message.ClientID) message.ClientID {
			id.Connection = fmt.Sprint(id.Connection, "-", source)
			return id
		}
		switch s := subject.(type) {
		case info.Consumer:
			p.advise(topic, info.Consumer{ID: rename(s.ID), Destination: source, Prefetch: s.Prefetch, Browser: s.Browser, Path: s.Path}, nil)
		case info.ConsumerClosed:
			p.advise(topic, info.ConsumerClosed(rename(message.ClientID(s))), nil)
		}
	}
}

// announceVirtualQueue counts a queue as a consumer of itself, for as long as it exists.
func (p publisher) announceVirtualQueue(d *broker.Destination, removed bool) {
	if d.Name.Kind != destination.Queue || !p.broker.Rules().VirtualDemandOfQueues {
		return
	}
	if id := d.Backlog.ConsumerID(); removed {
		p.announceVirtual(d.Name, info.ConsumerClosed(id))
	} else {
		p.announceVirtual(d.Name, info.Consumer{ID: id})
	}
}

// Durables describes the durable subscriptions for a bridge, as far as it may read the advisories about their consumers.
// One that is open is described by its consumer.
func Durables(bridge *broker.Connection) (all []info.Consumer) {
	r := bridge.Broker().RLock()
	defer r.RUnlock()
	open := map[*broker.Subscription]info.Consumer{}
	for _, consumer := range r.Consumers() {
		open[consumer.Subscription] = consumer.Info()
	}
	for s := range r.Durables() {
		if s.Key.ClientID != bridge.Info.ClientID && !bridge.MayRead(topicName(consumerTopics+aboutAny(s.Topics))) {
			continue
		}
		described, found := open[s]
		if !found {
			described = info.Consumer{ID: s.Backlog.ConsumerID(), Destination: s.Topics, Selector: s.Filter().Selector.String()}
		}
		described.ClientID, described.Subscription = s.Key.ClientID, s.Key.Name
		all = append(all, described)
	}
	return all
}

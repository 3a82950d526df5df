package broker

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// Advisory topics are not destinations. An advisory goes straight to the subscribers whose names match it, and without
// any it is not even made.
const (
	advisoryPrefix  = "ActiveMQ.Advisory."
	connectionTopic = "Connection"
	bridgeTopic     = "NetworkBridge"
	masterTopic     = "MasterBroker"
	consumerTopics  = "Consumer."
	producerTopics  = "Producer."
)

// kindNames has the last element of the advisory topic for each kind of destination.
var kindNames = [...]string{
	destination.Queue: "Queue", destination.Topic: "Topic", destination.TempQueue: "TempQueue", destination.TempTopic: "TempTopic",
}

func isAdvisory(name destination.Name) bool {
	return name.Kind == destination.Topic && strings.HasPrefix(name.Path, advisoryPrefix)
}

func announcesTemporaries(name destination.Name) bool {
	return name == advisoryName(kindNames[destination.TempQueue]) || name == advisoryName(kindNames[destination.TempTopic])
}

func advisoryName(topic string) destination.Name {
	return destination.Name{Kind: destination.Topic, Path: advisoryPrefix + topic}
}

// about returns the end of the name of an advisory topic about a destination, such as "Queue.orders".
// Only some advisories tell temporary destinations apart.
func about(name destination.Name, tellTemporary bool) string {
	kind := name.Kind
	if !tellTemporary && kind.IsTemporary() {
		kind -= destination.TempQueue - destination.Queue
	}
	return kindNames[kind] + "." + strings.ReplaceAll(name.Path, ",", "&sbquo;")
}

// listeners returns the subscribers of an advisory topic: all, or just only if that is not nil. The registry is locked.
func (b *Broker) listeners(only *subscriber, name destination.Name) []*subscriber {
	switch {
	case !b.rules.Load().Advisories:
		return nil
	case only == nil:
		return distinct(b.subscribers.Covering(name))
	case slices.ContainsFunc(only.members, func(member destination.Name) bool {
		return member == name || member.IsPattern() && member.Matches(name)
	}):
		return []*subscriber{only}
	default:
		return nil
	}
}

// advise publishes an advisory. properties, unless it is nil, is called only if somebody listens. The registry is locked.
func (b *Broker) advise(t *queue.Turn, only *subscriber, topic string, subject any, properties func() message.Map) {
	name := advisoryName(topic)
	b.publishAdvisory(t, only, name, func() (*message.Message, error) {
		content := message.Content{Header: message.Header{Destination: name, Type: "Advisory"}, Subject: subject}
		if properties != nil {
			content.Properties = properties()
		}
		if late, ok := subject.(func() (*message.Message, error)); ok {
			var err error
			if content.Subject, err = late(); err != nil {
				return nil, err
			}
		}
		content.Properties = append(content.Properties, message.Entry{Name: "originBrokerId", Value: b.id},
			message.Entry{Name: "originBrokerName", Value: b.Name()}, message.Entry{Name: "originBrokerURL", Value: b.URL()})
		return b.compose(t, content)
	})
}

func (b *Broker) publishAdvisory(t *queue.Turn, only *subscriber, name destination.Name, compose func() (*message.Message, error)) {
	listeners := b.listeners(only, name)
	if len(listeners) == 0 {
		return
	}
	m, err := panics.Catch("make an advisory", compose)
	if err != nil {
		b.log.Warn("cannot make an advisory", "topic", name, "error", err)
		return
	}
	ch := b.newChange(t, &b.advisories)
	ch.current, ch.lossy = ch.addParcel(m, message.ID{}), true
	_ = ch.putAll(nil, slices.DeleteFunc(listeners, func(s *subscriber) bool { // A lossy change without a topic cannot fail.
		return !s.filter.Selector.Matches(selector.Candidate{Message: m}) || !slices.Contains(s.members, name) && !s.mayRead(name)
	}))
	ch.commit(nil)
}

func (b *Broker) announceDestination(t *queue.Turn, only *subscriber, d *target, removed bool) {
	subject := info.Destination{Name: d.name, Removed: removed, Path: d.path}
	if d.owner != nil {
		subject.Connection = d.owner.info.ID
	}
	b.advise(t, only, kindNames[d.name.Kind], subject, nil)
	if only == nil {
		b.announceVirtualQueue(t, nil, d, removed)
	}
}

func (b *Broker) announceConsumer(t *queue.Turn, only *subscriber, names destination.Name, subject any) {
	if isAdvisory(names) {
		return
	}
	b.announceVirtual(t, only, names, subject)
	b.advise(t, only, consumerTopics+about(names, false), subject, func() message.Map {
		count := 0
		for _, d := range b.matching(names) {
			count += d.consumers()
		}
		// A browser has a queue of its own, but counts as a consumer of the one that it shows.
		if consumer, ok := subject.(info.Consumer); ok && consumer.Browser {
			count++
		}
		return message.Map{{Name: "consumerCount", Value: int32(count)}}
	})
}

func (b *Broker) announceProducer(t *queue.Turn, only *subscriber, producer info.Producer, subject any) {
	topic := producerTopics + "Anonymous"
	if !producer.Destination.IsZero() {
		topic = producerTopics + about(producer.Destination, false)
	} else if !b.rules.Load().AnonymousProducerAdvisories {
		return
	}
	b.advise(t, only, topic, subject, func() message.Map {
		count := 0
		for _, d := range b.matching(producer.Destination) {
			count += b.producerCounts[d.name]
		}
		return message.Map{{Name: "producerCount", Value: int32(count)}}
	})
}

// replayAdvisories tells a new subscriber of what exists already.
func (b *Broker) replayAdvisories(t *queue.Turn, s *subscriber) {
	names := func(topic string) bool {
		return slices.ContainsFunc(s.members, func(name destination.Name) bool { return strings.HasPrefix(name.Path, advisoryPrefix+topic) })
	}
	for kind := destination.Queue; kind <= destination.TempTopic; kind++ {
		if names(kindNames[kind]) {
			for _, d := range b.tree.Within(destination.Name{Kind: kind, Path: ">"}) {
				b.announceDestination(t, s, d, false)
			}
		}
	}
	if names(connectionTopic) || names(producerTopics) {
		for _, c := range b.connections {
			b.advise(t, s, connectionTopic, c.info, nil)
			for _, producer := range c.producers {
				b.announceProducer(t, s, producer, producer)
			}
		}
	}
	if names(masterTopic) {
		// Only a master has subscribers, so each is told as it comes.
		b.advise(t, s, masterTopic, nil, nil)
	}
	if names(bridgeTopic) {
		for _, c := range b.connections {
			c.announceBridge(t, s, true)
		}
	}
	if names(virtualTopics) {
		for _, d := range b.destinations {
			b.announceVirtualQueue(t, s, d, false)
		}
	}
	if names(consumerTopics) || names(virtualTopics) {
		for _, c := range b.allConsumers() {
			b.announceConsumer(t, s, c.info.Destination, c.info)
		}
	}
}

// Package advisory turns the broker's events into ActiveMQ's advisory messages.
//
// Advisory topics are not destinations. An advisory goes straight to the subscriptions whose names match its topic, and
// if there are none it is not even made.
package advisory

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// These topics, or beginnings of topics, follow destination.AdvisoryPrefix.
const (
	connectionTopic = "Connection"
	bridgeTopic     = "NetworkBridge"
	masterTopic     = "MasterBroker"
	consumerTopics  = "Consumer."
	producerTopics  = "Producer."
	virtualTopics   = "VirtualDestination.Consumer."
)

// kindNames has the word for each kind of destination in the names of advisory topics.
var kindNames = [...]string{
	destination.Queue: "Queue", destination.Topic: "Topic", destination.TempQueue: "TempQueue", destination.TempTopic: "TempTopic",
}

func topicName(topic string) destination.Name {
	return destination.Name{Kind: destination.Topic, Path: destination.AdvisoryPrefix + topic}
}

// about returns the end of the name of an advisory topic about a destination, such as "TempQueue.replies".
func about(name destination.Name) string {
	return kindNames[name.Kind] + "." + strings.ReplaceAll(name.Path, ",", "&sbquo;")
}

// aboutAny is for the advisories that do not tell temporary destinations from the others.
func aboutAny(name destination.Name) string { return strings.TrimPrefix(about(name), "Temp") }

// Observer implements broker.Observer.
type Observer struct {
	broker *broker.Broker
	// Advisories have pipelines of their own, so that they never wait for the disk. Those about changes do not wait for
	// those about traffic either: a client has to hear of a temporary destination before a message names it.
	changes, traffic commit.Pipeline
}

// New returns the observer of a broker.
func New(b *broker.Broker) *Observer { return &Observer{broker: b} }

// Observe implements broker.Observer.
func (o *Observer) Observe(t *queue.Turn, e broker.Event) {
	if !o.broker.Rules().Advisories || e.Registry != nil && !e.Registry.HasCoveringSubscriptions() {
		return
	}
	if e.Registry != nil {
		publisher{Observer: o, turn: t, registry: e.Registry, pipeline: &o.changes}.announce(e)
		return
	}
	r := o.broker.RLock()
	defer r.RUnlock()
	publisher{Observer: o, turn: t, registry: r, pipeline: &o.traffic}.report(e)
}

// publisher publishes advisories while the registry is locked.
type publisher struct {
	*Observer
	turn     *queue.Turn
	registry *broker.Registry
	pipeline *commit.Pipeline
	// only, unless it is nil, is a new subscription that is being told of what exists already.
	only *broker.Subscription
}

// listeners returns the subscriptions that get an advisory topic.
func (p publisher) listeners(topic destination.Name) []*broker.Subscription {
	if p.only == nil {
		return p.registry.SubscriptionsCovering(topic)
	}
	if slices.ContainsFunc(p.only.Members, func(name destination.Name) bool { return name == topic || name.IsPattern() && name.Matches(topic) }) {
		return []*broker.Subscription{p.only}
	}
	return nil
}

// advise publishes an advisory about a subject. properties may be nil, and is called only if somebody listens.
func (p publisher) advise(topic string, subject any, properties func() message.Map) {
	p.publish(topic, func(name destination.Name) (*message.Message, error) {
		if properties == nil {
			return p.compose(name, subject, nil)
		}
		return p.compose(name, subject, properties())
	})
}

func (p publisher) compose(topic destination.Name, subject any, properties message.Map) (*message.Message, error) {
	b := p.broker
	properties = append(properties, message.Map{
		{Name: "originBrokerId", Value: b.ID()}, {Name: "originBrokerName", Value: b.Name()}, {Name: "originBrokerURL", Value: b.URL()},
	}...)
	return b.Compose(p.turn, message.Content{
		Header: message.Header{Destination: topic, Type: "Advisory"}, Subject: subject, Properties: properties,
	})
}

func (p publisher) publish(topic string, compose func(topic destination.Name) (*message.Message, error)) {
	name := topicName(topic)
	listeners := p.listeners(name)
	if len(listeners) == 0 {
		return
	}
	m, err := panics.Catch("make an advisory", func() (*message.Message, error) { return compose(name) })
	if err == nil {
		listeners = slices.DeleteFunc(listeners, func(s *broker.Subscription) bool {
			return !s.Filter().Selector.Matches(selector.Candidate{Message: m}) || !slices.Contains(s.Members, name) && !s.MayRead(name)
		})
		err = p.registry.Commit(p.turn, p.pipeline, nil, func(batch *broker.Batch) error {
			batch.AtLimit = broker.Skip
			return batch.Deliver(m, nil, listeners...)
		})
	}
	if err != nil {
		p.broker.Logger.Warn("cannot make an advisory", "topic", name, "error", err)
	}
}

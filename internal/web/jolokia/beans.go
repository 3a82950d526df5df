package jolokia

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

// bean is the broker, its health, a destination or a durable subscription.
type bean struct {
	class        *class
	keys         keys
	destination  *admin.Destination
	subscription *admin.Subscription
}

func (b *bean) name() string { return domain + ":" + b.keys.String() }

// snapshot has what has been asked of admin so far.
type snapshot struct {
	overview                    *admin.Overview
	destinations, subscriptions []*bean
}

func (x *exchange) overview() *admin.Overview {
	if x.known.overview == nil {
		x.known.overview = new(x.admin.Overview())
	}
	return x.known.overview
}

var destinationTypes = [...]string{
	destination.Queue: "Queue", destination.Topic: "Topic", destination.TempQueue: "TempQueue", destination.TempTopic: "TempTopic",
}

func (x *exchange) destinationBean(d *admin.Destination) *bean {
	kind := d.FullName().Kind
	b := &bean{class: classes().queue, destination: d, keys: keys{
		"brokerName", encode(x.admin.Name()), "destinationName", encode(d.Name), "destinationType", destinationTypes[kind], "type", "Broker",
	}}
	if kind.IsTopic() {
		b.class = classes().topic
	}
	return b
}

// destinations and subscriptions are none on a standby, the only one to refuse their queries.
func (x *exchange) destinations() []*bean {
	if x.known.destinations == nil {
		all, _ := x.admin.Destinations(admin.Query{})
		for i := range all.Items {
			x.known.destinations = append(x.known.destinations, x.destinationBean(&all.Items[i]))
		}
	}
	return x.known.destinations
}

func (x *exchange) subscriptions() []*bean {
	if x.known.subscriptions == nil {
		all, _ := x.admin.Subscriptions(admin.Query{})
		for i := range all.Items {
			s := &all.Items[i]
			x.known.subscriptions = append(x.known.subscriptions, &bean{class: classes().subscription, subscription: s, keys: keys{
				"brokerName", encode(x.admin.Name()), "clientId", encode(s.ClientID), "consumerId", "Durable(" + encode(s.ClientID+":"+s.Name) + ")",
				"destinationName", encode(topicOf(s)), "destinationType", "Topic", "endpoint", "Consumer", "type", "Broker",
			}})
		}
	}
	return x.known.subscriptions
}

func topicOf(s *admin.Subscription) string {
	return destination.Parse(s.Destination, destination.Topic).Path
}

// destinationsFor returns the destinations that a name may match. That is at most one, found at once, unless the name
// is a pattern or has been changed by encode.
func (x *exchange) destinationsFor(n objectName) []*bean {
	if n.pattern {
		return x.destinations()
	}
	kind, path := slices.Index(destinationTypes[:], n.keys["destinationType"].text), n.keys["destinationName"].text
	if kind <= 0 {
		return nil
	}
	d, err := x.admin.Destination(destination.Name{Kind: destination.Kind(kind), Path: path})
	switch {
	case err == nil && encode(path) == path:
		return []*bean{x.destinationBean(&d)}
	case errors.Is(err, admin.ErrStandby) || !strings.ContainsAny(path, "_&"):
		return nil
	}
	return x.destinations()
}

// find returns the beans that a name matches, and whether it is a pattern.
func (x *exchange) find(text string) (found []*bean, pattern bool, err error) {
	n, err := parseName(text)
	if err != nil {
		return nil, false, err
	}
	keep := func(candidates ...*bean) {
		for _, b := range candidates {
			if n.matches(b.keys) {
				found = append(found, b)
			}
		}
	}
	broker := encode(x.admin.Name())
	if n.allows("brokerName", "type") {
		keep(&bean{class: classes().broker, keys: keys{"brokerName", broker, "type", "Broker"}})
	}
	if n.allows("brokerName", "service", "type") {
		keep(&bean{class: classes().health, keys: keys{"brokerName", broker, "service", "Health", "type", "Broker"}})
	}
	if n.allows("brokerName", "destinationName", "destinationType", "type") {
		keep(x.destinationsFor(n)...)
	}
	if n.allows("brokerName", "clientId", "consumerId", "destinationName", "destinationType", "endpoint", "type") {
		keep(x.subscriptions()...)
	}
	return found, n.pattern, nil
}

// findSome is find for a name that has to match.
func (x *exchange) findSome(text string) (found []*bean, pattern bool, err error) {
	if found, pattern, err = x.find(text); err == nil && len(found) == 0 {
		err = fail(notFound, "javax.management.InstanceNotFoundException", "%.500s", text)
	}
	return found, pattern, err
}

// The Java types that descriptions name.
const (
	javaString, javaMap, javaNames = "java.lang.String", "java.util.Map", "[Ljavax.management.ObjectName;"
	javaMessage                    = "javax.management.openmbean.CompositeData"
	javaMessages                   = "[L" + javaMessage + ";"
)

type attribute struct {
	javaType, help string
	read           func(*exchange, *bean) any
}

// class is what beans of one kind have.
type class struct {
	javaName   string
	attributes map[string]attribute
	operations []operation
}

// withFigures adds attributes that are numbers.
func withFigures[T any](figures []mbean.Figure[T], subject func(*exchange, *bean) *T, attributes map[string]attribute) map[string]attribute {
	for _, figure := range figures {
		a := attribute{"long", figure.Help, func(x *exchange, b *bean) any { return figure.Read(subject(x, b)) }}
		if figure.Name == "AverageEnqueueTime" {
			a.javaType = "double"
		}
		attributes[figure.Name] = a
	}
	return attributes
}

type catalogue struct{ broker, health, queue, topic, subscription *class }

// classes are made when they are first asked for.
func classes() *catalogue {
	made.Do(func() {
		made.catalogue = catalogue{
			broker: &class{"BrokerView", brokerAttributes(), brokerOperations()},
			health: &class{"HealthView", map[string]attribute{
				"CurrentStatus": {javaString, "Good, or else what is wrong.", func(x *exchange, _ *bean) any { return x.health() }},
			}, []operation{{"healthStatus", "", javaString, func(c *call) (any, error) { return c.health(), nil }}}},
			queue:        &class{"QueueView", destinationAttributes(), slices.Concat(sendOperations(), browseOperations(), queueOperations())},
			topic:        &class{"TopicView", destinationAttributes(), sendOperations()},
			subscription: &class{"DurableSubscriptionView", subscriptionAttributes(), slices.Concat(browseOperations(), subscriptionOperations())},
		}
		made.queue.attributes["Paused"] = attribute{"boolean", "Whether dispatch is paused.", func(_ *exchange, b *bean) any { return b.destination.Paused }}
	})
	return &made.catalogue
}

var made struct {
	sync.Once
	catalogue
}

func (x *exchange) health() string {
	if problems := x.admin.Health().Problems; len(problems) > 0 {
		return "Getting Worried {" + strings.Join(problems, " , ") + "}"
	}
	return "Good"
}

func brokerAttributes() map[string]attribute {
	text := func(help string, read func(*admin.Overview) string) attribute {
		return attribute{javaString, help, func(x *exchange, _ *bean) any { return read(x.overview()) }}
	}
	listing := func(help string, all func(*exchange) []*bean, keep func(*bean) bool) attribute {
		return attribute{javaNames, help, func(x *exchange, _ *bean) any {
			names := []any{}
			for _, b := range all(x) {
				if keep(b) {
					names = append(names, object{"objectName": b.name()})
				}
			}
			return names
		}}
	}
	ofKind := func(kind string) attribute {
		return listing("Those that exist.", (*exchange).destinations, func(b *bean) bool { return b.destination.Kind == kind })
	}
	durable := func(help string, active bool) attribute {
		return listing(help, (*exchange).subscriptions, func(b *bean) bool { return b.subscription.Active == active })
	}
	return withFigures(mbean.Broker, func(x *exchange, _ *bean) *admin.Overview { return x.overview() }, map[string]attribute{
		"BrokerName":    text("The broker's name.", func(o *admin.Overview) string { return o.Name }),
		"BrokerId":      text("The broker's id.", func(o *admin.Overview) string { return o.ID }),
		"BrokerVersion": text("Godwit's version.", func(o *admin.Overview) string { return o.Version }),
		"DataDirectory": text("The data folder.", func(o *admin.Overview) string { return o.DataDirectory }),
		"Uptime": text("The time since the broker took its role.", func(o *admin.Overview) string {
			return (time.Duration(o.UptimeSeconds) * time.Second).String()
		}),
		"Slave":  {"boolean", "Whether the broker stands by.", func(x *exchange, _ *bean) any { return x.overview().Role != admin.RoleMaster }},
		"Queues": ofKind("queue"), "Topics": ofKind("topic"), "TemporaryQueues": ofKind("temp-queue"), "TemporaryTopics": ofKind("temp-topic"),
		"DurableTopicSubscribers":         durable("The durable subscriptions that are online.", true),
		"InactiveDurableTopicSubscribers": durable("The durable subscriptions that are offline.", false),
	})
}

func destinationAttributes() map[string]attribute {
	return withFigures(mbean.Destination, func(_ *exchange, b *bean) *admin.Destination { return b.destination }, map[string]attribute{
		"Name": {javaString, "The destination's name.", func(_ *exchange, b *bean) any { return b.destination.Name }},
		"DLQ":  {"boolean", "Whether it takes dead letters.", func(_ *exchange, b *bean) any { return b.destination.DeadLetters }},
	})
}

func subscriptionAttributes() map[string]attribute {
	return withFigures(mbean.Subscription, func(_ *exchange, b *bean) *admin.Subscription { return b.subscription }, map[string]attribute{
		"ClientId":         {javaString, "The client's id.", func(_ *exchange, b *bean) any { return b.subscription.ClientID }},
		"SubscriptionName": {javaString, "The subscription's name.", func(_ *exchange, b *bean) any { return b.subscription.Name }},
		"DestinationName":  {javaString, "The topic.", func(_ *exchange, b *bean) any { return topicOf(b.subscription) }},
		"Selector":         {javaString, "The selector.", func(_ *exchange, b *bean) any { return orNull(b.subscription.Selector) }},
		"Active":           {"boolean", "Whether it has a consumer.", func(_ *exchange, b *bean) any { return b.subscription.Active }},
	})
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// describe gives the class as a list request does. An operation with several signatures is an array of them.
func (c *class) describe() object {
	attributes, operations := object{}, object{}
	for name, a := range c.attributes {
		attributes[name] = object{"type": a.javaType, "desc": a.help, "rw": false}
	}
	for _, op := range c.operations {
		arguments := []any{}
		for _, p := range op.parameters() {
			arguments = append(arguments, object{"type": p.javaType, "name": p.name, "desc": p.name})
		}
		described := object{"args": arguments, "ret": op.result, "desc": op.name}
		switch earlier := operations[op.name].(type) {
		case nil:
			operations[op.name] = described
		case []any:
			operations[op.name] = append(earlier, described)
		default:
			operations[op.name] = []any{earlier, described}
		}
	}
	return object{"class": domain + ".broker.jmx." + c.javaName, "desc": c.javaName, "attr": attributes, "op": operations}
}

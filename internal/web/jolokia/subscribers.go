package jolokia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// subscriber is what ActiveMQ calls a subscription: a consumer, or a durable subscription with its consumer if it has one.
type subscriber struct {
	admin.Consumer
	active bool
	// cached counts the waiting messages of a durable subscription that are in memory.
	cached int64
	// name is the destination, which has the members.
	name    destination.Name
	members []destination.Name
}

func (s *subscriber) backlog() admin.Backlog {
	return admin.Backlog{ClientID: s.ClientID, Subscription: s.Subscription}
}

func (s *subscriber) reads(name destination.Name) bool {
	return slices.ContainsFunc(s.members, func(member destination.Name) bool { return member.Matches(name) })
}

func durableID(clientID, name string) string { return "Durable(" + clientID + ":" + name + ")" }

func (x *exchange) subscriberKeys(name destination.Name, clientID, id string) keys {
	return x.keys(destinationKeys(name, "endpoint", "Consumer", "clientId", clientID, "consumerId", id)...)
}

func (x *exchange) subscriberBean(c admin.Consumer, active bool) *bean {
	s := &subscriber{Consumer: c, active: active, name: destination.Parse(c.Destination, destination.Queue)}
	s.members, _ = s.name.Members() // The broker has checked them.
	class, id := classes.consumer, c.ID
	switch {
	case c.Durable && active:
		class, id = classes.durable, durableID(c.ClientID, c.Subscription)
	case c.Durable:
		class, id = classes.inactive, durableID(c.ClientID, c.Subscription)
	case s.name.Kind.IsTopic():
		class = classes.topicConsumer
	}
	return &bean{class, x.subscriberKeys(s.name, c.ClientID, id), s}
}

func (x *exchange) listSubscribers() []*bean {
	online := map[admin.Backlog]admin.Consumer{}
	consumers := beansOf(x.admin.Consumers, func(c *admin.Consumer) *bean {
		if !c.Durable {
			return x.subscriberBean(*c, true)
		}
		key := admin.Backlog{ClientID: c.ClientID, Subscription: c.Subscription}
		if c.Global {
			key.ClientID = ""
		}
		online[key] = *c
		return nil
	})
	return append(consumers, beansOf(x.admin.Subscriptions, func(s *admin.Subscription) *bean {
		c := online[admin.Backlog{ClientID: s.ClientID, Subscription: s.Name}]
		c.Durable, c.ClientID, c.Subscription = true, s.ClientID, s.Name
		c.Destination, c.Selector, c.NoLocal = s.Destination, s.Selector, s.NoLocal
		c.Pending, c.InFlight = s.Size-s.InFlight, s.InFlight
		c.Enqueued, c.Dispatched, c.Dequeued = s.Enqueued, s.Dispatched, s.Dequeued
		b := x.subscriberBean(c, s.Active)
		b.subject.(*subscriber).cached = s.Cached
		return b
	})...)
}

// idPart returns a number from the end of a consumer's or a producer's id: 1 is its own, and 2 its session's.
// It is 0 if there is no id.
func idPart(id string, fromEnd int) int64 {
	parts := strings.Split(id, ":")
	number, _ := strconv.ParseInt(parts[max(len(parts)-fromEnd, 0)], 10, 64)
	return number
}

// kindAttributes tell what kind of destination a consumer or a producer has.
func kindAttributes[T any](nameOf func(*T) destination.Name) []attribute {
	return []attribute{
		field("DestinationQueue", func(t *T) bool { return !nameOf(t).IsZero() && !nameOf(t).Kind.IsTopic() }),
		field("DestinationTopic", func(t *T) bool { return nameOf(t).Kind.IsTopic() }),
		field("DestinationTemporary", func(t *T) bool { return nameOf(t).Kind.IsTemporary() }),
		field("DestinationName", func(t *T) string { return orNotSet(nameOf(t).Path) }),
	}
}

func orNotSet(text string) string {
	if text == "" {
		return "NOTSET"
	}
	return text
}

func subscriberAttributes() []attribute {
	type s = subscriber
	return slices.Concat(kindAttributes(func(s *s) destination.Name { return s.name }), []attribute{
		field("Active", func(s *s) bool { return s.active }),
		field("ClientId", func(s *s) string { return s.ClientID }),
		field("ConnectionId", func(s *s) string { return orNotSet(s.Connection) }),
		optional("UserName", func(s *s) string { return s.User }),
		optional("Selector", func(s *s) string { return s.Selector }),
		optional("SubscriptionName", func(s *s) string { return s.Subscription }),
		field("SessionId", func(s *s) int64 { return idPart(s.ID, 2) }),
		field("SubscriptionId", func(s *s) int64 { return idPart(s.ID, 1) }),
		nullable("Connection", javaName, func(x *exchange, s *s) any {
			if connection := x.connectionsByID()[s.Connection]; connection != nil {
				return connection.keys.reference()
			}
			return nil
		}),
		field("Durable", func(s *s) bool { return s.Durable }),
		field("Exclusive", func(s *s) bool { return s.Exclusive }),
		field("Network", func(s *s) bool { return s.Bridge }),
		field("NoLocal", func(s *s) bool { return s.NoLocal }),
		field("Retroactive", func(s *s) bool { return s.Retroactive }),
		field("SlowConsumer", func(s *s) bool { return s.Slow }),
		field("Priority", func(s *s) int8 { return int8(s.Priority) }),
		field("PrefetchSize", func(s *s) int { return s.Prefetch }),
		field("MaximumPendingMessageLimit", func(s *s) int { return max(s.MaxPending, 0) }),
		field("PendingQueueSize", func(s *s) int { return int(s.Pending) }),
		field("DispatchedQueueSize", func(s *s) int { return int(s.InFlight) }),
		field("MessageCountAwaitingAcknowledge", func(s *s) int { return int(s.InFlight) }),
		field("EnqueueCounter", func(s *s) int64 { return s.Enqueued }),
		field("DispatchedCounter", func(s *s) int64 { return s.Dispatched }),
		field("DequeueCounter", func(s *s) int64 { return s.Dequeued }),
		field("ConsumedCount", func(s *s) int64 { return s.Dequeued }),
		always("DispatchAsync", true),
	})
}

func (c *call) subscriber() *subscriber { return c.bean.subject.(*subscriber) }

func subscriberOperations() []operation {
	return []operation{
		{"isMatchingQueue", "name", "boolean", func(c *call) (any, error) { return c.subscriber().reads(c.named(destination.Queue)), nil }},
		{"isMatchingTopic", "name", "boolean", func(c *call) (any, error) { return c.subscriber().reads(c.named(destination.Topic)), nil }},
		resetOperation(func(c *call) admin.Counted {
			s := c.subscriber()
			if s.Durable {
				return admin.Counted{ClientID: s.ClientID, Subscription: s.Subscription}
			}
			return admin.Counted{Consumer: s.ID}
		}),
	}
}

func consumerClass() *class {
	return newClass("SubscriptionView", subscriberAttributes(), subscriberOperations())
}

func topicConsumerClass() *class {
	return newClass("TopicSubscriptionView", append(subscriberAttributes(),
		field("DiscardedCount", func(s *subscriber) int { return int(s.Evicted) }),
		field("MaximumPendingQueueSize", func(s *subscriber) int { return s.MaxPending }),
	), subscriberOperations())
}

// durableClass has, as ActiveMQ's does, the broker's memory for that of the cursor.
func durableClass(javaName string) *class {
	return newClass(javaName, append(subscriberAttributes(),
		overall("CursorMemoryUsage", func(o *admin.Overview) int64 { return o.Memory.Bytes }),
		overall("CursorPercentUsage", func(o *admin.Overview) int { return o.Memory.Percent }),
		overall("CursorFull", func(o *admin.Overview) bool { return o.Memory.Percent >= 100 }),
	), subscriberOperations(), browseOperations(""), []operation{
		{"browse", "selector", javaMessages, browse},
		{"getMessage", "messageId", javaMessage, getMessage},
		{"removeMessage", "messageId", "void", onOne(remove)},
		{"cursorSize", "", "int", func(c *call) (any, error) { return c.subscriber().Pending, nil }},
		{"doesCursorHaveMessagesBuffered", "", "boolean", func(c *call) (any, error) { return c.subscriber().cached > 0, nil }},
		{"doesCursorHaveSpace", "", "boolean", func(c *call) (any, error) { return c.overview().Memory.Percent < 100, nil }},
		{"destroy", "", "void", func(c *call) (any, error) {
			return nil, c.admin.DeleteSubscription(c.subscriber().ClientID, c.subscriber().Subscription)
		}},
	})
}

package jolokia

import (
	"errors"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

var destinationTypes = [...]string{
	destination.Queue: "Queue", destination.Topic: "Topic", destination.TempQueue: "TempQueue", destination.TempTopic: "TempTopic",
}

func destinationKeys(name destination.Name, further ...string) []string {
	return append([]string{"destinationType", destinationTypes[name.Kind], "destinationName", name.Path}, further...)
}

func (x *exchange) destinationBean(d *admin.Destination) *bean {
	name, class := d.FullName(), classes.queue
	if name.Kind.IsTopic() {
		class = classes.topic
	}
	return x.newBean(class, d, destinationKeys(name)...)
}

func (x *exchange) listDestinations() []*bean {
	return beansOf(x.admin.Destinations, x.destinationBean)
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

// queueSize is 0 for a topic, whose messages are counted by its subscriptions.
func queueSize(d *admin.Destination) int64 {
	if d.FullName().Kind.IsTopic() {
		return 0
	}
	return d.Size
}

// backlogOf returns a queue's own backlog, or that of a topic's fullest durable subscription, if it has one.
func (x *exchange) backlogOf(d *admin.Destination) (fullest admin.Backlog, found bool) {
	if !d.FullName().Kind.IsTopic() {
		return admin.Backlog{Queue: d.FullName()}, true
	}
	size := int64(-1)
	for _, b := range x.index().byDestination[d.FullName()] {
		if s := b.subject.(*subscriber); s.Durable && len(s.members) == 1 && s.Pending+s.InFlight > size {
			fullest, size = s.backlog(), s.Pending+s.InFlight
		}
	}
	return fullest, size >= 0
}

func destinationAttributes() []attribute {
	type d = admin.Destination
	return slices.Concat(figures(mbean.Destination, func(_ *exchange, b *bean) *d { return b.subject.(*d) }), []attribute{
		field("Name", func(d *d) string { return d.Name }),
		field("QueueSize", queueSize),
		field("DLQ", func(d *d) bool { return d.DeadLetters }),
		field("ForwardCount", func(d *d) int64 { return d.Forwarded }),
		field("StoreMessageSize", func(d *d) int64 { return d.StoredBytes }),
		field("MessagesCachedCount", func(d *d) int64 { return d.Cached }),
		field("BlockedSends", func(d *d) int64 { return d.BlockedSends }),
		field("TotalBlockedTime", func(d *d) int64 { return d.BlockedMillis }),
		field("AverageBlockedTime", func(d *d) float64 { return float64(d.BlockedMillis) / float64(max(d.BlockedSends, 1)) }),
		field("AlwaysRetroactive", func(d *d) bool { return d.AlwaysRetroactive }),
		field("PrioritizedMessages", func(d *d) bool { return d.Prioritized }),
		field("ProducerFlowControl", func(d *d) bool { return d.FlowControl }),
		overall("TempUsageLimit", func(o *admin.Overview) int64 { return o.Temp.LimitBytes }),
		overall("TempUsagePercentUsage", func(o *admin.Overview) int { return o.Temp.Percent }),
		computed("Subscriptions", func(x *exchange, d *d) []any {
			return references[subscriber](x.index().subscribersOf(d.FullName()), nil)
		}),
		always("MaxBrowsePageSize", browseMessages), always("Options", ""), always("SendDuplicateFromStoreToDLQ", false),
		always("AdvancedMessageStatisticsEnabled", false), always("AdvancedNetworkStatisticsEnabled", false),
	}, absent(ofActiveMQ, `boolean EnableAudit UseCache; int MaxAuditDepth MaxPageSize MaxProducersToAudit; float MemoryUsagePortion;
		long BlockedProducerWarningInterval DuplicateFromStoreCount; ObjectName SlowConsumerStrategy`,
	), absent(notKept, `long NetworkEnqueues NetworkDequeues MaxUncommittedExceededCount EnqueuedMessageBrokerInTime EnqueuedMessageTimestamp
		DequeuedMessageBrokerInTime DequeuedMessageBrokerOutTime DequeuedMessageTimestamp;
		String EnqueuedMessageId EnqueuedMessageClientId DequeuedMessageId DequeuedMessageClientId`))
}

func (c *call) destination() *admin.Destination { return c.bean.subject.(*admin.Destination) }

func destinationOperations() []operation {
	needsJava := refuse("its result is Java objects; use browse")
	return slices.Concat(sendOperations(), browseOperations(""), browseOperations("selector"), []operation{
		{"browseMessages", "", javaList, needsJava},
		{"browseMessages", "selector", javaList, needsJava},
		resetOperation(func(c *call) admin.Counted { return admin.Counted{Destination: c.destination().FullName().String()} }),
	})
}

func topicClass() *class {
	// As in ActiveMQ, a durable subscriber counts also while it is offline.
	consumers := computed("ConsumerCount", func(x *exchange, d *admin.Destination) int64 {
		offline := references(x.index().subscribersOf(d.FullName()), func(s *subscriber) bool { return !s.active })
		return d.Consumers + int64(len(offline))
	})
	return newClass("TopicView", append(destinationAttributes(), consumers), destinationOperations())
}

func queueClass() *class {
	type d = admin.Destination
	return newClass("QueueView", slices.Concat(destinationAttributes(), []attribute{
		field("Paused", func(d *d) bool { return d.Paused }),
		field("CursorMemoryUsage", func(d *d) int64 { return d.MemoryBytes }),
		field("CursorPercentUsage", func(d *d) int { return d.MemoryPercent }),
		field("CursorFull", func(d *d) bool { return d.MemoryPercent >= 100 }),
		nullable("MessageGroups", javaMap, func(x *exchange, d *d) any {
			if !x.admin.May(admin.Browse, d.FullName()) {
				return nil
			}
			groups, _ := x.admin.MessageGroups(d.FullName()) // A queue that has just gone has none.
			return groups.Owners
		}),
	}, absent(ofActiveMQ, "boolean CacheEnabled; String MessageGroupType")), destinationOperations(), queueOperations(), []operation{
		{"getMessage", "messageId", javaMessage, getMessage},
		{"cursorSize", "", "int", func(c *call) (any, error) { return c.destination().Size - c.destination().InFlight, nil }},
		{"doesCursorHaveMessagesBuffered", "", "boolean", func(c *call) (any, error) { return c.destination().Cached > 0, nil }},
		{"doesCursorHaveSpace", "", "boolean", func(c *call) (any, error) { return c.destination().MemoryPercent < 100, nil }},
		{"removeAllMessageGroups", "", "void", func(c *call) (any, error) { return nil, c.admin.FreeMessageGroups(c.backlog().Queue) }},
		{"removeMessageGroup", "groupName", "void", func(c *call) (any, error) {
			return nil, c.admin.FreeMessageGroups(c.backlog().Queue, c.text("groupName"))
		}},
	})
}

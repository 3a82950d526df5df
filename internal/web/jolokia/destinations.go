package jolokia

import (
	"cmp"
	"errors"
	"math"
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

// destinationsOf returns those of a kind, in a slice of the caller's own.
func (x *exchange) destinationsOf(kind destination.Kind) []*bean {
	found := slices.DeleteFunc(slices.Clone(x.destinations()), func(b *bean) bool { return b.subject.(*admin.Destination).FullName().Kind != kind })
	if kind == destination.Topic {
		return append(found, x.advisories()...)
	}
	return found
}

// destinationsFor returns the destinations that a name may match. That is at most one, found at once, unless the name
// is a pattern or has been changed by encode.
func (x *exchange) destinationsFor(n objectName) []*bean {
	if n.pattern {
		return slices.Concat(x.destinations(), x.advisories())
	}
	kind, path := slices.Index(destinationTypes[:], n.keys["destinationType"].text), n.keys["destinationName"].text
	if kind <= 0 {
		return nil
	}
	name := destination.Name{Kind: destination.Kind(kind), Path: path}
	if name.IsAdvisory() {
		return x.advisoriesFor(name)
	}
	d, err := x.admin.Destination(name)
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
		field("MaxUncommittedExceededCount", func(d *d) int64 { return d.OverlongTransactions }),
		nullable("MemoryUsagePortion", "float", func(x *exchange, d *d) any {
			return float64(d.MemoryLimitBytes) / float64(cmp.Or(x.overview().Memory.LimitBytes, d.MemoryLimitBytes, 1))
		}),
		nullable("SlowConsumerStrategy", javaName, func(x *exchange, d *d) any {
			if d.SlowStrategy == "" {
				return nil
			}
			return x.keys(strategyKeys(d.SlowStrategy)...).reference()
		}),
		always("MaxBrowsePageSize", browseMessages), always("Options", ""), always("SendDuplicateFromStoreToDLQ", false),
	}, tuningAttributes(), advancedStatistics())
}

// tuningAttributes tell in ActiveMQ's terms what Godwit does. Its page is the whole backlog. The store drops a message that
// is sent again, by ranges of ids and so at any depth, and never reads one twice. The log does not repeat a warning.
func tuningAttributes() []attribute {
	return []attribute{
		always("MaxPageSize", math.MaxInt32), always("UseCache", true), always("BlockedProducerWarningInterval", int64(0)),
		always("EnableAudit", true), always("MaxAuditDepth", math.MaxInt32), always("MaxProducersToAudit", admin.AuditedProducers),
		always("DuplicateFromStoreCount", int64(0)),
	}
}

// advancedStatistics are as ActiveMQ's are while they are off.
func advancedStatistics() []attribute {
	attributes := append(absent("EnqueuedMessageId", "EnqueuedMessageClientId", "DequeuedMessageId", "DequeuedMessageClientId"),
		always("AdvancedMessageStatisticsEnabled", false), always("AdvancedNetworkStatisticsEnabled", false))
	for name := range strings.FieldsSeq(`NetworkEnqueues NetworkDequeues EnqueuedMessageBrokerInTime EnqueuedMessageTimestamp
		DequeuedMessageBrokerInTime DequeuedMessageBrokerOutTime DequeuedMessageTimestamp`) {
		attributes = append(attributes, always(name, int64(0)))
	}
	return attributes
}

func destinationSetters() setters {
	change := func(c *call, to admin.PolicyChange) error {
		return c.admin.ChangePolicy(c.destination().FullName(), to)
	}
	return setters{
		"MemoryLimit": func(c *call) error { return change(c, admin.PolicyChange{MemoryBytes: c.newLong()}) },
		"MemoryUsagePortion": func(c *call) error {
			portion := c.arguments["value"].(float64)
			if inRange := portion > 0 && portion <= 1; !inRange {
				return fail(badRequest, illegalArgument, "A portion is above 0, and at most 1")
			}
			whole := c.overview().Memory.LimitBytes
			if whole == 0 && c.admin.Has(admin.Administrator) {
				return fail(badRequest, illegalArgument, "The broker has no memory limit to take a portion of: write MemoryLimit")
			}
			return change(c, admin.PolicyChange{MemoryBytes: new(int64(math.Ceil(portion * float64(whole))))})
		},
		"ProducerFlowControl": func(c *call) error { return change(c, admin.PolicyChange{FlowControl: c.newFlag()}) },
		"AlwaysRetroactive":   func(c *call) error { return change(c, admin.PolicyChange{AlwaysRetroactive: c.newFlag()}) },
		"DLQ":                 func(c *call) error { return change(c, admin.PolicyChange{DeadLetters: c.newFlag()}) },
	}.ignoring("MaxPageSize", "UseCache", "BlockedProducerWarningInterval", "EnableAudit", "MaxAuditDepth", "MaxProducersToAudit")
}

func (c *call) destination() *admin.Destination { return c.bean.subject.(*admin.Destination) }

func destinationOperations() []operation {
	return slices.Concat(sendOperations(), browseOperations(""), browseOperations("selector"), []operation{
		{"browseMessages", "", javaList, browseAsBeans},
		{"browseMessages", "selector", javaList, browseAsBeans},
		resetOperation(func(c *call) admin.Counted { return admin.Counted{Destination: c.destination().FullName().String()} }),
	})
}

func topicClass() *class {
	// As in ActiveMQ, a durable subscriber counts also while it is offline.
	consumers := computed("ConsumerCount", func(x *exchange, d *admin.Destination) int64 {
		offline := references(x.index().subscribersOf(d.FullName()), func(s *subscriber) bool { return !s.active })
		return d.Consumers + int64(len(offline))
	})
	return newClass("TopicView", append(destinationAttributes(), consumers), destinationOperations()).writtenBy(destinationSetters())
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
		always("CacheEnabled", true), always("MessageGroupType", "simple"),
	}), destinationOperations(), queueOperations(), []operation{
		{"getMessage", "messageId", javaMessage, getMessage},
		{"cursorSize", "", "int", func(c *call) (any, error) { return c.destination().Size - c.destination().InFlight, nil }},
		{"doesCursorHaveMessagesBuffered", "", "boolean", func(c *call) (any, error) { return c.destination().Cached > 0, nil }},
		{"doesCursorHaveSpace", "", "boolean", func(c *call) (any, error) { return c.destination().MemoryPercent < 100, nil }},
		{"removeAllMessageGroups", "", "void", func(c *call) (any, error) { return nil, c.admin.FreeMessageGroups(c.backlog().Queue) }},
		{"removeMessageGroup", "groupName", "void", func(c *call) (any, error) {
			return nil, c.admin.FreeMessageGroups(c.backlog().Queue, c.text("groupName"))
		}},
	}).writtenBy(destinationSetters())
}

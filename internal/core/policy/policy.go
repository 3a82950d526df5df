package policy

import (
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Entry is the policy for the destinations that a pattern matches. The pattern may be a composite.
type Entry struct {
	Pattern destination.Name
	Policy  Policy
}

// Policy is ActiveMQ's policyEntry. Start from Default.
type Policy struct {
	// Dispatch applies to queues, and TopicOrder to topics.
	Dispatch   queue.Policy
	TopicOrder TopicOrder
	// Addressing, unless it is nil, lets a topic's message name the one client that gets it.
	Addressing *Addressing
	// SharedTemporary lets other connections than its maker's consume from a temporary destination.
	SharedTemporary bool
	// BridgeRate bounds what each subscription of a bridge forwards.
	BridgeRate Rate
	// Interceptors change the headers of the messages that clients send, one after the other.
	Interceptors []Interceptor
	// Prioritized dispatches a backlog by message priority.
	Prioritized bool
	// Prefetch replaces a consumer's prefetch if that is the client's default.
	Prefetch Prefetch
	// StrictPrefetch counts a message against the prefetch until it is acknowledged.
	StrictPrefetch bool
	// PersistRedelivered counts each delivery of a stored message in the store before it is made.
	PersistRedelivered bool

	// MemoryBytes, unless it is 0, limits each destination within Limits.MemoryBytes.
	MemoryBytes int64
	// FlowControl makes senders wait at MemoryBytes. They always wait at the broker-wide limits.
	FlowControl bool
	// SpoolPercent is the share of a memory limit from which non-persistent messages go to disk.
	SpoolPercent int
	// StorePercent is the share of Limits.StoreBytes at which the store counts as full.
	StorePercent int
	// StoreQuotaBytes, unless it is 0, limits what all the destinations with this policy hold on disk together.
	StoreQuotaBytes int64
	// InMemory keeps every message in memory, as ActiveMQ's vm cursors do, so that memory limits bound the backlog.
	InMemory Cursors
	// FailWhenFull and FailAfter, unless they are nil, override Limits.WhenFull.
	FailWhenFull *bool
	FailAfter    *time.Duration
	// MaxDestinations, unless it is 0, limits how many destinations the entry's pattern may match.
	MaxDestinations int

	// ExpirePeriod is how often a backlog is swept for expired messages; 0 is never.
	ExpirePeriod time.Duration
	DeadLetters  DeadLetters

	Recovery          Recovery
	AlwaysRetroactive bool
	// PendingLimit, unless it is nil, bounds what waits for a subscriber that is not durable.
	PendingLimit *PendingLimit
	// Eviction chooses what is lost at a pending limit. EvictionProperty is for queue.EvictSuperseded.
	Eviction         queue.Eviction
	EvictionProperty string
	// AbortSlow, unless it is nil, closes slow consumers.
	AbortSlow *AbortSlow

	// Collect removes a destination that has been empty and unused for CollectAfter.
	Collect      bool
	CollectAfter time.Duration

	Advise  Advise
	History History
}

// History keeps messages for Period after they have left, unless that is 0. LimitBytes, unless it is 0, bounds the
// history of all the destinations with the policy together.
type History struct {
	Period     time.Duration
	LimitBytes int64
}

// Default returns the policy of a policyEntry that sets nothing.
func Default() Policy {
	return Policy{
		Prefetch: ClientPrefetch, FlowControl: true, SpoolPercent: 70, StorePercent: 100, ExpirePeriod: 30 * time.Second,
		DeadLetters: DefaultDeadLetters(), Recovery: Recovery{Bytes: 64 << 10, Implicit: true}, CollectAfter: time.Minute,
	}
}

// Rank is the place in a backlog that a message's priority earns it. Without priorities it is that of the default one,
// so that a change of the policy does not let new messages pass the backlog.
func (p *Policy) Rank(m *message.Message) uint8 {
	if p.Prioritized {
		return message.MaxPriority - m.Priority
	}
	return message.MaxPriority - message.DefaultPriority
}

// WhenFull returns what happens to a send that meets a limit.
func (p *Policy) WhenFull(limits *Limits) WhenFull {
	when := limits.WhenFull
	if p.FailWhenFull != nil {
		when.Fail = *p.FailWhenFull
	}
	if p.FailAfter != nil {
		when.FailAfter = *p.FailAfter
	}
	return when
}

// StoreBytes returns the usage at which a store with a limit counts as full.
func (p *Policy) StoreBytes(limitBytes int64) int64 {
	return int64(float64(limitBytes) * float64(p.StorePercent) / 100)
}

// Prefetch has a prefetch for each kind of consumer.
type Prefetch struct {
	Queue, Browser, Topic, Durable int32
	// AutoDurable is for a durable subscriber that acknowledges automatically, for which Java has a second default.
	AutoDurable int32
}

// ClientPrefetch has the defaults of ActiveMQ's clients.
var ClientPrefetch = Prefetch{Queue: 1000, Browser: 500, Topic: 32767, Durable: 100, AutoDurable: 1000}

// Grant returns the prefetch of a consumer that asks for one.
func (p Prefetch) Grant(consumer info.Consumer, asked int32) int32 {
	switch {
	case asked == ClientPrefetch.Of(consumer):
		return p.Of(consumer)
	case asked == ClientPrefetch.AutoDurable && consumer.Subscription != "" && consumer.Destination.Kind.IsTopic():
		return p.AutoDurable
	default:
		return max(asked, 0)
	}
}

// Of returns the prefetch for a kind of consumer.
func (p Prefetch) Of(consumer info.Consumer) int32 {
	switch topic := consumer.Destination.Kind.IsTopic(); {
	case topic && consumer.Subscription != "":
		return p.Durable
	case topic:
		return p.Topic
	case consumer.Browser:
		return p.Browser
	default:
		return p.Queue
	}
}

// Cursors has a flag for each kind of backlog.
type Cursors struct{ Queue, Subscriber, Durable bool }

// TopicOrder is the order in which a topic serves its subscribers. All of them get each message.
type TopicOrder uint8

// The orders.
const (
	AnyOrder TopicOrder = iota
	// RoundRobin serves another subscriber first each time.
	RoundRobin
	// ByPriority serves the subscribers of higher consumer priority first.
	ByPriority
	// StrictOrder makes all subscribers see the messages of all producers in the same order.
	StrictOrder
)

// Rate is so many messages in each period, or in each second if that is 0. No Messages is no limit.
type Rate struct {
	Messages int
	Period   time.Duration
}

// Addressing is ActiveMQ's clientIdFilterDispatchPolicy.
type Addressing struct {
	// Property holds a client id. Only a topic whose name has the Suffix delivers a message that has it.
	Property, Suffix string
}

// Excludes reports whether a topic's message is not for a client.
func (a *Addressing) Excludes(m *message.Message, topic destination.Name, clientID string) bool {
	addressee := m.Properties().Get(a.Property)
	if addressee == nil {
		return false
	}
	named, isText := addressee.(string)
	return !isText || named != clientID || !strings.HasSuffix(topic.Path, a.Suffix)
}

// Recovery is what a topic keeps for retroactive consumers: its newest messages, within each of the limits that is not 0.
// With no limit it keeps nothing.
type Recovery struct {
	Messages int
	Bytes    int64
	Age      time.Duration
	// Implicit marks the default, which all topics share a small amount of memory for.
	Implicit bool
}

// PendingLimit is Messages, or the subscriber's prefetch times PrefetchRate if that is not 0.
// A negative result is no limit.
type PendingLimit struct {
	Messages     int
	PrefetchRate float64
}

// AbortSlow closes consumers that are slow for too long or too often.
type AbortSlow struct {
	// Name is how operators know it.
	Name string
	// ByAcks calls a consumer slow if it has acknowledged nothing for MaxSilence. Otherwise it is slow while its
	// prefetch is full. IgnoreIdle spares, under ByAcks, a consumer that has nothing to acknowledge.
	ByAcks     bool
	MaxSilence time.Duration
	IgnoreIdle bool
	// MaxDuration and MaxCount apply if they are positive.
	MaxDuration time.Duration
	MaxCount    int
	CheckPeriod time.Duration
	// Connection closes the consumer's whole connection.
	Connection bool
	// SpareBridges leaves the consumers of bridges alone.
	SpareBridges bool
}

// DefaultAbortSlow returns ActiveMQ's defaults.
func DefaultAbortSlow() AbortSlow {
	const period = 30 * time.Second
	return AbortSlow{MaxSilence: period, IgnoreIdle: true, MaxDuration: period, CheckPeriod: period, SpareBridges: true}
}

// Advise turns on the advisories that are off by default.
type Advise struct {
	Delivered, Dispatched, Consumed, Discarded bool
	NoConsumers, SlowConsumers, FastProducers  bool
	Full                                       bool
	// WithBody leaves the body in a message that an advisory is about.
	WithBody bool
}

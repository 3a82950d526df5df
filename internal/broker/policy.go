package broker

import (
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
)

// PolicyEntry is the policy for the destinations that a pattern matches. The pattern may be a composite.
type PolicyEntry struct {
	Pattern destination.Name
	Policy  Policy
}

// Policy is ActiveMQ's policyEntry. Start from DefaultPolicy.
type Policy struct {
	// Dispatch applies to queues, and TopicOrder to topics.
	Dispatch   queue.Policy
	TopicOrder TopicOrder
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
	// FlowControl has senders wait at MemoryBytes. They always wait at the broker-wide limits.
	FlowControl bool
	// SpoolPercent is the share of a memory limit from which non-persistent messages go to disk.
	SpoolPercent int
	// StorePercent is the share of Limits.StoreBytes at which the store counts as full.
	StorePercent int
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

	Advise Advise
}

// DefaultPolicy returns the policy of a policyEntry that sets nothing.
func DefaultPolicy() Policy {
	return Policy{
		Prefetch: ClientPrefetch, FlowControl: true, SpoolPercent: 70, StorePercent: 100, ExpirePeriod: 30 * time.Second,
		DeadLetters: DefaultDeadLetters(), Recovery: Recovery{Bytes: 64 << 10, Implicit: true}, CollectAfter: time.Minute,
	}
}

// Prefetch has a prefetch for each kind of consumer.
type Prefetch struct {
	Queue, Browser, Topic, Durable int32
	// AutoDurable is for a durable subscriber that acknowledges automatically, for which Java has a second default.
	AutoDurable int32
}

// ClientPrefetch has the defaults of ActiveMQ's clients.
var ClientPrefetch = Prefetch{Queue: 1000, Browser: 500, Topic: 32767, Durable: 100, AutoDurable: 1000}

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
	// StrictOrder has all subscribers see the messages of all producers in the same order.
	StrictOrder
)

// DeadLetters is what becomes of messages that are poisoned, expire or are evicted.
type DeadLetters struct {
	// Discard drops them all.
	Discard bool
	// Shared is where they go, unless Individual is set.
	Shared     destination.Name
	Individual *IndividualDeadLetters
	// Expired keeps expired messages too.
	Expired bool
	// NonPersistent, unless it is nil, tells whether non-persistent messages are kept. Otherwise those are kept that
	// were poisoned in a queue.
	NonPersistent *bool
	// TimeToLive, unless it is 0, has dead letters expire.
	TimeToLive time.Duration
	// Once keeps only the first dead letter of a message that died in several queues or subscriptions.
	Once bool
}

// DefaultDeadLetters returns the shared strategy with its defaults.
func DefaultDeadLetters() DeadLetters {
	return DeadLetters{Shared: destination.Name{Kind: destination.Queue, Path: "ActiveMQ.DLQ"}, Expired: true}
}

// IndividualDeadLetters gives each destination its own dead-letter destination.
type IndividualDeadLetters struct {
	// Queues is for the messages of queues, and Topics for those of topics.
	Queues, Topics DeadLetterName
	// PerSubscriber gives each durable subscription its own.
	PerSubscriber bool
}

// DeadLetterName makes the name of a dead-letter destination from that of the original.
type DeadLetterName struct {
	Prefix, Suffix string
	// Topic makes it a topic instead of a queue.
	Topic bool
}

// DefaultIndividualDeadLetters returns ActiveMQ's defaults.
func DefaultIndividualDeadLetters() IndividualDeadLetters {
	return IndividualDeadLetters{
		Queues: DeadLetterName{Prefix: "ActiveMQ.DLQ.Queue."}, Topics: DeadLetterName{Prefix: "ActiveMQ.DLQ.Topic."},
	}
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

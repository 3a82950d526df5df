package policy

import (
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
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
	// TimeToLive, unless it is 0, makes dead letters expire.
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

// DestinationFor returns where the strategy keeps the dead letters from an origin.
func (s *DeadLetters) DestinationFor(origin message.Origin) destination.Name {
	if s.Individual == nil {
		return s.Shared
	}
	naming, path := s.Individual.Queues, origin.Destination.Path
	if origin.Destination.Kind.IsTopic() {
		naming = s.Individual.Topics
	}
	if s.Individual.PerSubscriber && origin.Subscription != "" {
		path += "." + origin.ClientID + ":" + origin.Subscription
	}
	// A client id may hold what would make a composite of the name, or options.
	name := destination.Name{Kind: destination.Queue, Path: naming.Prefix + plainName.Replace(path) + naming.Suffix}
	if len(name.Path) > destination.MaxNameBytes {
		return DefaultDeadLetters().Shared
	}
	if naming.Topic {
		name.Kind = destination.Topic
	}
	return name
}

var plainName = strings.NewReplacer(",", "_", "?", "_")

package broker

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// EventKind tells what has happened. Each kind lists the fields of Event that it sets.
type EventKind uint8

// Changes to the registry. All Features.Observers are told of them, with the registry locked for writing and given in Registry.
const (
	ConnectionOpened   EventKind = iota // Connection
	ConnectionClosed                    // Connection
	BridgeStarted                       // Connection
	ProducerOpened                      // Producer
	ProducerClosed                      // Producer
	ConsumerOpened                      // Consumer
	ConsumerClosed                      // Consumer
	ConsumerRerouted                    // Consumer, FormerID
	DestinationAdded                    // Destination
	DestinationMoved                    // Destination, which another bridge mirrors from now on
	DestinationRemoved                  // Destination
	SubscriptionAdded                   // Subscription
	Unsubscribed                        // Subscription, and Connection if a client has asked for it

	// Traffic. The Features.TrafficObservers that want it are told, with no lock held. Where is the destination
	// concerned, if any, and Policy the one that applies there.
	Received           // Message, Connection
	Enqueued           // Message, NoConsumers
	Dispatched         // Message, Consumer, Backlog, Sequence, Redeliveries
	Returned           // Consumer, Backlog, Sequence
	RolledBack         // Backlog, Sequence, and Consumer unless the broker has restarted since
	Acknowledged       // Consumer, Backlog, Sequence
	TakenOut           // Backlog, Sequence, Handling, and Consumer if one had it; for each other way to leave a backlog that stays
	Consumed           // Message, Consumer; Acknowledged for those who need the message, which may cost a read from disk
	Died               // Message, Reason, DeadLettered, and Subscription unless it was in a queue
	SlowConsumer       // Consumer
	LimitReached       // Limit, and Message unless a commit has reached it
	SessionChanged     // Connection, Step, Session
	TransactionChanged // Connection, Step, Transaction
	ForwardFailed      // Message, Err
	AdvisoryForwarded  // Message, which is another broker's advisory
	eventKinds
)

// Event is something that has happened in the broker.
type Event struct {
	Kind     EventKind
	Registry *Registry
	Where    destination.Name
	Policy   *policy.Policy

	Connection   *Connection
	Producer     info.Producer
	Consumer     *Consumer
	FormerID     message.ClientID
	Destination  *Destination
	Subscription *Subscription

	// Backlog and Sequence identify one copy of a message. Where is a subscription's own name if Message is nil.
	Backlog      *Backlog
	Sequence     uint64
	Redeliveries int32
	Handling     *info.Handling

	Message      *message.Message
	NoConsumers  bool
	Reason       discard.Reason
	DeadLettered bool
	Limit        *quota.Limit
	Err          error
	// Step says in words what has happened to a session or a transaction.
	Step        string
	Session     int64
	Transaction info.Transaction
}

// Observer is told of events. It must not block, nor lock the registry if the event has that.
type Observer interface{ Observe(t *queue.Turn, e Event) }

// TrafficObserver is told of the traffic that it wants.
type TrafficObserver interface {
	Observer
	// Wants reports whether it wants a kind of traffic where a policy applies. The answer may depend only on the arguments.
	// Traffic that nobody wants under any policy costs one test of a bit.
	Wants(kind EventKind, rules *policy.Rules, p *policy.Policy) bool
}

// emit tells all observers of a change to the registry.
func (r *Registry) emit(t *queue.Turn, e Event) {
	e.Registry = r
	for _, o := range r.broker.Features.Observers {
		o.Observe(t, e)
	}
}

// Emit tells the observers who want it of some traffic. A hot path asks IsObserved first.
func (b *Broker) Emit(t *queue.Turn, e Event) {
	rules := b.Rules()
	if e.Policy == nil {
		e.Policy = rules.Policy(e.Where)
	}
	for _, o := range b.Features.TrafficObservers {
		if o.Wants(e.Kind, rules, e.Policy) {
			o.Observe(t, e)
		}
	}
}

// Report emits an event about a delivery, if that kind is observed. handling is only for TakenOut.
func (b *Broker) Report(t *queue.Turn, kind EventKind, d *queue.Delivery, handling *info.Handling) {
	if !b.IsObserved(kind, nil) {
		return
	}
	bl := BacklogOf(d)
	e := Event{Kind: kind, Where: bl.Name, Policy: bl.Policy(), Backlog: bl, Sequence: store.SequenceOf(d.Key()), Handling: handling}
	if c := d.Consumer(); c != nil {
		e.Consumer = ConsumerOf(c)
	}
	if e.Consumer == nil || !e.Consumer.info.Browser {
		b.Emit(t, e)
	}
}

// Report is Broker.Report for once the batch has succeeded, with its Handling.
func (b *Batch) Report(kind EventKind, deliveries ...*queue.Delivery) {
	if broker := b.broker; len(deliveries) > 0 && broker.IsObserved(kind, nil) {
		handling, deliveries := b.Handling, slices.Clone(deliveries)
		b.Then(func(t *queue.Turn) {
			for _, d := range deliveries {
				broker.Report(t, kind, d, &handling)
			}
		})
	}
}

// emitLater returns work that emits an event.
func (b *Broker) emitLater(e Event) func(*queue.Turn) {
	return func(t *queue.Turn) { b.Emit(t, e) }
}

// IsObserved reports whether some observer wants a kind of traffic: under the policy, or under any if that is nil.
func (b *Broker) IsObserved(kind EventKind, p *policy.Policy) bool {
	rules := b.rules.Load()
	return rules.observed&(1<<kind) != 0 && (p == nil || b.anyWants(kind, rules.Rules, p))
}

func (b *Broker) anyWants(kind EventKind, rules *policy.Rules, p *policy.Policy) bool {
	for _, o := range b.Features.TrafficObservers {
		if o.Wants(kind, rules, p) {
			return true
		}
	}
	return false
}

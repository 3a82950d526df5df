package broker

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

// Features are the places where the broker calls the packages above it.
type Features struct {
	Scheduler   Scheduler
	DeadLetters DeadLetters
	Retainer    Retainer
	Limiter     Limiter
	History     History
	Services    []Service
	// NewTransactions is called for each connection, before it is registered.
	NewTransactions func(*Connection) Transactions
	// Observers are told of each change to the registry, in this order.
	Observers        []Observer
	TrafficObservers []TrafficObserver
}

// Scheduler takes the messages that ask to be delayed. It is called while a batch is built.
type Scheduler interface {
	// Divert reports whether it has dealt with the message, which is then not routed.
	Divert(batch *Batch, m *message.Message, origin store.Origin) (bool, error)
}

// DeadLetters takes the messages that will not be consumed. It is called with no lock held, and may read from disk.
type DeadLetters interface {
	// Handle is given a claimed delivery, and has to end it.
	Handle(t *queue.Turn, d *queue.Delivery, cause Cause)
}

// History keeps messages after they have left. It is called while a batch is built, if the policy has history.
type History interface {
	// Keep adds the message with an index to the history of a destination. An empty action is a send.
	Keep(batch *Batch, index int, where destination.Name, p *policy.Policy, action info.Action)
}

// Cause is why a message leaves its backlog unconsumed.
type Cause struct {
	Reason discard.Reason
	// Text is recorded on the dead letter. Java's tools expect it to start with the class of an exception.
	Text string
}

// Retainer keeps past messages of topics for later subscribers. It is called with the registry locked for writing.
type Retainer interface {
	NewPast(topic *Destination) Past
	// ReplayToSubscription is called for a consumer that has just made its subscription.
	ReplayToSubscription(t *queue.Turn, r *Registry, c *Consumer)
	// ReplayToQueue is called for a consumer that has just made a queue, which a virtual topic may feed.
	// An older queue has had its own copies, which a replay would repeat.
	ReplayToQueue(t *queue.Turn, r *Registry, c *Consumer, d *Destination)
}

// Past is what a Retainer keeps of one topic. Any goroutine may call it.
type Past interface {
	// Record is called as the topic takes the batch's message with that index.
	Record(batch *Batch, index int) error
	// Remember is Record for a Plain message without a batch, which may be a draft. It is called under the sequencer.
	Remember(t *queue.Turn, m *message.Message)
	// IsEmpty reports whether removing the topic would lose no retained message. With strict, it would lose none that
	// a recovery policy keeps either.
	IsEmpty(t *queue.Turn, strict bool) bool
	// Expire drops what is too old, and Clear drops all.
	Expire(t *queue.Turn)
	Clear()
}

// Limiter bounds what each user has of the broker. All but AdmitSends are called with the registry locked for writing.
type Limiter interface {
	Reload(r *Registry)
	AdmitConnection(c *Connection) error
	AdmitConsumer(c *Consumer) error
	AdmitDestination(by *security.Principal) error
	// AdmitSends counts messages that are about to be committed, or returns the *quota.Limit that they have to wait for.
	AdmitSends(by *security.Principal, first *message.Message, count int) error
}

// Service answers the messages that clients send to some names that start with "ActiveMQ.".
type Service interface {
	Serves(name destination.Name) bool
	// Serve is called on the client's reader, with no lock held. It may block.
	Serve(t *queue.Turn, c *Connection, request *message.Message) error
}

// IsService reports whether a message to the name is a request to the broker.
func (b *Broker) IsService(name destination.Name) bool { return b.serviceOf(name) != nil }

func (b *Broker) serviceOf(name destination.Name) Service {
	if !strings.HasPrefix(name.Path, "ActiveMQ.") || name.IsComposite() {
		return nil
	}
	for _, service := range b.Features.Services {
		if service.Serves(name) {
			return service
		}
	}
	return nil
}

// Transactions gathers the transacted work of one connection. It is called on that connection's reader.
type Transactions interface {
	// AddSend adds a message and its other versions to a transaction, or makes that roll back if the broker has refused it.
	AddSend(t *queue.Turn, id info.Transaction, m *message.Message, more []*message.Message, refusal error) error
	AddAck(t *queue.Turn, id info.Transaction, c *Consumer, acknowledged queue.Range) error
	// LeaveAll is called as the connection closes.
	LeaveAll(t *queue.Turn)
}

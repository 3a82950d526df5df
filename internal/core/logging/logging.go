// Package logging is ActiveMQ's logging plugin: it writes a line for each event of the kinds that are turned on.
package logging

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Observer implements broker.Observer.
type Observer struct{ Broker *broker.Broker }

// Wants implements broker.TrafficObserver.
func (Observer) Wants(kind broker.EventKind, rules *policy.Rules, _ *policy.Policy) bool {
	switch wanted := rules.Plugins.Logging; kind {
	case broker.ConnectionOpened, broker.ConnectionClosed:
		return wanted.Connections
	case broker.SessionChanged:
		return wanted.Sessions
	case broker.ConsumerOpened, broker.ConsumerClosed, broker.Dispatched, broker.Consumed:
		return wanted.Consumers
	case broker.ProducerOpened, broker.ProducerClosed, broker.Received:
		return wanted.Producers
	case broker.TransactionChanged:
		return wanted.Transactions
	case broker.DestinationAdded, broker.DestinationRemoved, broker.Died:
		return wanted.Internal
	default:
		return false
	}
}

// Observe implements broker.Observer.
func (o Observer) Observe(_ *queue.Turn, e broker.Event) {
	if !o.Wants(e.Kind, o.Broker.Rules(), nil) {
		return
	}
	switch log := o.Broker.Logger.Info; e.Kind {
	case broker.ConnectionOpened:
		log("added a connection", "connection", e.Connection.Info)
	case broker.ConnectionClosed:
		log("removed a connection", "connection", e.Connection.Info)
	case broker.SessionChanged:
		log(e.Step, "connection", e.Connection.Info.ID, "session", e.Session)
	case broker.ConsumerOpened:
		log("added a consumer", "consumer", e.Consumer.Info())
	case broker.ConsumerClosed:
		log("removed a consumer", "consumer", e.Consumer.Info())
	case broker.Dispatched:
		log("dispatched a message", about(&e, "consumer", e.Consumer.Info().ID, "redeliveries", e.Redeliveries)...)
	case broker.Consumed:
		log("a message was acknowledged", about(&e, "consumer", e.Consumer.Info().ID)...)
	case broker.ProducerOpened:
		log("added a producer", "producer", e.Producer)
	case broker.ProducerClosed:
		log("removed a producer", "producer", e.Producer)
	case broker.Received:
		log("received a message", about(&e, "connection", e.Connection.Info.ID, "bytes", len(e.Message.Wire))...)
	case broker.TransactionChanged:
		log(e.Step, "transaction", e.Transaction, "connection", e.Connection.Info.ID)
	case broker.DestinationAdded:
		log("added a destination", "destination", e.Destination.Name)
	case broker.DestinationRemoved:
		log("removed a destination", "destination", e.Destination.Name)
	case broker.Died:
		log("a message died", about(&e, "reason", e.Reason, "deadLettered", e.DeadLettered)...)
	}
}

// about returns the pairs that every line about a message starts with, and then the others.
func about(e *broker.Event, more ...any) []any {
	return append([]any{"id", e.Message.MessageID(), "destination", e.Where, "correlationID", e.Message.CorrelationID}, more...)
}

// Package info describes what clients open at a broker, in terms that belong to no protocol.
// Adapters hand these descriptions to the broker, and advisory messages carry them.
package info

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// Connection describes a client. It holds no password, because advisories publish it.
type Connection struct {
	ID       string
	ClientID string
	User     string
	// Address is where the client connects from, such as "tcp://127.0.0.1:40000".
	Address string
}

// Producer describes a sender. Its destination is zero if each message names its own.
type Producer struct {
	ID          message.ClientID
	Destination destination.Name
	// WindowBytes, if positive, is how much it may have sent without having heard that the broker has taken it.
	WindowBytes int32
}

// Consumer describes a receiver.
type Consumer struct {
	ID          message.ClientID
	Destination destination.Name
	Selector    string
	// ClientID and Subscription name a durable subscription.
	ClientID     string
	Subscription string
	// Prefetch is how many messages may be on their way to the application; with 0 it pulls each one.
	Prefetch int32
	// PendingLimit, if positive, is how many messages a topic keeps for the consumer beyond its prefetch.
	PendingLimit int32
	Priority     int8
	Browser      bool
	NoLocal      bool
	Exclusive    bool
	Retroactive  bool
	Sharing      Sharing
	// Releases is set if the client may hand a message back, so that even a plain topic subscription has to keep
	// its messages until they are acknowledged.
	Releases bool
	// ClientAcknowledges is set if each acknowledgement comes from the client, and none from the protocol on its behalf.
	// Such an acknowledgement can confirm the message's send before that is stored.
	ClientAcknowledges bool
	// TracksTemporaries is set if the client refuses to answer to a temporary destination before it has heard of it.
	// Such advisories then go out even to a congested connection, so the protocol has to hold them to the prefetch.
	TracksTemporaries bool
	// NoDefaultRecovery limits what Retroactive brings to retained messages and what a recovery policy keeps, and has
	// no policy make the consumer retroactive.
	NoDefaultRecovery bool
	Matching          Matching
	// Path is empty unless the consumer is a bridge's. It then stands for Origin, at the first broker of the path.
	Path   message.Path
	Origin message.ClientID
}

// Matching narrows the messages that a topic subscription takes.
type Matching struct {
	// Precedence, unless it is 0, has the subscription take a message only if no other of its client's subscriptions
	// with a precedence does: the highest gets it.
	Precedence int8
	// SkipReserved keeps its wildcards from matching advisory topics, and those that start with "$".
	SkipReserved bool
	// Retired has it take only the messages that it keeps another of its client's subscriptions from getting.
	Retired bool
}

// Sharing describes a named topic subscription whose consumers divide its messages between them.
type Sharing struct {
	Shared bool
	// Global puts the name outside the client id, so that any connection may join.
	Global bool
	// Transient ends the subscription with its last consumer, where otherwise it is durable.
	Transient bool
}

// Destination tells that a destination was made or removed, and by which connection if any.
type Destination struct {
	Name       destination.Name
	Connection string
	Removed    bool
	// Path is empty unless a bridge has made it, for a temporary destination at the first broker of the path.
	Path message.Path
}

// Bridge describes the broker that a bridge forwards to. Accepted is set if that one has dialled.
type Bridge struct {
	ID, Name, URL string
	Accepted      bool
}

// ConnectionClosed is the id of a connection that has ended.
type ConnectionClosed string

// ProducerClosed is the id of a producer that has ended.
type ProducerClosed message.ClientID

// ConsumerClosed is the id of a consumer that has ended.
type ConsumerClosed message.ClientID

// Unsubscribed tells that a durable subscription was deleted.
type Unsubscribed struct {
	Connection   string
	ClientID     string
	Subscription string
}

// Transaction identifies a transaction. The zero value means none.
type Transaction struct {
	// Connection and Local identify a local transaction.
	Connection string
	Local      int64
	// XA is set for a branch of a distributed transaction, which Format, Global and Branch identify.
	XA     bool
	Format int32
	Global string
	Branch string
}

// IsZero reports whether t identifies no transaction.
func (t Transaction) IsZero() bool { return !t.XA && t.Connection == "" }

// String gives the id for logs and errors.
func (t Transaction) String() string {
	if t.XA {
		return fmt.Sprintf("XID:[%d,globalId=%x,branchId=%x]", t.Format, t.Global, t.Branch)
	}
	return fmt.Sprintf("TX:%s:%d", t.Connection, t.Local)
}

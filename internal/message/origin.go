package message

import (
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
)

// The properties of a message that has been dead-lettered, moved or copied.
const (
	CauseProperty              = "dlqDeliveryFailureCause"
	OriginalExpirationProperty = "originalExpiration"
	// RetriesProperty counts how often an operator has sent a dead letter on.
	RetriesProperty = "dlqRetries"
	// CopyProperty tells apart the copies that an operator makes of one message, which all keep its id.
	CopyProperty = "copyId"
	// These name the durable subscription that it has left.
	clientIDProperty, subscriptionProperty = "originalClientId", "originalSubscription"
)

// Origin is where a dead letter died, or where a message was first moved from. It is zero if nothing is recorded.
type Origin struct {
	Destination destination.Name
	// Subscription is empty for a queue, and for a topic's subscription that is not durable.
	ClientID, Subscription string
}

// Origin returns what the message records. Its strings may point into the message.
func (m *Message) Origin() Origin {
	origin := Origin{Destination: m.OriginalDestination}
	if origin.Destination.Kind == destination.Topic {
		origin.ClientID, origin.Subscription = m.Property(clientIDProperty).String, m.Property(subscriptionProperty).String
	}
	return origin
}

// Record writes the origin into a message's header and properties, in place of what those claim.
func (o Origin) Record(header *Header, properties Map) Map {
	header.OriginalDestination = o.Destination
	properties = properties.Without(clientIDProperty, subscriptionProperty)
	if o.Subscription == "" {
		return properties
	}
	return properties.With(clientIDProperty, o.ClientID).With(subscriptionProperty, o.Subscription)
}

// String gives the origin for people.
func (o Origin) String() string {
	if o.Subscription == "" {
		return o.Destination.String()
	}
	return fmt.Sprintf("%s, subscription %q of client %q", o.Destination, o.Subscription, o.ClientID)
}

// Retries returns the value of RetriesProperty.
func (m *Message) Retries() int64 { return m.Property(RetriesProperty).Integer }

// IsSet reports whether the message has a property that is true, or a string that says so.
func (m *Message) IsSet(property string) bool {
	value := m.Directive(property)
	return value.Bool || strings.EqualFold(value.String, "true")
}

// At returns the header that a message shows when it is read from a destination, to which routing may have taken it.
func (h Header) At(name destination.Name) Header {
	if name != h.Destination {
		h.OriginalDestination, h.Destination = h.Destination, name
	}
	return h
}

// Redirect returns the message with the header that it has at a destination.
func (m *Message) Redirect(to destination.Name) (*Message, error) {
	if to == m.Destination {
		return m, nil
	}
	return m.Revise(m.At(to), m.Properties())
}

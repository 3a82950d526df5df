package broker

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// The properties of a dead letter.
const (
	CauseProperty = "dlqDeliveryFailureCause"
	// These name the durable subscription that it died in.
	clientIDProperty, subscriptionProperty = "originalClientId", "originalSubscription"
	// retriesProperty counts how often an operator has sent it on.
	retriesProperty = "dlqRetries"
)

// copyProperty tells apart the copies that an operator makes of one message, which all keep its id.
const copyProperty = "copyId"

// Origin is where a dead letter died, or where a message was first moved from. It is zero if nothing is recorded.
type Origin struct {
	Destination destination.Name
	// Subscription is empty for a queue, and for a topic's subscription that is not durable.
	ClientID, Subscription string
}

// OriginOf returns what a message records. Its strings may point into the message.
func OriginOf(m *message.Message) Origin {
	origin := Origin{Destination: m.OriginalDestination}
	if origin.Destination.Kind == destination.Topic {
		origin.ClientID, origin.Subscription = m.Property(clientIDProperty).String, m.Property(subscriptionProperty).String
	}
	return origin
}

// String gives the origin for people.
func (o Origin) String() string {
	if o.Subscription == "" {
		return o.Destination.String()
	}
	return fmt.Sprintf("%s, subscription %q of client %q", o.Destination, o.Subscription, o.ClientID)
}

// stamp records which subscription a message leaves, in place of what its properties claim.
func (bl *backlog) stamp(properties message.Map) message.Map {
	properties = properties.Without(clientIDProperty, subscriptionProperty)
	if s := bl.subscriber; s != nil && s.durable() {
		return properties.With(clientIDProperty, s.key.clientID).With(subscriptionProperty, s.key.name)
	}
	return properties
}

// revived marks the properties of a dead letter that an operator sends on, so that its next death is a new one.
func revived(m *message.Message, properties message.Map) message.Map {
	if properties.Get(CauseProperty) == nil && properties.Get("originalExpiration") == nil {
		return properties
	}
	return properties.With(retriesProperty, m.Property(retriesProperty).Integer+1)
}

// deathID is what the store's audit knows a message's death by, where only one dead letter of it is to be kept.
func deathID(m *message.Message, to destination.Name) message.ID {
	id := m.ID
	id.Producer.Connection = to.String() + " " + id.Producer.Connection
	if retries := m.Property(retriesProperty).Integer; retries != 0 {
		id.Producer.Connection = fmt.Sprint(retries, " ", id.Producer.Connection)
	}
	return id
}

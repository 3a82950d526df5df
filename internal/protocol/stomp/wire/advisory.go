package wire

import (
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

var destinationClasses = [...]string{
	destination.Queue: "ActiveMQQueue", destination.Topic: "ActiveMQTopic",
	destination.TempQueue: "ActiveMQTempQueue", destination.TempTopic: "ActiveMQTempTopic",
}

// AdvisoryOf describes the subject of an advisory, under the names of ActiveMQ's classes and fields.
func AdvisoryOf(subject any) Element {
	switch s := subject.(type) {
	case info.Connection:
		return object("ConnectionInfo", connectionID("connectionId", s.ID), field("clientId", s.ClientID),
			field("clientIp", s.Address), field("userName", s.User))
	case info.Producer:
		return object("ProducerInfo", clientID("producerId", s.ID), named("destination", s.Destination))
	case info.Consumer:
		return object("ConsumerInfo", clientID("consumerId", s.ID), named("destination", s.Destination),
			field("prefetchSize", s.Prefetch), field("maximumPendingMessageLimit", s.PendingLimit), field("browser", s.Browser),
			field("selector", s.Selector), field("clientId", s.ClientID), field("subscriptionName", s.Subscription),
			field("noLocal", s.NoLocal), field("exclusive", s.Exclusive), field("retroactive", s.Retroactive), field("priority", s.Priority))
	case info.Destination:
		var operation int8
		if s.Removed {
			operation = 1
		}
		return object("DestinationInfo", connectionID("connectionId", s.Connection), named("destination", s.Name), field("operationType", operation))
	case info.Bridge:
		return object("BrokerInfo", object("brokerId", field("value", s.ID)), field("brokerURL", s.URL), field("brokerName", s.Name),
			field("duplexConnection", s.Accepted))
	case info.Unsubscribed:
		return object("RemoveSubscriptionInfo", connectionID("connectionId", s.Connection), field("clientId", s.ClientID),
			field("subscriptionName", s.Subscription))
	case info.ConnectionClosed:
		return removal("ConnectionId", connectionID("objectId", string(s)))
	case info.ConsumerClosed:
		return removal("ConsumerId", clientID("objectId", message.ClientID(s)))
	case info.ProducerClosed:
		return removal("ProducerId", clientID("objectId", message.ClientID(s)))
	case *message.Message:
		body, _ := s.Body() // One that cannot be read is left out, as most are.
		if body.Kind != message.TextBody {
			body.Bytes = nil
		}
		return object(body.Kind.JavaClass(),
			object("messageId", field("textView", s.ID.String()), clientID("producerId", s.ID.Producer), field("producerSequenceId", s.ID.Sequence)),
			named("destination", s.Destination), named("originalDestination", s.OriginalDestination), named("replyTo", s.ReplyTo),
			field("correlationId", s.CorrelationID), field("type", s.Type), field("groupID", s.GroupID), field("userID", s.UserID),
			field("expiration", s.Expiration), field("timestamp", s.Timestamp), field("priority", int8(s.Priority)),
			field("persistent", s.Persistent), field("properties", s.Properties()), field("text", string(body.Bytes)))
	default:
		return ElementOf(nil)
	}
}

// object leaves out the fields that are empty, as XStream does those that are null.
func object(name string, fields ...Element) Element {
	e := Element{name: name}
	for _, f := range fields {
		if f.text != "" || len(f.children) > 0 {
			e.children = append(e.children, f)
		}
	}
	return e
}

func field(name string, value any) Element {
	e := ElementOf(value)
	e.name = name
	return e
}

func connectionID(name, id string) Element { return object(name, field("value", id)) }

func clientID(name string, id message.ClientID) Element {
	return object(name, field("connectionId", id.Connection), field("sessionId", id.Session), field("value", id.Value))
}

func named(name string, d destination.Name) Element {
	e := object(name, field("string", d.Path))
	e.class = destinationClasses[d.Kind]
	return e
}

func removal(class string, id Element) Element {
	id.class = class
	return object("RemoveInfo", id)
}

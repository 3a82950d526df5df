package wire

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// subjectProperty tells a receiver of advisories what each is about, since AMQP does not carry the subject itself.
const subjectProperty = "ActiveMqDataStructureType"

// subjectClass returns the name of the Java class of an advisory's subject. It is empty if there is none.
func subjectClass(subject any) string {
	switch s := subject.(type) {
	case info.Connection:
		return "ConnectionInfo"
	case info.Producer:
		return "ProducerInfo"
	case info.Consumer:
		return "ConsumerInfo"
	case info.Destination:
		return "DestinationInfo"
	case info.Bridge:
		return "BrokerInfo"
	case info.Unsubscribed:
		return "RemoveSubscriptionInfo"
	case info.ConnectionClosed, info.ConsumerClosed, info.ProducerClosed:
		return "RemoveInfo"
	case *message.Message:
		body, _ := s.Body() // Its kind is known even if it cannot be read.
		return body.Kind.JavaClass()
	default:
		return ""
	}
}

package wire

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// Subject undoes subjectOf, for the protocols that describe advisories in their own way.
func (format) Subject(m *message.Message) any {
	switch s := envelopeOf(m).Subject.(type) {
	case *ConnectionInfo:
		return s.Connection
	case *ConsumerInfo:
		return s.Consumer
	case *ProducerInfo:
		return s.Producer
	case *DestinationInfo:
		return s.Destination
	case *BrokerInfo:
		return info.Bridge{ID: s.BrokerID, Name: s.Name, URL: s.URL, Accepted: s.Duplex}
	case *RemoveSubscriptionInfo:
		return s.Unsubscribed
	case *RemoveInfo:
		switch s.What {
		case RemoveConnection:
			return info.ConnectionClosed(s.ID.Connection)
		case RemoveConsumer:
			return info.ConsumerClosed(s.ID)
		case RemoveProducer:
			return info.ProducerClosed(s.ID)
		}
	case *Envelope:
		if inner, err := s.Encode(); err == nil {
			return inner
		}
	}
	return nil
}

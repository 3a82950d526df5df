package selector

import (
	"cmp"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// variable reads a header or, if header is nil, a property.
type variable struct {
	name   string
	header func(Candidate) message.Value
}

func newVariable(name string) *variable { return &variable{name, headers[name]} }

func (n *variable) evaluate(c Candidate) message.Value {
	if n.header != nil {
		return n.header(c)
	}
	return c.Message.Property(n.name)
}

var headers = map[string]func(Candidate) message.Value{
	"JMSCorrelationID":  func(c Candidate) message.Value { return headerString(c.Message.CorrelationID) },
	"JMSType":           func(c Candidate) message.Value { return headerString(c.Message.Type) },
	"JMSXGroupID":       func(c Candidate) message.Value { return headerString(c.Message.GroupID) },
	"JMSXGroupSeq":      func(c Candidate) message.Value { return integerValue(int64(c.Message.GroupSequence)) },
	"JMSPriority":       func(c Candidate) message.Value { return integerValue(int64(c.Message.Priority)) },
	"JMSTimestamp":      func(c Candidate) message.Value { return integerValue(c.Message.Timestamp) },
	"JMSExpiration":     func(c Candidate) message.Value { return integerValue(c.Message.Expiration) },
	"JMSRedelivered":    func(c Candidate) message.Value { return boolValue(c.redeliveries() > 0) },
	"JMSXDeliveryCount": func(c Candidate) message.Value { return integerValue(c.redeliveries() + 1) },
	"JMSReplyTo":        func(c Candidate) message.Value { return headerName(c.Message.ReplyTo) },
	"JMSDestination": func(c Candidate) message.Value {
		return headerName(cmp.Or(c.Message.OriginalDestination, c.Destination, c.Message.Destination))
	},
	"JMSDeliveryMode": func(c Candidate) message.Value {
		if c.Message.Persistent {
			return stringValue("PERSISTENT")
		}
		return stringValue("NON_PERSISTENT")
	},
	"JMSMessageID": func(c Candidate) message.Value {
		if c.Message.ID == (message.ID{}) {
			return unknown
		}
		return stringValue(c.Message.MessageID())
	},
	"JMSXUserID": func(c Candidate) message.Value {
		if c.Message.UserID == "" {
			return c.Message.Property("JMSXUserID")
		}
		return stringValue(c.Message.UserID)
	},
}

func (c Candidate) redeliveries() int64 { return int64(c.Redeliveries) + int64(c.Message.Redeliveries) }

func headerString(text string) message.Value {
	if text == "" {
		return unknown
	}
	return stringValue(text)
}

func headerName(name destination.Name) message.Value { return headerString(name.String()) }

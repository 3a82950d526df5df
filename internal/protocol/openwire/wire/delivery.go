package wire

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// MessageDispatch gives a message to a consumer. Without a message it ends a pull or a browse.
type MessageDispatch struct {
	Base
	Consumer     message.ClientID
	Destination  destination.Name
	Redeliveries int32

	// Message must have this package's Format. It is sent unchanged, but for the fields below.
	Message *message.Message
	// Copy sends the message as a copy in Destination of what was sent to its own destination.
	Copy           bool
	BrokerSequence int64
	OutTimeMillis  int64
	FirstOfGroup   bool
}

func (*MessageDispatch) code() byte { return typeMessageDispatch }

func (v *MessageDispatch) fields(c *coder) {
	v.Base.fields(c)
	c.consumerID(&v.Consumer, cached)
	c.destination(&v.Destination, cached)
	switch {
	case !c.writing:
		v.readMessage(c)
	case v.Message == nil:
		c.nested(0)
	case v.Copy || !c.matchesFormat():
		v.rewriteMessage(c)
	default:
		v.copyMessage(c)
	}
	c.int32(&v.Redeliveries)
}

// copyMessage writes the message's own bytes around the fields that a dispatch sets.
func (v *MessageDispatch) copyMessage(c *coder) {
	c.present(true)
	stored, sequence, outTime := v.Message.Wire, v.Message.Marks[markSequence], v.Message.Marks[markOutTime]
	c.data = binary.BigEndian.AppendUint64(append(c.data, stored[:sequence]...), uint64(v.BrokerSequence))
	c.lasting(stored[sequence+8 : outTime])
	c.data = binary.BigEndian.AppendUint64(c.data, uint64(v.OutTimeMillis))
	c.present(v.FirstOfGroup)
	c.data = append(c.data, stored[outTime+9:]...)
}

func (v *MessageDispatch) rewriteMessage(c *coder) {
	var e Envelope
	e.reread(v.Message)
	if v.Copy {
		e.OriginalDestination, e.Destination = e.Destination, v.Destination
	}
	e.BrokerSequence, e.OutTimeMillis, e.FirstOfGroup = v.BrokerSequence, v.OutTimeMillis, v.FirstOfGroup
	c.nested(e.Type)
	e.fields(c)
}

func (v *MessageDispatch) readMessage(c *coder) {
	e := Envelope{Type: c.nested(0)}
	if e.Type == 0 {
		return
	}
	e.readFields(c)
	if c.err == nil {
		v.BrokerSequence, v.OutTimeMillis, v.FirstOfGroup = e.BrokerSequence, e.OutTimeMillis, e.FirstOfGroup
		v.Message, c.err = e.Encode()
	}
}

// MessagePull asks for one message, for a consumer without prefetch.
type MessagePull struct {
	Base
	Consumer    message.ClientID
	Destination destination.Name
	// TimeoutMillis is 0 to wait for ever, and negative to be answered now.
	TimeoutMillis int64
	CorrelationID string
	MessageID     MessageID
}

func (*MessagePull) code() byte { return typeMessagePull }

func (v *MessagePull) fields(c *coder) {
	v.Base.fields(c)
	c.consumerID(&v.Consumer, cached)
	c.destination(&v.Destination, cached)
	c.int64(&v.TimeoutMillis)
	if c.version >= 3 {
		c.string(&v.CorrelationID)
		c.messageID(&v.MessageID)
	}
}

// The kinds of MessageAck.
const (
	AckDelivered byte = iota
	AckPoison
	AckStandard
	AckRedelivered
	AckIndividual
	AckUnmatched
	AckExpired
)

// MessageAck reports on the messages from First to Last, in the order of their dispatch to one consumer.
type MessageAck struct {
	Base
	Destination destination.Name
	Transaction info.Transaction
	Consumer    message.ClientID
	Kind        byte
	First, Last MessageID
	Count       int32
	PoisonCause Exception
}

func (*MessageAck) code() byte { return typeMessageAck }

func (v *MessageAck) fields(c *coder) {
	v.Base.fields(c)
	c.destination(&v.Destination, cached)
	c.transaction(&v.Transaction, cached)
	c.consumerID(&v.Consumer, cached)
	c.byte(&v.Kind)
	c.messageID(&v.First)
	c.messageID(&v.Last)
	c.int32(&v.Count)
	if c.version >= 7 {
		c.exception(&v.PoisonCause)
	}
}

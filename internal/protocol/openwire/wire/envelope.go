package wire

import (
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// The type bytes of messages.
const (
	typeMessage       = 23
	typeBytesMessage  = 24
	typeMapMessage    = 25
	typeObjectMessage = 26
	typeStreamMessage = 27
	typeTextMessage   = 28
	typeBlobMessage   = 29
)

func isMessage(typ byte) bool { return typ >= typeMessage && typ <= typeBlobMessage }

// What the elements of message.Message.Marks point at.
const (
	markSequence = iota
	markPropertiesStart
	markPropertiesEnd
	markOutTime // preceded by the in time, and followed by the first-of-group flag
	// The content's marks are 0 if it is compressed.
	markContentStart
	markContentEnd
)

// Envelope is a message with all the fields that it has on the wire.
type Envelope struct {
	Base
	message.Header
	Type                             byte
	Producer, TargetConsumer         message.ClientID
	Transaction, OriginalTransaction info.Transaction
	TextID                           string
	BrokerSequence                   int64
	Content, Properties              []byte
	Subject                          Command
	Cluster                          []string
	Arrival                          int64
	OutTimeMillis                    int64
	Compressed, Bridged, Droppable   bool
	FirstOfGroup                     bool
	BlobURL, BlobMIMEType            string
	BlobDeletedByBroker              bool

	// empty tells which of the header's strings are empty rather than null.
	empty struct{ groupID, correlationID, typ, userID bool }
	marks [6]uint32
}

func (e *Envelope) code() byte { return e.Type }

// leadingFields are those that tell whom to answer.
func (e *Envelope) leadingFields(c *coder) {
	e.Base.fields(c)
	c.producerID(&e.Producer, cached)
	c.destination(&e.Destination, cached)
	c.transaction(&e.Transaction, cached)
}

func (e *Envelope) fields(c *coder) {
	e.fieldsBeforeContent(c)
	c.content(&e.Content)
	e.fieldsAfterContent(c)
}

func (e *Envelope) fieldsBeforeContent(c *coder) {
	e.leadingFields(c)
	c.destination(&e.OriginalDestination, cached)
	id := MessageID{e.ID, e.TextID, e.BrokerSequence}
	c.messageID(&id)
	e.ID, e.TextID, e.BrokerSequence = id.ID, id.Text, id.BrokerSequence
	e.marks[markSequence] = c.position() - 8
	if e.ID.Producer.Connection == "" || e.Destination.IsZero() {
		c.fail("a message lacks its id or its destination")
	}
	c.transaction(&e.OriginalTransaction, cached)
	c.nullable(&e.GroupID, &e.empty.groupID)
	c.int32(&e.GroupSequence)
	c.nullable(&e.CorrelationID, &e.empty.correlationID)
	c.bool(&e.Persistent)
	c.int64(&e.Expiration)
	c.byte(&e.Priority)
	e.Priority = uint8(min(max(int8(e.Priority), 0), message.MaxPriority))
	c.destination(&e.ReplyTo, inline)
	c.int64(&e.Timestamp)
	c.nullable(&e.Header.Type, &e.empty.typ)
}

func (e *Envelope) fieldsAfterContent(c *coder) {
	contentEnd := c.position()
	c.bytes(&e.Properties)
	e.marks[markPropertiesStart], e.marks[markPropertiesEnd] = c.position()-uint32(len(e.Properties)), c.position()
	if c.checking() {
		c.checkMap(e.Properties)
	}
	c.subject(&e.Subject)
	c.consumerID(&e.TargetConsumer, cached)
	c.bool(&e.Compressed)
	if !e.Compressed {
		e.marks[markContentStart], e.marks[markContentEnd] = contentEnd-uint32(len(e.Content)), contentEnd
	} else {
		e.marks[markContentStart], e.marks[markContentEnd] = 0, 0
	}
	c.int32(&e.Redeliveries)
	c.path(&e.Path)
	c.int64(&e.Arrival)
	c.nullable(&e.UserID, &e.empty.userID)
	c.bool(&e.Bridged)
	if c.version >= 2 {
		c.bool(&e.Droppable)
	}
	if c.version >= 3 {
		c.brokerIDs(&e.Cluster)
		c.int64(&e.InTime)
		e.marks[markOutTime] = c.position()
		c.int64(&e.OutTimeMillis)
	}
	if c.version >= 10 {
		c.bool(&e.FirstOfGroup)
	}
	if e.Type == typeBlobMessage {
		c.string(&e.BlobURL)
		c.string(&e.BlobMIMEType)
		c.bool(&e.BlobDeletedByBroker)
	}
}

// read reads a type byte and the fields of a message.
func (e *Envelope) read(c *coder) {
	c.byte(&e.Type)
	e.readFields(c)
}

func (e *Envelope) readFields(c *coder) {
	if !isMessage(e.Type) {
		c.fail("found type %d where a message belongs", e.Type)
	}
	e.fields(c)
}

// subject codes the structure inside an advisory. Others are refused: an exception in this place lets a sender run code
// in an unpatched Java consumer.
func (c *coder) subject(v *Command) {
	var typ byte
	if *v != nil {
		typ = (*v).code()
	}
	switch typ = c.nested(typ); typ {
	case 0:
		return
	case typeBrokerInfo, typeConnectionInfo, typeConsumerInfo, typeProducerInfo, typeDestinationInfo,
		typeRemoveSubscriptionInfo, typeRemoveInfo:
	default:
		if !isMessage(typ) {
			c.fail("a message may not carry a structure of type %d", typ)
			return
		}
	}
	if !c.writing {
		*v = newCommand(typ)
	}
	if c.enter() {
		c.nest((*v).fields)
		c.leave()
	}
}

// WindowBytes is how much of its producer's window the message takes, as clients count it.
func (e *Envelope) WindowBytes() int32 {
	const overheadBytes = 1024
	return int32(overheadBytes + len(e.Content) + len(e.Properties))
}

// Encode returns the message in this package's Format, which has the layout of the newest version.
func (e *Envelope) Encode() (*message.Message, error) { return e.encode(false) }

// isFlat reports whether nothing is nested in the message but ids. Other structures have limits of their own, which only
// reading applies.
func (e *Envelope) isFlat() bool { return e.Subject == nil && e.Path == "" && e.Cluster == nil }

// encode leaves the fields of a flat envelope pointing into the message. It is trusted if it has just been read.
func (e *Envelope) encode(trusted bool) (*message.Message, error) {
	flat := e.isFlat()
	c := coder{writing: true, keeping: flat, trusted: trusted, version: NewestVersion, data: make([]byte, 0, e.encodedBytes())}
	c.byte(&e.Type)
	e.fields(&c)
	if c.err != nil {
		return nil, c.err
	} else if !flat {
		return Format.Parse(c.data)
	}
	m := e.over(c.data)
	m.Label = ""
	return m, nil
}

// encodedBytes is enough for the usual message, so that its bytes are allocated once.
func (e *Envelope) encodedBytes() int {
	const fixedBytes = 176
	room := func(text string) int { return len(text) + 4*min(len(text), 1) }
	return fixedBytes + len(e.Content) + len(e.Properties) + room(e.Producer.Connection) + room(e.ID.Producer.Connection) +
		room(e.TextID) + room(e.Destination.Path) + room(e.OriginalDestination.Path) + room(e.ReplyTo.Path) +
		room(e.GroupID) + room(e.CorrelationID) + room(e.Header.Type) + room(e.UserID) + room(e.Transaction.Connection) +
		room(e.Transaction.Global) + room(e.Transaction.Branch) + room(e.OriginalTransaction.Connection)
}

// over makes the message of an envelope that was read from data, or kept in it.
func (e *Envelope) over(data []byte) *message.Message {
	return &message.Message{Header: e.Header, Format: Format, Wire: data, Marks: e.marks,
		Plain: message.NamesNoDirective(e.Properties), Compressed: e.Compressed}
}

// reread parses a message again. That cannot fail: its bytes were validated when it was made.
func (e *Envelope) reread(m *message.Message) {
	e.read(&coder{data: m.Wire, version: NewestVersion, trusted: true})
}

func envelopeOf(m *message.Message) *Envelope {
	e := new(Envelope)
	e.reread(m)
	return e
}

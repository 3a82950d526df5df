package wire

import (
	"math"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// The type bytes of the structures that are not commands.
const (
	typeBridgeFilter     = 91
	typeQueue            = 100 // then topic, temporary queue and temporary topic, in the order of destination.Kind
	typeMessageID        = 110
	typeLocalTransaction = 111
	typeXATransaction    = 112
	typeConnectionID     = 120
	typeSessionID        = 121
	typeConsumerID       = 122
	typeProducerID       = 123
	typeBrokerID         = 124
)

// nested codes the start of a structure that may be null, and returns its type, or 0 for null.
func (c *coder) nested(typ byte) byte {
	if !c.present(typ != 0) {
		return 0
	}
	if c.byte(&typ); typ == 0 {
		c.fail("a structure has no type")
	}
	return typ
}

// expect codes the start of a structure that can have only one type, and reports whether its fields follow.
// A client builds whatever type it is sent, so no other type may pass through the broker.
func (c *coder) expect(typ byte, present bool) bool {
	if !c.present(present) {
		return false
	}
	found := typ
	if c.byte(&found); found != typ {
		c.fail("found type %d where type %d belongs", found, typ)
	}
	return c.err == nil
}

func (c *coder) destination(v *destination.Name) {
	var typ byte
	if !v.IsZero() {
		typ = typeQueue + byte(v.Kind-destination.Queue)
	}
	if typ = c.nested(typ); typ == 0 {
		return
	}
	if typ < typeQueue || typ > typeQueue+byte(destination.TempTopic-destination.Queue) {
		c.fail("found type %d where a destination belongs", typ)
		return
	}
	v.Kind = destination.Queue + destination.Kind(typ-typeQueue)
	if c.string(&v.Path); c.checking() && !v.Portable() {
		c.fail("the destination name %.80q is blank or has options", v.Path)
	}
}

func (c *coder) connectionID(v *string) {
	if c.expect(typeConnectionID, *v != "") {
		c.string(v)
	}
}

func (c *coder) brokerID(v *string) {
	if c.expect(typeBrokerID, *v != "") {
		c.string(v)
	}
}

func (c *coder) consumerID(v *message.ClientID) {
	if c.expect(typeConsumerID, v.Connection != "") {
		c.idFields(typeConsumerID, v)
	}
}

func (c *coder) producerID(v *message.ClientID) {
	if c.expect(typeProducerID, v.Connection != "") {
		c.idFields(typeProducerID, v)
	}
}

// idFields codes the parts of a connection, session, consumer or producer id.
func (c *coder) idFields(typ byte, v *message.ClientID) {
	c.string(&v.Connection)
	switch typ {
	case typeConnectionID:
	case typeSessionID:
		c.int64(&v.Session)
	case typeConsumerID:
		c.int64(&v.Session)
		c.int64(&v.Value)
	case typeProducerID:
		c.int64(&v.Value)
		c.int64(&v.Session)
	default:
		c.fail("found type %d where an id belongs", typ)
	}
}

// MessageID is a message's id with the sequence number that the broker gave it.
type MessageID struct {
	message.ID
	Text           string
	BrokerSequence int64
}

// IsZero reports whether the id is null.
func (id *MessageID) IsZero() bool { return *id == MessageID{} }

func (c *coder) messageID(v *MessageID) {
	if !c.expect(typeMessageID, c.writing && !v.IsZero()) {
		return
	}
	if c.version >= 10 {
		c.string(&v.Text)
	}
	c.producerID(&v.Producer)
	c.int64(&v.Sequence)
	c.int64(&v.BrokerSequence)
}

func (c *coder) transaction(v *info.Transaction) {
	var typ byte
	if v.XA {
		typ = typeXATransaction
	} else if !v.IsZero() {
		typ = typeLocalTransaction
	}
	switch typ = c.nested(typ); typ {
	case 0:
	case typeLocalTransaction:
		c.int64(&v.Local)
		if c.connectionID(&v.Connection); v.IsZero() {
			c.fail("a local transaction names no connection")
		}
	case typeXATransaction:
		v.XA = true
		c.int32(&v.Format)
		c.opaque(&v.Global)
		c.opaque(&v.Branch)
	default:
		c.fail("found type %d where a transaction id belongs", typ)
	}
}

// array codes a list that may be null. It grows as elements are read, whatever count was declared.
func array[T any](c *coder, v *[]T, element func(*coder, *T)) {
	if !c.present(*v != nil) {
		return
	}
	n := uint16(min(len(*v), math.MaxInt16))
	if c.uint16(&n); n > math.MaxInt16 {
		c.fail("an array has a negative length")
	}
	c.nest(func(c *coder) {
		for i := 0; i < int(n) && (c.writing || c.another(maxArrayElements)); i++ {
			if !c.writing {
				*v = append(*v, *new(T))
			}
			element(c, &(*v)[i])
		}
	})
}

// Exception is a Java exception without its stack trace. The zero value is null.
type Exception struct {
	Class   string
	Message string
}

// Error gives the exception as Java prints it.
func (e Exception) Error() string {
	if e.Message == "" {
		return e.Class
	}
	return e.Class + ": " + e.Message
}

func (c *coder) exception(v *Exception) {
	if c.present(v.Class != "") {
		c.string(&v.Class)
		c.string(&v.Message)
	}
}

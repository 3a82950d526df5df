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
	typeTempTopic        = 103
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
	c.byte(&typ)
	if typ == 0 {
		c.fail("a structure has no type")
	}
	if c.bits != nil && isMessage(typ) && c.present(false) {
		c.fail("a message is nested as a frame of its own")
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
	c.byte(&found)
	if found != typ {
		c.fail("found type %d where type %d belongs", found, typ)
	}
	return c.err == nil
}

// identifier is a destination or an id of any kind but a message's: all that the marshalling cache can hold.
type identifier struct {
	// session is also the format of an XA branch, and value the number of a local transaction.
	session, value int64
	// typ is 0 for null.
	typ byte
	// name is that of a destination, a connection or a broker, or the global part of an XA id.
	name, branch string
}

// placing says how a field holds its identifier. The protocol fixes that for each field.
type placing bool

const (
	// inline is always written out.
	inline placing = false
	// cached may be a slot of the marshalling cache.
	cached placing = true
)

// identifier codes one whose type lies between first and last, or that is null.
func (c *coder) identifier(v *identifier, how placing, first, last byte) {
	if how == cached && c.cache != nil {
		c.throughCache(v, first, last)
	} else {
		c.identifierFields(v, first, last)
	}
}

// skipsNull codes a null identifier in the layout of Format, where it is one byte, and reports whether it was one.
// Most identifiers of a message are null, and this spares them the general way.
func (c *coder) skipsNull(isNull bool) bool {
	switch {
	case c.bits != nil || c.cache != nil:
		return false
	case c.writing && isNull:
		c.data = append(c.data, 0)
		return true
	case !c.writing && c.at < len(c.data) && c.data[c.at] == 0:
		c.at++
		return true
	}
	return false
}

// allows reports whether the identifier is neither null nor of a wrong type.
func (c *coder) allows(v *identifier, first, last byte) bool {
	if v.typ != 0 && (v.typ < first || v.typ > last) {
		c.fail("found type %d where type %d to %d belongs", v.typ, first, last)
		*v = identifier{}
	}
	return v.typ != 0
}

func (c *coder) identifierFields(v *identifier, first, last byte) {
	v.typ = c.nested(v.typ)
	if !c.allows(v, first, last) {
		return
	}
	switch v.typ {
	case typeConnectionID, typeBrokerID:
		c.string(&v.name)
	case typeSessionID:
		c.string(&v.name)
		c.int64(&v.session)
	case typeConsumerID:
		c.string(&v.name)
		c.int64(&v.session)
		c.int64(&v.value)
	case typeProducerID:
		c.string(&v.name)
		c.int64(&v.value)
		c.int64(&v.session)
	case typeLocalTransaction:
		c.int64(&v.value)
		c.connectionID(&v.name, cached)
		if v.name == "" && v.value == 0 {
			c.fail("a local transaction names no connection")
		}
	case typeXATransaction:
		format := int32(v.session)
		c.int32(&format)
		v.session = int64(format)
		c.opaque(&v.name)
		c.opaque(&v.branch)
	default:
		c.string(&v.name)
		if c.checking() && !v.destination().Portable() {
			c.fail("the destination name %.80q is blank or has options", v.name)
		}
	}
}

func (v *identifier) destination() destination.Name {
	return destination.Name{Kind: destination.Queue + destination.Kind(v.typ-typeQueue), Path: v.name}
}

func (c *coder) destination(v *destination.Name, how placing) {
	if c.skipsNull(v.IsZero()) {
		return
	}
	var id identifier
	if !v.IsZero() {
		id.typ, id.name = typeQueue+byte(v.Kind-destination.Queue), v.Path
	}
	c.identifier(&id, how, typeQueue, typeTempTopic)
	if id.typ != 0 {
		*v = id.destination()
	}
}

// name codes an id that is only a string.
func (c *coder) name(typ byte, v *string, how placing) {
	id := identifier{name: *v}
	if *v != "" {
		id.typ = typ
	}
	c.identifier(&id, how, typ, typ)
	*v = id.name
}

func (c *coder) connectionID(v *string, how placing) { c.name(typeConnectionID, v, how) }

func (c *coder) brokerID(v *string, how placing) { c.name(typeBrokerID, v, how) }

func (c *coder) brokerIDs(v *[]string) {
	array(c, v, func(c *coder, id *string) { c.brokerID(id, inline) })
}

// clientID codes the id of a session, a consumer or a producer.
func (c *coder) clientID(typ byte, v *message.ClientID, how placing) {
	if c.skipsNull(v.Connection == "") {
		return
	}
	var id identifier
	if v.Connection != "" {
		id.typ, id.name, id.session, id.value = typ, v.Connection, v.Session, v.Value
	}
	c.identifier(&id, how, typ, typ)
	if id.typ != 0 {
		*v = id.clientID()
	}
}

func (v *identifier) clientID() message.ClientID {
	return message.ClientID{Connection: v.name, Session: v.session, Value: v.value}
}

func (c *coder) consumerID(v *message.ClientID, how placing) { c.clientID(typeConsumerID, v, how) }

func (c *coder) producerID(v *message.ClientID, how placing) { c.clientID(typeProducerID, v, how) }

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
	c.producerID(&v.Producer, cached)
	c.int64(&v.Sequence)
	c.int64(&v.BrokerSequence)
}

func (c *coder) transaction(v *info.Transaction, how placing) {
	if c.skipsNull(!v.XA && v.IsZero()) {
		return
	}
	var id identifier
	if v.XA {
		id = identifier{typ: typeXATransaction, session: int64(v.Format), name: v.Global, branch: v.Branch}
	} else if !v.IsZero() {
		id = identifier{typ: typeLocalTransaction, name: v.Connection, value: v.Local}
	}
	c.identifier(&id, how, typeLocalTransaction, typeXATransaction)
	switch id.typ {
	case typeXATransaction:
		*v = info.Transaction{XA: true, Format: int32(id.session), Global: id.name, Branch: id.branch}
	case typeLocalTransaction:
		*v = info.Transaction{Connection: id.name, Local: id.value}
	}
}

// array codes a list that may be null. It grows as elements are read, whatever count was declared.
func array[T any](c *coder, v *[]T, element func(*coder, *T)) {
	if !c.present(*v != nil) {
		return
	}
	n := uint16(min(len(*v), math.MaxInt16))
	c.uint16(&n)
	if n > math.MaxInt16 {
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

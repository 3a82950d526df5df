package message

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/panics"
)

// ValueKind is the type of a Value, as far as selectors tell types apart.
type ValueKind uint8

// The kinds of value. Whole numbers of every width are Integer; float and double are Float.
const (
	Null ValueKind = iota
	Bool
	Integer
	Float
	String
	// Opaque is a value that is present but compares with nothing: bytes, a char, a list or a map.
	Opaque
)

// Value is a header or a property, read without allocating. The zero value is null.
type Value struct {
	Kind    ValueKind
	Bool    bool
	Integer int64
	Float   float64
	String  string
}

// ValueOf converts the value of an Entry.
func ValueOf(value any) Value {
	switch v := value.(type) {
	case nil:
		return Value{}
	case bool:
		return Value{Kind: Bool, Bool: v}
	case int8:
		return Value{Kind: Integer, Integer: int64(v)}
	case int16:
		return Value{Kind: Integer, Integer: int64(v)}
	case int32:
		return Value{Kind: Integer, Integer: int64(v)}
	case int64:
		return Value{Kind: Integer, Integer: v}
	case float32:
		return Value{Kind: Float, Float: float64(v)}
	case float64:
		return Value{Kind: Float, Float: v}
	case string:
		return Value{Kind: String, String: v}
	default:
		return Value{Kind: Opaque}
	}
}

// Whole returns a number without its fraction, as Java's longValue does, or else the number that a string spells.
func (v Value) Whole() (n int64, ok bool) {
	switch {
	case v.Kind == Integer:
		return v.Integer, true
	case v.Kind == Float && math.Abs(v.Float) < math.MaxInt64:
		return int64(v.Float), true
	case v.Kind == String:
		n, err := strconv.ParseInt(strings.TrimSpace(v.String), 10, 64)
		return n, err == nil
	default:
		return 0, false
	}
}

// Property looks up one application property.
func (m *Message) Property(name string) Value { return m.Format.Property(m, name) }

// Directive looks up a property that asks something of the broker: one for scheduling, or for retaining.
func (m *Message) Directive(name string) Value {
	if m.Plain {
		return Value{}
	}
	return m.Property(name)
}

// The name of each directive starts with one of these.
const schedulingPrefix, retainingPrefix = "AMQ_SCHEDULED_", "ActiveMQ.Retain"

func isDirective(name string) bool {
	return strings.HasPrefix(name, schedulingPrefix) || strings.HasPrefix(name, retainingPrefix)
}

// NamesNoDirective reports whether encoded properties, whose names are in UTF-8, are those of a Plain message.
func NamesNoDirective(properties []byte) bool {
	return !bytes.Contains(properties, []byte(schedulingPrefix)) && !bytes.Contains(properties, []byte(retainingPrefix))
}

// Properties decodes all application properties.
func (m *Message) Properties() Map { return m.Format.Properties(m) }

// Body decodes the body.
func (m *Message) Body() (_ Body, err error) {
	defer panics.Recover("decode a body", &err)
	if m.Compressed {
		return m.sharedBody()
	}
	return m.Format.Body(m)
}

// Revise returns a message with the same body and another header and properties.
func (m *Message) Revise(header Header, properties Map) (*Message, error) {
	return m.Format.Revise(m, header, properties)
}

// Subject returns the Content.Subject of an advisory, or nil. Only the broker's own format has to keep one.
func (m *Message) Subject() any {
	if format, ok := m.Format.(interface{ Subject(*Message) any }); ok {
		return format.Subject(m)
	}
	return nil
}

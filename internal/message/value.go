package message

import "bytes"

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

// Property looks up one application property.
func (m *Message) Property(name string) Value { return m.Format.Property(m, name) }

// Directive looks up a property that asks something of the broker: one for scheduling, or for retaining.
func (m *Message) Directive(name string) Value {
	if m.Plain {
		return Value{}
	}
	return m.Property(name)
}

// NamesNoDirective reports whether encoded properties, whose names are in UTF-8, are those of a Plain message.
func NamesNoDirective(properties []byte) bool {
	return !bytes.Contains(properties, []byte("AMQ_SCHEDULED_")) && !bytes.Contains(properties, []byte("ActiveMQ.Retain"))
}

// Properties decodes all application properties.
func (m *Message) Properties() Map { return m.Format.Properties(m) }

// Body decodes the body.
func (m *Message) Body() (Body, error) { return m.Format.Body(m) }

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

package message

import "slices"

// Content is a message in the form that belongs to no protocol.
type Content struct {
	Header
	Properties Map
	Body       Body
	// Subject is what an advisory message is about: a type of package info, or a *Message.
	Subject any
}

// BodyKind is the JMS type of a message.
type BodyKind uint8

// The kinds of body.
const (
	NoBody BodyKind = iota
	TextBody
	BytesBody
	MapBody
	StreamBody
	ObjectBody
)

// Body is a decoded body.
type Body struct {
	Kind BodyKind
	// Withheld leaves only the kind, so that a text is null and not empty.
	Withheld bool
	// Bytes holds UTF-8 for a text, the bytes themselves, or a serialised Java object, which is never decoded.
	Bytes  []byte
	Map    Map
	Stream []any
}

// Flat returns the body's bytes, or a map or a stream in JSON.
func (b Body) Flat() []byte {
	switch b.Kind {
	case MapBody:
		return []byte(Text(b.Map))
	case StreamBody:
		return []byte(Text(b.Stream))
	default:
		return b.Bytes
	}
}

// Char is Java's char: one UTF-16 code unit.
type Char uint16

// Entry is a named value: nil, bool, int8, int16, int32, int64, float32, float64, Char, string, []byte, Map or []any.
type Entry struct {
	Name  string
	Value any
}

// Map holds entries in the order in which they were written.
type Map []Entry

// Get returns the named value, or nil.
func (m Map) Get(name string) any {
	for _, entry := range m {
		if entry.Name == name {
			return entry.Value
		}
	}
	return nil
}

// Without returns a copy that lacks the named entries.
func (m Map) Without(names ...string) Map {
	return slices.DeleteFunc(slices.Clone(m), func(e Entry) bool { return slices.Contains(names, e.Name) })
}

// With returns a copy in which name has the value.
func (m Map) With(name string, value any) Map { return append(m.Without(name), Entry{name, value}) }

package message

import (
	"slices"
	"sync"
)

// A draft is a message that has not been encoded. Its Wire is the frame that the sender's protocol has read, and is only
// borrowed. So a message that goes straight on to its consumers costs no allocation, and no conversion.
// Whoever keeps one takes Lasting or Copy.

// A draft has at most so many bytes and properties. Any Format can hold that, and Size is about right.
const maxDraftBytes, maxDraftProperties = 16 << 10, 16

// draft is the Format of its one message.
type draft struct {
	// Format is the one that Lasting encodes it in.
	Format
	message    Message
	properties Map
	kind       BodyKind
	bodyAt     int
	// room holds the Wire of a copy.
	room []byte
}

var drafts = sync.Pool{New: func() any { return new(draft) }}

// Draft makes a draft of small, non-persistent content whose body is the end of a frame. Other content is encoded at once.
func Draft(format Format, content *Content, frame []byte) (*Message, error) {
	if len(frame) > maxDraftBytes || !endsWith(frame, content.Body.Bytes) || !content.isSimple() {
		return encode(format, content, frame)
	}
	d, _ := drafts.Get().(*draft)
	d.Format, d.properties, d.kind, d.bodyAt = format, content.Properties, content.Body.Kind, len(frame)-len(content.Body.Bytes)
	return d.over(&content.Header, frame), nil
}

// isSimple reports whether the content asks nothing of the broker, and has nothing that a Format might refuse later.
func (c *Content) isSimple() bool {
	return !c.Persistent && (c.ReplyTo.IsZero() || c.ReplyTo.Check() == nil) && len(c.Properties) <= maxDraftProperties &&
		!slices.ContainsFunc(c.Properties, func(e Entry) bool { return isDirective(e.Name) })
}

func encode(format Format, content *Content, frame []byte) (*Message, error) {
	m, err := format.Compose(*content)
	if err == nil {
		m.frameBytes = uint32(len(frame))
	}
	return m, err
}

func endsWith(frame, body []byte) bool {
	return len(body) > 0 && len(body) <= len(frame) && &body[len(body)-1] == &frame[len(frame)-1]
}

func (d *draft) over(header *Header, frame []byte) *Message {
	m := &d.message
	m.Header, m.Format, m.Wire, m.Plain = *header, d, frame, true
	return m
}

// IsDraft reports whether the message lasts only until it is recycled.
func (m *Message) IsDraft() bool {
	_, is := m.Format.(*draft)
	return is
}

// Lasting returns the message itself, or the encoding of a draft.
func (m *Message) Lasting() (*Message, error) {
	if d, is := m.Format.(*draft); is {
		return encode(d.Format, &Content{Header: m.Header, Properties: d.properties, Body: d.body()}, m.Wire)
	}
	return m, nil
}

// Copy returns the message itself, or for a draft another that borrows nothing.
func (m *Message) Copy() *Message {
	from, is := m.Format.(*draft)
	if !is {
		return m
	}
	d, _ := drafts.Get().(*draft)
	if cap(d.room) > 2*len(m.Wire) {
		d.room = nil
	}
	d.Format, d.properties, d.kind, d.bodyAt = from.Format, from.properties, from.kind, from.bodyAt
	d.room = append(d.room[:0], m.Wire...)
	return d.over(&m.Header, d.room)
}

// Recycle ends a draft. It does nothing to any other message.
func (m *Message) Recycle() {
	if d, is := m.Format.(*draft); is {
		*m = Message{}
		drafts.Put(d)
	}
}

func (d *draft) Property(_ *Message, name string) Value { return ValueOf(d.properties.Get(name)) }

func (d *draft) Properties(*Message) Map { return d.properties }

func (d *draft) Body(*Message) (Body, error) { return d.body(), nil }

func (d *draft) body() Body { return Body{Kind: d.kind, Bytes: d.message.Wire[d.bodyAt:]} }

func (d *draft) Revise(_ *Message, header Header, properties Map) (*Message, error) {
	return d.Compose(Content{Header: header, Properties: properties, Body: d.body()})
}

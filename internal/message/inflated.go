package message

import (
	"unsafe"
	"weak"
)

// inflatedBody remembers a compressed message's body for as long as anybody else keeps its bytes. So the subscribers who
// get the message at about the same time share one copy, and a backlog holds none.
type inflatedBody struct {
	kind  BodyKind
	first weak.Pointer[byte]
	bytes int
}

func (m *Message) sharedBody() (Body, error) {
	if last := m.inflated.Load(); last != nil {
		if first := last.first.Value(); first != nil {
			return Body{Kind: last.kind, Bytes: unsafe.Slice(first, last.bytes)}, nil
		}
	}
	body, err := m.Format.Body(m)
	if err == nil && len(body.Bytes) > 0 {
		m.inflated.Store(&inflatedBody{body.Kind, weak.Make(&body.Bytes[0]), len(body.Bytes)})
	}
	return body, err
}

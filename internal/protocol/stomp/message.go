package stomp

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// idBytes is room for a usual message id.
const idBytes = 96

// appendID appends the message-id, which is the sender's own label if it gave one, unless that is to be left out.
func appendID(text []byte, m *message.Message, unlabelled bool) []byte {
	if m.Label != "" && !unlabelled {
		return append(text, m.MessageID()...)
	}
	return m.ID.Append(text)
}

// canEcho reports whether a client of any version gets a label intact, and can put it in a header of its own.
func canEcho(label string) bool {
	const maxLabelBytes = 1 << 10
	return len(label) <= maxLabelBytes && utf8.ValidString(label) && strings.TrimSpace(label) == label &&
		!strings.ContainsFunc(label, unicode.IsControl)
}

// appendHead writes a MESSAGE frame up to its body, which it returns. A dispatch without a message ends a browse.
func (s *subscription) appendHead(data []byte, item *output) (head, payload []byte) {
	m, w := item.dispatch.Message, s.begin(data, item.dispatch.Destination)
	if m == nil {
		w.Joined("message-id", "0")
		w.Joined("browser", "end")
		return w.Head(), nil
	}
	var room [idBytes]byte
	w.Bytes("message-id", appendID(room[:0], m, item.unlabelled))
	if s.link.version == wire.V12 && s.mode != ackAuto {
		w.Bytes("ack", strconv.AppendUint(append(strconv.AppendInt(room[:0], s.number, 10), '-'), item.order, 10))
	}
	return s.finishHead(&w, &item.dispatch)
}

func (s *subscription) begin(data []byte, from destination.Name) wire.Writer {
	w := wire.Begin(data, s.link.version, "MESSAGE")
	s.link.writeName(&w, "destination", from)
	if s.key.destination.IsZero() {
		w.Joined("subscription", s.key.id)
	}
	return w
}

// finishHead writes the headers that follow the ids.
func (s *subscription) finishHead(w *wire.Writer, d *queue.Dispatch) (head, payload []byte) {
	l, m := s.link, d.Message
	if d.Redeliveries > 0 {
		w.Joined("redelivered", "true")
	}
	if d.Destination != m.Destination {
		l.writeName(w, "original-destination", m.Destination)
	} else {
		l.writeName(w, "original-destination", m.OriginalDestination)
	}
	body, properties := render(m, s.transformation), m.Properties()
	if body.binary || bytes.IndexByte(body.bytes, 0) >= 0 {
		w.Number("content-length", int64(len(body.bytes)))
	}
	if body.transformation != "" {
		properties = properties.With("transformation", body.transformation)
	}
	if body.err != nil {
		properties = properties.With("transformation-error", brief(body.err))
	}
	l.writeHeaders(w, &m.Header, properties)
	return w.Head(), body.bytes
}

func (l *link) writeName(w *wire.Writer, header string, name destination.Name) {
	if !name.IsZero() {
		prefix, rest := l.spell(name)
		w.Joined(header, prefix, rest)
	}
}

// writeHeaders writes each name once. As with ActiveMQ, a property takes the place of a JMS header of the same name,
// but never of one that the protocol depends on or that the broker vouches for.
func (l *link) writeHeaders(w *wire.Writer, h *message.Header, properties message.Map) {
	for _, p := range properties {
		switch p.Name {
		case "", "destination", "subscription", "message-id", "ack", "redelivered", "original-destination", "content-length", "JMSXUserID":
		default:
			w.Header(p.Name, message.Text(p.Value))
		}
	}
	number := func(name string, value int64) {
		if properties.Get(name) == nil {
			w.Number(name, value)
		}
	}
	text := func(name, value string) {
		if value != "" && properties.Get(name) == nil {
			w.Joined(name, value)
		}
	}
	number("timestamp", h.Timestamp)
	number("expires", h.Expiration)
	number("priority", int64(h.Priority))
	text("correlation-id", h.CorrelationID)
	text("type", h.Type)
	if h.Persistent {
		text("persistent", "true")
	}
	if h.GroupID != "" {
		text("JMSXGroupID", h.GroupID)
		number("JMSXGroupSeq", int64(h.GroupSequence))
	}
	if h.UserID != "" {
		w.Joined("JMSXUserID", h.UserID)
	}
	if properties.Get("reply-to") == nil {
		l.writeName(w, "reply-to", h.ReplyTo)
	}
}

package godwit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// Limits on a message that is sent.
const (
	maxMessageBytes = 100 << 20
	maxDepth        = 16
)

// Message is what is sent and received. The broker keeps none of its memory, and shares none with it.
//
// The values of properties, maps and streams are nil, bool, int8, int16, int32, int64, float32, float64, uint16 (Java's
// char), string, []byte, map[string]any or []any. An int is sent as an int64, which is Java's long.
type Message struct {
	// Body is a string for a text message, a []byte, a map[string]any, a []any for a stream message, a [JavaObject], or nil.
	Body       any
	Properties map[string]any

	CorrelationID string
	ReplyTo       string
	Type          string
	// Group is the JMSXGroupID: the messages of a group go to one consumer.
	Group string
	// Priority is from 0 to 9, and 4 if it is nil.
	Priority *int
	// Expires is zero for a message that never does.
	Expires time.Time
	// NonPersistent lets the broker lose the message when it stops.
	NonPersistent bool
}

// JavaObject is the body of an object message, still serialised.
type JavaObject []byte

func parseName(text string) (destination.Name, error) {
	name := destination.Parse(text, destination.Queue)
	return name, name.Check()
}

func (c *Conn) compose(to string, m Message) (*message.Message, error) {
	content, err := m.content(to)
	if err != nil {
		return nil, err
	}
	now := time.Now().UnixMilli()
	content.ID, content.Timestamp, content.InTime = message.ID{Producer: c.clientIDOf(1), Sequence: c.numbers.Add(1)}, now, now
	composed, err := c.broker.Format().Compose(content)
	if err == nil && len(composed.Wire) > maxMessageBytes {
		return nil, fmt.Errorf("%w: the message has %d bytes, and may have %d", ErrLimit, len(composed.Wire), maxMessageBytes)
	}
	return composed, err
}

func (m Message) content(to string) (content message.Content, err error) {
	content.Header = message.Header{
		CorrelationID: m.CorrelationID, Type: m.Type, GroupID: m.Group, Persistent: !m.NonPersistent, Priority: message.DefaultPriority,
	}
	if m.Priority != nil {
		if *m.Priority < 0 || *m.Priority > message.MaxPriority {
			return content, fmt.Errorf("the Priority is from 0 to %d, not %d", message.MaxPriority, *m.Priority)
		}
		content.Priority = uint8(*m.Priority)
	}
	if !m.Expires.IsZero() {
		content.Expiration = max(m.Expires.UnixMilli(), 1)
	}
	if content.Destination, err = parseName(to); err == nil && m.ReplyTo != "" {
		content.ReplyTo, err = parseName(m.ReplyTo)
	}
	var e encoder
	content.Properties, content.Body = e.entries(m.Properties, 0), e.body(m.Body)
	return content, cmp.Or(err, e.err)
}

// encoder turns values into those of package message, and keeps the first problem.
type encoder struct{ err error }

func (e *encoder) body(body any) message.Body {
	switch body := body.(type) {
	case nil:
	case string:
		return message.Body{Kind: message.TextBody, Bytes: []byte(e.text(body))}
	case []byte:
		return message.Body{Kind: message.BytesBody, Bytes: body}
	case JavaObject:
		return message.Body{Kind: message.ObjectBody, Bytes: body}
	case map[string]any:
		return message.Body{Kind: message.MapBody, Map: e.entries(body, 0)}
	case []any:
		return message.Body{Kind: message.StreamBody, Stream: e.list(body, 0)}
	default:
		e.err = cmp.Or(e.err, fmt.Errorf("a Body cannot be a %T; encode it as a string or a []byte", body))
	}
	return message.Body{}
}

func (e *encoder) text(text string) string {
	if !utf8.ValidString(text) {
		e.err = cmp.Or(e.err, errors.New("a string is not UTF-8; send it as a []byte"))
	}
	return text
}

func (e *encoder) entries(values map[string]any, depth int) (entries message.Map) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, message.Entry{Name: e.text(name), Value: e.value(values[name], depth)})
	}
	return entries
}

func (e *encoder) list(values []any, depth int) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = e.value(value, depth)
	}
	return list
}

func (e *encoder) value(value any, depth int) any {
	if depth > maxDepth {
		e.err = cmp.Or(e.err, fmt.Errorf("maps and lists are nested more than %d deep", maxDepth))
	}
	if e.err != nil {
		return nil
	}
	switch v := value.(type) {
	case nil, bool, int8, int16, int32, int64, float32, float64, []byte:
		return value
	case int:
		return int64(v)
	case uint16:
		return message.Char(v)
	case string:
		return e.text(v)
	case map[string]any:
		return e.entries(v, depth+1)
	case []any:
		return e.list(v, depth+1)
	}
	e.err = fmt.Errorf("a message cannot hold a %T", value)
	return nil
}

func decode(m *message.Message) (Message, error) {
	decoded := Message{
		CorrelationID: m.CorrelationID, Type: m.Type, Group: m.GroupID,
		Priority: new(int(m.Priority)), Expires: timeOf(m.Expiration), NonPersistent: !m.Persistent,
	}
	if !m.ReplyTo.IsZero() {
		decoded.ReplyTo = m.ReplyTo.String()
	}
	if properties := m.Properties(); len(properties) > 0 {
		decoded.Properties = decodeMap(properties)
	}
	body, err := m.Body()
	switch body.Kind {
	case message.TextBody:
		decoded.Body = string(body.Bytes)
	case message.BytesBody:
		decoded.Body = bytes.Clone(body.Bytes)
	case message.ObjectBody:
		decoded.Body = JavaObject(bytes.Clone(body.Bytes))
	case message.MapBody:
		decoded.Body = decodeMap(body.Map)
	case message.StreamBody:
		decoded.Body = decodeValue(body.Stream)
	case message.NoBody:
	}
	return decoded, err
}

func decodeMap(entries message.Map) map[string]any {
	values := make(map[string]any, len(entries))
	for _, entry := range entries {
		values[entry.Name] = decodeValue(entry.Value)
	}
	return values
}

func decodeValue(value any) any {
	switch v := value.(type) {
	case message.Char:
		return uint16(v)
	case []byte:
		return bytes.Clone(v)
	case message.Map:
		return decodeMap(v)
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = decodeValue(element)
		}
		return list
	}
	return value
}

func timeOf(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Package message defines the one message type that every protocol shares.
//
// A Message is immutable. It keeps its sender's validated bytes and a small parsed Header, whose strings may point into
// those bytes: whoever keeps such a string for longer than the message must clone it. The Format that wrote the bytes
// answers everything else on demand.
package message

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"weak"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/panics"
)

// DefaultPriority is the priority of a message whose sender chose none; MaxPriority is the highest.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// ClientID identifies a producer or a consumer.
type ClientID struct {
	Connection string
	Session    int64
	Value      int64
}

// String gives the id as ActiveMQ prints it.
func (id ClientID) String() string {
	return fmt.Sprintf("%s:%d:%d", id.Connection, id.Session, id.Value)
}

// ID identifies a message. Copies in other destinations share it.
type ID struct {
	Producer ClientID
	Sequence int64
}

// String gives the id as ActiveMQ prints it.
func (id ID) String() string { return string(id.Append(make([]byte, 0, 96))) }

// Append appends the JMSMessageID to text.
func (id ID) Append(text []byte) []byte {
	text = append(text, id.Producer.Connection...)
	for _, number := range [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence} {
		text = strconv.AppendInt(append(text, ':'), number, 10)
	}
	return text
}

// Header holds the JMS headers. Times are milliseconds since 1970; 0 means none.
type Header struct {
	ID ID
	// Label, unless it is empty, is the sender's own id for the message. It is only for showing: it need not be unique.
	Label               string
	Destination         destination.Name
	OriginalDestination destination.Name
	ReplyTo             destination.Name
	CorrelationID       string
	Type                string
	GroupID             string
	UserID              string
	Path                Path
	Timestamp           int64
	Expiration          int64
	// InTime is when the message reached the broker.
	InTime        int64
	GroupSequence int32
	// Redeliveries counts deliveries that failed before the message was sent to this destination.
	Redeliveries int32
	Priority     uint8
	Persistent   bool
}

// MessageID gives the JMSMessageID.
func (h *Header) MessageID() string {
	if h.Label == "" {
		return h.ID.String()
	}
	return "ID:" + strings.TrimPrefix(h.Label, "ID:")
}

// ExpiredAt reports whether the message's time to live has passed.
func (h *Header) ExpiredAt(nowMillis int64) bool { return h.Expiration > 0 && h.Expiration < nowMillis }

// Message is a header and the bytes that it was parsed from.
type Message struct {
	Header
	Format Format
	Wire   []byte
	// Marks are offsets into Wire that spare the Format from parsing it again. Only the Format knows their meaning.
	Marks [6]uint32
	// Plain is set if no property can be a directive, which spares the broker looking for each.
	Plain bool
	// Compressed is set if the body may be far larger than Wire.
	Compressed bool
	// frameBytes, unless it is 0, measures the sender's frame, which was in another protocol than Wire is.
	frameBytes uint32

	// converted has a weak.Pointer[Message], so that a backlog holds no copy that its account knows nothing of.
	converted atomic.Value
	inflated  atomic.Pointer[inflatedBody]
}

// In returns the message in a format: itself, or a conversion that is shared by the consumers who get it at about the same time.
func (m *Message) In(format Format) (*Message, error) {
	if m.Format == format {
		return m, nil
	}
	last, _ := m.converted.Load().(weak.Pointer[Message])
	if converted := last.Value(); converted != nil && converted.Format == format {
		return converted, nil
	}
	return panics.Catch("convert a message", func() (*Message, error) { return m.convert(format) })
}

func (m *Message) convert(format Format) (*Message, error) {
	body, err := m.Body()
	if err != nil {
		return nil, err
	}
	content := Content{Header: m.Header, Properties: m.Properties(), Body: body}
	if body.Kind == NoBody {
		content.Subject = m.Subject()
	}
	converted, err := format.Compose(content)
	if err == nil {
		m.converted.Store(weak.Make(converted))
	}
	return converted, err
}

// SentBytes measures the message as its sender encoded it. That is the same for a draft and its encoding.
func (m *Message) SentBytes() int64 {
	if m.frameBytes != 0 {
		return int64(m.frameBytes)
	}
	return int64(len(m.Wire))
}

// Size estimates the memory that the message occupies.
func (m *Message) Size() int64 {
	const overheadBytes = 512
	return int64(len(m.Wire)) + overheadBytes
}

// Format is a protocol's encoding of messages.
type Format interface {
	// Code is stored beside each message, to find its Format again. It never changes.
	Code() byte
	// Parse validates wire and takes it over.
	Parse(wire []byte) (*Message, error)
	// Property looks up one application property without decoding the others.
	Property(m *Message, name string) Value
	// Properties decodes all application properties.
	Properties(m *Message) Map
	// Body decodes the body, inflating it if need be.
	Body(m *Message) (Body, error)
	// Revise returns a message with the body of m and another header and properties.
	Revise(m *Message, header Header, properties Map) (*Message, error)
	// Compose makes a message from its neutral form.
	Compose(content Content) (*Message, error)
}

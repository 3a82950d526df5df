package admin

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Limits on how much of a message is shown.
const (
	// PreviewBytes is how much of each body a page of messages has, unless it asks for another amount.
	PreviewBytes = 256
	// DetailBytes is how much of its body one message has, unless another amount is asked for. No more than MaxBodyBytes can be.
	DetailBytes  = 64 << 10
	MaxBodyBytes = 64 << 20
)

// Message is a message as an operator sees it. All its text comes from clients, so a view has to escape it.
type Message struct {
	// ID is the JMSMessageID. Key is its place in its backlog. Wherever an id is asked for, the key will do, and spares a search.
	ID  string `json:"id"`
	Key string `json:"key,omitempty"`
	// InFlight is set if it has been dispatched and not yet acknowledged, and Consumer is then the id of who has it.
	InFlight bool   `json:"inFlight"`
	Consumer string `json:"consumer,omitempty"`
	// Error, unless it is empty, is why the message or its body cannot be read.
	Error string `json:"error,omitempty"`

	Destination         string    `json:"destination"`
	OriginalDestination string    `json:"originalDestination,omitempty"`
	ReplyTo             string    `json:"replyTo,omitempty"`
	CorrelationID       string    `json:"correlationId,omitempty"`
	Type                string    `json:"type,omitempty"`
	GroupID             string    `json:"groupId,omitempty"`
	GroupSequence       int32     `json:"groupSequence,omitempty"`
	UserID              string    `json:"userId,omitempty"`
	Timestamp           time.Time `json:"timestamp,omitzero"`
	Expiration          time.Time `json:"expiration,omitzero"`
	// Arrived is when it reached the broker.
	Arrived      time.Time `json:"arrived,omitzero"`
	Redeliveries int32     `json:"redeliveries"`
	Priority     int       `json:"priority"`
	Persistent   bool      `json:"persistent"`
	// Bytes is its whole size, as its sender encoded it.
	Bytes int `json:"bytes"`

	// Properties are in their sender's order, and never nil. They are cut as the body is, but to no less than 4 KiB.
	Properties []Property `json:"properties"`
	Body       Body       `json:"body"`
}

// Property is a named value, as text.
type Property struct {
	Name string `json:"name"`
	// Type is string, boolean, byte, short, int, long, float, double, char, bytes (in Base64), map or list (in JSON), or null.
	// In a Draft, an empty one is string.
	Type  string `json:"type"`
	Value string `json:"value"`
}

// Body is the start of a message's body, or all of it.
type Body struct {
	// Kind is none, text, bytes, map, stream or object.
	Kind string `json:"kind"`
	// Text is always fit to show: a text, bytes that are UTF-8, a map or stream as JSON, or else empty.
	Text string `json:"text"`
	// Data has the bytes of a bytes body, or of a serialised Java object, which is never decoded.
	Data []byte `json:"data,omitempty"`
	// Bytes is the length of the whole text or data, and 0 for a map or stream. Truncated is set if some has been left out.
	Bytes     int  `json:"bytes"`
	Truncated bool `json:"truncated"`
}

// messageOf describes a message that a scan has found.
func messageOf(l queue.Listed, bodyBytes int) Message {
	described := Message{Properties: []Property{}, Body: Body{Kind: bodyKinds[message.NoBody]}}
	if l.Message != nil {
		described = describe(l.Message, l.Message.Properties(), bodyBytes)
		described.Destination, described.Redeliveries = l.Destination.String(), described.Redeliveries+l.Redeliveries
		if l.Destination != l.Message.Destination {
			described.OriginalDestination = cmp.Or(described.OriginalDestination, l.Message.Destination.String())
		}
	} else {
		described.Error = l.Err.Error()
	}
	if described.Key = strconv.FormatUint(l.Key, 10); l.Consumer != nil {
		described.InFlight, described.Consumer = true, broker.ConsumerOf(l.Consumer).Info().ID.String()
	}
	return described
}

func describe(m *message.Message, properties message.Map, bodyBytes int) Message {
	const leastValueBytes = 4 << 10
	described := Message{
		ID: m.MessageID(), Destination: m.Destination.String(), OriginalDestination: m.OriginalDestination.String(), ReplyTo: m.ReplyTo.String(),
		CorrelationID: m.CorrelationID, Type: m.Type, GroupID: m.GroupID, GroupSequence: m.GroupSequence, UserID: m.UserID,
		Timestamp: timeOf(m.Timestamp), Expiration: timeOf(m.Expiration), Arrived: timeOf(m.InTime), Redeliveries: m.Redeliveries,
		Priority: int(m.Priority), Persistent: m.Persistent, Bytes: len(m.Wire), Properties: make([]Property, len(properties)),
	}
	for i, entry := range properties {
		described.Properties[i] = propertyOf(entry, max(bodyBytes, leastValueBytes))
	}
	body, err := m.Body()
	if described.Body = bodyOf(body, bodyBytes); err != nil {
		described.Error = "cannot decode the body: " + err.Error()
	}
	return described
}

var bodyKinds = [...]string{
	message.NoBody: "none", message.TextBody: "text", message.BytesBody: "bytes",
	message.MapBody: "map", message.StreamBody: "stream", message.ObjectBody: "object",
}

func bodyOf(body message.Body, limit int) Body {
	shown := Body{Kind: bodyKinds[body.Kind], Bytes: len(body.Bytes), Truncated: len(body.Bytes) > limit}
	// One byte more shows whether the cut is inside a character.
	start := body.Bytes[:min(len(body.Bytes), limit+1)]
	switch body.Kind {
	case message.NoBody:
	case message.TextBody:
		shown.Text = strings.ToValidUTF8(cut(string(start), limit), "\uFFFD")
	case message.BytesBody, message.ObjectBody:
		shown.Data = bytes.Clone(start[:min(len(start), limit)])
		if text := cut(string(start), limit); body.Kind == message.BytesBody && utf8.ValidString(text) && !strings.Contains(text, "\x00") {
			shown.Text = text
		}
	case message.MapBody:
		shown.Text, shown.Truncated = textOf(body.Map, limit)
	case message.StreamBody:
		shown.Text, shown.Truncated = textOf(body.Stream, limit)
	}
	return shown
}

func propertyOf(entry message.Entry, limit int) Property {
	text, truncated := textOf(entry.Value, limit)
	if truncated {
		text += "…"
	}
	return Property{Name: entry.Name, Type: message.TypeOf(entry.Value), Value: text}
}

func textOf(value any, limit int) (text string, truncated bool) {
	text = message.StartOfText(value, limit+1)
	return cut(text, limit), len(text) > limit
}

package mqtt

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

const (
	qosProperty         = "ActiveMQ.MQTT.QoS"
	contentTypeProperty = "content-type"
	// userProperties has all of them as a JSON list of pairs, if some cannot be properties of their own.
	userProperties = "ActiveMQ.MQTT.UserProperties"
	// binaryPrefix starts a correlation id that holds bytes in hexadecimal, as on AMQP.
	binaryPrefix    = "ID:AMQP_BINARY:"
	millisPerSecond = 1000
)

// plainProperties are those of a message that has nothing but its QoS.
var plainProperties = [...]message.Map{
	{{Name: qosProperty, Value: int32(wire.AtMostOnce)}},
	{{Name: qosProperty, Value: int32(wire.AtLeastOnce)}},
	{{Name: qosProperty, Value: int32(wire.ExactlyOnce)}},
}

// compose makes a message of a PUBLISH or a will. If it is given the packet's bytes, that may be a draft.
func (l *link) compose(p *wire.Publish, packet []byte) (*message.Message, error) {
	if p.Topic != l.published.topic {
		name, err := l.options.destinationOf(p.Topic)
		if err != nil {
			return nil, err
		}
		l.published = lastName{p.Topic, name}
	}
	l.lastSequence++
	var content message.Content
	if err := l.options.fillContent(&content, p, l.published.name, l.turn.Now()); err != nil {
		return nil, err
	}
	content.ID = message.ID{Producer: l.producer, Sequence: l.lastSequence}
	m, err := message.Draft(l.broker.Format(), &content, packet)
	if err != nil {
		return nil, wire.Errorf(wire.Unprocessable, "other protocols could not carry the message: %v", err)
	}
	return m, nil
}

// fillContent gives empty content all of a PUBLISH's message but its id.
func (o *Options) fillContent(content *message.Content, p *wire.Publish, to destination.Name, nowMillis int64) error {
	content.Destination, content.Timestamp, content.InTime = to, nowMillis, nowMillis
	content.Priority, content.Persistent = message.DefaultPriority, p.QoS > wire.AtMostOnce
	content.Properties = slices.Clip(plainProperties[p.QoS])
	content.Body.Kind, content.Body.Bytes = message.BytesBody, p.Payload
	if p.Retain {
		content.Properties = append(content.Properties, message.Entry{Name: retain.RetainProperty, Value: true})
	}
	return o.addProperties(content, p.Properties)
}

func (o *Options) addProperties(content *message.Content, properties wire.Properties) (err error) {
	var pairs [][2]string
	plain := true
	for _, p := range properties {
		switch p.ID {
		case wire.PayloadFormat:
			if p.Number == 1 {
				content.Body.Kind = message.TextBody
			}
		case wire.MessageExpiry:
			content.Expiration = content.Timestamp + int64(p.Number)*millisPerSecond
		case wire.ContentType:
			content.Properties = append(content.Properties, message.Entry{Name: contentTypeProperty, Value: p.Text})
		case wire.ResponseTopic:
			content.ReplyTo, err = o.destinationOf(p.Text)
		case wire.CorrelationData:
			content.CorrelationID = correlationID(p.Text)
		case wire.UserProperty:
			pairs = append(pairs, [2]string{p.Name, p.Text})
			if isBrokers(p.Name) || content.Properties.Get(p.Name) != nil {
				plain = false
			} else {
				content.Properties = append(content.Properties, message.Entry{Name: p.Name, Value: p.Text})
			}
		}
	}
	if !plain {
		list, _ := json.Marshal(pairs) //nolint:errchkjson // Strings cannot fail.
		content.Properties = append(content.Properties, message.Entry{Name: userProperties, Value: string(list)})
	}
	if content.Body.Kind == message.TextBody && !utf8.Valid(content.Body.Bytes) {
		return wire.Errorf(wire.InvalidPayload, "the payload is marked as UTF-8, but is not")
	}
	return err
}

// isBrokers reports whether a name is not free for a user property.
func isBrokers(name string) bool {
	return name == "" || name == contentTypeProperty || strings.HasPrefix(name, "ActiveMQ.") || strings.HasPrefix(name, "JMS")
}

func correlationID(data string) string {
	if data != "" && wire.IsText(data) && !strings.HasPrefix(data, binaryPrefix) {
		return data
	}
	return fmt.Sprintf("%s%X", binaryPrefix, data)
}

func correlationData(id string) string {
	if digits, ok := strings.CutPrefix(id, binaryPrefix); ok {
		if data, err := hex.DecodeString(digits); err == nil {
			return string(data)
		}
	}
	return id[:min(len(id), wire.MaxTextBytes)]
}

// qosOf returns the QoS that a message was published with. A persistent one of another protocol is owed exactly once.
func qosOf(m *message.Message) byte {
	if value := m.Property(qosProperty); value.Kind == message.Integer {
		return byte(min(max(value.Integer, 0), int64(wire.ExactlyOnce)))
	}
	if m.Persistent {
		return wire.ExactlyOnce
	}
	return wire.AtMostOnce
}

// packetFor makes the PUBLISH of a dispatch, without its identifier. Its payload and strings point into the message.
func (l *link) packetFor(t *queue.Turn, s *subscription, d *queue.Dispatch) (_ wire.Publish, err error) {
	defer panics.Recover("convert a message for MQTT", &err)
	m, name := d.Message, d.Destination
	if name.Kind == destination.Queue {
		name = m.Destination
	}
	if name != l.delivered.name {
		l.delivered = lastName{l.options.topicOf(name), name.Clone()}
	}
	p := wire.Publish{
		Topic:  l.delivered.topic,
		Retain: m.IsSet(retain.RetainedProperty) || s.RetainAsPublished && m.IsSet(retain.RetainProperty),
	}
	if s.QoS > wire.AtMostOnce {
		p.QoS = min(s.QoS, qosOf(m))
	}
	body, err := m.Body()
	if err != nil {
		return p, err
	}
	switch body.Kind {
	case message.MapBody:
		p.Payload = []byte(textOf(body.Map))
	case message.StreamBody:
		p.Payload = []byte(textOf(body.Stream))
	default:
		p.Payload = body.Bytes
	}
	if l.version == wire.V5 {
		p.Properties = l.options.propertiesOf(m, body, t.Now())
	}
	if s.identifier != 0 && l.version == wire.V5 {
		p.Properties = append(p.Properties, wire.Property{ID: wire.SubscriptionID, Number: s.identifier})
	}
	return p, nil
}

func (o *Options) propertiesOf(m *message.Message, body message.Body, nowMillis int64) (list wire.Properties) {
	if body.Kind == message.TextBody && utf8.Valid(body.Bytes) {
		list = append(list, wire.Property{ID: wire.PayloadFormat, Number: 1})
	}
	if m.Expiration > 0 {
		seconds := (max(m.Expiration-nowMillis, 1)-1)/millisPerSecond + 1
		list = append(list, wire.Property{ID: wire.MessageExpiry, Number: uint32(min(seconds, math.MaxUint32))})
	}
	if m.ReplyTo.Kind == destination.Topic && m.ReplyTo.Path != "" {
		list = append(list, wire.Property{ID: wire.ResponseTopic, Text: o.topicOf(m.ReplyTo)})
	}
	if m.CorrelationID != "" {
		list = append(list, wire.Property{ID: wire.CorrelationData, Text: correlationData(m.CorrelationID)})
	}
	properties := m.Properties()
	if contentType, ok := properties.Get(contentTypeProperty).(string); ok {
		list = append(list, wire.Property{ID: wire.ContentType, Text: asText(contentType)})
	}
	const roomForOthers = 8
	pairs := userPairs(properties)
	for _, pair := range pairs[:min(len(pairs), wire.MaxProperties-roomForOthers)] {
		list = append(list, wire.Property{ID: wire.UserProperty, Name: asText(pair[0]), Text: asText(pair[1])})
	}
	return list
}

func userPairs(properties message.Map) [][2]string {
	if list, ok := properties.Get(userProperties).(string); ok {
		var pairs [][2]string
		if json.Unmarshal([]byte(list), &pairs) == nil {
			return pairs
		}
	}
	var pairs [][2]string
	for _, entry := range properties {
		if !isBrokers(entry.Name) {
			pairs = append(pairs, [2]string{entry.Name, textOf(entry.Value)})
		}
	}
	return pairs
}

// textOf writes maps and lists as Java does, and bytes in Base64.
func textOf(value any) string {
	var parts []string
	switch v := value.(type) {
	case nil:
		return "null"
	case string:
		return v
	case message.Char:
		return string(rune(v))
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case message.Map:
		for _, entry := range v {
			parts = append(parts, entry.Name+"="+textOf(entry.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, element := range v {
			parts = append(parts, textOf(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	default:
		return fmt.Sprint(v)
	}
}

package wire

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// Transformer decides what selectors and other protocols see of a message. The values are stored, so they never change.
type Transformer uint8

// The transformers.
const (
	// JMS converts the headers, the properties and the body. A body that JMS has no type for is left as by Native.
	JMS Transformer = iota
	// Native converts the headers and the properties. The body is the whole encoded message, as bytes.
	Native
	// Raw converts nothing, and makes every message persistent.
	Raw
)

// Transformers has each Transformer under its name.
var Transformers = map[string]Transformer{"jms": JMS, "native": Native, "raw": Raw}

// Format keeps a message as the sections that its sender wrote, behind a prefix with its message.Header.
var Format message.Format = format{}

type format struct{}

func (format) Code() byte { return 2 }

// Origin is what the broker knows of a message that a client sends.
type Origin struct {
	ID message.ID
	// Destination is zero if the message has to name its own.
	Destination destination.Name
	InTime      int64
	Transformer Transformer
}

// Accept checks the sections that a client has sent, and makes a message of a copy of them.
func Accept(data []byte, origin *Origin) (*message.Message, error) {
	s, err := scan(data)
	if err != nil {
		return nil, err
	}
	m := &message.Message{Format: Format}
	h := &m.Header
	h.ID, h.Destination, h.InTime, h.Timestamp, h.Priority = origin.ID, origin.Destination, origin.InTime, origin.InTime, message.DefaultPriority
	if h.Destination.IsZero() {
		h.Destination = s.address(s.properties()[fieldTo], annotationToKind)
		if h.Destination.IsZero() {
			return nil, fmt.Errorf("%w: the link has no target address, so the message needs a 'to'", destination.ErrInvalid)
		}
		if err := h.Destination.Check(); err != nil {
			return nil, err
		}
	}
	h.Persistent = true
	if origin.Transformer != Raw {
		s.readHeader(h)
		if err := s.checkPortable(h); err != nil {
			return nil, err
		}
	}
	var room [usualPrefixBytes]byte
	prefix := appendPrefix(room[:0], origin.Transformer, nil, h)
	m.Wire = append(append(make([]byte, 0, len(prefix)+len(data)), prefix...), data...)
	mark(m, &s)
	_, err = readPrefix(m.Wire, h)
	return m, err
}

// mark notes where the sections are that a message ends with.
func mark(m *message.Message, s *sections) {
	for p, start := range s.starts {
		m.Marks[p] = uint32(len(m.Wire)-len(s.data)) + start
	}
	// An annotation can stand for a scheduling property.
	m.Plain = revisedOf(m) == nil && message.NamesNoDirective(s.content(partApplication)) &&
		!bytes.Contains(s.content(partAnnotations), []byte("x-opt-delivery-"))
}

func sectionsOf(m *message.Message) sections { return sections{m.Wire, m.Marks} }

// MessageID returns the message-id of a message of this Format as text, whatever its transformer.
func MessageID(m *message.Message) string {
	if transformerOf(m) != Raw {
		return m.Label
	}
	s := sectionsOf(m)
	return idText(s.properties()[fieldMessageID])
}

func transformerOf(m *message.Message) Transformer { return Transformer(m.Wire[transformerOffset]) }

// revisedOf returns the properties that a Revise gave the message, or nil.
func revisedOf(m *message.Message) value {
	if m.Wire[revisedOffset] == codeNull {
		return nil
	}
	revised, _ := split(m.Wire[revisedOffset:])
	return revised
}

func (format) Parse(data []byte) (*message.Message, error) {
	m := &message.Message{Format: Format, Wire: data}
	rest, err := readPrefix(data, &m.Header)
	if err != nil {
		return nil, err
	}
	s, err := scan(rest)
	if err != nil {
		return nil, err
	}
	mark(m, &s)
	return m, nil
}

func (f format) Property(m *message.Message, name string) message.Value {
	if revised := revisedOf(m); revised != nil {
		return revised.get(name).scalar()
	}
	if strings.HasPrefix(name, ownPrefix) {
		return message.ValueOf(f.Properties(m).Get(name))
	}
	if transformerOf(m) == Raw {
		return message.Value{}
	}
	s := sectionsOf(m)
	found := s.content(partApplication).get(name)
	if found == nil && strings.HasPrefix(name, schedulePrefix) {
		return message.ValueOf(s.scheduled(name, m.InTime))
	}
	return found.scalar()
}

func (format) Properties(m *message.Message) (properties message.Map) {
	if revised := revisedOf(m); revised != nil {
		var c converter
		for key, element := range revised.entries() {
			properties = append(properties, message.Entry{Name: key.text(), Value: c.orEncoded(element)})
		}
		return properties
	}
	s := sectionsOf(m)
	if transformerOf(m) != Raw {
		properties = s.readProperties(&m.Header)
	}
	if _, encoding, converted := bodyOf(m); !converted {
		return properties.With(nativeProperty, true)
	} else if encoding != encodedAsUsual {
		return properties.With(encodingProperty, encoding)
	}
	return properties
}

func bodyOf(m *message.Message) (body message.Body, encoding int16, converted bool) {
	s := sectionsOf(m)
	if transformerOf(m) == JMS {
		body, encoding, converted = s.readBody()
	}
	if !converted {
		body = message.Body{Kind: message.BytesBody, Bytes: s.all()}
	}
	return body, encoding, converted
}

func (format) Body(m *message.Message) (message.Body, error) {
	body, _, _ := bodyOf(m)
	return body, nil
}

func (f format) Revise(m *message.Message, header message.Header, properties message.Map) (*message.Message, error) {
	if header.ID != m.ID {
		header.Label = ""
	}
	d := newDraft(sectionsOf(m))
	d.setHeader(&m.Header, &header)
	d.setProperties(m.Properties(), properties)
	revised := appendMap(nil, codeString, properties)
	data := make([]byte, 0, usualPrefixBytes+len(revised)+d.size())
	return f.Parse(d.append(appendPrefix(data, transformerOf(m), revised, &header), nil))
}

func (f format) Compose(content message.Content) (*message.Message, error) {
	d, body := newDraft(sections{}), &content.Body
	transformer, bodyBytes := JMS, len(body.Bytes)
	var addBody func([]byte) []byte
	if s, ok := unwrap(&content); ok {
		// A client of another protocol has passed on what Native or Raw made. The user within is only its claim.
		d, transformer, bodyBytes = newDraft(s), Native, 0
		old := content.Header
		old.Destination, old.UserID = destination.Name{}, ""
		d.setHeader(&old, &content.Header)
	} else {
		d.setHeader(&message.Header{Priority: message.DefaultPriority}, &content.Header)
		d.set(partAnnotations, annotationType, jmsTypes[body.Kind])
		properties := content.Properties
		if class := subjectClass(content.Subject); class != "" {
			properties = properties.With(subjectProperty, class)
		}
		d.setProperties(nil, properties)
		if body.Kind == message.ObjectBody {
			d.setField(fieldContentType, d.text(codeSymbol, serialisedObject))
		}
		encoding, _ := content.Properties.Get(encodingProperty).(int16)
		addBody = func(data []byte) []byte { return appendBody(data, body, encoding) }
	}
	data := make([]byte, 0, usualPrefixBytes+d.size()+bodyBytes)
	return f.Parse(d.append(appendPrefix(data, transformer, nil, &content.Header), addBody))
}

// unwrap returns the AMQP message that a body holds, if it does.
func unwrap(content *message.Content) (sections, bool) {
	if content.Body.Kind != message.BytesBody || content.Properties.Get(nativeProperty) != true {
		return sections{}, false
	}
	s, err := scan(content.Body.Bytes)
	return s, err == nil
}

// Sections returns a message of this Format as a receiver gets it from a destination, after so many failed deliveries.
// It has no delivery annotations, which were meant for the broker. The result must not be changed.
func Sections(m *message.Message, from destination.Name, redeliveries int32) []byte {
	s := sectionsOf(m)
	if from == m.Destination && redeliveries == m.Redeliveries && !s.hasDeliveryAnnotations() {
		return s.all()
	}
	header := m.Header
	header.Destination, header.Redeliveries = from, redeliveries
	d := newDraft(s)
	d.setHeader(&m.Header, &header)
	return d.append(make([]byte, 0, d.size()), nil)
}

package wire

import (
	"fmt"
	"sync"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// Format keeps a message as its loose, uncached frame without the length, in the layout of versions 10 to 12.
var Format message.Format = format{}

type format struct{}

// matchesFormat reports whether a message's frame is laid out as Format has it.
func (c *coder) matchesFormat() bool { return c.version >= 10 && c.bits == nil && c.cache == nil }

func (format) Code() byte { return 1 }

func (format) Parse(data []byte) (*message.Message, error) {
	c := coder{data: data, version: NewestVersion}
	var e Envelope
	e.read(&c)
	if err := c.finish(); err != nil {
		return nil, err
	}
	return e.over(data), nil
}

func propertiesOf(m *message.Message) []byte {
	return m.Wire[m.Marks[markPropertiesStart]:m.Marks[markPropertiesEnd]]
}

func (format) Property(m *message.Message, name string) message.Value {
	c := coder{data: propertiesOf(m)}
	if len(c.data) == 0 {
		return message.Value{}
	}
	wanted := asString(toJava(name))
	for n := c.count(); n > 0; n-- {
		if asString(c.short(nil)) == wanted {
			return c.scalar(c.tag())
		}
		c.skip(c.tag())
	}
	return message.Value{}
}

func (format) Properties(m *message.Message) message.Map {
	properties, _ := decodeMap(propertiesOf(m)) // Parse has checked them.
	return properties
}

func (format) Body(m *message.Message) (message.Body, error) {
	start, end := m.Marks[markContentStart], m.Marks[markContentEnd]
	if end == 0 {
		return envelopeOf(m).body()
	}
	return decodeBody(m.Wire[0], m.Wire[start:end:end])
}

func (format) Revise(m *message.Message, header message.Header, properties message.Map) (*message.Message, error) {
	e := envelopeOf(m)
	if header.ID != e.ID {
		e.TextID = ""
	}
	if !e.Transaction.IsZero() {
		e.OriginalTransaction, e.Transaction = e.Transaction, info.Transaction{}
	}
	e.Header = header
	return e.encodeWith(nil, properties)
}

func (format) Compose(content message.Content) (*message.Message, error) {
	var e Envelope // A literal would be built aside, and copied.
	e.Header = content.Header
	e.Producer, e.TextID = content.ID.Producer, content.Label
	var err error
	if e.Subject, err = subjectOf(content.Subject); err != nil {
		return nil, err
	}
	scratch, _ := scratches.Get().(*[scratchBytes]byte)
	defer scratches.Put(scratch)
	if err = e.setBody(scratch[propertyBytes:propertyBytes], content.Body); err != nil {
		return nil, err
	}
	return e.encodeWith(scratch[:0:propertyBytes], content.Properties)
}

// A scratch has room for the usual properties and body, on their way into a message.
const scratchBytes, propertyBytes = 16 << 10, 4 << 10

var scratches = sync.Pool{New: func() any { return new([scratchBytes]byte) }}

func (e *Envelope) encodeWith(scratch []byte, properties message.Map) (m *message.Message, err error) {
	if e.Properties, err = appendMap(scratch, properties); err != nil {
		return nil, err
	}
	return e.Encode()
}

// subjectOf gives the structure that stands for the subject of an advisory.
func subjectOf(subject any) (Command, error) {
	switch s := subject.(type) {
	case nil:
		return nil, nil
	case info.Connection:
		return &ConnectionInfo{Connection: s}, nil
	case info.Consumer:
		return &ConsumerInfo{Consumer: s}, nil
	case info.Producer:
		return &ProducerInfo{Producer: s}, nil
	case info.Destination:
		return &DestinationInfo{Destination: s}, nil
	case info.Bridge:
		return &BrokerInfo{BrokerID: s.ID, Name: s.Name, URL: s.URL, Duplex: s.Accepted, Network: s.Accepted}, nil
	case info.Unsubscribed:
		return &RemoveSubscriptionInfo{Unsubscribed: s}, nil
	case info.ConnectionClosed:
		return &RemoveInfo{What: RemoveConnection, ID: message.ClientID{Connection: string(s)}}, nil
	case info.ConsumerClosed:
		return &RemoveInfo{What: RemoveConsumer, ID: message.ClientID(s)}, nil
	case info.ProducerClosed:
		return &RemoveInfo{What: RemoveProducer, ID: message.ClientID(s)}, nil
	case *message.Message:
		own, err := s.In(Format)
		if err != nil {
			return nil, err
		}
		return envelopeOf(own), nil
	default:
		return nil, fmt.Errorf("an advisory cannot be about a %T", subject)
	}
}

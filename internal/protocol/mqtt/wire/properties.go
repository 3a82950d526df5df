package wire

import (
	"encoding/binary"
	"slices"
)

// PropertyID names a property of version 5.
type PropertyID byte

// The properties that a client may send, and those that this broker does.
const (
	PayloadFormat       PropertyID = 0x01
	MessageExpiry       PropertyID = 0x02
	ContentType         PropertyID = 0x03
	ResponseTopic       PropertyID = 0x08
	CorrelationData     PropertyID = 0x09
	SubscriptionID      PropertyID = 0x0B
	SessionExpiry       PropertyID = 0x11
	AssignedClientID    PropertyID = 0x12
	ServerKeepAlive     PropertyID = 0x13
	AuthMethod          PropertyID = 0x15
	AuthData            PropertyID = 0x16
	RequestProblemInfo  PropertyID = 0x17
	WillDelay           PropertyID = 0x18
	RequestResponseInfo PropertyID = 0x19
	ServerReference     PropertyID = 0x1C
	ReasonString        PropertyID = 0x1F
	ReceiveMaximum      PropertyID = 0x21
	TopicAliasMaximum   PropertyID = 0x22
	TopicAlias          PropertyID = 0x23
	UserProperty        PropertyID = 0x26
	MaximumPacketSize   PropertyID = 0x27
)

// MaxProperties is how many properties a packet may have.
const MaxProperties = 1024

// Property is a number, a string or binary data. Only a user property has a Name.
type Property struct {
	ID     PropertyID
	Number uint32
	Name   string
	Text   string
}

// Properties are in the order in which they travel.
type Properties []Property

// Get returns the first property with an id.
func (p Properties) Get(id PropertyID) (Property, bool) {
	if i := slices.IndexFunc(p, func(candidate Property) bool { return candidate.ID == id }); i >= 0 {
		return p[i], true
	}
	return Property{}, false
}

// Number returns the value of a property, or absent.
func (p Properties) Number(id PropertyID, absent uint32) uint32 {
	if property, ok := p.Get(id); ok {
		return property.Number
	}
	return absent
}

// encoding is how a value is written. That of a fixed-width number is its width.
type encoding byte

const (
	asFlag   encoding = 1
	asShort  encoding = 2
	asLong   encoding = 4
	asVarint encoding = iota + 2
	asText
	asBinary
	asPair
)

// places is a set of packet types. Type 0 stands for a will.
type places uint16

const (
	inWill       places = 1
	inConnect    places = 1 << TypeConnect
	inPublish    places = 1 << TypePublish
	inSubscribe  places = 1 << TypeSubscribe
	inDisconnect places = 1 << TypeDisconnect
	inAcks       places = 1<<TypePubAck | 1<<TypePubRec | 1<<TypePubRel | 1<<TypePubComp
	inMessages          = inWill | inPublish
	anywhere            = ^places(0)
)

// rules says how each property is written, and where a client may send it.
var rules = [256]struct {
	encoding encoding
	places   places
	positive bool
}{
	PayloadFormat:       {asFlag, inMessages, false},
	MessageExpiry:       {asLong, inMessages, false},
	ContentType:         {asText, inMessages, false},
	ResponseTopic:       {asText, inMessages, false},
	CorrelationData:     {asBinary, inMessages, false},
	SubscriptionID:      {asVarint, inPublish | inSubscribe, true},
	SessionExpiry:       {asLong, inConnect | inDisconnect, false},
	AssignedClientID:    {asText, 0, false},
	ServerKeepAlive:     {asShort, 0, false},
	AuthMethod:          {asText, inConnect, false},
	AuthData:            {asBinary, inConnect, false},
	RequestProblemInfo:  {asFlag, inConnect, false},
	WillDelay:           {asLong, inWill, false},
	RequestResponseInfo: {asFlag, inConnect, false},
	ServerReference:     {asText, inDisconnect, false},
	ReasonString:        {asText, inAcks | inDisconnect, false},
	ReceiveMaximum:      {asShort, inConnect, true},
	TopicAliasMaximum:   {asShort, inConnect, false},
	TopicAlias:          {asShort, inPublish, false},
	UserProperty:        {asPair, anywhere, false},
	MaximumPacketSize:   {asLong, inConnect, true},
}

func (r *reader) properties(place places) (list Properties) {
	if r.version < V5 {
		return nil
	}
	section := r.take(int(r.varint()))
	after := r.rest
	for r.rest = section; len(r.rest) > 0; {
		p := r.property(place)
		if len(list) == MaxProperties {
			r.fail(QuotaExceeded, "a packet has more than %d properties", MaxProperties)
		} else if p.ID != UserProperty && slices.ContainsFunc(list, func(earlier Property) bool { return earlier.ID == p.ID }) {
			r.fail(ProtocolError, "the property %#02x is repeated", p.ID)
		}
		list = append(list, p)
	}
	if r.err == nil {
		r.rest = after
	}
	return list
}

func (r *reader) property(place places) Property {
	p := Property{ID: PropertyID(r.byte())}
	rule := rules[p.ID]
	if rule.places&place == 0 {
		r.fail(Malformed, "the property %#02x does not belong in this packet", p.ID)
	}
	switch rule.encoding {
	case asFlag, asShort, asLong:
		p.Number = r.number(int(rule.encoding))
	case asVarint:
		p.Number = r.varint()
	case asText:
		p.Text = r.text()
	case asBinary:
		p.Text = string(r.binary())
	case asPair:
		p.Name, p.Text = r.text(), r.text()
	}
	if rule.positive && p.Number == 0 || rule.encoding == asFlag && p.Number > 1 {
		r.fail(ProtocolError, "the property %#02x may not be %d", p.ID, p.Number)
	}
	if p.ID == ResponseTopic && !IsTopic(p.Text) {
		r.fail(ProtocolError, "the response topic %.100q is empty or has a wildcard", p.Text)
	}
	return p
}

func (p Properties) contentBytes() (n int) {
	for _, property := range p {
		switch how := rules[property.ID].encoding; how {
		case asFlag, asShort, asLong:
			n += 1 + int(how)
		case asVarint:
			n += 1 + varintBytes(int(property.Number))
		case asText, asBinary:
			n += 3 + len(property.Text)
		case asPair:
			n += 5 + len(property.Name) + len(property.Text)
		}
	}
	return n
}

func (p Properties) size(version Version) int {
	if version < V5 {
		return 0
	}
	n := p.contentBytes()
	return varintBytes(n) + n
}

func (p Properties) append(data []byte, version Version) []byte {
	if version < V5 {
		return data
	}
	data = binary.AppendUvarint(data, uint64(p.contentBytes()))
	for _, property := range p {
		data = append(data, byte(property.ID))
		switch rules[property.ID].encoding {
		case asFlag:
			data = append(data, byte(property.Number))
		case asShort:
			data = binary.BigEndian.AppendUint16(data, uint16(property.Number))
		case asLong:
			data = binary.BigEndian.AppendUint32(data, property.Number)
		case asVarint:
			data = binary.AppendUvarint(data, uint64(property.Number))
		case asText, asBinary:
			data = appendText(data, property.Text)
		case asPair:
			data = appendText(appendText(data, property.Name), property.Text)
		}
	}
	return data
}

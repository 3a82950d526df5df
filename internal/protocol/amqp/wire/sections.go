package wire

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// ErrUnportable is the cause of every error about a message that is valid AMQP, but that other protocols cannot carry.
var ErrUnportable = errors.New("the message is beyond the broker's limits")

// maxEntries limits each of the annotations, the application properties and the footer of a sender.
const maxEntries = 1000

// part is a stretch of a message's sections.
type part int

const (
	partHeader part = iota // with the delivery annotations
	partAnnotations
	partProperties
	partApplication
	partBody
	partFooter
	parts
)

// The fields of the header section.
const (
	fieldDurable = iota
	fieldPriority
	fieldTTL
	fieldFirstAcquirer
	fieldDeliveryCount
	headerFields
)

// The fields of the properties section.
const (
	fieldMessageID = iota
	fieldUserID
	fieldTo
	fieldSubject
	fieldReplyTo
	fieldCorrelationID
	fieldContentType
	fieldContentEncoding
	fieldExpiry
	fieldCreation
	fieldGroupID
	fieldGroupSequence
	fieldReplyToGroupID
	propertyFields
)

// The annotations by which JMS clients tell the types of a message and its addresses.
const (
	jmsAnnotations     = "x-opt-jms-"
	annotationType     = jmsAnnotations + "msg-type"
	annotationToKind   = jmsAnnotations + "dest"
	annotationBackKind = jmsAnnotations + "reply-to"
)

// layouts tells, from descriptorHeader on, where each section belongs and what it holds, if that is prescribed.
var layouts = [...]struct {
	part  part
	class class
}{
	{partHeader, list}, {partHeader, mapping}, {partAnnotations, mapping}, {partProperties, list}, {partApplication, mapping},
	{partBody, octets}, {partBody, list}, {partBody, unknown}, {partFooter, mapping},
}

// sections is an encoded message that has been checked, and where each of its parts starts.
type sections struct {
	data   []byte
	starts [parts]uint32
}

// scan checks an encoded message.
func scan(data []byte) (sections, error) {
	s := sections{data: data}
	if len(data) > math.MaxInt32 {
		return s, fmt.Errorf("%w: it has %d bytes", ErrUnportable, len(data))
	}
	var last uint64
	for rest := data; len(rest) > 0; {
		var section value
		section, rest = split(rest)
		descriptor, inner := section.describe()
		if descriptor < descriptorHeader || descriptor > descriptorFooter {
			return s, malformed("a message holds something that is not a whole section")
		}
		layout := layouts[descriptor-descriptorHeader]
		repeats := descriptor == last && (last == descriptorData || last == descriptorSequence)
		if !repeats && (descriptor <= last || layout.part == partBody && last >= descriptorData) {
			return s, malformed("the section %#x follows %#x", descriptor, last)
		}
		if layout.class != unknown && inner.class() != layout.class && inner.class() != null {
			return s, malformed("the section %#x holds the wrong type, %#x", descriptor, inner.code())
		}
		if err := check(inner.code(), inner.payload(), 0); err != nil {
			return s, err
		}
		for later := layout.part + 1; later < parts; later++ {
			s.starts[later] = uint32(len(data) - len(rest))
		}
		last = descriptor
	}
	return s, nil
}

func (s *sections) all() []byte { return s.data[s.starts[partHeader]:] }

func (s *sections) part(p part) []byte {
	if p == partFooter {
		return s.data[s.starts[p]:]
	}
	return s.data[s.starts[p]:s.starts[p+1]]
}

// nextSection takes the first of some checked sections. Its descriptor is 0 if there is none.
func nextSection(data []byte) (descriptor uint64, content value, rest []byte) {
	section, rest := split(data)
	descriptor, content = section.describe()
	return descriptor, content, rest
}

// content returns what the first section of a part holds, or nil.
func (s *sections) content(p part) value {
	if len(s.part(p)) == 0 {
		return nil
	}
	_, content, _ := nextSection(s.part(p))
	return content
}

// headerSection returns the header section, or nothing, without the delivery annotations that may follow it.
func (s *sections) headerSection() []byte {
	both := s.part(partHeader)
	if len(both) == 0 {
		return nil
	}
	descriptor, _, rest := nextSection(both)
	if descriptor != descriptorHeader {
		return nil
	}
	return both[:len(both)-len(rest)]
}

func (s *sections) hasDeliveryAnnotations() bool {
	return len(s.headerSection()) < len(s.part(partHeader))
}

// header returns the fields of the header section.
func (s *sections) header() (fields [headerFields]value) {
	if descriptor, content, _ := nextSection(s.part(partHeader)); descriptor == descriptorHeader {
		content.fill(fields[:])
	}
	return fields
}

func (s *sections) properties() (fields [propertyFields]value) {
	s.content(partProperties).fill(fields[:])
	return fields
}

// address reads the name in a field. One without a prefix is of the kind that an annotation gives, or else a queue.
func (s *sections) address(field value, annotation string) destination.Name {
	if field.text() == "" {
		return destination.Name{}
	}
	name := destination.Parse(destination.WithoutOptions(field.text()), 0)
	if name.IsZero() {
		name.Kind = destination.Queue
		if n, _ := s.content(partAnnotations).get(annotation).whole(); n > 0 && n <= int64(destination.TempTopic-destination.Queue) {
			name.Kind += destination.Kind(n)
		}
	}
	return name
}

// readHeader completes a header that has an InTime from the sender's sections.
func (s *sections) readHeader(h *message.Header) {
	header := s.header()
	h.Persistent = header[fieldDurable].isTrue()
	if header[fieldPriority].class() != null {
		h.Priority = uint8(min(uint64(header[fieldPriority].integer()), message.MaxPriority))
	}
	h.Redeliveries = int32(min(uint64(header[fieldDeliveryCount].integer()), math.MaxInt16))
	if ttl := uint32(header[fieldTTL].integer()); ttl > 0 {
		h.Expiration = h.InTime + int64(ttl)
	}
	if len(s.part(partProperties)) == 0 {
		return
	}
	fields := s.properties()
	h.Label, h.CorrelationID = idText(fields[fieldMessageID]), idText(fields[fieldCorrelationID])
	h.Type, h.GroupID, h.GroupSequence = fields[fieldSubject].text(), fields[fieldGroupID].text(), int32(fields[fieldGroupSequence].integer())
	h.Timestamp, h.Expiration = cmp.Or(fields[fieldCreation].integer(), h.Timestamp), cmp.Or(fields[fieldExpiry].integer(), h.Expiration)
	if user := fields[fieldUserID]; user.class() == octets && utf8.Valid(user.payload()) {
		h.UserID = asString(user.payload())
	}
	if replyTo := s.address(fields[fieldReplyTo], annotationBackKind); !replyTo.IsZero() && replyTo.Check() == nil {
		h.ReplyTo = replyTo
	}
}

// checkPortable finds what would keep a message from the clients of another protocol.
func (s *sections) checkPortable(h *message.Header) error {
	for _, field := range textsOf(h) {
		if len(*field) > maxNameBytes {
			return fmt.Errorf("%w: a field of its properties is longer than %d bytes", ErrUnportable, maxNameBytes)
		}
	}
	for _, p := range [...]part{partAnnotations, partApplication, partFooter} {
		count := 0
		for key := range s.content(p).entries() {
			count++
			if count > maxEntries || len(key) > maxNameBytes/2 {
				return fmt.Errorf("%w: a section has over %d entries, or a key of over %d bytes", ErrUnportable, maxEntries, maxNameBytes/2)
			}
			if p == partApplication && key.class() != text {
				return malformed("the key of an application property is not a string")
			}
		}
	}
	return nil
}

// The properties that stand for what JMS has no header for, named as in ActiveMQ.
const (
	ownPrefix        = "JMS_AMQP_"
	annotationPrefix = ownPrefix + "MA_"
	footerPrefix     = ownPrefix + "FT_"
	nativeProperty   = ownPrefix + "NATIVE"
	encodingProperty = ownPrefix + "ORIGINAL_ENCODING"
	replyToProperty  = ownPrefix + "ReplyTo"
)

var fieldProperties = [...]struct {
	name  string
	field int
	code  byte
}{
	{ownPrefix + "ContentType", fieldContentType, codeSymbol},
	{ownPrefix + "ContentEncoding", fieldContentEncoding, codeSymbol},
	{ownPrefix + "ReplyToGroupID", fieldReplyToGroupID, codeString},
	{replyToProperty, fieldReplyTo, codeString},
}

// The scheduler's properties, and the annotations that stand for them.
const (
	schedulePrefix = "AMQ_SCHEDULED_"
	delayProperty  = schedulePrefix + "DELAY"
	annotationTime = "x-opt-delivery-time"
)

var scheduleProperties = [...]struct{ name, annotation string }{
	{delayProperty, "x-opt-delivery-delay"}, {schedulePrefix + "PERIOD", "x-opt-delivery-period"},
	{schedulePrefix + "REPEAT", "x-opt-delivery-repeat"}, {schedulePrefix + "CRON", "x-opt-delivery-cron"},
}

// unusable stands for an annotation that is no number. The scheduler refuses it, so the message does not go out early.
var unusable any = []byte{}

// whole reads a number of any binary type, or its digits, without the fraction.
func (v value) whole() (n int64, ok bool) {
	n, ok = v.scalar().Whole()
	return n, ok && (n >= 0 || v.class() != unsigned)
}

// scheduled returns the value that the annotations give one of the scheduler's properties, or nil.
func (s *sections) scheduled(name string, inTime int64) any {
	annotations := s.content(partAnnotations)
	if annotations == nil {
		return nil
	}
	if due := annotations.get(annotationTime); name == delayProperty && due.class() != null {
		millis, ok := due.whole()
		if !ok {
			return unusable
		}
		if millis > inTime {
			return millis - inTime
		}
	}
	for _, property := range scheduleProperties {
		if property.name != name {
			continue
		}
		v := annotations.get(property.annotation)
		switch n, ok := v.whole(); {
		case v.class() == text:
			return v.text()
		case n > 0:
			return n
		case !ok && v.class() != null:
			return unusable
		}
	}
	return nil
}

// readProperties returns the application properties, and those that stand for other fields and sections.
func (s *sections) readProperties(h *message.Header) (properties message.Map) {
	var c converter
	application := s.content(partApplication)
	for key, element := range application.entries() {
		properties = append(properties, message.Entry{Name: key.text(), Value: c.orEncoded(element)})
	}
	for _, property := range scheduleProperties {
		if v := s.scheduled(property.name, h.InTime); v != nil && application.get(property.name) == nil {
			properties = append(properties, message.Entry{Name: property.name, Value: v})
		}
	}
	fields := s.properties()
	for _, property := range fieldProperties {
		if v := fields[property.field].text(); v != "" && (property.name != replyToProperty || h.ReplyTo.IsZero()) {
			properties = append(properties, message.Entry{Name: property.name, Value: v})
		}
	}
	annotate := func(p part, prefix string) {
		for key, element := range s.content(p).entries() {
			if key.class() == text && !strings.HasPrefix(key.text(), jmsAnnotations) {
				properties = append(properties, message.Entry{Name: prefix + key.text(), Value: c.orEncoded(element)})
			}
		}
	}
	annotate(partAnnotations, annotationPrefix)
	annotate(partFooter, footerPrefix)
	return properties
}

package wire

import (
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

const serialisedObject = "application/x-java-serialized-object"

// The values of encodingProperty, numbered as in ActiveMQ. A message has it only if its JMS type alone would lead
// back to another kind of section.
const (
	encodedAsUsual    int16 = 0
	encodedAsNothing  int16 = 1
	encodedAsData     int16 = 2
	encodedAsSequence int16 = 3
	encodedAsBinary   int16 = 6
)

// jmsTypes gives the value of annotationType for each message.BodyKind.
var jmsTypes = [...]int8{
	message.NoBody: 0, message.ObjectBody: 1, message.MapBody: 2, message.BytesBody: 3, message.StreamBody: 4, message.TextBody: 5,
}

// readBody converts the body, and reports whether JMS has a type for it.
func (s *sections) readBody() (body message.Body, encoding int16, ok bool) {
	descriptor, content, rest := nextSection(s.part(partBody))
	var c converter
	switch {
	case descriptor == descriptorData:
		data := slices.Clip(content.payload())
		for len(rest) > 0 {
			_, content, rest = nextSection(rest)
			data = append(data, content.payload()...)
		}
		if body = s.typedBytes(data); body.Kind == message.TextBody {
			encoding = encodedAsData
		}
	case descriptor == descriptorSequence, content.class() == list:
		body = message.Body{Kind: message.StreamBody, Stream: c.list(nil, content.elements(), maxNeutralDepth)}
		for len(rest) > 0 {
			_, content, rest = nextSection(rest)
			body.Stream = c.list(body.Stream, content.elements(), maxNeutralDepth)
		}
		if descriptor == descriptorSequence {
			encoding = encodedAsSequence
		}
	case content.class() == null:
		body, encoding = s.emptyBody(descriptor == descriptorValue)
	case content.class() == text:
		body = message.Body{Kind: message.TextBody, Bytes: content.payload()}
	case content.class() == octets:
		body, encoding = s.typedBytes(content.payload()), encodedAsBinary
	case content.class() == mapping:
		body = message.Body{Kind: message.MapBody, Map: c.mapping(content.elements(), 1)}
	default:
		c.failed = true
	}
	return body, encoding, !c.failed
}

// emptyBody gives a type to a message that has a null value, or no body at all.
func (s *sections) emptyBody(hasValue bool) (body message.Body, encoding int16) {
	annotated := s.content(partAnnotations).get(annotationType)
	if kind := slices.Index(jmsTypes[:], int8(annotated.integer())); annotated.class() == signed && kind >= 0 {
		return message.Body{Kind: message.BodyKind(kind)}, encodedAsUsual
	}
	if hasValue {
		return message.Body{Kind: message.TextBody}, encodedAsUsual
	}
	return s.typedBytes(nil), encodedAsNothing
}

// typedBytes gives bytes the type that the content type tells.
func (s *sections) typedBytes(data []byte) message.Body {
	body, fields := message.Body{Kind: message.BytesBody, Bytes: data}, s.properties()
	switch contentType := fields[fieldContentType].text(); {
	case contentType == serialisedObject:
		body.Kind = message.ObjectBody
	case contentType != "" && isText(contentType) && utf8.Valid(data):
		body.Kind = message.TextBody
	}
	return body
}

// isText reports whether a content type is that of a text in UTF-8.
func isText(contentType string) bool {
	media, parameters, err := mime.ParseMediaType(contentType)
	if charset := strings.ToLower(parameters["charset"]); err != nil || charset != "" && charset != "utf-8" && charset != "us-ascii" {
		return false
	}
	family, subtype, _ := strings.Cut(media, "/")
	syntax := subtype[strings.LastIndexByte(subtype, '+')+1:]
	return family == "text" ||
		family == "application" && slices.Contains([]string{"json", "xml", "xml-dtd", "javascript", "ecmascript"}, syntax)
}

// appendBody appends the section that holds a body.
func appendBody(data []byte, body *message.Body, encoding int16) []byte {
	switch {
	case body.Kind == message.NoBody, body.Withheld:
		return append(appendDescriptor(data, descriptorValue), codeNull)
	case body.Kind == message.MapBody:
		return appendMap(appendDescriptor(data, descriptorValue), codeString, body.Map)
	case body.Kind == message.StreamBody && encoding == encodedAsSequence:
		return appendValue(appendDescriptor(data, descriptorSequence), body.Stream)
	case body.Kind == message.StreamBody:
		return appendValue(appendDescriptor(data, descriptorValue), body.Stream)
	case encoding == encodedAsNothing && len(body.Bytes) == 0:
		return data
	case encoding == encodedAsBinary:
		return appendVariable(appendDescriptor(data, descriptorValue), codeBinary, body.Bytes)
	case body.Kind == message.TextBody && encoding != encodedAsData:
		return appendText(appendDescriptor(data, descriptorValue), codeString, asString(body.Bytes))
	default:
		return appendVariable(appendDescriptor(data, descriptorData), codeBinary, body.Bytes)
	}
}

package wire

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// What other protocols can carry.
const (
	// maxNameBytes limits header strings and keys. Java's encoding may double them, and allows 65,535 bytes.
	maxNameBytes     = math.MaxInt16
	maxNeutralDepth  = 16
	maxNeutralValues = 1 << 17
)

// Symbol is a value that is written as a symbol instead of a string.
type Symbol string

// converter turns checked values into those of a message.Entry, which may share their memory.
type converter struct {
	values int
	// failed is set by a value that has no such form, or that is beyond the limits.
	failed bool
}

// orEncoded converts a value, or else returns its encoding.
func (c *converter) orEncoded(v value) any {
	c.failed = false
	if converted := c.value(v, 0); !c.failed {
		return converted
	}
	return []byte(v)
}

func (c *converter) value(v value, depth int) any { return c.convert(v.code(), v.payload(), depth) }

func (c *converter) convert(code byte, payload []byte, depth int) any {
	class := classes[code]
	c.values++
	if class >= list && (depth == maxNeutralDepth || c.values > maxNeutralValues) {
		c.failed = true
		return nil
	}
	switch class {
	case null:
		return nil
	case boolean:
		return isTrue(code, payload)
	case unsigned, signed:
		return wholeNumber(code, integer(code, payload))
	case octets:
		return payload
	case text:
		return asString(payload)
	case list:
		_, elements := counted(code, payload)
		return c.list([]any{}, elements, depth+1)
	case mapping:
		_, elements := counted(code, payload)
		return c.mapping(elements, depth+1)
	case array:
		return c.array(code, payload, depth+1)
	default:
		return c.other(code, payload)
	}
}

// wholeNumber gives a number the signed type of its own width, or the next that holds it.
func wholeNumber(code byte, n int64) any {
	switch {
	case (code == codeByte || code == codeUbyte) && n <= math.MaxInt8:
		return int8(n)
	case (code == codeUbyte || code == codeShort || code == codeUshort) && n <= math.MaxInt16:
		return int16(n)
	case code == codeInt, code == codeInt8, code == codeUshort,
		(code == codeUint0 || code == codeUint8 || code == codeUint) && n <= math.MaxInt32:
		return int32(n)
	default:
		return n
	}
}

func (c *converter) other(code byte, payload []byte) any {
	switch code {
	case codeFloat:
		return math.Float32frombits(uint32(bigEndian(payload)))
	case codeDouble:
		return math.Float64frombits(bigEndian(payload))
	case codeUUID:
		return fmt.Sprintf("%x-%x-%x-%x-%x", payload[:4], payload[4:6], payload[6:8], payload[8:10], payload[10:])
	case codeChar:
		n := bigEndian(payload)
		if n > math.MaxUint16 {
			return string(rune(n))
		}
		return message.Char(n)
	default:
		c.failed = true
		return nil
	}
}

func (c *converter) more(left bool) bool {
	c.failed = c.failed || left && c.values > maxNeutralValues
	return left && !c.failed
}

func (c *converter) list(into []any, elements []byte, depth int) []any {
	for c.more(len(elements) > 0) {
		var element value
		element, elements = split(elements)
		into = append(into, c.value(element, depth))
	}
	return into
}

func (c *converter) mapping(elements []byte, depth int) message.Map {
	converted := message.Map{}
	for c.more(len(elements) > 0) {
		var key, element value
		key, elements = split(elements)
		element, elements = split(elements)
		c.failed = key.class() != text || len(key.text()) > maxNameBytes
		converted = append(converted, message.Entry{Name: key.text(), Value: c.value(element, depth)})
	}
	return converted
}

func (c *converter) array(code byte, payload []byte, depth int) []any {
	count, elements := counted(code, payload)
	code, elements = constructor(elements)
	converted := []any{}
	for ; c.more(count > 0); count-- {
		payload, elements, _ = cut(code, elements) // It has been checked.
		converted = append(converted, c.convert(code, payload, depth))
	}
	return converted
}

// scalar reads a value for a selector. The usual types cost no allocation.
func (v value) scalar() message.Value {
	switch v.class() {
	case null:
		return message.Value{}
	case text:
		return message.Value{Kind: message.String, String: v.text()}
	case unsigned, signed:
		return message.Value{Kind: message.Integer, Integer: v.integer()}
	case boolean, fixed:
		return message.ValueOf(new(converter).orEncoded(v))
	default:
		return message.Value{Kind: message.Opaque}
	}
}

// appendText appends a string or a symbol. Java's strings may hold half a character, which UTF-8 cannot.
func appendText(data []byte, code byte, s string) []byte {
	return appendVariable(data, code, asBytes(strings.ToValidUTF8(s, "\uFFFD")))
}

// appendValue appends the value of a message.Entry, or a Symbol.
func appendValue(data []byte, neutral any) []byte {
	switch v := neutral.(type) {
	case bool:
		return appendBool(data, v)
	case int8:
		return appendFixed(data, codeByte, uint64(v))
	case int16:
		return appendFixed(data, codeShort, uint64(v))
	case int32:
		return appendFixed(data, codeInt, uint64(v))
	case int64:
		return appendFixed(data, codeLong, uint64(v))
	case float32:
		return appendFixed(data, codeFloat, uint64(math.Float32bits(v)))
	case float64:
		return appendFixed(data, codeDouble, math.Float64bits(v))
	case message.Char:
		return appendFixed(data, codeChar, uint64(v))
	case string:
		return appendText(data, codeString, v)
	case Symbol:
		return appendText(data, codeSymbol, string(v))
	case []byte:
		return appendVariable(data, codeBinary, v)
	case message.Map:
		return appendMap(data, codeString, v)
	case []any:
		data, start := beginCompound(data, codeList)
		for _, element := range v {
			data = appendValue(data, element)
		}
		return endCompound(data, start, len(v))
	default:
		return append(data, codeNull)
	}
}

func appendMap(data []byte, keyCode byte, entries message.Map) []byte {
	data, start := beginCompound(data, codeMap)
	for _, entry := range entries {
		data = appendValue(appendText(data, keyCode, entry.Name), entry.Value)
	}
	return endCompound(data, start, 2*len(entries))
}

// The tags by which a JMS id, which is a string, keeps the type of an AMQP one.
const (
	tagString = "AMQP_STRING:"
	tagUUID   = "AMQP_UUID:"
	tagUlong  = "AMQP_ULONG:"
	tagBinary = "AMQP_BINARY:"
)

// idText gives a message-id or a correlation-id as a string.
func idText(id value) string {
	switch {
	case id.class() == unsigned:
		return tagUlong + strconv.FormatUint(uint64(id.integer()), 10)
	case id.class() == octets:
		return fmt.Sprintf("%s%X", tagBinary, id.payload())
	case id.code() == codeUUID:
		return tagUUID + id.scalar().String
	case strings.HasPrefix(id.text(), "AMQP_"):
		return tagString + id.text()
	default:
		return id.text()
	}
}

// appendID undoes idText, also for an id that a JMS client has put "ID:" in front of.
func appendID(data []byte, id string) []byte {
	tag, rest, _ := strings.Cut(strings.TrimPrefix(id, "ID:"), ":")
	switch tag + ":" {
	case tagString:
		id = rest
	case tagUlong:
		if n, err := strconv.ParseUint(rest, 10, 64); err == nil {
			return appendFixed(data, codeUlong, n)
		}
	case tagBinary:
		if raw, err := hex.DecodeString(rest); err == nil {
			return appendVariable(data, codeBinary, raw)
		}
	case tagUUID:
		if raw, err := hex.DecodeString(strings.ReplaceAll(rest, "-", "")); err == nil && len(raw) == int(widths[codeUUID>>4]) {
			return append(append(data, codeUUID), raw...)
		}
	}
	return appendText(data, codeString, id)
}

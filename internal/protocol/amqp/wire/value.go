// Package wire is the codec of AMQP 1.0: its types, its frames, and the Format in which the broker keeps its messages.
//
// Nothing is decoded ahead of need. A value is a slice of the bytes that it arrived in, and whatever is passed on to
// another client has been checked to the last element first. No count or size is believed before its bytes are there.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"
	"unsafe"
)

// ErrMalformed is the cause of every error about bytes that are not AMQP.
var ErrMalformed = errors.New("malformed AMQP")

func malformed(format string, arguments ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{ErrMalformed}, arguments...)...)
}

// maxDepth limits how deeply values nest.
const maxDepth = 64

// The format codes. The upper four bits of each give its width.
const (
	codeDescribed = 0x00
	codeNull      = 0x40
	codeTrue      = 0x41
	codeFalse     = 0x42
	codeUint0     = 0x43
	codeUlong0    = 0x44
	codeList0     = 0x45
	codeUbyte     = 0x50
	codeByte      = 0x51
	codeUint8     = 0x52
	codeUlong8    = 0x53
	codeInt8      = 0x54
	codeLong8     = 0x55
	codeBool      = 0x56
	codeUshort    = 0x60
	codeShort     = 0x61
	codeUint      = 0x70
	codeInt       = 0x71
	codeFloat     = 0x72
	codeChar      = 0x73
	codeDecimal32 = 0x74
	codeUlong     = 0x80
	codeLong      = 0x81
	codeDouble    = 0x82
	codeTimestamp = 0x83
	codeDecimal64 = 0x84
	codeDecimal   = 0x94
	codeUUID      = 0x98
	codeBinary    = 0xA0
	codeString    = 0xA1
	codeSymbol    = 0xA3
	codeList      = 0xC0
	codeMap       = 0xC1
	codeArray     = 0xE0
	// wide turns the code of a variable width into its form with sizes of four bytes.
	wide = 0x10
)

// class groups the codes of one type, or of types that are read alike.
type class uint8

const (
	unknown class = iota
	null
	boolean
	unsigned
	signed
	fixed // any other of a fixed width
	octets
	text
	list
	mapping
	array
	described
)

var classes = [256]class{
	codeDescribed: described, codeNull: null, codeTrue: boolean, codeFalse: boolean, codeBool: boolean,
	codeUint0: unsigned, codeUlong0: unsigned, codeUbyte: unsigned, codeUint8: unsigned, codeUlong8: unsigned,
	codeUshort: unsigned, codeUint: unsigned, codeUlong: unsigned,
	codeByte: signed, codeInt8: signed, codeLong8: signed, codeShort: signed, codeInt: signed, codeLong: signed, codeTimestamp: signed,
	codeFloat: fixed, codeDouble: fixed, codeChar: fixed, codeDecimal32: fixed, codeDecimal64: fixed, codeDecimal: fixed, codeUUID: fixed,
	codeBinary: octets, codeBinary | wide: octets,
	codeString: text, codeString | wide: text, codeSymbol: text, codeSymbol | wide: text,
	codeList0: list, codeList: list, codeList | wide: list, codeMap: mapping, codeMap | wide: mapping,
	codeArray: array, codeArray | wide: array,
}

// widths gives, by the upper bits of a code, the bytes of a fixed value, or else those of its size and of its count.
var widths = [16]uint8{5: 1, 6: 2, 7: 4, 8: 8, 9: 16, 0xA: 1, 0xB: 4, 0xC: 1, 0xD: 4, 0xE: 1, 0xF: 4}

// value is exactly one encoded value. An empty one counts as null.
type value []byte

// cut takes what follows a code off the front of data.
func cut(code byte, data []byte) (payload, rest []byte, ok bool) {
	size := uint64(widths[code>>4])
	if code >= codeBinary && uint64(len(data)) >= size {
		size, data = bigEndian(data[:size]), data[size:]
	}
	if classes[code] == unknown || uint64(len(data)) < size {
		return nil, nil, false
	}
	return data[:size], data[size:], true
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// split takes the first value off data, without looking inside it. It returns nil for both if there is none.
func split(data []byte) (first value, rest []byte) {
	rest = data
	for owed := 1; owed > 0; owed-- {
		if len(rest) == 0 {
			return nil, nil
		}
		var ok bool
		if rest[0] == codeDescribed {
			owed, rest = owed+2, rest[1:]
		} else if _, rest, ok = cut(rest[0], rest[1:]); !ok {
			return nil, nil
		}
	}
	return data[:len(data)-len(rest)], rest
}

func (v value) code() byte {
	if len(v) == 0 {
		return codeNull
	}
	return v[0]
}

func (v value) class() class { return classes[v.code()] }

// payload returns what follows the code and the size.
func (v value) payload() []byte {
	if code := v.code(); code >= codeBinary {
		return v[1+widths[code>>4]:]
	}
	return v[min(1, len(v)):]
}

// text returns a string or a symbol, which shares the value's memory. It is empty for any other type.
func (v value) text() string {
	if v.class() != text {
		return ""
	}
	return asString(v.payload())
}

func (v value) isTrue() bool { return isTrue(v.code(), v.payload()) }

func isTrue(code byte, payload []byte) bool {
	return code == codeTrue || code == codeBool && payload[0] != 0
}

// integer returns a whole number or a timestamp, and 0 for any other type.
func (v value) integer() int64 { return integer(v.code(), v.payload()) }

func integer(code byte, payload []byte) int64 {
	switch classes[code] {
	case unsigned:
		return int64(bigEndian(payload))
	case signed:
		unused := 64 - 8*len(payload)
		return int64(bigEndian(payload)) << unused >> unused
	default:
		return 0
	}
}

// describe returns the number of a described value's descriptor, which is 0 if it is not known, and the value itself.
func (v value) describe() (descriptor uint64, inner value) {
	if v.class() != described {
		return 0, nil
	}
	name, rest := split(v[1:])
	if name.class() == text {
		return descriptors[name.text()], rest
	}
	return uint64(name.integer()), rest
}

// counted splits the payload of a list, a map or an array.
func counted(code byte, payload []byte) (count uint64, elements []byte) {
	width := min(int(widths[code>>4]), len(payload))
	return bigEndian(payload[:width]), payload[width:]
}

// elements returns the encoded elements of a list or a map.
func (v value) elements() []byte {
	_, elements := counted(v.code(), v.payload())
	return elements
}

// fill sets the first fields from the elements of a list.
func (v value) fill(fields []value) {
	for i, rest := 0, v.elements(); i < len(fields) && len(rest) > 0; i++ {
		fields[i], rest = split(rest)
	}
}

// entries yields the keys and values of a map.
func (v value) entries() iter.Seq2[value, value] {
	return func(yield func(key, element value) bool) {
		for rest := v.elements(); len(rest) > 0; {
			var key, element value
			key, rest = split(rest)
			if element, rest = split(rest); !yield(key, element) {
				return
			}
		}
	}
}

// get looks up a string or a symbol in a map.
func (v value) get(name string) value {
	for key, element := range v.entries() {
		if key.text() == name {
			return element
		}
	}
	return nil
}

// constructor takes the type of an array's elements off their front, and leaves out its descriptor.
func constructor(elements []byte) (code byte, rest []byte) {
	if len(elements) > 0 && elements[0] == codeDescribed {
		_, elements = split(elements[1:])
	}
	if len(elements) == 0 {
		return codeDescribed, nil
	}
	return elements[0], elements[1:]
}

// check validates a payload and all that it holds.
func check(code byte, payload []byte, depth int) error {
	switch class := classes[code]; {
	case class == text && !utf8.Valid(payload):
		return malformed("a string is not UTF-8")
	case code == codeBool && payload[0] > 1:
		return malformed("a boolean is neither true nor false")
	case class < list:
		return nil
	case depth == maxDepth:
		return malformed("values nest more than %d levels deep", maxDepth)
	case class == described:
		return checkElements(2, payload, depth+1)
	case len(payload) < int(widths[code>>4]):
		return malformed("a list, a map or an array has no count")
	}
	count, elements := counted(code, payload)
	if classes[code] == array {
		return checkArray(count, elements, depth+1)
	}
	if classes[code] == mapping && count%2 != 0 {
		return malformed("a map has a key without a value")
	}
	return checkElements(count, elements, depth+1)
}

func checkElements(count uint64, elements []byte, depth int) error {
	for ; count > 0; count-- {
		var element value
		if element, elements = split(elements); element == nil {
			return malformed("a value is cut short, or of no known type")
		}
		if err := check(element[0], element.payload(), depth); err != nil {
			return err
		}
	}
	if len(elements) > 0 {
		return malformed("%d bytes follow the last element", len(elements))
	}
	return nil
}

func checkArray(count uint64, elements []byte, depth int) error {
	// Elements may take no bytes at all, and a receiver would make room for each.
	const maxEmptyElements = 256
	code, rest := constructor(elements)
	if code == codeDescribed || count > uint64(max(len(rest), maxEmptyElements)) {
		return malformed("an array has no type, or more elements than bytes")
	}
	if elements[0] == codeDescribed {
		if err := checkElements(1, elements[1:len(elements)-len(rest)-1], depth); err != nil {
			return err
		}
	}
	if widths[code>>4] == 0 {
		count = min(count, 1) // They are all the same.
	}
	for ; count > 0; count-- {
		payload, next, ok := cut(code, rest)
		if !ok {
			return malformed("an array is cut short, or of no known type")
		}
		if err := check(code, payload, depth); err != nil {
			return err
		}
		rest = next
	}
	return checkElements(0, rest, depth)
}

func asString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendBool(data []byte, b bool) []byte {
	if b {
		return append(data, codeTrue)
	}
	return append(data, codeFalse)
}

// appendFixed appends as many of the last bytes of n as the code is wide.
func appendFixed(data []byte, code byte, n uint64) []byte {
	var all [8]byte
	binary.BigEndian.PutUint64(all[:], n)
	return append(append(data, code), all[8-widths[code>>4]:]...)
}

// appendVariable appends a binary, a string or a symbol.
func appendVariable(data []byte, code byte, payload []byte) []byte {
	if len(payload) > math.MaxUint8 {
		code |= wide
	}
	return append(appendFixed(data, code, uint64(len(payload))), payload...)
}

func appendDescriptor(data []byte, descriptor uint64) []byte {
	if descriptor > math.MaxUint8 {
		return appendFixed(append(data, codeDescribed), codeUlong, descriptor)
	}
	return append(data, codeDescribed, codeUlong8, byte(descriptor))
}

// beginCompound starts a list, a map or an array, and returns where, for endCompound.
func beginCompound(data []byte, code byte) (_ []byte, start int) {
	return append(data, code|wide, 0, 0, 0, 0, 0, 0, 0, 0), len(data)
}

func endCompound(data []byte, start, count int) []byte {
	if count == 0 && data[start] == codeList|wide {
		return append(data[:start], codeList0)
	}
	binary.BigEndian.PutUint32(data[start+1:], uint32(len(data)-start-5))
	binary.BigEndian.PutUint32(data[start+5:], uint32(count))
	return data
}

package wire

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

// coder reads or writes the fields of composite types, so that each layout is stated once. A field that is null, or past
// the end of its list, is left as it was. The first error sticks.
type coder struct {
	writing bool
	// data is the output so far, or the fields that remain to be read.
	data []byte
	// count is how many fields of the current list have been written.
	count int
	err   error
}

// Optional is a number that may be null.
type Optional struct {
	Value uint32
	Set   bool
}

// Some returns a number that is not null.
func Some(n uint32) Optional { return Optional{n, true} }

func (c *coder) fail(format string, arguments ...any) {
	c.data = nil
	if c.err == nil {
		c.err = malformed(format, arguments...)
	}
}

// put takes the output with one more field.
func (c *coder) put(data []byte) { c.data, c.count = data, c.count+1 }

// take reads a field of any type.
func (c *coder) take() (field value) {
	if len(c.data) == 0 {
		return nil
	}
	if field, c.data = split(c.data); field == nil {
		c.fail("a field is cut short, or of no known type")
	}
	return field
}

// next reads a field, and returns nil unless it is of that class.
func (c *coder) next(want class) value {
	field := c.take()
	if field.class() == want {
		return field
	}
	if field.class() != null {
		c.fail("a field has the wrong type, %#x", field.code())
	}
	return nil
}

// mandatory has reading fail if the next field is null.
func (c *coder) mandatory() *coder {
	if !c.writing && value(c.data).class() == null {
		c.fail("a mandatory field is missing")
	}
	return c
}

// skip codes fields that Godwit has no use for.
func (c *coder) skip(fields int) {
	for range fields {
		if c.writing {
			c.put(append(c.data, codeNull))
		} else {
			c.take()
		}
	}
}

func (c *coder) bool(v *bool) {
	if c.writing {
		c.put(appendBool(c.data, *v))
	} else if field := c.next(boolean); field != nil {
		*v = field.isTrue()
	}
}

func number[T uint8 | uint16 | uint32 | uint64](c *coder, code byte, v *T) {
	if c.writing {
		c.put(appendFixed(c.data, code, uint64(*v)))
	} else if field := c.next(unsigned); field != nil {
		n := bigEndian(field[1:])
		if *v = T(n); uint64(*v) != n {
			c.fail("the number %d is too large for its field", n)
		}
	}
}

func (c *coder) ubyte(v *uint8)   { number(c, codeUbyte, v) }
func (c *coder) ushort(v *uint16) { number(c, codeUshort, v) }
func (c *coder) uint(v *uint32)   { number(c, codeUint, v) }

// present reports whether the next field has a value to code, and codes a null otherwise.
func (c *coder) present(set bool) bool {
	if !c.writing {
		set = value(c.data).class() != null
	}
	if !set {
		c.skip(1)
	}
	return set
}

func (c *coder) optional(code byte, v *Optional) {
	if c.present(v.Set) {
		v.Set = true
		number(c, code, &v.Value)
	}
}

// binary codes bytes, which are null if nil. Those that are read share the frame's memory.
func (c *coder) binary(v *[]byte) {
	switch {
	case !c.present(*v != nil):
	case c.writing:
		c.put(appendVariable(c.data, codeBinary, *v))
	default:
		*v = c.next(octets).payload()
	}
}

// text codes a string or a symbol, even an empty one.
func (c *coder) text(code byte, v *string) {
	if c.writing {
		c.put(appendVariable(c.data, code, asBytes(*v)))
	} else if *v = strings.Clone(c.next(text).text()); !utf8.ValidString(*v) {
		c.fail("a string is not UTF-8")
	}
}

// optionalText codes a string or a symbol, which is null if empty.
func (c *coder) optionalText(code byte, v *string) {
	if c.present(*v != "") {
		c.text(code, v)
	}
}

// checked reads a field of that class, or nil, and validates all that it holds.
func (c *coder) checked(want class) value {
	field := c.next(want)
	if err := check(field.code(), field.payload(), 0); err != nil && c.err == nil {
		c.data, c.err = nil, err
	}
	if c.err != nil {
		return nil
	}
	return field
}

// symbols codes a field that may hold one symbol or an array of them.
func (c *coder) symbols(v *[]string) {
	switch {
	case !c.present(len(*v) > 0):
	case c.writing:
		data, start := beginCompound(c.data, codeArray)
		data = append(data, codeSymbol|wide)
		for _, symbol := range *v {
			data = append(binary.BigEndian.AppendUint32(data, uint32(len(symbol))), symbol...)
		}
		c.put(endCompound(data, start, len(*v)))
	case value(c.data).class() == text:
		*v = make([]string, 1)
		c.text(codeSymbol, &(*v)[0])
	default:
		code, rest := constructor(c.checked(array).elements())
		for classes[code] == text && len(rest) > 0 {
			var symbol []byte
			symbol, rest, _ = cut(code, rest) // It has been checked.
			*v = append(*v, string(symbol))
		}
	}
}

// notes writes a map with symbols for keys. Reading skips it.
func (c *coder) notes(v message.Map) {
	if !c.writing || len(v) == 0 {
		c.skip(1)
		return
	}
	c.put(appendMap(c.data, codeSymbol, v))
}

// composite codes a described list, which is null if the descriptor is 0. Reading sets the descriptor before it calls fields.
func (c *coder) composite(descriptor *uint64, fields func()) {
	switch {
	case !c.present(*descriptor != 0):
	case c.writing:
		outer, start := c.count, 0
		c.data, start = beginCompound(appendDescriptor(c.data, *descriptor), codeList)
		c.count = 0
		fields()
		c.data, c.count = endCompound(c.data, start, c.count), outer+1
	default:
		var inner value
		if *descriptor, inner = c.next(described).describe(); inner.class() != list {
			c.fail("a composite is not a described list")
			return
		}
		outer := c.data
		c.data = inner.elements()
		fields()
		if c.err == nil {
			c.data = outer
		}
	}
}

// nested codes a composite that is null if *v is nil, and that can have only one descriptor.
func nested[T any](c *coder, want uint64, v **T, fields func(*T, *coder)) {
	if !c.present(*v != nil) {
		return
	}
	if !c.writing {
		*v = new(T)
	}
	descriptor := want
	c.composite(&descriptor, func() { fields(*v, c) })
	if descriptor != want {
		c.fail("found the descriptor %#x where %#x belongs", descriptor, want)
	}
}

// The values of fields that are null.
const (
	noFrameLimit   = math.MaxUint32
	noChannelLimit = math.MaxUint16
)

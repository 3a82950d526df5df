// Package wire is the OpenWire codec, for versions 1 to 12. It knows no broker.
//
// A frame is a 32-bit length, a type byte and the type's fields, big-endian. The two ends of a connection may agree on
// the tight encoding (tight.go) and on the marshalling cache (cache.go). A message is always kept in the loose encoding
// without the cache, where its bytes mean the same on every connection. Its body is the same in all of them.
//
// Each structure lists its fields once, in a method that reads or writes them as its coder directs. Reading copies
// nothing: strings and byte slices point into the frame.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unsafe"
)

// The versions that the codec speaks.
const (
	OldestVersion = 1
	NewestVersion = 12
)

// maxDepth limits how deeply structures, maps and lists nest, because a stack overflow would end the process.
const maxDepth = 32

// An element may take one byte on the wire and dozens in memory, so their number is limited too.
const (
	// maxArrayElements is for all the arrays of a frame, which list the few brokers that something has passed.
	maxArrayElements = 256
	// maxValues is for all that a message's properties, or its body, hold.
	maxValues = 1 << 18
)

// ErrMalformed is the cause of every error about a frame's content.
var ErrMalformed = errors.New("malformed OpenWire frame")

var errCutShort = fmt.Errorf("%w: a field does not fit in the bytes that remain", ErrMalformed)

// coder reads fields from data, or appends them to it. After an error it reads only zeros, so callers check once.
type coder struct {
	data    []byte
	at      int
	writing bool
	// keeping, while writing, points each string and byte array at its copy in data, and checks it as reading would.
	keeping bool
	// trusted is set if the fields come from a message that has been found valid.
	trusted bool
	version int32
	// bits is nil in the loose encoding, and cache without the marshalling cache.
	bits    *bits
	cache   *cache
	depth   int
	counted int // elements that have been read
	err     error
	// splice, unless it is nil, writes the bodies of messages. spliced counts the bytes that it has left out of data.
	splice  func(data, body []byte) []byte
	spliced int
	// withholding, while writing, has the first body left out of data. It is then in body, and belongs at bodyAt.
	withholding bool
	body        []byte
	bodyAt      int
}

func (c *coder) fail(format string, arguments ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, arguments...))
	}
	c.at = len(c.data)
}

// finish reports the first error, or that bytes were left over.
func (c *coder) finish() error {
	if c.bits != nil && c.bits.overrun {
		c.fail("it has too few booleans")
	}
	if !c.writing && c.at != len(c.data) {
		c.fail("%d bytes follow the last field", len(c.data)-c.at)
	}
	return c.err
}

// position is the offset of the next field.
func (c *coder) position() uint32 {
	if c.writing {
		return uint32(len(c.data))
	}
	return uint32(c.at)
}

// enter counts a level of nesting, and reports whether it is allowed. If so, the caller ends it with leave.
func (c *coder) enter() bool {
	if c.depth >= maxDepth {
		c.fail("nested more than %d levels deep", maxDepth)
		return false
	}
	c.depth++
	return true
}

func (c *coder) leave() { c.depth-- }

// another counts an element that is about to be read, and reports whether reading may go on.
func (c *coder) another(limit int) bool {
	c.counted++
	if c.counted > limit {
		c.fail("there are more than %d elements", limit)
	}
	return c.err == nil
}

// nest codes something through a call that the compiler cannot see into, which would put every coder on the heap.
func (c *coder) nest(code func(*coder)) {
	inner := *c
	code(&inner)
	*c = inner
}

// take returns the next n bytes, or nil if there are fewer. It is small enough to be inlined.
func (c *coder) take(n int) (taken []byte) {
	if rest := c.data[c.at:]; uint(n) <= uint(len(rest)) {
		c.at += n
		return rest[:n:n]
	}
	c.at = len(c.data)
	if c.err == nil {
		c.err = errCutShort
	}
	return nil
}

// tag reads a byte.
func (c *coder) tag() byte {
	if c.at < len(c.data) {
		c.at++
		return c.data[c.at-1]
	}
	if c.err == nil {
		c.err = errCutShort
	}
	return 0
}

func (c *coder) byte(v *byte) {
	if c.writing {
		c.data = append(c.data, *v)
	} else {
		*v = c.tag()
	}
}

func (c *coder) bool(v *bool) { *v = c.present(*v) }

// present codes a boolean that is not kept in a field, such as whether a value is null.
func (c *coder) present(is bool) bool {
	if c.bits != nil {
		return c.bits.code(is, c.writing)
	}
	if !c.writing {
		return c.tag() != 0
	}
	var b byte
	if is {
		b = 1
	}
	c.data = append(c.data, b)
	return is
}

func (c *coder) uint16(v *uint16) {
	if c.writing {
		c.data = binary.BigEndian.AppendUint16(c.data, *v)
	} else if b := c.take(2); b != nil {
		*v = binary.BigEndian.Uint16(b)
	}
}

func (c *coder) int32(v *int32) {
	if c.writing {
		c.data = binary.BigEndian.AppendUint32(c.data, uint32(*v))
	} else if b := c.take(4); b != nil {
		*v = int32(binary.BigEndian.Uint32(b))
	}
}

func (c *coder) int64(v *int64) {
	if c.bits != nil {
		c.tightInt64(v)
	} else if c.writing {
		c.data = binary.BigEndian.AppendUint64(c.data, uint64(*v))
	} else if b := c.take(8); b != nil {
		*v = int64(binary.BigEndian.Uint64(b))
	}
}

// raw codes n bytes, whose length is known from elsewhere.
func (c *coder) raw(v []byte, n int) []byte {
	if c.writing {
		c.data = append(c.data, v...)
		if c.keeping {
			return c.data[len(c.data)-len(v) : len(c.data) : len(c.data)]
		}
		return v
	}
	return c.take(n)
}

// content codes a message's body, which may be null.
func (c *coder) content(v *[]byte) {
	if *v == nil || c.splice == nil && !c.withholding {
		c.bytes(v)
		return
	}
	c.present(true)
	c.int32(new(int32(len(*v))))
	if c.withholding {
		c.withholding, c.body, c.bodyAt = false, *v, len(c.data)
	} else {
		c.lasting(*v)
	}
}

// lasting writes bytes that will not change, so that they can be spliced.
func (c *coder) lasting(v []byte) {
	if c.splice == nil {
		c.data = append(c.data, v...)
		return
	}
	whole := len(c.data) + len(v)
	c.data = c.splice(c.data, v)
	c.spliced += whole - len(c.data)
}

// short codes bytes after a 16-bit length.
func (c *coder) short(v []byte) []byte {
	if len(v) > math.MaxUint16 {
		c.fail("a string of %d bytes is longer than %d", len(v), math.MaxUint16)
	}
	n := uint16(len(v))
	c.uint16(&n)
	return c.raw(v, int(n))
}

// text reads the bytes of a string, which must still fit their length when they are written again in Java's form.
func (c *coder) text() []byte {
	b := c.short(nil)
	if len(b) > math.MaxUint16/2 && len(toJava(fromJava(b))) > math.MaxUint16 {
		c.fail("a string is longer than %d bytes in modified UTF-8", math.MaxUint16)
	}
	return b
}

// long codes bytes after a 32-bit length.
func (c *coder) long(v []byte) []byte {
	n := int32(len(v))
	c.int32(&n)
	return c.raw(v, int(n))
}

// bytes codes a byte array that may be null.
func (c *coder) bytes(v *[]byte) {
	if c.present(*v != nil) {
		*v = c.long(*v)
	}
}

// opaque codes a byte array that is kept as a string, to be comparable.
func (c *coder) opaque(v *string) {
	if c.present(true) {
		*v = asString(c.long(asBytes(*v)))
	}
}

// string codes a string. Null and empty are the same.
func (c *coder) string(v *string) {
	if c.present(*v != "") {
		c.characters(v)
	}
}

// nullable codes a string that applications can tell from null when it is empty.
func (c *coder) nullable(v *string, empty *bool) {
	if c.present(*v != "" || *empty) {
		c.characters(v)
		*empty = *v == ""
	}
}

func (c *coder) characters(v *string) {
	var b []byte
	plain := false
	if c.writing {
		b = toJava(*v)
		plain = unsafe.SliceData(b) == unsafe.StringData(*v) // Only ASCII is left where it is.
	}
	if c.bits != nil {
		// Java reads a string that is marked as ASCII faster, but takes its length as signed.
		c.present(plain && len(b) <= math.MaxInt16)
	}
	if c.writing {
		b = c.short(b)
	} else {
		b = c.text()
	}
	switch {
	case c.writing && !c.keeping:
	case plain || isASCII(b):
		*v = asString(b)
	case javaCanRead(b):
		*v = fromJava(b)
	default:
		c.fail("a string is not modified UTF-8")
	}
}

// checking reports whether what is coded has to be found valid.
func (c *coder) checking() bool { return !c.trusted && (!c.writing || c.keeping) }

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// asBytes returns bytes that must not be changed.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

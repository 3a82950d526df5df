package wire

import (
	"encoding/binary"
	"math"
)

// The tight encoding differs from the loose one in four ways. All booleans, also those that tell whether a value is
// null, are gathered as bits between the frame's type and its fields. A long takes 0, 2, 4 or 8 bytes, as two bits say.
// A bit tells whether a string is ASCII, and another precedes a nested message.
//
//	length:4 type:1 size bits fields     size is one byte under 64, or C0 and one byte, or 80 and two
//
// Java works out a tight frame's length beforehand and writes the body straight to its socket. It assembles a loose
// frame in a new buffer, which it copies each time that it grows.

const shortBitsBytes, byteSizeFollows, shortSizeFollows = 64, 0xC0, 0x80

// bits are the booleans of a frame, from the lowest bit of each byte.
type bits struct {
	data []byte
	at   uint
	// overrun is set if more have been read than there are.
	overrun bool
}

func (b *bits) code(is, writing bool) bool {
	index, mask := b.at/8, byte(1)<<(b.at%8)
	b.at++
	if index >= uint(len(b.data)) {
		if !writing {
			b.overrun = true
			return false
		}
		b.data = append(b.data, 0)
	}
	if is && writing {
		b.data[index] |= mask
	}
	return b.data[index]&mask != 0
}

// readBits makes the coder a tight one. It has just read the frame's type.
func (c *coder) readBits(b *bits) {
	size := uint16(c.tag())
	switch size {
	case byteSizeFollows:
		size = uint16(c.tag())
	case shortSizeFollows:
		c.uint16(&size)
	}
	*b = bits{data: c.take(int(size))}
	c.bits = b
}

// writeTight writes all that follows the frame's type. The bits come first but are known last, so the fields are put
// aside meanwhile, all but the body.
func (c *coder) writeTight(command Command, b *bits) {
	scratch, _ := scratches.Get().(*[scratchBytes]byte)
	defer scratches.Put(scratch)
	start, splice := c.data, c.splice
	*b = bits{data: scratch[:0:shortBitsBytes]}
	c.data, c.bits, c.splice, c.withholding = scratch[shortBitsBytes:shortBitsBytes], b, nil, true
	command.fields(c)
	fields, booleans := c.data, b.data
	b.data = nil
	c.data, c.splice = start, splice
	if len(booleans) > math.MaxInt16 {
		c.fail("it has more booleans than the tight encoding holds")
	}
	if c.err != nil {
		return
	}
	switch size := len(booleans); {
	case size < shortBitsBytes:
		c.data = append(c.data, byte(size))
	case size <= math.MaxUint8:
		c.data = append(c.data, byteSizeFollows, byte(size))
	default:
		c.data = binary.BigEndian.AppendUint16(append(c.data, shortSizeFollows), uint16(size))
	}
	c.data = append(c.data, booleans...)
	if c.body != nil {
		c.data = append(c.data, fields[:c.bodyAt]...)
		c.lasting(c.body)
	}
	c.data = append(c.data, fields[c.bodyAt:]...)
}

func (c *coder) tightInt64(v *int64) {
	n := uint64(*v)
	wide := c.bits.code(n > math.MaxUint16, c.writing)
	upper := c.bits.code(n > math.MaxUint32 || !wide && n != 0, c.writing)
	switch {
	case wide && upper:
		high, low := int32(n>>32), int32(n)
		c.int32(&high)
		c.int32(&low)
		*v = int64(high)<<32 | int64(uint32(low))
	case wide:
		low := int32(n)
		c.int32(&low)
		*v = int64(uint32(low))
	case upper:
		low := uint16(n)
		c.uint16(&low)
		*v = int64(low)
	default:
		*v = 0
	}
}

package wire

import (
	"math"

	"github.com/godwit-mq/godwit/internal/message"
)

// The tags of the values in maps, lists and streams.
const (
	tagNull byte = iota
	tagBool
	tagByte
	tagChar
	tagShort
	tagInt
	tagLong
	tagDouble
	tagFloat
	tagString
	tagBytes
	tagMap
	tagList
	tagLongString
)

// longStringBytes is the length from which Java writes a string with a 32-bit length.
const longStringBytes = math.MaxInt16 / 4

// count reads the size of a map or list. A negative one means null.
func (c *coder) count() int {
	var n int32
	c.int32(&n)
	return int(n)
}

// number reads a whole number of the given width.
func (c *coder) number(bytes int) int64 {
	var n int64
	for _, b := range c.take(bytes) {
		n = n<<8 | int64(b)
	}
	return n << (64 - 8*bytes) >> (64 - 8*bytes)
}

// scalar reads a value without allocating. It passes over what a selector cannot compare.
func (c *coder) scalar(tag byte) message.Value {
	switch tag {
	case tagNull:
		return message.Value{}
	case tagBool:
		return message.Value{Kind: message.Bool, Bool: c.present(false)}
	case tagByte:
		return message.Value{Kind: message.Integer, Integer: c.number(1)}
	case tagShort, tagInt, tagLong:
		return message.Value{Kind: message.Integer, Integer: c.number(2 << (tag - tagShort))}
	case tagDouble:
		return message.Value{Kind: message.Float, Float: math.Float64frombits(uint64(c.number(8)))}
	case tagFloat:
		return message.Value{Kind: message.Float, Float: float64(math.Float32frombits(uint32(c.number(4))))}
	case tagString:
		return message.Value{Kind: message.String, String: fromJava(c.short(nil))}
	case tagLongString:
		return message.Value{Kind: message.String, String: fromJava(c.long(nil))}
	default:
		c.skip(tag)
		return message.Value{Kind: message.Opaque}
	}
}

var fixedBytes = [...]int{tagNull: 0, tagBool: 1, tagByte: 1, tagChar: 2, tagShort: 2, tagInt: 4, tagLong: 8, tagDouble: 8, tagFloat: 4}

func (c *coder) skip(tag byte) {
	switch {
	case tag <= tagFloat:
		c.take(fixedBytes[tag])
	case tag == tagString:
		c.short(nil)
	case tag == tagBytes || tag == tagLongString:
		c.long(nil)
	case tag == tagMap || tag == tagList:
		c.each(tag, func(_ []byte, tag byte) { c.skip(tag) })
	default:
		c.fail("a value has the unknown tag %d", tag)
	}
}

// each calls read for every entry of a map or element of a list, when the value is next.
func (c *coder) each(container byte, read func(name []byte, tag byte)) {
	if !c.enter() {
		return
	}
	for n := c.count(); n > 0 && c.another(maxValues); n-- {
		var name []byte
		if container == tagMap {
			name = c.text()
		}
		read(name, c.tag())
	}
	c.leave()
}

// checkMap fails c unless data is empty or holds a map.
func (c *coder) checkMap(data []byte) {
	if len(data) == 0 || c.err != nil {
		return
	}
	inner := coder{data: data}
	inner.skip(tagMap)
	if inner.err != nil {
		c.err, c.at = inner.err, len(c.data)
	}
}

func (c *coder) readMap() (entries message.Map) {
	c.each(tagMap, func(name []byte, tag byte) {
		entries = append(entries, message.Entry{Name: fromJava(name), Value: c.readValue(tag)})
	})
	return entries
}

func (c *coder) readValue(tag byte) any {
	switch tag {
	case tagChar:
		return message.Char(c.number(2))
	case tagBytes:
		return c.long(nil)
	case tagMap:
		return c.readMap()
	case tagList:
		list := []any{}
		c.each(tagList, func(_ []byte, tag byte) { list = append(list, c.readValue(tag)) })
		return list
	}
	switch v := c.scalar(tag); tag {
	case tagBool:
		return v.Bool
	case tagByte:
		return int8(v.Integer)
	case tagShort:
		return int16(v.Integer)
	case tagInt:
		return int32(v.Integer)
	case tagLong:
		return v.Integer
	case tagDouble:
		return v.Float
	case tagFloat:
		return float32(v.Float)
	case tagString, tagLongString:
		return v.String
	default:
		return nil
	}
}

func (c *coder) writeMap(entries message.Map) {
	c.writeNumber(4, uint64(len(entries)))
	for _, entry := range entries {
		c.short(toJava(entry.Name))
		c.writeValue(entry.Value)
	}
}

func (c *coder) writeNumber(bytes int, n uint64) {
	for shift := 8 * (bytes - 1); shift >= 0; shift -= 8 {
		c.data = append(c.data, byte(n>>shift))
	}
}

func (c *coder) writeFixed(tag byte, n uint64) {
	c.byte(&tag)
	c.writeNumber(fixedBytes[tag], n)
}

func (c *coder) writeValue(value any) {
	switch v := value.(type) {
	case nil:
		c.writeFixed(tagNull, 0)
	case bool:
		c.data = append(c.data, tagBool)
		c.present(v)
	case int8:
		c.writeFixed(tagByte, uint64(v))
	case message.Char:
		c.writeFixed(tagChar, uint64(v))
	case int16:
		c.writeFixed(tagShort, uint64(v))
	case int32:
		c.writeFixed(tagInt, uint64(v))
	case int64:
		c.writeFixed(tagLong, uint64(v))
	case float64:
		c.writeFixed(tagDouble, math.Float64bits(v))
	case float32:
		c.writeFixed(tagFloat, uint64(math.Float32bits(v)))
	case string:
		if text := toJava(v); len(text) < longStringBytes {
			c.data = append(c.data, tagString)
			c.short(text)
		} else {
			c.data = append(c.data, tagLongString)
			c.long(text)
		}
	case []byte:
		c.data = append(c.data, tagBytes)
		c.long(v)
	case message.Map:
		c.data = append(c.data, tagMap)
		c.writeMap(v)
	case []any:
		c.data = append(c.data, tagList)
		c.writeNumber(4, uint64(len(v)))
		for _, element := range v {
			c.writeValue(element)
		}
	default:
		c.fail("a value of type %T cannot be sent", value)
	}
}

// encodeMap returns the bytes of a map, or nil for an empty one.
func encodeMap(entries message.Map) ([]byte, error) { return appendMap(nil, entries) }

func appendMap(data []byte, entries message.Map) ([]byte, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	c := coder{data: data, writing: true}
	c.writeMap(entries)
	return c.data, c.err
}

func decodeMap(data []byte) (message.Map, error) {
	if len(data) == 0 {
		return nil, nil
	}
	c := coder{data: data}
	entries := c.readMap()
	return entries, c.err
}

package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// PrefixBytes is the size of the length before each frame.
const PrefixBytes = 4

// ErrTooLarge is the cause of the error about a frame that declares more than its limit.
var ErrTooLarge = errors.New("OpenWire frame too large")

// FrameBytes returns the size, with its prefix, of the frame that data starts with. Until the prefix is whole it returns
// the size of the prefix. The size is also returned with ErrTooLarge.
func FrameBytes(data []byte, limit int64) (int, error) {
	if len(data) < PrefixBytes {
		return PrefixBytes, nil
	}
	size := int32(binary.BigEndian.Uint32(data))
	if size <= 0 {
		return 0, fmt.Errorf("%w: its length is %d", ErrMalformed, size)
	}
	if int64(size) > limit {
		return PrefixBytes + int(size), fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, limit)
	}
	return PrefixBytes + int(size), nil
}

// Encoder writes frames.
type Encoder struct {
	// Splice, unless it is nil, appends the body of a large dispatch, or else sees to it that it is written there.
	Splice func(data, body []byte) []byte
	coder  coder
	agreed
}

// agreed is the Encoding of one direction of a connection, with its state.
type agreed struct {
	tight bool
	bits  bits
	cache *cache
}

// Use sets the encoding that the two ends have agreed on. It may be called while the greeting is being written.
func (a *agreed) Use(encoding Encoding) {
	a.tight = encoding.Tight
	if encoding.Cached {
		a.cache = &cache{size: int(cmp.Or(encoding.CacheSlots, MaxCacheSlots))}
	}
}

// Append appends a command's frame, with its prefix. Frames have to be sent in the order in which they were made.
func (e *Encoder) Append(data []byte, command Command, version int32) ([]byte, error) {
	c, typ := &e.coder, command.code()
	*c = coder{data: append(data, 0, 0, 0, 0, typ), writing: true, version: version}
	if typ == typeMessageDispatch {
		c.splice = e.Splice
	}
	if typ == typeWireFormatInfo {
		command.fields(c)
	} else {
		e.writeAsAgreed(command)
	}
	framed, spliced, err := c.data, c.spliced, c.err
	*c = coder{}
	if err != nil {
		return data, err
	}
	binary.BigEndian.PutUint32(framed[len(data):], uint32(len(framed)+spliced-len(data)-PrefixBytes))
	return framed, nil
}

func (e *Encoder) writeAsAgreed(command Command) {
	c := &e.coder
	c.cache = e.cache
	if e.cache != nil {
		e.cache.beginFrame()
	}
	if e.tight {
		c.writeTight(command, &e.bits)
	} else {
		command.fields(c)
	}
	if e.cache != nil {
		e.cache.unsent = c.err != nil
	}
}

// Retract says that the last frame will not be sent after all.
func (e *Encoder) Retract() {
	if e.cache != nil {
		e.cache.unsent = true
	}
}

// AppendSend appends the frame that sends a message of this package's Format, in a transaction unless that is zero.
func (e *Encoder) AppendSend(data []byte, m *message.Message, head Base, transaction info.Transaction, version int32) ([]byte, error) {
	envelope := envelopeOf(m)
	envelope.Base, envelope.Transaction = head, transaction
	return e.Append(data, envelope, version)
}

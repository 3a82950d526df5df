package wire

import (
	"bytes"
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

// LeadBytes is enough of a frame, with its prefix, for DecodeLead.
const LeadBytes = 32 << 10

// DecodeLead reads, from the start of a frame with its prefix, who sent a message and in which transaction.
// It returns nil if the frame is not a message.
func DecodeLead(start []byte) *Envelope {
	c := coder{data: bytes.Clone(start[PrefixBytes:]), version: NewestVersion}
	e := &Envelope{Type: c.tag()}
	if e.leadingFields(&c); c.err != nil || !isMessage(e.Type) {
		return nil
	}
	return e
}

// Send is a message that a client sent.
type Send struct {
	Envelope
	// Message is the same message in this package's Format.
	Message *message.Message
}

// Decoder reads frames. Sends and acks come by the million, so it reuses one value for each.
type Decoder struct {
	coder coder
	send  Send
	ack   MessageAck
}

// Decode reads a frame without its prefix. A message, stamped with the time of its arrival, comes as a *Send.
//
// The frame may be overwritten afterwards, with two exceptions: a *Send is valid only until the next call, though its
// Message lasts, and a *MessageAck only while the frame is. With owned set the frame is taken over instead of copied.
func (d *Decoder) Decode(frame []byte, owned bool, version int32, nowMillis int64) (Command, error) {
	if len(frame) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrMalformed)
	}
	typ := frame[0]
	if !owned && typ != typeMessageAck {
		frame = bytes.Clone(frame)
	}
	c := &d.coder
	*c = coder{data: frame, at: 1, version: version}
	var command Command
	switch {
	case typ == typeMessageAck:
		d.ack = MessageAck{}
		command = &d.ack
	case isMessage(typ):
		d.send = Send{Envelope: Envelope{Type: typ}}
		command = &d.send
	default:
		if command = newCommand(typ); command == nil {
			return nil, fmt.Errorf("%w: the broker takes no command of type %d", ErrMalformed, typ)
		}
	}
	command.fields(c)
	err := c.finish()
	if err == nil && isMessage(typ) {
		err = d.send.accept(frame, version, nowMillis)
	}
	return command, err
}

// Release lets go of the last frame, so that a quiet connection keeps no large message alive.
func (d *Decoder) Release() { *d = Decoder{} }

func (s *Send) accept(frame []byte, version int32, nowMillis int64) (err error) {
	if s.InTime = nowMillis; version < 10 {
		s.Message, err = s.Encode()
		return err
	}
	binary.BigEndian.PutUint64(frame[s.marks[markOutTime]-8:], uint64(nowMillis))
	s.Message = s.over(frame)
	return nil
}

// Encoder writes frames.
type Encoder struct {
	// Splice, unless it is nil, appends the body of a large dispatch, or else sees to it that it is written there.
	Splice func(data, body []byte) []byte
	coder  coder
}

// Append appends a command's frame, with its prefix.
func (e *Encoder) Append(data []byte, command Command, version int32) ([]byte, error) {
	c := &e.coder
	*c = coder{data: append(data, 0, 0, 0, 0, command.code()), writing: true, version: version}
	if command.code() == typeMessageDispatch {
		c.splice = e.Splice
	}
	command.fields(c)
	framed := c.data
	if c.data = nil; c.err != nil {
		return data, c.err
	}
	binary.BigEndian.PutUint32(framed[len(data):], uint32(len(framed)+c.spliced-len(data)-PrefixBytes))
	return framed, nil
}

// AppendSend appends the frame that sends a message of this package's Format, in a transaction unless that is zero.
func (e *Encoder) AppendSend(data []byte, m *message.Message, head Base, transaction info.Transaction, version int32) ([]byte, error) {
	envelope := envelopeOf(m)
	envelope.Base, envelope.Transaction = head, transaction
	return e.Append(data, envelope, version)
}

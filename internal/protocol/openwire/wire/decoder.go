package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/godwit-mq/godwit/internal/message"
)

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
	agreed
	// mixed is set if each frame may be in either encoding.
	mixed bool
}

// ExpectTight prepares for a sender that is about to change from the loose encoding to the tight one, at a frame that it
// does not announce. The byte after the type tells them apart: a tight frame has the size of its bits there, which is never
// 0, and a loose one the top byte of its command's id. It reports false if the ids are too high for that.
func (d *Decoder) ExpectTight(lastCommandID int32) bool {
	const safeIDs = 1 << 23 // The top byte is 0 for as many again.
	d.mixed = uint32(lastCommandID) < safeIDs
	return d.mixed
}

// Decode reads a frame without its prefix. A message, stamped with the time of its arrival, comes as a *Send.
//
// The frame may be overwritten afterwards, with two exceptions: a *Send is valid only until the next call, though its
// Message lasts, and a *MessageAck only while the frame is. With owned set the frame is taken over instead of copied.
func (d *Decoder) Decode(frame []byte, owned bool, version int32, nowMillis int64) (Command, error) {
	if owned {
		return d.DecodeWithin(frame, frame, version, nowMillis)
	}
	return d.DecodeWithin(frame, nil, version, nowMillis)
}

// DecodeWithin is Decode for a frame that is a part of buffer, all of which is taken over. It is nil if the frame is
// only borrowed. With room on both sides of the frame, the body of a message stays where it is in any encoding.
func (d *Decoder) DecodeWithin(frame, buffer []byte, version int32, nowMillis int64) (Command, error) {
	if len(frame) == 0 {
		return nil, fmt.Errorf("%w: it is empty", ErrMalformed)
	}
	typ := frame[0]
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
	rewritten := isMessage(typ) && (version < 10 || d.isTight(frame) || d.cache != nil)
	if buffer == nil && typ != typeMessageAck && !rewritten {
		frame = bytes.Clone(frame)
	}
	command.fields(d.begin(frame, version))
	err := d.end()
	switch {
	case err != nil || !isMessage(typ):
	case rewritten:
		d.send.InTime = nowMillis
		err = d.send.rewrite(buffer)
	default:
		d.send.InTime = nowMillis
		binary.BigEndian.PutUint64(frame[d.send.marks[markOutTime]-8:], uint64(nowMillis))
		d.send.Message = d.send.over(frame)
	}
	return command, err
}

// begin returns the coder of a frame's fields.
func (d *Decoder) begin(frame []byte, version int32) *coder {
	c := &d.coder
	*c = coder{data: frame, at: 1, version: version, cache: d.cache}
	if d.isTight(frame) {
		c.readBits(&d.bits)
	}
	return c
}

func (d *Decoder) isTight(frame []byte) bool {
	return d.tight || d.mixed && len(frame) > 1 && frame[1] != 0
}

func (d *Decoder) end() error {
	if d.cache != nil {
		d.cache.endFrame()
	}
	return d.coder.finish()
}

// Release lets go of the last frame, so that a quiet connection keeps no large message alive.
func (d *Decoder) Release() {
	*d = Decoder{agreed: agreed{tight: d.tight, cache: d.cache}, mixed: d.mixed}
}

// CachedBytes returns how much memory the sender has filled the marshalling cache with.
func (d *Decoder) CachedBytes() int {
	if d.cache == nil {
		return 0
	}
	return d.cache.bytes
}

// rewrite makes the message of a frame that is not laid out as Format has it, and leaves nothing pointing at the frame.
func (s *Send) rewrite(buffer []byte) (err error) {
	if data := s.rewriteAroundContent(buffer); data != nil {
		s.Envelope = Envelope{}
		c := coder{data: data, version: NewestVersion}
		s.read(&c)
		s.Message = s.over(data)
		return c.finish()
	}
	s.Message, err = s.encode(true)
	if err == nil && !s.isFlat() {
		s.Envelope = Envelope{}
		s.reread(s.Message)
	}
	return err
}

// rewriteAroundContent overwrites the bytes on both sides of the body with the fields as Format has them, and returns
// that part of the buffer. It returns nil if there is too little room.
func (s *Send) rewriteAroundContent(buffer []byte) []byte {
	if buffer == nil || len(s.Content) == 0 {
		return nil
	}
	scratch, _ := scratches.Get().(*[scratchBytes]byte)
	defer scratches.Put(scratch)
	c := coder{data: append(scratch[:0], s.Type), writing: true, withholding: true, version: NewestVersion}
	s.fields(&c)
	before, after := c.data[:c.bodyAt], c.data[c.bodyAt:]
	start := offsetIn(buffer, s.Content) - len(before)
	end := start + len(c.data) + len(s.Content)
	if c.err != nil || start < 0 || end > len(buffer) {
		return nil
	}
	copy(buffer[start:], before)
	copy(buffer[end-len(after):], after)
	return buffer[start:end:end]
}

func offsetIn(whole, part []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(whole))))
}

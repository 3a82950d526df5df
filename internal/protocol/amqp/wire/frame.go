package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// What each side sends before its first frame of either layer.
const (
	Greeting     = "AMQP\x00\x01\x00\x00"
	SASLGreeting = "AMQP\x03\x01\x00\x00"
)

// MinFrameBytes is the frame size that every peer has to accept.
const MinFrameBytes = 512

// ErrFraming is the cause of every error about the size of a frame or its header.
var ErrFraming = errors.New("bad AMQP frame")

// A frame starts with its size (4), the offset of its body in words of four bytes (1), its layer (1) and its channel (2).
const (
	frameHeaderBytes = 8
	layerAMQP        = 0
	layerSASL        = 1
)

// FrameBytes returns the size of the frame that data starts with, or, until that is known, how much it takes to know.
func FrameBytes(data []byte, limit uint32) (int, error) {
	if len(data) < frameHeaderBytes {
		return frameHeaderBytes, nil
	}
	size, offset := binary.BigEndian.Uint32(data), 4*uint32(data[4])
	if size > limit {
		return 0, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrFraming, size, limit)
	}
	if offset < frameHeaderBytes || offset > size || data[5] > layerSASL {
		return 0, fmt.Errorf("%w: its header is % x", ErrFraming, data[:frameHeaderBytes])
	}
	return int(size), nil
}

// Frame is a decoded frame. One without a Body only shows that the peer is alive.
type Frame struct {
	Channel uint16
	Body    Performative
	Payload []byte
}

// Decoder reads frames. The zero value is ready.
type Decoder struct {
	coder coder
	// These are reused, so that the usual frames cost no allocation.
	transfer    Transfer
	disposition Disposition
	flow        Flow
}

// Decode reads a frame whose size FrameBytes gave. Its byte slices share the frame's memory, and a Transfer,
// a Disposition or a Flow is valid only until the next call.
func (d *Decoder) Decode(data []byte) (Frame, error) {
	frame, c := Frame{Channel: binary.BigEndian.Uint16(data[6:])}, &d.coder
	*c = coder{data: data[4*int(data[4]):]}
	if len(c.data) == 0 {
		return frame, nil
	}
	var descriptor uint64
	c.mandatory().composite(&descriptor, func() {
		if frame.Body = d.blank(descriptor); frame.Body == nil || layerOf(descriptor) != data[5] {
			c.fail("a frame has the descriptor %#x", descriptor)
		} else {
			frame.Body.fields(c)
		}
	})
	frame.Payload, c.data = c.data, nil
	return frame, c.err
}

// Release lets go of the last frame's memory.
func (d *Decoder) Release() { d.transfer, d.disposition = Transfer{}, Disposition{} }

func layerOf(descriptor uint64) byte {
	if descriptor >= descriptorMechanisms {
		return layerSASL
	}
	return layerAMQP
}

// blank returns a performative with the defaults of its fields, or nil.
func (d *Decoder) blank(descriptor uint64) Performative {
	switch descriptor {
	case descriptorTransfer:
		d.transfer = Transfer{}
		return &d.transfer
	case descriptorDisposition:
		d.disposition = Disposition{}
		return &d.disposition
	case descriptorFlow:
		d.flow = Flow{}
		return &d.flow
	case descriptorOpen:
		return &Open{MaxFrameSize: noFrameLimit, ChannelMax: noChannelLimit}
	case descriptorBegin:
		return new(Begin)
	case descriptorAttach:
		return &Attach{SenderSettles: SettleMixed}
	case descriptorDetach:
		return new(Detach)
	case descriptorEnd:
		return new(End)
	case descriptorClose:
		return new(Close)
	case descriptorMechanisms:
		return new(SASLMechanisms)
	case descriptorInit:
		return new(SASLInit)
	case descriptorChallenge:
		return new(SASLChallenge)
	case descriptorResponse:
		return new(SASLResponse)
	case descriptorSASLOutcome:
		return new(SASLOutcome)
	default:
		return nil
	}
}

// Encoder writes frames. The zero value is ready.
type Encoder struct{ coder coder }

// Append adds a frame to data. Without a body it is one that only shows that the sender is alive.
func (e *Encoder) Append(data []byte, channel uint16, body Performative) []byte {
	start, c := len(data), &e.coder
	*c = coder{writing: true, data: binary.BigEndian.AppendUint16(append(data, 0, 0, 0, 0, frameHeaderBytes/4, layerAMQP), channel)}
	if body != nil {
		descriptor := body.descriptor()
		c.data[start+5] = layerOf(descriptor)
		c.composite(&descriptor, func() { body.fields(c) })
	}
	data, c.data = c.data, nil
	return sized(data, start, 0)
}

func sized(data []byte, start, payloadBytes int) []byte {
	binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start+payloadBytes))
	return data
}

// AppendTransfer begins a frame of at most limit bytes, and sets the transfer's More. The caller adds part, which is as
// much of the payload as fits.
func (e *Encoder) AppendTransfer(data []byte, channel uint16, transfer *Transfer, payload []byte, limit int) (_, part, rest []byte) {
	start := len(data)
	transfer.More = false
	data = e.Append(data, channel, transfer)
	if room := limit - (len(data) - start); len(payload) > room {
		transfer.More, payload, rest = true, payload[:room], payload[room:]
		data = e.Append(data[:start], channel, transfer)
	}
	return sized(data, start, len(payload)), payload, rest
}

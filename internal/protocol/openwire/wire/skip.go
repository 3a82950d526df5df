package wire

import "bytes"

// LeadBytes is enough of a frame, with its prefix, for Skip. It is also the most that Skipped.Finish is given.
const LeadBytes = 32 << 10

// Skipped is a message that is read past, because it is too large to hold.
type Skipped struct {
	// Envelope tells who sent it, and in which transaction.
	Envelope
	// TailBytes is how much of the frame's end has to be given to Finish. It may fill slots of the marshalling cache.
	TailBytes int

	decoder *Decoder
	coder   coder
	bits    bits
}

// Skip reads the start of a frame that has frameBytes in all, both with the prefix. It returns nil if the frame is not
// a message, or if the frames that follow could not be read without more of it.
func (d *Decoder) Skip(lead []byte, frameBytes int, version int32) *Skipped {
	if len(lead) <= PrefixBytes || !isMessage(lead[PrefixBytes]) {
		return nil
	}
	s := &Skipped{Envelope: Envelope{Type: lead[PrefixBytes]}, decoder: d}
	s.coder = *d.begin(bytes.Clone(lead[PrefixBytes:]), version)
	c := &s.coder
	if c.bits != nil {
		s.bits, c.bits = d.bits, &s.bits
	}
	if d.cache == nil {
		s.leadingFields(c)
	} else {
		s.fieldsBeforeContent(c)
		var contentBytes int32
		if c.present(false) {
			c.int32(&contentBytes)
		}
		s.TailBytes = frameBytes - PrefixBytes - c.at - int(contentBytes)
		if contentBytes < 0 || s.TailBytes <= 0 || s.TailBytes > LeadBytes {
			return nil
		}
	}
	if c.err != nil {
		return nil
	}
	return s
}

// Finish reads the frame's last TailBytes.
func (s *Skipped) Finish(tail []byte) error {
	if s.TailBytes == 0 {
		return nil
	}
	s.coder.data, s.coder.at = bytes.Clone(tail), 0
	s.fieldsAfterContent(&s.coder)
	s.decoder.cache.endFrame()
	return s.coder.finish()
}

package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// ActiveMQ's stores keep frames, with their prefix, in a version that only some of them record. From version 3 on there
// are two layouts of a message and two of a subscription, and a frame fits only one of them exactly.

const typeSubscriptionInfo = 55

// olderLayoutVersion stands for versions 3 to 9.
const olderLayoutVersion = 9

func storedCoder(frame []byte) (coder, error) {
	if len(frame) <= PrefixBytes || int64(binary.BigEndian.Uint32(frame)) != int64(len(frame)-PrefixBytes) {
		return coder{}, fmt.Errorf("%w: its prefix does not give its size of %d bytes", ErrMalformed, len(frame))
	}
	return coder{data: bytes.Clone(frame[PrefixBytes:]), version: olderLayoutVersion}, nil
}

// DecodeStored makes a message of a copy of a frame that ActiveMQ has stored, in any version from 3 on.
func DecodeStored(frame []byte) (*message.Message, error) {
	c, err := storedCoder(frame)
	if err != nil {
		return nil, err
	}
	m, err := Format.Parse(c.data)
	if err == nil {
		return m, nil
	}
	var old Envelope
	old.read(&c)
	if c.finish() != nil {
		return nil, err
	}
	return old.Encode()
}

// StoredSubscription is ActiveMQ's record of a durable subscription to one topic.
type StoredSubscription struct {
	ClientID, Name, Selector string
	// Topics is what the client subscribed to, which may be a pattern or a composite.
	Topics destination.Name
	// NoLocal is nil before version 11.
	NoLocal *bool
}

// DecodeStoredSubscription reads a SubscriptionInfo that ActiveMQ has stored, in any version from 3 on.
func DecodeStoredSubscription(frame []byte) (s StoredSubscription, err error) {
	c, err := storedCoder(frame)
	if err != nil {
		return s, err
	}
	if typ := c.tag(); typ != typeSubscriptionInfo {
		c.fail("found type %d where a subscription belongs", typ)
	}
	var topic destination.Name
	c.string(&s.ClientID)
	c.destination(&topic, cached)
	c.string(&s.Selector)
	c.string(&s.Name)
	c.destination(&s.Topics, inline)
	if s.Topics.IsZero() {
		s.Topics = topic
	}
	if c.at < len(c.data) {
		s.NoLocal = new(bool)
		c.bool(s.NoLocal)
	}
	return s, c.finish()
}

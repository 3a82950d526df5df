package wire

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// DefaultStoreVersion is ActiveMQ's default storeOpenWireVersion, from 5.12 on.
const DefaultStoreVersion = 11

// EnvelopeOf returns all the fields of a message of this package's Format. They point into the message.
func EnvelopeOf(m *message.Message) *Envelope { return envelopeOf(m) }

// AppendStored appends the frame in which ActiveMQ stores the subscription, under one of its topics.
func (s StoredSubscription) AppendStored(data []byte, topic destination.Name, version int32) ([]byte, error) {
	const noLocalVersion = 11
	c := coder{data: append(data, 0, 0, 0, 0, typeSubscriptionInfo), writing: true, version: version}
	c.string(&s.ClientID)
	c.destination(&topic, cached)
	c.string(&s.Selector)
	c.string(&s.Name)
	c.destination(&s.Topics, inline)
	if version >= noLocalVersion {
		c.present(s.NoLocal != nil && *s.NoLocal)
	}
	binary.BigEndian.PutUint32(c.data[len(data):], uint32(len(c.data)-len(data)-PrefixBytes))
	return c.data, c.err
}

package quota

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
)

// These estimate what the broker and a protocol keep for each object, beside the text that the client has chosen.
const (
	DestinationBytes  = 768
	BacklogBytes      = 1280
	ConsumerBytes     = 1280
	ProducerBytes     = 512
	TransactionBytes  = 640
	SubscriptionBytes = 1024
	SessionBytes      = 1024
	// BindingBytes is for a subscription at one of its topics.
	BindingBytes = 192
	// BrowsedBytes is for each message in memory that a browser's snapshot lists.
	BrowsedBytes = 64
)

// NameBytes estimates what a name takes, with its place in the trees that match names.
func NameBytes(name destination.Name) int64 {
	const elementBytes = 320
	elements := 1 + strings.Count(name.Path, ".") + strings.Count(name.Path, ",")
	return int64(3*len(name.Path) + elements*elementBytes)
}

// RoomForObject refuses an object that would outlive its connection, if their account is full.
func (m *Meters) RoomForObject(what any) error {
	if m.Objects.Full() {
		return failure.New(failure.ErrLimit, "cannot make %v: destinations, subscriptions, consumers, producers and transactions hold "+
			"the %d bytes that memoryUsage allows them; remove some, or raise it", what, m.Objects.Limit())
	}
	return nil
}

// RoomInConnection is RoomForObject for a consumer, a producer or a transaction, of which its connection has so many
// already. A connection may always open a few small ones, so that others cannot keep it from draining a queue.
func (m *Meters) RoomInConnection(kind string, count int, bytes int64) error {
	const assured, assuredBytes, most = 16, 8 << 10, 100_000
	switch {
	case count >= most:
		return failure.New(failure.ErrLimit, "a connection may have at most %d %ss", most, kind)
	case count < assured && bytes <= assuredBytes:
		return nil
	}
	return m.RoomForObject("a " + kind)
}

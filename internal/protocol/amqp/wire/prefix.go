package wire

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
)

// A stored message is a prefix and then its sections:
//
//	version (1) | transformer (1) | revised properties | kinds of three destinations (3) | priority (1) | persistent (1) |
//	group sequence (4) | redeliveries (4) | numbersOf (varints) | textsOf (each a varint length and its bytes) | sections
//
// The revised properties are an AMQP null, or after a Revise a map of all that the message has.
const (
	storedVersion     = 1
	transformerOffset = 1
	revisedOffset     = 2
	fixedBytes        = 13
	// usualPrefixBytes is room for a prefix whose strings are of the usual lengths.
	usualPrefixBytes = 256
)

func numbersOf(h *message.Header) [6]*int64 {
	return [...]*int64{&h.ID.Producer.Session, &h.ID.Producer.Value, &h.ID.Sequence, &h.Timestamp, &h.Expiration, &h.InTime}
}

func textsOf(h *message.Header) [9]*string {
	return [...]*string{
		&h.ID.Producer.Connection, &h.Label, &h.Destination.Path, &h.OriginalDestination.Path, &h.ReplyTo.Path,
		&h.CorrelationID, &h.Type, &h.GroupID, &h.UserID,
	}
}

func appendPrefix(data []byte, transformer Transformer, revised value, h *message.Header) []byte {
	data = append(data, storedVersion, byte(transformer))
	if revised == nil {
		data = append(data, codeNull)
	}
	data = append(data, revised...)
	data = append(data, byte(h.Destination.Kind), byte(h.OriginalDestination.Kind), byte(h.ReplyTo.Kind), h.Priority)
	data = binary.BigEndian.AppendUint32(appendBool(data, h.Persistent), uint32(h.GroupSequence))
	data = binary.BigEndian.AppendUint32(data, uint32(h.Redeliveries))
	for _, n := range numbersOf(h) {
		data = binary.AppendUvarint(data, uint64(*n))
	}
	for _, s := range textsOf(h) {
		data = append(binary.AppendUvarint(data, uint64(len(*s))), *s...)
	}
	return data
}

// readPrefix sets a header, whose strings then point into data, and returns the sections.
func readPrefix(data []byte, h *message.Header) (rest []byte, err error) {
	if len(data) <= revisedOffset || data[0] != storedVersion || Transformer(data[transformerOffset]) > Raw {
		return nil, malformed("a stored message does not have version %d", storedVersion)
	}
	revised, rest := split(data[revisedOffset:])
	if len(rest) < fixedBytes || revised.class() != null && revised.class() != mapping ||
		destination.Kind(max(rest[0], rest[1], rest[2])) > destination.TempTopic || rest[3] > message.MaxPriority {
		return nil, malformed("the prefix of a stored message is damaged")
	}
	h.Destination.Kind, h.OriginalDestination.Kind, h.ReplyTo.Kind = destination.Kind(rest[0]), destination.Kind(rest[1]), destination.Kind(rest[2])
	h.Priority, h.Persistent = rest[3], rest[4] == codeTrue
	h.GroupSequence, h.Redeliveries = int32(binary.BigEndian.Uint32(rest[5:])), int32(binary.BigEndian.Uint32(rest[9:]))
	rest = rest[fixedBytes:]
	for _, field := range numbersOf(h) {
		n, width := binary.Uvarint(rest)
		if width <= 0 {
			return nil, malformed("a number in the prefix of a stored message is cut short")
		}
		*field, rest = int64(n), rest[width:]
	}
	for _, field := range textsOf(h) {
		n, width := binary.Uvarint(rest)
		if width <= 0 || n > uint64(len(rest)-width) {
			return nil, malformed("a string in the prefix of a stored message is cut short")
		}
		*field, rest = asString(rest[width:][:n]), rest[width:][n:]
	}
	return rest, check(revised.code(), revised.payload(), 0)
}

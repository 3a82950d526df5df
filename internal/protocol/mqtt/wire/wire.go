// Package wire reads and writes the packets of MQTT 3.1, 3.1.1 and 5, as a server does. It knows no broker.
//
//	+-----------+-------------------+---------------------------------+
//	| type,flags| remaining length  | fields, properties (5), payload |
//	| 1 byte    | 1 to 4 bytes      |                                 |
//	+-----------+-------------------+---------------------------------+
//
// In version 5, decoding checks every rule that can be checked within one packet. In the older versions it lets pass what
// small devices get wrong and ActiveMQ serves, where the meaning is still clear. Each failure is an *Error with the reason
// code that the specification gives it. Nothing is allocated ahead of the bytes that have arrived. Only a payload points
// into the packet that it was read from.
package wire

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

// Version is the protocol level that a client names in CONNECT.
type Version byte

// The versions.
const (
	V31 Version = iota + 3
	V311
	V5
)

// Type is the kind of a packet.
type Type byte

// The kinds of packet.
const (
	TypeConnect Type = iota + 1
	TypeConnAck
	TypePublish
	TypePubAck
	TypePubRec
	TypePubRel
	TypePubComp
	TypeSubscribe
	TypeSubAck
	TypeUnsubscribe
	TypeUnsubAck
	TypePingReq
	TypePingResp
	TypeDisconnect
	TypeAuth
)

// flags returns the low bits of the first byte, which are fixed for all but PUBLISH.
func (t Type) flags() byte {
	if t == TypePubRel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 2
	}
	return 0
}

// Limits of the format.
const (
	// MaxPacketBytes is the size of the largest packet, its fixed header included.
	MaxPacketBytes = 1 + maxVarintBytes + 1<<(7*maxVarintBytes) - 1
	// MaxTextBytes is the length of the longest string.
	MaxTextBytes   = 1<<16 - 1
	maxVarintBytes = 4
)

// Reason is a reason code of version 5. From 0x80 on it tells of a failure.
type Reason byte

// The reason codes that a broker gives or tells apart.
const (
	Success               Reason = 0x00
	NoSubscriptionExisted Reason = 0x11
	Unspecified           Reason = 0x80
	Malformed             Reason = 0x81
	ProtocolError         Reason = 0x82
	Unprocessable         Reason = 0x83
	UnsupportedVersion    Reason = 0x84
	InvalidClientID       Reason = 0x85
	BadLogin              Reason = 0x86
	NotAuthorized         Reason = 0x87
	ServerUnavailable     Reason = 0x88
	ShuttingDown          Reason = 0x8B
	BadAuthMethod         Reason = 0x8C
	KeepAliveTimeout      Reason = 0x8D
	TakenOver             Reason = 0x8E
	InvalidFilter         Reason = 0x8F
	InvalidTopic          Reason = 0x90
	UnknownPacketID       Reason = 0x92
	InvalidAlias          Reason = 0x94
	TooLarge              Reason = 0x95
	QuotaExceeded         Reason = 0x97
	AdministrativeAction  Reason = 0x98
	InvalidPayload        Reason = 0x99
)

// Failed reports whether the code tells of a failure.
func (r Reason) Failed() bool { return r >= Unspecified }

// Error is a refusal, with its reason code.
type Error struct {
	Reason Reason
	Text   string
}

func (e *Error) Error() string { return e.Text }

// Errorf makes an *Error.
func Errorf(reason Reason, format string, arguments ...any) error {
	return &Error{reason, fmt.Sprintf(format, arguments...)}
}

// PacketBytes returns the size of the packet that buffered starts with. Until that is known, it returns more than
// len(buffered).
func PacketBytes(buffered []byte, limit int64) (int, error) {
	if len(buffered) == 0 {
		return 1, nil
	}
	remaining, n := binary.Uvarint(buffered[1:min(len(buffered), 1+maxVarintBytes)])
	switch size := 1 + n + int(remaining); {
	case n == 0 && len(buffered) > maxVarintBytes:
		return 0, Errorf(Malformed, "a packet's length takes more than %d bytes", maxVarintBytes)
	case n == 0:
		return len(buffered) + 1, nil
	case int64(size) > limit:
		return 0, Errorf(TooLarge, "a packet of %d bytes is larger than the limit of %d", size, limit)
	default:
		return size, nil
	}
}

// IsText reports whether a string may travel as one.
func IsText(s string) bool {
	return len(s) <= MaxTextBytes && utf8.ValidString(s) && strings.IndexByte(s, 0) < 0
}

// reader takes fields from a packet. After its first failure it yields zeros.
type reader struct {
	rest    []byte
	version Version
	err     error
}

func (r *reader) fail(reason Reason, format string, arguments ...any) {
	r.rest = nil
	if r.err == nil {
		r.err = Errorf(reason, format, arguments...)
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(Malformed, "a packet ends within a field")
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number(bytes int) (n uint32) {
	for _, b := range r.take(bytes) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) byte() byte { return byte(r.number(1)) }

func (r *reader) varint() uint32 {
	value, n := binary.Uvarint(r.rest[:min(len(r.rest), maxVarintBytes)])
	if n <= 0 || r.version == V5 && n != varintBytes(int(value)) {
		r.fail(Malformed, "a variable-length number is badly written")
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(value)
}

func (r *reader) binary() []byte { return r.take(int(r.number(2))) }

// isStrict reports whether the client is held to the letter of the specification.
func (r *reader) isStrict() bool { return r.version == V5 }

// What a device may leave at the end of a string: the NUL of C, and after a topic also the end of the line that it read.
const afterText, afterTopic = "\x00", "\x00\r\n"

func (r *reader) text() string { return r.checkText(r.binary(), afterText) }

func (r *reader) topic() string { return r.checkText(r.binary(), afterTopic) }

func (r *reader) checkText(data []byte, strays string) string {
	s := string(data)
	if !r.isStrict() {
		s = message.AsUTF8(strings.TrimRight(s, strays))
	}
	if !IsText(s) {
		r.fail(Malformed, "a string is not UTF-8, or holds U+0000")
	}
	return s
}

func (r *reader) packetID() uint16 {
	id := uint16(r.number(2))
	if id == 0 && r.isStrict() {
		r.fail(ProtocolError, "a packet identifier is 0")
	}
	return id
}

func varintBytes(value int) (n int) {
	for n = 1; value >= 0x80; n++ {
		value >>= 7
	}
	return n
}

func appendText(data []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(s))), s...)
}

func appendHeader(data []byte, t Type, flags byte, remaining int) []byte {
	return binary.AppendUvarint(append(data, byte(t)<<4|t.flags()|flags), uint64(remaining))
}

func bit(set bool, mask byte) byte {
	if set {
		return mask
	}
	return 0
}

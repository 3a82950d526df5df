package udp

import (
	"encoding/binary"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// A datagram is one frame. Every frame but WireFormatInfo starts alike, with a command id that here numbers datagrams:
//
//	any command   length:4 type:1 number:4 responseRequired:1 ...
//	replay        length:4 65     number:4 0 first:4 last:4
//	fragment      length:4 60|61  number:4 1 size:4 data          (Java gets this length wrong)
const (
	typeAt, numberAt, headBytes = 4, 5, 10
	fragmentHeadBytes           = headBytes + 4
	replayBytes                 = headBytes + 8

	typeGreeting, typeFlush, typeLastMessage   = 1, 15, 29
	typeResponse, typeLastResponse             = 30, 34
	typeFragment, typeLastFragment, typeReplay = 60, 61, 65
)

// farewell makes a client's connection fail, as it cannot be read. No command would: one that is out of turn is held back.
const farewell = "\x00\x00\x00\x01\xff"

type datagram []byte

func (d datagram) word(at int) int32 { return int32(binary.BigEndian.Uint32(d[at:])) }
func (d datagram) number() int32     { return d.word(numberAt) }
func (d datagram) isFragment() bool {
	return d[typeAt] == typeFragment || d[typeAt] == typeLastFragment
}

// isSound reports whether the datagram has a number, and the size that it declares.
func (d datagram) isSound() bool {
	switch {
	case len(d) < headBytes || d[typeAt] == typeGreeting || d.number() < 1:
		return false
	case d.isFragment():
		return len(d) > fragmentHeadBytes && int(d.word(headBytes)) == len(d)-fragmentHeadBytes
	case d[typeAt] == typeReplay && len(d) != replayBytes:
		return false
	}
	return int(d.word(0)) == len(d)-wire.PrefixBytes
}

// startsCommand reports whether a fragment is the first of its command, which has the same number.
func (d datagram) startsCommand() bool {
	inner := d[fragmentHeadBytes:]
	return len(inner) >= headBytes && inner.number() == d.number() && inner[typeAt] <= typeLastMessage &&
		int(inner.word(0)) > len(inner)-wire.PrefixBytes
}

// newDatagram returns one of that size, with its head filled in.
func newDatagram(typ byte, number int32, size int) datagram {
	d := make(datagram, size)
	d.put(0, int32(size-wire.PrefixBytes))
	d[typeAt] = typ
	d.put(numberAt, number)
	return d
}

func (d datagram) put(at int, word int32) { binary.BigEndian.PutUint32(d[at:], uint32(word)) }

func newReplay(first, last int32) datagram {
	d := newDatagram(typeReplay, 0, replayBytes)
	d.put(headBytes, first)
	d.put(headBytes+4, last)
	return d
}

func newFragment(data []byte, last bool) datagram {
	d := newDatagram(typeFragment, 0, fragmentHeadBytes+len(data))
	d[headBytes-1] = 1
	if last {
		d[typeAt] = typeLastFragment
	}
	d.put(headBytes, int32(len(data)))
	copy(d[fragmentHeadBytes:], data)
	return d
}

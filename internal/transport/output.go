package transport

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
)

// smallBytes is the room that is left at the end of a buffer for one more item. A smaller body is always copied.
const smallBytes = 4 << 10

// output is a buffer on its way to a socket, with the bodies that belong between its bytes.
type output struct {
	data         []byte
	splices      []splice
	splicedBytes int
	// pieces has all of that in order, and unwritten what the socket has yet to take.
	pieces, unwritten net.Buffers
}

type splice struct {
	at   int
	body []byte
}

// takesPieces reports whether a write may end within a frame. A WebSocket or a tunnel needs them whole.
func takesPieces(stream io.Writer) bool {
	switch stream.(type) {
	case *net.TCPConn, *tls.Conn:
		return true
	default:
		return false
	}
}

var outputs = sync.Pool{New: func() any { return new(output) }}

func (o *output) assemble(data []byte) {
	from := 0
	for _, s := range o.splices {
		if s.at <= len(data) { // An encoder that has failed takes its frame back.
			o.pieces, from = append(o.pieces, data[from:s.at], s.body), s.at
		}
	}
	if from < len(data) {
		o.pieces = append(o.pieces, data[from:])
	}
	o.data, o.unwritten = data, o.pieces
}

// advance notes that n more bytes have been written.
func (o *output) advance(n int) {
	for len(o.unwritten) > 0 && n >= len(o.unwritten[0]) {
		n, o.unwritten = n-len(o.unwritten[0]), o.unwritten[1:]
	}
	if n > 0 {
		o.unwritten[0] = o.unwritten[0][n:]
	}
}

func (o *output) release() {
	giveBack(o.data)
	clear(o.splices)
	clear(o.pieces)
	*o = output{splices: o.splices[:0], pieces: o.pieces[:0]}
	outputs.Put(o)
}

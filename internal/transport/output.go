package transport

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"unsafe"
)

// smallBytes is the room that is left at the end of a buffer for one more item. A smaller body is always copied.
const smallBytes = 4 << 10

// output is a buffer on its way to a socket, with the bodies that belong between its bytes.
type output struct {
	data         []byte
	splices      []splice
	splicedBytes int
	// chained is set if the splices are earlier buffers, which extend has filled.
	chained bool
	// held, unless it is nil, is the body of the last item, and copiedBytes what encoding that has allocated.
	held        []byte
	copiedBytes int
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

// extend has encode append about so many bytes, in a further buffer if need be. It returns the memory that this has taken.
func (o *output) extend(bytes int, encode func(data []byte) []byte) (takenBytes int) {
	had := cap(o.data)
	if had-len(o.data) < bytes+smallBytes {
		if o.data != nil {
			o.splices, o.splicedBytes, o.chained = append(o.splices, splice{body: o.data}), o.splicedBytes+len(o.data), true
		}
		o.data, had = borrow()[:0], 0
	}
	o.data = encode(o.data)
	return cap(o.data) - had
}

func (o *output) assemble(data []byte) {
	from := 0
	for _, s := range o.splices {
		if s.at > len(data) { // An encoder that has failed takes its frame back.
			continue
		}
		if from < s.at {
			o.pieces = append(o.pieces, data[from:s.at])
		}
		o.pieces, from = append(o.pieces, s.body), s.at
	}
	if from < len(data) {
		o.pieces = append(o.pieces, data[from:])
	}
	o.data, o.unwritten = data, o.pieces
}

// isWithin reports whether part, which is not empty, is a part of whole.
func isWithin(part, whole []byte) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(part)))-uintptr(unsafe.Pointer(unsafe.SliceData(whole))) < uintptr(len(whole))
}

// nextStep takes up to so many of the unwritten bytes, as pieces that the caller may change.
func (o *output) nextStep(bytes int) (step net.Buffers) {
	for len(o.unwritten) > 0 && bytes > 0 {
		piece := o.unwritten[0][:min(len(o.unwritten[0]), bytes)]
		step, bytes = append(step, piece), bytes-len(piece)
		o.unwritten = after(o.unwritten, len(piece))
	}
	return step
}

// after returns what is left of some pieces once n bytes have been written. It changes the list.
func after(pieces net.Buffers, n int) net.Buffers {
	for len(pieces) > 0 && n >= len(pieces[0]) {
		n, pieces = n-len(pieces[0]), pieces[1:]
	}
	if n > 0 {
		pieces[0] = pieces[0][n:]
	}
	return pieces
}

func (o *output) release() {
	giveBack(o.data)
	for i := 0; o.chained && i < len(o.splices); i++ {
		giveBack(o.splices[i].body)
	}
	clear(o.splices)
	clear(o.pieces)
	*o = output{splices: o.splices[:0], pieces: o.pieces[:0]}
	outputs.Put(o)
}

package transport

import (
	"strings"
	"sync"
	"unsafe"
)

// bufferBytes is the size of the buffers that connections borrow while they have bytes under way.
const bufferBytes = 64 << 10

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

func borrow() []byte {
	buffer, _ := buffers.Get().(*[bufferBytes]byte)
	return buffer[:]
}

func giveBack(buffer []byte) {
	if cap(buffer) == bufferBytes {
		buffers.Put((*[bufferBytes]byte)(buffer[:bufferBytes]))
	}
}

// uncleared returns memory with any content. Clearing it costs as much as the read that then fills it, and a
// strings.Builder is Go's one way not to.
func uncleared(size int) []byte {
	var b strings.Builder
	b.Grow(size)
	b.WriteByte(0) // An empty string need not point anywhere.
	return unsafe.Slice(unsafe.StringData(b.String()), size)
}

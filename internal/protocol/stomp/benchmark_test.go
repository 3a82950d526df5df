package stomp_test

import (
	"bytes"
	"strings"
	"testing"
)

// BenchmarkQueue moves non-persistent messages of 1 KiB through a queue, in batches.
func BenchmarkQueue(b *testing.B) {
	const batch = 100
	f := launch(b)
	sender, receiver := f.connect(), f.connect()
	receiver.Do("SUBSCRIBE", "", orders, "id:1")
	frames := []byte(strings.Repeat("SEND\n"+orders+"\ncontent-length:1024\n\n"+strings.Repeat("x", 1023)+"!\x00", batch))
	input := make([]byte, len(frames))
	b.ReportAllocs()
	for sent := 0; sent < b.N; sent += batch {
		_, err := sender.Socket.Write(frames)
		for left, n := batch, 0; left > 0 && err == nil; left -= bytes.Count(input[:n], []byte("!")) {
			n, err = receiver.Socket.Read(input)
		}
		f.must(err)
	}
}

package network_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/server"
)

// BenchmarkForward moves a persistent backlog to another broker's disk. It is for profiles of both ends at once.
func BenchmarkForward(b *testing.B) {
	from, to := pair(b)
	for _, n := range []*node{from, to} {
		n.change = func(o *server.Options) { o.Store.NoSync, o.Store.SegmentBytes = false, 0 }
	}
	from.dials(to, "", list("staticallyIncluded", "queue://q"))
	start(to)
	to.door.Switch("")
	start(from)
	from.user().send("q", 0, b.N, padded(1024))
	b.ReportAllocs()
	b.ResetTimer()
	to.reconnect()
	from.await("all have crossed", func(s network.Status) bool { return s.Forwarded == int64(b.N) })
}

package transport

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"testing"
)

// splicer writes each item between brackets.
type splicer struct{ outbox *Outbox[[]byte] }

func (s *splicer) Encode(data []byte, body *[]byte) []byte {
	return append(s.outbox.Splice(append(data, '['), *body), ']')
}

func (*splicer) Relieved() {}

func (*splicer) Failed(*[]byte, error) {}

func TestLargeBodiesAreWrittenInPlaceWithoutACopy(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		content := make([]byte, 8<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It cannot fail.
		s := new(splicer)
		s.outbox = NewOutbox(conn, s)
		var want []byte
		for _, size := range []int{0, 10, 50_000, 20_000, 5, smallBytes, len(content), 100_000, len(content), 1} {
			s.outbox.Push(new(turn), content[:size], 1)
			want = append(append(append(want, '['), content[:size]...), ']')
		}
		got := make([]byte, len(want))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s.outbox.Flush()
		_, err := io.ReadFull(peer, got)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err != nil || !bytes.Equal(got, want) || used > uint64(len(content)/2) {
			t.Errorf("the bytes are the same: %t; writing allocated %d; %v", bytes.Equal(got, want), used, err)
		}
	})
}

package transport

import (
	"net"
	"testing"

	"github.com/godwit-mq/godwit/internal/usage"
)

func TestAConnectionThatHasEndedHoldsNoBuffer(t *testing.T) {
	ours, theirs := net.Pipe()
	conn := NewConn(ours)
	defer conn.Close(nil)
	if err := theirs.Close(); err != nil {
		t.Fatal(err)
	}
	if err := conn.Fill(1); !HungUp(err) || conn.buffer != nil {
		t.Errorf("reading gave %v, and left a buffer of %d bytes", err, len(conn.buffer))
	}
}

func takeFrame(t *testing.T, conn *Conn, size int) []byte {
	t.Helper()
	for len(conn.Buffered()) < size {
		must(t, conn.Fill(size))
	}
	frame, _ := conn.Take(size)
	return frame
}

func TestALargeFrameEarnsTheNextOnlyAFewTimesItsSize(t *testing.T) {
	const large = 2 * bufferBytes
	for name, c := range map[string]struct {
		earlier            []int
		claim, least, most int
	}{
		"the first frame":         {nil, 1 << 30, 0, 0},
		"one of the same size":    {[]int{large}, large, large, large},
		"one that claims more":    {[]int{large}, 1 << 30, large, 8 * large},
		"one after a small frame": {[]int{large, 1}, 1 << 30, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			transit := new(usage.Transit)
			conn, peer := chargedPipe(t, transit)
			go func() {
				for _, size := range append(c.earlier, 1, 1) {
					_, _ = peer.Write(make([]byte, size)) // The reader notices a failure.
				}
			}()
			for _, size := range c.earlier {
				takeFrame(t, conn, size)
			}
			must(t, conn.Fill(0))
			must(t, conn.Fill(c.claim))
			if used := int(transit.Reading.Used()); used < c.least || used > c.most || len(conn.buffer) != max(used, bufferBytes) {
				t.Errorf("two bytes have reserved %d, for a buffer of %d", used, len(conn.buffer))
			}
			if conn.Settle(); transit.Reading.Used() != 0 {
				t.Errorf("%d bytes are still reserved", transit.Reading.Used())
			}
		})
	}
}

package transport

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit"
)

// rawPair returns both ends of a plain TCP connection, whose reader is the test.
func rawPair(t *testing.T, options SocketOptions) (*Conn, net.Conn) {
	accepted := make(chan *Conn)
	ended := make(chan struct{})
	peer := serve(t, Options{Socket: options}, func(conn *Conn) {
		accepted <- conn
		<-ended
	})()
	t.Cleanup(func() { close(ended) })
	conn := <-accepted
	stop := conn.CloseAfter(patience, errors.New("the reader was never woken"))
	t.Cleanup(func() { stop() })
	return conn, peer
}

func lowWaterOf(conn *Conn) (mark int) {
	_ = conn.raw.Control(func(fd uintptr) { // A closed socket has none.
		mark = testkit.Must(syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT))
	})
	return mark
}

// fillBehindMark is Fill, with act called once the mark is raised. It has the reader wait for a torrent, or else for a frame.
func fillBehindMark(t *testing.T, conn *Conn, torrent bool, act func()) error {
	if !hasLowWater {
		t.Skip("the kernel is too old")
	}
	must(t, conn.makeRoom(bufferBytes))
	conn.borrow()
	if torrent {
		conn.torrent.frames = torrentFrames
	}
	must(t, conn.raw.Control(conn.raiseLowWater))
	if conn.lowWater == nil {
		t.Fatal("the mark was not raised")
	}
	act()
	return conn.Fill(bufferBytes)
}

func TestAReaderBehindARaisedMarkMissesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(conn *Conn, peer net.Conn)
		want error
	}{
		"one byte":        {func(_ *Conn, peer net.Conn) { _, _ = peer.Write([]byte{1}) }, nil},
		"a hang-up":       {func(_ *Conn, peer net.Conn) { _ = peer.Close() }, io.EOF},
		"an interruption": {func(conn *Conn, _ net.Conn) { conn.InterruptOnStop(); conn.Stop() }, ErrStopping},
	} {
		for kind, torrent := range map[string]bool{" in a frame": false, " in a torrent": true} {
			t.Run(name+kind, func(t *testing.T) {
				conn, peer := rawPair(t, SocketOptions{})
				err := fillBehindMark(t, conn, torrent, func() {
					go func() {
						for conn.reads.Load() == 0 {
							runtime.Gosched()
						}
						time.Sleep(torrentPatience / 4) // The reader is most likely waiting by then. Either order must work.
						test.act(conn, peer)
					}()
				})
				if mark := lowWaterOf(conn); !errors.Is(err, test.want) || mark > 1 {
					t.Errorf("reading gave %v, and left the mark at %d", err, mark)
				}
			})
		}
	}
}

func TestLargeFramesPassThroughSocketBuffersOfAnySize(t *testing.T) {
	const frames, size = 12, 3*bufferBytes + 1
	content := noise(frames*size + 1)
	for _, bufferSize := range []int{0, 8 << 10, 32 << 10, 128 << 10} {
		conn, peer := rawPair(t, SocketOptions{ReceiveBytes: bufferSize})
		go func() { _, _ = peer.Write(content) }() // The reader notices a failure.
		for want := range slices.Chunk(content, size) {
			if got := takeFrame(t, conn, len(want)); !bytes.Equal(got, want) || lowWaterOf(conn) != 1 {
				t.Fatalf("with a buffer of %d, a frame is garbled or has left the mark at %d", bufferSize, lowWaterOf(conn))
			}
		}
	}
}

func TestAPortHasItsReceiveBufferBeforeAnyHandshake(t *testing.T) {
	const bytes = 8 << 10
	port := testkit.Must(Open(Options{Address: "127.0.0.1:0", Socket: SocketOptions{ReceiveBytes: bytes}}, slog.New(slog.DiscardHandler)))
	defer func() { must(t, port.Close()) }()
	raw := testkit.Must(port.(tunedPort).Listener.(syscall.Conn).SyscallConn())
	must(t, raw.Control(func(fd uintptr) {
		if got := testkit.Must(syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF)); got != 2*bytes { // Linux doubles it.
			t.Errorf("the buffer has %d bytes", got)
		}
	}))
}

func TestTheMarkIsOnlyForKernelsThatWakeWhenItIsLowered(t *testing.T) {
	for release, want := range map[string]bool{"3.10.0-1160.el7": false, "4.4.0": false, "4.18.0-553.el8": true, "6.1": true, "": false} {
		if wakesOnLowering(release) != want {
			t.Errorf("%q: want %t", release, want)
		}
	}
}

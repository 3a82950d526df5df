package transport

import (
	"log/slog"
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAPortTunesEachSocketThatItAccepts(t *testing.T) {
	options := SocketOptions{ReceiveBytes: 20_000, SendBytes: 30_000, Delay: true, NoProbes: true}
	port := testkit.Must(Open(Options{Address: "127.0.0.1:0", Socket: options}, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { must(t, port.Close()) })
	client := testkit.Must(net.Dial("tcp", port.Addr().String()))
	t.Cleanup(func() { must(t, client.Close()) })
	socket := testkit.Must(port.Accept())
	t.Cleanup(func() { must(t, socket.Close()) })
	var got []int
	must(t, rawConn(socket).Control(func(fd uintptr) {
		read := func(level, name int) int { return testkit.Must(syscall.GetsockoptInt(int(fd), level, name)) }
		got = []int{
			read(syscall.SOL_SOCKET, syscall.SO_RCVBUF), read(syscall.SOL_SOCKET, syscall.SO_SNDBUF),
			read(syscall.IPPROTO_TCP, syscall.TCP_NODELAY), read(syscall.SOL_SOCKET, syscall.SO_KEEPALIVE),
		}
	}))
	// Linux doubles a buffer, for its own bookkeeping.
	if want := []int{40_000, 60_000, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("the socket has %v, not %v", got, want)
	}
}

package transport

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// Headers as the protocol's specification lays them out.
const (
	proxyLine   = "PROXY TCP4 192.0.2.1 192.0.2.2 4000 61616\r\n"
	proxyStart  = "\r\n\r\n\x00\r\nQUIT\n"
	proxyBinary = proxyStart + "\x21\x11\x00\x10" + "\xc0\x00\x02\x01\xc0\x00\x02\x02\x0f\xa0\xf0\xb0" + "\x04\x00\x01\x00"
)

// greetThrough returns what a port that trusts those proxies makes of a client's bytes: its address, and what it reads.
func greetThrough(t *testing.T, trusted, sent string) string {
	t.Helper()
	list := testkit.Must(proxy.Parse(trusted))
	options := Options{Address: "127.0.0.1:0", ProxyProtocol: true, Proxies: func() proxy.List { return list }}
	listener := testkit.Must(Listen(options, slog.New(slog.DiscardHandler)))
	defer func() { testkit.NoError(t, listener.Close()) }()
	listener.Serve(func(conn *Conn) {
		rest, _ := io.ReadAll(conn.socket)
		_, _ = io.WriteString(conn.socket, conn.Address()+" "+string(rest))
	})
	dial := func() *net.TCPConn {
		socket := testkit.Must(net.DialTCP("tcp", nil, listener.Address().(*net.TCPAddr)))
		t.Cleanup(func() { _ = socket.Close() })
		return socket
	}
	dial() // One that says nothing holds up neither the next nor the port's closing.
	socket := dial()
	testkit.Must(io.WriteString(socket, sent))
	_ = socket.CloseWrite()         // The port may have refused it already.
	answer, _ := io.ReadAll(socket) // A refusal may be a reset.
	return strings.Replace(string(answer), socket.LocalAddr().String(), "itself", 1)
}

func TestOnlyAListedProxyNamesItsClient(t *testing.T) {
	for _, c := range []struct{ trusted, header, want string }{
		{"127.0.0.1", proxyLine, "tcp://192.0.2.1:4000 hello"},
		{"127.0.0.1", proxyBinary, "tcp://192.0.2.1:4000 hello"},
		{"127.0.0.1", "PROXY TCP6 2001:db8::1 2001:db8::2 4000 61616\r\n", "tcp://[2001:db8::1]:4000 hello"},
		{"127.0.0.1", "PROXY UNKNOWN\r\n", "tcp://itself hello"},
		{"127.0.0.1", proxyStart + "\x20\x00\x00\x00", "tcp://itself hello"},
		{"127.0.0.1", "", ""},
		{"127.0.0.1", "PROXY TCP4 nowhere\r\n", ""},
		{"127.0.0.1", "PROXY " + strings.Repeat("x", 200), ""},
		{"192.0.2.0/24", "", "tcp://itself hello"},
		{"192.0.2.0/24", proxyLine, "tcp://itself " + proxyLine + "hello"},
	} {
		if got := greetThrough(t, c.trusted, c.header+"hello"); got != c.want {
			t.Errorf("%q among %s gave %q, want %q", c.header, c.trusted, got, c.want)
		}
	}
}

func FuzzProxyHeader(f *testing.F) {
	f.Add([]byte(proxyLine))
	f.Add([]byte(proxyBinary))
	f.Fuzz(func(t *testing.T, data []byte) {
		header, err := takeProxyHeader(bytes.NewReader(data))
		if err == nil && !bytes.HasPrefix(data, header) {
			t.Errorf("the header is %q", header)
		}
		_, _ = readProxyHeader(bytes.NewReader(data))
	})
}

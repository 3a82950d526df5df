package xmpp_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/xmpp"
	"github.com/godwit-mq/godwit/internal/transport"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// script is a socket whose client has said all that it will.
type script struct {
	net.Conn
	input io.Reader

	mu     sync.Mutex // guards output
	output []byte
}

func (s *script) Read(data []byte) (int, error) { return s.input.Read(data) }
func (*script) Close() error                    { return nil }
func (*script) RemoteAddr() net.Addr            { return new(net.TCPAddr) }

func (s *script) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output = append(s.output, data...)
	return len(data), nil
}

// FuzzSession checks that the broker's last stream is well formed, and that no connection is left behind.
func FuzzSession(f *testing.F) {
	join := "<presence to='" + orders + "/a'><x xmlns='http://jabber.org/protocol/muc'/><status>s</status></presence>"
	f.Add(false, header+plain("ada", "sesame")+header+bind+ping)
	f.Add(false, header+"<auth "+sasl+" mechanism='PLAIN'/><abort "+sasl+"/><auth "+sasl+" mechanism='ANONYMOUS'/>")
	f.Add(true, join+chat(orders, "x", receipt, headers("persistent:false", "a:b", "reply-to:"+prices))+"<iq type='result' id='read-1'/>")
	f.Add(true, `<presence to='^a.\3e@b/c'/>`+chat(`^a.\3e@b`, "AA==", headers("content-transfer-encoding:base64"))+"<presence type='unavailable'/>")
	f.Add(true, "<iq type='get' id='1' to='queue.localhost'><query xmlns='http://jabber.org/protocol/disco#items'/></iq>")
	b, options := launch(f).broker, xmpp.DefaultOptions()
	options.Rooms, options.TLS = new(xmpp.Rooms), func() (*tls.Config, error) { return nil, nil }
	f.Fuzz(func(t *testing.T, loggedIn bool, input string) {
		if loggedIn {
			input = header + plain("ada", "sesame") + header + bind + input
		}
		socket := &script{input: strings.NewReader(input + "</stream:stream>")}
		conn := transport.NewConn(socket)
		xmpp.Serve(conn, b, options, slog.New(slog.DiscardHandler))
		conn.Close(nil)
		if left := b.Inspect.Connections(); len(left) > 0 {
			t.Fatalf("%v is left", left)
		}
		socket.mu.Lock()
		defer socket.mu.Unlock()
		// Without an end the client has hung up within an element.
		if last := bytes.LastIndex(socket.output, []byte("<?xml")); bytes.HasSuffix(socket.output, []byte("</stream:stream>")) {
			if _, err := xmltree.Parse(bytes.NewReader(socket.output[last:]), generous); err != nil {
				t.Fatalf("%v in %q", err, socket.output)
			}
		}
	})
}

package server

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/godwit-mq/godwit/internal/transport"
)

// exchange sends bytes, and returns all that the broker says before it closes the connection.
func exchange(t *testing.T, p port, request string) string {
	t.Helper()
	socket := p.dialTCP(t)
	_, err := io.WriteString(socket, request)
	must(t, err)
	answer, err := io.ReadAll(socket)
	must(t, err)
	must(t, socket.Close())
	return string(answer)
}

func TestDetectionServesOnlyTheChosenProtocolsAndNamesTheOthers(t *testing.T) {
	ports, log := serveSchemes(t, "auto", func(o *Options) { o.Connectors[0].Auto.Protocols = []transport.Protocol{transport.STOMP} })
	if answer := exchange(t, ports["auto"], "\r\nSTOMP\n\n\x00DISCONNECT\n\n\x00"); !strings.HasPrefix(answer, "CONNECTED") {
		t.Errorf("STOMP got %q", answer)
	}
	for greeting, words := range map[string]string{
		"AMQP\x03\x01\x00\x00": "speaks AMQP", "\x10\x80\x01\x00\x06MQIsdp": "speaks MQTT", "\x00\x00\x01\x00\x01ActiveMQ": "speaks OpenWire",
		"GET / HTTP/1.1\r\n": "speaks HTTP", "\x16\x03\x01": "speaks TLS", "nonsense": "no known protocol",
	} {
		if answer := exchange(t, ports["auto"], greeting); answer != "" {
			t.Errorf("%q got %q", greeting, answer)
		}
		log.await(t, words)
	}
}

func TestSilentClientsTimeOutAndProbesLeaveNoTrace(t *testing.T) {
	ports, log := serveSchemes(t, "auto auto+ssl ws wss", func(o *Options) {
		for i := range o.Connectors {
			o.Connectors[i].Auto.Timeout, o.Connectors[i].Web.Timeout = time.Millisecond, time.Millisecond
		}
	})
	for scheme, words := range map[string]string{
		"auto": "protocolDetectionTimeOut", "auto+ssl": "protocolDetectionTimeOut", "ws": "WebSocket handshake", "wss": "WebSocket handshake",
	} {
		exchange(t, ports[scheme], "")
		log.await(t, words)
	}

	t.Run("probes", func(t *testing.T) {
		ports, log = serveSchemes(t, allSchemes, func(*Options) {})
		for _, p := range ports {
			must(t, p.dialTCP(t).Close())
		}
		exchange(t, ports["auto"], "STOMP\n\n\x00DISCONNECT\n\n\x00")
	})
	// That server has stopped, so its log is whole.
	if text := log.text.String(); strings.Contains(text, "level=WARN") {
		t.Errorf("probes were logged:\n%s", text)
	}
}

func TestBadHandshakesGetAnHTTPError(t *testing.T) {
	ports, log := serveSchemes(t, "ws", func(*Options) {})
	for request, status := range map[string]string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n": "426", "CONNECT\naccept-version:1.2\n\n\x00": "400", "nonsense\r\n\r\n": "400",
		"GET / HTTP/1.1\r\nCookie: " + strings.Repeat("a", 100_000): "431",
	} {
		if answer := exchange(t, ports["ws"], request); !strings.HasPrefix(answer, "HTTP/1.1 "+status) {
			t.Errorf("%.40q got %q", request, answer)
		}
	}
	log.await(t, "speaks STOMP without WebSocket")
}

func TestAPageOfAnotherSiteNeedsALoginOrToBeListed(t *testing.T) {
	const site = "https://shop.example"
	listing := func(origins ...string) func(*Options) {
		return func(o *Options) { o.Connectors[0].Web.Origins = origins }
	}
	for name, c := range map[string]struct {
		change            func(*Options)
		admitted, refused []string
	}{
		"no logins": {listing(), []string{"", "http://localhost:3000", "http://[::1]"}, []string{site, "null", "http://localhost.example"}},
		"logins":    {func(o *Options) { o.Broker.Security.Authenticator = doorman{} }, []string{site}, nil},
		"listed":    {listing(site), []string{"", site}, []string{"http://shop.example", "http://localhost"}},
		"all":       {listing("*"), []string{site, "null"}, nil},
	} {
		ports, _ := serveSchemes(t, "ws", c.change)
		for _, origin := range c.admitted {
			if conn, err := ports["ws"].dialWeb(origin); err != nil || conn.CloseNow() != nil {
				t.Errorf("%s: %q was refused: %v", name, origin, err)
			}
		}
		for _, origin := range c.refused {
			if _, err := ports["ws"].dialWeb(origin); err == nil || !strings.Contains(err.Error(), "403") {
				t.Errorf("%s: %q got %v", name, origin, err)
			}
		}
	}
}

func TestEachSTOMPFrameIsOneWebSocketMessage(t *testing.T) {
	ports, _ := serveSchemes(t, "ws", func(*Options) {})
	p := ports["ws"]
	conn, err := p.dialWeb("", "stomp", "v11.stomp")
	if must(t, err); conn.Subprotocol() != "v11.stomp" {
		t.Errorf("the subprotocol is %q", conn.Subprotocol())
	}
	for _, part := range []string{
		"CONNECT", "", "\n\n\x00SUBSCRIBE\ndestination:a\n\n\x00SEND\ndestination:a\n\ntext\x00SEND\ndestination:a\n\n\xff\x00",
	} {
		must(t, conn.Write(p.ctx, websocket.MessageBinary, []byte(part)))
	}
	for _, end := range []string{"\n\n\x00", "\n\ntext\x00", "\n\n\xff\x00"} {
		kind, data, err := conn.Read(p.ctx)
		must(t, err)
		if frame := string(data); !strings.HasSuffix(frame, end) || strings.Count(frame, "\x00") != 1 ||
			(kind == websocket.MessageBinary) != strings.HasSuffix(end, "\xff\x00") {
			t.Errorf("expected a frame that ends in %q, and got %q as %v", end, frame, kind)
		}
	}
	must(t, conn.Write(p.ctx, websocket.MessageText, []byte("DISCONNECT\n\n\x00")))
	if _, _, err := conn.Read(p.ctx); websocket.CloseStatus(err) != websocket.StatusNormalClosure {
		t.Errorf("the connection ended with %v", err)
	}
}

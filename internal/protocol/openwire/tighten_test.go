package openwire_test

import (
	"encoding/binary"
	"io"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
)

// logInAs is a client on that platform which offers the tight encoding.
func (f *fixture) logInAs(platform string) socket {
	greeting := wire.Offer{Provider: "ActiveMQ", Encoding: wire.Encoding{Tight: true}}.Info()
	greeting.Options = append(greeting.Options, message.Map{{Name: "PlatformDetails", Value: platform}}...)
	s := f.open()
	s.write(f.frame(greeting))
	s.next()
	s.next()
	s.ask(&wire.ConnectionInfo{Connection: info.Connection{ID: "raw", ClientID: "raw", User: "raw"}, Password: passwordOf("raw")})
	return s
}

// sendOf returns the nth send of a producer.
func sendOf(n int64, bodyBytes int) *wire.Envelope {
	return envelope(func(e *wire.Envelope) {
		e.CommandID, e.ID.Sequence, e.Content = int32(n), n, binary.BigEndian.AppendUint32(nil, uint32(bodyBytes))
		e.Content = append(e.Content, make([]byte, bodyBytes)...)
	})
}

func TestAJavaClientThatSendsLargeMessagesChangesToTheTightEncoding(t *testing.T) {
	f := start(t)
	s := f.logInAs("Java")
	s.write(f.frame(sendOf(1, 1<<20)))
	if greeting, ok := s.next().(*wire.WireFormatInfo); !ok || greeting.Offer().Encoding != (wire.Encoding{Tight: true}) {
		t.Fatalf("the client got %+v", greeting)
	}

	var encoder wire.Encoder
	var decoder wire.Decoder
	encoder.Use(wire.Encoding{Tight: true})
	decoder.Use(wire.Encoding{Tight: true})
	last := sendOf(3, 30)
	last.ResponseRequired = true
	frames, err := encoder.Append(f.frame(sendOf(2, 20)), last, wire.NewestVersion) // The second was already on its way.
	f.must(err)
	s.write(frames)
	var size uint32
	f.must(binary.Read(s, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err = io.ReadFull(s, frame)
	f.must(err)
	answer, err := decoder.Decode(frame, true, wire.NewestVersion, 0)
	f.must(err)
	if _, ok := answer.(*wire.Response); !ok {
		t.Fatalf("the last send was answered with %+v", answer)
	}

	consumer := f.subscribe(f.logIn("reader"), "q")
	for _, bodyBytes := range []int{1 << 20, 20, 30} {
		f.expect(consumer, string(make([]byte, bodyBytes)))
	}
}

func TestOtherClientsKeepTheLooseEncoding(t *testing.T) {
	for name, c := range map[string]struct {
		platform  string
		bodyBytes int
		forbidden bool
	}{
		"small messages":              {platform: "Java", bodyBytes: 8 << 10},
		"another language":            {platform: "C++", bodyBytes: 1 << 20},
		"a connector that forbids it": {platform: "Java", bodyBytes: 1 << 20, forbidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, func(_ *server.Options, connector *server.Connector) { connector.OpenWire.TightWhenLarge = !c.forbidden })
			s, count := f.logInAs(c.platform), int64(2<<20/c.bodyBytes)
			for n := range count {
				s.write(f.frame(sendOf(n+1, c.bodyBytes)))
			}
			s.ask(sendOf(count+1, 1))
		})
	}
}

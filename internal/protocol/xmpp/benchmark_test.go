package xmpp_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// BenchmarkQueue moves non-persistent texts of 1 KiB from one client to another, which acknowledges them, in batches.
// Only OpenWire confirms each send.
func BenchmarkQueue(b *testing.B) {
	const batch = 100
	text := strings.Repeat("x", 1024)
	b.Run("XMPP", func(b *testing.B) {
		f := launch(b)
		sender, receiver := f.login("ada"), f.login("bob").join(orders, "worker")
		f.Must(sender.socket.SetDeadline(time.Time{}))
		f.Must(receiver.socket.SetDeadline(time.Time{}))
		stanzas := strings.Repeat(chat(orders, text, headers("persistent:false")), batch)
		b.ReportAllocs()
		b.ResetTimer()
		for sent := 0; sent < b.N; sent += batch {
			sender.say(stanzas)
			// The client only looks at the tags, so that the time is the broker's.
			for left := batch; left > 0; {
				tag, err := receiver.input.ReadSlice('>')
				if err != nil {
					b.Fatal(err)
				} else if bytes.HasSuffix(tag, []byte("</message>")) {
					left--
				} else if rest, found := bytes.CutPrefix(tag, []byte("<iq type='get' id='")); found {
					receiver.say("<iq type='result' id='" + string(rest[:bytes.IndexByte(rest, '\'')]) + "'/>")
				}
			}
		}
	})
	b.Run("OpenWire", func(b *testing.B) {
		f, name := launch(b), destination.Parse("orders", destination.Queue)
		sender, receiver := f.Connect(""), f.Connect("")
		consumer, err := receiver.Subscribe(info.Consumer{Destination: name, Prefetch: 1000})
		f.Must(err)
		content := message.Content{Header: message.Header{Destination: name}, Body: message.Body{Kind: message.TextBody, Bytes: []byte(text)}}
		b.ReportAllocs()
		b.ResetTimer()
		for sent := 0; sent < b.N; sent += batch {
			for range batch {
				sender.Pipeline(content)
			}
			for range batch {
				d, err := consumer.Receive(b.Context())
				if err == nil {
					err = receiver.Acknowledge(d)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}

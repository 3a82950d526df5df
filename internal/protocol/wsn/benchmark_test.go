package wsn_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// BenchmarkNotify sends persistent texts of 1 KiB to a topic with one durable subscriber, which takes them after each
// hundred. Each send waits for its answer. The journal is not synced, and the clients' time is included.
func BenchmarkNotify(b *testing.B) {
	const batch = 100
	text := strings.Repeat("x", 1024)
	request := envelope("Notify", notifications("t", text))
	measure := func(b *testing.B, send func(), take func() int) {
		b.ReportAllocs()
		b.ResetTimer()
		for sent := 0; sent < b.N; sent += batch {
			for range batch {
				send()
			}
			for taken := 0; taken < batch; {
				taken += take()
			}
		}
	}
	count := func(answer string) int { return strings.Count(answer, "</item>") }
	b.Run("Push", func(b *testing.B) {
		f := launch(b)
		f.subscribe("", "t")
		measure(b, func() { f.post(atBroker, request) }, func() int {
			p := f.nextPush()
			p.status <- http.StatusAccepted
			return count(p.body)
		})
	})
	b.Run("PullPoint", func(b *testing.B) {
		f := launch(b)
		point := f.pullPoint()
		f.subscribe(f.url(point), "t")
		measure(b, func() { f.post(atBroker, request) }, func() int { return count(f.call(point, "GetMessages", "")) })
	})
	b.Run("OpenWire", func(b *testing.B) {
		f, topic := launch(b), destination.Parse("t", destination.Topic)
		sender, receiver := f.Connect(""), f.Connect("receiver")
		consumer, err := receiver.Subscribe(info.Consumer{Destination: topic, Subscription: "s", Prefetch: batch})
		f.Must(err)
		sent := message.Content{Header: message.Header{Destination: topic, Persistent: true}, Body: message.Body{Kind: message.TextBody, Bytes: []byte(text)}}
		measure(b, func() { f.Must(sender.Send(sent)) }, func() int {
			d, err := consumer.Receive(b.Context())
			f.Must(err)
			f.Must(receiver.Acknowledge(d))
			return 1
		})
	})
}

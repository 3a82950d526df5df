package server

import (
	"context"
	"log/slog"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// smallDisk is a backend and its source, whose store fills up before the broker expects it to.
type smallDisk struct{ bytes int64 }

func (d smallDisk) open(*Server) (store.Source, error) { return d, nil }
func (smallDisk) Status() store.Status                 { return store.Status{} }
func (smallDisk) Close() error                         { return nil }

func (d smallDisk) Acquire(context.Context, func(error)) (store.Store, error) {
	return memory.New(memory.Options{LimitBytes: d.bytes}), nil
}

func TestABridgeKeepsItsOrderWhenThePeersDiskFills(t *testing.T) {
	const count, largeBytes = 20, 50_000
	queue := destination.Parse("q", destination.Queue)
	launch := func(options Options) (*Server, *client.Conn) {
		s := testkit.Must(Start(t.Context(), options, slog.New(slog.DiscardHandler)))
		t.Cleanup(func() { must(t, s.Close()) })
		conn := testkit.Must(client.Dial(t.Context(), client.Options{URL: s.URLs()[0]}))
		t.Cleanup(conn.Abort)
		return s, conn
	}
	options := testOptions(t)
	options.Store.Backend = smallDisk{7 * largeBytes}
	far, reader := launch(options)

	address, connector := testkit.Must(url.Parse(far.URLs()[0])), network.DefaultConnector()
	connector.Static = []network.Entry{{Name: queue}}
	connector.Peers = [][]network.Address{{{Host: address.Hostname(), Port: address.Port(), OpenWire: openwire.DefaultOptions(), Timeout: time.Minute}}}
	options = testOptions(t)
	options.Store.Memory, options.Networks = true, []network.Connector{connector}
	near, sender := launch(options)

	// One commit puts them all under way before the first is refused. Every other one is large.
	tx := testkit.Must(sender.Begin())
	for n := range count {
		must(t, tx.Send(message.Content{
			Header: message.Header{Destination: queue, Persistent: true, CorrelationID: strconv.Itoa(n)},
			Body:   message.Body{Kind: message.BytesBody, Bytes: make([]byte, n%2*largeBytes)},
		}))
	}
	must(t, tx.Commit())
	testkit.Await(t, "the peer refuses a message", func() bool {
		hindrances := near.Network().Explain(queue, nil)
		return len(hindrances) > 0 && hindrances[0].Cause == network.Refused
	})

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	consumer := testkit.Must(reader.Subscribe(info.Consumer{Destination: queue, Prefetch: count}))
	for n := range count {
		delivery, err := consumer.Receive(ctx)
		must(t, err)
		if got := delivery.Message.CorrelationID; got != strconv.Itoa(n) {
			t.Fatalf("message %s came in place of %d", got, n)
		}
		must(t, reader.Acknowledge(delivery))
	}
}

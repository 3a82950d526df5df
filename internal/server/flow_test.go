package server

import (
	"context"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
)

// heldBytes is more than may wait for one connection of serveTightly's broker.
const heldBytes = 5 << 20

// serveTightly starts a broker whose queues are full with one message.
func serveTightly(t *testing.T) port {
	t.Helper()
	ports, _ := serveSchemes(t, "auto", func(o *Options) {
		o.Broker.Limits.MemoryBytes = 64 << 20
		o.Broker.DefaultPolicy.MemoryBytes, o.Broker.DefaultPolicy.InMemory = 1, policy.Cursors{Queue: true}
	})
	return ports["auto"]
}

func TestASTOMPTransactionPassesTheHeldSendThatWaitsForIt(t *testing.T) {
	const in, tx = "destination:/queue/in", "transaction:move"
	c := stomptest.New(t, serveTightly(t).dialTCP(t))
	c.Connect("accept-version:1.2")
	c.Do("SEND", "job", in)
	c.Post("SUBSCRIBE", "", in, "id:1", "ack:client")
	job := c.Expect("job")
	c.Post("SEND", strings.Repeat("x", heldBytes), in, "receipt:held")
	c.Do("BEGIN", "", tx)
	c.Do("ACK", "", "id:"+job.Get("ack"), tx)
	c.Do("SEND", "result", "destination:/queue/out", tx)
	c.Post("COMMIT", "", tx, "receipt:committed")
	for owed := map[string]bool{"held": true, "committed": true}; len(owed) > 0; {
		f := c.Next()
		if f == nil || f.Command == "ERROR" {
			t.Fatalf("waiting for %v, the client got %q", owed, f)
		}
		delete(owed, f.Get("receipt-id"))
	}
}

func TestAnOpenWireTransactionPassesTheHeldSendThatWaitsForIt(t *testing.T) {
	port := serveTightly(t)
	conn, err := client.Dial(port.ctx, client.Options{URL: "tcp://" + port.address})
	must(t, err)
	context.AfterFunc(port.ctx, conn.Abort)
	content := func(queue string, bytes int) message.Content {
		return message.Content{
			Header: message.Header{Destination: destination.Parse(queue, destination.Queue)},
			Body:   message.Body{Kind: message.BytesBody, Bytes: make([]byte, bytes)},
		}
	}
	must(t, conn.Send(content("in", 1)))
	consumer, err := conn.Subscribe(info.Consumer{Destination: destination.Parse("in", destination.Queue), Prefetch: 1})
	must(t, err)
	job, err := consumer.Receive(port.ctx)
	must(t, err)
	held := conn.Pipeline(content("in", heldBytes))
	tx, err := conn.Begin()
	must(t, err)
	must(t, tx.Acknowledge(job))
	must(t, tx.Send(content("out", 1)))
	must(t, tx.Commit())
	must(t, held.Wait())
}

package amqp_test

import (
	"encoding/binary"
	"strings"
	"testing"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

func TestATransactionPassesTheHeldSendThatWaitsForIt(t *testing.T) {
	const frames, frameBytes = 160, 32 << 10 // more than may wait for one connection
	f := start(t, func(s setup) {
		s.Broker.Limits.MemoryBytes = 64 << 20
		s.Broker.DefaultPolicy.MemoryBytes, s.Broker.DefaultPolicy.InMemory = 1, policy.Cursors{Queue: true}
	})
	f.user().send("q", "job")
	p := f.peer(wireOpen, 100)
	p.attachSender(0, toQueue)
	p.attachSender(2, wire.Terminus{Address: "out"})
	p.attachSender(9, wire.Terminus{Coordinator: true})
	p.attachReceiver(1, "q")
	p.put(credit(1, 0, 1))
	job := p.expectBody("job")

	p.transfer(first(0, true), string(binary.BigEndian.AppendUint32([]byte("\x00\x53\x75\xb0"), frames*frameBytes)))
	for i := range frames {
		p.transfer(wire.Transfer{More: i < frames-1}, strings.Repeat("x", frameBytes))
	}
	f.awaitWarning("a limit holds up senders")
	tx := p.control(1, declare).Transaction
	p.put(&wire.Disposition{Receiver: true, First: job, Last: job, Settled: true, State: wire.State{Outcome: wire.Accepted, Transaction: tx}})
	p.transfer(wire.Transfer{Handle: 2, DeliveryID: wire.Some(2), Settled: true, State: wire.State{Transaction: tx}}, text("result"))
	p.transfer(wire.Transfer{Handle: 9, DeliveryID: wire.Some(3)}, "\x00\x53\x77"+discharge(tx, 0))
	for owed := map[uint32]bool{0: true, 3: true}; len(owed) > 0; {
		if answer, ok := p.frame().Body.(*wire.Disposition); ok && answer.State.Outcome == wire.Accepted {
			delete(owed, answer.First)
		}
	}
	u := f.user()
	u.accept(u.receiver("out", client.ReceiverOptions{}), "result")
}

package amqp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

var (
	wireOpen = wire.Open{MaxFrameSize: wire.MinFrameBytes}
	toQueue  = wire.Terminus{Address: "q"}
)

func first(id uint32, more bool) wire.Transfer {
	return wire.Transfer{DeliveryID: wire.Some(id), Tag: []byte{byte(id)}, More: more}
}

func (p *peer) attachBrowser(address string) {
	p.put(&wire.Attach{Name: "browser", Receiver: true, Source: &wire.Terminus{Address: address, DistributionMode: "copy"}})
	get[*wire.Attach](p)
}

// expectBody reads a delivery of one frame, and returns its id.
func (p *peer) expectBody(body string) uint32 {
	p.Helper()
	frame := p.frame()
	transfer, ok := frame.Body.(*wire.Transfer)
	if !ok || !strings.HasSuffix(string(frame.Payload), text(body)) {
		p.Fatalf("expected %q, and got %T %+[2]v with %q", body, frame.Body, frame.Payload)
	}
	return transfer.DeliveryID.Value
}

func (p *peer) expectAccepted(id uint32) {
	p.Helper()
	if got := get[*wire.Disposition](p); got.State.Outcome != wire.Accepted || got.Last != id || !got.Settled {
		p.Fatalf("expected delivery %d to be accepted, and got %+v, %v", id, got, got.State.Error)
	}
}

func (p *peer) expectCondition(got *wire.Error, condition string) {
	p.Helper()
	if got == nil || got.Condition != condition {
		p.Fatalf("expected %s, and got %v", condition, got)
	}
}

func (p *peer) expectRejection(condition string) {
	p.Helper()
	p.expectCondition(get[*wire.Disposition](p).State.Error, condition)
}

// expectDrain drains link 0 from a delivery count, and expects nothing but the new count.
func (p *peer) expectDrain(count, left, want uint32) {
	p.Helper()
	drain := credit(0, count, left)
	drain.Drain = true
	p.put(drain)
	p.expectDrained(want)
}

func (p *peer) expectDrained(count uint32) {
	p.Helper()
	if got := get[*wire.Flow](p); got.DeliveryCount.Value != count || got.Credit.Value != 0 || !got.Drain {
		p.Fatalf("expected the link to be drained at %d, and got %+v", count, got)
	}
}

// expectQuiet proves that the broker has nothing to send, by having it answer a flow of the session.
func (p *peer) expectQuiet(received, window uint32) {
	p.Helper()
	p.put(&wire.Flow{NextIncomingID: wire.Some(received), Window: wire.Window{Incoming: window}, Echo: true})
	if got := get[*wire.Flow](p); got.NextOutgoingID != received || got.Handle.Set {
		p.Fatalf("expected the session's state after %d frames, and got %+v", received, got)
	}
}

func TestCreditIsExactAndDrainReturnsTheRest(t *testing.T) {
	f := start(t)
	f.user().send("q", "a", "b", "c", "d")
	p := f.peer(wireOpen, 100)
	p.attachReceiver(0, "q")
	p.put(credit(0, 0, 2), credit(0, 0, 2)) // The second crosses the deliveries, and so adds nothing.
	p.expectBody("a")
	p.expectBody("b")
	p.expectQuiet(2, 100)
	for i, body := range []string{"c", "d"} {
		drain := credit(0, uint32(2+i), uint32(1+9*i))
		drain.Drain = true
		p.put(drain)
		p.expectBody(body)
		p.expectDrained(uint32(3 + 10*i))
	}
	f.user().send("q", "e")
	p.expectDrain(13, 0, 13)
	p.put(credit(0, 13, 1))
	p.expectBody("e")

	p.put(&wire.Disposition{Receiver: true, First: 1, Last: 1 << 31, Settled: true, State: wire.State{Outcome: wire.Accepted}}, &wire.Detach{})
	get[*wire.Detach](p)
	f.user().expectQueue("q", "a")
}

func TestCreditForALinkThatHasBeenClosedIsIgnored(t *testing.T) {
	f := start(t)
	f.user().send("q", "a")
	p := f.peer(wireOpen, 100)
	p.attachReceiver(0, "q")
	p.put(&wire.Detach{}, credit(0, 0, 1))
	get[*wire.Detach](p)
	p.expectQuiet(0, 100)
	f.user().expectQueue("q", "a")
}

func TestPresettledReceiversThatComeAndGoGetEachMessageOnce(t *testing.T) {
	const count = 10_000
	f := start(t)
	u := f.user()
	sender, err := u.NewSender(u.ctx, "q", &client.SenderOptions{SettlementMode: client.SenderSettleModeSettled.Ptr()})
	f.must(err)
	for i := range count {
		f.must(sender.Send(u.ctx, &client.Message{Value: fmt.Sprint(i)}, nil))
	}
	p := f.peer(wireOpen, 1<<20)
	for next := 0; next < count; {
		p.put(&wire.Attach{Name: "r", Receiver: true, SenderSettles: wire.SettleAlways, Source: &toQueue})
		get[*wire.Attach](p)
		p.put(credit(0, 0, count))
		p.expectBody(fmt.Sprint(next))
		p.put(&wire.Detach{})
		for next++; ; next++ {
			frame := p.frame()
			if _, detached := frame.Body.(*wire.Detach); detached {
				break
			}
			if !strings.HasSuffix(string(frame.Payload), text(fmt.Sprint(next))) {
				t.Fatalf("expected %d, and got %q", next, frame.Payload)
			}
		}
	}
	u.expectQueue("q")
}

func TestTheSessionWindowHoldsFramesBack(t *testing.T) {
	f := start(t)
	long := strings.Repeat("x", 2*wire.MinFrameBytes)
	f.user().send("q", long, "short")
	p := f.peer(wireOpen, 0)
	p.attachReceiver(0, "q")
	drain := credit(0, 0, 5)
	drain.Incoming, drain.Drain = 0, true
	p.put(drain)
	var payload []byte
	for received := range uint32(3) {
		p.expectQuiet(received, 0)
		p.put(&wire.Flow{NextIncomingID: wire.Some(received), Window: wire.Window{Incoming: 1}})
		frame := p.frame()
		if payload = append(payload, frame.Payload...); len(frame.Payload) >= wire.MinFrameBytes {
			t.Errorf("a frame carries %d bytes", len(frame.Payload))
		}
	}
	if !strings.HasSuffix(string(payload), long) {
		t.Errorf("three frames carried %q", payload)
	}
	p.expectQuiet(3, 0)
	p.put(&wire.Flow{NextIncomingID: wire.Some(3), Window: wire.Window{Incoming: 1}})
	p.expectBody("short")
	p.expectDrained(5)
}

func TestABlockedSenderGetsNoCreditWhileItsConnectionCarriesOn(t *testing.T) {
	const window = 4
	f := start(t, func(s setup) { s.AMQP.ProducerCredit, s.Broker.Limits.MemoryBytes = window, 1 })
	p := f.peer(wireOpen, 100)
	p.attachSender(0, toQueue)
	p.transfer(first(0, false), text("0"))
	p.expectAccepted(0)
	for id := range uint32(window - 1) {
		p.transfer(first(id+1, false), text(fmt.Sprint(id+1)))
	}
	f.awaitWarning("a limit holds up senders")
	p.put(&wire.Flow{Window: wire.Window{Incoming: 100}, Handle: wire.Some(0), Echo: true})
	if got := get[*wire.Flow](p); got.DeliveryCount.Value != window || got.Credit.Value != 1 {
		t.Fatalf("with one message taken and three waiting, the flow is %+v", got)
	}

	p.attachReceiver(1, "q")
	p.put(credit(1, 0, window))
	for received, limit := 0, uint32(0); received < window || limit < 2*window; {
		switch body := p.frame().Body.(type) {
		case *wire.Transfer:
			received++
			id := body.DeliveryID.Value
			p.put(&wire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: wire.State{Outcome: wire.Accepted}})
		case *wire.Flow:
			limit = body.DeliveryCount.Value + body.Credit.Value
		}
	}
}

func TestAbortedAndMalformedMessagesGoNowhere(t *testing.T) {
	f := start(t)
	p := f.peer(wireOpen, 100)
	p.attachSender(0, toQueue)
	p.transfer(first(0, true), text("aborted")[:6])
	p.transfer(wire.Transfer{Aborted: true}, "")
	p.transfer(first(1, false), text("cut short")[:6])
	p.expectRejection("amqp:decode-error")
	batch := first(2, false)
	batch.MessageFormat = 0x80013700
	p.transfer(batch, text("batch"))
	p.expectRejection("amqp:not-implemented")
	p.transfer(first(3, true), text("whole")[:6])
	p.transfer(wire.Transfer{}, text("whole")[6:])
	p.expectAccepted(3)
	p.transfer(wire.Transfer{DeliveryID: wire.Some(4), Settled: true}, "not a section")
	p.expectCondition(get[*wire.Detach](p).Error, "amqp:decode-error")
	f.user().expectQueue("q", "whole")
}

// control sends a command to the coordinator on handle 9, and returns the answer.
func (p *peer) control(id uint32, command string) wire.State {
	p.Helper()
	p.transfer(wire.Transfer{Handle: 9, DeliveryID: wire.Some(id)}, "\x00\x53\x77"+command)
	return get[*wire.Disposition](p).State
}

const declare = "\x00\x53\x31\x45"

func discharge(id []byte, fail byte) string {
	return string(append(append([]byte{0, 0x53, 0x32, 0xC0, byte(len(id) + 5), 2, 0xA0, byte(len(id))}, id...), 0x56, fail))
}

func TestTransactionsWithDeliveriesThatTheClientLeavesUnsettled(t *testing.T) {
	f := start(t)
	f.user().send("in", "job")
	p := f.peer(wireOpen, 100)
	p.attachSender(9, wire.Terminus{Coordinator: true})
	p.attachReceiver(1, "in")
	p.put(credit(1, 0, 5))
	job := p.expectBody("job")
	acceptIn := func(tx []byte) {
		p.put(&wire.Disposition{Receiver: true, First: job, Last: job, State: wire.State{Outcome: wire.Accepted, Transaction: tx}})
	}
	tx := p.control(0, declare).Transaction
	acceptIn(tx)
	if got := p.control(1, discharge(tx, 1)); got.Outcome != wire.Accepted {
		t.Fatalf("the rollback was answered with %+v", got)
	}
	p.expectCondition(p.control(2, discharge(tx, 0)).Error, "amqp:transaction:unknown-id")
	p.expectQuiet(1, 100)

	tx = p.control(3, declare).Transaction
	acceptIn(tx)
	p.control(4, discharge(tx, 0)) // This is the delivery's settlement, and the answer follows it.
	p.expectAccepted(4)
	p.put(&wire.Detach{Handle: 1})
	get[*wire.Detach](p)
	f.user().expectQueue("in")
}

func TestARefusedSendRollsItsTransactionBack(t *testing.T) {
	f := start(t)
	p := f.peer(wireOpen, 100)
	p.attachSender(9, wire.Terminus{Coordinator: true})
	p.attachSender(0, toQueue)
	tx := wire.State{Transaction: p.control(0, declare).Transaction}
	p.transfer(wire.Transfer{DeliveryID: wire.Some(1), State: tx}, text("good"))
	p.expectAccepted(1)
	p.transfer(wire.Transfer{DeliveryID: wire.Some(2), State: tx}, "bad")
	p.expectRejection("amqp:decode-error")
	p.expectCondition(p.control(3, discharge(tx.Transaction, 0)).Error, "amqp:transaction:rollback")
	f.user().expectQueue("q")
}

func TestProtocolErrorsCloseWithTheirCondition(t *testing.T) {
	f := start(t)
	encoded := func(channel uint16, body wire.Performative) string {
		return string(new(wire.Encoder).Append(nil, channel, body))
	}
	for condition, frame := range map[string]string{
		"amqp:connection:framing-error":  "\x7f\xff\xff\xff\x02\x00\x00\x00",
		"amqp:decode-error":              "\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x14\x45",
		"amqp:session:unattached-handle": encoded(0, &wire.Detach{Handle: 3}),
		"amqp:not-allowed":               encoded(7, new(wire.End)),
	} {
		p := f.peer(wireOpen, 1)
		p.write([]byte(frame))
		p.expectCondition(get[*wire.Close](p).Error, condition)
		p.expectHangUp()
	}
}

func TestStrangersAreToldWhatIsSpoken(t *testing.T) {
	f := start(t)
	f.must(f.socket().socket.Close())
	for sent, warning := range map[string]string{
		"AMQP\x00\x00\x09\x01": "speaks AMQP 0-9-1", "AMQP\x00\x02\x00\x00": "does not speak AMQP 1.0",
		wire.Greeting: "allowNonSaslConnections", "STOMP\npasscode:secret\n\n\x00": "speaks STOMP",
	} {
		p := f.socket()
		p.write([]byte(sent))
		p.expectGreeting(wire.SASLGreeting)
		p.expectHangUp()
		f.awaitWarning(warning)
	}
	if f.logged("EOF") || f.logged("secret") {
		t.Error("a probe or a password was logged")
	}
}

func TestSkippingSASLIsNoWayPastALogin(t *testing.T) {
	for _, admitted := range []bool{true, false} {
		p := start(t, func(s setup) {
			if s.AMQP.AllowNonSASL = true; !admitted {
				guarded(s)
			}
		}).socket()
		p.greet(wire.Greeting)
		p.put(&wireOpen, new(wire.Begin))
		if get[*wire.Open](p); admitted {
			get[*wire.Begin](p)
		} else {
			p.expectCondition(get[*wire.Close](p).Error, "amqp:unauthorized-access")
		}
	}
}

func TestPlainMayWaitForAChallenge(t *testing.T) {
	p := start(t, guarded).socket()
	p.greet(wire.SASLGreeting)
	get[*wire.SASLMechanisms](p)
	p.put(&wire.SASLInit{Mechanism: "PLAIN"})
	get[*wire.SASLChallenge](p)
	p.put(&wire.SASLResponse{Response: []byte("\x00amy\x00yma")})
	if code := get[*wire.SASLOutcome](p).Code; code != wire.SASLAdmitted {
		t.Errorf("the outcome is %d", code)
	}
}

func TestAContainerIDIsExclusiveUnlessItMayBeStolen(t *testing.T) {
	for _, steal := range []bool{false, true} {
		f := start(t, func(s setup) { s.AMQP.AllowLinkStealing = steal })
		holder := f.peer(wire.Open{ContainerID: "one"}, 1)
		conn, err := f.dial(client.ConnOptions{ContainerID: "one"})
		if f.must(err); steal {
			holder.expectHangUp()
		} else {
			<-conn.Done()
			f.refused(conn.Err(), client.ErrCondInvalidField)
		}
	}
}

func TestSilenceEndsAConnection(t *testing.T) {
	f := start(t, func(s setup) { s.AMQP.ConnectTimeout = time.Millisecond })
	f.socket()
	f.awaitWarning("did not log in in time")

	f = start(t, func(s setup) { s.AMQP.IdleTimeout = 300 * time.Millisecond })
	p := f.socket()
	p.write([]byte(wire.SASLGreeting))
	p.put(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	p.write([]byte(wire.Greeting))
	p.put(&wireOpen)
	f.awaitWarning("silent for too long")
}

func TestTheBrokerShowsThatItIsAlive(t *testing.T) {
	p := start(t).socket()
	p.write([]byte(wire.SASLGreeting))
	p.put(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	p.write([]byte(wire.Greeting))
	p.put(&wire.Open{IdleTimeoutMillis: 50})
	for !strings.Contains(string(p.buffered), "\x00\x00\x00\x08\x02\x00\x00\x00") {
		p.must(p.fill(len(p.buffered) + 1))
	}
}

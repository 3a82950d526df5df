package amqp_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
)

func TestADynamicNodeIsSaidToEndWithItsLink(t *testing.T) {
	f := start(t)
	for _, attach := range []wire.Attach{
		{Name: "r", Receiver: true, Source: &wire.Terminus{Dynamic: true}},
		{Name: "s", Target: &wire.Terminus{Dynamic: true}},
	} {
		p := f.peer(wireOpen, 100)
		p.put(&attach)
		f.must(p.fill(len(wire.Greeting)))
		size, err := wire.FrameBytes(p.buffered, 1<<20)
		f.must(err)
		if answer := p.take(size); !bytes.Contains(answer, []byte("lifetime-policy\x00\x53\x2b")) || !bytes.Contains(answer, []byte("temporary-queue")) {
			t.Errorf("the attach is %q", answer)
		}
	}
}

func TestASenderThatAsksIsOfferedDelayedDelivery(t *testing.T) {
	p := start(t).peer(wireOpen, 100)
	p.put(&wire.Attach{Name: "s", Target: &toQueue, Desired: []string{"OTHER", "DELAYED_DELIVERY"}})
	if offered := get[*wire.Attach](p).Offered; !slices.Equal(offered, []string{"DELAYED_DELIVERY"}) {
		t.Errorf("the link offers %q", offered)
	}
}

func TestASubscriptionThatIsLookedUpShowsItsFiltersUnderTheirNames(t *testing.T) {
	p := start(t).peer(wireOpen, 100)
	p.put(&wire.Attach{Name: "d", Receiver: true, Source: &wire.Terminus{
		Address: "topic://t", Durable: 2, Filters: wire.Filters{SelectorKey: "s", Selector: "a = 1", NoLocalKey: "n"},
	}}, &wire.Detach{})
	get[*wire.Attach](p)
	get[*wire.Detach](p)
	p.put(&wire.Attach{Name: "d", Receiver: true})
	want := wire.Filters{SelectorKey: "apache.org:selector-filter:string", Selector: "a = 1", NoLocalKey: "apache.org:no-local-filter:list"}
	if got := get[*wire.Attach](p).Source.Filters; got != want {
		t.Errorf("the filters are %+v", got)
	}
}

func TestAMessageBeyondAReceiversMaxMessageSizeEndsItsLinkAndStays(t *testing.T) {
	f := start(t)
	large := strings.Repeat("x", 1000)
	for _, settles := range []uint8{wire.SettleNever, wire.SettleAlways} {
		f.user().send("q", "small", large, "behind")
		p := f.peer(wireOpen, 100)
		p.put(&wire.Attach{Name: "r", Receiver: true, SenderSettles: settles, Source: &toQueue, MaxMessageSize: 500})
		get[*wire.Attach](p)
		p.put(credit(0, 0, 10))
		id := p.expectBody("small")
		p.expectCondition(get[*wire.Detach](p).Error, "amqp:link:message-size-exceeded")
		p.put(&wire.Disposition{Receiver: true, First: id, Last: id, Settled: true, State: wire.State{Outcome: wire.Accepted}}, &wire.Detach{Closed: true})
		p.expectQuiet(1, 100)
		f.user().expectQueue("q", large, "behind")
	}
}

func TestOptionsAfterAnAddressSetUpItsConsumer(t *testing.T) {
	f := start(t)
	u := f.user()
	u.receiver("q", client.ReceiverOptions{Credit: 10})
	exclusive := u.receiver("q?consumer.exclusive=true&consumer.prefetchSize=1&other=x", client.ReceiverOptions{Credit: 10})
	u.send("queue://q?consumer.exclusive=true", "a", "b")
	u.post("", &client.Message{Value: "c", Properties: &client.MessageProperties{To: new("q?a=b")}})
	f.accept(exclusive, "a", "b", "c")
	for _, options := range []string{"consumer.exclusiv=true", "consumer.priority=high", "%"} {
		_, err := u.NewReceiver(f.ctx, "q?"+options, nil)
		f.refused(err, client.ErrCondInvalidField)
	}
}

func TestDeliveryAnnotationsEndAtTheBroker(t *testing.T) {
	f := start(t)
	u := f.user()
	receiver := u.receiver("q", client.ReceiverOptions{})
	for _, header := range []*client.MessageHeader{nil, {Durable: true, Priority: 7}} {
		u.post("q", &client.Message{
			Header: header, Value: "a", DeliveryAnnotations: client.Annotations{"hop": "x"}, Annotations: client.Annotations{"kept": "y"},
		})
		for range 2 {
			m := f.next(receiver, "a")
			if len(m.DeliveryAnnotations) > 0 || m.Annotations["kept"] != "y" || header != nil && m.Header.Priority != 7 {
				t.Errorf("got %+v", m)
			}
			if m.Header != nil && m.Header.DeliveryCount > 0 {
				f.must(receiver.AcceptMessage(f.ctx, m))
			} else {
				f.must(receiver.ModifyMessage(f.ctx, m, &client.ModifyMessageOptions{DeliveryFailed: true}))
			}
		}
	}
}

func TestAnAdvisoryNamesTheClassOfItsSubject(t *testing.T) {
	f := start(t)
	u := f.user()
	watcher := u.receiver("topic://ActiveMQ.Advisory.Consumer.Queue.q", client.ReceiverOptions{Credit: 10})
	f.must(u.receiver("q", client.ReceiverOptions{}).Close(f.ctx))
	for _, want := range []string{"ConsumerInfo", "RemoveInfo"} {
		m, err := watcher.Receive(f.ctx, nil)
		f.must(err)
		if got := m.ApplicationProperties["ActiveMqDataStructureType"]; got != want {
			t.Errorf("got %v, not %s", got, want)
		}
	}
}

func TestARefusedClientGetsTimeToReadTheOutcomeAndNothingElse(t *testing.T) {
	t.Parallel()
	p := start(t, guarded).socket()
	p.greet(wire.SASLGreeting)
	began := time.Now()
	p.put(&wire.SASLInit{Mechanism: "PLAIN", Response: []byte("\x00amy\x00wrong")})
	get[*wire.SASLMechanisms](p)
	if code := get[*wire.SASLOutcome](p).Code; code != wire.SASLRefused {
		t.Errorf("the outcome is %d", code)
	}
	p.write([]byte(wire.Greeting))
	p.put(&wireOpen)
	p.expectHangUp()
	// Load can only make it longer.
	if waited := time.Since(began); waited < time.Second {
		t.Errorf("the broker hung up after %s", waited)
	}
}

package amqp_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const deadLetters = "ActiveMQ.DLQ"

func TestEverySectionSurvivesARestartUntouched(t *testing.T) {
	f := start(t, func(s setup) {
		s.Store = server.Store{Journal: filepath.Join(t.TempDir(), "journal"), SegmentBytes: 8 << 20, NoSync: true}
	})
	sent := &client.Message{
		Header:      &client.MessageHeader{Durable: true, Priority: 200, TTL: time.Hour},
		Annotations: client.Annotations{"x-opt-note": "kept"},
		Properties: &client.MessageProperties{
			MessageID: client.UUID{1, 2, 3}, CorrelationID: uint64(7), To: new("elsewhere"), ReplyTo: new("amqp://host/q?x"),
			Subject: new("subject"), ContentType: new("image/png"), GroupID: new("group"), UserID: []byte{0xFF},
		},
		ApplicationProperties: map[string]any{"small": uint8(200), "time": time.UnixMilli(5), "list": []int32{1, 2}},
		Data:                  [][]byte{{1, 2}, {3}},
		Footer:                client.Annotations{"x-opt-sum": int64(6)},
	}
	f.user().post("q", sent)
	f.must(f.server.Close())
	f.launch()
	got := f.next(f.user().receiver("q", client.ReceiverOptions{}), nil)
	if diff := cmp.Diff(sent, got, cmpopts.IgnoreUnexported(client.Message{}), cmpopts.IgnoreFields(client.Message{}, "DeliveryTag")); diff != "" {
		t.Error(diff)
	}
}

func TestLargeMessagesCrossManyFrames(t *testing.T) {
	u := start(t).connect(client.ConnOptions{MaxFrameSize: 4096})
	body := strings.Repeat("0123456789", 100_000)
	u.send("q", body, "small", body)
	u.expectQueue("q", body, "small", body)
}

func TestAnOversizedMessageIsRejectedAndTheLinkGoesOn(t *testing.T) {
	f := start(t, func(s setup) { s.AMQP.MaxFrameSize = 100 })
	p := f.peer(wireOpen, 10)
	p.attachSender(0, toQueue)
	p.transfer(first(0, true), text(strings.Repeat("x", 200))[:90])
	p.transfer(first(0, false), text(strings.Repeat("x", 200))[90:])
	p.expectRejection("amqp:link:message-size-exceeded")
	p.transfer(first(1, false), text("fits"))
	p.expectAccepted(1)
	f.user().expectQueue("q", "fits")
}

func TestOutcomes(t *testing.T) {
	u := start(t).user()
	u.send("q", "again", "rejected", "undeliverable")
	r := u.receiver("q", client.ReceiverOptions{Credit: -1})
	next := func(body string, count uint32) *client.Message {
		u.must(r.IssueCredit(1))
		m := u.next(r, body)
		if m.Header.DeliveryCount != count {
			t.Errorf("%s has the delivery count %d, not %d", body, m.Header.DeliveryCount, count)
		}
		return m
	}
	u.must(r.ReleaseMessage(u.ctx, next("again", 0)))
	u.must(r.ModifyMessage(u.ctx, next("again", 0), &client.ModifyMessageOptions{DeliveryFailed: true}))
	u.must(r.ModifyMessage(u.ctx, next("again", 1), nil))
	u.must(r.AcceptMessage(u.ctx, next("again", 1)))
	u.must(r.RejectMessage(u.ctx, next("rejected", 0), &client.Error{Condition: "app:bad", Description: "no good"}))
	u.must(r.ModifyMessage(u.ctx, next("undeliverable", 0), &client.ModifyMessageOptions{UndeliverableHere: true}))
	u.must(r.Close(u.ctx))
	u.expectQueue("q")

	dead := u.receiver(deadLetters, client.ReceiverOptions{Credit: 2})
	letter := u.next(dead, "rejected")
	if cause := fmt.Sprint(letter.ApplicationProperties["dlqDeliveryFailureCause"]); !strings.Contains(cause, "app:bad: no good") {
		t.Errorf("the cause is %q", cause)
	}
	if *letter.Properties.To != "queue://"+deadLetters {
		t.Errorf("the dead letter is addressed to %s", *letter.Properties.To)
	}
	u.next(dead, "undeliverable")
}

func TestRedeliveryIsCapped(t *testing.T) {
	f := start(t, func(s setup) { s.AMQP.MaxRedeliveries = 2 })
	u := f.user()
	u.send("failing", "poison")
	r := u.receiver("failing", client.ReceiverOptions{})
	for range 3 {
		u.must(r.ModifyMessage(u.ctx, u.next(r, "poison"), &client.ModifyMessageOptions{DeliveryFailed: true}))
	}
	dead := u.receiver(deadLetters, client.ReceiverOptions{})
	u.accept(dead, "poison")

	u.send("crashing", "fatal")
	for range 3 {
		p := f.peer(wireOpen, 10)
		p.attachReceiver(0, "crashing")
		p.put(credit(0, 0, 1))
		p.expectBody("fatal")
		f.must(p.socket.Close())
	}
	u.accept(dead, "fatal")
}

func TestSettlementModes(t *testing.T) {
	u := start(t).user()
	sender, err := u.NewSender(u.ctx, "q", &client.SenderOptions{SettlementMode: client.SenderSettleModeSettled.Ptr()})
	u.must(err)
	const count = 2500 // beyond the first credit
	for i := range count + 1 {
		u.must(sender.Send(u.ctx, &client.Message{Value: int64(i)}, nil))
	}
	presettled := u.receiver("q", client.ReceiverOptions{Credit: -1, RequestedSenderSettleMode: client.SenderSettleModeSettled.Ptr()})
	u.must(presettled.IssueCredit(count))
	for i := range count {
		u.next(presettled, int64(i))
	}
	u.must(presettled.Close(u.ctx))
	second := u.receiver("q", client.ReceiverOptions{SettlementMode: client.ReceiverSettleModeSecond.Ptr()})
	u.must(second.AcceptMessage(u.ctx, u.next(second, int64(count))))
	u.must(second.Close(u.ctx))
	u.expectQueue("q")
}

func TestAddressesAndCapabilitiesChooseTheKind(t *testing.T) {
	u := start(t).user()
	byPrefix := u.receiver("topic://x", client.ReceiverOptions{})
	byCapability := u.receiver("x", client.ReceiverOptions{SourceCapabilities: []string{"topic"}})
	u.send("topic://x", "to all")
	u.send("x", "to one")
	u.must(byPrefix.ReleaseMessage(u.ctx, u.next(byPrefix, "to all")))
	u.accept(byPrefix, "to all")
	u.accept(byCapability, "to all")
	u.expectQueue("queue://x", "to one")
	_, err := u.NewSender(u.ctx, "queue://?option=1", nil)
	u.refused(err, client.ErrCondInvalidField)
}

func TestAVirtualTopicsQueueShowsItsOwnName(t *testing.T) {
	u := start(t).user()
	r := u.receiver("Consumer.A.VirtualTopic.X", client.ReceiverOptions{})
	u.send("topic://VirtualTopic.X", "copy")
	if to := *u.next(r, "copy").Properties.To; to != "queue://Consumer.A.VirtualTopic.X" {
		t.Errorf("the copy is addressed to %s", to)
	}
}

func TestSelectorsAndBrowsing(t *testing.T) {
	u := start(t).user()
	for _, size := range []uint16{1, 40_000} {
		m := durable(fmt.Sprint(size))
		m.ApplicationProperties, m.Properties = map[string]any{"size": size}, &client.MessageProperties{Subject: new("box")}
		u.post("q", m)
	}
	selecting := func(selector string) *client.ReceiverOptions {
		return &client.ReceiverOptions{Filters: []client.LinkFilter{client.NewSelectorFilter(selector)}}
	}
	_, err := u.NewReceiver(u.ctx, "q", selecting("size >"))
	u.refused(err, client.ErrCondInvalidField)
	r := u.receiver("q", *selecting("size > 2 AND JMSType = 'box'"))
	u.accept(r, "40000")
	u.must(r.Close(u.ctx)) // Its answer shows that the broker has had the outcome. Until then a browser sees the message.

	p := u.peer(wireOpen, 10)
	p.attachBrowser("q")
	p.put(credit(0, 0, 5))
	p.expectBody("1")
	p.expectDrain(1, 4, 5)
	u.expectQueue("q", "1")
}

func TestADurableSubscriptionEndsOnlyWhenItsLinkIsClosed(t *testing.T) {
	f := start(t)
	subscription := client.ReceiverOptions{Name: "sub", SourceDurability: client.DurabilityUnsettledState}
	owner, sender := f.connect(client.ConnOptions{ContainerID: "owner"}), f.user()
	owner.receiver("topic://t", subscription)
	f.must(owner.conn.Close())
	sender.send("topic://t", "kept")

	// This client does not wait for the answer to its close, so the broker may not have read that yet.
	testkit.Await(t, "the container id is free", func() bool {
		conn, err := f.dial(client.ConnOptions{ContainerID: "owner"})
		if err == nil {
			owner.Session, err = conn.NewSession(f.ctx, nil)
		}
		return err == nil
	})
	r := owner.receiver("topic://t", subscription)
	f.accept(r, "kept")
	f.must(r.Close(f.ctx))
	sender.send("topic://t", "missed")
	r = owner.receiver("topic://t", subscription)
	sender.send("topic://t", "new")
	f.accept(r, "new")
}

func TestADynamicQueueLastsAsLongAsItsLink(t *testing.T) {
	f := start(t)
	replies, relay := f.user().receiver("", client.ReceiverOptions{DynamicAddress: true}), f.user().sender("")
	m := durable("reply")
	f.refused(relay.Send(f.ctx, m, nil), client.ErrCondInvalidField)
	m.Properties = &client.MessageProperties{To: new(replies.Address())}
	f.must(relay.Send(f.ctx, m, nil))
	f.accept(replies, "reply")
	f.must(replies.Close(f.ctx))
	f.refused(relay.Send(f.ctx, m, nil), client.ErrCondNotFound)
}

func TestAnnotationsScheduleAMessage(t *testing.T) {
	u := start(t).user()
	never, thrice := durable("tomorrow"), durable("thrice")
	never.Annotations = client.Annotations{"x-opt-delivery-time": time.Now().Add(24 * time.Hour)}
	thrice.Annotations = client.Annotations{"x-opt-delivery-delay": 1, "x-opt-delivery-period": 1, "x-opt-delivery-repeat": 2}
	u.post("q", never, thrice)
	r := u.receiver("q", client.ReceiverOptions{})
	u.accept(r, "thrice", "thrice")
	if last := u.next(r, "thrice"); len(last.ApplicationProperties) != 1 || last.ApplicationProperties["scheduledJobId"] == nil {
		t.Errorf("the properties are %v", last.ApplicationProperties)
	}
	u.must(r.Close(u.ctx))
	u.expectQueue("q", "thrice")
}

// guard lets in one user, and keeps everybody from the queue "secret".
type guard struct{}

func (guard) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.User != "amy" || credentials.Password != "yma" {
		return nil, errors.New("the password is wrong")
	}
	return &security.Principal{Name: credentials.User}, nil
}

func (guard) Allows(_ *security.Principal, _ security.Right, name destination.Name) bool {
	return name.Path != "secret"
}

func guarded(s setup) {
	s.Broker.Security = policy.Security{Authenticator: guard{}, Authorizer: guard{}, PopulateUserID: true}
}

func TestLoginsAndRights(t *testing.T) {
	f := start(t, guarded)
	for _, login := range []client.SASLType{client.SASLTypePlain("amy", "wrong"), client.SASLTypeAnonymous()} {
		if _, err := f.dial(client.ConnOptions{SASLType: login}); err == nil {
			t.Error("a stranger was admitted")
		}
	}
	u := f.connect(client.ConnOptions{SASLType: client.SASLTypePlain("amy", "yma")})
	_, err := u.NewSender(u.ctx, "secret", nil)
	f.refused(err, client.ErrCondUnauthorizedAccess)
	_, err = u.NewReceiver(u.ctx, "secret", nil)
	f.refused(err, client.ErrCondUnauthorizedAccess)
	forged := &client.Message{Value: "signed", Properties: &client.MessageProperties{To: new("secret"), UserID: []byte("root")}}
	f.refused(u.sender("").Send(u.ctx, forged, nil), client.ErrCondUnauthorizedAccess)
	u.post("q", forged)
	if user := string(u.next(u.receiver("q", client.ReceiverOptions{}), "signed").Properties.UserID); user != "amy" {
		t.Errorf("the message is from %s", user)
	}
}

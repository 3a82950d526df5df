package openwire_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
)

const (
	denied          = "java.lang.SecurityException"
	typeTextMessage = 28
)

// envelope returns a send from the connection "raw", as changed.
func envelope(change func(*wire.Envelope)) *wire.Envelope {
	producer := message.ClientID{Connection: "raw", Session: 1, Value: 1}
	e := &wire.Envelope{Type: typeTextMessage, Producer: producer, Header: text("q", "").Header}
	e.ID = message.ID{Producer: producer, Sequence: 1}
	change(e)
	return e
}

func TestAMalformedFrameEndsOnlyItsConnectionAndSaysWhy(t *testing.T) {
	f := start(t)
	bystander := f.logIn("bystander")
	send := func(change func(*wire.Envelope)) []byte { return f.frame(envelope(change)) }
	// patched puts other bytes in the place of a body of "body" with its length.
	patched := func(with string) []byte {
		return bytes.Replace(send(func(e *wire.Envelope) { e.Content = []byte("body") }), []byte("\x00\x00\x00\x04body"), []byte(with), 1)
	}
	deep := envelope(func(*wire.Envelope) {})
	shallow := f.frame(deep)
	for range 20 {
		deep = envelope(func(e *wire.Envelope) { e.Subject = deep })
	}
	// The encoder refuses to nest so far, so the innermost message is replaced by as many again.
	nested := bytes.Replace(f.frame(deep), shallow[wire.PrefixBytes:], f.frame(deep)[wire.PrefixBytes:], 1)
	binary.BigEndian.PutUint32(nested, uint32(len(nested)-wire.PrefixBytes))
	exception := bytes.Replace(send(func(e *wire.Envelope) { e.Subject = &wire.ProducerInfo{Base: wire.Base{CommandID: 0x58585858}} }),
		[]byte("\x06XXXX"), []byte("\x1fXXXX"), 1)

	for _, c := range []struct {
		frame []byte
		says  string
	}{
		{[]byte("\x80\x00\x00\x00"), "its length is -2147483648"},
		{[]byte("\x00\x00\x00\x00"), "its length is 0"},
		{[]byte("\x00\x00\x00\x01\x63"), "no command of type 99"},
		{patched("\x7f\xff\xff\xffbody"), "does not fit"},
		{patched("\xff\xff\xff\xffbody"), "does not fit"},
		{send(func(e *wire.Envelope) { e.Properties = []byte("\x7f\xff\xff\xff") }), "does not fit"},
		{send(func(e *wire.Envelope) { e.Properties = bytes.Repeat([]byte("\x00\x00\x00\x01\x00\x00\x0b"), 5000) }), "nested more than"},
		{nested, "nested more than"},
		{exception, "may not carry a structure of type 31"},
		{send(func(e *wire.Envelope) { e.CorrelationID = "\xff" }), "not modified UTF-8"},
		{send(func(e *wire.Envelope) { e.ReplyTo = named("") }), "is blank"},
		{send(func(e *wire.Envelope) { e.ReplyTo = named("a?%") }), "has options"},
		{send(func(e *wire.Envelope) { e.Destination = named("q,topic://") }), "is blank"},
		{f.frame(wire.Offer{}.Info()), "only once"},
		{f.frame(&wire.MessageDispatch{}), "may not send"},
		{f.frame(&wire.ConnectionInfo{Connection: info.Connection{ID: "other"}}), "a second connection"},
	} {
		s := f.logInRaw("raw")
		s.write(c.frame)
		f.refused(s.end(), c.says)
	}
	f.expectEmpty(bystander, "q")
}

func TestBeforeTheLoginOnlyTheHandshakeIsTaken(t *testing.T) {
	f := start(t)
	id := message.ClientID{Connection: "raw"}
	for _, command := range []wire.Command{
		envelope(func(*wire.Envelope) {}),
		&wire.ConsumerInfo{Consumer: info.Consumer{ID: id, Destination: named("q"), Prefetch: 1}},
		&wire.DestinationInfo{Destination: info.Destination{Name: named("q"), Removed: true}},
		&wire.TransactionInfo{Base: asking, Operation: wire.Recover},
		&wire.RemoveSubscriptionInfo{Unsubscribed: info.Unsubscribed{ClientID: "a", Subscription: "b"}},
	} {
		s := f.greet(wire.Offer{})
		s.write(f.frame(command))
		f.refused(s.end(), "before it had logged in")
	}
	s := f.greet(wire.Offer{})
	s.ask(&wire.ControlCommand{Text: "shutdown"})
	s.write(f.frame(&wire.BrokerInfo{Network: true, Duplex: true}))
	f.refused(s.end(), "no valid broker id")

	s = f.greet(wire.Offer{})
	s.write([]byte("\x00\x01\x00\x01"))
	f.refused(s.end(), "the limit is 65536")

	for first, says := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":                          "does not speak OpenWire",
		string(f.frame(&wire.KeepAliveInfo{})):            "must come first",
		string(f.frame(&wire.WireFormatInfo{Version: 0})): "version 0",
	} {
		s = f.open()
		s.write([]byte(first))
		f.must(s.end())
		f.awaitWarning(says)
	}
	_, err := f.dial(client.Options{User: "root", Password: passwordOf("somebody else")})
	f.refused(err, denied)
	f.expectEmpty(f.logIn("root"), "q")
}

func TestADeclaredSizeAllocatesNothing(t *testing.T) {
	const sockets, declared = 20, 90 << 20
	f := start(t)
	before := liveHeapBytes()
	for i := range sockets {
		// The broker answers the first frame only when it has come to the second, and has to wait for more of it.
		s := f.logInRaw(fmt.Sprint("raw", i))
		s.write(append(binary.BigEndian.AppendUint32(f.frame(&wire.FlushCommand{Base: asking}), declared), typeTextMessage))
		s.next()
	}
	if grown := liveHeapBytes() - before; grown > sockets*256<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestABodyThatInflatesTooFarMatchesNoSelectorAndHarmsNobody(t *testing.T) {
	f := start(t)
	var bomb bytes.Buffer
	writer, err := zlib.NewWriterLevel(&bomb, zlib.BestSpeed)
	f.must(err)
	const padding = 101 << 20
	_, err = writer.Write(append(append(binary.BigEndian.AppendUint32(nil, 4), "<a/>"...), make([]byte, padding)...))
	f.must(err)
	f.must(writer.Close())
	conn := f.logIn("user")
	consumer, err := conn.Subscribe(info.Consumer{Destination: named("topic://t"), Prefetch: 10, Selector: "XPATH '/a'"})
	f.must(err)
	f.logInRaw("raw").ask(envelope(func(e *wire.Envelope) {
		e.Destination, e.Content, e.Compressed = named("topic://t"), bomb.Bytes(), true
	}))
	f.must(conn.Send(text("topic://t", "<a>next</a>")))
	f.expect(consumer, "<a>next</a>")
}

func TestADeepSelectorAndAWideCompositeAreRefused(t *testing.T) {
	f := start(t)
	conn := f.logIn("user")
	_, err := conn.Subscribe(info.Consumer{Destination: named("q"), Selector: strings.Repeat("(", 30_000) + "a" + strings.Repeat(")", 30_000)})
	f.refused(err, "InvalidSelectorException")
	f.refused(conn.Send(text(strings.Repeat("q,", 2000)+"q", "")), "InvalidDestinationException")
	f.refused(conn.Send(text(strings.Repeat("q", 5000), "")), "InvalidDestinationException")
	f.expectEmpty(conn, "q")
}

func TestAnotherConnectionsIDsGiveNoPowerOverIt(t *testing.T) {
	f := start(t)
	victim, mallory := f.logIn("victim"), f.logIn("mallory")
	consumer := f.subscribe(victim, "q")
	f.must(victim.Send(text("q", "first")))
	first := f.expect(consumer, "first")
	tx, err := victim.Begin()
	f.must(err)
	f.must(tx.Send(text("moved", "committed")))
	f.must(victim.Request(new(wire.FlushCommand)))

	forged := text("q", "forged")
	forged.ID = message.ID{Producer: first.Message.ID.Producer, Sequence: 3}
	f.refused(mallory.Send(forged), denied)
	f.refused(mallory.Request(&wire.ProducerInfo{Producer: info.Producer{ID: forged.ID.Producer}}), denied)
	f.refused(mallory.Request(&wire.ConsumerInfo{Consumer: info.Consumer{ID: first.Consumer, Destination: named("q")}}), denied)
	for local := range int64(4) {
		f.refused(mallory.Request(&wire.TransactionInfo{
			Connection: victim.ID(), Transaction: info.Transaction{Connection: victim.ID(), Local: local}, Operation: wire.Rollback,
		}), "has not been started")
	}
	f.must(mallory.Acknowledge(first))
	for _, what := range []byte{wire.RemoveConsumer, wire.RemoveSession, wire.RemoveConnection} {
		f.must(mallory.Request(&wire.RemoveInfo{What: what, ID: first.Consumer}))
	}

	f.must(victim.Send(text("q", "third")))
	f.expect(consumer, "third")
	f.must(tx.Commit())
	f.expect(f.subscribe(victim, "moved"), "committed")
	f.must(consumer.Close())
	f.expect(f.subscribe(victim, "q"), "first")
}

func TestOnlyItsOwnerReadsOrDeletesATemporaryDestination(t *testing.T) {
	for _, kind := range []struct{ temporary, plain string }{{"temp-queue://", "queue://"}, {"temp-topic://", "topic://"}} {
		f := start(t)
		owner, other := f.logIn("owner"), f.logIn("other")
		name := kind.temporary + owner.ID() + ":1"
		change := func(conn *client.Conn, removed bool) error {
			return conn.Request(&wire.DestinationInfo{Destination: info.Destination{Name: named(name), Connection: owner.ID(), Removed: removed}})
		}
		f.refused(change(other, false), denied)
		f.must(change(owner, false))
		f.refused(change(other, true), denied)
		for _, names := range []string{name, kind.plain + "a," + name} {
			for _, browser := range []bool{false, true} {
				_, err := other.Subscribe(info.Consumer{Destination: named(names), Browser: browser})
				f.refused(err, "from another Connection")
			}
		}
		_, err := other.Subscribe(info.Consumer{Destination: named(kind.temporary + ">")})
		f.refused(err, "DestinationDoesNotExistException: temp-")
		consumer := f.subscribe(owner, name)
		f.must(other.Send(text(name, "reply")))
		f.expect(consumer, "reply")
		f.must(owner.Close())
		f.refused(other.Send(text(name, "late")), "DestinationDoesNotExistException: temp-")
	}
}

func TestADurableSubscriptionBelongsToItsConnectionsClientID(t *testing.T) {
	f := start(t)
	victim, mallory := f.logIn("victim"), f.logIn("mallory")
	durable := info.Consumer{Destination: named("topic://t"), ClientID: "victim", Subscription: "s", Prefetch: 10}
	consumer, err := victim.Subscribe(durable)
	f.must(err)
	f.must(consumer.Close())
	f.must(victim.Send(text("topic://t", "kept")))

	claim := info.Unsubscribed{Connection: victim.ID(), ClientID: "victim", Subscription: "s"}
	f.refused(mallory.Request(&wire.RemoveSubscriptionInfo{Unsubscribed: claim}), "InvalidDestinationException")
	own, err := mallory.Subscribe(durable)
	f.must(err)
	f.must(victim.Send(text("topic://t", "later")))
	f.expect(own, "later")

	consumer, err = victim.Subscribe(durable)
	f.must(err)
	f.expect(consumer, "kept")
}

func TestOnlyTheSameUserTakesAConnectionOver(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) { c.OpenWire.AllowLinkStealing = true })
	victim := f.logIn("victim")
	for _, claim := range []client.Options{{User: "mallory", ConnectionID: victim.ID()}, {User: "mallory", ClientID: "victim"}} {
		_, err := f.dial(claim)
		f.refused(err, "InvalidClientIDException")
	}
	_, err := f.dial(client.Options{User: "victim", Password: "guess", ConnectionID: victim.ID()})
	f.refused(err, denied)
	f.expectEmpty(victim, "q")

	_, err = f.dial(client.Options{User: "victim", ConnectionID: victim.ID(), ClientID: "victim"})
	if f.must(err); victim.Request(new(wire.FlushCommand)) == nil {
		t.Error("the old connection lives on")
	}
}

func TestAdvisoriesHoldNoPasswordAndComeOnlyFromTheBroker(t *testing.T) {
	const topic = "topic://ActiveMQ.Advisory.Connection"
	f := start(t)
	conn := f.logIn("replayed")
	consumer := f.subscribe(conn, topic)
	f.refused(conn.Send(text(topic, "forged")), denied)
	f.refused(conn.Send(text("q,"+topic, "forged")), denied)
	f.refused(conn.Request(&wire.ProducerInfo{Producer: info.Producer{
		ID: message.ClientID{Connection: conn.ID(), Value: 9}, Destination: named(topic),
	}}), denied)
	f.must(conn.Send(text("topic://ActiveMQ.*.Connection", "to a pattern")))
	f.logIn("announced")
	for _, user := range []string{"replayed", "announced"} {
		if sent := string(f.expect(consumer, "").Message.Wire); !strings.Contains(sent, user) || strings.Contains(sent, passwordOf("")) {
			t.Errorf("the advisory about %s is %q", user, sent)
		}
	}
	f.expectEmpty(conn, "q")
}

func TestEveryMemberOfACompositeNeedsItsRight(t *testing.T) {
	f := start(t)
	root, user := f.logIn("root"), f.logIn("user")
	f.must(root.Send(text("secret", "kept")))
	for _, names := range []string{"open,secret", "open, queue://secret", "open,temp-queue://" + user.ID() + ":secret"} {
		f.refused(user.Send(text(names, "sent")), denied)
		_, err := user.Subscribe(info.Consumer{Destination: named(names)})
		f.refused(err, denied)
	}
	f.refused(user.Request(&wire.DestinationInfo{Destination: info.Destination{Name: named("none,secret"), Removed: true}}), denied)
	f.refused(user.Request(&wire.DestinationInfo{Destination: info.Destination{Name: named("open,new.secret")}}), denied)

	tx, err := user.Begin()
	f.must(err)
	f.must(tx.Send(text("open", "half of a transaction")))
	f.must(tx.Send(text("secret", "the other half")))
	f.refused(tx.Commit(), denied)

	f.expectEmpty(root, "open")
	consumer := f.subscribe(root, "secret")
	f.must(root.Send(text("secret", "next")))
	f.expect(consumer, "kept")
	f.expect(consumer, "next")
}

func TestAWildcardReadsOnlyWhatItsUserMayNowAndLater(t *testing.T) {
	f := start(t)
	root, user := f.logIn("root"), f.logIn("user")
	for _, kind := range []string{"queue://", "topic://"} {
		f.must(root.Send(text(kind+"a.secret.old", "secret")))
		consumer := f.subscribe(user, kind+"a.>")
		for _, name := range []string{"a.secret.old", "a.secret.new", "a.open"} {
			f.must(root.Send(text(kind+name, name)))
		}
		f.must(user.Acknowledge(f.expect(consumer, "a.open")))
		f.must(consumer.Close())
	}
	browser, err := user.Subscribe(info.Consumer{Destination: named("a.>"), Browser: true, Prefetch: 10})
	f.must(err)
	if d, err := browser.Receive(f.ctx); d != nil || err != nil {
		t.Errorf("the browser saw %+v: %v", d, err)
	}
}

package xmpp_test

import (
	"encoding/base64"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func TestOccupantsSeeEachOtherAndOneEcho(t *testing.T) {
	f := start(t)
	ada := f.login("ada").join(prices, "Ada")
	bob := f.login("bob")
	for _, taken := range []string{"Ada", "broker"} {
		bob.say("<presence to='"+prices+"/"+taken+"'/>").expect("type='error'", "<conflict")
	}
	bob.join("prices@elsewhere", "Bob", "Ada")
	ada.expect("from='" + prices + "/Bob'")

	ada.say(chat(prices, "hello")).expect("id='m' from='"+prices+"/Ada'", "hello")
	ada.expectQuiet()
	bob.expect("id='m' from='prices@elsewhere/Ada'", "hello", "ada@localhost/desk")
	bob.answerPing()
	bob.say("<presence to='prices@elsewhere/Bob'><show>away</show></presence>").expect("110", "away")
	ada.expect("/Bob", "away")

	// A second session shares the nickname, and must not take the first one's messages for its own.
	again := f.login("ada").join(prices, "Ada", "Bob")
	bob.expect("/Ada")
	ada.say(chat(prices, "twice")).expect("twice")
	again.expect("/broker", "twice")
	again.answerPing()
	ada.say("<presence type='unavailable' to='"+prices+"/Ada'/>").expect("unavailable", "110")
	f.Must(bob.socket.Close())
	again.expect("unavailable", "/Bob")
	ada.expectQuiet()
}

func TestOnlyTheAnswerToAPingAcknowledges(t *testing.T) {
	f := start(t)
	f.Send("orders", "one")
	c := f.login("ada").join(orders, "worker")
	c.expect("/broker", ">one<", "!redelivered")
	c.say("<iq type='error' id='" + c.expect("<ping").Attribute("id") + "'/>")
	f.awaitSize("orders", 0)

	f.Send("orders", "two")
	c.expect(">two<")
	c.expect("<ping")
	c.say("<iq type='result' id='read-1'/><iq type='result' id='read-3'/><iq type='result' id='2'/>").expectQuiet()
	f.Must(c.socket.Close())

	c = f.login("bob").join(orders, "worker")
	c.expect(">two<", "redelivered")
	late := c.expect("<ping").Attribute("id")
	c.say("<presence type='unavailable' to='" + orders + "'/><iq type='result' id='" + late + "'/>").expect("unavailable")
	c.join(orders, "worker").expect(">two<")
	c.answerPing()
	f.awaitSize("orders", 0)
}

func TestThePrefetchHoldsMessagesBack(t *testing.T) {
	f := start(t, func(o *server.Options) { o.Broker.DefaultPolicy.Prefetch.Queue = 2 })
	f.Send("orders", "1", "2", "3")
	c := f.login("ada").join(orders, "worker")
	c.receive()
	c.receive()
	last := c.expect("<ping").Attribute("id")
	c.expectQuiet()
	c.say("<iq type='result' id='" + last + "'/>").expect(">3<")
}

func TestABacklogLargerThanTheOutboxArrivesInOrder(t *testing.T) {
	const count = 20
	f, padding := start(t), strings.Repeat("x", 100<<10)
	c := f.login("ada")
	for i := range count {
		c.say(chat(orders, padding, "<thread>"+strconv.Itoa(i)+"</thread>"))
	}
	c.say("</stream:stream>").expectEnd("")
	if size := f.broker.Inspect.Figures(destination.Parse("orders", destination.Queue)).Size; size != count {
		t.Fatalf("the stream ended with %d messages stored", size)
	}
	c = f.login("bob").join(orders, "worker")
	for i := range count {
		if got := c.receive().ChildText("jabber:client", "thread"); got != strconv.Itoa(i) {
			t.Fatalf("%s came in the place of %d", got, i)
		}
	}
}

func TestAtALimitTheReceiptWaitsOrAnErrorComes(t *testing.T) {
	for _, fail := range []bool{false, true} {
		f := launch(t, func(o *server.Options) {
			o.Broker.DefaultPolicy.MemoryBytes, o.Broker.DefaultPolicy.InMemory = 1, policy.Cursors{Queue: true}
			o.Broker.Limits.WhenFull.Fail = fail
		})
		c := f.login("ada")
		c.say(chat(orders, "fits", receipt)).expect("<received", "id='m'")
		if c.say(chat(orders, "waits", receipt)); fail {
			c.expect("id='m'", "type='wait'", "<resource-constraint")
			continue
		}
		c.expectQuiet()
		f.STOMP().Do("SUBSCRIBE", "", "destination:/queue/orders", "id:1")
		c.expect("<received")
	}
}

func TestHeadersCrossToSTOMPAndBack(t *testing.T) {
	f := start(t)
	c, s := f.login("ada"), f.STOMP()
	s.Do("SUBSCRIBE", "", "destination:/queue/Orders.EU", "id:1")
	c.say("<message to='^orders.^e^u@queue.localhost' id='7' type='chat' xml:lang='fr' from='root@localhost'><subject>s</subject><body>a&lt;b</body>" +
		"<thread>t</thread>" + headers("priority:7", "colour:red", "reply-to:"+prices, "JMSXUserID:root", "XMPPNick:root", "JMSXGroupID:g") + "</message>")
	got := s.Expect("a<b", "persistent:true", "priority:7", "colour:red", "reply-to:/topic/prices", "correlation-id:t", "type:chat",
		"XMPPFrom:ada@localhost/desk", "XMPPID:7", "XMPPLang:fr", "XMPPSubject:s", "JMSXGroupID:g")
	if got.Get("JMSXUserID")+got.Get("XMPPNick") != "" {
		t.Errorf("a sender set what is the broker's: %q", got.Headers)
	}
	c.say(chat("Orders.EU@queue.localhost", "/wE=", headers("content-transfer-encoding:base64")))
	s.Expect("\xff\x01", "content-length:2")

	c.join(`rpc.\3e@localhost`, "server")
	s.Do("SUBSCRIBE", "", "destination:/temp-queue/answers", "id:2")
	s.Do("SEND", "ask", "destination:/topic/rpc.Sum", "reply-to:/temp-queue/answers", "correlation-id:9", "a'<:b&", "body-type:forged")
	request := c.expect("<thread>9<", "'destination'>rpc.^sum@topic.localhost<", "'persistent'>false", "'a&#39;&lt;'>b&amp;<", "!forged")
	for _, h := range request.Child(spaceSHIM, "headers").Children {
		if h.Attribute("name") == "reply-to" {
			c.say(chat(strings.ToLower(h.Text), "answer"))
		}
	}
	s.Expect("answer", "subscription:2")
}

func TestEveryBodyArrivesWhole(t *testing.T) {
	f := start(t)
	c, sender := f.login("ada").join(orders, "worker"), f.Connect("")
	text := func(s string) message.Body { return message.Body{Kind: message.TextBody, Bytes: []byte(s)} }
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for _, test := range []struct {
		body         message.Body
		want, header string
	}{
		{text(" <é😀>]]>\r\n\t"), " <é😀>]]>\r\n\t", "!base64"},
		{text("a\x00b"), encoded("a\x00b"), ">base64<"},
		{text("\uFFFF"), encoded("\uFFFF"), ">base64<"},
		{message.Body{Kind: message.BytesBody, Bytes: []byte("abc")}, encoded("abc"), ">bytes<"},
		{message.Body{Kind: message.MapBody, Map: message.Map{{Name: "a", Value: int32(1)}}}, `{"a": 1}`, ">map<"},
		{message.Body{}, "", ">none<"},
	} {
		f.Must(sender.Send(message.Content{Header: message.Header{Destination: destination.Parse("orders", destination.Queue)}, Body: test.body}))
		if got := c.expect(test.header).ChildText("jabber:client", "body"); got != test.want {
			t.Errorf("got %q, and not %q", got, test.want)
		}
		c.answerPing()
	}
}

// damaged is a format that cannot decode its bodies.
type damaged struct{ message.Format }

func (damaged) Body(*message.Message) (message.Body, error) {
	return message.Body{}, io.ErrUnexpectedEOF
}

// mute is a peer that the broker has nothing to tell.
type mute struct{ broker.Peer }

func (mute) Done() <-chan struct{} { return nil }

func TestABodyThatCannotBeDecodedIsDeadLettered(t *testing.T) {
	f := start(t)
	c := f.login("ada").join(orders, "worker")
	m, err := f.broker.Format().Compose(message.Content{Header: message.Header{
		ID: message.ID{Producer: message.ClientID{Connection: "ID:test"}, Sequence: 1}, Destination: destination.Parse("orders", destination.Queue),
	}})
	f.Must(err)
	m.Format = damaged{m.Format}
	queue.InTurn(func(turn *queue.Turn) {
		sender, err := f.broker.Connect(turn, broker.Login{Connection: info.Connection{ID: "ID:test", ClientID: "test"}}, mute{})
		f.Must(err)
		sender.Send(turn, m, broker.SendOptions{}, func(*queue.Turn, error) {})
		sender.Close(turn, queue.Delivered{})
	})
	c.answerPing()
	f.awaitSize("ActiveMQ.DLQ", 1)
}

func TestRefusalsLeaveTheStreamOpen(t *testing.T) {
	c := start(t, guarded).login("ada")
	for stanza, condition := range map[string]string{
		chat("secret@localhost", "x"):                                     "forbidden",
		"<presence to='secret@queue.localhost/ada'/>":                     "forbidden",
		"<presence to='" + prices + "'/>":                                 "jid-malformed",
		chat("localhost", "x"):                                            "jid-malformed",
		chat(`\ff@localhost`, "x"):                                        "jid-malformed",
		chat("what?@localhost", "x"):                                      "jid-malformed",
		chat(prices+"/bob", "private"):                                    "feature-not-implemented",
		chat(orders, "x", headers("priority:10")):                         "bad-request",
		chat(orders, "<order/>"):                                          "bad-request",
		"<message to='" + orders + "'>" + receipt + "</message>":          "bad-request",
		"<iq type='get' id='1'/>":                                         "bad-request",
		"<iq type='get' id='1'><vCard xmlns='vcard-temp'/></iq>":          "service-unavailable",
		strings.Replace(ping, "<iq", "<iq to='"+prices+"/ada'", 1):        "not-acceptable",
		chat(orders, "%", headers("content-transfer-encoding:base64")):    "bad-request",
		chat("nobody@temp-queue.localhost", "x", headers("persistent:0")): "item-not-found",
	} {
		c.say(stanza).expect("type='error'", "<"+condition+" ")
	}
	c.say("<message to='" + orders + "'><composing xmlns='http://jabber.org/protocol/chatstates'/></message>").expectQuiet()
	c.awaitSize("orders", 0)
}

func TestDiscoveryListsWhatTheUserMayRead(t *testing.T) {
	c := start(t, guarded, servertest.WithQueues("secret", "Orders é")).login("ada")
	ask := func(to, what string) *client {
		return c.say("<iq type='get' id='1' to='" + to + "'><query xmlns='http://jabber.org/protocol/disco#" + what + "'/></iq>")
	}
	const room = `^orders\20\c3\a9@queue.localhost`
	ask("localhost", "items").expect("jid='topic.localhost'", "jid='queue.localhost'")
	ask("queue.localhost", "items").expect("jid='"+room+"'", "!secret")
	ask("topic.localhost", "items").expect("!<item")
	ask(room, "info").expect("name='Orders é'", "protocol/muc'")
	c.say("<iq type='get' id='1'><query xmlns='jabber:iq:roster'/></iq>").expect("type='result'")
}

func TestLosingTheRightToReadKicksTheClientOut(t *testing.T) {
	var options server.Options
	f := start(t, func(o *server.Options) { options = *o })
	c := f.login("ada").join("secret@localhost", "ada")
	options.Broker.Security.Authorizer = guard{}
	f.Must(f.Reload(options))
	c.expect("unavailable", "code='307'")
	c.say("<presence to='secret@localhost/ada'/>").expect("<forbidden")
}

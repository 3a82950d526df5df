package xmpp_test

import (
	"context"
	"crypto/tls"
	"encoding/xml"
	"slices"
	"strings"
	"sync"
	"testing"

	goxmpp "github.com/xmppo/go-xmpp"
	mechanisms "mellium.im/sasl"
	"mellium.im/xmlstream"
	mellium "mellium.im/xmpp"
	"mellium.im/xmpp/disco"
	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/mux"
	"mellium.im/xmpp/stanza"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/testkit"
)

type melliumChat struct {
	stanza.Message
	Body string `xml:"body"`
}

// dialMellium returns a session, and what it receives as "from: body".
func (f *fixture) dialMellium(ctx context.Context, trust *tls.Config) (*mellium.Session, <-chan string) {
	socket := f.dial().socket
	session, err := mellium.NewClientSession(ctx, jid.MustParse("ada@localhost"), socket,
		mellium.StartTLS(trust), mellium.SASL("", "sesame", mechanisms.Plain), mellium.BindResource())
	f.Must(err)
	heard := make(chan string, 10)
	hear := func(_ stanza.Message, r xmlstream.TokenReadEncoder) error {
		var m melliumChat
		err := xml.NewTokenDecoder(r).Decode(&m)
		heard <- m.From.String() + ": " + m.Body
		return err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		defer close(heard)
		_ = session.Serve(mux.New(stanza.NSClient,
			mux.MessageFunc(stanza.GroupChatMessage, xml.Name{Local: "subject"}, hear), mux.MessageFunc(stanza.GroupChatMessage, xml.Name{Local: "body"}, hear)))
	})
	f.Cleanup(func() {
		_ = socket.Close()
		serving.Wait()
	})
	return session, heard
}

func (f *fixture) dialGoXMPP(options goxmpp.Options) (*goxmpp.Client, error) {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"} {
		f.Setenv(name, "")
	}
	options.Host, options.NoTLS = f.address, true
	return options.NewClient()
}

// hear returns the next thing of a type that go-xmpp receives, and that is wanted.
func hear[T any](f *fixture, c *goxmpp.Client, wanted func(T) bool) T {
	for {
		received, err := c.Recv()
		f.Must(err)
		if it, ok := received.(T); ok && wanted(it) {
			return it
		}
	}
}

func TestTwoLibrariesTalkWithEachOtherAndOtherProtocols(t *testing.T) {
	withKey, trust := keys(t)
	f := launch(t, guarded, withKey)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	expect := func(got, want string) {
		if t.Helper(); got != want {
			t.Fatalf("got %q, and not %q", got, want)
		}
	}

	ada, adaHeard := f.dialMellium(ctx, trust)
	about, err := disco.GetInfo(ctx, "", jid.MustParse("topic.localhost"), ada)
	f.Must(err)
	expect(about.Identity[0].Category, "conference")
	// The library's own muc.Client.Join races with its handler of presence.
	for _, room := range []string{"^PRICES@topic.localhost", orders} {
		f.Must(ada.Send(ctx, stanza.Presence{To: jid.MustParse(room + "/Ada")}.Wrap(nil)))
		expect(<-adaHeard, strings.ToLower(room)+": ")
	}

	if _, err = f.dialGoXMPP(goxmpp.Options{User: "bob@localhost", Password: "wrong", StartTLS: true, TLSConfig: trust}); err == nil ||
		!strings.Contains(err.Error(), "password is invalid") {
		t.Fatalf("a wrong password got %v", err)
	}
	bob, err := f.dialGoXMPP(goxmpp.Options{User: "bob@localhost", Password: "sesame", StartTLS: true, TLSConfig: trust, Session: true})
	f.Must(err)
	_, err = bob.JoinMUCNoHistory("Prices@localhost", "Bob")
	f.Must(err)
	hear(f, bob, func(p goxmpp.Presence) bool { return p.From == "Prices@localhost/Ada" })
	bobHears := func() string {
		m := hear(f, bob, func(m goxmpp.Chat) bool { return m.Text != "" })
		return m.Remote + ": " + m.Text
	}

	s := f.STOMP("login:eve", "passcode:sesame")
	s.Do("SUBSCRIBE", "", "destination:/topic/Prices", "id:1")
	f.Must(ada.Encode(ctx, melliumChat{stanza.Message{To: jid.MustParse("^prices@topic.localhost"), Type: stanza.GroupChatMessage}, "a < b"}))
	expect(<-adaHeard, "^prices@topic.localhost/Ada: a < b")
	expect(bobHears(), "Prices@localhost/Ada: a < b")
	s.Expect("a < b")

	_, _, err = bob.Send(goxmpp.Chat{Remote: "Prices@localhost", Type: "groupchat", Text: "é"})
	f.Must(err)
	expect(<-adaHeard, "^prices@topic.localhost/Bob: é")
	expect(bobHears(), "Prices@localhost/Bob: é")
	s.Expect("é")

	s.Do("SEND", "job", "destination:/queue/orders", "persistent:true")
	expect(<-adaHeard, orders+"/broker: job")
	f.awaitSize("orders", 0)
}

func TestAnAnonymousClientWorksOffAQueueForOpenWire(t *testing.T) {
	f := launch(t)
	f.Send("orders", "job", "next")
	c, err := f.dialGoXMPP(goxmpp.Options{User: "localhost", InsecureAllowUnencryptedAuth: true})
	f.Must(err)
	_, err = c.DiscoverEntityItems("queue.localhost")
	f.Must(err)
	if rooms := hear(f, c, func(goxmpp.DiscoItems) bool { return true }).Items; !slices.Equal(rooms, []goxmpp.DiscoItem{{Jid: orders, Name: "orders"}}) {
		t.Errorf("discovered %v", rooms)
	}
	_, err = c.JoinMUCNoHistory(orders, "worker")
	f.Must(err)
	hear(f, c, func(m goxmpp.Chat) bool { return m.Text == "job" })
	f.awaitSize("orders", 2)
	_, _, err = c.Send(goxmpp.Chat{Remote: "done@queue.localhost", Type: "chat", Text: "result"})
	f.Must(err)
	testkit.Await(t, "the library has answered the pings", func() bool {
		f.Must(c.PingC2S("", ""))
		hear(f, c, func(goxmpp.IQ) bool { return true })
		return f.broker.Inspect.Figures(destination.Parse("orders", destination.Queue)).Size == 0
	})

	consumer, err := f.Connect("").Subscribe(info.Consumer{Destination: destination.Parse("done", destination.Queue), Prefetch: 1})
	f.Must(err)
	got, err := consumer.Receive(t.Context())
	f.Must(err)
	if body, _ := got.Message.Body(); string(body.Bytes) != "result" || !got.Message.Persistent {
		t.Errorf("OpenWire got %q, %+v", body.Bytes, got.Message.Header)
	}
}

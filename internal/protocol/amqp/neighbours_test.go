package amqp_test

import (
	"crypto/tls"
	"errors"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	openwire "github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	openwirewire "github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
)

// certified lets in whoever has a certificate, under its common name.
type certified struct{}

func (certified) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if len(credentials.Certificates) == 0 {
		return nil, errors.New("there is no certificate")
	}
	return &security.Principal{Name: credentials.Certificates[0].Subject.CommonName}, nil
}

func TestExternalLogsInByCertificate(t *testing.T) {
	authority := securitytest.NewIdentity(t, "authority", nil)
	f := start(t, func(s setup) {
		s.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "localhost", authority).TLS()}, Trusted: authority.Pool()}
		s.Scheme, s.Secure, s.TLS.WantCertificate = "amqp+ssl", true, true
		s.Broker.Security = policy.Security{Authenticator: certified{}, PopulateUserID: true}
	})
	options := client.ConnOptions{SASLType: client.SASLTypeExternal(""), TLSConfig: &tls.Config{RootCAs: authority.Pool()}}
	if _, err := f.dial(options); err == nil {
		t.Error("a client without a certificate was admitted")
	}
	options.TLSConfig = &tls.Config{RootCAs: authority.Pool(), Certificates: []tls.Certificate{*securitytest.NewIdentity(t, "amy", authority).TLS()}}
	u := f.connect(options)
	u.send("q", "signed")
	if user := string(u.next(u.receiver("q", client.ReceiverOptions{}), "signed").Properties.UserID); user != "amy" {
		t.Errorf("the message is from %s", user)
	}
}

func TestASlowConsumerLosesItsLinkButNotItsSubscription(t *testing.T) {
	f := start(t, func(s setup) {
		s.Broker.DefaultPolicy.AbortSlow = &policy.AbortSlow{
			ByAcks: true, IgnoreIdle: true, MaxSilence: time.Millisecond, MaxCount: 1, CheckPeriod: time.Millisecond,
		}
	})
	p := f.peer(wireOpen, 100)
	subscribe := &wire.Attach{Name: "sub", Receiver: true, Source: &wire.Terminus{Address: "topic://t", Durable: 2}}
	for round := range uint32(2) {
		p.put(subscribe)
		if get[*wire.Attach](p); round == 0 {
			f.user().send("topic://t", "kept")
		}
		p.put(credit(0, 0, 1))
		p.expectBody("kept")
		p.expectCondition(get[*wire.Detach](p).Error, "amqp:link:detach-forced")
		p.put(&wire.Detach{Closed: true})
	}
}

func startWithOpenWire(t *testing.T, change func(setup)) (*fixture, *openwire.Conn) {
	f := start(t, change, func(s setup) {
		other := server.DefaultConnector()
		other.Scheme, other.Listen.Address = "tcp", "127.0.0.1:0"
		s.Connectors = append(s.Connectors, other)
	})
	conn, err := openwire.Dial(f.ctx, openwire.Options{URL: f.server.URLs()[1]})
	f.must(err)
	t.Cleanup(conn.Abort)
	return f, conn
}

func TestAnAdvisoryAboutAnAMQPMessageReachesOpenWire(t *testing.T) {
	f, conn := startWithOpenWire(t, func(s setup) { s.Broker.DefaultPolicy.Advise.Delivered = true })
	advisories, err := conn.Subscribe(info.Consumer{Destination: destination.Parse("topic://ActiveMQ.Advisory.MessageDelivered.>", 0), Prefetch: 1})
	f.must(err)
	f.user().post("q", &client.Message{Value: "watched", Properties: &client.MessageProperties{Subject: new("type")}})
	advisory, err := advisories.Receive(f.ctx)
	f.must(err)
	if about, ok := advisory.Message.Subject().(*message.Message); !ok || about.Type != "type" {
		t.Errorf("the advisory is about %+v", advisory.Message.Subject())
	}
}

func TestABodyThatCannotBeConvertedArrivesAsBytes(t *testing.T) {
	f, conn := startWithOpenWire(t, func(setup) {})
	producer := message.ClientID{Connection: conn.ID(), Session: 1, Value: 1}
	damaged := &openwirewire.Envelope{
		Header: message.Header{ID: message.ID{Producer: producer, Sequence: 1}, Destination: destination.Parse("q", destination.Queue)},
		Type:   28, Producer: producer, Compressed: true, Content: []byte("not deflated"),
	}
	f.must(conn.Request(damaged))
	got := f.next(f.user().receiver("q", client.ReceiverOptions{}), nil)
	if got.ApplicationProperties["conversionFailure"] == nil || len(got.GetData()) == 0 {
		t.Errorf("the message arrived as %+v", got)
	}
}

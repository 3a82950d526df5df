package server

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
)

// protocols has each protocol's client, the schemes that reach it, and its words for each kind of refusal.
var protocols = []struct {
	name, schemes           string
	logIn                   logIn
	badLogin, denied, limit string
}{
	{"OpenWire", "tcp ssl auto auto+nio+ssl", logInOpenWire, "SecurityException", "SecurityException", "ResourceAllocationException"},
	{"STOMP", "stomp stomp+ssl auto auto+nio+ssl ws wss", logInSTOMP, "password is invalid", "not authorized", "memoryLimit"},
	{"AMQP", "amqp amqp+ssl auto auto+nio+ssl ws wss", logInAMQP, "auth failed", "amqp:unauthorized-access", "amqp:resource-limit-exceeded"},
	{"MQTT", "mqtt mqtt+ssl auto auto+nio+ssl ws wss", logInMQTT, "0x86", "0x87", "0x97"},
}

// doorman lets in whoever says "please", and lets nobody touch the topic "secret".
type doorman struct{}

func (doorman) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.Password != "please" {
		return nil, errors.New("the password is wrong")
	}
	return &security.Principal{Name: credentials.User}, nil
}

func (doorman) Allows(_ *security.Principal, _ security.Right, name destination.Name) bool {
	return name.Path != "secret"
}

// port is a connector as its clients see it.
type port struct {
	ctx             context.Context
	scheme, address string
	// tls is nil unless the connector speaks it.
	tls *tls.Config
}

// serveSchemes starts a server with a connector of each scheme. change sees the options last.
func serveSchemes(t *testing.T, schemes string, change func(*Options)) (map[string]port, *record) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	leaf, err := x509.ParseCertificate(encoded)
	must(t, err)
	trusting := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	trusting.RootCAs.AddCert(leaf)

	options, log := testOptions(t), new(record)
	options.Keys = &keystore.Keys{Identities: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private, Leaf: leaf}}}
	options.Connectors = nil
	for scheme := range strings.FieldsSeq(schemes) {
		c := DefaultConnector()
		c.Scheme, c.Listen.Address, c.Secure = scheme, "127.0.0.1:0", strings.HasSuffix(scheme, "ssl") || scheme == "wss"
		options.Connectors = append(options.Connectors, c)
	}
	change(&options)
	s, err := Start(t.Context(), options, log.logger())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	ports := map[string]port{}
	for i, url := range s.URLs() {
		p := port{ctx: ctx}
		if p.scheme, p.address, _ = strings.Cut(url, "://"); options.Connectors[i].Secure {
			p.tls = trusting
		}
		ports[p.scheme] = p
	}
	return ports, log
}

func (p port) dialTCP(t *testing.T) net.Conn {
	t.Helper()
	socket, err := new(net.Dialer).DialContext(p.ctx, "tcp", p.address)
	must(t, err)
	context.AfterFunc(p.ctx, func() { _ = socket.Close() }) // Its client may have closed it.
	return socket
}

func (p port) dialWeb(origin string, subprotocols ...string) (*websocket.Conn, error) {
	options := &websocket.DialOptions{
		Subprotocols: subprotocols, HTTPHeader: http.Header{"Origin": {origin}},
		HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: p.tls}},
	}
	conn, _, err := websocket.Dial(p.ctx, p.scheme+"://"+p.address+"/any/path", options) //nolint:bodyclose // Dial closes it.
	return conn, err
}

// dial returns a stream to the broker, within whatever the scheme puts around it.
func (p port) dial(t *testing.T, subprotocol string) net.Conn {
	t.Helper()
	switch {
	case strings.HasPrefix(p.scheme, "ws"):
		conn, err := p.dialWeb("", subprotocol)
		must(t, err)
		conn.SetReadLimit(-1)
		return &eitherType{Conn: websocket.NetConn(p.ctx, conn, websocket.MessageBinary), ctx: p.ctx, web: conn}
	case p.tls != nil:
		return tls.Client(p.dialTCP(t), p.tls)
	default:
		return p.dialTCP(t)
	}
}

// eitherType reads text messages as well as binary ones.
type eitherType struct {
	net.Conn
	ctx    context.Context
	web    *websocket.Conn
	unread []byte
}

func (c *eitherType) Read(data []byte) (n int, err error) {
	if len(c.unread) == 0 {
		_, c.unread, err = c.web.Read(c.ctx)
	}
	n = copy(data, c.unread)
	c.unread = c.unread[n:]
	return n, err
}

const allSchemes = "tcp ssl stomp stomp+ssl amqp amqp+ssl mqtt mqtt+ssl auto auto+nio+ssl ws wss"

func TestAMessageSentOnAnyProtocolIsReceivedOnEveryOther(t *testing.T) {
	ports, _ := serveSchemes(t, allSchemes, func(*Options) {})
	peers := map[string]peer{}
	for _, protocol := range protocols {
		for scheme := range strings.FieldsSeq(protocol.schemes) {
			p, err := protocol.logIn(visit{T: t, port: ports[scheme], user: "anybody", password: "anything"})
			must(t, err)
			must(t, p.subscribe("news"))
			peers[protocol.name+" over "+scheme] = p
		}
	}
	for from, sender := range peers {
		for _, sent := range []letter{
			{Body: "héllo 😀 from " + from, CorrelationID: "order:1", ReplyTopic: "answers", Colour: "grün: \\ 😀"},
			{Body: strings.Repeat("\x00\xff\n", 50_000), Binary: true, CorrelationID: from, ReplyTopic: "other", Colour: "red"},
		} {
			must(t, sender.send("news", sent))
			for to, receiver := range peers {
				if got, err := receiver.receive(); err != nil || got != sent {
					t.Fatalf("from %s to %s: %v\n%.2000s", from, to, err, cmp.Diff(sent, got))
				}
			}
		}
	}
}

func TestLoginsRightsAndLimitsApplyAlikeToEveryProtocol(t *testing.T) {
	ports, _ := serveSchemes(t, allSchemes, func(o *Options) {
		o.Broker.Security = policy.Security{Authenticator: doorman{}, Authorizer: doorman{}}
		small := policy.Default()
		small.MemoryBytes, small.InMemory.Durable, small.FailWhenFull = 1, true, new(true)
		o.Broker.Policies = []policy.Entry{{Pattern: topicNamed("full"), Policy: small}}
	})
	l := letter{Body: "body", CorrelationID: "c", ReplyTopic: "answers", Colour: "red"}
	filler, err := logInSTOMP(visit{T: t, port: ports["stomp"], user: "ada", password: "please"})
	must(t, err)
	if c, ok := filler.(stompPeer); ok {
		c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/full", "activemq.subscriptionName:idle", "ack:client")
	}
	must(t, filler.send("full", l))
	for _, protocol := range protocols {
		for scheme := range strings.FieldsSeq(protocol.schemes) {
			refused := func(err error, words string) {
				t.Helper()
				if err == nil || !strings.Contains(err.Error(), words) {
					t.Errorf("%s over %s: expected %q, and got %v", protocol.name, scheme, words, err)
				}
			}
			_, err := protocol.logIn(visit{T: t, port: ports[scheme], user: "ada", password: "now"})
			refused(err, protocol.badLogin)
			p, err := protocol.logIn(visit{T: t, port: ports[scheme], user: "ada", password: "please"})
			must(t, err)
			refused(p.subscribe("secret"), protocol.denied)
			refused(p.send("secret", l), protocol.denied)
			refused(p.send("full", l), protocol.limit)
			must(t, p.send("news", l))
		}
	}
}

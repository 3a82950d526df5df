package xmpp_test

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/xmpp"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = time.Minute
	orders   = "orders@queue.localhost"
	prices   = "prices@topic.localhost"

	header    = "<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' to='localhost' version='1.0'>"
	sasl      = "xmlns='urn:ietf:params:xml:ns:xmpp-sasl'"
	startTLS  = "<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>"
	bind      = "<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><resource>desk</resource></bind></iq>"
	ping      = "<iq type='get' id='mine'><ping xmlns='urn:xmpp:ping'/></iq>"
	receipt   = "<request xmlns='urn:xmpp:receipts'/>"
	spaceSHIM = "http://jabber.org/protocol/shim"
)

var generous = xmltree.Limits{Bytes: 1 << 30, Depth: 100, Nodes: 1 << 20}

// fixture is a server on loopback, whose second connector speaks XMPP.
type fixture struct {
	*servertest.Server
	broker  *core.Core
	address string
}

func start(t *testing.T, changes ...func(*server.Options)) *fixture {
	t.Parallel()
	return launch(t, changes...)
}

func launch(t testing.TB, changes ...func(*server.Options)) *fixture {
	connector := server.DefaultConnector()
	connector.Scheme, connector.Listen.Address, connector.Own = "xmpp", "127.0.0.1:0", new(xmpp.DefaultOptions())
	add := func(o *server.Options) { o.Connectors, o.HTTP = append(o.Connectors, connector), server.HTTP{} }
	s := servertest.Start(t, append([]func(*server.Options){add}, changes...)...)
	term := s.Join()
	defer term.Leave()
	return &fixture{Server: s, broker: term.Broker, address: strings.TrimPrefix(s.URLs()[1], "xmpp://")}
}

// guard admits a certificate, or a user whose password is "sesame". It keeps everybody from secrets.
type guard struct{}

func (guard) Authenticate(c security.Credentials) (*security.Principal, error) {
	if c.Password != "sesame" && c.Certificates == nil {
		return nil, errors.New("the password is wrong")
	}
	return &security.Principal{Name: c.User}, nil
}

func (guard) Allows(_ *security.Principal, _ security.Right, name destination.Name) bool {
	return !strings.Contains(name.Path, "secret")
}

func guarded(o *server.Options) {
	o.Broker.Security = policy.Security{Authenticator: guard{}, Authorizer: guard{}}
}

// keys returns what gives a server a key, and what a client needs to trust it.
func keys(t *testing.T) (func(*server.Options), *tls.Config) {
	identity := securitytest.NewIdentity(t, "broker", nil)
	return func(o *server.Options) {
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*identity.TLS()}, Trusted: identity.Pool()}
	}, &tls.Config{RootCAs: identity.Pool(), ServerName: "127.0.0.1", Certificates: []tls.Certificate{*identity.TLS()}}
}

func (f *fixture) awaitSize(queue string, size int64) {
	f.Helper()
	testkit.Await(f, fmt.Sprint(queue, " holds ", size), func() bool {
		return f.broker.Inspect.Figures(destination.Parse(queue, destination.Queue)).Size == size
	})
}

// client writes XML as it is told to.
type client struct {
	*fixture
	socket net.Conn
	input  *bufio.Reader
	reader *xmltree.Reader
}

func (f *fixture) dial() *client {
	socket, err := new(net.Dialer).DialContext(f.Context(), "tcp", f.address)
	f.Must(err)
	f.Cleanup(func() { _ = socket.Close() })
	f.Must(socket.SetDeadline(time.Now().Add(patience)))
	return &client{fixture: f, socket: socket, input: bufio.NewReader(socket)}
}

func plain(user, password string) string {
	return "<auth " + sasl + " mechanism='PLAIN'>" + base64.StdEncoding.EncodeToString([]byte("\x00"+user+"\x00"+password)) + "</auth>"
}

func (f *fixture) login(user string) *client {
	f.Helper()
	c := f.dial()
	c.open(header).expect("PLAIN")
	c.say(plain(user, "sesame")).expect("<success")
	c.open(header).expect("<bind")
	c.say(bind).expect("<jid>" + user + "@localhost/")
	return c
}

func (c *client) say(text string) *client {
	c.Helper()
	_, err := io.WriteString(c.socket, text)
	c.Must(err)
	return c
}

// open says something, and reads the start of the broker's stream.
func (c *client) open(text string) *client {
	c.Helper()
	c.say(text).reader = xmltree.NewReader(c.input, generous)
	_, err := c.reader.Open()
	c.Must(err)
	return c
}

func (c *client) secure(config *tls.Config) *client {
	c.Helper()
	c.open(header).expect("<required", "!mechanism")
	c.say(startTLS + "\n").expect("<proceed")
	c.socket = tls.Client(c.socket, config)
	c.input = bufio.NewReader(c.socket)
	return c
}

// expect reads an element that has each of the parts, and none of those that start with "!". Quotes may be single.
func (c *client) expect(parts ...string) *xmltree.Element {
	c.Helper()
	e, err := c.reader.Next()
	if c.Must(err); e == nil {
		c.Fatalf("the stream ended before %q", parts)
	}
	text := strings.ReplaceAll(string(e.Append(nil)), `"`, "'")
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			c.Fatalf("expected %q, and got %.2000s", parts, text)
		}
	}
	return e
}

// expectEnd reads a stream error, unless the condition is empty, and the end of the stream.
func (c *client) expectEnd(condition string) {
	c.Helper()
	if condition != "" {
		c.expect("<stream:error", "<"+condition+" ")
	}
	if e, err := c.reader.Next(); e != nil || err != nil {
		c.Fatalf("the stream went on with %v, %v", e, err)
	}
}

// expectQuiet proves that nothing more has been sent.
func (c *client) expectQuiet() {
	c.Helper()
	c.say(ping).expect("type='result' id='mine'")
}

// join enters a room in which the others are.
func (c *client) join(room, nick string, others ...string) *client {
	c.Helper()
	c.say("<presence to='" + room + "/" + nick + "'/>")
	for _, other := range others {
		c.expect("from='"+room+"/"+other+"'", "!110")
	}
	c.expect("from='"+room+"/"+nick+"'", "code='110'")
	c.expect("<subject>")
	return c
}

// receive reads a message, and passes over pings.
func (c *client) receive() *xmltree.Element {
	c.Helper()
	for {
		if e := c.expect(); e.Local != "iq" {
			return e
		}
	}
}

func (c *client) answerPing() {
	c.Helper()
	c.say("<iq type='result' id='" + c.expect("<ping").Attribute("id") + "'/>")
}

func chat(room, body string, more ...string) string {
	return "<message type='groupchat' id='m' to='" + room + "'><body>" + body + "</body>" + strings.Join(more, "") + "</message>"
}

// headers takes "name:value".
func headers(all ...string) string {
	text := "<headers xmlns='" + spaceSHIM + "'>"
	for _, h := range all {
		name, value, _ := strings.Cut(h, ":")
		text += "<header name='" + name + "'>" + value + "</header>"
	}
	return text + "</headers>"
}

package tunnel_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, change func(*server.Options, *server.Connector)) *servertest.Server {
	return servertest.Start(t, func(o *server.Options) {
		c := server.DefaultConnector()
		c.Own = new(tunnel.DefaultOptions())
		c.Own.(*tunnel.Options).MaxInactivity = time.Hour
		if c.Scheme, c.Listen.Address = "http", "127.0.0.1:0"; change != nil {
			change(o, &c)
		}
		o.Connectors = append(o.Connectors, c)
	})
}

// client has two jars of cookies, as Java's has.
type client struct {
	*servertest.Server
	name           string
	poller, poster *http.Client
}

func newClient(s *servertest.Server, name string, secure *tls.Config) *client {
	sockets := &http.Transport{TLSClientConfig: secure}
	s.Cleanup(sockets.CloseIdleConnections)
	return &client{s, name, &http.Client{Transport: sockets, Jar: testkit.Must(cookiejar.New(nil))}, &http.Client{Transport: sockets, Jar: testkit.Must(cookiejar.New(nil))}}
}

func (c *client) try(method, body string, headers ...string) (int, string) {
	r := testkit.Must(http.NewRequestWithContext(c.Context(), method, c.URLs()[1], strings.NewReader(body)))
	r.Header.Set("clientID", c.name)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		r.Header.Set(name, value)
	}
	through := c.poller
	if method == http.MethodPost {
		through = c.poster
	}
	response, err := through.Do(r)
	c.Must(err)
	defer func() { c.Must(response.Body.Close()) }()
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

func (c *client) do(status int, method, body string, headers ...string) string {
	c.Helper()
	got, answer := c.try(method, body, headers...)
	if got != status {
		c.Fatalf("%s got %d %.200q, and not %d", method, got, answer, status)
	}
	return answer
}

func xmlOf(command wire.Command) string {
	return string(testkit.Must(wire.AppendXML(nil, testkit.Must(new(wire.Encoder).Append(nil, command, wire.NewestVersion))[wire.PrefixBytes:])))
}

// expect polls for the next command, which must hold the words.
func (c *client) expect(words string) string {
	c.Helper()
	answer := "<null/>"
	for answer == "<null/>" {
		answer = c.do(200, "GET", "")[wire.PrefixBytes:]
	}
	if !strings.Contains(answer, words) {
		c.Fatalf("got %.500s, and not %s", answer, words)
	}
	return answer
}

var asked = wire.Base{CommandID: 1, ResponseRequired: true}

func (c *client) logIn(answer string) *client {
	c.Helper()
	c.do(200, "HEAD", "")
	c.do(200, "POST", xmlOf(&wire.ConnectionInfo{Base: asked, Connection: info.Connection{ID: c.name, ClientID: c.name}}))
	c.expect("BrokerInfo")
	c.expect(answer)
	return c
}

const welcome = "command.Response>"

var orders = destination.Name{Kind: destination.Queue, Path: "orders"}

func (c *client) subscribe() {
	c.do(200, "POST", xmlOf(&wire.ConsumerInfo{Consumer: info.Consumer{ID: message.ClientID{Connection: c.name, Value: 1}, Destination: orders, Prefetch: 10}}))
}

func (c *client) sendOf(size int) string {
	producer := message.ClientID{Connection: c.name, Value: 1}
	return xmlOf(&wire.Envelope{
		Base: asked, Type: 24, Producer: producer, Content: make([]byte, size),
		Header: message.Header{ID: message.ID{Producer: producer, Sequence: int64(size)}, Destination: orders},
	})
}

func zipped(text string) (body, header string) {
	var buffer bytes.Buffer
	compressor := gzip.NewWriter(&buffer)
	testkit.Must(io.WriteString(compressor, text))
	testkit.Must(0, compressor.Close())
	return buffer.String(), "Content-Type:application/x-gzip"
}

func TestAnAnswerThatIsLostIsSentAgain(t *testing.T) {
	c := newClient(start(t, nil), "a", nil).logIn(welcome)
	c.Send("orders", "first", "second")
	c.subscribe()
	address := testkit.Must(http.NewRequestWithContext(t.Context(), "GET", c.URLs()[1], nil)).URL
	before := c.poller.Jar.Cookies(address)
	lost := c.expect("AAAABWZpcnN0")
	c.poller.Jar.SetCookies(address, before)
	c.expect(lost)
	c.expect("AAAABnNlY29uZA==")
	c.poller.Jar.SetCookies(address, before)
	c.do(409, "GET", "")
}

func TestATunnelsNameIsNotEnoughToUseIt(t *testing.T) {
	s := start(t, nil)
	owner, other := newClient(s, "a", nil).logIn(welcome), newClient(s, "a", nil)
	other.do(400, "HEAD", "")
	other.do(403, "GET", "")
	other.do(403, "POST", xmlOf(new(wire.ShutdownInfo)))
	owner.do(200, "POST", owner.sendOf(1))
	owner.expect(welcome)
}

func TestOtherRequestsAreRefused(t *testing.T) {
	s := start(t, func(_ *server.Options, c *server.Connector) { c.Listen.MaxConnections = 1 })
	c := newClient(s, "a", nil)
	c.do(403, "HEAD", "", "Origin:http://page.example")
	c.do(403, "OPTIONS", "", "Sec-Fetch-Site:same-origin")
	c.do(405, "TRACE", "")
	c.do(400, "GET", "", "clientID:")
	c.do(410, "POST", xmlOf(new(wire.KeepAliveInfo)))
	c.logIn(welcome)
	newClient(s, "b", nil).do(503, "HEAD", "")
	c.do(400, "POST", "<java.lang.ProcessBuilder/>")
	c.do(410, "GET", "")
}

func TestCommandsAreLimitedAfterGzip(t *testing.T) {
	s := start(t, func(_ *server.Options, c *server.Connector) { c.Own.(*tunnel.Options).MaxFrameBytes = 200_000 })
	post := func(c *client, status, size int) {
		t.Helper()
		body, header := zipped(c.sendOf(size))
		c.do(status, "POST", body, header)
	}
	stranger, c := newClient(s, "a", nil), newClient(s, "b", nil).logIn(welcome)
	stranger.do(200, "HEAD", "")
	post(stranger, 413, 100_000)
	post(c, 200, 100_000)
	c.expect(welcome)
	post(c, 200, 250_000)
	c.expect("too large")
	c.subscribe()
	c.expect("<length>100000</length>")
	post(c, 413, 1_000_000)
}

func TestATunnelThatEndsGivesBackItsMessages(t *testing.T) {
	s := start(t, nil)
	s.Send("orders", "first")
	c := newClient(s, "a", nil).logIn(welcome)
	c.subscribe()
	c.expect("MessageDispatch")
	c.do(400, "POST", "<")
	other := s.STOMP()
	other.Post("SUBSCRIBE", "", "id:1", "destination:/queue/orders")
	other.Expect("first")
	c.do(410, "GET", "")
}

func TestTheOldestStrangerMakesWay(t *testing.T) {
	s := start(t, nil)
	known, crowd := newClient(s, "known", nil).logIn(welcome), newClient(s, "", nil)
	for i := range 1025 {
		crowd.name = strconv.Itoa(i)
		crowd.do(200, "HEAD", "")
	}
	crowd.do(410, "GET", "", "clientID:0")
	crowd.do(403, "GET", "", "clientID:1")
	known.do(200, "POST", xmlOf(new(wire.KeepAliveInfo)))
}

type notary struct{}

func (notary) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if chain := credentials.Certificates; !credentials.TLS || len(chain) == 0 || chain[0].Subject.CommonName != "ada" {
		return nil, errors.New("the certificate is not known")
	}
	return &security.Principal{Name: "ada"}, nil
}

func TestACertificateLogsInAndOwnsItsTunnel(t *testing.T) {
	authority := securitytest.NewIdentity(t, "authority", nil)
	s := start(t, func(o *server.Options, c *server.Connector) {
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "broker", authority).TLS()}, Trusted: authority.Pool()}
		o.Broker.Security = policy.Security{Authenticator: notary{}}
		c.Scheme, c.Secure, c.TLS.NeedCertificate, c.Own.(*tunnel.Options).TrustedPackages = "https", true, true, []string{"java.lang"}
	})
	as := func(user, name string) *client {
		return newClient(s, name, &tls.Config{RootCAs: authority.Pool(), Certificates: []tls.Certificate{*securitytest.NewIdentity(t, user, authority).TLS()}})
	}
	as("ada", "a").logIn(welcome)
	as("eve", "b").logIn(`class="java.lang.SecurityException"`)
	as("ada", "c").do(200, "HEAD", "")
	as("eve", "c").do(403, "POST", xmlOf(&wire.ConnectionInfo{Connection: info.Connection{ID: "c"}}))
}

package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/transport"
)

// running is a broker for send and receive to talk to.
type running struct {
	*testing.T
	ctx context.Context
	url string
}

func runBroker(t *testing.T, changes ...func(*server.Options)) running {
	options := server.Options{Broker: policy.DefaultSettings(), Store: server.Store{Memory: true}, Connectors: []server.Connector{
		{Scheme: "tcp", Listen: transport.Options{Address: "127.0.0.1:0"}, OpenWire: openwire.DefaultOptions()},
	}}
	for _, change := range changes {
		change(&options)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	r := running{T: t, ctx: ctx}
	s, err := server.Start(t.Context(), options, slog.New(slog.DiscardHandler))
	r.must(err)
	t.Cleanup(func() { r.must(s.Close()) })
	r.url = s.URLs()[0]
	return r
}

func (r running) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// run runs a command against the broker. A later --url wins.
func (r running) run(input string, output io.Writer, arguments ...string) error {
	root := rootCommand()
	root.SetIn(strings.NewReader(input))
	root.SetOut(output)
	root.SetErr(io.Discard)
	root.SetArgs(append([]string{arguments[0], "--url", r.url}, arguments[1:]...))
	return root.ExecuteContext(r.ctx)
}

func (r running) send(input string, arguments ...string) error {
	return r.run(input, io.Discard, append([]string{"send"}, arguments...)...)
}

func (r running) connect() *client.Conn {
	r.Helper()
	conn, err := client.Dial(r.ctx, client.Options{URL: r.url})
	r.must(err)
	r.Cleanup(conn.Abort)
	return conn
}

func (r running) subscribe(name string) *client.Consumer {
	r.Helper()
	consumer, err := r.connect().Subscribe(info.Consumer{Destination: destination.Parse(name, destination.Queue), Prefetch: 10})
	r.must(err)
	return consumer
}

func TestSendChoosesTheBodysTypeAndIsPersistentByDefault(t *testing.T) {
	r := runBroker(t)
	consumers := map[string]*client.Consumer{"q": r.subscribe("q"), "topic": r.subscribe("topic://q")}
	typed := message.Map{
		{Name: "s", Value: "a=b,c"}, {Name: "i", Value: int32(1)}, {Name: "l", Value: int64(2)}, {Name: "d", Value: 0.5}, {Name: "b", Value: true},
	}
	for _, c := range []struct {
		arguments, input, at, body string
		kind                       message.BodyKind
		properties                 message.Map
	}{
		{"q é😀", "unread", "q", "é😀", message.TextBody, nil},
		{"queue://q", "two\nlines\n", "q", "two\nlines\n", message.TextBody, nil},
		{"q", "", "q", "", message.TextBody, nil},
		{"topic://q --non-persistent", "\xff\x00", "topic", "\xff\x00", message.BytesBody, nil},
		{"q x -p s=a=b,c -p i:int=1 -p l:long=2 -p d:double=0.5 -p b:boolean=true", "", "q", "x", message.TextBody, typed},
	} {
		r.must(r.send(c.input, strings.Fields(c.arguments)...))
		d, err := consumers[c.at].Receive(r.ctx)
		r.must(err)
		m := d.Message
		body, err := m.Body()
		if err != nil || body.Kind != c.kind || string(body.Bytes) != c.body || m.Persistent == strings.Contains(c.arguments, "--non") ||
			m.Priority != message.DefaultPriority || !reflect.DeepEqual(m.Properties(), c.properties) {
			t.Errorf("send %s: %+v %+v %v: %v", c.arguments, m.Header, body, m.Properties(), err)
		}
	}
}

func TestSendAndReceiveSayWhatIsWrong(t *testing.T) {
	r := runBroker(t, func(o *server.Options) { o.Connectors[0].OpenWire.MaxFrameBytes = 1 << 16 })
	for arguments, says := range map[string]string{
		"send q":                                "maxFrameSize",
		"send topic:// x":                       "the name is empty",
		"send q?a=b x":                          "has options",
		"send q x -p name":                      "name=text",
		"send q x -p n:int=3000000000":          "out of range",
		"send q x -p n:date=1":                  `"date"`,
		"send topic://ActiveMQ.Advisory.A x":    "SecurityException",
		"send q x --url " + r.url + "?option=1": "without a user or options",
		"send q x --url x" + r.url:              "must be tcp or ssl",
		"receive q --selector a>":               "InvalidSelectorException",
		"receive q --timeout -1s":               "negative",
		"receive q --count -1":                  "--count",
	} {
		err := r.run(strings.Repeat("x", 1<<17), io.Discard, strings.Fields(arguments)...)
		if err == nil || !strings.Contains(err.Error(), says) || exitStatus(err) != 1 {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

type onlyUser security.Credentials

func (u onlyUser) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.User != u.User || credentials.Password != u.Password {
		return nil, errors.New("unknown")
	}
	return &security.Principal{Name: u.User}, nil
}

func TestSendLogsInOverVerifiedTLS(t *testing.T) {
	identity, authorities := securitytest.NewIdentity(t, "broker", nil), filepath.Join(t.TempDir(), "ca.pem")
	r := runBroker(t, func(o *server.Options) {
		o.Connectors[0].Scheme, o.Connectors[0].Secure = "ssl", true
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*identity.TLS()}}
		o.Broker.Security.Authenticator = onlyUser{User: "app", Password: "right"}
	})
	r.must(os.WriteFile(authorities, []byte(identity.CertificatePEM()), 0o600))
	t.Setenv(passwordVariable, "right")
	r.must(r.send("", "q", "--user", "app", "--ca-file", authorities))
	t.Setenv(passwordVariable, "wrong")
	for says, flags := range map[string][]string{
		"password is invalid": {"--user", "app", "--ca-file", authorities},
		"certificate":         {"--user", "app"},
		"no PEM certificate":  {"--ca-file", os.DevNull},
		"not encrypted":       {"--ca-file", authorities, "--url", strings.Replace(r.url, "ssl", "tcp", 1)},
	} {
		if err := r.send("", append(flags, "q")...); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%v: %v", flags, err)
		}
	}
}

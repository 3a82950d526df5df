package mqtt_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	durable  = mqtttest.Durable
	text     = mqtttest.Message
	retained = mqtttest.Retained
)

// fixture is a broker on loopback, with the warnings that it has logged.
type fixture struct {
	*testing.T
	options  mqtt.Options
	settings policy.Settings
	folder   string
	// store, unless it is nil, takes the place of a journal in the folder.
	store store.Store

	broker         *core.Core
	mqtt, openWire *transport.Listener
	log            testkit.Log
}

func start(t *testing.T, changes ...func(*fixture)) *fixture {
	t.Parallel()
	f := &fixture{T: t, options: mqtt.DefaultOptions(), settings: policy.DefaultSettings(), folder: t.TempDir()}
	for _, change := range changes {
		change(f)
	}
	f.log.ShowOnFailure(t)
	f.open()
	t.Cleanup(func() {
		if f.close(); f.log.Has("level=ERROR") {
			t.Error("the log has an error")
		}
	})
	return f
}

func (f *fixture) open() {
	log := f.log.Logger(slog.LevelWarn)
	store := f.store
	if store == nil {
		var err error
		store, err = journal.Open(journal.Options{Directory: f.folder, SegmentBytes: 1 << 20, NoSync: true, Logger: log})
		f.must(err)
	}
	b, err := core.New(broker.Options{Settings: f.settings, Store: store, Formats: []message.Format{wire.Format}, Logger: log})
	f.must(err)
	listen := func(serve func(*transport.Conn)) *transport.Listener {
		listener, err := transport.Listen(transport.Options{Address: "127.0.0.1:0"}, log)
		f.must(err)
		listener.Serve(serve)
		return listener
	}
	f.broker = b
	f.mqtt = listen(func(conn *transport.Conn) { mqtt.Serve(conn, b, &f.options, log) })
	f.openWire = listen(func(conn *transport.Conn) { openwire.Serve(conn, b, openwire.DefaultOptions(), log) })
}

func (f *fixture) close() { f.must(errors.Join(f.mqtt.Close(), f.openWire.Close(), f.broker.Close())) }

func (f *fixture) restart() {
	f.close()
	f.open()
}

func (f *fixture) warnings() string { return f.log.String() }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	testkit.Await(f, what, holds)
}

func (f *fixture) awaitWarning(words string) {
	f.Helper()
	f.log.Await(f, words)
}

func (f *fixture) address() string { return f.mqtt.Address().String() }

// connect must be accepted.
func (f *fixture) connect(clientID string, options ...mqtttest.Option) *mqtttest.Client {
	f.Helper()
	c := mqtttest.Connect(f, f.address(), clientID, options...)
	if c.Accepted.ReasonCode != 0 {
		f.Fatalf("%s was refused: %v", clientID, c.Accepted)
	}
	return c
}

func (f *fixture) subscriber(clientID, filter string, qos byte, options ...mqtttest.Option) *mqtttest.Client {
	f.Helper()
	c := f.connect(clientID, options...)
	c.Subscribe(filter, qos)
	return c
}

// publish sends from a connection of its own, and returns when the broker has read it all.
func (f *fixture) publish(all ...*packets.Publish) {
	f.Helper()
	c := f.connect("")
	c.Publish(all...)
	c.Leave()
}

// expectNothing shows that nothing waits for a subscriber of a topic, by passing a marker through.
func (f *fixture) expectNothing(c *mqtttest.Client, topic string) {
	f.Helper()
	f.publish(text(topic, "marker", 1))
	c.Receive("marker")
	c.Ping()
}

func (f *fixture) expectDisconnect(c *mqtttest.Client, reason byte) {
	f.Helper()
	f.equal("the reason of DISCONNECT", mqtttest.Next[*packets.Disconnect](c).ReasonCode, reason)
	f.equal("what follows DISCONNECT", string(c.Rest()), "")
}

func (f *fixture) jms() *client.Conn {
	f.Helper()
	conn, err := client.Dial(f.Context(), client.Options{URL: "tcp://" + f.openWire.Address().String()})
	f.must(err)
	f.Cleanup(conn.Abort)
	return conn
}

func topic(path string) destination.Name { return destination.Parse(path, destination.Topic) }

// guard lets in anybody whose password is "open", and keeps names with "secret" in them for root.
type guard struct{}

func guarded(f *fixture) {
	f.settings.Security = policy.Security{Authenticator: guard{}, Authorizer: guard{}}
}

func (guard) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.Password != "open" {
		return nil, errors.New("the password is wrong")
	}
	return &security.Principal{Name: credentials.User}, nil
}

func (guard) Allows(principal *security.Principal, _ security.Right, name destination.Name) bool {
	return principal.Name == "root" || !strings.Contains(name.Path, "secret")
}

func as(user string) mqtttest.Option {
	return func(c *packets.Connect) {
		c.UsernameFlag, c.Username, c.PasswordFlag, c.Password = true, user, true, []byte("open")
	}
}

func with(change func(*packets.Properties)) mqtttest.Option {
	return func(c *packets.Connect) { change(c.Properties) }
}

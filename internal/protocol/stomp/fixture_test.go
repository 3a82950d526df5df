package stomp_test

import (
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	orders = "destination:/queue/orders"
	prices = "destination:/topic/prices"
)

// fixture is a server on loopback, with one connector that speaks STOMP.
type fixture struct {
	testing.TB
	options server.Options
	server  *server.Server
	stop    func()
}

func start(t *testing.T, changes ...func(*server.Options)) *fixture {
	t.Parallel()
	return launch(t, changes...)
}

func launch(t testing.TB, changes ...func(*server.Options)) *fixture {
	connector := server.DefaultConnector()
	connector.Scheme, connector.Listen.Address = "stomp", "127.0.0.1:0"
	folder := t.TempDir()
	f := &fixture{TB: t, options: server.Options{
		Broker: policy.DefaultSettings(), Connectors: []server.Connector{connector},
		Store: server.Store{Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 1 << 20, NoSync: true},
	}}
	for _, change := range changes {
		change(&f.options)
	}
	f.run()
	return f
}

func (f *fixture) run() {
	s, err := server.Start(f.Context(), f.options, slog.New(slog.DiscardHandler))
	f.must(err)
	f.server, f.stop = s, sync.OnceFunc(func() { f.must(s.Close()) })
	f.Cleanup(f.stop)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) refused(err error, words string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		f.Errorf("expected an error with %q, and got %v", words, err)
	}
}

func (f *fixture) dial() *stomptest.Client {
	_, address, _ := strings.Cut(f.server.URLs()[0], "://")
	socket, err := new(net.Dialer).DialContext(f.Context(), "tcp", address)
	f.must(err)
	return stomptest.New(f, socket)
}

// connect logs in with 1.2, unless the headers have another accept-version.
func (f *fixture) connect(headers ...string) *stomptest.Client {
	f.Helper()
	c := f.dial()
	if answer := c.Connect(append(headers, "accept-version:1.2")...); answer.Command != "CONNECTED" {
		f.Fatalf("the login got %q", *answer)
	}
	return c
}

// expectEnd expects an ERROR with the words, and then the end of the connection.
func (f *fixture) expectEnd(c *stomptest.Client, answer *wire.Frame, words string) {
	f.Helper()
	if answer == nil || answer.Command != "ERROR" || !strings.Contains(answer.Get("message"), words) || c.Next() != nil {
		f.Errorf("expected an ERROR with %q and nothing more, and got %q", words, answer)
	}
}

func (f *fixture) send(bodies ...string) {
	c := f.connect()
	for _, body := range bodies {
		c.Do("SEND", body, orders, "persistent:true")
	}
}

// expectLeft checks what is in the queue. A marker sent behind it proves that there is nothing else.
func (f *fixture) expectLeft(bodies ...string) {
	f.Helper()
	f.send("marker")
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:left")
	for _, body := range append(bodies, "marker") {
		c.Expect(body)
	}
	c.Do("DISCONNECT", "")
}

// naming gives the headers by which each version acknowledges a message.
func naming(m *wire.Frame, more ...string) []string {
	if id, found := m.Lookup("ack"); found {
		return append(more, "id:"+id)
	}
	if id, found := m.Lookup("subscription"); found {
		more = append(more, "subscription:"+id)
	}
	return append(more, "message-id:"+m.Get("message-id"))
}

package openwire_test

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/transport"
)

const patience = 2 * time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// guard lets in anybody whose password is passwordOf their name, and keeps names with "secret" in them for root.
type guard struct{}

func passwordOf(user string) string { return "password-of-" + user }

func (guard) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.Password != passwordOf(credentials.User) {
		return nil, errors.New("the password is wrong")
	}
	return &security.Principal{Name: credentials.User}, nil
}

func (guard) Allows(principal *security.Principal, _ security.Right, name destination.Name) bool {
	return principal.Name == "root" || !strings.Contains(name.Path, "secret")
}

// fixture is a server on loopback, with the warnings that it has logged.
type fixture struct {
	*testing.T
	ctx    context.Context
	server *server.Server
	stop   func()
	log    testkit.Log
}

func start(t *testing.T, changes ...func(*server.Options, *server.Connector)) *fixture {
	connector := server.Connector{Scheme: "tcp", Listen: transport.Options{Address: "127.0.0.1:0"}, OpenWire: openwire.DefaultOptions()}
	folder := t.TempDir()
	options := server.Options{
		Broker: policy.DefaultSettings(), Connectors: []server.Connector{connector},
		Store: server.Store{Journal: filepath.Join(folder, "journal"), Spool: filepath.Join(folder, "spool"), SegmentBytes: 8 << 20, NoSync: true},
	}
	options.Broker.Security = policy.Security{Authenticator: guard{}, Authorizer: guard{}}
	for _, change := range changes {
		change(&options, &options.Connectors[0])
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx}
	f.log.ShowOnFailure(t)
	var err error
	f.server, err = server.Start(f.Context(), options, f.log.Logger(slog.LevelWarn))
	f.must(err)
	f.stop = sync.OnceFunc(func() { f.must(f.server.Close()) })
	t.Cleanup(func() {
		if f.stop(); f.log.Has("level=ERROR") || f.log.Has(passwordOf("")) {
			t.Error("the log has an error or a password")
		}
	})
	return f
}

func (f *fixture) warnings() string { return f.log.String() }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// refused expects an exception whose class or text has the words.
func (f *fixture) refused(err error, words string) {
	f.Helper()
	if exception, ok := errors.AsType[wire.Exception](err); !ok || !strings.Contains(exception.Error(), words) {
		f.Errorf("expected an exception with %q, and got: %.300v", words, err)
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

func (f *fixture) dial(options client.Options) (*client.Conn, error) {
	if options.URL = f.server.URLs()[0]; options.Password == "" {
		options.Password = passwordOf(options.User)
	}
	conn, err := client.Dial(f.ctx, options)
	if err == nil {
		f.Cleanup(conn.Abort)
	}
	return conn, err
}

// logIn connects with the user's name as the client id.
func (f *fixture) logIn(user string) *client.Conn {
	f.Helper()
	conn, err := f.dial(client.Options{User: user, ClientID: user})
	f.must(err)
	return conn
}

func named(name string) destination.Name { return destination.Parse(name, destination.Queue) }

func text(to, body string) message.Content {
	return message.Content{
		Header: message.Header{Destination: named(to), Persistent: true}, Body: message.Body{Kind: message.TextBody, Bytes: []byte(body)},
	}
}

func (f *fixture) subscribe(conn *client.Conn, name string) *client.Consumer {
	f.Helper()
	consumer, err := conn.Subscribe(info.Consumer{Destination: named(name), Prefetch: 10})
	f.must(err)
	return consumer
}

// expect receives the next message, which must have that body.
func (f *fixture) expect(consumer *client.Consumer, want string) *client.Delivery {
	f.Helper()
	d, err := consumer.Receive(f.ctx)
	f.must(err)
	body, err := d.Message.Body()
	if f.must(err); string(body.Bytes) != want {
		f.Fatalf("expected %.80q, and got %.80q from %s", want, body.Bytes, d.Destination)
	}
	return d
}

// expectEmpty shows that a queue holds nothing and that the connection works, by passing a marker through.
func (f *fixture) expectEmpty(conn *client.Conn, queue string) {
	f.Helper()
	f.must(conn.Send(text(queue, "marker")))
	consumer := f.subscribe(conn, queue)
	f.must(conn.Acknowledge(f.expect(consumer, "marker")))
	f.must(consumer.Close())
}

func liveHeapBytes() int64 {
	var statistics runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&statistics)
	return int64(statistics.HeapAlloc)
}

// socket sends what no client would.
type socket struct {
	net.Conn
	f *fixture
}

func (f *fixture) open() socket {
	f.Helper()
	_, address, _ := strings.Cut(f.server.URLs()[0], "://")
	conn, err := net.Dial("tcp", address)
	f.must(err)
	f.Cleanup(func() { _ = conn.Close() })
	f.must(conn.SetDeadline(time.Now().Add(patience)))
	return socket{conn, f}
}

func (f *fixture) frame(command wire.Command) []byte {
	f.Helper()
	frame, err := new(wire.Encoder).Append(nil, command, wire.NewestVersion)
	f.must(err)
	return frame
}

func (f *fixture) greet(offer wire.Offer) socket {
	s := f.open()
	s.write(f.frame(offer.Info()))
	s.next()
	s.next()
	return s
}

var asking = wire.Base{CommandID: 1, ResponseRequired: true}

func (f *fixture) logInRaw(id string) socket {
	f.Helper()
	s := f.greet(wire.Offer{})
	s.ask(&wire.ConnectionInfo{Connection: info.Connection{ID: id, ClientID: id, User: "raw"}, Password: passwordOf("raw")})
	return s
}

func (s socket) write(data []byte) {
	s.f.Helper()
	_, err := s.Write(data)
	s.f.must(err)
}

// ask sends a command that must succeed.
func (s socket) ask(command wire.Command) {
	s.f.Helper()
	*command.Head() = asking
	s.write(s.f.frame(command))
	reply := s.next()
	if _, ok := reply.(*wire.Response); !ok {
		s.f.Fatalf("a %T was answered with %+v", command, reply)
	}
}

// next returns nil when the broker has hung up.
func (s socket) next() wire.Command {
	s.f.Helper()
	var size uint32
	if err := binary.Read(s, binary.BigEndian, &size); transport.HungUp(err) {
		return nil
	} else if err != nil {
		s.f.Fatal(err)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(s, frame)
	s.f.must(err)
	command, err := new(wire.Decoder).Decode(frame, true, wire.NewestVersion, 0)
	s.f.must(err)
	return command
}

// end reads until the broker hangs up, and returns the reason that it gave.
func (s socket) end() (reason error) {
	s.f.Helper()
	for command := s.next(); command != nil; command = s.next() {
		if failure, ok := command.(*wire.ConnectionError); ok {
			reason = failure.Exception
		}
	}
	return reason
}

package amqp_test

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	client "github.com/Azure/go-amqp"
	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/protocol/amqp/wire"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// setup is what a test may change before its server starts.
type setup struct {
	*server.Options
	*server.Connector
}

// fixture is a server on loopback, with the warnings that it has logged.
type fixture struct {
	*testing.T
	ctx     context.Context
	options server.Options
	server  *server.Server
	log     testkit.Log
}

func start(t *testing.T, changes ...func(setup)) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, options: server.Options{
		Broker: policy.DefaultSettings(), Connectors: []server.Connector{server.DefaultConnector()}, Store: server.Store{Memory: true},
	}}
	connector := &f.options.Connectors[0]
	connector.Scheme, connector.Listen.Address = "amqp", "127.0.0.1:0"
	for _, change := range changes {
		change(setup{&f.options, connector})
	}
	f.log.ShowOnFailure(t)
	f.launch()
	t.Cleanup(func() {
		if f.must(f.server.Close()); f.logged("level=ERROR") {
			t.Error("the log has an error")
		}
	})
	return f
}

func (f *fixture) launch() {
	var err error
	f.server, err = server.Start(f.Context(), f.options, f.log.Logger(slog.LevelWarn))
	f.must(err)
}

func (f *fixture) logged(words string) bool { return f.log.Has(words) }

func (f *fixture) awaitWarning(words string) {
	f.Helper()
	f.log.Await(f, words)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// refused expects an error with that condition.
func (f *fixture) refused(err error, condition client.ErrCond) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), string(condition)) {
		f.Errorf("expected %s, and got: %v", condition, err)
	}
}

func (f *fixture) dial(options client.ConnOptions) (*client.Conn, error) {
	_, address, _ := strings.Cut(f.server.URLs()[0], "://")
	if options.TLSConfig != nil {
		address = "amqps://" + address
	} else {
		address = "amqp://" + address
	}
	if options.SASLType == nil {
		options.SASLType = client.SASLTypeAnonymous()
	}
	conn, err := client.Dial(f.ctx, address, &options)
	if err == nil {
		f.Cleanup(func() { _ = conn.Close() }) // The test may have had it closed.
	}
	return conn, err
}

// user is a session of the outside client.
type user struct {
	*fixture
	*client.Session
	conn *client.Conn
}

func (f *fixture) connect(options client.ConnOptions) *user {
	f.Helper()
	conn, err := f.dial(options)
	f.must(err)
	session, err := conn.NewSession(f.ctx, nil)
	f.must(err)
	return &user{f, session, conn}
}

func (f *fixture) user() *user { return f.connect(client.ConnOptions{}) }

func (u *user) sender(address string) *client.Sender {
	u.Helper()
	sender, err := u.NewSender(u.ctx, address, nil)
	u.must(err)
	return sender
}

func (u *user) receiver(address string, options client.ReceiverOptions) *client.Receiver {
	u.Helper()
	receiver, err := u.NewReceiver(u.ctx, address, &options)
	u.must(err)
	return receiver
}

func durable(body string) *client.Message {
	return &client.Message{Header: &client.MessageHeader{Durable: true, Priority: 4}, Value: body}
}

func (u *user) post(address string, messages ...*client.Message) {
	u.Helper()
	sender := u.sender(address)
	for _, m := range messages {
		u.must(sender.Send(u.ctx, m, nil))
	}
}

func (u *user) send(address string, bodies ...string) {
	u.Helper()
	for _, body := range bodies {
		u.post(address, durable(body))
	}
}

// next returns the next message, which has to have that body.
func (f *fixture) next(receiver *client.Receiver, body any) *client.Message {
	f.Helper()
	m, err := receiver.Receive(f.ctx, nil)
	if f.must(err); m.Value != body {
		f.Fatalf("expected %.80v, and got %.80v", body, m.Value)
	}
	return m
}

func (f *fixture) accept(receiver *client.Receiver, bodies ...string) {
	f.Helper()
	for _, body := range bodies {
		f.must(receiver.AcceptMessage(f.ctx, f.next(receiver, body)))
	}
}

// expectQueue takes all that a queue holds. A marker sent behind it proves that there is no more.
func (u *user) expectQueue(address string, bodies ...string) {
	u.Helper()
	u.send(address, "marker")
	receiver := u.receiver(address, client.ReceiverOptions{})
	u.accept(receiver, append(bodies, "marker")...)
	u.must(receiver.Close(u.ctx))
}

// peer speaks frame by frame, for what the outside client cannot be made to do.
type peer struct {
	*fixture
	socket   net.Conn
	buffered []byte
}

func (f *fixture) socket() *peer {
	socket, err := new(net.Dialer).DialContext(f.ctx, "tcp", strings.TrimPrefix(f.server.URLs()[0], "amqp://"))
	f.must(err)
	f.Cleanup(func() { _ = socket.Close() }) // The test may have closed it.
	f.must(socket.SetDeadline(time.Now().Add(patience)))
	return &peer{fixture: f, socket: socket}
}

// peer logs in, and begins a session with that incoming window.
func (f *fixture) peer(open wire.Open, window uint32) *peer {
	f.Helper()
	p := f.socket()
	p.greet(wire.SASLGreeting)
	p.put(&wire.SASLInit{Mechanism: "ANONYMOUS"})
	get[*wire.SASLMechanisms](p)
	get[*wire.SASLOutcome](p)
	p.greet(wire.Greeting)
	p.put(&open, &wire.Begin{Window: wire.Window{Incoming: window}})
	get[*wire.Open](p)
	get[*wire.Begin](p)
	return p
}

func (p *peer) write(data []byte) {
	p.Helper()
	_, err := p.socket.Write(data)
	p.must(err)
}

func (p *peer) put(bodies ...wire.Performative) {
	p.Helper()
	for _, body := range bodies {
		p.write(new(wire.Encoder).Append(nil, 0, body))
	}
}

func (p *peer) transfer(transfer wire.Transfer, payload string) {
	p.Helper()
	frame := append(new(wire.Encoder).Append(nil, 0, &transfer), payload...)
	frame[2], frame[3] = byte(len(frame)>>8), byte(len(frame))
	p.write(frame)
}

func (p *peer) fill(size int) error {
	for len(p.buffered) < size {
		var chunk [4096]byte
		n, err := p.socket.Read(chunk[:])
		if p.buffered = append(p.buffered, chunk[:n]...); err != nil {
			return err
		}
	}
	return nil
}

func (p *peer) take(size int) (data []byte) {
	p.Helper()
	p.must(p.fill(size))
	data, p.buffered = p.buffered[:size], p.buffered[size:]
	return data
}

func (p *peer) expectGreeting(greeting string) {
	p.Helper()
	if got := string(p.take(len(greeting))); got != greeting {
		p.Fatalf("expected %q, and got %q", greeting, got)
	}
}

func (p *peer) greet(greeting string) {
	p.Helper()
	p.write([]byte(greeting))
	p.expectGreeting(greeting)
}

func (p *peer) frame() wire.Frame {
	p.Helper()
	p.must(p.fill(len(wire.Greeting)))
	size, err := wire.FrameBytes(p.buffered, 1<<20)
	p.must(err)
	frame, err := new(wire.Decoder).Decode(p.take(size))
	p.must(err)
	return frame
}

// get returns the next frame's body, which has to be of that type.
func get[T wire.Performative](p *peer) T {
	p.Helper()
	frame := p.frame()
	body, ok := frame.Body.(T)
	if !ok {
		p.Fatalf("expected a %T, and got %T %+[2]v", body, frame.Body)
	}
	return body
}

func (p *peer) expectHangUp() {
	p.Helper()
	err := p.fill(1)
	if timeout, ok := errors.AsType[net.Error](err); err == nil || ok && timeout.Timeout() {
		p.Fatalf("expected the connection to end, and got %q, %v", p.buffered, err)
	}
}

// attachSender opens a link and waits for its credit.
func (p *peer) attachSender(handle uint32, target wire.Terminus) {
	p.Helper()
	p.put(&wire.Attach{Name: "sender", Handle: handle, SenderSettles: wire.SettleMixed, Target: &target})
	get[*wire.Attach](p)
	get[*wire.Flow](p)
}

func (p *peer) attachReceiver(handle uint32, address string) {
	p.Helper()
	p.put(&wire.Attach{Name: "receiver", Handle: handle, Receiver: true, Source: &wire.Terminus{Address: address}})
	get[*wire.Attach](p)
}

func credit(handle, count, credit uint32) *wire.Flow {
	return &wire.Flow{Window: wire.Window{Incoming: 1 << 20}, Handle: wire.Some(handle), DeliveryCount: wire.Some(count), Credit: wire.Some(credit)}
}

// text returns the sections of a message with a short string for its body.
func text(body string) string { return "\x00\x53\x77\xa1" + string([]byte{byte(len(body))}) + body }

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/godwit-mq/godwit/internal/destination"
)

// protocol is the scheme of a connector.
type protocol string

const (
	openWire protocol = "tcp"
	stomp    protocol = "stomp"
	amqp     protocol = "amqp"
	mqtt     protocol = "mqtt"
	// convertedAMQP is a second AMQP connector, whose messages ActiveMQ converts for other protocols.
	convertedAMQP protocol = "amqp-jms"
	natsProtocol  protocol = "nats"
	// httpAPI is Godwit's console and API, which is no connector.
	httpAPI protocol = "http"
)

const (
	// outstanding is how many durable sends may await their confirmation.
	outstanding = 256
	// A sender stays within this many messages, and bytes, of its receiver.
	leadMessages = 10_000
	leadBytes    = 64 << 20
)

// client is a light Go driver for one protocol.
type client struct {
	protocol protocol
	sender   dialer[sender]
	// receiver returns once the broker has confirmed the subscription.
	receiver dialer[receiver]
}

// dialer logs in on a new connection, which ends with ctx.
type dialer[T any] func(ctx context.Context, address string, where target) (T, error)

// target says where messages go, and how.
type target struct {
	entrant contestant // for the brokers that spell addresses in their own way
	name    string     // letters, digits and hyphens
	topic   bool
	// durable messages are persistent, and each is confirmed and acknowledged. Others are neither, if the protocol allows.
	durable bool
}

// path spells the target as STOMP does.
func (t target) path() string {
	if t.topic {
		return "/topic/" + t.name
	}
	return "/queue/" + t.name
}

func (t target) destination() destination.Name {
	if t.topic {
		return destination.Name{Kind: destination.Topic, Path: t.name}
	}
	return destination.Name{Kind: destination.Queue, Path: t.name}
}

// sender is used by one goroutine.
type sender interface {
	// send may leave the message in a buffer. It does not keep body.
	send(body []byte) error
	// flush writes what is in the buffer.
	flush() error
	// confirmations waits for the broker to confirm durable sends, and returns how many more it has: at least one.
	confirmations() (int, error)
}

// receiver is used by one goroutine.
type receiver interface {
	// receive returns the next body, which is valid until the next call, and acknowledges it. It writes the
	// acknowledgements that it has gathered before it waits.
	receive() ([]byte, error)
	// finish leaves nothing behind at the broker, and returns when the broker has taken all acknowledgements.
	finish() error
}

// stream is a load of one light sender and one light receiver.
type stream struct {
	from, to       client
	topic, durable bool
	// destinations, if it is above 1, is how many such pairs run at once, each with a destination of its own.
	destinations int
}

// streaming makes a throughput workload from its targets over stock ActiveMQ.
func streaming(name, title string, rateTarget, cpuTarget float64, shape stream) workload {
	return workload{
		name: name, once: shape.measure, figures: throughputFigures(title, rateTarget, cpuTarget),
		protocols: []protocol{shape.from.protocol, shape.to.protocol}, durable: shape.durable,
	}
}

// measure returns messages a second, and the microseconds of CPU that the broker and this process used for each.
func (s stream) measure(t *turn, duration time.Duration) ([]float64, error) {
	ctx, cancel := context.WithTimeout(t.broker.ctx, duration+patience)
	defer cancel()
	if t.broker.entrant == nats {
		s.from, s.to = natsClient, natsClient
	}
	var pairs []pair
	for i := range max(s.destinations, 1) {
		where := target{entrant: t.broker.entrant, name: fmt.Sprint(t.current.name, "-", i), topic: s.topic, durable: s.durable}
		opened, err := s.open(ctx, t.broker, t.broker, where)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, opened)
	}
	samples, err := t.timed(func() (int, error) { return s.move(ctx, cancel, t, pairs, duration) })
	if err != nil {
		return nil, err
	}
	return samples, finishAll(pairs)
}

// pair is the sender and the receiver of one destination.
type pair struct {
	out sender
	in  receiver
}

func (s stream) open(ctx context.Context, sendAt, receiveAt *broker, where target) (pair, error) {
	in, err := s.to.receiver(ctx, receiveAt.addresses[s.to.protocol], where)
	if err != nil {
		return pair{}, fmt.Errorf("opening the receiver: %w", err)
	}
	out, err := s.from.sender(ctx, sendAt.addresses[s.from.protocol], where)
	if err != nil {
		return pair{}, fmt.Errorf("opening the sender: %w", err)
	}
	return pair{out, in}, nil
}

// move runs all pairs at once, and returns how many messages have arrived. abort closes their sockets and ends ctx.
func (s stream) move(ctx context.Context, abort func(), t *turn, pairs []pair, duration time.Duration) (int, error) {
	var total atomic.Int64
	var moving errgroup.Group
	for _, p := range pairs {
		moving.Go(func() error {
			x := newTransfer(t.BodyBytes, s.durable)
			x.anyOrder = t.broker.entrant == artemis && s.to.protocol == mqtt // It does not keep their order.
			count, err := x.run(ctx, abort, p.out, p.in, duration)
			total.Add(int64(count))
			return err
		})
	}
	err := moving.Wait()
	return int(total.Load()), err
}

func finishAll(pairs []pair) error {
	for _, p := range pairs {
		if err := p.in.finish(); err != nil {
			return err
		}
	}
	return nil
}

// onSocket makes a dialer that opens and closes the socket for a driver.
func onSocket[T any](logIn func(net.Conn, target) (T, error)) dialer[T] {
	return dialingWith(new(net.Dialer), logIn)
}

// fromAddress is onSocket with a chosen local address.
func fromAddress[T any](local net.IP, logIn func(net.Conn, target) (T, error)) dialer[T] {
	return dialingWith(&net.Dialer{LocalAddr: &net.TCPAddr{IP: local}}, logIn)
}

func dialingWith[T any](network *net.Dialer, logIn func(net.Conn, target) (T, error)) dialer[T] {
	return func(ctx context.Context, address string, where target) (T, error) {
		socket, err := network.DialContext(ctx, "tcp", address)
		if err != nil {
			var none T
			return none, err
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() }) // The driver may have closed it already.
		return logIn(socket, where)
	}
}

// timed runs a load made by this process, which returns how many messages it moved, and gives throughputFigures.
func (t *turn) timed(load func() (int, error)) ([]float64, error) {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return nil, err
	}
	meter := newCPUMeter(t.broker, self)
	if err := meter.mark(); err != nil {
		return nil, err
	}
	began := time.Now()
	messages, err := load()
	seconds := time.Since(began).Seconds()
	if err = errors.Join(err, meter.mark()); err != nil {
		return nil, err
	}
	return meter.throughput(float64(messages), seconds)
}

// bodies writes and checks bodies. Each is a number, and a stretch of fixed noise that the number selects.
type bodies struct {
	noise []byte
	size  int
}

const (
	stretches = 4096
	// lastBit marks the number of a transfer's last message.
	lastBit = 1 << 63
)

func newBodies(size int) bodies {
	noise, random := make([]byte, size+stretches), rand.New(rand.NewPCG(1, 1))
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return bodies{noise: noise, size: size}
}

func (b bodies) stretch(number uint64) []byte {
	return b.noise[number%stretches:][:b.size-minimumBodyBytes]
}

// write builds a body in buffer.
func (b bodies) write(buffer []byte, number uint64) []byte {
	return append(binary.BigEndian.AppendUint64(buffer[:0], number), b.stretch(number)...)
}

// check verifies that body is whole and has the given number, and reports whether it is the last.
func (b bodies) check(body []byte, number uint64) (last bool, err error) {
	if len(body) != b.size {
		return false, fmt.Errorf("message %d has %d bytes, not %d", number, len(body), b.size)
	}
	got := binary.BigEndian.Uint64(body)
	if got&^lastBit != number {
		return false, fmt.Errorf("message %d arrived in place of %d", got&^lastBit, number)
	}
	if !bytes.Equal(body[minimumBodyBytes:], b.stretch(got)) {
		return false, fmt.Errorf("message %d arrived damaged", number)
	}
	return got&lastBit != 0, nil
}

// expect receives and checks a count of messages, whose numbers rise by a step.
func (b bodies) expect(in receiver, first, step, count int) error {
	for i := range count {
		body, err := in.receive()
		if err == nil {
			_, err = b.check(body, uint64(first+i*step))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// transfer moves numbered messages from a sender to a receiver.
type transfer struct {
	bodies
	durable bool
	// anyOrder lets messages overtake each other. Each must still arrive once.
	anyOrder bool
	// batches holds a token for each batch that has been begun but not received, and so limits the sender's lead.
	batches chan struct{}
	batch   uint64
}

func newTransfer(size int, durable bool) *transfer {
	const batchesAhead = 8
	lead := min(leadMessages, leadBytes/size)
	return &transfer{
		bodies: newBodies(size), durable: durable,
		batches: make(chan struct{}, batchesAhead), batch: uint64(max(lead/batchesAhead, 1)),
	}
}

// run sends for a while, and returns the count once all have arrived. abort closes the sockets and ends ctx.
func (x *transfer) run(ctx context.Context, abort func(), out sender, in receiver, duration time.Duration) (int, error) {
	var sendErr error
	var sending sync.WaitGroup
	sending.Go(func() {
		if sendErr = x.produce(ctx, out, time.Now().Add(duration)); sendErr != nil {
			abort()
		}
	})
	count, err := x.consume(in)
	if err != nil {
		abort()
	}
	sending.Wait()
	return count, errors.Join(sendErr, err)
}

func (x *transfer) produce(ctx context.Context, out sender, until time.Time) error {
	var body []byte
	unconfirmed := 0
	settle := func(limit int) error {
		err := out.flush()
		for err == nil && unconfirmed > limit {
			var count int
			count, err = out.confirmations()
			unconfirmed -= count
		}
		return err
	}
	for number := uint64(0); number&lastBit == 0; {
		if number%x.batch == 0 {
			if err := out.flush(); err != nil {
				return err
			}
			select {
			case x.batches <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if time.Now().After(until) {
			number |= lastBit
		}
		body = x.write(body, number)
		if err := out.send(body); err != nil {
			return err
		}
		if number++; x.durable {
			unconfirmed++
		}
		if unconfirmed == outstanding {
			if err := settle(outstanding - 1); err != nil {
				return err
			}
		}
	}
	return settle(0)
}

func (x *transfer) consume(in receiver) (int, error) {
	// All before next have arrived, and so have those in early.
	next, total, early := uint64(0), uint64(math.MaxUint64), map[uint64]bool{}
	for count := uint64(1); count <= total; count++ {
		body, err := in.receive()
		if err != nil {
			return 0, fmt.Errorf("receiving message %d: %w", next, err)
		}
		number := next
		if x.anyOrder && len(body) == x.size && numberOf(body) > next && !early[numberOf(body)] {
			number = numberOf(body)
		}
		if last, err := x.check(body, number); err != nil {
			return 0, err
		} else if last {
			total = number + 1
		}
		if number > next {
			early[number] = true
		} else {
			for next++; early[next]; next++ {
				delete(early, next)
			}
		}
		if count%x.batch == 0 {
			<-x.batches
		}
	}
	return int(total), nil
}

func numberOf(body []byte) uint64 { return binary.BigEndian.Uint64(body) &^ lastBit }

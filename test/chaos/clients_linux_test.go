package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

const (
	firstQueue, secondQueue = "first", "second"
	// silence is how long a client waits at first for a broker, before it tries the next.
	silence = 400 * time.Millisecond
	// rest comes between a producer's sends.
	rest = 10 * time.Millisecond
)

var errSilent = errors.New("the broker is silent")

func (l Label) body() []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%s %d ", l.Producer, l.Number), int(1+l.Number%23))
}

// labelOf returns one that no producer has if the body is not as it was sent.
func labelOf(d *client.Delivery) (l Label) {
	body, err := d.Message.Body()
	if err == nil {
		_, err = fmt.Sscan(string(body.Bytes), &l.Producer, &l.Number)
	}
	if err != nil || l.Number < 0 || !bytes.Equal(body.Bytes, l.body()) {
		return Label{Producer: fmt.Sprintf("%.60q (%v)", body.Bytes, err)}
	}
	return l
}

// workload is the clients of a group.
type workload struct {
	*group
	began time.Time
	// moves numbers the messages that the mover sends.
	moves int64
	mover
	// allCurrent is set while no broker runs an earlier release.
	allCurrent atomic.Bool
	// mirror is nil unless there is a second site.
	mirror *node

	mutex   sync.Mutex // guards the fields below
	history History
	// newest is the last confirmed operation of the latest term.
	newest Operation
}

func newWorkload(g *group) *workload { return &workload{group: g, began: time.Now()} }

func (w *workload) now() time.Duration { return time.Since(w.began) }

// record ends an operation.
func (w *workload) record(o Operation, err error) {
	o.Ended, o.Confirmed = w.now(), err == nil
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.history.Operations = append(w.history.Operations, o); o.Confirmed && o.Term >= w.newest.Term {
		w.newest = o
	}
}

func (w *workload) latest() Operation {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.newest
}

func (w *workload) operations() []Operation {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.history.Operations)
}

// leader returns the last that was seen, once anything has been confirmed.
func (w *workload) leader() *node {
	address := w.latest().Broker
	return w.nodes[max(0, slices.IndexFunc(w.nodes, func(n *node) bool { return n.address == address }))]
}

// start runs the clients until stop is called.
func (w *workload) start() (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var clients sync.WaitGroup
	for _, name := range []string{"p", "q"} {
		clients.Go(func() { w.produce(ctx, name) })
	}
	for _, n := range w.nodes {
		clients.Go(func() { w.insist(ctx, n) })
	}
	clients.Go(func() { w.failover(ctx, "mover", w.nodes, silence, func(s *session) error { return s.move(Label{}) }) })
	if w.faultyDisks {
		clients.Go(func() { w.failover(ctx, ballastQueue, w.nodes, silence, (*session).carryBallast) })
	}
	stop = func() {
		cancel()
		clients.Wait()
	}
	w.t.Cleanup(stop)
	return stop
}

// session is one OpenWire connection.
type session struct {
	*workload
	ctx    context.Context
	conn   *client.Conn
	server server
	// heard puts off giving the broker up.
	heard func()
}

// failover does some work on one broker after another, always with the same connection id, and reports whether it was
// done before the context ended. It waits longer each time that a broker is silent throughout, so a slow machine gets on too.
func (w *workload) failover(ctx context.Context, name string, brokers []*node, limit time.Duration, work func(*session) error) bool {
	for turn, wait := 0, limit; ctx.Err() == nil; turn++ {
		n, heard := brokers[turn%len(brokers)], false
		attempt, cancel := context.WithCancelCause(ctx)
		watchdog := time.AfterFunc(wait, func() { cancel(errSilent) })
		conn, err := client.Dial(attempt, client.Options{URL: "tcp://" + n.address + ":61616", ConnectionID: "ID:" + name})
		if err == nil {
			err = work(&session{w, attempt, conn, n.server(), func() {
				heard = true
				watchdog.Reset(wait)
			}})
			conn.Abort()
		}
		watchdog.Stop()
		switch cancel(nil); {
		case err == nil:
			return true
		case heard:
			wait = limit
		case errors.Is(context.Cause(attempt), errSilent):
			wait += limit / 2
		}
		time.Sleep(rest / 2)
	}
	return false
}

func (s *session) begin(kind Kind, messages ...Label) Operation {
	return Operation{Kind: kind, Messages: messages, Broker: s.server.address, Term: s.server.term, Relayed: s.server.relayed, Began: s.now()}
}

// content gives a message an id that is the same on each of the client's connections.
func (s *session) content(queue string, sequence int64, label Label) message.Content {
	id := message.ID{Producer: message.ClientID{Connection: s.conn.ID(), Session: 1, Value: 1}, Sequence: sequence}
	return message.Content{
		Header: message.Header{ID: id, Destination: destination.Parse(queue, destination.Queue), Persistent: true},
		Body:   message.Body{Kind: message.BytesBody, Bytes: label.body()},
	}
}

// send has all the messages under way at once, and returns them from the first that got no answer.
// One that a full disk has refused is given up, since those after it may have been stored.
func (s *session) send(labels ...Label) (unconfirmed []Label, failure error) {
	operations, replies := make([]Operation, len(labels)), make([]client.Reply, len(labels))
	for i, label := range labels {
		operations[i] = s.begin(Send, label)
		replies[i] = s.conn.Pipeline(s.content(firstQueue, label.Number, label))
	}
	for i, reply := range replies {
		err := reply.Wait()
		s.record(operations[i], err)
		if err == nil || s.lacksSpace(err) {
			s.heard()
		} else if failure == nil {
			unconfirmed, failure = labels[i:], err
		}
	}
	return unconfirmed, failure
}

// isRefusal reports whether the broker has answered with an exception that has the words.
func isRefusal(err error, words string) bool {
	return errors.As(err, new(wire.Exception)) && strings.Contains(err.Error(), words)
}

// produce sends as a failover: client does, which repeats what was not confirmed with the same ids.
func (w *workload) produce(ctx context.Context, name string) {
	var burst []Label
	var last int64
	w.failover(ctx, name, w.nodes, silence, func(s *session) (err error) {
		for err == nil {
			if len(burst) == 0 {
				time.Sleep(rest)
				for range 1 + rand.IntN(5) {
					last++
					burst = append(burst, Label{name, last})
				}
			}
			burst, err = s.send(burst...)
		}
		return err
	})
}

// conclude empties the first queue, reads the second and returns the history. The other clients have stopped.
func (w *workload) conclude() History {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	var err error
	if !w.failover(ctx, "mover", w.nodes, patience, func(s *session) error {
		w.moves++
		last := Label{"end", w.moves}
		if _, err = s.send(last); err == nil {
			err = s.move(last)
		}
		if err == nil {
			w.history.Final, err = s.browse()
		}
		return err
	}) {
		w.t.Fatalf("the queues could not be read in the end: %v", err)
	}
	return w.history
}

func (s *session) browse() (labels []Label, _ error) {
	browser, err := s.conn.Subscribe(info.Consumer{Destination: destination.Parse(secondQueue, destination.Queue), Prefetch: 1000, Browser: true})
	for err == nil {
		var d *client.Delivery
		if d, err = browser.Receive(s.ctx); d == nil {
			break
		}
		labels, err = append(labels, labelOf(d)), s.conn.Acknowledge(d)
	}
	return labels, err
}

// insist sends with Azure's AMQP client to one broker only, and repeats nothing. It stays with a leader that the other
// clients have given up, and goes on sending to it. While that broker follows, it is relayed.
func (w *workload) insist(ctx context.Context, n *node) {
	for label := (Label{Producer: "amqp-" + n.address}); ctx.Err() == nil; time.Sleep(5 * rest) {
		_ = w.sendByAMQP(ctx, n, &label) // It can only end with an error, which is in the history if it matters.
	}
}

func (w *workload) sendByAMQP(ctx context.Context, n *node, label *Label) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", n.address+":5672")
	if err != nil {
		return err
	}
	// This ends the client's goroutines too, without waiting for a broker that may be paused.
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := amqp.NewConn(ctx, socket, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	channel, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	sender, err := channel.NewSender(ctx, firstQueue, nil)
	if err != nil {
		return err
	}
	for server := n.server(); err == nil || errors.Is(err, context.DeadlineExceeded); time.Sleep(rest) {
		label.Number++
		o := Operation{Kind: Send, Messages: []Label{*label}, Broker: server.address, Term: server.term, Relayed: server.relayed, Began: w.now()}
		err = transfer(ctx, sender, label.body())
		w.record(o, err)
	}
	return err
}

func transfer(ctx context.Context, sender *amqp.Sender, body []byte) error {
	receipt, err := sender.SendWithReceipt(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{body}}, nil)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, silence/2)
	defer cancel()
	state, err := receipt.Wait(ctx)
	if _, accepted := state.(*amqp.StateAccepted); err == nil && !accepted {
		return fmt.Errorf("the outcome is %v", state)
	}
	return err
}

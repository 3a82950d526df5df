//go:build unix

package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

var kills = flag.Int("kills", 8, "how often the broker is killed under load")

// errBroken marks the failures that a kill does not explain.
var errBroken = errors.New("a guarantee is broken")

// numbered returns the nth message of a stream. Its body shows whether it has come through unchanged.
func numbered(to string, n int64) message.Content {
	return message.Content{
		Header:     message.Header{Destination: named(to), Persistent: true},
		Properties: message.Map{{Name: "n", Value: n}},
		Body:       message.Body{Kind: message.BytesBody, Bytes: bytes.Repeat(fmt.Appendf(nil, "<%d>", n), int(1+n%97))},
	}
}

func numberOf(d *client.Delivery) int64 { return d.Message.Property("n").Integer }

// stream sends numbered messages with many under way. After a crash it sends the unconfirmed ones again, with their ids.
type stream struct {
	to        string
	confirmed atomic.Int64
	sent      int64
}

// run sends until the message numbered last is confirmed.
func (s *stream) run(conn *client.Conn, last int64) error {
	const window = 64
	var replies []client.Reply
	for next := s.confirmed.Load() + 1; s.confirmed.Load() < last; s.confirmed.Add(1) {
		for ; len(replies) < window && next <= last; next++ {
			content := numbered(s.to, next)
			content.ID = message.ID{Producer: message.ClientID{Connection: conn.ID(), Session: 1, Value: 1}, Sequence: next}
			replies, s.sent = append(replies, conn.Pipeline(content)), max(s.sent, next)
		}
		if err := replies[0].Wait(); err != nil {
			return err
		}
		replies = replies[1:]
	}
	return nil
}

// mover takes messages in transactions, and puts each in two queues. An unconfirmed commit is never repeated.
type mover struct {
	from      info.Consumer
	to        [2]string
	confirmed atomic.Int64
}

const movedAtOnce = 5

func (m *mover) run(s *site, conn *client.Conn) error {
	consumer, err := conn.Subscribe(m.from)
	for err == nil {
		err = m.move(s, conn, consumer)
	}
	return err
}

func (m *mover) move(s *site, conn *client.Conn, consumer *client.Consumer) error {
	tx, err := conn.Begin()
	if err != nil {
		return err
	}
	var n int64
	for range movedAtOnce {
		d, err := consumer.Receive(s.ctx)
		if err != nil {
			return err
		}
		if n = numberOf(d); n <= m.confirmed.Load() {
			return fmt.Errorf("%w: %s gave message %d again after its commit", errBroken, m.from.Destination, n)
		}
		if err := errors.Join(tx.Send(numbered(m.to[0], n)), tx.Acknowledge(d), tx.Send(numbered(m.to[1], n))); err != nil {
			return err
		}
	}
	if err = tx.Commit(); err == nil {
		m.confirmed.Store(n)
	}
	return err
}

// drain reads all that a consumer has, which must be whole and numbered on from first. It returns the number after the last.
func (s *site) drain(conn *client.Conn, from info.Consumer, first int64) int64 {
	s.Helper()
	s.must(conn.Send(numbered(from.Destination.String(), 0)))
	consumer, err := conn.Subscribe(from)
	s.must(err)
	for n := first; ; n++ {
		d, err := consumer.Receive(s.ctx)
		s.must(err)
		if s.must(conn.Acknowledge(d)); numberOf(d) == 0 {
			return n
		}
		if body, err := d.Message.Body(); err != nil || numberOf(d) != n || !bytes.Equal(body.Bytes, numbered("", n).Body.Bytes) {
			s.Fatalf("%s has message %d where %d belongs, or a changed body: %v", from.Destination, numberOf(d), n, err)
		}
	}
}

func reading(name string) info.Consumer {
	return info.Consumer{Destination: named(name), Prefetch: 200}
}

func TestKillingTheBrokerUnderLoadLosesRepeatsAndReordersNothing(t *testing.T) {
	s, random := newSite(t, "256kb", ""), rand.New(rand.NewPCG(1, 2))
	durable := reading("topic://events")
	durable.Subscription = "all"
	streams := []*stream{{to: "orders"}, {to: "topic://events"}}
	movers := []*mover{{from: reading("orders"), to: [2]string{"billed", "shipped"}}, {from: durable, to: [2]string{"logged", "counted"}}}
	s.start()
	_, err := s.connect("mover1").Subscribe(durable)
	s.must(err)
	s.stop(syscall.SIGKILL)

	for round := range *kills {
		s.start()
		var load sync.WaitGroup
		var failed atomic.Bool
		work := func(role string, run func(*client.Conn) error) {
			conn := s.connect(role)
			load.Go(func() {
				err := run(conn)
				if _, refused := errors.AsType[wire.Exception](err); refused || errors.Is(err, errBroken) {
					failed.Store(true)
					t.Errorf("round %d: %s: %v", round, role, err)
				}
			})
		}
		var goals [2]int64
		for i, m := range movers {
			goals[i] = m.confirmed.Load() + 1 + random.Int64N(200)
			work(fmt.Sprint("stream", i), func(conn *client.Conn) error { return streams[i].run(conn, 1<<62) })
			// Its sends are new messages, so they must not get the ids of an earlier round's.
			work(fmt.Sprint("mover", i, "/", round), func(conn *client.Conn) error { return m.run(s, conn) })
		}
		s.await("the load makes progress", func() bool {
			return failed.Load() || movers[0].confirmed.Load() >= goals[0] && movers[1].confirmed.Load() >= goals[1]
		})
		s.stop(syscall.SIGKILL)
		if load.Wait(); t.Failed() {
			return
		}
	}

	s.start()
	for i, m := range movers {
		s.must(streams[i].run(s.connect(fmt.Sprint("stream", i)), streams[i].sent))
		conn := s.connect(fmt.Sprint("mover", i, "/last"))
		next, other := s.drain(conn, reading(m.to[0]), 1), s.drain(conn, reading(m.to[1]), 1)
		if moved := next - 1; next != other || moved%movedAtOnce != 0 || moved < m.confirmed.Load() {
			t.Fatalf("%d were confirmed, but %v have %d and %d", m.confirmed.Load(), m.to, moved, other-1)
		}
		if last := s.drain(conn, m.from, next) - 1; last != streams[i].sent {
			t.Errorf("%s ends at %d of %d", m.from.Destination, last, streams[i].sent)
		}
		t.Logf("%s: %d sent, %d moved", m.from.Destination, streams[i].sent, next-1)
	}
}

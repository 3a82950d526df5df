package transport

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/testkit"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = testkit.NoError

// serve returns a function that connects to a new listener.
func serve(t *testing.T, options Options, handle func(*Conn)) func() net.Conn {
	options.Address = "127.0.0.1:0"
	listener, err := Listen(options, slog.New(slog.DiscardHandler))
	must(t, err)
	listener.Serve(handle)
	t.Cleanup(func() { must(t, listener.Close()) })
	return func() net.Conn {
		socket, err := net.Dial("tcp", listener.Address().String())
		must(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		must(t, socket.SetDeadline(time.Now().Add(patience)))
		return socket
	}
}

// eachKindOfSocket runs a test on the non-blocking path of plain TCP, and on the path that TLS takes.
func eachKindOfSocket(t *testing.T, test func(t *testing.T, conn *Conn, peer net.Conn)) {
	for name, blocking := range map[string]bool{"raw": false, "blocking": true} {
		t.Run(name, func(t *testing.T) {
			accepted := make(chan *Conn)
			peer := serve(t, Options{}, func(conn *Conn) {
				if blocking {
					conn.raw = nil
				}
				accepted <- conn
				<-conn.Done()
			})()
			test(t, <-accepted, peer)
		})
	}
}

type item struct{ Pusher, Number, Padding uint32 }

// turn notes that it owes a flush, and leaves that to the test.
type turn struct{ owed bool }

func (t *turn) Flush(interface{ Flush() }) { t.owed = true }

// padder writes each item with as many zeros as it asks for.
type padder struct{ relieved atomic.Int32 }

func (*padder) Encode(data []byte, i *item) []byte {
	for _, n := range []uint32{i.Pusher, i.Number, i.Padding} {
		data = binary.BigEndian.AppendUint32(data, n)
	}
	return append(data, make([]byte, i.Padding)...)
}

func (p *padder) Relieved() { p.relieved.Add(1) }

func (*padder) Failed(*item, error) {}

func TestAReaderSendsOffWhatAnUnfinishedTurnHasLeft(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		outbox := NewOutbox(conn, new(padder))
		outbox.Push(new(turn), item{Number: 7}, 0)
		outbox.Throttle()
		var got item
		if must(t, binary.Read(peer, binary.BigEndian, &got)); got.Number != 7 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnOutboxWritesEveryPushersItemsInOrder(t *testing.T) {
	const pushers, items = 4, 5000
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		outbox := NewOutbox(conn, new(padder))
		var pushing sync.WaitGroup
		defer pushing.Wait()
		for pusher := range uint32(pushers) {
			pushing.Go(func() {
				var owing turn
				for n := range uint32(items) {
					padding := n % 50
					if n%199 == 0 {
						padding = n * 40
					}
					outbox.Push(&owing, item{pusher, n, padding}, int(padding))
					if owing.owed && (n%(pusher+1) == 0 || n == items-1) {
						outbox.Flush()
						owing.owed = false
					}
				}
			})
		}
		var next [pushers]uint32
		reader := bufio.NewReader(peer)
		for range pushers * items {
			var got item
			if must(t, binary.Read(reader, binary.BigEndian, &got)); got.Pusher >= pushers || got.Number != next[got.Pusher] {
				t.Fatalf("got %+v when %v were next", got, next)
			}
			next[got.Pusher]++
			_, err := reader.Discard(int(got.Padding))
			must(t, err)
		}
	})
}

func TestAPeerThatDoesNotReadCongestsTheOutboxAndLongRepliesPauseTheReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, peer := net.Pipe()
		conn, encoder := NewConn(socket), new(padder)
		defer conn.Close(nil)
		outbox := NewOutbox(conn, encoder)
		outbox.Push(new(turn), item{}, 1)
		outbox.Flush()
		outbox.Push(new(turn), item{}, 100*maxReplyBytes)
		if outbox.Throttle(); !outbox.Congested() {
			t.Error("a large message did not congest the outbox")
		}
		outbox.Reply(new(turn), item{}, maxReplyBytes)
		var resumed atomic.Bool
		go func() { outbox.Throttle(); resumed.Store(true) }()
		if synctest.Wait(); resumed.Load() {
			t.Error("the reader went on")
		}
		_, err := io.ReadFull(peer, make([]byte, 3*binary.Size(item{})))
		must(t, err)
		if synctest.Wait(); !resumed.Load() || outbox.Congested() || encoder.relieved.Load() != 1 {
			t.Errorf("resumed %v, congested %v, relieved %d times", resumed.Load(), outbox.Congested(), encoder.relieved.Load())
		}
	})
}

func TestInputGrowsWithTheBytesAndKeepsFramesWhole(t *testing.T) {
	sizes := []int{1, bufferBytes - 2, bufferBytes, bufferBytes + 1, 3, 20*bufferBytes + 5, 7}
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		go func() {
			for i, size := range append(sizes, 3*bufferBytes) {
				if _, err := peer.Write(bytes.Repeat([]byte{byte(i)}, size)); err != nil {
					conn.Close(err)
				}
			}
		}()
		for i, size := range sizes {
			for len(conn.Buffered()) < size {
				must(t, conn.Fill(size))
			}
			if frame, owned := conn.Take(size); bytes.Count(frame, []byte{byte(i)}) != size || owned != (size > bufferBytes) {
				t.Fatalf("frame %d is not whole, or should not be owned: %v", i, owned)
			}
		}
		for len(conn.Buffered()) < 3*bufferBytes {
			must(t, conn.Fill(1<<30))
		}
		if len(conn.buffer) > 4*len(conn.Buffered()) {
			t.Errorf("%d bytes have a buffer of %d", len(conn.Buffered()), len(conn.buffer))
		}
	})
}

func TestSilenceEndsAConnectionButNotWhileNobodyReadsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, _ := net.Pipe()
		conn := NewConn(socket)
		var beats atomic.Int32
		conn.Watch(Heartbeat{Interval: 2 * time.Second, MaxSilence: 3 * time.Second, Beat: func() { beats.Add(1) }})
		if time.Sleep(time.Minute); context.Cause(conn.ctx) != nil || beats.Load() < 30 {
			t.Fatalf("%d beats: %v", beats.Load(), context.Cause(conn.ctx))
		}
		start := time.Now()
		if err := conn.Fill(1); !errors.Is(err, ErrSilent) || time.Since(start) < 3*time.Second || time.Since(start) > 5*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestBeatsDoNotPileUpForAPeerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, peer := net.Pipe()
		conn := NewConn(socket)
		defer conn.Close(nil)
		outbox := NewOutbox(conn, new(padder))
		var beats atomic.Int32
		conn.Watch(Heartbeat{Interval: time.Second, Beat: func() {
			beats.Add(1)
			outbox.Reply(new(turn), item{}, 1)
			outbox.Flush()
		}})
		for want := range int32(2) {
			if time.Sleep(time.Minute); beats.Load() != want+1 {
				t.Fatalf("%d beats when %d were read", beats.Load(), want)
			}
			_, err := io.ReadFull(peer, make([]byte, binary.Size(item{})))
			must(t, err)
		}
	})
}

func TestMaximumConnectionsRefusesUntilOneEndsEvenByAPanic(t *testing.T) {
	dial := serve(t, Options{MaxConnections: 2}, func(conn *Conn) {
		if _, err := conn.socket.Write([]byte{1}); err == nil && conn.Fill(1) == nil {
			panic("a fault in a protocol")
		}
	})
	served := func(socket net.Conn) bool {
		n, _ := socket.Read(make([]byte, 1))
		return n == 1
	}
	first := dial()
	if !served(first) || !served(dial()) || served(dial()) {
		t.Fatal("not exactly the first two were served")
	}
	_, err := first.Write([]byte{1})
	must(t, err)
	for deadline := time.Now().Add(patience); !served(dial()); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the place was never freed")
		}
	}
}

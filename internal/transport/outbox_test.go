package transport

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/usage"
)

func splicingOutbox(conn *Conn) *Outbox[[]byte] {
	s := new(splicer)
	s.outbox = NewOutbox(conn, s)
	return s.outbox
}

func bracketed(data, body []byte) []byte { return append(append(append(data, '['), body...), ']') }

// pass passes a body in the form that a splicer gives it.
func pass(outbox *Outbox[[]byte], body []byte) bool {
	return outbox.Pass(new(turn), len(body), func(data []byte) []byte { return bracketed(data, body) })
}

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It cannot fail.
	return content
}

func expectBytes(t *testing.T, peer net.Conn, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(peer, got); err != nil || !bytes.Equal(got, want) {
		t.Errorf("other bytes came than were sent: %v", err)
	}
}

func awaitNoCharge(t *testing.T, transit *usage.Transit) {
	t.Helper()
	testkit.Await(t, "all charges to end", func() bool {
		return transit.Queued.Used() == 0 && transit.Leaving.Used() == 0 && transit.Copies.Used() == 0
	})
}

func isWriting[T any](o *Outbox[T]) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.writing
}

func TestAPassedFrameOvertakesNoItem(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		outbox := splicingOutbox(conn)
		first := pass(outbox, []byte("a"))
		outbox.Push(new(turn), []byte("b"), 1)
		second := pass(outbox, []byte("x"))
		if waiting, _ := outbox.Unwritten(); !first || second || waiting != 2 {
			t.Fatalf("passed before the item: %t, after it: %t; %d wait", first, second, waiting)
		}
		outbox.Flush()
		pass(outbox, []byte("c"))
		outbox.Flush()
		expectBytes(t, peer, []byte("[a][b][c]"))
	})
}

func TestPassedFramesFillMoreBuffersThanOneWriteTakes(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		transit := new(usage.Transit)
		conn.ChargeTo(transit)
		outbox, content := splicingOutbox(conn), noise(20*bufferBytes)
		var want []byte
		for body := range slices.Chunk(content, 1000) {
			pass(outbox, body)
			want = bracketed(want, body)
		}
		if !outbox.Congested() {
			t.Error("passed frames did not congest the outbox")
		}
		outbox.Flush()
		expectBytes(t, peer, want)
		awaitNoCharge(t, transit)
	})
}

func TestAPassedFrameCountsInFullWhenItOutgrowsItsEstimate(t *testing.T) {
	conn, _ := chargedPipe(t, new(usage.Transit))
	outbox := splicingOutbox(conn)
	outbox.Pass(new(turn), 1, func(data []byte) []byte { return append(data, make([]byte, congestedBytes)...) })
	if !outbox.Congested() {
		t.Error("only the estimate was counted")
	}
}

// Several connections share the pool here, so a buffer that is given back too soon or twice garbles another's output.
func TestFramesOfEveryKindKeepTheirOrderThroughPartialWrites(t *testing.T) {
	content, transit := noise(congestedBytes), tightTransit()
	accepted := make(chan *Conn)
	dial := serve(t, Options{Socket: SocketOptions{SendBytes: 64 << 10}}, func(conn *Conn) {
		conn.ChargeTo(transit)
		accepted <- conn
		<-conn.Done()
	})
	var running sync.WaitGroup
	for seed := range uint64(3) {
		peer, random := dial(), rand.New(rand.NewPCG(seed, 0))
		outbox := splicingOutbox(<-accepted)
		var bodies [][]byte
		var want []byte
		for range 200 {
			most := []int{10, 1000, 1000, 20_000, bufferBytes, 5 * bufferBytes}[random.IntN(6)]
			body := content[random.IntN(1000):][:random.IntN(most)]
			bodies, want = append(bodies, body), bracketed(want, body)
		}
		running.Go(func() { expectBytes(t, peer, want) })
		running.Go(func() {
			for _, body := range bodies {
				if len(body) > usage.LargeBytes || !pass(outbox, body) {
					outbox.Carry(new(turn), body, body, false)
				}
				if random.IntN(3) == 0 {
					outbox.Flush()
					outbox.Linger()
				}
			}
			outbox.Flush()
		})
	}
	running.Wait()
	awaitNoCharge(t, transit)
}

func TestFlushDoesNotWaitForTheTurnToCopy(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		transit, body := tightTransit(), noise(2*usage.LargeBytes)
		conn.ChargeTo(transit)
		transit.Copies.Add(1)
		outbox := splicingOutbox(conn)
		outbox.Push(new(turn), []byte("a"), 1)
		outbox.Carry(new(turn), body, body, false)
		outbox.Push(new(turn), []byte("b"), 1)
		outbox.Flush()
		expectBytes(t, peer, []byte("[a]"))
		testkit.Await(t, "the writer to wait for room", transit.Copies.Awaited)
		transit.Copies.Add(-1)
		expectBytes(t, peer, append(bracketed(nil, body), "[b]"...))
		awaitNoCharge(t, transit)
	})
}

func TestAConnectionThatEndsWhileItWaitsToCopyKeepsNoCharge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit := tightTransit()
		transit.Copies.Add(1)
		conn, _ := chargedPipe(t, transit)
		outbox := splicingOutbox(conn)
		for range 2 { // The second round waits behind the batch.
			pass(outbox, []byte("a"))
			for range 2 {
				body := make([]byte, 2*usage.LargeBytes)
				outbox.Carry(new(turn), body, body, false)
			}
			outbox.Flush()
		}
		conn.Close(nil)
		conn.writers.Wait()
		transit.Copies.Add(-1)
		held := transit.Leaving.Used() + transit.Copies.Used() + transit.Queued.Used()
		if held != 0 || isWriting(outbox) || !transit.Copies.TryEnter() {
			t.Errorf("%d bytes are still charged, or the writing or its turn has not ended", held)
		}
	})
}

func TestWritingToAClientThatHasGoneCountsAsAHangUp(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
		must(t, peer.Close())
		outbox := splicingOutbox(conn)
		testkit.Await(t, "a write to fail", func() bool {
			pass(outbox, []byte("a"))
			outbox.Flush()
			return conn.ctx.Err() != nil
		})
		if cause := context.Cause(conn.ctx); !HungUp(cause) {
			t.Errorf("the connection ended with %v", cause)
		}
	})
}

func TestABlockedWriteEndsWithItsTimeout(t *testing.T) {
	eachKindOfSocket(t, func(t *testing.T, conn *Conn, _ net.Conn) {
		conn.Apply(&ConnOptions{WriteTimeout: time.Millisecond})
		piece := make([]byte, largeBytes)
		err := conn.writeWithinTimeout(slices.Repeat(net.Buffers{piece}, 1000))
		if testkit.ErrorIs(t, context.Cause(conn.ctx), errWriteTimeout); !HungUp(err) {
			t.Errorf("the write ended with %v", err)
		}
	})
}

// gatedEncoder encodes an item for each value that it is sent.
type gatedEncoder struct {
	padder
	gate chan struct{}
}

func (e *gatedEncoder) Encode(data []byte, i *item) []byte {
	<-e.gate
	return e.padder.Encode(data, i)
}

func TestFlushEncodesALargeMessageItselfUnlessThatMayBeSlow(t *testing.T) {
	for name, c := range map[string]struct {
		bytes          int
		inflates, slow bool
	}{
		"large":      {usage.LargeBytes + 1, false, false},
		"very large": {congestedBytes/2 + 1, false, true},
		"compressed": {1, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			eachKindOfSocket(t, func(t *testing.T, conn *Conn, peer net.Conn) {
				conn.ChargeTo(new(usage.Transit))
				encoder := &gatedEncoder{gate: make(chan struct{}, 1)}
				outbox := NewOutbox(conn, encoder)
				outbox.Carry(new(turn), item{}, make([]byte, c.bytes), c.inflates)
				if c.slow || conn.raw == nil {
					outbox.Flush() // It would never return, were it to encode.
					encoder.gate <- struct{}{}
				} else {
					encoder.gate <- struct{}{}
					if outbox.Flush(); len(encoder.gate) > 0 || isWriting(outbox) {
						t.Error("the message was left to a goroutine")
					}
				}
				expectBytes(t, peer, new(padder).Encode(nil, &item{}))
			})
		})
	}
}

package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/usage"
)

const largeBytes = 1 << 20

// tightTransit has room for no large message but the one that may always pass.
func tightTransit() *usage.Transit {
	transit := new(usage.Transit)
	transit.Reading.SetLimit(1)
	transit.Leaving.SetLimit(1)
	transit.Copies.SetLimit(1)
	transit.Queued.SetLimit(1)
	return transit
}

func chargedPipe(t *testing.T, transit *usage.Transit) (*Conn, net.Conn) {
	ours, theirs := net.Pipe()
	conn := NewConn(ours)
	conn.ChargeTo(transit)
	t.Cleanup(func() {
		conn.Close(nil)
		conn.writers.Wait()
	})
	return conn, theirs
}

// readFrame has a connection read a frame of that size, of which its client sends so many bytes.
func readFrame(t *testing.T, transit *usage.Transit, size, sent int) <-chan error {
	conn, client := chargedPipe(t, transit)
	outcome := make(chan error, 1)
	go func() { _, _ = client.Write(make([]byte, sent)) }() // It fails if the frame is given up.
	go func() {
		var err error
		for err == nil && len(conn.Buffered()) < size {
			err = conn.Fill(size)
		}
		conn.Settle()
		outcome <- err
	}()
	synctest.Wait()
	return outcome
}

// stall lets much time pass. A check for stalls is due just as that ends, and has to run before the test goes on.
func stall() {
	time.Sleep(10 * usage.StallTimeout)
	synctest.Wait()
}

func TestAClientThatStallsInALargeFrameIsClosedOnlyOnceAnotherWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit := tightTransit()
		stalled := readFrame(t, transit, largeBytes, largeBytes/2)
		stall()
		waiting := readFrame(t, transit, largeBytes, largeBytes)
		small := readFrame(t, transit, usage.LargeBytes, usage.LargeBytes)
		if len(stalled) != 0 || len(waiting) != 0 || len(small) != 1 {
			t.Fatalf("these have ended: stalled %d, waiting %d, small %d", len(stalled), len(waiting), len(small))
		}
		if err := <-stalled; !errors.Is(err, ErrStalledSending) {
			t.Errorf("the stalled reader ended with %v", err)
		}
		if err := errors.Join(<-waiting, <-small); err != nil || transit.Reading.Used() != 0 {
			t.Errorf("%d bytes are still reserved: %v", transit.Reading.Used(), err)
		}
	})
}

func TestALargeFrameWaitsForAsLongAsTheBrokerHasNoRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit := tightTransit()
		transit.Accepted.SetLimit(1)
		transit.Accepted.Add(1)
		first, second := readFrame(t, transit, largeBytes, largeBytes), readFrame(t, transit, largeBytes, largeBytes)
		stall()
		if len(first)+len(second) != 0 {
			t.Fatal("a reader did not wait")
		}
		transit.Accepted.Add(-1)
		if err := errors.Join(<-first, <-second); err != nil {
			t.Error(err)
		}
	})
}

// carry has a connection write a body. A pipe takes no pieces, so that makes a copy.
func carry(t *testing.T, transit *usage.Transit, body []byte) (*Conn, net.Conn) {
	conn, client := chargedPipe(t, transit)
	s := new(splicer)
	s.outbox = NewOutbox(conn, s)
	s.outbox.Carry(new(turn), body, body, false)
	s.outbox.Flush()
	synctest.Wait()
	return conn, client
}

func TestCopiesOfALargeMessageAreMadeInTurnAndAClientThatDoesNotReadMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit, body := tightTransit(), bytes.Repeat([]byte{'x'}, largeBytes)
		deaf, _ := carry(t, transit, body)
		stall()
		_, client := carry(t, transit, body)
		if deaf.ctx.Err() != nil || transit.Leaving.Used() != largeBytes || transit.Copies.Used()/largeBytes != 1 {
			t.Fatalf("%d bytes are leaving, and %d are copies: %v", transit.Leaving.Used(), transit.Copies.Used(), deaf.ctx.Err())
		}
		got := make([]byte, largeBytes+2)
		if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got[1:largeBytes+1], body) {
			t.Errorf("the body did not arrive: %v", err)
		}
		synctest.Wait()
		if err := deaf.Fill(1); !errors.Is(err, ErrStalledReceiving) {
			t.Errorf("the client that did not read ended with %v", err)
		}
		if held := transit.Leaving.Used() + transit.Copies.Used() + transit.Queued.Used(); held != 0 {
			t.Errorf("%d bytes are still charged", held)
		}
	})
}

func TestAnOutboxCongestsSoonerWhileOthersHoldTheSharedLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit := tightTransit()
		takes := func() (items int) {
			conn, _ := chargedPipe(t, transit)
			s := new(splicer)
			s.outbox = NewOutbox(conn, s)
			for ; !s.outbox.Congested(); items++ {
				s.outbox.Push(new(turn), []byte{1}, 1<<10)
			}
			s.outbox.Flush()
			return items
		}
		if first, second := takes(), takes(); first != congestedBytes>>10 || second != leanBytes>>10 {
			t.Errorf("the first took %d KiB, and the second %d", first, second)
		}
	})
}

func TestWhatAParserKeepsIsReservedOnceItIsLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transit := tightTransit()
		conn, _ := chargedPipe(t, transit)
		defer conn.Settle()
		if err := conn.ReserveParsed(usage.LargeBytes); err != nil || transit.Reading.Used() != 0 {
			t.Fatalf("a small message has reserved %d bytes: %v", transit.Reading.Used(), err)
		}
		if err := conn.ReserveParsed(largeBytes); err != nil || transit.Reading.Used() < largeBytes {
			t.Fatalf("a large message has reserved %d bytes: %v", transit.Reading.Used(), err)
		}
		conn.UnreserveParsed()
		if transit.Reading.Used() != 0 {
			t.Errorf("%d bytes are still reserved", transit.Reading.Used())
		}
	})
}

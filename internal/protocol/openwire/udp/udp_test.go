package udp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/network/discovery/discoverytest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

func readFrame(t *testing.T, s *session, size int) []byte {
	t.Helper()
	frame := make([]byte, size)
	if _, err := io.ReadFull(s, frame); err != nil {
		t.Fatal(err)
	}
	return frame
}

func TestFramesArriveWholeAndInOrderUnderLoss(t *testing.T) {
	if !discoverytest.Isolated(t) {
		return
	}
	c, s := connect(t)
	c.mu.Lock()
	c.percentLost = 10
	c.mu.Unlock()
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 60 {
		frame := frameOf(headBytes+random.IntN(20_000), byte(i))
		c.send(bytes.Clone(frame))
		must(s.Write(readFrame(t, s, len(frame))))
		if got := c.next(t); !bytes.Equal(got[headBytes:], frame[headBytes:]) {
			t.Fatalf("frame %d came back with %d bytes of %d, or changed", i, len(got), len(frame))
		}
	}
}

func TestAFrameLargerThanTheWindowArrives(t *testing.T) {
	c, s := connect(t)
	frame := frameOf(2<<20, 7)
	if must(s.Write(frame)); !bytes.Equal(c.next(t), frame) {
		t.Error("the frame has changed")
	}
}

func TestAResponseIsNeverFragmented(t *testing.T) {
	c, s := connect(t)
	failure := wire.Exception{Class: "java.lang.SecurityException", Message: strings.Repeat("😀", 2000)}
	must(s.Write(encoded(&wire.ExceptionResponse{Response: wire.Response{Correlation: 9}, Exception: failure})))
	frame := c.next(t)
	got := must(new(wire.Decoder).Decode(frame[wire.PrefixBytes:], false, version, 0)).(*wire.ExceptionResponse)
	if len(frame) > DefaultDatagramBytes || got.Correlation != 9 || got.Exception.Class != failure.Class || got.Exception.Message == "" {
		t.Errorf("got %d bytes: %.100v", len(frame), got)
	}
}

// bench is a port without a socket. It keeps what it would have sent.
type bench struct {
	*listener
	sent chan datagram
}

var peer = netip.MustParseAddrPort("127.0.0.1:1")

func newBench(t testing.TB) bench {
	b := bench{sent: make(chan datagram, 1000), listener: &listener{
		Port: carrier.NewPort[netip.AddrPort, *session](), address: new(net.UDPAddr),
		options: Options{DatagramBytes: DefaultDatagramBytes, MaxInactivity: patience},
	}}
	b.send = func(data []byte, _ netip.AddrPort) {
		select {
		case b.sent <- bytes.Clone(data):
		default:
		}
	}
	t.Cleanup(b.Dismiss)
	return b
}

func (b bench) put(number int32, d datagram) {
	d.put(numberAt, number)
	b.receive(d, peer)
}

// prove uses up the numbers 1 and 2.
func (b bench) prove() *session {
	b.put(1, frameOf(headBytes, 0))
	b.put(2, newReplay(1, (<-b.sent).number()-1))
	s := must(b.Accept()).(*session)
	must(s.Read(make([]byte, 1<<10)))
	return s
}

func firstFragment(number int32, size int) datagram {
	frame := frameOf(size, 1)
	frame.put(numberAt, number)
	return newFragment(frame[:20], false)
}

func TestAForgedAddressGetsNoConnectionAndNoMoreThanItSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.put(1, frameOf(headBytes, 0))
		b.put(2, newReplay(1, (<-b.sent).number()^1<<20))
		s, _ := b.Find(peer)
		time.Sleep(2 * patience)
		if _, kept := b.Find(peer); kept || s.proven.Load() || len(b.sent) != 1 || len(<-b.sent) != headBytes {
			t.Errorf("kept: %v; proven: %v; %d more datagrams", kept, s.proven.Load(), len(b.sent))
		}
	})
}

func TestAClientOfAnEarlierConnectionIsToldToGo(t *testing.T) {
	b := newBench(t)
	b.put(100, frameOf(headBytes, 0))
	b.put(7, frameOf(headBytes, 0))
	first := <-b.sent
	b.put(8, newReplay(5, (<-b.sent).number()-1))
	if _, kept := b.Find(peer); kept || string(first) != farewell || string(<-b.sent) != farewell {
		t.Error("the client was not dismissed")
	}
}

func TestANewClientAtTheSameAddressDoesNotInheritTheConnection(t *testing.T) {
	b := newBench(t)
	s := b.prove()
	must(s.Write(frameOf(headBytes, 0)))
	b.put(3, newReplay(2, s.secret-1))
	if b.put(2, newReplay(1, s.secret-1)); s.Err() != nil {
		t.Fatalf("a duplicate has ended it: %v", s.Err())
	}
	if b.put(4, newReplay(1, s.secret-1)); !errors.Is(s.Err(), errForeign) {
		t.Errorf("got %v", s.Err())
	}
}

func TestAClientThatDoesNotReadHoldsUpTheWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newBench(t).prove()
		written, err := -1, error(nil)
		for ; err == nil; written++ {
			_, err = s.Write(frameOf(100, 0))
		}
		if written != windowDatagrams || !errors.Is(err, transport.ErrSilent) {
			t.Errorf("got %v after %d frames", err, written)
		}
	})
}

// Java gives up on a response after two seconds, and only a probe shows that its request was lost.
func TestAQuietClientIsProbedSeveralTimesWhileItWouldWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.prove()
		for number := int32(3); number < 8; number++ {
			start, probe := time.Now(), <-b.sent
			if waited := time.Since(start); waited > time.Second/2 {
				t.Fatalf("a probe came after %v", waited)
			}
			b.put(number, newReplay(1, probe.number()-1))
		}
	})
}

func TestAGapIsNotAskedForAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.prove()
		b.put(4, frameOf(headBytes, 0))
		start, d := time.Now(), <-b.sent
		for d[typeAt] != typeReplay {
			d = <-b.sent
		}
		if waited := time.Since(start); waited < shortestPause || !bytes.Equal(d, newReplay(3, 3)) {
			t.Errorf("got %v after %v", d, waited)
		}
	})
}

func TestACommandBetweenFragmentsComesAfterThem(t *testing.T) {
	b := newBench(t)
	s := b.prove()
	b.put(6, newFragment(bytes.Repeat([]byte{1}, 10), true))
	b.put(3, firstFragment(3, 30))
	b.put(5, newReplay(9, 9))
	b.put(4, frameOf(12, 2))
	if got := readFrame(t, s, 42); got[29] != 1 || got[41] != 2 {
		t.Errorf("got %v", got)
	}
}

func TestWhatCannotBeRepairedEndsTheConnection(t *testing.T) {
	flood := func(b bench, from int32) {
		for number := from; number < 100; number++ {
			b.put(number, frameOf(1000, 0))
		}
	}
	for want, act := range map[error]func(bench){
		errFlooded: func(b bench) { flood(b, 3) },
		errLost: func(b bench) {
			b.put(4+clientKeeps, frameOf(headBytes, 0))
			time.Sleep(2 * lastChance)
		},
		errInterleaved: func(b bench) {
			b.put(3, firstFragment(3, 30))
			b.put(4, firstFragment(4, 30))
		},
		errFragments: func(b bench) {
			b.put(3, firstFragment(3, 30))
			b.put(4, newFragment([]byte{1}, true))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t)
			s := b.prove()
			if act(b); !errors.Is(s.Err(), want) {
				t.Errorf("got %v, and not %v", s.Err(), want)
			}
		})
	}
}

func FuzzDatagrams(f *testing.F) {
	numbered := func(number int32, d datagram) []byte {
		d.put(numberAt, number)
		return d
	}
	f.Add(numbered(3, firstFragment(3, 22)), numbered(5, newReplay(1, 2)), numbered(4, newFragment([]byte{1, 2}, true)))
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		b := newBench(t)
		s := b.prove()
		for _, d := range [][]byte{first, second, third} {
			b.receive(d, peer)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if held := len(s.stream) - s.offset; held > len(first)+len(second)+len(third) {
			t.Errorf("%d bytes came of fewer", held)
		}
	})
}

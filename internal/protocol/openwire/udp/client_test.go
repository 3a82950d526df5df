package udp

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func listen(t *testing.T) net.Listener {
	l := must(Listen(Options{Address: "127.0.0.1:0", DatagramBytes: DefaultDatagramBytes, MaxInactivity: patience}, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { must(0, l.Close()) })
	return l
}

// client has the habits of Java's that the broker relies on, but forgets nothing. It loses datagrams in both directions.
type client struct {
	socket net.Conn
	frames chan []byte

	mu          sync.Mutex // guards what follows
	percentLost int
	random      *rand.Rand
	sent        []datagram
	expected    int32
	early       map[int32]datagram
	joined      []byte
}

func dial(t *testing.T, l net.Listener) *client {
	c := &client{
		socket: must(new(net.Dialer).DialContext(t.Context(), "udp", l.Addr().String())), frames: make(chan []byte, 1000),
		random: rand.New(rand.NewPCG(1, 2)), expected: 1, early: map[int32]datagram{},
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for buffer := make([]byte, DefaultDatagramBytes); ; {
			if n, err := c.socket.Read(buffer); err == nil {
				c.receive(bytes.Clone(buffer[:n]))
			} else if errors.Is(err, net.ErrClosed) {
				return
			}
		}
	})
	t.Cleanup(func() {
		must(0, c.socket.Close())
		reading.Wait()
	})
	return c
}

func (c *client) loses() bool { return c.random.IntN(100) < c.percentLost }

func (c *client) emit(d datagram) {
	if !c.loses() {
		_, _ = c.socket.Write(d) // The broker may have stopped.
	}
}

func (c *client) number(d datagram) {
	c.sent = append(c.sent, d)
	d.put(numberAt, int32(len(c.sent)))
	c.emit(d)
}

func (c *client) send(frame datagram) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if frame.put(numberAt, int32(len(c.sent)+1)); len(frame) <= DefaultDatagramBytes {
		c.number(frame)
		return
	}
	for len(frame) > 0 {
		n := min(len(frame), DefaultDatagramBytes-fragmentHeadBytes)
		c.number(newFragment(frame[:n], n == len(frame)))
		frame = frame[n:]
	}
}

func (c *client) receive(d datagram) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.loses() || string(d) == farewell || d[typeAt] == typeGreeting:
		return
	case d[typeAt] == typeReplay:
		for _, again := range c.sent[d.word(headBytes)-1 : d.word(headBytes+4)] {
			c.emit(again)
		}
		return
	case d.number() > c.expected+5 || d.number() < c.expected-5:
		c.number(newReplay(c.expected, max(d.number()-1, c.expected)))
	}
	for c.early[d.number()] = d; c.early[c.expected] != nil; c.expected++ {
		if d = c.early[c.expected]; !d.isFragment() {
			c.frames <- d
		} else if c.joined = append(c.joined, d[fragmentHeadBytes:]...); d[typeAt] == typeLastFragment {
			c.frames <- c.joined
			c.joined = nil
		}
	}
}

func (c *client) next(t *testing.T) []byte {
	t.Helper()
	select {
	case frame := <-c.frames:
		return frame
	case <-time.After(patience):
		t.Fatal("the client got no frame")
		return nil
	}
}

// connect returns both ends of a connection, after the greeting and the first frame.
func connect(t *testing.T) (*client, *session) {
	l := listen(t)
	c := dial(t, l)
	c.send(frameOf(headBytes, 0))
	s := must(l.Accept()).(*session)
	s.Stay()
	stop := time.AfterFunc(2*patience, func() { s.End(errors.New("the test takes too long")) }).Stop
	t.Cleanup(func() { stop() })
	readFrame(t, s, len(carrier.Greeting(version)))
	readFrame(t, s, headBytes)
	return c, s
}

// frameOf returns a frame of that size, filled with a byte.
func frameOf(size int, fill byte) datagram {
	d := newDatagram(typeLastMessage, 0, size)
	copy(d[headBytes:], bytes.Repeat([]byte{fill}, size))
	return d
}

func encoded(command wire.Command) []byte {
	return must(new(wire.Encoder).Append(nil, command, version))
}

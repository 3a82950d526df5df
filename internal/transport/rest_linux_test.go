package transport

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// echo is a protocol whose frames are two bytes, which it sends back.
type echo struct {
	*Conn
	start func(*Conn)
	ended chan error
	// becameBusy is closed when the connection first keeps its goroutine.
	becameBusy chan struct{}
	wasBusy    bool
}

func (e *echo) StartReading() error {
	e.start(e.Conn)
	return nil
}

func (e *echo) ParseFrame() (frame []byte, want int, err error) {
	if len(e.Buffered()) < 2 {
		return nil, 2, nil
	}
	frame, _ = e.Take(2)
	return frame, 0, nil
}

func (e *echo) HandleFrame(frame []byte) error {
	if string(frame) == "!!" {
		panic("a fault in the adapter")
	}
	if e.isBusy() && !e.wasBusy {
		e.wasBusy = true
		close(e.becameBusy)
	}
	_, err := e.socket.Write(frame)
	return err
}

func (*echo) PauseReading()             {}
func (*echo) Trim()                     {}
func (e *echo) EndReading(reason error) { e.ended <- reason }

// echoClient is both ends of a connection to a listener of its own.
type echoClient struct {
	*testing.T
	listener *Listener
	server   *echo
	socket   net.Conn
}

func connectToEcho(t *testing.T, start func(*Conn)) *echoClient {
	t.Parallel()
	listener, err := Listen(Options{Address: "127.0.0.1:0"}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	accepted := make(chan *echo, 1)
	listener.Serve(func(conn *Conn) {
		e := &echo{Conn: conn, start: start, ended: make(chan error, 1), becameBusy: make(chan struct{})}
		accepted <- e
		Serve(conn, e)
	})
	socket, err := net.Dial("tcp", listener.Address().String())
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	return &echoClient{t, listener, <-accepted, socket}
}

func (c *echoClient) awaitRest() {
	c.Helper()
	testkit.Await(c, "the connection to rest", func() bool {
		c.server.mu.Lock()
		defer c.server.mu.Unlock()
		return c.server.atRest
	})
}

func (c *echoClient) exchange(sent, want string) {
	c.Helper()
	_, err := io.WriteString(c.socket, sent)
	must(c, err)
	got := make([]byte, len(want))
	_, err = io.ReadFull(c.socket, got)
	if err != nil || string(got) != want {
		c.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func (c *echoClient) makeBusy() {
	c.Helper()
	for range 100_000 {
		c.exchange("ab", "ab")
		select {
		case <-c.server.becameBusy:
			return
		default:
		}
	}
	c.Fatal("the connection never kept its goroutine")
}

func (c *echoClient) expectEnd(want error) {
	c.Helper()
	select {
	case got := <-c.server.ended:
		if !errors.Is(got, want) {
			c.Errorf("the reading ended with %v, want %v", got, want)
		}
	case <-time.After(patience):
		c.Fatal("the reading did not end")
	}
}

func TestConnectionRestsBetweenFramesAndLosesNoByte(t *testing.T) {
	c := connectToEcho(t, func(*Conn) {})
	c.awaitRest()
	c.exchange("abc", "ab")
	c.exchange("d", "cd")
	c.awaitRest()
	c.exchange("ef", "ef")
}

func TestHangUpBehindTheLastFrameIsNoticed(t *testing.T) {
	c := connectToEcho(t, func(*Conn) {})
	c.awaitRest()
	socket := c.socket.(*net.TCPConn)
	raw, err := socket.SyscallConn()
	must(t, err)
	// A corked socket sends the frame and the hang-up in one packet.
	must(t, raw.Control(func(fd uintptr) { must(t, syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, 1)) }))
	c.exchange("ab", "")
	must(t, socket.CloseWrite())
	c.expectEnd(io.EOF)
}

func TestFramesThatComeAsTheReaderRestsAreRead(t *testing.T) {
	c := connectToEcho(t, func(*Conn) {})
	for range 500 {
		c.exchange("ab", "")
		c.exchange("cd", "abcd")
	}
}

func TestBusyConnectionRestsOnceItIsQuiet(t *testing.T) {
	c := connectToEcho(t, func(*Conn) {})
	c.makeBusy()
	c.awaitRest()
	c.exchange("cd", "cd")
}

func TestConnectionAtRestEndsAsAnyOther(t *testing.T) {
	errEvicted := errors.New("evicted")
	for name, test := range map[string]struct {
		start func(*Conn)
		end   func(*echoClient)
		want  error
	}{
		"the client hangs up":  {func(*Conn) {}, func(c *echoClient) { _ = c.socket.Close() }, io.EOF},
		"the broker closes it": {func(*Conn) {}, func(c *echoClient) { c.server.Close(errEvicted) }, errEvicted},
		"the listener closes":  {func(*Conn) {}, func(c *echoClient) { must(c, c.listener.Close()) }, ErrStopping},
		"the adapter panics":   {func(*Conn) {}, func(c *echoClient) { c.exchange("!!", "") }, panics.ErrPanic},
		"it is interrupted":    {(*Conn).InterruptOnStop, func(c *echoClient) { must(c, c.listener.Close()) }, ErrStopping},
		"it stays silent":      {func(*Conn) {}, func(c *echoClient) { c.server.Watch(Heartbeat{MaxSilence: time.Millisecond}) }, ErrSilent},
	} {
		t.Run(name, func(t *testing.T) {
			c := connectToEcho(t, test.start)
			c.awaitRest()
			test.end(c)
			c.expectEnd(test.want)
		})
	}
}

func TestBusyConnectionIsInterrupted(t *testing.T) {
	c := connectToEcho(t, (*Conn).InterruptOnStop)
	c.makeBusy()
	must(t, c.listener.Close())
	c.expectEnd(ErrStopping)
}

func TestBlockedReadersHoldUpNoOtherConnection(t *testing.T) {
	const connections = 100
	started, release := make(chan *Conn, connections), make(chan struct{})
	r := newReaders(func(c *Conn) {
		started <- c
		<-release
	})
	defer r.close()
	defer close(release)
	for round := range 2 { // The second one finds readers that are free.
		waiting := map[*Conn]bool{}
		for range connections {
			c := new(Conn)
			waiting[c] = true
			r.add(c)
		}
		for len(waiting) > 0 {
			select {
			case c := <-started:
				delete(waiting, c)
			case <-time.After(patience):
				t.Fatalf("in round %d, %d connections got no reader", round, len(waiting))
			}
		}
		for range connections {
			release <- struct{}{}
		}
	}
}

func TestCrowdThatWakesAtOnceIsReadAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const crowd = 5000
		var started atomic.Int64
		lock := make(chan struct{})
		r := newReaders(func(*Conn) {
			started.Add(1)
			<-lock
		})
		defer r.close()
		expect := func(want int) {
			t.Helper()
			synctest.Wait()
			if got := started.Load(); got != int64(min(want, crowd)) {
				t.Errorf("%d connections have had a reader, want %d", got, want)
			}
		}
		for range crowd {
			r.add(nil)
		}
		expect(r.places)
		time.Sleep(placePeriod)
		expect(2 * r.places)
		close(lock)
		expect(crowd)
	})
}

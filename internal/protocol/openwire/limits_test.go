package openwire_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestProbesLeaveNoWarningAndNoGoroutine(t *testing.T) {
	identity := securitytest.NewIdentity(t, "broker", nil)
	trusting := &tls.Config{RootCAs: identity.Pool(), ServerName: "127.0.0.1"}
	for _, secure := range []bool{false, true} {
		f := start(t, func(o *server.Options, c *server.Connector) {
			if secure {
				c.Scheme, c.Secure, o.Keys = "ssl", true, &keystore.Keys{Identities: []tls.Certificate{*identity.TLS()}}
			}
		})
		goroutines := runtime.NumGoroutine()
		for i := range 40 {
			s := f.open()
			if i%2 == 0 {
				f.must(s.Conn.(*net.TCPConn).SetLinger(0)) // It closes with a reset.
			}
			if secure && i%4 < 2 {
				f.must(tls.Client(s, trusting).HandshakeContext(f.ctx))
			}
			f.must(s.Close())
		}
		// Connections are accepted in order, so this one shows that all probes have been.
		options := client.Options{User: "user"}
		if secure {
			options.TLS = trusting
		}
		conn, err := f.dial(options)
		f.must(err)
		f.expectEmpty(conn, "q")
		f.must(conn.Close())
		f.await("the probes' goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
		if f.stop(); f.warnings() != "" {
			t.Errorf("the log has:\n%s", f.warnings())
		}
	}
}

func TestAConnectorMayRefuseOlderVersions(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) { c.OpenWire.OldestVersion = wire.NewestVersion })
	s := f.open()
	s.write(f.frame(&wire.WireFormatInfo{Version: wire.NewestVersion - 1}))
	f.must(s.end())
	f.awaitWarning("version 11, and 12 is the oldest")
	f.expectEmpty(f.logIn("root"), "q")
}

func TestAStrangerThatStallsIsDropped(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) { c.OpenWire.StrangerTimeout = 300 * time.Millisecond })
	unused := f.greet(wire.Offer{})
	silent, halfway, deaf := f.open(), f.greet(wire.Offer{}), f.greet(wire.Offer{})
	halfway.write([]byte("\x00\x00\x10\x00\x03"))
	flood := bytes.Repeat(f.frame(&wire.KeepAliveInfo{Base: asking}), 10_000)
	var err error
	for err == nil {
		_, err = deaf.Write(flood)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a stranger that never reads was kept")
	}
	f.must(silent.end())
	f.must(halfway.end())
	f.awaitWarning("stalled before it had logged in")
	// Java logs in only when its connection is first used.
	unused.ask(&wire.ConnectionInfo{Connection: info.Connection{ID: "late", ClientID: "late"}, Password: passwordOf("")})
}

func TestKeepAlivesKeepAnIdleClientAndSilenceEndsOne(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) {
		c.OpenWire.MaxInactivity, c.OpenWire.InitialDelay = time.Second, 0
	})
	idle := f.logIn("idle")
	silent := f.greet(wire.Offer{MaxInactivity: time.Hour})
	if _, ok := silent.next().(*wire.KeepAliveInfo); !ok {
		t.Error("the broker sent no keep-alive")
	}
	f.must(silent.end())
	f.awaitWarning("silent for too long")
	f.expectEmpty(idle, "q")
}

func TestAConsumerThatNeverReadsHoldsLittleAndStallsNobody(t *testing.T) {
	const messages, bodyBytes = 1500, 64 << 10
	f := start(t)
	deaf := f.logInRaw("deaf")
	deaf.ask(&wire.ConsumerInfo{Consumer: info.Consumer{ID: message.ClientID{Connection: "deaf"}, Destination: named("q"), Prefetch: 1 << 30}})
	conn, body := f.logIn("user"), strings.Repeat("x", bodyBytes)
	before := liveHeapBytes()
	for range messages {
		f.must(conn.Send(text("q", body)))
	}
	// Queues share a cache of 32 MiB.
	if grown := liveHeapBytes() - before; grown > messages*bodyBytes*2/3 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	consumer := f.subscribe(conn, "q")
	for range messages / 2 {
		f.must(conn.Acknowledge(f.expect(consumer, body)))
	}
}

func TestAClientThatAsksButNeverReadsIsNoLongerRead(t *testing.T) {
	f := start(t)
	long := &wire.DestinationInfo{Base: asking, Destination: info.Destination{Name: named("secret" + strings.Repeat("x", 4000))}}
	for i, command := range []wire.Command{&wire.FlushCommand{Base: asking}, long} {
		deaf, frame := f.logInRaw(fmt.Sprint("deaf", i)), f.frame(command)
		flood := bytes.Repeat(frame, 1+(64<<10)/len(frame))
		before := liveHeapBytes()
		var err error
		for sent := 0; err == nil && sent < 1<<30; sent += len(flood) {
			f.must(deaf.SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
			_, err = deaf.Write(flood)
		}
		if grown := liveHeapBytes() - before; !errors.Is(err, os.ErrDeadlineExceeded) || grown > 16<<20 {
			t.Errorf("a flood of %T grew the heap by %d bytes: %v", command, grown, err)
		}
	}
	f.expectEmpty(f.logIn("user"), "q")
}

func TestLargeMessagesPassAndOversizedOnesFailAlone(t *testing.T) {
	const limit = 8 << 20
	f := start(t, func(_ *server.Options, c *server.Connector) { c.OpenWire.MaxFrameBytes = limit })
	conn := f.logIn("user")
	consumer := f.subscribe(conn, "q")
	var replies []client.Reply
	sizes := []int{1, 64<<10 - 300, 64 << 10, 2, limit - 4096, 3}
	body := func(size int) string { return strings.Repeat("0123456", size/7+1)[:size] }
	for _, size := range sizes {
		replies = append(replies, conn.Pipeline(text("q", body(size))))
	}
	for i, size := range sizes {
		f.must(replies[i].Wait())
		f.must(conn.Acknowledge(f.expect(consumer, body(size))))
	}
	f.must(consumer.Close())

	f.refused(conn.Send(text("q", body(limit-1024))), "too large")
	if err := conn.Send(text("q", body(limit))); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("the client sent more than the broker had offered to take: %v", err)
	}
	f.expectEmpty(conn, "q")
}

func TestMaximumConnectionsIsNamedInTheLog(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) { c.Listen.MaxConnections = 1 })
	first := f.logIn("first")
	if _, err := f.dial(client.Options{}); err == nil {
		t.Fatal("a second client got in")
	}
	f.awaitWarning("maximumConnections")
	f.expectEmpty(first, "q")
	f.must(first.Close())
	f.await("the next client gets in", func() bool {
		_, err := f.dial(client.Options{})
		return err == nil
	})
}

func TestAStrangerMakesWayOnAFullPortButAUserDoesNot(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) {
		c.Listen.MaxConnections, c.OpenWire.StrangerTimeout = 2, 500*time.Millisecond
	})
	first, stranger := f.logIn("first"), f.greet(wire.Offer{})
	f.await("a user takes the stranger's place", func() bool {
		_, err := f.dial(client.Options{User: "second"})
		return err == nil
	})
	f.must(stranger.end())
	f.awaitWarning("had not logged in")
	if _, err := f.dial(client.Options{User: "third"}); err == nil {
		t.Error("a third client got in")
	}
	f.expectEmpty(first, "q")
}

func TestKeepAlivesAndAcksGoOnWhileAProducerIsBlocked(t *testing.T) {
	f := start(t, func(o *server.Options, c *server.Connector) {
		o.Broker.DefaultPolicy.InMemory.Queue, o.Broker.DefaultPolicy.MemoryBytes = true, 1
		c.OpenWire.MaxInactivity, c.OpenWire.InitialDelay = time.Second, 0
	})
	conn := f.logIn("user")
	f.must(conn.Send(text("q", "first")))
	blocked := conn.Pipeline(text("q", "second"))
	f.awaitWarning("memoryLimit")
	// Each of these is dropped after a second's silence. Neither side of the blocked connection would bear three.
	for range 3 {
		f.must(f.greet(wire.Offer{MaxInactivity: time.Hour}).end())
	}
	consumer := f.subscribe(conn, "q")
	f.must(conn.Acknowledge(f.expect(consumer, "first")))
	f.must(blocked.Wait())
	f.expect(consumer, "second")
}

func TestARolledBackTransactionLeavesNoTrace(t *testing.T) {
	f := start(t)
	conn := f.logIn("user")
	f.must(conn.Send(text("from", "moved")))
	consumer := f.subscribe(conn, "from")
	tx, err := conn.Begin()
	f.must(err)
	f.must(tx.Acknowledge(f.expect(consumer, "moved")))
	f.must(tx.Send(text("to", "moved")))
	f.must(tx.Rollback())
	f.must(consumer.Close())
	if d := f.expect(f.subscribe(conn, "from"), "moved"); d.Redeliveries != 1 {
		t.Errorf("it was redelivered %d times", d.Redeliveries)
	}
	f.expectEmpty(conn, "to")
}

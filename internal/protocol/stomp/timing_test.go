package stomp_test

import (
	"log/slog"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/message"
	openwire "github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/protocol/stomp"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/memory"
	"github.com/godwit-mq/godwit/internal/transport"
)

// timed notes the longest time for which nothing could be read.
type timed struct {
	net.Conn
	longest time.Duration
}

func (c *timed) Read(data []byte) (int, error) {
	defer func(start time.Time) { c.longest = max(c.longest, time.Since(start)) }(time.Now())
	return c.Conn.Read(data)
}

func TestNoGapInTheOutputExceedsTheHeartBeatWheneverMessagesCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log := &fixture{TB: t}, slog.New(slog.DiscardHandler)
		b, err := core.New(broker.Options{
			Settings: policy.DefaultSettings(), Store: memory.New(memory.Options{}), Formats: []message.Format{openwire.Format}, Logger: log,
		})
		f.must(err)
		near, far := net.Pipe()
		go stomp.Serve(transport.NewConn(far), b, server.DefaultConnector().STOMP, log)
		socket := &timed{Conn: near}
		c := stomptest.New(t, socket)
		c.Connect("accept-version:1.2", "heart-beat:0,1000")
		c.Do("SUBSCRIBE", "", orders, "id:1")
		f.must(socket.SetDeadline(time.Now().Add(time.Hour)))
		for pause := time.Millisecond; pause < 3*time.Second; pause += 37 * time.Millisecond {
			time.AfterFunc(pause, func() { c.Post("SEND", "now and then", orders) })
			c.Expect("now and then")
		}
		if socket.longest > time.Second {
			t.Errorf("the broker was silent for %v", socket.longest)
		}
		f.must(socket.Close())
		synctest.Wait()
		f.must(b.Close())
	})
}

func TestUnsubscribingInMidStreamGetsItsReceiptAndReturnsTheUnacknowledged(t *testing.T) {
	f := start(t)
	f.send("a", "b", "c", "d")
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:1", "ack:client-individual", "activemq.prefetchSize:2")
	c.Expect("a")
	c.Post("ACK", "", naming(c.Expect("b"))...)
	c.Do("UNSUBSCRIBE", "", "id:1")
	f.expectLeft("a", "c", "d")
}

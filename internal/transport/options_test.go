package transport

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestKeepAlivesAndTheLimitOnSilenceCanEachBeTurnedOff(t *testing.T) {
	for name, c := range map[string]struct {
		options                 ConnOptions
		required, beats, closes bool
	}{
		"useKeepAlive":               {options: ConnOptions{NoKeepAlive: true}, closes: true},
		"useKeepAlive, where needed": {options: ConnOptions{NoKeepAlive: true}, required: true, beats: true, closes: true},
		"useInactivityMonitor":       {options: ConnOptions{NoInactivityMonitor: true}, beats: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			socket, _ := net.Pipe()
			conn := NewConn(socket)
			defer conn.Close(nil)
			conn.Apply(&c.options)
			var beaten atomic.Bool
			conn.Watch(Heartbeat{Interval: time.Second, MaxSilence: 3 * time.Second, Required: c.required, Beat: func() { beaten.Store(true) }})
			go func() { _ = conn.Fill(1) }()
			time.Sleep(time.Minute)
			if closed := context.Cause(conn.ctx) != nil; closed != c.closes || beaten.Load() != c.beats {
				t.Errorf("%s: closed %t, beaten %t", name, closed, beaten.Load())
			}
		})
	}
}

func TestAWriteTimeoutClosesOnlyAConnectionWhoseWriteIsBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		socket, peer := net.Pipe()
		conn := NewConn(socket)
		conn.Apply(&ConnOptions{WriteTimeout: 5 * time.Second})
		outbox := NewOutbox(conn, new(padder))
		write := func() {
			outbox.Reply(new(turn), item{}, 1)
			outbox.Flush()
		}
		write()
		time.Sleep(4 * time.Second)
		testkit.Must(peer.Read(make([]byte, 1024)))
		time.Sleep(time.Minute)
		must(t, context.Cause(conn.ctx))
		write()
		time.Sleep(6 * time.Second)
		testkit.ErrorIs(t, context.Cause(conn.ctx), errWriteTimeout)
	})
}

package adapter

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Subscribe opens a consumer for a client that cannot pull. If a policy wants consumers to, it gets a prefetch of 1.
func Subscribe(t *queue.Turn, c *core.Connection, described info.Consumer, sink queue.Sink) (*broker.Consumer, error) {
	consumer, err := c.Subscribe(t, described, sink)
	if err == nil && consumer.Info().Prefetch == 0 {
		consumer.SetPrefetch(t, 1)
	}
	return consumer, err
}

// TagOf returns what a dispatch is acknowledged by. A consumer of several queues may have a copy from each.
func TagOf(d queue.Dispatch) queue.Tag {
	if d.Destination.Kind.IsTopic() {
		return queue.Tag{Sequence: d.Sequence}
	}
	return queue.Tag{Sequence: d.Sequence, Destination: d.Destination}
}

// Acknowledge acknowledges one message outside any transaction.
func Acknowledge(t *queue.Turn, c *broker.Consumer, tag queue.Tag) {
	_ = c.Acknowledge(t, queue.One(tag), info.Transaction{}) // Only a transaction can make it fail.
}

// Resume lets dispatch go on after a socket was congested. The connection is nil if the client has not logged in.
func Resume(c *core.Connection) {
	if c != nil {
		queue.InTurn(c.Resume)
	}
}

// Gate keeps what the core dispatches before the client has been told of its subscription. That is little, as a sink
// whose gate is shut reports that it is congested. Hold and Open are called under the lock that orders the sink's output.
type Gate struct {
	open atomic.Bool
	held []queue.Dispatch
}

// IsOpen reports whether Open has been called. It needs no lock.
func (g *Gate) IsOpen() bool { return g.open.Load() }

// Hold keeps a dispatch and returns true, unless the gate is open.
func (g *Gate) Hold(d queue.Dispatch) bool {
	if g.IsOpen() {
		return false
	}
	g.held = append(g.held, d)
	return true
}

// Open returns what was kept, in order. The caller sends that, and resumes the consumer.
func (g *Gate) Open() []queue.Dispatch {
	held := g.held
	g.held = nil
	g.open.Store(true)
	return held
}

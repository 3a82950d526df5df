package broker

import (
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Offer is Send for a client that has a connection for each message, and tries again if it gets no answer.
// A message that a limit still holds up when the connection ends is given up.
func (c *Connection) Offer(t *queue.Turn, m *message.Message, done Done) {
	c.throttle(t)
	switch m, err := c.accept(t, m); {
	case err != nil:
		done(t, err)
	case c.broker.rules.Load().isService(m.Destination):
		c.serve(t, m, done)
	default:
		c.perform(t, laneKey{destination: m.Destination}, work{message: m, done: done, abandon: c.peer.Done()})
	}
}

package broker

import (
	"net"

	"github.com/godwit-mq/godwit/internal/queue"
)

// AwaitSync is Sync for a reader that has nothing else to do. All that the connection has asked for, parked sends aside,
// has been answered when it returns nil.
func (c *Connection) AwaitSync(t *queue.Turn) error {
	synced := make(chan error, 1)
	c.Sync(t, func(_ *queue.Turn, err error) { synced <- err })
	t.Finish()
	select {
	case err := <-synced:
		return err
	case <-c.peer.Done():
		return net.ErrClosed
	}
}

package transport

import (
	"errors"
	"time"
)

// farewellPatience is how long a connection may take over its last frames when the listener closes.
const farewellPatience = 500 * time.Millisecond

// InterruptOnStop has the closing of the listener end only the reading, with ErrStopping. The reader can then answer what
// it has taken on, and send its protocol's close.
func (c *Conn) InterruptOnStop() {
	c.OnDismissal(func(reason error) {
		if !errors.Is(reason, ErrStopping) {
			c.Close(reason)
			return
		}
		c.interrupted.Store(true)
		c.CloseAfter(farewellPatience, reason)
		if c.socket.SetReadDeadline(time.Now()) != nil {
			c.Close(reason) // A tunnel's socket has no deadlines.
		}
		c.wake()
	})
}

// BeginFarewell says that the reader has finished with the broker, and only waits for the client to take its last frames
// and hang up. A broker that is stopping does not wait for that before it gives up its store.
func (c *Conn) BeginFarewell() {
	if l := c.listener; l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.finish(c)
	}
}

// Stop ends a connection that has no listener, as the closing of a listener would.
func (c *Conn) Stop() { c.dismiss(ErrStopping) }

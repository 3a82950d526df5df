package transport

import (
	"io"
	"time"

	"github.com/coder/websocket"
)

// CloseAfter closes the connection when a time has passed, unless that is 0 or stop is called first.
func (c *Conn) CloseAfter(timeout time.Duration, reason error) (stop func() bool) {
	if timeout == 0 {
		return func() bool { return false }
	}
	return time.AfterFunc(timeout, func() { c.Close(reason) }).Stop
}

// AwaitHangUp drops what the client sends until it has closed its end, or a second has passed. It is for clients that
// report a lost connection, and not the refusal before it, if both come at once. Only the reader may call it.
func (c *Conn) AwaitHangUp() {
	defer c.CloseAfter(time.Second, nil)()
	_, _ = io.Copy(io.Discard, c.stream) // Whatever fails here, the client has gone.
}

// HangUp tells the client that no more will come, and gives it a moment to close its end. A socket that is closed with
// input unread is reset, which can destroy the last words that the client has yet to read. Only the reader may call it.
func (c *Conn) HangUp() {
	const patience = 2 * time.Second
	defer c.CloseAfter(patience, nil)()
	// Whatever fails here, the client has gone.
	if c.interrupted.Load() || c.isBusy() {
		_ = c.socket.SetReadDeadline(time.Time{})
	}
	if c.web != nil {
		_ = c.web.conn.Close(websocket.StatusNormalClosure, "")
	} else if half, ok := c.stream.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

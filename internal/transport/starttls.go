package transport

import "crypto/tls"

// StartTLS makes the handshake on a connection that began in the clear. It drops the input that is buffered, so that
// nothing from before the handshake can pass for what came after it. The caller has flushed its output, and until this
// returns nobody else may use the connection, except to close it.
func (c *Conn) StartTLS(config *tls.Config) error {
	c.writers.Wait()
	c.giveBack()
	secure := tls.Server(c.socket, config)
	c.secure, c.stream, c.raw = secure, secure, nil
	if err := secure.HandshakeContext(c.ctx); err != nil {
		return c.endInput(err)
	}
	return nil
}

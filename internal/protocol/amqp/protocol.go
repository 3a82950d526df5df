package amqp

// Protocol tells operators what the client speaks.
func (*connection) Protocol() string { return "AMQP" }

// Unwritten tells operators how far the client is behind with reading.
func (c *connection) Unwritten() (frames int, congested bool) { return c.outbox.Unwritten() }

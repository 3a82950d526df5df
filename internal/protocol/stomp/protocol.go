package stomp

// Protocol tells operators what the client speaks.
func (*link) Protocol() string { return "STOMP" }

// Unwritten tells operators how far the client is behind with reading.
func (l *link) Unwritten() (frames int, congested bool) { return l.outbox.Unwritten() }

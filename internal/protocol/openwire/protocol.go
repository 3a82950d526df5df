package openwire

// Protocol tells operators what the client speaks.
func (*link) Protocol() string { return "OpenWire" }

// Unwritten tells operators how far the client is behind with reading.
func (l *link) Unwritten() (frames int, congested bool) { return l.outbox.Unwritten() }

// Abilities tells operators what the client has said of itself at its login.
func (l *link) Abilities() (failsOver, manageable bool) {
	return l.failsOver.Load(), l.manageable.Load()
}

package openwire

// Protocol tells operators what the client speaks.
func (*link) Protocol() string { return "OpenWire" }

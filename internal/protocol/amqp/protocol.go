package amqp

// Protocol tells operators what the client speaks.
func (*connection) Protocol() string { return "AMQP" }

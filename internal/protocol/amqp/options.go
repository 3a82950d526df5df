package amqp

import "time"

// Options are the settings of an AMQP connector.
type Options struct {
	// MaxFrameSize (wireFormat.maxFrameSize) is the size of the largest message that a client may send, in bytes.
	MaxFrameSize int64
	// MaxAMQPFrameSize (wireFormat.maxAmqpFrameSize) is the size of the largest frame, at least 512 bytes. A larger
	// message takes several.
	MaxAMQPFrameSize int32
	// IdleTimeout (wireFormat.idleTimeout) is how long a client may stay silent; 0 is for ever.
	IdleTimeout time.Duration
	// ConnectTimeout (transport.connectAttemptTimeout) is how long a client may take to log in; 0 is for ever.
	ConnectTimeout time.Duration
	// ProducerCredit (transport.producerCredit) is how many messages a sender may have unconfirmed, at least 1.
	ProducerCredit int32
	// Transformer (transport.transformer) is "jms", "native" or "raw": what other protocols see of a message.
	Transformer string
	// MaxRedeliveries (transport.maxRedeliveries) is how often a message that its receivers report as failed is sent
	// again before it is dead-lettered; -1 is for ever.
	MaxRedeliveries int32
	// AllowNonSASL (wireFormat.allowNonSaslConnections) admits clients that skip SASL, as anonymous.
	AllowNonSASL bool
	// AllowLinkStealing (allowLinkStealing) lets a client take over from a connection with the same container id.
	AllowLinkStealing bool
	// Version is the broker's, which clients are told. It is no setting.
	Version string
}

// DefaultOptions returns the settings of a connector whose URI has no options.
func DefaultOptions() Options {
	return Options{
		MaxFrameSize: 100 << 20, MaxAMQPFrameSize: 128 << 10, IdleTimeout: 30 * time.Second, ConnectTimeout: 30 * time.Second,
		ProducerCredit: 1000, Transformer: "jms", MaxRedeliveries: -1,
	}
}

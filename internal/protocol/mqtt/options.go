package mqtt

import "time"

// Options are the settings of an MQTT connector.
type Options struct {
	// MaxFrameSize (wireFormat.maxFrameSize) is the size of the largest packet that a client may send, in bytes.
	MaxFrameSize int64
	// ConnectTimeout (transport.connectAttemptTimeout) is how long a client may take to log in; 0 is for ever.
	ConnectTimeout time.Duration
	// DefaultKeepAlive (transport.defaultKeepAlive) applies to clients that ask for none; 0 leaves them without.
	DefaultKeepAlive time.Duration
	// Prefetch (transport.activeMQSubscriptionPrefetch), if positive, is how many messages of one subscription may
	// await acknowledgement.
	Prefetch int32
	// PublishDollarTopics (transport.publishDollarTopics) lets clients publish to names that start with "$".
	PublishDollarTopics bool
	// VirtualTopics is set by transport.subscriptionStrategy=mqtt-virtual-topic-subscriptions, and clear for
	// mqtt-default-subscriptions. It puts topics under "VirtualTopic." and backs sessions with queues.
	VirtualTopics bool
	// AllowLinkStealing (allowLinkStealing) lets a client take over from a connection with the same client id.
	AllowLinkStealing bool
}

// DefaultOptions returns the settings of a connector whose URI has no options.
func DefaultOptions() Options {
	return Options{MaxFrameSize: 100 << 20, ConnectTimeout: 30 * time.Second, AllowLinkStealing: true}
}

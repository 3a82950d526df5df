// Package stomp serves STOMP 1.0, 1.1 and 1.2: it turns the frames of package wire into calls on the broker.
//
// A message is made in the broker's own format when it is sent, and written out from its header, properties and body
// when it leaves. An error that leaves the framing intact gets an ERROR frame and keeps the connection open, as
// ActiveMQ's clients expect; any other closes it.
package stomp

import "time"

// Options are the settings of a STOMP connector.
type Options struct {
	// MaxFrameBytes (wireFormat.maxFrameSize) is the largest frame that a client may send.
	MaxFrameBytes int64
	// MaxBodyBytes (wireFormat.maxDataLength) is the largest body.
	MaxBodyBytes int64
	// ConnectTimeout (transport.connectAttemptTimeout) is how long a client may take to log in; 0 is for ever.
	ConnectTimeout time.Duration
	// DefaultHeartBeat (transport.defaultHeartBeat) stands in for a missing heart-beat header.
	DefaultHeartBeat HeartBeat
	// GraceMultiplier (transport.hbGracePeriodMultiplier) is how many of its intervals a client may stay silent.
	GraceMultiplier float64
	// AllowLinkStealing (allowLinkStealing) lets a client take its client id over from another connection.
	AllowLinkStealing bool
}

// DefaultOptions returns the options of a connector that sets none.
func DefaultOptions() Options {
	return Options{MaxFrameBytes: 100 << 20, MaxBodyBytes: 100 << 20, ConnectTimeout: 30 * time.Second, GraceMultiplier: 1}
}

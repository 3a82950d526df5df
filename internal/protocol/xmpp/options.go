// Package xmpp serves XMPP clients (RFC 6120), to which each topic and queue is a chat room (XEP-0045).
//
// There are no accounts to write to, no rosters and no other servers: every address with a local part is a destination.
// XMPP has no acknowledgements, but a client has to answer each request, and reads its stream in order. So pings follow
// the messages, and the answer to one acknowledges all that came before it.
package xmpp

import (
	"crypto/tls"
	"time"
)

// Options are the settings of an XMPP connector.
type Options struct {
	// MaxStanzaBytes (wireFormat.maxFrameSize) is the largest stanza that a client may send.
	MaxStanzaBytes int64
	// ConnectTimeout (transport.connectAttemptTimeout) is how long a client may take to log in; 0 is for ever.
	ConnectTimeout time.Duration
	// MaxInactivity (wireFormat.maxInactivityDuration) is how long a client may stay silent; 0 is for ever.
	MaxInactivity time.Duration

	// The rest is set as the connector starts.

	// AllowLinkStealing (allowLinkStealing) lets a client take its address over from another connection.
	AllowLinkStealing bool
	// Rooms is shared by all connectors.
	Rooms *Rooms
	// TLS returns what a client has to start before it may log in, or nil if the broker has no keys.
	TLS func() (*tls.Config, error)
}

// DefaultOptions returns the options of a connector that sets none.
func DefaultOptions() Options {
	return Options{MaxStanzaBytes: 10 << 20, ConnectTimeout: 30 * time.Second, MaxInactivity: 5 * time.Minute}
}

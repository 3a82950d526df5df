// Package openwire serves ActiveMQ's own clients: it turns the commands of package wire into calls on the broker.
package openwire

import (
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

// Options are the wireFormat options of a connector.
type Options struct {
	// MaxFrameBytes is the largest frame that a client may send.
	MaxFrameBytes int64
	// MaxInactivity is how long either side may stay silent, unless the client wants less; 0 is for ever.
	MaxInactivity time.Duration
	// InitialDelay is how long after connecting that rule starts to apply.
	InitialDelay time.Duration
	// StrangerTimeout is how long a client that has not logged in may take to greet, to finish a frame or to read its
	// replies. The login itself has no deadline, as Java sends it only when the connection is first used.
	// Where logins are checked, a client that has sent none for so long makes way for a new one if the port is full.
	StrangerTimeout time.Duration
	// OldestVersion refuses the clients of earlier versions of OpenWire.
	OldestVersion int32
	// Encoding is what clients are offered.
	Encoding wire.Encoding
	// TightWhenLarge offers the tight encoding later to a client that sends large messages.
	TightWhenLarge bool
	// AllowLinkStealing lets a client take its client id over from another connection, which is closed.
	AllowLinkStealing bool
	// Accept returns the bridge for a client that has introduced itself as a broker. If it is nil, those are refused.
	Accept func(Link, *wire.BrokerInfo) (Bridge, error)
	// Cluster may be nil.
	Cluster *Cluster
}

// DefaultOptions returns the options of a connector that sets none.
func DefaultOptions() Options {
	return Options{
		MaxFrameBytes: 100 << 20, MaxInactivity: 30 * time.Second, InitialDelay: 10 * time.Second, StrangerTimeout: 30 * time.Second,
		Encoding: wire.Encoding{CacheSlots: 1024}, TightWhenLarge: true,
	}
}

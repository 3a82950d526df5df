// Package connector lets a protocol with schemes of its own live wholly in its folder. The protocol registers a Kind
// as it is initialised, and one import in package server includes it. Its URIs are then read, checked, documented and
// served through that Kind.
//
// OpenWire, STOMP, AMQP and MQTT are no kinds: they share the auto and ws connectors, which the server assembles.
package connector

import (
	"log/slog"
	"net"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Kind is a kind of connector.
type Kind struct {
	// Name heads its options in the manual.
	Name string
	// SecureScheme is Scheme over TLS, or empty if there is none.
	Scheme, SecureScheme string
	// StartsTLS is set if clients change to TLS within the protocol, whenever the broker has a key.
	StartsTLS bool
	// Datagrams is set if the port is one of UDP, which may have the number of a TCP port.
	Datagrams bool
	// Defaults returns the options of a connector that sets none.
	Defaults func() Options
	// Listen opens a port whose connections are no TCP sockets. It is nil if they are.
	Listen func(Port) (net.Listener, error)
	// Start is called when the server becomes the master, if it has any ports of this kind.
	Start func(Host, []Port) Service
}

// Options are those of one connector. Each kind has a type of its own.
type Options interface {
	// Rules read the options of a URI into the receiver.
	Rules() []setting.Rule
}

// Port is one connector.
type Port struct {
	// Options are of the type that the kind's Defaults returns.
	Options           Options
	Listen            transport.Options
	TLS               keystore.Policy
	AllowLinkStealing bool
	Log               *slog.Logger
}

// Host is what a server lends its connectors.
type Host struct {
	Broker *core.Core
	// Keys returns those in force, or nil. A reload may replace them.
	Keys func() *keystore.Keys
	Log  *slog.Logger
}

// Service serves all ports of one kind.
type Service struct {
	// Handler returns what speaks to each client of a port, on the goroutine that the listener gave it.
	Handler func(Port) func(*transport.Conn)
	// Stop, unless it is nil, is called when all connections have ended, and before the broker stops.
	Stop func()
}

// kinds changes only while packages are initialised.
var kinds []*Kind

// Register adds a kind. It is for a package's init function.
func Register(kind Kind) {
	if Find(kind.Scheme) != nil || Find(kind.SecureScheme) != nil {
		panic("two kinds of connector have a scheme of " + kind.Name)
	}
	kinds = append(kinds, &kind)
}

// Kinds returns all that are registered.
func Kinds() []*Kind { return slices.Clone(kinds) }

// Find returns the kind that has a scheme, or nil.
func Find(scheme string) *Kind {
	for _, kind := range kinds {
		if scheme != "" && (scheme == kind.Scheme || scheme == kind.SecureScheme) {
			return kind
		}
	}
	return nil
}

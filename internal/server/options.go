package server

import (
	"log/slog"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/export"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/security/token"
)

// Options describe a whole server.
type Options struct {
	Broker policy.Settings
	// ProcessMemoryBytes is what the machine and its cgroups let the process use, or 0 if that is unknown.
	ProcessMemoryBytes int64
	// MaxMemoryUsageBytes, unless it is 0, is how far an operator may raise memoryUsage.
	MaxMemoryUsageBytes int64
	// NoRestart refuses an operator's request to restart.
	NoRestart bool
	// URIs is nil if operators cannot add connectors.
	URIs URIReader
	// DataDirectory is only reported to clients.
	DataDirectory string
	Store         Store
	// Mirror is nil unless there is a second site.
	Mirror *Mirror
	// ActiveMQ is only for an export.
	ActiveMQ   export.Layout
	Connectors []Connector
	Networks   []network.Connector
	HTTP       HTTP
	// Keys are for the connectors that are Secure.
	Keys *keystore.Keys
	// OwnKeys has those of each SSLContext that a bridge or a connector names.
	OwnKeys map[string]*keystore.Keys
	// Issuer is the one whose tokens the broker's Authenticator accepts, or nil.
	Issuer *token.Issuer
	// Proxies are believed, on every port, when they name a client.
	Proxies proxy.List
	Audit   audit.Options
	// Files are those that the options were read from, or would have been had they existed.
	// Unless CheckPeriod is 0, that is how often Run looks whether one of them has changed.
	Files       []string
	CheckPeriod time.Duration
}

// URIReader reads the URI of a connector that is to join a server, of whose options it uses Keys and Proxies.
// It logs the options that it ignores.
type URIReader interface {
	Connector(uri string, running Options, log *slog.Logger) (Connector, error)
	NetworkConnector(uri string, running Options, log *slog.Logger) (network.Connector, error)
}

// Store says where messages are kept.
type Store struct {
	// Memory keeps them in memory and touches no file. The other fields then do not apply.
	Memory bool
	// Journal and Spool are folders that belong to this server alone.
	Journal, Spool string
	// Volume, unless it is empty, is a folder that the journal has to share a file system with.
	Volume string
	// Foreign are the folders in which ActiveMQ would keep this broker's messages.
	Foreign []string
	// SegmentBytes is 0 for the journal's default.
	SegmentBytes int64
	NoSync       bool
	// StoreFirst has a queue's messages dispatched only once they are stored.
	StoreFirst bool
	// Wipe deletes the journal at each start.
	Wipe bool
	// Backend is nil for one journal that no other broker shares.
	Backend Backend
}

// Package security decides who a client is and what it may do.
//
// It holds the contract that the broker calls, and the plain implementations: a table of users and a table of rights.
// Both are built once and never changed, so a reload swaps them whole and a check takes no lock. The packages below it
// add login.config (jaas), LDAP (directory), TLS (keystore) and encrypted settings (jasypt).
//
// Whatever is in doubt is refused, and no error quotes a password, a hash or a key.
package security

import (
	"crypto/x509"
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

// ErrDenied is the cause of every refusal of a login or of a right.
var ErrDenied = errors.New("access denied")

// ErrUnavailable is the cause when a login or a right cannot be checked for now, as when LDAP is away. It says nothing
// about the client, which should try again.
var ErrUnavailable = errors.New("logins and rights cannot be checked at the moment")

// Credentials are what a client presents.
type Credentials struct {
	User, Password string
	// TLS is whether the client came over TLS.
	TLS bool
	// Certificates is the client's chain, its own first, if TLS has verified one.
	Certificates []*x509.Certificate
}

// Principal is a client that has logged in. It is immutable.
type Principal struct {
	Name   string
	Groups []string
	// Issuer and Expires are those of the token that it has logged in with, if any.
	Issuer  string    `json:",omitempty"`
	Expires time.Time `json:",omitzero"`
	// Listed is set if it comes from a list of users alone, and Guest if it has proved nothing.
	Listed bool `json:",omitempty"`
	Guest  bool `json:",omitempty"`
	// FromHook is set if the login hook has admitted it. Granted is nil unless the authorization hook has answered.
	FromHook bool    `json:",omitempty"`
	Granted  *Rights `json:"-"`
	// Restored marks the stored owner of a durable subscription, who has not logged in.
	Restored bool `json:"-"`
}

// Authenticator checks logins. It is safe for concurrent use, and may block.
type Authenticator interface {
	// Authenticate returns an error that is fit for the log, but not for the client. It never holds a password.
	// It wraps ErrUnavailable if the same credentials might be accepted later.
	Authenticate(credentials Credentials) (*Principal, error)
}

// Granter is an Authenticator that has a say in logins which something else has checked, such as a single sign-on.
type Granter interface {
	// Grant returns the principal with its further rights, or an error as Authenticate does. It may block.
	Grant(principal *Principal) (*Principal, error)
}

// Right is something that a principal may do with a destination.
type Right uint8

// The rights.
const (
	Read Right = iota
	Write
	// Admin is the right to create and to destroy.
	Admin
)

// String returns the right's name in activemq.xml.
func (r Right) String() string { return [...]string{Read: "read", Write: "write", Admin: "admin"}[r] }

// Verb returns what the right allows, as ActiveMQ's refusals say it.
func (r Right) Verb() string {
	return [...]string{Read: "read from", Write: "write to", Admin: "create"}[r]
}

// Authorizer checks rights. It is safe for concurrent use, and never blocks: it is called for each send.
type Authorizer interface {
	// Allows is asked about one destination or pattern, never a composite. The principal is nil if nobody logs in.
	Allows(principal *Principal, right Right, name destination.Name) bool
}

// RemoteAuthorizer is an Authorizer whose rights come from a server, and which allows nothing while it has none.
type RemoteAuthorizer interface {
	Authorizer
	// HasRights reports whether a refusal is the server's answer. It never blocks.
	HasRights() bool
}

// IsUnavailable reports whether an authorizer, which may be nil, refuses everything for lack of its rights.
func IsUnavailable(authorizer Authorizer) bool {
	remote, isRemote := authorizer.(RemoteAuthorizer)
	return isRemote && !remote.HasRights()
}

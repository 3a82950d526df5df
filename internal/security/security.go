// Package security decides who a client is and what it may do.
package security

import (
	"crypto/x509"
	"errors"

	"github.com/godwit-mq/godwit/internal/destination"
)

// ErrDenied is the cause of every refusal of a login or of a right.
var ErrDenied = errors.New("access denied")

// Credentials are what a client presents.
type Credentials struct {
	User, Password string
	// Certificates is the client's chain, its own first, if TLS has verified one.
	Certificates []*x509.Certificate
}

// Principal is a client that has logged in. It is immutable.
type Principal struct {
	Name   string
	Groups []string
}

// Authenticator checks logins. It is safe for concurrent use, and may block.
type Authenticator interface {
	// Authenticate returns an error that is fit for the log, but not for the client. It never holds a password.
	Authenticate(credentials Credentials) (*Principal, error)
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

// Authorizer checks rights. It is safe for concurrent use, and never blocks: it is called for each send.
type Authorizer interface {
	// Allows is asked about one destination or pattern, never a composite. The principal is nil if nobody logs in.
	Allows(principal *Principal, right Right, name destination.Name) bool
}

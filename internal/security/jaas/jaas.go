// Package jaas reads Java's login.config, and combines login modules as its flags say.
//
// A module is a security.Authenticator. This package has those that only JAAS knows: guests and certificates.
package jaas

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/security"
)

// Flag says how a module's answer counts.
type Flag uint8

// The flags.
const (
	// Required must accept. The later modules are asked either way.
	Required Flag = iota
	// Requisite must accept, and its refusal ends the login.
	Requisite
	// Sufficient ends the login by accepting, unless a required module has refused.
	Sufficient
	// Optional only adds its groups, unless no other module accepts.
	Optional
)

// ErrAbstained is the answer of a module that neither accepts nor refuses a client.
var ErrAbstained = errors.New("the login module does not apply")

// Module is a step of a Chain.
type Module struct {
	security.Authenticator
	Flag Flag
}

// Chain is a domain's modules. A client has the groups of all that accept it.
type Chain []Module

// Authenticate implements security.Authenticator. A refusal wraps that of each module that was asked, since one that
// was unavailable might have been sufficient.
func (c Chain) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	var principal *security.Principal
	var fatal, refusals error
	for _, module := range c {
		_, isGuest := module.Authenticator.(Guest)
		if isGuest && principal == nil && errors.Is(refusals, security.ErrUnavailable) {
			continue // A user who was let in as a guest would be denied its rights for as long as it stayed connected.
		}
		accepted, err := module.Authenticate(credentials)
		switch {
		case err == nil:
			if principal = combined(principal, accepted, credentials.User); module.Flag == Sufficient && fatal == nil {
				return principal, nil
			}
		case errors.Is(err, ErrAbstained):
		case module.Flag == Requisite:
			return nil, errors.Join(refusals, fatal, err)
		case module.Flag == Required:
			fatal = errors.Join(fatal, err)
		default:
			refusals = errors.Join(refusals, err)
		}
	}
	if fatal != nil || principal == nil {
		return nil, cmp.Or(errors.Join(refusals, fatal), errors.New("no login module applies"))
	}
	return principal, nil
}

// combined keeps the first name, unless a later module has proved the one that the client claims.
func combined(first, next *security.Principal, claimed string) *security.Principal {
	if first == nil {
		return next
	}
	both := &security.Principal{
		Name: first.Name, Groups: slices.Concat(first.Groups, next.Groups), Guest: first.Guest && next.Guest,
		Listed: (first.Listed || first.Guest) && (next.Listed || next.Guest),
	}
	if !next.Guest && strings.EqualFold(next.Name, strings.TrimSpace(claimed)) { // LDAP has its own spelling.
		both.Name = next.Name
	}
	return both
}

// Guest is a module that accepts anybody as one principal.
type Guest struct {
	User, Group string
	// OnlyWithoutPassword abstains if the client gives a password.
	OnlyWithoutPassword bool
}

// Authenticate implements security.Authenticator.
func (g Guest) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if g.OnlyWithoutPassword && credentials.Password != "" {
		return nil, ErrAbstained
	}
	return &security.Principal{Name: g.User, Groups: []string{g.Group}, Guest: true}, nil
}

// ByTransport shows clients' certificates to one authenticator, and their passwords to another.
// With both, a client that comes over TLS has to have a certificate.
type ByTransport struct{ Passwords, Certificates security.Authenticator }

// Authenticate implements security.Authenticator.
func (b ByTransport) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	switch {
	case b.Certificates == nil || b.Passwords != nil && !credentials.TLS:
		return b.Passwords.Authenticate(security.Credentials{User: credentials.User, Password: credentials.Password})
	case len(credentials.Certificates) == 0:
		return nil, errNoCertificate
	}
	return b.Certificates.Authenticate(security.Credentials{TLS: true, Certificates: credentials.Certificates})
}

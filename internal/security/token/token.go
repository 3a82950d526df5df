// Package token checks the JWTs of an OpenID Connect issuer, which clients give as their passwords.
//
// The issuer is asked only for its keys, and only when a token comes, so the broker starts without it. While it is away,
// the keys that it last gave stay in force.
package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/godwit-mq/godwit/internal/security"
)

// Algorithms are those that a token can be signed with. None has a secret that the issuer would share.
var Algorithms = []string{
	oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
}

// The claims that are read unless Options name others.
const (
	DefaultUserClaim   = "sub"
	DefaultGroupsClaim = "groups"
)

// Options describe an issuer, and what is asked of its tokens.
type Options struct {
	// URL is the issuer's identifier, exactly as its tokens have it.
	URL string
	// Audiences are the names of the broker. A token has to be meant for one of them.
	Audiences []string
	// Algorithms are all the package's if they are empty.
	Algorithms []string
	// UserClaim and GroupsClaim may be paths, such as "realm_access.roles".
	UserClaim, GroupsClaim string
	// Authorities, in PEM, replace the system's for the issuer's certificate.
	Authorities []byte

	// These are for the console's own logins, which need a ClientID.
	ClientID, ClientSecret string
	Scopes                 []string
	RedirectURL            string
}

// Issuer checks tokens. It is safe for concurrent use.
type Issuer struct {
	options Options
	remote  *remote
}

// NewIssuer checks the options. It does not contact the issuer.
func NewIssuer(options Options) (*Issuer, error) {
	if len(options.Audiences) == 0 {
		return nil, errors.New("it needs an audience, or it would accept tokens that are meant for other services")
	}
	for _, algorithm := range options.Algorithms {
		if !slices.Contains(Algorithms, algorithm) {
			return nil, fmt.Errorf("tokens cannot be checked with %q; choose from %v", algorithm, Algorithms)
		}
	}
	if len(options.Algorithms) == 0 {
		options.Algorithms = Algorithms
	}
	options.UserClaim = cmp.Or(options.UserClaim, DefaultUserClaim)
	options.GroupsClaim = cmp.Or(options.GroupsClaim, DefaultGroupsClaim)
	remote, err := newRemote(options.URL, options.Authorities)
	if err != nil {
		return nil, err
	}
	return &Issuer{options: options, remote: remote}, nil
}

// Inherit takes over the keys that an earlier Issuer has fetched from the same place, so that a reload does not depend on
// the issuer. It is called before the first use. Either may be nil.
func (i *Issuer) Inherit(earlier *Issuer) {
	if i != nil && earlier != nil && i != earlier && i.options.URL == earlier.options.URL && slices.Equal(i.options.Authorities, earlier.options.Authorities) {
		i.remote = earlier.remote
	}
}

// Options returns the options, with their defaults filled in.
func (i *Issuer) Options() Options { return i.options }

// Verify returns whom a token for the broker stands for. The error wraps security.ErrToken, and also
// security.ErrUnavailable if the token's key may be one that the issuer cannot give at the moment.
func (i *Issuer) Verify(ctx context.Context, raw string) (*security.Principal, error) {
	return i.verify(ctx, raw, func(checked *oidc.IDToken) error {
		if !slices.ContainsFunc(checked.Audience, func(audience string) bool { return slices.Contains(i.options.Audiences, audience) }) {
			return fmt.Errorf("it is meant for %q, not for %q", checked.Audience, i.options.Audiences)
		}
		return nil
	})
}

// VerifyID is Verify for the ID token that answers a login of the console.
func (i *Issuer) VerifyID(ctx context.Context, raw, nonce string) (*security.Principal, error) {
	return i.verify(ctx, raw, func(checked *oidc.IDToken) error {
		switch {
		case i.options.ClientID == "" || !slices.Contains(checked.Audience, i.options.ClientID):
			return fmt.Errorf("it is meant for %q, not for %q", checked.Audience, i.options.ClientID)
		case nonce == "" || checked.Nonce != nonce:
			return errors.New("it answers another login")
		}
		return nil
	})
}

func (i *Issuer) verify(ctx context.Context, raw string, isForUs func(*oidc.IDToken) error) (*security.Principal, error) {
	keys := &keySet{remote: i.remote}
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: i.options.Algorithms}
	checked, err := oidc.NewVerifier(i.options.URL, keys, config).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", security.ErrToken, cmp.Or(keys.problem, err))
	}
	if err := isForUs(checked); err != nil {
		return nil, fmt.Errorf("%w: %w", security.ErrToken, err)
	}
	principal, err := i.principalOf(checked)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", security.ErrToken, err)
	}
	return principal, nil
}

// OAuth2 returns what the console needs to send a browser to the issuer, and to redeem the code that it brings back.
func (i *Issuer) OAuth2(ctx context.Context, redirectURL string) (*oauth2.Config, error) {
	known, err := i.remote.current(ctx)
	if err != nil {
		return nil, err
	}
	scopes := i.options.Scopes
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = append([]string{oidc.ScopeOpenID}, scopes...)
	}
	return &oauth2.Config{
		ClientID: i.options.ClientID, ClientSecret: i.options.ClientSecret, Endpoint: known.endpoint, RedirectURL: redirectURL, Scopes: scopes,
	}, nil
}

// Context returns one under which package oauth2 reaches the issuer as this package does.
func (i *Issuer) Context(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, i.remote.client)
}

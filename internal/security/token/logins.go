package token

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
)

var errNoToken = errors.New("the password is not a token, and there is no other authentication plugin")

// Logins is a security.Authenticator that has the issuer check tokens, whatever user name comes with them.
type Logins struct {
	Issuer *Issuer
	// Others, unless it is nil, checks all other credentials. It never sees a token, and so no token is sent on to LDAP,
	// and an expired one is not let in as a guest.
	Others security.Authenticator
}

// IsToken reports whether a password has the form of a signed JWT.
func IsToken(password string) bool {
	if strings.Count(password, ".") != 2 {
		return false
	}
	encoded, _, _ := strings.Cut(password, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	var header struct{ Alg string }
	return err == nil && json.Unmarshal(decoded, &header) == nil && header.Alg != ""
}

// Authenticate implements security.Authenticator.
func (l Logins) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	switch {
	case IsToken(credentials.Password):
		// A token that was read from a file may end in a line break.
		return l.Issuer.Verify(context.Background(), strings.TrimSpace(credentials.Password))
	case l.Others == nil:
		return nil, errNoToken
	}
	return l.Others.Authenticate(credentials)
}

// Review implements security.Reviewer.
func (l Logins) Review(earlier *security.Principal) *security.Principal {
	switch {
	case earlier.Issuer == "" && l.Others != nil:
		return security.Review(l.Others, earlier)
	case earlier.Issuer == l.Issuer.options.URL && time.Now().Before(earlier.Expires):
		return earlier
	}
	return nil
}

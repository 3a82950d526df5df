package core

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	logins "github.com/godwit-mq/godwit/internal/security/login"
)

// Authenticate checks the login's credentials, unless it has done so already. It may block. Connect calls it, so it is
// only for a protocol that has to answer before it knows the client id.
func (c *Core) Authenticate(t *queue.Turn, login *broker.Login) error {
	t.Finish()
	checks := c.Rules().Security
	if security.IsUnavailable(checks.Authorizer) {
		// A failover client that was let in would lose the consumers that it restores, and not be told.
		return failure.ErrUnchecked
	}
	if checks.Authenticator == nil || login.Principal != nil {
		return nil
	}
	attempt := logins.Attempt{Credentials: login.Credentials, From: login.Address}
	if login.Done != nil {
		attempt.Done = login.Done()
	}
	principal, err := c.Options.Logins.Check(checks.Authenticator, attempt)
	switch {
	case errors.Is(err, security.ErrUnavailable):
		return failure.ErrUnchecked
	case err != nil:
		return failure.New(security.ErrDenied, "User name [%s] or password is invalid.", security.WithoutTokens(login.Credentials.User))
	}
	login.Principal = principal
	return nil
}

// Review returns what a principal that logged in earlier is now, or why it could not log in any more.
func (c *Core) Review(earlier *security.Principal) (*security.Principal, error) {
	return c.reviewer.Review(earlier)
}

// ChecksLogins reports whether there is an authentication plugin.
func (c *Core) ChecksLogins() bool { return c.Rules().Security.Authenticator != nil }

// IsOpen reports whether a client that shows no name, password or certificate is let in. It may block.
func (c *Core) IsOpen(overTLS bool) bool {
	authenticator := c.Rules().Security.Authenticator
	if authenticator == nil {
		return true
	}
	_, err := authenticator.Authenticate(security.Credentials{TLS: overTLS})
	return err == nil
}

package core

import "github.com/godwit-mq/godwit/internal/security"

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

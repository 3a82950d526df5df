package broker

// This file is for a protocol whose subscriptions go on working while their users are away.

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Principal returns whom Authenticate has found the client to be, or nil if the broker checks no logins.
func (l *Login) Principal() *security.Principal { return l.principal }

// LoginAs returns a login that needs no credentials, for a principal that Authenticate has given earlier.
func LoginAs(principal *security.Principal, connection info.Connection) Login {
	return Login{Connection: connection, principal: principal}
}

// Review returns what such a principal is now, as far as the logins can tell without credentials.
func (b *Broker) Review(earlier *security.Principal) (*security.Principal, error) {
	authenticator := b.rules.Load().Security.Authenticator
	if authenticator == nil {
		return earlier, nil
	}
	if earlier == nil {
		return nil, fail(security.ErrDenied, "The broker now asks for a login, and none was given")
	}
	if now := security.Review(authenticator, earlier); now != nil {
		return now, nil
	}
	return nil, fail(security.ErrDenied, "User %s can no longer log in", earlier.Name)
}

// Sessions returns, by client id, the sessions whose id has the prefix. Only their Notes may be asked for.
func (b *Broker) Sessions(prefix string) map[string]*Session {
	b.mu.RLock()
	defer b.mu.RUnlock()
	found := map[string]*Session{}
	for clientID, s := range b.sessions {
		if strings.HasPrefix(clientID, prefix) {
			found[clientID] = s
		}
	}
	return found
}

// Retained returns a topic's retained message, or nil.
func (c *Connection) Retained(t *queue.Turn, topic destination.Name) (*message.Message, error) {
	b := c.broker
	topic = b.rules.Load().canonical(topic)
	if err := c.authorize(security.Read, topic); err != nil {
		return nil, err
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	if d := b.destinations[topic]; d != nil {
		if m := d.last.get(); m != nil && !m.ExpiredAt(t.Now()) {
			return m, nil
		}
	}
	return nil, nil
}

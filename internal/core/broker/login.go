package broker

import (
	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Login is a client's request to connect.
type Login struct {
	info.Connection
	Credentials security.Credentials
	// Principal is whom core.Core.Authenticate has found the client to be, and stays nil if the broker checks no logins.
	// A login that has one from earlier needs no credentials.
	Principal *security.Principal
	// StealClientID closes another connection with the same client id, where otherwise this one would be refused.
	StealClientID bool
	Allowance     quota.Allowance
	// Bridge is the id of the other broker, if the client is a bridge to one.
	Bridge string
	// Done, unless it is nil, returns a channel that is closed when the client has gone.
	Done func() <-chan struct{}
	// Absent marks the connection that a protocol keeps for a user who is away. That protocol reviews it.
	Absent bool
}

// User returns the name that the client has proved, if any.
func (c *Connection) User() string {
	if c.principal == nil {
		return ""
	}
	return c.principal.Name
}

// Principal returns whom the client has proved to be, or nil.
func (c *Connection) Principal() *security.Principal { return c.principal }

// Record tells the audit log what the client has done, or with an error what it has tried. It returns that error.
func (c *Connection) Record(action, target string, err error) error {
	c.broker.Audit.Record(audit.Event{Action: action, User: c.User(), From: c.Info.Address, Target: target, Err: err, Routine: true})
	return err
}

// recordChange waits for the registry to be unlocked. It leaves out temporary destinations, of which a client may make one
// for each request, and what the broker does itself, for which c is nil.
func (c *Connection) recordChange(t *queue.Turn, action string, name destination.Name) {
	if c != nil && !name.Kind.IsTemporary() && c.broker.Audit.RecordsRoutine() {
		target := name.String()
		t.Defer(func(*queue.Turn) { _ = c.Record(action, target, nil) })
	}
}

// Deny records a refusal, and returns it.
func (c *Connection) Deny(action, target, format string, arguments ...any) error {
	return c.Record(action, target, failure.New(security.ErrDenied, format, arguments...))
}

// Authorize records and returns why the client does not have a right, or returns nil. Any goroutine may call it.
func (c *Connection) Authorize(right security.Right, name destination.Name) error {
	switch rules := c.broker.Rules(); {
	case rules.Allows(c.principal, right, name):
		return nil
	case security.IsUnavailable(rules.Security.Authorizer):
		return failure.ErrUnchecked
	}
	return c.Deny(right.String(), name.String(), "User %s is not authorized to %s: %s", c.User(), right.Verb(), name)
}

// MayRead implements queue.Reader. Any goroutine may call it.
func (c *Connection) MayRead(name destination.Name) bool {
	return c.broker.Rules().Allows(c.principal, security.Read, name)
}

// CheckWrite returns why the client may not send to all that a name lists, or nil.
func (c *Connection) CheckWrite(names destination.Name) error {
	if !names.IsComposite() {
		return c.checkWriteOne(names)
	}
	members, err := names.Members()
	for _, name := range members {
		if err == nil {
			err = c.checkWriteOne(name)
		}
	}
	return err
}

func (c *Connection) checkWriteOne(name destination.Name) error {
	if name.IsAdvisory() {
		return c.Deny("write", name.String(), "Only the broker may publish advisories: %s", name)
	}
	return c.Authorize(security.Write, name)
}

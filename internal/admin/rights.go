package admin

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// Role is what a caller may do in the whole broker. Each role includes those before it.
type Role uint8

// The roles.
const (
	// NoRole leaves a caller with its rights on destinations.
	NoRole Role = iota
	// Monitor sees all names and figures, and no message.
	Monitor
	// Viewer also reads all messages.
	Viewer
	// Administrator may do everything.
	Administrator
)

func (r Role) String() string { return [...]string{"none", "monitor", "viewer", "administrator"}[r] }

// Caller is who asks for an operation. The zero value may do nothing.
type Caller struct {
	Name string
	// Address is the client's, as HOST:PORT.
	Address string
	Role    Role
	// Principal is set for a user of the broker, whose rights on destinations add to its role.
	Principal *security.Principal
	// Unintended is set if another site may have made a browser send the request. It may then change nothing.
	Unintended bool
}

// Account tells callers apart. A name does not: the port and the broker may each have a user "admin".
type Account struct {
	Name     string
	OfBroker bool
}

// Account returns whose login the caller has used.
func (c Caller) Account() Account { return Account{c.Name, c.Principal != nil} }

// Right is something that a caller may do with a destination.
type Right uint8

// The rights.
const (
	// See is for a destination's name, figures and clients.
	See Right = iota
	// Browse is for what its messages hold. That includes a selector, whose result tells what they hold.
	Browse
	// Consume is for taking messages away.
	Consume
	// Send is for adding messages.
	Send
	// Manage is for creating, deleting and pausing.
	Manage
)

// sources has the ways to have each right: by a role, or by any of some rights that the user has as a client.
var sources = [...]struct {
	verb    string
	role    Role
	clients []security.Right
}{
	See:     {"see", Monitor, []security.Right{security.Read, security.Write, security.Admin}},
	Browse:  {"read the messages of", Viewer, []security.Right{security.Read}},
	Consume: {"take messages from", Administrator, []security.Right{security.Read}},
	Send:    {"send to", Administrator, []security.Right{security.Write}},
	Manage:  {"create, delete or pause", Administrator, []security.Right{security.Admin}},
}

// Caller returns whom the operations are for.
func (a *Admin) Caller() Caller { return a.caller }

// Has reports whether the caller has a role, or one that includes it.
func (a *Admin) Has(role Role) bool { return a.caller.Role >= role }

// May reports whether the caller has a right on all that a name lists.
func (a *Admin) May(right Right, names destination.Name) bool {
	source := sources[right]
	if a.Has(source.role) {
		return true
	}
	b := a.options.Broker()
	if b == nil || a.caller.Principal == nil {
		return false
	}
	// Without an authorization plugin nobody has been granted anything, although clients are not held back.
	rules := b.Rules()
	members, err := rules.Canonical(names).Members()
	if err != nil || rules.Security.Authorizer == nil {
		return false
	}
	for _, name := range members {
		// Whatever the rights say, a temporary destination is its connection's alone, and others can only send to it.
		if name.Kind.IsTemporary() && right != Send {
			return false
		}
		if !slices.ContainsFunc(source.clients, func(held security.Right) bool { return rules.Allows(a.caller.Principal, held, name) }) {
			return false
		}
	}
	return true
}

// owns reports whether a client has logged in as the caller.
func (a *Admin) owns(user string) bool {
	return a.caller.Principal != nil && user != "" && user == a.caller.Principal.Name
}

// seesClient reports whether the caller is shown a user's consumer or producer. Every JMS connection listens to
// advisories, and so every user has rights on those, which must not show it the connections of all others.
func (a *Admin) seesClient(user string, of destination.Name) bool {
	return a.Has(Monitor) || a.owns(user) || !of.IsAdvisory() && a.May(See, of)
}

// need returns why the caller may not have an operation, or nil. A refusal never tells whether something exists.
type need func(*Admin) error

// filtered is the need of an operation that anybody may ask for, as it leaves out what the caller may not see.
func filtered(*Admin) error { return nil }

func role(least Role) need {
	return func(a *Admin) error {
		if a.Has(least) {
			return nil
		}
		return fail(ErrDenied, "this needs the role %s, which the user %.80q does not have", least, a.caller.Name)
	}
}

func on(right Right, names destination.Name) need {
	return func(a *Admin) error { return a.allow(right, names, names.String()) }
}

// allow names the subject in its refusal. That is what the caller has asked about, which may not be the destination.
func (a *Admin) allow(right Right, names destination.Name, subject string) error {
	if a.May(right, names) {
		return nil
	}
	return &denial{fail(ErrDenied, "the user %.80q may not %s %.300s", a.caller.Name, sources[right].verb, subject), subject}
}

// denial is a refusal that gives the audit log its target.
type denial struct {
	error
	subject string
}

func (d *denial) Unwrap() error { return d.error }

// sending is the need of what adds messages. As for a client, a destination that has to be made needs Manage too.
func sending(to destination.Name) need {
	return func(a *Admin) error {
		b := a.options.Broker()
		if err := on(Send, to)(a); err != nil || a.Has(Administrator) || b == nil {
			return err
		}
		members, _ := b.Rules().Canonical(to).Members() // May has checked them.
		for _, name := range members {
			if _, err := b.Inspect.Destination(name); err != nil && !a.May(Manage, name) {
				return fail(ErrDenied, "%.300s does not exist, and the user %.80q may not create it", name, a.caller.Name)
			}
		}
		return nil
	}
}

// over is a right on a queue, or on all the topics of a durable subscription.
func over(right Right, bl Backlog) need {
	return func(a *Admin) error {
		names := bl.Queue
		if b := a.options.Broker(); b != nil && names.IsZero() {
			if found, err := bl.in(b); err == nil {
				names = found.Source()
			}
		}
		return a.allow(right, names, bl.String())
	}
}

// clientOr admits the users of the broker, of whom the operation asks more, and those who have a role.
func clientOr(least Role) need {
	return func(a *Admin) error {
		if a.caller.Principal != nil {
			return nil
		}
		return role(least)(a)
	}
}

func both(first, second need) need {
	return func(a *Admin) error { return cmp.Or(first(a), second(a)) }
}

func intended(a *Admin) error {
	if a.caller.Unintended {
		return fail(ErrDenied, "a browser may act only from the broker's own pages; use the console, or a tool such as curl")
	}
	return nil
}

// admit returns the broker, if the caller has what an operation needs.
func (a *Admin) admit(needed need) (*core.Core, error) {
	b, refused := a.options.Broker(), needed(a)
	dependsOnRights := a.caller.Principal != nil && (refused != nil || !a.Has(Monitor))
	switch {
	case b == nil && (refused == nil || dependsOnRights):
		return nil, a.standby()
	case dependsOnRights && security.IsUnavailable(b.Rules().Security.Authorizer):
		return nil, security.ErrUnavailable
	case refused != nil:
		return nil, refused
	}
	return b, nil
}

// Permit is for a change that a view makes by itself, and returns why the caller may not make it. It needs a role.
func (a *Admin) Permit(action string, least Role) error {
	err := both(intended, role(least))(a)
	a.record(action, "", err)
	return err
}

// PermitMessaging returns why the caller may not send or receive as a client, whose rights the broker then checks.
func (a *Admin) PermitMessaging() error {
	_, err := a.broker("messaging", both(intended, clientOr(Administrator)))
	return err
}

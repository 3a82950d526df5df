// Package hook makes a team's own functions part of a broker's settings: as its Authenticator, as an Authorizer and as
// its intercept.Hook.
//
// Those functions may panic or hang. So each call has a goroutine and a time limit, and only the client that caused it
// waits, with no lock held. Rights are checked under locks and for each message, where nothing may wait: the
// authorization hook is therefore asked as a user logs in, and its answer stays with the principal.
package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
)

// DefaultTimeout is how long a call may take.
const DefaultTimeout = 5 * time.Second

// ErrUnknownUser is how the login hook leaves a client to the configuration's authentication plugin.
var ErrUnknownUser = errors.New("the login hook does not know the user")

// Functions are the hooks. Each may be nil.
type Functions struct {
	Login     func(context.Context, security.Credentials) (*security.Principal, error)
	Authorize func(context.Context, *security.Principal) (*security.Rights, error)
	// Send returns what an intercept.Hook does.
	Send func(context.Context, intercept.Sender, *message.Message, destination.Name) (*message.Message, error)
	// Timeout is 0 for DefaultTimeout.
	Timeout time.Duration
}

// Hooks are Functions with the count of their overdue calls, which outlasts a reload. Nil stands for none.
type Hooks struct {
	functions              Functions
	login, authorize, send *runner
}

// New returns the hooks of one broker.
func New(functions Functions) *Hooks {
	timeout := cmp.Or(functions.Timeout, DefaultTimeout)
	return &Hooks{functions, newRunner("login", timeout), newRunner("authorization", timeout), newRunner("send", timeout)}
}

// ChecksLogins reports whether there is a login hook.
func (h *Hooks) ChecksLogins() bool { return h != nil && h.functions.Login != nil }

// Install adds the hooks to what a configuration says.
func (h *Hooks) Install(settings *policy.Settings) error {
	if h == nil {
		return nil
	}
	if h.functions.Timeout < 0 {
		return errors.New("their Timeout is negative")
	}
	checks := &settings.Security
	if h.functions.Login != nil {
		checks.Authenticator = &logins{h, checks.Authenticator}
	}
	if h.functions.Authorize != nil {
		if checks.Authenticator == nil {
			return errors.New("nobody logs in, so the authorization hook would never be asked; add a login hook or an authentication plugin")
		}
		checks.Authenticator, checks.Grants = &granting{h, checks.Authenticator}, grants{}
		if checks.Authorizer == nil {
			checks.Authorizer = new(security.Rights)
		}
	}
	if h.functions.Send != nil {
		settings.Intercept.Hook = h.intercept
	}
	return nil
}

func (h *Hooks) intercept(sender intercept.Sender, m *message.Message, to destination.Name) (*message.Message, error) {
	client := sender.ConnectionID
	if client == "" && sender.Principal != nil { // An operator has no connection.
		client = sender.Principal.Name
	}
	return run(h.send, client, m.Size(), func(ctx context.Context) (*message.Message, error) {
		return h.functions.Send(ctx, sender, m, to)
	})
}

// logins is the login hook as a security.Authenticator. configured is nil without an authentication plugin.
type logins struct {
	hooks      *Hooks
	configured security.Authenticator
}

func (l *logins) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	principal, err := run(l.hooks.login, credentials.User, 0, func(ctx context.Context) (*security.Principal, error) {
		return l.hooks.functions.Login(ctx, credentials)
	})
	switch {
	case errors.Is(err, ErrUnknownUser) && l.configured != nil:
		return l.configured.Authenticate(credentials)
	case err != nil:
		return nil, err
	case principal.Name == "":
		return nil, errors.New("the login hook returned a user without a name")
	}
	principal.FromHook = true
	return principal, nil
}

// Review implements security.Reviewer. The hook cannot be asked without credentials, so its logins stand.
func (l *logins) Review(earlier *security.Principal) *security.Principal {
	switch {
	case earlier.FromHook:
		return earlier
	case l.configured == nil:
		return nil
	}
	return security.Review(l.configured, earlier)
}

// granting is a security.Authenticator that gives each principal of another the rights that the hook grants it.
type granting struct {
	hooks  *Hooks
	logins security.Authenticator
}

func (g *granting) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	principal, err := g.logins.Authenticate(credentials)
	if err != nil {
		return nil, err
	}
	return g.Grant(principal)
}

// Grant implements security.Granter.
func (g *granting) Grant(principal *security.Principal) (*security.Principal, error) {
	rights, err := g.ask(principal)
	if err != nil {
		return nil, fmt.Errorf("ask for the user's rights: %w", err)
	}
	return withRights(principal, rights), nil
}

// Review implements security.Reviewer. It blocks only for a principal that has not logged in to this process, such as
// the stored owner of a WS-Notification subscription.
func (g *granting) Review(earlier *security.Principal) *security.Principal {
	now := security.Review(g.logins, earlier)
	if now == nil {
		return nil
	}
	rights := earlier.Granted
	if rights == nil {
		rights, _ = g.ask(now) // Without an answer it has only the configuration's rights, until the next review.
	}
	return withRights(now, rights)
}

func (g *granting) ask(principal *security.Principal) (*security.Rights, error) {
	return run(g.hooks.authorize, principal.Name, 0, func(ctx context.Context) (*security.Rights, error) {
		return g.hooks.functions.Authorize(ctx, principal)
	})
}

func withRights(principal *security.Principal, rights *security.Rights) *security.Principal {
	granted := *principal
	granted.Granted = rights
	return &granted
}

// grants is the security.Authorizer that answers from what the hook has granted.
type grants struct{}

func (grants) Allows(principal *security.Principal, right security.Right, name destination.Name) bool {
	switch {
	case principal == nil || name.Kind.IsTemporary():
		return false
	case principal.Restored:
		// The subscription goes on collecting. Whoever comes to consume from it needs the right to all of its pattern.
		return right == security.Read
	}
	return principal.Granted != nil && principal.Granted.Allows(principal, right, name)
}

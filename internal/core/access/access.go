// Package access ends the connections whose logins no longer hold: the token has expired, or the user has been removed or
// taken out of a group.
//
// A connection is reviewed as it opens, since the users may have changed after its credentials were checked, and again
// whenever they change.
package access

import (
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// watchPeriod is how often login modules that read their files again are asked whether they have.
const watchPeriod = time.Second

// stay is the action that the audit log shows as refused.
const stay = "stay connected"

// Reviewer implements broker.Observer.
type Reviewer struct {
	broker *broker.Broker
	// expiries has a timer for each connection that logged in with a token. The registry guards it.
	expiries map[*broker.Connection]*time.Timer
}

// New returns the reviewer of a broker.
func New(b *broker.Broker) *Reviewer {
	return &Reviewer{broker: b, expiries: map[*broker.Connection]*time.Timer{}}
}

// Observe implements broker.Observer.
func (r *Reviewer) Observe(_ *queue.Turn, e broker.Event) {
	switch c := e.Connection; e.Kind {
	case broker.ConnectionOpened:
		if principal := c.Principal(); principal != nil && !principal.Expires.IsZero() {
			r.expiries[c] = r.broker.Tasks.After(time.Until(principal.Expires), func(*queue.Turn) { r.end(c, errExpired(principal)) })
		}
	case broker.ConnectionClosed:
		if timer := r.expiries[c]; timer != nil {
			timer.Stop()
			delete(r.expiries, c)
		}
	default:
	}
}

func errExpired(principal *security.Principal) error {
	return failure.New(security.ErrDenied, "The token of user %s has expired", principal.Name)
}

// Review returns what an earlier broker.Login.Principal is now, as far as the logins can tell without credentials.
// It is for subscriptions that go on working while their users are away.
func (r *Reviewer) Review(earlier *security.Principal) (*security.Principal, error) {
	authenticator := r.broker.Rules().Security.Authenticator
	if authenticator == nil {
		return earlier, nil
	}
	if earlier == nil {
		return nil, failure.New(security.ErrDenied, "The broker now asks for a login, and none was given")
	}
	if now := security.Review(authenticator, earlier); now != nil {
		return now, nil
	}
	return nil, failure.New(security.ErrDenied, "User %s can no longer log in", earlier.Name)
}

// Admit reviews a connection that has just been opened, and closes it if it returns an error. It may block.
func (r *Reviewer) Admit(t *queue.Turn, c *broker.Connection) error {
	if c.Principal() == nil {
		return nil
	}
	t.Finish()
	err := r.check(c.Principal())
	if err != nil {
		c.Close(t, queue.Delivered{})
		return c.Record(stay, "", err)
	}
	return nil
}

// check returns why a login no longer holds, or nil. A client that was asked for none has nothing to lose.
func (r *Reviewer) check(earlier *security.Principal) error {
	if earlier == nil {
		return nil
	}
	now, err := r.Review(earlier)
	if err != nil {
		return err
	}
	for _, group := range earlier.Groups {
		if !slices.Contains(now.Groups, group) {
			return failure.New(security.ErrDenied, "User %s is no longer in the group %s", earlier.Name, group)
		}
	}
	return nil
}

// ReviewAll ends each connection whose login no longer holds. It may block.
func (r *Reviewer) ReviewAll() {
	registry := r.broker.RLock()
	connections := slices.Collect(registry.Connections())
	registry.RUnlock()
	for _, c := range connections {
		if err := r.check(c.Principal()); err != nil {
			r.end(c, err)
		}
	}
}

func (r *Reviewer) end(c *broker.Connection, reason error) {
	c.Peer.Close(c.Record(stay, "", reason))
}

// Start watches the login modules that read their files again.
func (r *Reviewer) Start() {
	var last, reviewed int64
	r.broker.Tasks.Every(r.period, func(*queue.Turn) {
		var latest int64
		for _, module := range r.broker.Rules().Security.Watched {
			latest = max(latest, module.Revision())
		}
		// A file that is being written may lack users for a moment, so a change has to stand for a whole period.
		if latest == last && latest != reviewed {
			reviewed = latest
			r.ReviewAll()
		}
		last = latest
	})
}

func (r *Reviewer) period() time.Duration {
	if len(r.broker.Rules().Security.Watched) == 0 {
		return 0
	}
	return watchPeriod
}

package admin

import (
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// allRights leaves only the limits and the rules to hold a user back.
type allRights struct{}

func (allRights) Allows(*security.Principal, security.Right, destination.Name) bool { return true }

func (r *rig) asUser(name string) *Admin {
	return r.service.As(Caller{Name: name, Principal: &security.Principal{Name: name}})
}

func limitedTo(limit policy.UserLimit) func(*policy.Settings) {
	return func(s *policy.Settings) { s.Security.Authorizer, s.UserLimits = allRights{}, []policy.UserLimit{limit} }
}

func expectLimit(t *testing.T, err error, name string) {
	t.Helper()
	testkit.ErrorIs(t, err, ErrConflict)
	same(t, err.Error()+" names "+name, strings.Contains(err.Error(), name), true)
}

func TestWhatAUserMakesAsAnOperatorCountsTowardsItsDestinations(t *testing.T) {
	scenario(t, limitedTo(policy.UserLimit{User: "ann", Destinations: 3}), func(t *testing.T, r *rig, _ *client) {
		ann, all := r.asUser("ann"), Selection{All: true}
		must(t, ann.CreateDestination(named("made")))
		value(ann.Send(named("sent"), Draft{}))
		value(ann.Copy(t.Context(), queueNamed("sent"), all, named("copied"), nil))
		r.restart()
		const limit = "maxDestinations of user ann"
		expectLimit(t, ann.CreateDestination(named("made,more")), limit)
		expectLimit(t, errorOf(ann.Send(named("more"), Draft{})), limit)
		expectLimit(t, errorOf(ann.Move(t.Context(), queueNamed("sent"), all, named("more"), nil)), limit)
		same(t, "what was to be moved", r.size("sent"), 1)
		must(t, r.asUser("bob").CreateDestination(named("more")))
		must(t, ann.DeleteDestination(named("made")))
		must(t, ann.CreateDestination(named("instead")))
	})
}

func TestWhatAUserSendsAsAnOperatorCountsTowardsItsRate(t *testing.T) {
	scenario(t, limitedTo(policy.UserLimit{User: "ann", SendRate: 2}), func(t *testing.T, r *rig, c *client) {
		ann := r.asUser("ann")
		c.send(10, "old")
		value(ann.Send(named("q"), Draft{}))
		value(ann.Send(named("q"), Draft{}))
		expectLimit(t, errorOf(ann.Send(named("q"), Draft{})), "maxSendRate of user ann")
		start := time.Now()
		for range 2 {
			same(t, "copied", value(ann.Copy(t.Context(), queueNamed("old"), Selection{All: true}, named("q"), nil)).Done, 10)
		}
		same(t, "the second copy has waited for the first", time.Since(start) >= 5*time.Second, true)
		same(t, "size", r.size("q"), 22)
	})
}

func TestWhatAUserMovesCopiesOrRetriesPassesTheRules(t *testing.T) {
	prepare := func(s *policy.Settings) { s.Security.Authorizer, s.Security.PopulateUserID = allRights{}, true }
	scenario(t, prepare, func(t *testing.T, r *rig, c *client) {
		c.send(1, "scratch")
		// A sender can claim any origin.
		c.send(1, "forged", func(m *message.Content) { m.OriginalDestination = named("closed") })
		c.send(1, "dead", func(m *message.Content) { m.OriginalDestination = named("orders") })
		r.settings.Intercept.Rules = []intercept.Rule{
			{Pattern: named("closed"), Reject: "It is closed"}, {Pattern: named("orders"), RouteTo: named("review")},
		}
		r.restart()
		ann, all := r.asUser("ann"), Selection{All: true}
		testkit.ErrorIs(t, errorOf(ann.Copy(t.Context(), queueNamed("scratch"), all, named("closed"), nil)), ErrDenied)
		testkit.ErrorIs(t, errorOf(ann.Move(t.Context(), queueNamed("scratch"), all, named("closed"), nil)), ErrDenied)
		testkit.ErrorIs(t, errorOf(ann.Retry(t.Context(), queueNamed("forged"), all, nil)), ErrDenied)
		testkit.ErrorIs(t, errorOf(ann.Replay(t.Context(), Replay{From: named("scratch"), To: named("closed")}, nil)), ErrDenied)
		value(ann.Move(t.Context(), queueNamed("scratch"), all, named("orders"), nil))
		same(t, "the sender", r.all(queueNamed("review"), PageQuery{})[0].UserID, "ann")
		value(ann.Retry(t.Context(), queueNamed("dead"), all, nil))
		same(t, "rerouted", r.size("review"), 2)
		same(t, "an administrator's retry", value(r.Retry(t.Context(), queueNamed("forged"), all, nil)).Done, 1)
	})
}

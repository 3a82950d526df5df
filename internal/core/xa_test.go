package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// lacking admits anybody. Each user has every right, but for those on the queue of the user's own name.
type lacking struct{}

func (lacking) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	return &security.Principal{Name: credentials.User}, nil
}

func (lacking) Allows(principal *security.Principal, _ security.Right, name destination.Name) bool {
	return principal.Name != name.Path
}

func TestAPreparedBranchIsForItsUserAndThoseWithTheRightsForItsWork(t *testing.T) {
	for _, manager := range []string{"ann", "recovery"} {
		scenario(t, func(r *rig) {
			r.useJournal()
			r.settings.Security = policy.Security{Authenticator: lacking{}, Authorizer: lacking{}}
		}, func(t *testing.T, r *rig) {
			as := func(user string) *client {
				login := loginOf("ID:"+user, user)
				login.Credentials.User = user
				c, err := r.login(login)
				must(t, err)
				return c
			}
			ann := as("ann")
			ann.send(2, "in")
			id := move(ann, true)
			must(t, ann.do(prepare, id))
			r.restart()
			for _, stranger := range []*client{as("in"), as("right")} {
				must(t, stranger.Begin(&stranger.turn, id))
				sameList(t, "a stranger's list", stranger.inDoubt())
				wantError(t, stranger.do(commitPrepared, id), security.ErrDenied)
				wantError(t, stranger.do(rollback, id), security.ErrDenied)
			}
			if manager == "ann" {
				r.settings.Security.Authorizer = forbidding{named("in"): true}
				r.reload()
			}
			c := as(manager)
			sameList(t, "the manager's list", c.inDoubt(), id)
			must(t, c.do(commitPrepared, id))
			same(t, "messages sent", r.size("right"), 1)
		})
	}
}

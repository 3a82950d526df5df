package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
)

// guests admits anybody, without checking the name.
type guests struct{}

func (guests) Authenticate(security.Credentials) (*security.Principal, error) {
	return &security.Principal{Name: "guest"}, nil
}

func TestAGuestCannotChooseItsUserIDUnlessTheSettingsSaySo(t *testing.T) {
	for claimed, want := range map[bool]string{false: "guest", true: "root"} {
		scenario(t, func(r *rig) {
			r.settings.Security = policy.Security{Authenticator: guests{}, PopulateUserID: true, UserIDIsClaimed: claimed}
		}, func(t *testing.T, r *rig) {
			login := loginOf("ID:ann", "ann")
			login.Credentials.User = "root"
			c, err := r.login(login)
			must(t, err)
			c.send(1, "q")
			same(t, "JMSXUserID", c.consume("q", 1).take()[0].Message.UserID, want)
		})
	}
}

func TestOnlyItsOwnerSeesOrRemovesTheJobsOfATemporaryQueue(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const private, service = "temp-queue://ID:ann:1", "topic://" + schedulerService
		owner, other := r.connect("ann"), r.connect("bob")
		must(t, owner.ChangeDestination(&owner.turn, info.Destination{Name: named(private)}))
		owner.send(1, private, with(schedule.DelayProperty, int64(5000)))
		shownTo := func(c *client, replyTo string) int64 {
			c.send(1, service, with("AMQ_SCHEDULER_ACTION", "BROWSE"), func(c *message.Content) { c.ReplyTo = named(replyTo) })
			return r.size(replyTo)
		}
		same(t, "jobs shown to another", shownTo(other, "theirs"), 0)
		other.send(1, service, with("AMQ_SCHEDULER_ACTION", "REMOVEALL"))
		same(t, "jobs shown to the owner", shownTo(owner, "own"), 1)
	})
}

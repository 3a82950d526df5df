package core

import (
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/security"
)

// withUserLimits has ann and amy in the group billing, and bob in none.
func withUserLimits(limits ...policy.UserLimit) func(*rig) {
	return func(r *rig) {
		r.settings.UserLimits = limits
		r.settings.Security.Authenticator = byName{}
	}
}

// byName lets everybody in.
type byName struct{}

func (byName) Authenticate(credentials security.Credentials) (*security.Principal, error) {
	if credentials.User == "bob" {
		return &security.Principal{Name: "bob"}, nil
	}
	return &security.Principal{Name: credentials.User, Groups: []string{"billing"}}, nil
}

func (r *rig) tryAs(user, clientID string) (*client, error) {
	login := loginOf("ID:"+clientID, clientID)
	login.Credentials.User = user
	return r.login(login)
}

func (r *rig) connectAs(user, clientID string) *client {
	r.tb.Helper()
	c, err := r.tryAs(user, clientID)
	must(r.tb, err)
	return c
}

func wantLimit(t *testing.T, err error, name string) {
	t.Helper()
	wantError(t, err, failure.ErrLimit)
	if !strings.Contains(err.Error(), name) {
		t.Fatalf("%q does not name %s", err, name)
	}
}

func TestAGroupSharesItsConnectionsAndEachUserHasTheirOwn(t *testing.T) {
	prepare := withUserLimits(policy.UserLimit{Group: "billing", Connections: 3}, policy.UserLimit{User: policy.EachUser, Connections: 2})
	scenario(t, prepare, func(t *testing.T, r *rig) {
		first := r.connectAs("ann", "1")
		r.connectAs("ann", "2")
		_, err := r.tryAs("ann", "3")
		wantLimit(t, err, "maxConnections of user ann")
		r.connectAs("amy", "4")
		_, err = r.tryAs("amy", "5")
		wantLimit(t, err, "maxConnections of group billing")
		bystander := r.connectAs("bob", "6")
		first.disconnect()
		r.connectAs("amy", "5")
		bystander.disconnect()
		time.Sleep(2 * time.Minute)
		same(t, "shares once bob has gone", len(r.UserLimits.Uses()), 3)
	})
}

func TestAReloadCountsTheConsumersThatAreOpen(t *testing.T) {
	scenario(t, withUserLimits(), func(t *testing.T, r *rig) {
		team := r.connectAs("ann", "1")
		team.subscribe(info.Consumer{Destination: named("topic://ActiveMQ.Advisory.TempQueue"), TracksTemporaries: true})
		first := team.consume("q", 1)
		team.consume("topic://t", 1)
		r.settings.UserLimits = []policy.UserLimit{{User: "ann", Consumers: 2}}
		r.reload()
		_, err := team.Subscribe(&team.turn, info.Consumer{Destination: named("q")}, new(receiver))
		wantLimit(t, err, "maxConsumers of user ann")
		r.connectAs("amy", "2").consume("q", 1)
		first.leave()
		team.consume("q", 1)
		r.settings.UserLimits = nil
		r.reload()
		team.consume("q", 1)
	})
}

func TestAQueueCountsTowardsItsCreatorAfterARestart(t *testing.T) {
	scenario(t, withUserLimits(policy.UserLimit{Group: "billing", Destinations: 2}), func(t *testing.T, r *rig) {
		r.connectAs("ann", "1").send(1, "a")
		r.connectAs("amy", "2").send(1, "b")
		r.restart()
		team := r.connectAs("ann", "1")
		wantLimit(t, team.try(r.message("c")), "maxDestinations of group billing")
		r.connectAs("bob", "3").send(1, "c")
		team.send(1, "c")
		must(t, team.ChangeDestination(&team.turn, info.Destination{Name: named("b"), Removed: true}))
		team.send(1, "d")
	})
}

func TestASendRateHoldsATeamInOrderAndNobodyElse(t *testing.T) {
	scenario(t, withUserLimits(policy.UserLimit{Group: "billing", SendRate: 100}), func(t *testing.T, r *rig) {
		team, bystander := r.connectAs("ann", "1"), r.connectAs("bob", "2")
		for range 300 {
			team.post(r.message("q"), noTransaction)
		}
		team.rest()
		same(t, "the burst", r.size("q"), 100)
		start := time.Now()
		bystander.send(500, "other")
		same(t, "the bystander's delay", time.Since(start), 0)
		found, err := r.Inspect.Diagnose(named("q"))
		must(t, err)
		same(t, "the limit", found.Blocks[0].Setting+" of "+found.Blocks[0].Owner, "maxSendRate of group billing")
		time.Sleep(1010 * time.Millisecond)
		if size := r.size("q"); size < 195 || size > 201 {
			t.Errorf("a second later the queue has %d", size)
		}
		time.Sleep(1100 * time.Millisecond)
		sameList(t, "order", bystander.consume("q", 100).drain(), upTo(300)...)
	})
}

func TestATransactionMeetsTheSendRateUnlessItOnlyAcknowledges(t *testing.T) {
	scenario(t, withUserLimits(policy.UserLimit{User: "ann", SendRate: 10}), func(t *testing.T, r *rig) {
		r.settings.Limits.WhenFull.Fail = true
		r.reload()
		c := r.connectAs("ann", "1")
		commitSends := func(count int) error {
			id := c.begin(false)
			for range count {
				c.post(r.message("q"), id)
			}
			return c.do(commitNow, id)
		}
		must(t, commitSends(30))
		time.Sleep(time.Second)
		wantLimit(t, commitSends(1), "maxSendRate of user ann")
		consumer, id := c.consume("q", 5), c.begin(false)
		consumer.acknowledge(id, consumer.take()...)
		must(t, c.do(commitNow, id))
		time.Sleep(1200 * time.Millisecond)
		must(t, commitSends(1))
	})
}

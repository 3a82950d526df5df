package replicated

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

func hasAll(m store.Member) bool { return m.Lag == 0 && !m.LagUnknown }

// seenBy returns a machine as another one reports it.
func (m *machine) seenBy(other *machine) store.Member {
	members := other.node.Status().Members
	return members[slices.IndexFunc(members, func(member store.Member) bool { return member.Address == m.address })]
}

func (c *cluster) awaitFollowing(machines ...*machine) {
	c.Helper()
	c.await("they follow", func() bool {
		return !slices.ContainsFunc(machines, func(m *machine) bool { return !m.node.Status().Following })
	})
}

func TestAFollowerThatIsBehindNeverSaysThatItHasCaughtUp(t *testing.T) {
	for name, lose := range map[string]func(*cluster, *machine){
		"restarted": func(c *cluster, m *machine) { c.stop(m) },
		"wiped":     (*cluster).wipe,
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(c *cluster, _ []*machine) {
				d, s := c.filled(1)
				behind := c.follower(s)
				lose(c, behind)
				fill(d, 400)
				c.fabric.mutex.Lock()
				c.fabric.delayPerByte = 2 * time.Microsecond
				c.fabric.mutex.Unlock()
				c.start(behind)
				var most uint64
				c.await("it has caught up", func() bool {
					status := behind.node.Status()
					if (status.Following || status.Lag == 0 && !status.LagUnknown) && behind.node.network.self.Load().Stored < 400 {
						c.Fatalf("it says %+v", status)
					}
					most = max(most, status.Lag)
					return status.Following
				})
				if most < 400 {
					c.Errorf("its lag was at most %d", most)
				}
			})
		})
	}
}

func TestAFollowerKeepsUpUnderLoadAndNotWithoutALeader(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		d, s := c.filled(1)
		slow := c.follower(s)
		c.awaitFollowing(slow)
		slow.syncDelay.Store(int64(60 * time.Millisecond))
		for range 100 {
			fill(d, 1)
			time.Sleep(40 * time.Millisecond)
			if status := slow.node.Status(); !status.Following {
				c.Fatalf("under load it says %+v", status)
			}
		}
		for _, m := range peers {
			if m != slow {
				c.crash(m, false, 0)
			}
		}
		time.Sleep(2 * time.Second)
		if status := slow.node.Status(); status.Following || !status.LagUnknown || status.Leader != "" || s.machine.seenBy(slow).Reachable {
			c.Errorf("alone it says %+v", status)
		}
	})
}

func TestAFollowerWhoseDiskHangsDoesNotKnowItsLag(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		d, s := c.filled(1)
		hung := c.follower(s)
		c.awaitFollowing(hung)
		hung.syncDelay.Store(int64(2 * statusLifetime))
		fill(d, 1)
		time.Sleep(statusLifetime + time.Second)
		hung.syncDelay.Store(0)
		if status := hung.node.Status(); status.Following || !status.LagUnknown {
			c.Errorf("it says %+v", status)
		}
	})
}

func TestADeadMemberHasNoKnownLagAtANewLeaderAndCannotBeAdded(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(50)
		dead := s.machine
		c.crash(dead, false, 0)
		_, s = c.lead()
		if seen := dead.seenBy(s.machine); !seen.LagUnknown || seen.Reachable {
			c.Errorf("the new leader reports %+v", seen)
		}
		if err := s.machine.node.AddMember(c.Context(), dead.address); err == nil || !strings.Contains(err.Error(), "does not answer") {
			c.Errorf("adding it ended with %v", err)
		}
		c.start(dead)
		c.must(s.machine.node.AddMember(c.Context(), dead.address))
	})
}

func TestAMemberThatWasRemovedWhileDownLearnsOfIt(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(1)
		removed := c.follower(s)
		c.stop(removed)
		c.must(s.machine.node.RemoveMember(c.Context(), removed.address))
		c.start(removed)
		time.Sleep(5 * time.Second)
		status := removed.node.Status()
		if status.Leader != s.machine.address || !strings.Contains(status.Waiting, "not a member") || len(status.Members) != 2 || status.Following {
			c.Errorf("it says %+v", status)
		}
	})
}

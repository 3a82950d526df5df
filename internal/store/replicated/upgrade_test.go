package replicated

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
)

// restart gives a machine the cluster's present options, and waits until the group is whole.
func (c *cluster) restart(m *machine) {
	c.Helper()
	c.stop(m)
	c.start(m)
	c.await("the group is whole", c.whole)
}

func TestANewFormatWaitsForEveryMemberAndThenKeepsOldReleasesOut(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.filled(1)
		const old, next = store.NewestFormat, store.NewestFormat + 1
		expectFormat := func(want int) {
			c.Helper()
			time.Sleep(3 * time.Second)
			if format := c.master().node.Status().Format; format != want {
				c.Fatalf("the group stores format %d, not %d", format, want)
			}
		}
		c.options.format, c.options.Version = next, "second"
		c.restart(peers[0])
		c.restart(peers[1])
		expectFormat(old)
		c.stop(peers[2])
		expectFormat(old)
		c.start(peers[2])
		expectFormat(next)
		if seen := peers[2].seenBy(peers[0]); seen.Version != "second" {
			c.Errorf("its version is %q", seen.Version)
		}
		c.stop(peers[2])
		expectFormat(next)

		c.options.format = old
		spare := c.machines[3]
		c.start(spare)
		if err := c.master().node.AddMember(c.Context(), spare.address); err == nil || !strings.Contains(err.Error(), "upgrade that broker") {
			c.Errorf("adding an old release ended with %v", err)
		}
		options := c.options
		options.Journal, options.Address, options.Listener = c.journalOf(peers[2]), peers[2].address, c.fabric.listen(peers[2].address)
		if _, err := Open(options); err == nil || !strings.Contains(err.Error(), fmt.Sprint("stores format ", next)) {
			c.Errorf("an old release opened the directory with %v", err)
		}
	})
}

func TestTheSecretIsChangedOneMemberAtATime(t *testing.T) {
	scenario(t, func(c *cluster, peers []*machine) {
		c.filled(1)
		first := c.options.Key
		c.options.Key = []byte("the second key")
		for _, previous := range [][]byte{first, nil} {
			c.options.PreviousKey = previous
			for _, m := range peers {
				c.restart(m)
			}
		}
		c.options.Key = first
		spare := c.machines[3]
		c.start(spare)
		if err := c.master().node.AddMember(c.Context(), spare.address); err == nil || !strings.Contains(err.Error(), "same secret") {
			c.Errorf("adding a node with the first secret ended with %v", err)
		}
	})
}

func TestALeaderThatResignsIsDeposedAndFollows(t *testing.T) {
	scenario(t, func(c *cluster, _ []*machine) {
		_, s := c.filled(3)
		s.machine.node.Resign()
		if _, next := c.expectAll(3); next.machine == s.machine {
			c.Error("it leads again")
		}
		c.awaitFollowing(s.machine)
	})
}

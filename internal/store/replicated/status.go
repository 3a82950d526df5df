package replicated

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/store"
)

// directoryState is what a node's directory holds.
type directoryState string

const (
	// A seed is a plain journal with contents, from which a group can be bootstrapped.
	blank   directoryState = "blank"
	seed    directoryState = "seed"
	joined  directoryState = "joined"
	damaged directoryState = "damaged"
)

// nodeInfo is what a node tells its peers of itself, several times a second.
type nodeInfo struct {
	Address   string         `json:"address"`
	ID        uint64         `json:"id"`
	Group     uint64         `json:"group"`
	Directory directoryState `json:"standing"`
	// Peers are those that it would bootstrap a group with.
	Peers []string `json:"peers"`
	// Leading says that it is a leader that hears a majority.
	Leading bool   `json:"leading"`
	Term    uint64 `json:"term"`
	space
}

func (c *core) nodeInfo() nodeInfo {
	p := nodeInfo{Address: c.options.Address, ID: c.identity.ID, Group: c.membership.Group, Directory: blank, Peers: c.network.peers(), space: c.space}
	switch {
	case c.raft == nil:
		p.Directory = damaged
	case c.log.IsSeed():
		p.Directory = seed
	case c.membership.Group != 0:
		p.Directory, p.Leading = joined, c.leading != nil && c.membership.quorum(c.isActive)
		p.Term = c.identity.Term
	}
	return p
}

// publish tells the other goroutines how things stand, and whom to keep links to.
func (c *core) publish() {
	var status store.Status
	if leader, known := c.membership.withID(c.leader); known {
		status.Leader = leader.Address
	} else if l := c.network.linkTo(c.leader); l != nil {
		status.Leader = l.address
	}
	if c.raft != nil {
		status.Lag = c.leaderCommit - min(c.leaderCommit, c.log.Last().Index)
		status.Members = c.members(status.Lag)
	}
	if c.leadership == nil {
		status.Waiting = c.awaits(status.Leader)
	}
	// This is logged at most every five seconds, which leaves out the passing states of an election.
	const firstTick, logTicks = 20, 100
	if status.Waiting != c.waiting && c.ticks%logTicks == firstTick {
		c.waiting = status.Waiting
		if c.waiting != "" {
			c.logger.Info("this replica stands by", "awaits", c.waiting)
		}
	}
	c.status.Store(&status)
	wanted := slices.AppendSeq(slices.Clone(c.network.peers()), maps.Keys(c.invited))
	for _, m := range c.membership.Members {
		wanted = append(wanted, m.Address)
	}
	c.network.publish(c.nodeInfo(), c.membership, wanted)
}

func (c *core) members(lag uint64) (members []store.Member) {
	status := c.raft.Status()
	for _, m := range c.membership.Members {
		described := store.Member{Address: m.Address, Self: m.ID == c.identity.ID, Voting: m.Voter}
		if commit := status.GetCommit(); described.Self {
			described.Reachable, described.Lag = true, lag
		} else if c.leading != nil {
			described.Reachable, described.Lag = c.isActive(m), commit-min(commit, status.Progress[m.ID].Match)
		}
		members = append(members, described)
	}
	slices.SortFunc(members, func(a, b store.Member) int { return cmp.Compare(a.Address, b.Address) })
	return members
}

// awaits says what a standby is waiting for.
func (c *core) awaits(leader string) string {
	switch self, listed := c.membership.withID(c.identity.ID); {
	case c.raft == nil:
		return "the other replicas to elect a leader, since this one is damaged"
	case c.stall != nil:
		return "space on this replica's disk, to catch up"
	case c.membership.Group == 0:
		_, waiting := c.initialMembers()
		return waiting
	case !listed:
		return "a leader to add this replica, which is not a member"
	case !self.Voter:
		return "this replica to catch up"
	case leader != "" && c.leading == nil:
		return "the leader, " + leader + ", to stop"
	}
	problems := []string{"a majority of the replicas to agree on a leader"}
	for _, m := range c.membership.Members {
		if m.ID == c.identity.ID || c.network.linkTo(m.ID) != nil {
			continue
		}
		if _, err := c.network.peerInfoAt(m.Address); err != nil {
			problems = append(problems, m.Address+": "+err.Error())
		} else {
			problems = append(problems, m.Address+" has lost its data, and cannot vote")
		}
	}
	return strings.Join(problems, "; ")
}

package replicated

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"go.etcd.io/raft/v3"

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

	// The first release tells none of the following.

	// Version names its release. Format is the newest stored one that it can read.
	Version string `json:"version,omitempty"`
	Format  int    `json:"format,omitempty"`
	// TakesRelayed says that, as a leader, it takes the connections that the others relay.
	TakesRelayed bool `json:"takesRelayed,omitempty"`
	// Members are told by a leader, for a node that has missed its own removal.
	Members []member `json:"members,omitempty"`
}

func (c *core) nodeInfo() nodeInfo {
	p := nodeInfo{
		Address: c.options.Address, ID: c.identity.ID, Group: c.membership.Group, Directory: blank, Peers: c.network.peers(), space: c.space,
		Version: c.options.Version, Format: c.options.format, TakesRelayed: c.options.ServeRelayed != nil,
	}
	switch {
	case c.raft == nil:
		p.Directory = damaged
	case c.log.IsSeed():
		p.Directory = seed
	case c.membership.Group != 0:
		p.Directory, p.Leading = joined, c.leading != nil && c.membership.quorum(c.isActive)
		p.Term = c.identity.Term
	}
	if p.Leading {
		p.Members = c.membership.Members
	}
	return p
}

// publish tells the other goroutines how things stand, and whom to keep links to.
func (c *core) publish() {
	status := c.describe()
	// This is logged at most every five seconds, which leaves out the passing states of an election.
	const firstTick, logTicks = 20, 100
	if status.Waiting != c.waiting && c.ticks%logTicks == firstTick {
		c.waiting = status.Waiting
		if c.waiting != "" {
			c.logger.Info("this replica stands by", "awaits", c.waiting)
		}
	}
	c.status.Store(&datedStatus{status, time.Now()})
	c.updateRoute()
	wanted := slices.AppendSeq(slices.Clone(c.network.peers()), maps.Keys(c.invited))
	for _, m := range c.membership.Members {
		wanted = append(wanted, m.Address)
	}
	c.network.publish(c.nodeInfo(), c.membership, wanted)
}

// datedStatus is a status, and when the core published it.
type datedStatus struct {
	store.Status
	published time.Time
}

// statusLifetime is how long a status is believed. A core that publishes none for so long is held up by its disk.
const statusLifetime = 5 * time.Second

// current returns the status, without what may have ceased to be true.
func (d *datedStatus) current() store.Status {
	status := d.Status
	status.Members = slices.Clone(status.Members)
	if time.Since(d.published) > statusLifetime {
		status.Following, status.LagUnknown = false, true
		for i := range status.Members {
			status.Members[i].LagUnknown = true
		}
	}
	return status
}

func (c *core) describe() store.Status {
	lag, known := c.lag()
	status := store.Status{Leader: c.leaderAddress(), Lag: lag, LagUnknown: !known, Format: c.membership.format()}
	members := c.membership
	// No leader is in touch with this node, but there may be one all the same.
	if leader, found := c.leadingPeer(); found && c.leader == raft.None {
		status.Leader = leader.Address
		if leader.Members != nil {
			members.Members = leader.Members
		}
	}
	for _, m := range members.Members {
		status.Members = append(status.Members, c.describeMember(m))
	}
	slices.SortFunc(status.Members, func(a, b store.Member) int { return cmp.Compare(a.Address, b.Address) })
	self, _ := members.withID(c.identity.ID)
	status.Following = self.Voter && c.leading == nil && known && c.catchUp.isDone(c.ticks)
	if c.leadership == nil {
		status.Waiting = c.awaits(status, members)
	}
	return status
}

// leaderAddress is empty unless this node leads, or follows a leader.
func (c *core) leaderAddress() string {
	if leader, known := c.membership.withID(c.leader); known {
		return leader.Address
	}
	if l := c.network.linkTo(c.leader); l != nil {
		return l.address
	}
	return ""
}

// leadingPeer returns another node that says that it leads this group, in this node's term or a later one.
func (c *core) leadingPeer() (leader nodeInfo, found bool) {
	for _, p := range c.network.peerInfos() {
		if p.Leading && p.Group == c.membership.Group && p.Term >= max(c.identity.Term, leader.Term) {
			leader, found = p, true
		}
	}
	return leader, found
}

func (c *core) describeMember(m member) store.Member {
	described := store.Member{Address: m.Address, Voting: m.Voter}
	if m.ID == c.identity.ID {
		lag, known := c.lag()
		described.Self, described.Reachable, described.Version = true, true, c.options.Version
		described.Lag, described.LagUnknown = lag, !known
		return described
	}
	p, linked := c.network.peerInfoOf(m.ID)
	described.Version = p.Version
	if c.leading == nil {
		described.Reachable, described.LagUnknown = linked, true
		return described
	}
	lag, known := c.lagOf(m)
	described.Reachable, described.Lag, described.LagUnknown = c.answers(m), lag, !known
	return described
}

// awaits says what a standby is waiting for.
func (c *core) awaits(status store.Status, members membership) string {
	switch self, listed := members.withID(c.identity.ID); {
	case c.raft == nil:
		return "the other replicas to elect a leader, since this one is damaged"
	case c.stall != nil:
		return "space on this replica's disk, to catch up"
	case c.membership.Group == 0:
		_, waiting := c.initialMembers()
		return waiting
	case !listed:
		return "a leader to add this replica, which is not a member"
	case status.Following:
		return "the leader, " + status.Leader + ", to stop"
	case status.Leader != "" && c.leader == raft.None:
		return "a word from the leader, " + status.Leader + ", which cannot reach this replica or has removed it"
	case !self.Voter || status.Leader != "" && c.leading == nil:
		return "this replica to catch up"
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

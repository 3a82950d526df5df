package replicated

import (
	"context"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

func (c *core) hearLeader(m *pb.Message) {
	if m.GetFrom() == c.leader {
		c.leaderHeard = c.ticks
	}
}

// tickElection stops Raft's clock while this node follows a leader. Otherwise Raft's random timeout would start
// campaigns out of the order that suspect gives them.
func (c *core) tickElection() {
	if c.leading == nil && c.leader != raft.None {
		if c.ticks-c.leaderHeard > electionTicks {
			c.suspect(c.leader)
		}
		return
	}
	c.raft.Tick()
	// A later term means an election under way, which another candidate would only undo.
	if c.ticks == c.campaignAt && c.leader == raft.None && c.raft.BasicStatus().GetTerm() == c.campaignTerm {
		c.fail(c.raft.Campaign())
		// Nodes that still follow the old leader do not answer, so it tries again when all have had their turn.
		c.campaignIn(ticksApart * len(c.membership.Members))
	}
}

func (c *core) campaignIn(ticks int) {
	c.campaignAt, c.campaignTerm = c.ticks+ticks, c.raft.BasicStatus().GetTerm()
}

// suspect is told of a node that is silent, or whose port is closed. If that was the leader, the others campaign one after
// another, so as not to split the vote.
func (c *core) suspect(id uint64) {
	if c.raft == nil || id != c.leader || c.leading != nil {
		return
	}
	turn := 1
	for _, m := range c.membership.Members {
		if m.Voter && m.ID != id && m.ID < c.identity.ID {
			turn += ticksApart
		}
	}
	c.grace = grace{}
	c.campaignIn(turn)
	c.fail(c.raft.ForgetLeader())
}

// isActive reports whether a member has lately answered this node, which is the leader.
func (c *core) isActive(m member) bool {
	tick, ever := c.leading.heard[m.ID]
	return m.ID == c.identity.ID || ever && c.ticks-tick < electionTicks
}

// answers is isActive, but for a member whose process is known to have ended.
func (c *core) answers(m member) bool {
	return m.ID == c.identity.ID || c.isActive(m) && c.network.linkTo(m.ID) != nil
}

// trackLeader follows Raft's idea of who leads.
func (c *core) trackLeader() {
	status := c.raft.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	changed := c.leader != status.Lead
	if changed {
		c.leader, c.leaderHeard = status.Lead, c.ticks
	}
	if c.leading != nil && (!leads || c.leading.term != status.GetTerm()) {
		c.stepDown()
	}
	if leads && c.leading == nil {
		c.leading = &leaderState{term: status.GetTerm(), began: c.ticks, heard: map[uint64]int{}}
		c.leading.ctx, c.leading.cancel = context.WithCancel(c.network.ctx)
	}
	if changed {
		c.updateRoute()
	}
}

func (c *core) stepDown() {
	if c.leading != nil {
		c.leading.cancel()
		c.leading = nil
		c.grace = grace{}
		c.endLeadership(errLostLead)
	}
}

// resign passes the lead to a follower, if one can take it, and stays in the group.
func (c *core) resign() {
	if c.leading == nil {
		return
	}
	if successor, _ := c.successor(c.isActive); successor != raft.None {
		c.raft.TransferLeader(successor)
	}
}

func (c *core) leave() {
	c.grace = grace{}
	c.leaveAt = leaveNow
	if c.leading != nil {
		c.leaveAt = c.ticks + 2*electionTicks
		c.handOver()
	}
}

// hasLeft reports whether the node is to stop now. A leader stays to vote for its successor.
func (c *core) hasLeft() bool {
	return c.leaveAt != 0 && (c.ticks >= c.leaveAt || c.leading == nil && c.leader != raft.None)
}

func (c *core) handOver() {
	if successor, _ := c.successor(c.isActive); successor == raft.None {
		c.leaveAt = leaveNow
	} else {
		c.raft.TransferLeader(successor)
	}
}

// successor returns the eligible voter that has the most of the log, and how much that is.
func (c *core) successor(eligible func(member) bool) (id, match uint64) {
	progress := c.raft.Status().Progress
	for _, m := range c.membership.Members {
		if m.Voter && m.ID != c.identity.ID && eligible(m) && c.network.linkTo(m.ID) != nil && progress[m.ID].Match > match {
			id, match = m.ID, progress[m.ID].Match
		}
	}
	return id, match
}

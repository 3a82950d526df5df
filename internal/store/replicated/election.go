package replicated

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

func (c *core) hearLeader(m *pb.Message) {
	if m.GetFrom() == c.leader {
		c.leaderHeard = c.ticks
	}
}

// tickElection keeps Raft's clock still while this node follows a leader, so that its timeout cannot cut across the turns.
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
		// Those that have yet to give up the leader do not answer.
		c.campaignIn(ticksApart * len(c.membership.Members))
	}
}

func (c *core) campaignIn(ticks int) {
	c.campaignAt, c.campaignTerm = c.ticks+ticks, c.raft.BasicStatus().GetTerm()
}

// suspect is told of a node that is silent, or whose port is closed. If that was the leader, the others stand one after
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

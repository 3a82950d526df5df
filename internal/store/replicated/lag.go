package replicated

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// catchUpTicks is how far in time a follower may trail its leader, and still count as caught up.
const catchUpTicks = 40

// leaderCommit is the highest index that a leader has said to be committed, and the latest term in which one has.
type leaderCommit struct{ index, term uint64 }

// hearCommit takes note of the index that came with a leader's message.
func (c *core) hearCommit(m *pb.Message, index uint64) {
	if m.GetTerm() >= c.raft.BasicStatus().GetTerm() {
		c.leaderCommit = leaderCommit{max(c.leaderCommit.index, index), m.GetTerm()}
	}
}

// lag returns how many committed entries this node lacks. Only a leader can tell it that.
func (c *core) lag() (entries uint64, known bool) {
	if c.leading != nil {
		return 0, true
	}
	if c.raft == nil || c.leader == raft.None || c.leaderCommit.term != c.identity.Term {
		return 0, false
	}
	last := c.log.Last()
	if last.Term == c.identity.Term {
		return c.leaderCommit.index - min(c.leaderCommit.index, last.Index), true
	}
	// It lacks at least this leader's first entry, and the leader may replace those that are not committed.
	commit := c.raft.BasicStatus().GetCommit()
	return max(c.leaderCommit.index, commit+1) - commit, true
}

// lagOf returns how many committed entries a follower of this node lacks.
func (c *core) lagOf(m member) (entries uint64, known bool) {
	status := c.raft.Status()
	stored := status.Progress[m.ID].Match
	// It has acknowledged nothing in this term, so there is only its own word.
	if stored == 0 {
		p, linked := c.network.peerInfoOf(m.ID)
		if !linked || p.Room == nil {
			return 0, false
		}
		stored = p.Stored
	}
	return status.GetCommit() - min(status.GetCommit(), stored), true
}

// catchUp measures a follower's lag in time, since under load it always lacks a few entries. Say that at tick 10 the leader
// has committed entry 500. Once the follower has stored that entry, it is complete as of tick 10, and takes the next target.
type catchUp struct {
	target uint64
	// These are ticks. Zero is none.
	targetAt, completeAsOf int
}

func (u catchUp) isDone(now int) bool {
	return u.completeAsOf != 0 && now-u.completeAsOf <= catchUpTicks
}

// trackCatchUp runs at every tick.
func (c *core) trackCatchUp() {
	u, target := &c.catchUp, c.leaderCommit.index
	switch lag, known := c.lag(); {
	case !known:
		*u = catchUp{}
	case lag == 0:
		*u = catchUp{target: target, targetAt: c.ticks, completeAsOf: c.ticks}
	case u.targetAt == 0:
		*u = catchUp{target: target, targetAt: c.ticks}
	case c.log.Last().Term == c.identity.Term && c.log.Last().Index >= u.target:
		*u = catchUp{target: target, targetAt: c.ticks, completeAsOf: u.targetAt}
	}
}

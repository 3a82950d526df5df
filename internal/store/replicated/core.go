package replicated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store/journal"
)

// Followers give up their leader after electionTicks of silence, and stand for election ticksApart. Raft's own random
// timeout runs only from then on. A leader that has not heard a majority for electionTicks ends its leadership.
const (
	tickPeriod     = 50 * time.Millisecond
	heartbeatTicks = 2
	electionTicks  = 16
	ticksApart     = 3
)

const (
	maxAppendBytes      = 4 << 20
	maxInflightMessages = 256
	maxInflightBytes    = 32 << 20
	maxQueuedMessages   = 4 * maxInflightMessages
)

// leaveNow is a tick that has always passed.
const leaveNow = -1

// core is the part of a Node that one goroutine owns.
type core struct {
	*Node
	// raft is nil while the replica is damaged.
	raft     *raft.RawNode
	cache    *cache
	identity journal.Identity
	// membership is as of the applied entry. It is zero until the node has a group's contents.
	membership membership
	failure    error
	// afterSync has Raft's responses to the writes that may not be durable yet, in order.
	afterSync []*pb.Message
	// space is as of the last tick. stall is nil unless the disk has no room for what the leader sends.
	space       space
	stall       *stall
	stallWarned time.Time

	ticks int
	grace grace
	// leaderHeard is the tick at which the leader last showed that it leads.
	leaderHeard int
	// campaignAt is the tick at which to stand, unless there is a leader by then or campaignTerm is over.
	campaignAt   int
	campaignTerm uint64
	// leaveAt, unless it is zero, is the tick at which the node stops at the latest.
	leaveAt int

	leader uint64
	// leaderCommit is the highest index that a leader has said to be committed.
	leaderCommit uint64
	// leading is nil unless this node is the leader.
	leading *leaderState
	// wanted is the leadership that the broker waits for, and leadership the one under way.
	requested, leadership *leadership
	// invited counts the calls of AddMember for each address.
	invited map[string]int
	// stopReceiving ends the latest transfer of a snapshot to this node.
	stopReceiving func()
	// waiting is what was last logged of a standby's Status.
	waiting string
}

// leaderState is what a leader knows during its term.
type leaderState struct {
	term uint64
	// began is the tick of the election.
	began int
	// heard is the tick of each follower's latest answer.
	heard map[uint64]int
	// changing says that a new membership has been proposed.
	changing bool
	// caughtUp is what was applied at the last tick. A learner that has as much can vote.
	caughtUp uint64
	// fullFor and stuckFor count the ticks for which it has had reason to give up the lead.
	fullFor, stuckFor int
	// ctx ends with the term.
	ctx    context.Context
	cancel context.CancelFunc
}

// fail ignores nil, and every error after the first.
func (c *core) fail(err error) { c.failure = cmp.Or(c.failure, err) }

func (c *core) newIdentity() journal.Identity {
	identity := journal.Identity{ID: 1 + rand.Uint64N(1<<62), Term: c.identity.Term}
	// With ZooKeeper a node may come back on any port.
	if c.options.ZooKeeper == nil {
		identity.Home = c.options.Address
	}
	return identity
}

func (c *core) start() error {
	c.identity = c.log.Identity()
	switch fresh, damage := c.newIdentity(), c.log.Damage(); {
	case damage != nil && len(c.options.Peers) == 1:
		return fmt.Errorf("%w; the group has no other replica, so restore the directory from a backup, "+
			"or delete the file `replica` in it and run `godwit repair`", damage)
	case damage != nil:
		c.logger.Error("this replica is damaged; it will be replaced by a copy once the others have a leader", "error", damage)
		c.identity = fresh
	case c.log.IsSeed():
		c.identity = fresh
	case c.identity.ID == 0:
		c.saveIdentity(fresh)
	case c.identity.Home != fresh.Home && c.identity.Home != "" && fresh.Home != "":
		// The directory may be a copy, whose original still votes. Or the address is a slip, which can be put right until a leader calls.
		c.logger.Warn("this replica was made for another address, and counts as a new member", "address", c.identity.Home)
		c.identity = fresh
	}
	if c.log.Damage() == nil {
		c.startRaft()
	}
	if c.failure == nil {
		c.publish()
	}
	return c.failure
}

func (c *core) saveIdentity(identity journal.Identity) {
	c.identity = identity
	c.fail(c.log.SaveIdentity(identity))
}

// startRaft starts from what the log has, as a follower.
func (c *core) startRaft() {
	c.stepDown()
	// The new Raft takes all of the log for durable, and the old one's responses mean nothing to it.
	c.afterSync = nil
	c.fail(c.log.AwaitSync())
	c.fail(c.loadLog())
	if c.failure != nil {
		return
	}
	c.measureSpace()
	applied, _ := c.log.Applied()
	term := max(c.identity.Term, c.log.Last().Term)
	c.fail(c.cache.SetHardState(&pb.HardState{Term: &term, Vote: new(c.identity.Vote), Commit: &applied.Index}))
	var err error
	c.raft, err = raft.NewRawNode(&raft.Config{
		ID: c.identity.ID, Storage: c.cache, ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
		MaxSizePerMsg: maxAppendBytes, MaxInflightMsgs: maxInflightMessages, MaxInflightBytes: maxInflightBytes,
		PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true, AsyncStorageWrites: true,
		Logger: &raft.DefaultLogger{Logger: slog.NewLogLogger(c.logger.Handler(), slog.LevelDebug)},
	})
	c.fail(err)
	if c.leader = raft.None; err == nil && c.membership.quorum(func(m member) bool { return m.ID == c.identity.ID }) {
		c.campaignIn(1)
	}
}

// loadLog takes the membership and the cache from a log that has just been recovered.
func (c *core) loadLog() (err error) {
	if c.cache == nil {
		c.cache = &cache{core: c}
	}
	if _, encoded := c.log.Applied(); encoded != nil {
		c.membership, err = decodeMembership(encoded)
	}
	return errors.Join(err, c.cache.reset())
}

func (c *core) run() error {
	ticker := time.NewTicker(tickPeriod)
	defer ticker.Stop()
	for c.failure == nil && !c.hasLeft() {
		select {
		case <-ticker.C:
			c.tick()
		case arrived := <-c.inbound:
			c.receive(arrived)
			for range len(c.inbound) {
				c.receive(<-c.inbound)
			}
		case call := <-c.calls:
			call(c)
		case <-c.woken:
		}
		c.advance()
	}
	c.reported.Store(c.leadership != nil)
	c.endLeadership(cmp.Or(c.failure, errStopped))
	c.stepDown()
	// The others must not go on counting on a node that has failed.
	c.network.cancel()
	return c.failure
}

// advance does all that Raft and the leadership have to do.
func (c *core) advance() {
	for c.failure == nil && c.raft != nil {
		switch {
		case len(c.afterSync) > 0 && !c.log.IsSyncing():
			c.finishSync()
		case c.raft.HasReady():
			c.handle(c.raft.Ready())
		case !c.serve():
			return
		}
	}
}

func (c *core) tick() {
	if c.raft == nil {
		c.replaceDamaged()
	} else if c.fail(c.log.Maintain()); c.failure == nil {
		c.watchSpace()
		c.tickRaft()
	}
	if c.failure == nil {
		c.publish()
	}
}

func (c *core) tickRaft() {
	if c.failure != nil {
		return
	}
	if applied, _ := c.log.Applied(); c.grace.spend(applied) {
		return
	}
	c.ticks++
	c.tickElection()
	c.cache.trim()
	switch {
	case c.leading != nil && c.leaveAt != 0:
		c.handOver()
	case c.leading != nil:
		c.reconcile()
	case c.membership.Group == 0:
		c.considerBootstrap()
	}
}

// accepts reports whether a message is meant for this node as it is now.
func (c *core) accepts(arrived envelope) bool {
	return c.failure == nil && c.raft != nil && !c.log.IsSeed() && arrived.recipient() == c.identity.ID &&
		(arrived.group == c.membership.Group || arrived.group == 0 || c.membership.Group == 0)
}

func (c *core) receive(arrived envelope) {
	if !c.accepts(arrived) {
		return
	}
	if c.identity != c.log.Identity() {
		c.saveIdentity(c.identity)
	}
	if arrived.largeEntry != nil {
		c.expectLargeEntry(arrived.largeEntry)
		return
	}
	switch m := arrived.Message; m.GetType() {
	case pb.MsgApp:
		c.hearLeader(m)
		if c.stallsAt(m) {
			return
		}
	case pb.MsgHeartbeat:
		c.hearLeader(m)
		if m.GetTerm() >= c.raft.BasicStatus().GetTerm() && arrived.progress.acknowledged > c.log.Last().Index {
			c.logger.Error("this replica has lost entries that it had acknowledged, and counts as a new member")
			c.saveIdentity(c.newIdentity())
			c.startRaft()
			return
		}
		c.leaderCommit = max(c.leaderCommit, arrived.progress.committed)
	case pb.MsgAppResp, pb.MsgHeartbeatResp:
		if c.leading != nil && m.GetTerm() == c.leading.term {
			// Raft would offer the same entries without end to a node that has lost some. A heartbeat will tell that node.
			if m.GetReject() && min(m.GetRejectHint()+1, m.GetIndex()) <= c.raft.Status().Progress[m.GetFrom()].Match {
				return
			}
			c.leading.heard[m.GetFrom()] = c.ticks
		}
	default:
	}
	// Raft refuses only the answers of nodes that are no longer members.
	_ = c.raft.Step(arrived.Message)
}

// isActive reports whether a member has lately answered this node, which is the leader.
func (c *core) isActive(m member) bool {
	tick, ever := c.leading.heard[m.ID]
	return m.ID == c.identity.ID || ever && c.ticks-tick < electionTicks
}

// trackLeader follows Raft's idea of who leads.
func (c *core) trackLeader() {
	status := c.raft.BasicStatus()
	leads := status.RaftState == raft.StateLeader
	if c.leader != status.Lead {
		c.leader, c.leaderHeard = status.Lead, c.ticks
	}
	if c.leading != nil && (!leads || c.leading.term != status.GetTerm()) {
		c.stepDown()
	}
	if leads && c.leading == nil {
		c.leading = &leaderState{term: status.GetTerm(), began: c.ticks, heard: map[uint64]int{}}
		c.leading.ctx, c.leading.cancel = context.WithCancel(c.network.ctx)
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

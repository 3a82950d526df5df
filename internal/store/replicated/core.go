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

// A follower gives up its leader after electionTicks of silence. The followers then campaign one after another,
// ticksApart, and Raft's own random timeout is only the fallback. A leader that has not heard from a majority for
// electionTicks ends its leadership.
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
	// campaignAt is the tick at which to campaign. That is skipped if by then there is a leader, or a term after campaignTerm.
	campaignAt   int
	campaignTerm uint64
	// leaveAt, unless it is zero, is the tick at which the node stops at the latest.
	leaveAt int

	leader       uint64
	leaderCommit leaderCommit
	catchUp      catchUp
	// leading is nil unless this node is the leader.
	leading *leaderState
	// requested is what Acquire waits for, and leadership is what the broker has. Either can be nil.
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
	// fullFor counts the ticks since its disk has been full, and stuckFor those since no majority can store its entries.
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
	fresh, damage := c.newIdentity(), c.log.Damage()
	switch {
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
		// The directory may be a copy, whose original still votes, so it needs a new id. But the address may be a mistake, so
		// that id is saved only when a leader sends to it. Until then the node can go back to its old address and id.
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
	c.leader = raft.None
	if err == nil && c.membership.quorum(func(m member) bool { return m.ID == c.identity.ID }) {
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
	return errors.Join(err, c.membership.admitsFormatOf(nodeInfo{Address: c.options.Address, Format: c.options.format}), c.cache.reset())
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
	c.routes.set(nil)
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
	} else if err := c.log.Maintain(); err != nil {
		c.fail(err)
	} else {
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
	c.trackCatchUp()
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
		c.hearCommit(m, m.GetCommit())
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
		c.hearCommit(m, arrived.progress.committed)
	case pb.MsgAppResp, pb.MsgHeartbeatResp:
		if c.leading != nil && m.GetTerm() == c.leading.term {
			// This follower rejects entries that it had acknowledged, so it has lost some. Raft would offer the same ones
			// without end. The next heartbeat makes the follower notice the loss, and come back as a new member.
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

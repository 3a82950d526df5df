package replicated

import (
	"cmp"
	"errors"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// handle applies, sends and stores what Raft has ready, in that order. It stops at a failure, so nothing is acknowledged
// that is not stored.
//
// Raft runs with AsyncStorageWrites: it asks for each write in a message, whose responses are to be delivered once the
// write is durable. It offers only durable entries to be applied, so a leader confirms nothing that its own disk lacks.
func (c *core) handle(ready raft.Ready) {
	c.saveVote(ready.HardState)
	c.trackLeader()
	if !raft.IsEmptySnap(ready.Snapshot) {
		c.installSnapshot()
	}
	// Followers learn of a commit with the next entry or heartbeat, which spares each side a message for each entry.
	// Only a change of members is announced at once.
	deferCommitNotices := c.leading != nil && !raft.IsEmptyHardState(ready.HardState) && c.mayChange()
	// A full segment can be sealed only when all its entries are applied, so those come before the next are written.
	c.apply(ready.CommittedEntries)
	var afterWrite []*pb.Message
	for _, m := range ready.Messages {
		switch {
		case m.GetType() == pb.MsgStorageApply:
			c.deliver(m.GetResponses())
		case m.GetType() == pb.MsgStorageAppend:
			afterWrite = m.GetResponses()
		case m.GetType() == pb.MsgApp && len(m.GetEntries()) == 0 && deferCommitNotices:
		default:
			c.send(m)
		}
	}
	if !c.store(ready.Entries) {
		// Raft cannot be told that a write was refused. Starting it again from the log is like a crash before that write.
		c.startRaft()
		return
	}
	c.afterSync = append(c.afterSync, afterWrite...)
}

func (c *core) saveVote(state *pb.HardState) {
	if raft.IsEmptyHardState(state) || state.GetTerm() == c.identity.Term && state.GetVote() == c.identity.Vote {
		return
	}
	voted := c.identity
	voted.Term, voted.Vote = state.GetTerm(), state.GetVote()
	c.saveIdentity(voted)
}

func (c *core) installSnapshot() {
	if c.failure != nil {
		return
	}
	if err := c.log.InstallSnapshot(); err != nil {
		c.fail(err)
		return
	}
	c.stall = nil
	c.fail(c.loadLog())
}

// finishSync waits until the log is durable, and delivers the responses that depend on that.
func (c *core) finishSync() {
	c.fail(c.log.AwaitSync())
	c.deliver(c.afterSync)
	clear(c.afterSync)
	c.afterSync = c.afterSync[:0]
}

// deliver passes the responses to a write to this node's own Raft, or to the others.
func (c *core) deliver(responses []*pb.Message) {
	for _, m := range responses {
		switch {
		case c.failure != nil:
		case m.GetTo() == c.identity.ID:
			_ = c.raft.Step(m) // Raft refuses only the responses of a node that is no longer a member.
		default:
			c.send(m)
		}
	}
}

func isMembership(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }

// store writes entries, and returns false if the disk has no room for them. A leader syncs in the background, so as to
// hear acknowledgements meanwhile. A follower has nothing else to do, and the entries that arrive meanwhile share its next sync.
func (c *core) store(entries []*pb.Entry) (hadRoom bool) {
	if len(entries) == 0 || c.failure != nil {
		return true
	}
	var bytes int64
	written := make([]journal.Entry, len(entries))
	for i, e := range entries {
		written[i] = journal.Entry{EntryID: journal.EntryID{Term: e.GetTerm(), Index: e.GetIndex()}, Data: e.GetData(), IsMembership: isMembership(e)}
		bytes += entryBytes(e.GetData())
	}
	commit := c.raft.BasicStatus().GetCommit()
	var err error
	switch {
	case c.leading != nil:
		// Its proposer has checked the space.
		err = c.log.BeginAppend(written, commit, c.wake)
	case c.hasRoom(bytes) || !slices.ContainsFunc(written, journal.Entry.HasMessages):
		err = c.log.Append(written, commit)
	default:
		err = store.ErrFull
	}
	if errors.Is(err, store.ErrFull) {
		c.stallFor(bytes)
		return false
	}
	c.fail(cmp.Or(err, c.cache.Append(entries)))
	return true
}

func (c *core) apply(entries []*pb.Entry) {
	for _, e := range entries {
		if c.failure == nil {
			c.fail(c.log.Commit(e.GetIndex()))
		}
		if c.failure != nil {
			return
		}
		c.cache.noteApplied(e)
		if isMembership(e) {
			c.fail(c.applyMembership(e.GetData()))
		} else if c.leadership != nil {
			c.leadership.complete(journal.EntryID{Term: e.GetTerm(), Index: e.GetIndex()})
		}
	}
}

func (c *core) send(m *pb.Message) {
	if c.failure != nil {
		return
	}
	outgoing := envelope{Message: m}
	switch m.GetType() {
	case pb.MsgSnap:
		c.offerSnapshot(m)
		return
	case pb.MsgApp:
		if to, _ := c.membership.withID(m.GetTo()); c.leading != nil && len(m.GetEntries()) > 0 && c.isStalled(to) {
			c.raft.ReportUnreachable(m.GetTo())
			return
		}
	case pb.MsgHeartbeat:
		status := c.raft.Status()
		if status.GetTerm() != m.GetTerm() {
			return
		}
		outgoing.progress = progress{committed: status.GetCommit(), acknowledged: status.Progress[m.GetTo()].Match}
	default:
	}
	c.post(outgoing)
}

// post queues an envelope on the link to its recipient, or else tells Raft that the recipient is out of reach.
func (c *core) post(outgoing envelope) {
	outgoing.group = c.membership.Group
	l := c.network.linkTo(outgoing.recipient())
	queued := l != nil && l.send(outgoing)
	if !queued && c.leading != nil {
		c.raft.ReportUnreachable(outgoing.recipient())
	}
}

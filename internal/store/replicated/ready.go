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

// handle stores, sends and applies what Raft has ready. It stops at a failure, so nothing is promised that is not stored.
func (c *core) handle(ready raft.Ready) {
	if state := ready.HardState; !raft.IsEmptyHardState(state) && (state.GetTerm() != c.identity.Term || state.GetVote() != c.identity.Vote) {
		voted := c.identity
		voted.Term, voted.Vote = state.GetTerm(), state.GetVote()
		c.saveIdentity(voted)
	}
	c.trackLeader()
	if c.failure == nil && !raft.IsEmptySnap(ready.Snapshot) {
		if c.fail(c.log.InstallSnapshot()); c.failure == nil {
			c.stall = nil
			c.fail(c.loadLog())
		}
	}
	// What is stored already is applied first: only then can a full segment be sealed before more is written.
	stored := len(ready.CommittedEntries)
	for stored > 0 && len(ready.Entries) > 0 && ready.CommittedEntries[stored-1].GetIndex() >= ready.Entries[0].GetIndex() {
		stored--
	}
	c.apply(ready.CommittedEntries[:stored])
	// Followers learn of a commit with the next entry or heartbeat, which spares each side a message for each entry.
	quiet := stored > 0 && !slices.ContainsFunc(ready.CommittedEntries, isMembership)
	for _, m := range ready.Messages {
		if !promises(m) && (!quiet || m.GetType() != pb.MsgApp || len(m.GetEntries()) > 0) {
			c.send(m)
		}
	}
	if !c.store(ready.Entries) {
		// Raft takes the entries for stored. To start again from the log is what a crash before their sync would come to.
		c.startRaft()
		return
	}
	for _, m := range ready.Messages {
		if promises(m) {
			c.send(m)
		}
	}
	if c.apply(ready.CommittedEntries[stored:]); c.failure == nil {
		c.raft.Advance(ready)
	}
}

// promises reports whether a message speaks for what its sender has stored. The others need not wait for the sync.
func promises(m *pb.Message) bool {
	return m.GetType() == pb.MsgAppResp || m.GetType() == pb.MsgVoteResp || m.GetType() == pb.MsgPreVoteResp
}

func isMembership(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }

// store returns false if the disk has no room for the entries.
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
	err := store.ErrFull
	if c.admits(written, bytes) {
		err = c.log.Append(written, c.raft.BasicStatus().GetCommit())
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
		} else if l := c.leadership; l != nil && l.awaited == (journal.EntryID{Term: e.GetTerm(), Index: e.GetIndex()}) {
			l.complete()
		}
	}
}

func (c *core) send(m *pb.Message) {
	if c.failure != nil {
		return
	}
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
		// Raft has no use for these. They tell a follower how far behind it is, and what it has acknowledged.
		status := c.raft.Status()
		m.Index, m.RejectHint = new(status.GetCommit()), new(status.Progress[m.GetTo()].Match)
		if status.GetTerm() != m.GetTerm() {
			return
		}
	default:
	}
	if l := c.network.linkTo(m.GetTo()); (l == nil || !l.send(envelope{m, c.membership.Group})) && c.leading != nil {
		c.raft.ReportUnreachable(m.GetTo())
	}
}

package replicated

import (
	"cmp"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store/journal"
)

// handle stores, sends and applies what Raft has ready. It stops at a failure, so nothing is promised that is not stored.
func (c *core) handle(ready raft.Ready) {
	if state := ready.HardState; !raft.IsEmptyHardState(state) && (state.GetTerm() != c.identity.Term || state.GetVote() != c.identity.Vote) {
		voted := c.identity
		voted.Term, voted.Vote = state.GetTerm(), state.GetVote()
		c.saveIdentity(voted)
	}
	c.noteLeader()
	if c.failure == nil && !raft.IsEmptySnap(ready.Snapshot) {
		if c.fail(c.log.Install()); c.failure == nil {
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
	quiet := stored > 0 && !slices.ContainsFunc(ready.CommittedEntries, isNote)
	for _, m := range ready.Messages {
		if !promises(m) && (!quiet || m.GetType() != pb.MsgApp || len(m.GetEntries()) > 0) {
			c.send(m)
		}
	}
	c.store(ready.Entries)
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

func isNote(e *pb.Entry) bool { return e.GetType() == pb.EntryConfChange }

func (c *core) store(entries []*pb.Entry) {
	if len(entries) == 0 || c.failure != nil {
		return
	}
	written := make([]journal.Entry, len(entries))
	for i, e := range entries {
		written[i] = journal.Entry{Mark: journal.Mark{Term: e.GetTerm(), Index: e.GetIndex()}, Data: e.GetData(), Note: isNote(e)}
	}
	c.fail(cmp.Or(c.log.Append(written, c.raft.BasicStatus().GetCommit()), c.cache.Append(entries)))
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
		if isNote(e) {
			c.fail(c.applyRoster(e.GetData()))
		} else if t := c.tenure; t != nil && t.awaited == (journal.Mark{Term: e.GetTerm(), Index: e.GetIndex()}) {
			t.complete()
		}
	}
}

func (c *core) send(m *pb.Message) {
	if c.failure != nil {
		return
	}
	switch m.GetType() {
	case pb.MsgSnap:
		c.offerImage(m)
		return
	case pb.MsgHeartbeat:
		// Raft has no use for these. They tell a follower how far behind it is, and what it has acknowledged.
		status := c.raft.Status()
		m.Index, m.RejectHint = new(status.GetCommit()), new(status.Progress[m.GetTo()].Match)
		if status.GetTerm() != m.GetTerm() {
			return
		}
	default:
	}
	if l := c.network.linkTo(m.GetTo()); (l == nil || !l.send(envelope{m, c.roster.Group})) && c.reign != nil {
		c.raft.ReportUnreachable(m.GetTo())
	}
}

package replicated

import (
	"fmt"
	"sync"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

// A large entry keeps the nodes and their links busy, so elections wait for it, at the pace of a slow disk.
const (
	largeEntryBytes  = 8 << 20
	bytesPerTick     = 512 << 10
	maxPatienceTicks = maxFrameBytes / bytesPerTick
)

var (
	errOutvoted = fmt.Errorf("%w: its replica has lost the lead", store.ErrDeposed)
	errCutOff   = fmt.Errorf("%w: a majority of the replicas has not answered for %v", store.ErrDeposed, electionTicks*tickPeriod)
	errStopped  = fmt.Errorf("%w: its replica has stopped", store.ErrDeposed)
)

// tenure is the store, for as long as one broker is the master without a break.
//
// One entry is under way at a time, and the next gathers meanwhile. So each entry tells the followers that all before
// it is committed, which lets them seal a segment.
type tenure struct {
	node     *Node
	stopped  func(error)
	stopping sync.Once
	// The core sets the fields of the next group before it closes begun, and err before it closes ended.
	begun, ended chan struct{}
	err          error

	group, term uint64
	proposer    *journal.Proposer
	completer   *store.Completer
	contents    store.Snapshot

	completed func([]*store.Batch)

	// Only the core uses these. awaited is zero unless the proposal is under way.
	proposal journal.Proposal
	awaited  journal.Mark
}

// Start implements store.Store.
func (t *tenure) Start(completed func([]*store.Batch)) store.Contents {
	t.completed = completed
	contents := t.contents()
	t.contents = nil
	return contents
}

// Append implements store.Store.
func (t *tenure) Append(batch *store.Batch) { t.proposer.Append(batch) }

// Remove implements store.Store.
func (t *tenure) Remove(ref store.Ref) { t.proposer.Remove(ref) }

// Read implements store.Store. It takes a message that is damaged here from another replica.
func (t *tenure) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	return t.node.read(t.node.network.ctx, keys, func(key store.Key, _ []byte, message *store.Add) bool {
		return visit(key, message.Format, message.Payload)
	}, func(damage error) error { return damage })
}

// Usage implements store.Store.
func (t *tenure) Usage() int64 { return t.node.log.Usage() }

// Close implements store.Store. It returns the error that ended the tenure, if one did.
func (t *tenure) Close() error {
	t.proposer.Close()
	<-t.ended
	t.completer.Wait()
	return t.err
}

// complete is called when the awaited entry has just been applied.
func (t *tenure) complete() {
	if t.proposal.Snapshot != nil {
		*t.proposal.Snapshot = t.node.log.Snapshot()
	}
	t.completer.Complete(t.proposal.Batches...)
	t.proposal, t.awaited = journal.Proposal{}, journal.Mark{}
}

// serve begins, continues or ends a tenure, and reports whether it has proposed. Raft has nothing ready.
func (c *core) serve() (proposed bool) {
	if c.reign == nil {
		return false
	}
	if !c.roster.quorum(c.hears) {
		c.endTenure(errCutOff)
		return false
	}
	if applied, _ := c.log.Applied(); c.tenure == nil && c.wanted != nil && applied.Term == c.reign.term && applied == c.log.Last() {
		c.beginTenure()
	}
	t := c.tenure
	if t == nil || t.awaited != (journal.Mark{}) {
		return false
	}
	bytes, waiting := t.proposer.Waiting()
	if waiting {
		c.propose(t, bytes)
	} else if t.proposer.Drained() {
		c.endTenure(nil)
	}
	return waiting
}

func (c *core) beginTenure() {
	t := c.wanted
	var err error
	if t.proposer, err = c.log.NewProposer(c.wake); err != nil {
		c.fail(err)
		return
	}
	c.log.Limit(c.majorityRoom())
	t.contents, t.completer = c.log.Snapshot(), store.NewCompleter(func(batches []*store.Batch) { t.completed(batches) })
	t.group, t.term = c.roster.Group, c.reign.term
	c.wanted, c.tenure = nil, t
	c.serving.Store(t)
	c.publish()
	close(t.begun)
}

func (c *core) propose(t *tenure, bytes int) {
	t.awaited = journal.Mark{Term: c.reign.term, Index: c.log.Last().Index + 1}
	if bytes > largeEntryBytes {
		c.patience, c.awaited = bytes/bytesPerTick, t.awaited.Index
		for _, m := range c.roster.Members {
			if m.ID != c.identity.ID {
				c.send(&pb.Message{Type: msgPatience.Enum(), From: new(c.identity.ID), To: &m.ID, Index: new(c.awaited), Commit: new(uint64(c.patience))})
			}
		}
	}
	var err error
	if t.proposal, err = t.proposer.Next(bytes); err != nil {
		c.endTenure(fmt.Errorf("the store has stopped: %w", err))
	} else if c.raft.Propose(t.proposal.Data) != nil {
		c.endTenure(errOutvoted)
	}
	t.proposal.Data = nil
}

// endTenure ends the tenure, if there is one. The cause is nil if it was closed and has nothing left to do.
func (c *core) endTenure(cause error) {
	t := c.tenure
	if t == nil {
		return
	}
	c.tenure, t.err = nil, cause
	t.stop(cause)
	t.proposer.Finish(t.proposal.Batches, cause, t.completer)
	close(t.ended)
}

// stop tells the broker of the first cause, unless that is nil. Any goroutine can call it.
func (t *tenure) stop(cause error) {
	t.stopping.Do(func() {
		if t.node.serving.Store(nil); cause != nil {
			t.stopped(cause)
		}
	})
}

// noteRival deposes the broker if another node leads in a later term. It does without the core, which a hung disk may
// be holding up: the broker would keep its clients waiting for as long, beside the new master.
func (n *Node) noteRival(p profile) {
	if t := n.serving.Load(); t != nil && p.Leading && p.Group == t.group && p.Term > t.term {
		t.stop(errOutvoted)
	}
}

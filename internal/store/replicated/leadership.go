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
	largeEntryBytes = 8 << 20
	bytesPerTick    = 512 << 10
	maxGraceTicks   = maxFrameBytes / bytesPerTick
)

var (
	errLostLead = fmt.Errorf("%w: its replica has lost the lead", store.ErrDeposed)
	errCutOff   = fmt.Errorf("%w: a majority of the replicas has not answered for %v", store.ErrDeposed, electionTicks*tickPeriod)
	errStopped  = fmt.Errorf("%w: its replica has stopped", store.ErrDeposed)
)

// leadership is the store, for as long as one broker is the master without a break.
//
// One entry is under way at a time, and the next gathers meanwhile. So each entry tells the followers that all before
// it is committed, which lets them seal a segment.
type leadership struct {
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
	awaited  journal.EntryID
}

// Start implements store.Store.
func (l *leadership) Start(completed func([]*store.Batch)) store.Contents {
	l.completed = completed
	contents := l.contents()
	l.contents = nil
	return contents
}

// Append implements store.Store.
func (l *leadership) Append(batch *store.Batch) { l.proposer.Append(batch) }

// Remove implements store.Store.
func (l *leadership) Remove(ref store.Ref) { l.proposer.Remove(ref) }

// Read implements store.Store. It takes a message that is damaged here from another replica.
func (l *leadership) Read(keys []store.Key, visit func(key store.Key, format byte, payload []byte) bool) error {
	return l.node.read(l.node.network.ctx, keys, func(key store.Key, _ []byte, message *store.Add) bool {
		return visit(key, message.Format, message.Payload)
	}, func(damage error) error { return damage })
}

// Usage implements store.Store.
func (l *leadership) Usage() int64 { return l.node.log.Usage() }

// Close implements store.Store. It returns the error that ended the leadership, if one did.
func (l *leadership) Close() error {
	l.proposer.Close()
	<-l.ended
	l.completer.Wait()
	return l.err
}

// complete is called when the awaited entry has just been applied.
func (l *leadership) complete() {
	if l.proposal.Snapshot != nil {
		*l.proposal.Snapshot = l.node.log.Snapshot()
	}
	l.completer.Complete(l.proposal.Batches...)
	l.proposal, l.awaited = journal.Proposal{}, journal.EntryID{}
}

// serve begins, continues or ends a leadership, and reports whether it has proposed. Raft has nothing ready.
func (c *core) serve() (proposed bool) {
	if c.leading == nil {
		return false
	}
	if !c.membership.quorum(c.isActive) {
		c.endLeadership(errCutOff)
		return false
	}
	if applied, _ := c.log.Applied(); c.leadership == nil && c.requested != nil && applied.Term == c.leading.term && applied == c.log.Last() {
		c.beginLeadership()
	}
	l := c.leadership
	if l == nil || l.awaited != (journal.EntryID{}) {
		return false
	}
	bytes, waiting := l.proposer.Waiting()
	if waiting {
		c.propose(l, bytes)
	} else if l.proposer.Drained() {
		c.endLeadership(nil)
	}
	return waiting
}

func (c *core) beginLeadership() {
	l := c.requested
	var err error
	if l.proposer, err = c.log.NewProposer(c.wake); err != nil {
		c.fail(err)
		return
	}
	c.log.Limit(c.majorityRoom())
	l.contents, l.completer = c.log.Snapshot(), store.NewCompleter(func(batches []*store.Batch) { l.completed(batches) })
	l.group, l.term = c.membership.Group, c.leading.term
	c.requested, c.leadership = nil, l
	c.serving.Store(l)
	c.publish()
	close(l.begun)
}

func (c *core) propose(l *leadership, bytes int) {
	l.awaited = journal.EntryID{Term: c.leading.term, Index: c.log.Last().Index + 1}
	if bytes > largeEntryBytes {
		c.graceTicks, c.graceIndex = bytes/bytesPerTick, l.awaited.Index
		for _, m := range c.membership.Members {
			if m.ID != c.identity.ID {
				c.send(&pb.Message{Type: msgLargeEntry.Enum(), From: new(c.identity.ID), To: &m.ID, Index: new(c.graceIndex), Commit: new(uint64(c.graceTicks))})
			}
		}
	}
	var err error
	if l.proposal, err = l.proposer.Next(bytes); err != nil {
		c.endLeadership(fmt.Errorf("the store has stopped: %w", err))
	} else if c.raft.Propose(l.proposal.Data) != nil {
		c.endLeadership(errLostLead)
	}
	l.proposal.Data = nil
}

// endLeadership ends the leadership, if there is one. The cause is nil if it was closed and has nothing left to do.
func (c *core) endLeadership(cause error) {
	l := c.leadership
	if l == nil {
		return
	}
	c.leadership, l.err = nil, cause
	l.stop(cause)
	l.proposer.Finish(l.proposal.Batches, cause, l.completer)
	close(l.ended)
}

// stop tells the broker of the first cause, unless that is nil. Any goroutine can call it.
func (l *leadership) stop(cause error) {
	l.stopping.Do(func() {
		if l.node.serving.Store(nil); cause != nil {
			l.stopped(cause)
		}
	})
}

// stopIfSuperseded deposes the broker if another node leads in a later term. It does without the core, which a hung disk may
// be holding up: the broker would keep its clients waiting for as long, beside the new master.
func (n *Node) stopIfSuperseded(p nodeInfo) {
	if l := n.serving.Load(); l != nil && p.Leading && p.Group == l.group && p.Term > l.term {
		l.stop(errLostLead)
	}
}

package replicated

import (
	"fmt"
	"sync"

	"go.etcd.io/raft/v3"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

var (
	errLostLead = fmt.Errorf("%w: its replica has lost the lead", store.ErrDeposed)
	errCutOff   = fmt.Errorf("%w: a majority of the replicas has not answered for %v", store.ErrDeposed, electionTicks*tickPeriod)
	errStopped  = fmt.Errorf("%w: its replica has stopped", store.ErrDeposed)
)

// leadership is the store, for as long as one broker is the master without a break.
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

	// Only the core uses pipeline.
	pipeline pipeline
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

// complete is told of each entry that has just been applied, and completes its batches if it was proposed here.
func (l *leadership) complete(applied journal.EntryID) {
	proposal, found := l.pipeline.remove(applied)
	if !found {
		return
	}
	if proposal.Snapshot != nil {
		*proposal.Snapshot = l.node.log.Snapshot()
	}
	l.completer.Complete(proposal.Batches...)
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
	applied, _ := c.log.Applied()
	hasAppliedAll := applied.Term == c.leading.term && applied == c.log.Last()
	if c.leadership == nil && c.requested != nil && hasAppliedAll {
		c.beginLeadership()
	}
	l := c.leadership
	// Batches gather during a sync, as they do for a plain journal, and while the pipeline is full.
	if l == nil || len(c.afterSync) > 0 || l.pipeline.isFull() {
		return false
	}
	bytes, waiting := l.proposer.Waiting()
	switch {
	case waiting && c.mayPropose(bytes):
		c.propose(l, bytes)
		return true
	case l.proposer.Drained() && l.pipeline.isEmpty():
		c.endLeadership(nil)
	}
	return false
}

func (c *core) mayPropose(bytes int) bool {
	p := &c.leadership.pipeline
	if p.isEmpty() {
		return true
	}
	// Raft refuses proposals while it hands over the lead, and that would fail those in flight too.
	return p.fits(int64(bytes)) && c.raft.BasicStatus().LeadTransferee == raft.None
}

func (c *core) beginLeadership() {
	proposer, err := c.log.NewProposer(c.wake)
	if err != nil {
		c.fail(err)
		return
	}
	l := c.requested
	l.proposer = proposer
	c.log.Limit(c.majorityRoom())
	l.contents = c.log.Snapshot()
	l.completer = store.NewCompleter(func(batches []*store.Batch) { l.completed(batches) })
	l.pipeline = newPipeline(c.options.maxInFlight, c.log.SegmentBytes())
	l.group, l.term = c.membership.Group, c.leading.term
	c.requested, c.leadership = nil, l
	c.serving.Store(l)
	c.publish()
	close(l.begun)
}

func (c *core) propose(l *leadership, bytes int) {
	id := journal.EntryID{Term: c.leading.term, Index: c.log.Last().Index + 1}
	if bytes > largeEntryBytes {
		c.announceLargeEntry(id.Index, bytes)
	}
	proposal, err := l.proposer.Next(bytes)
	l.pipeline.add(id, proposal)
	if err != nil {
		c.endLeadership(fmt.Errorf("the store has stopped: %w", err))
	} else if c.raft.Propose(proposal.Data) != nil {
		c.endLeadership(errLostLead)
	}
}

// endLeadership ends the leadership, if there is one. The cause is nil if it was closed and has nothing left to do.
func (c *core) endLeadership(cause error) {
	l := c.leadership
	if l == nil {
		return
	}
	c.leadership, l.err = nil, cause
	l.stop(cause)
	l.proposer.Finish(l.pipeline.batches(), cause, l.completer)
	close(l.ended)
}

// stop tells the broker of the first cause, unless that is nil. Any goroutine can call it.
func (l *leadership) stop(cause error) {
	l.stopping.Do(func() {
		l.node.serving.Store(nil)
		if cause != nil {
			l.stopped(cause)
		}
	})
}

// stopIfSuperseded deposes the broker if another node leads in a later term. It runs on a link's goroutine, because a
// hung disk may be holding up the core. The broker would then keep its clients waiting, though there is a new master.
// The same goes for the clients that this node relays.
func (n *Node) stopIfSuperseded(p nodeInfo) {
	if route, _ := n.Route(); route != nil && p.Leading && p.Group == n.network.self.Load().Group && p.Term > route.Term {
		route.end()
	}
	if l := n.serving.Load(); l != nil && p.Leading && p.Group == l.group && p.Term > l.term {
		l.stop(errLostLead)
	}
}

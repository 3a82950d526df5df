package journal

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// Proposal is batches and removals, as the Data of one entry.
type Proposal struct {
	Data []byte
	// Batches complete when the entry is committed. Those that have an Err are not in it.
	Batches []*store.Batch
	// Snapshot, unless it is nil, is to get the contents just after the entry.
	Snapshot *store.Snapshot
}

// Proposer gathers batches for the leader's log, as a Journal does for its writer. Any goroutine can call Append, Remove
// and Close, and at last Finish; the rest is for the log's own.
type Proposer struct {
	writer *writer
	inbox  *inbox
	// ahead finds duplicates among the entries in flight, which the log's own state lacks. It has the origins and the last
	// sequence number of all that was proposed, but no backlogs.
	ahead *store.State
	// taken is the work that has left the inbox. Its first batched batches and removed removals have been proposed.
	taken            work
	batched, removed int
	entries          []entry
}

// NewProposer follows on from the applied entry, which must be the last. It calls wake, which must not block, when there
// is something to propose.
func (l *Log) NewProposer(wake func()) (*Proposer, error) {
	w := l.writer
	duplicates, err := decodeDuplicates(encodeDuplicates(w.state.Duplicates()))
	p := &Proposer{writer: w, inbox: newInbox(), ahead: store.NewState(w.state.Last(), duplicates)}
	p.inbox.notify = wake
	return p, err
}

// Append is as store.Store's.
func (p *Proposer) Append(batch *store.Batch) { p.inbox.append(batch) }

// Remove is as store.Store's.
func (p *Proposer) Remove(ref store.Ref) { p.inbox.remove(ref) }

// Close refuses whatever comes from now on.
func (p *Proposer) Close() { p.inbox.signal(func(next *work) { next.closing = true }) }

func (p *Proposer) exhausted() bool {
	return p.batched == len(p.taken.batches) && p.removed == len(p.taken.removes)
}

func (p *Proposer) take() {
	p.taken, p.batched, p.removed = p.inbox.exchange(p.taken), 0, 0
}

// Waiting reports whether Next has something to return, and about how large that will be.
func (p *Proposer) Waiting() (bytes int, ok bool) {
	if p.exhausted() && p.inbox.hasWork() {
		p.take()
	}
	const usualOverheadBytes = 128
	for _, batch := range p.taken.batches[p.batched:] {
		for i := range batch.Adds {
			bytes += len(batch.Adds[i].Payload) + usualOverheadBytes
		}
		if bytes >= p.limit() {
			break
		}
	}
	return bytes, !p.exhausted()
}

// limit ends a proposal. Its last batch may take it further.
func (p *Proposer) limit() int { return int(min(maxGroupBytes, p.writer.options.SegmentBytes)) }

// Drained reports whether Close was called, and all that came before has been proposed.
func (p *Proposer) Drained() bool { return p.taken.closing && p.exhausted() }

// Next returns a proposal of what is waiting. bytes is the estimate from Waiting. It fails if a batch breaks the contract
// or the disk has failed, and the caller then gives the proposal's batches to Finish.
func (p *Proposer) Next(bytes int) (next Proposal, err error) {
	e := encoder{data: make([]byte, 0, bytes+2*(len(p.taken.removes)-p.removed)), salt: entrySalt}
	first := p.batched
	for len(e.data) < p.limit() && next.Snapshot == nil && err == nil && !p.exhausted() {
		until := len(p.taken.removes)
		if p.batched < len(p.taken.batches) {
			until = p.taken.removesBefore[p.batched]
		}
		until = min(until, p.removed+removesPerRecord)
		if p.removed < until {
			e.batch(&store.Batch{Removes: p.taken.removes[p.removed:until]}, 0, nil)
			p.removed = until
			continue
		}
		batch := p.taken.batches[p.batched]
		p.batched++
		p.entries, batch.Err = p.writer.encodeInto(&e, p.entries[:0], p.ahead, batch)
		if batch.Err == nil {
			p.ahead.Apply(&store.Batch{Adds: batch.Adds})
			next.Snapshot = batch.Snapshot
		} else if !errors.Is(batch.Err, store.ErrFull) {
			err = batch.Err
		}
	}
	p.writer.spendSharedRoom(len(e.data))
	next.Data, next.Batches = e.data, slices.Clone(p.taken.batches[first:p.batched])
	return next, err
}

// Finish fails every batch that is not committed: those in proposed, those that wait, and any that come later.
func (p *Proposer) Finish(proposed []*store.Batch, cause error, completer *store.Completer) {
	p.inbox.signal(func(next *work) {
		if !next.closing {
			next.closing, p.inbox.refusal = true, cause
		}
	})
	failed := slices.Concat(proposed, p.taken.batches[p.batched:])
	p.take()
	failed = append(failed, p.taken.batches...)
	for _, batch := range failed {
		batch.Err = cause
	}
	completer.Complete(failed...)
	p.inbox.finish(completer)
}

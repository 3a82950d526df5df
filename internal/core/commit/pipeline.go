package commit

import (
	"math"
	"sync"

	"github.com/godwit-mq/godwit/internal/queue"
)

// sharedBudget is how much work, in the units of Batch.cost, a goroutine does for a pipeline that is not its own.
// It leaves the rest to a worker.
const sharedBudget = 64

// Pipeline applies batches, and then confirms them, in the order of their commits, whichever store each waits for.
// Each connection has one. The zero value is ready for use.
//
// No goroutine belongs to it. Whoever makes its next batch ready claims it, and runs it with no lock held. Meanwhile
// the others only leave their news, so nobody waits for a slow batch.
type Pipeline struct {
	// Peer, unless it is nil, is closed when it is unknown whether the store has a batch.
	// A client that is told of an error gives up, but one that loses its connection asks the next master.
	Peer interface{ Close(reason error) }

	mu sync.Mutex // guards what follows, and the progress of the batches
	// batches are not confirmed yet. The first of them, up to applied, have been applied.
	batches []*Batch
	applied int
	claimed bool
}

// progress is what a batch is still waiting for.
type progress struct {
	// stores counts the stores that have not completed it.
	stores int
	// early is set if it is applied while it is being stored. unacknowledged then counts its stored messages, once for
	// each queue, that no consumer has acknowledged.
	early          bool
	unacknowledged int
}

func (p *progress) canApply() bool   { return p.stores == 0 || p.early }
func (p *progress) canConfirm() bool { return p.stores == 0 || p.early && p.unacknowledged == 0 }

// enter adds a batch, and reports whether the caller has claimed the pipeline.
func (p *Pipeline) enter(b *Batch) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.stored.Admitted {
		b.attachReceipts()
	}
	p.batches = append(p.batches, b)
	return p.claim()
}

// stored notes that a store has completed a batch, and reports whether the caller has claimed the pipeline.
func (p *Pipeline) stored(b *Batch) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.stores--
	return p.claim()
}

func (p *Pipeline) claim() bool {
	if p.claimed {
		return false
	}
	p.claimed = p.canConfirm() || p.canApply()
	return p.claimed
}

func (p *Pipeline) canApply() bool {
	return p.applied < len(p.batches) && p.batches[p.applied].canApply()
}

func (p *Pipeline) canConfirm() bool { return p.applied > 0 && p.batches[0].canConfirm() }

// run applies and confirms what is ready in a pipeline that the caller has claimed.
func (p *Pipeline) run(t *queue.Turn, budget int) {
	doneHasDeferred, thenIsPending := false, false
	for {
		p.mu.Lock()
		switch {
		case p.canConfirm() && !thenIsPending:
			b := p.takeFirst()
			err := b.outcome()
			p.mu.Unlock()
			before := t.Deferred()
			b.confirm(t, err)
			doneHasDeferred = doneHasDeferred || t.Deferred() > before
		case p.canApply() && p.batches[p.applied].cost <= budget:
			b := p.batches[p.applied]
			err := b.outcome()
			p.applied++
			p.mu.Unlock()
			budget -= b.cost
			thenIsPending = thenIsPending || len(b.then) > 0
			b.apply(t, err)
		case doneHasDeferred || thenIsPending:
			// That work is a part of the answer, so no goroutine may confirm the next batch before it has run.
			p.mu.Unlock()
			t.Defer(p.runShared)
			return
		case p.canApply():
			pool := p.batches[p.applied].log.workers
			p.mu.Unlock()
			pool.run(t, func(t *queue.Turn) { p.run(t, math.MaxInt) })
			return
		default:
			p.claimed = false
			p.mu.Unlock()
			return
		}
	}
}

func (p *Pipeline) runShared(t *queue.Turn) { p.run(t, sharedBudget) }

func (p *Pipeline) takeFirst() *Batch {
	first := p.batches[0]
	p.batches[0] = nil
	if len(p.batches) == 1 {
		p.batches = p.batches[:0] // This keeps the array for the next.
	} else {
		p.batches = p.batches[1:]
	}
	p.applied--
	first.detachReceipts()
	return first
}

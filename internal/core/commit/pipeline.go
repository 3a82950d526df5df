package commit

import (
	"sync"
	"time"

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
	// moved, unless it is nil, is closed at the next step of whoever has claimed the pipeline.
	moved chan struct{}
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

// IsIdle reports whether all its batches have been confirmed.
func (p *Pipeline) IsIdle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.batches) == 0 && !p.claimed
}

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
	if next := p.advance(t, budget); next != nil {
		p.leaveToWorker(t, next)
	}
}

// leaveToWorker has a claimed pipeline go on from its next batch.
func (p *Pipeline) leaveToWorker(t *queue.Turn, next *Batch) {
	next.log.workers.run(t, func(t *queue.Turn) {
		for began := time.Now(); next != nil && time.Since(began) < queue.LongestTurn; {
			next = p.advance(t, next.cost+sharedBudget)
		}
		if next != nil {
			p.leaveToWorker(t, next)
		}
	})
}

// advance is run within a budget. If it returns a batch, that is ready but costs more, and the caller still has its claim.
func (p *Pipeline) advance(t *queue.Turn, budget int) (next *Batch) {
	doneHasDeferred, thenIsPending := false, false
	for {
		p.mu.Lock()
		if p.moved != nil {
			close(p.moved)
			p.moved = nil
		}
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
			return nil
		case p.canApply():
			next = p.batches[p.applied]
			p.mu.Unlock()
			return next
		default:
			p.claimed = false
			p.mu.Unlock()
			return nil
		}
	}
}

func (p *Pipeline) runShared(t *queue.Turn) { p.run(t, sharedBudget) }

// KeepPace finishes the turn and blocks, while another goroutine runs the pipeline and Options.Unwritten is half full.
// A sender whose batches are slow to apply would otherwise fill that, and all others would wait for those batches.
func (l *Log) KeepPace(t *queue.Turn, p *Pipeline, sender interface{ Done() <-chan struct{} }) {
	const halfFull = 50
	for l.options.Unwritten.Above(halfFull) && p.nextMove() != nil {
		t.Finish() // The claim may be the turn's own.
		if moved := p.nextMove(); moved != nil {
			select {
			case <-moved:
			case <-sender.Done():
				return
			}
		}
	}
}

// nextMove returns moved, or nil if nobody has claimed the pipeline.
func (p *Pipeline) nextMove() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.claimed && p.moved == nil {
		p.moved = make(chan struct{})
	}
	return p.moved
}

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

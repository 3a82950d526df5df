package broker

import (
	"errors"
	"sync"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// pipeline applies changes in the order of their commits, whichever stores each had to wait for.
type pipeline struct {
	// peer is nil unless the pipeline is a connection's.
	peer Peer

	mu      sync.Mutex // guards changes, and is held while one is applied
	changes []*change
}

func (p *pipeline) enter(ch *change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changes = append(p.changes, ch)
}

// arrive notes that one thing that ch waited for has happened.
func (p *pipeline) arrive(t *queue.Turn, ch *change) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ch.awaited--
	for len(p.changes) > 0 && p.changes[0].awaited == 0 {
		first := p.changes[0]
		if p.changes[0] = nil; len(p.changes) == 1 {
			p.changes = p.changes[:0]
		} else {
			p.changes = p.changes[1:]
		}
		first.apply(t)
	}
}

// completer returns the function by which a store reports its batches.
func (b *Broker) completer() func([]*store.Batch) {
	var t queue.Turn
	return func(batches []*store.Batch) {
		for _, batch := range batches {
			if ch, ok := batch.Owner.(*change); ok {
				ch.pipeline.arrive(&t, ch)
			}
		}
		t.Finish()
	}
}

// apply lets the change take effect in memory.
func (ch *change) apply(t *queue.Turn) {
	b, err := ch.broker, ch.stored.Err
	b.unwritten.Add(-ch.bytes)
	for i := len(ch.undo) - 1; i >= 0 && err != nil; i-- {
		ch.undo[i]()
	}
	if ch.spooled.Err != nil {
		b.spool.refused(b.log, ch.spooled.Err)
	}
	var duplicates map[message.ID]bool
	for i := range ch.parcels {
		p := &ch.parcels[i]
		duplicate := err == nil && (p.repeated || p.add >= 0 && ch.stored.Adds[p.add].Duplicate)
		if duplicate {
			if b.discards[discardDuplicate].Add(1); duplicates == nil {
				duplicates = map[message.ID]bool{}
			}
			duplicates[p.message.ID] = true
		}
		ch.deliver(t, p, err == nil && !duplicate)
	}
	for _, p := range ch.published {
		if p.ticket != 0 {
			p.topic.retained.settle(p, err == nil && !duplicates[p.message.ID], b.meterOf(p.recovery), t.Now())
		}
	}
	switch {
	case err == nil:
		for _, d := range ch.settles {
			d.Settle(t)
		}
		for _, work := range ch.after {
			t.Defer(work)
		}
	case errors.Is(err, store.ErrFull):
		err = fail(errors.Join(ErrLimit, store.ErrFull), "The message was not stored: %v", err)
	case ch.peer != nil:
		// The store may have the change. A client that is told of an error gives up; one that loses its connection asks the next master.
		ch.peer.Close(err)
	}
	if ch.done != nil {
		ch.done(t, err)
	}
	ch.recycle()
}

func (ch *change) deliver(t *queue.Turn, p *parcel, accepted bool) {
	for _, put := range p.puts {
		key, entry := store.KeyOf(put.rank, p.sequence), put.entry
		if entry.Tier == queue.InSpool && ch.spooled.Err != nil {
			entry = &queue.Entry{Message: p.message, Meter: ch.broker.memory}
		}
		switch {
		case accepted && put.backlog.queue != nil:
			put.backlog.queue.Put(t, key, entry)
		case accepted && p.onStored != nil:
			p.onStored(key)
		case !accepted && entry.Tier == queue.InSpool:
			put.backlog.Remove(queue.InSpool, key)
		}
		put.backlog.expected.Add(-1)
	}
}

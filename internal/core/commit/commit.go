package commit

import (
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// These weigh the work of applying a batch against the delivery of one small message.
const (
	bytesPerDelivery = 4 << 10
	// costlySelector is for a queue with a selector that reads bodies, which can take any time.
	costlySelector = 1000
)

// Commit hands the batch to the stores. It calls done once the batch is confirmed, which is at once if there is nothing
// to wait for. p orders it among other batches; either may be nil.
//
// It reports false, and does nothing, if a required version is outdated. The caller must not touch the batch afterwards.
func (b *Batch) Commit(t *queue.Turn, p *Pipeline, done Done) bool {
	if p == nil {
		p = new(Pipeline)
	}
	b.pipeline, b.done = p, done
	b.prepare()
	budget := b.cost + sharedBudget
	committed, claimed := b.sequence(t)
	if !committed {
		b.countArriving(-1)
		b.Discard()
	}
	if claimed {
		p.run(t, budget)
	}
	return committed
}

// prepare does all that needs no sequence number, so that a large batch keeps no other waiting for the sequencer.
func (b *Batch) prepare() {
	b.countArriving(1)
	for i := range b.Messages {
		m := &b.Messages[i]
		if m.Message == nil {
			m.storedAt, m.spooledAt = len(b.stored.Adds), -1
			b.stored.Adds = append(b.stored.Adds, store.Add{Origin: m.Origin})
			continue
		}
		// A message that is not stored counts too, as it may have to wait behind one that is.
		b.bytes += m.Message.Size()
		m.storedAt = b.addTo(&b.stored, queue.InStore, m, m.Origin)
		m.spooledAt = b.addTo(&b.spooled, queue.InSpool, m, store.Origin{})
		for _, put := range m.Puts {
			b.cost += 1 + len(m.Message.Wire)/bytesPerDelivery
			if q := put.Backlog.Queue; q != nil && q.HasCostlySelector() {
				b.cost += costlySelector
			}
		}
	}
	for _, d := range b.acks {
		if d.Stored() {
			b.stored.Removes = append(b.stored.Removes, d.Ref())
		}
		if d.HasCostlySelector() {
			b.cost += costlySelector
		}
	}
	b.cost += 1 + len(b.acks)
	b.stored.Prepare()
	b.spooled.Prepare()
	b.prepareConcurrent()
	if len(b.stored.Adds)+len(b.stored.Removes) > 0 {
		b.committedAt = time.Now()
	}
}

func (b *Batch) countArriving(sign int64) {
	for i := range b.Messages {
		for _, put := range b.Messages[i].Puts {
			put.Backlog.CountArriving(sign)
		}
	}
}

// addTo adds a message to the batch of a tier, if any backlog keeps it there. It returns its index there, or -1.
func (b *Batch) addTo(batch *store.Batch, tier queue.Tier, m *Routed, origin store.Origin) int {
	start := len(b.targets)
	for _, put := range m.Puts {
		if put.Entry.Tier != tier {
			continue
		}
		b.targets = append(b.targets, store.Target{Backlog: put.Backlog.ID, Rank: put.Rank})
		if !put.Backlog.isDefinedFor(put.Entry) {
			b.undefined = append(b.undefined, put)
		}
	}
	if len(b.targets) == start {
		return -1
	}
	batch.Adds = append(batch.Adds, store.Add{Format: m.Message.Format.Code(), Payload: m.Message.Wire, Targets: b.targets[start:], Origin: origin})
	return len(batch.Adds) - 1
}

// sequence is the part of a commit that runs under the sequencer. claimed tells whether the caller has claimed the pipeline.
func (b *Batch) sequence(t *queue.Turn) (committed, claimed bool) {
	l := b.log
	l.sequencer.Lock()
	defer l.sequencer.Unlock()
	for _, version := range b.required {
		if !version.IsCurrent() {
			return false, false
		}
	}
	b.addDefinitions()
	b.number()
	b.countAdded(t)
	for _, w := range b.watches {
		w.watcher.Numbered(t, b, &b.Messages[w.index])
	}
	for _, step := range b.whenNumbered {
		step()
	}
	l.options.Unwritten.Add(b.bytes)
	b.appendToStores()
	return true, b.pipeline.enter(b)
}

func (b *Batch) addDefinitions() {
	if bl := b.defined; bl != nil && !bl.dropped {
		if b.edit != nil {
			b.edit()
		}
		b.stored.Defines = append(b.stored.Defines, bl.encode())
	}
	for _, put := range b.undefined {
		put.Backlog.defineFor(put.Entry)
	}
	if bl := b.dropped; bl != nil {
		bl.dropped = true
		if bl.inStore.Load() {
			b.stored.Drops = append(b.stored.Drops, bl.ID)
		}
		if bl.inSpool.Load() {
			b.spooled.Drops = append(b.spooled.Drops, bl.ID)
		}
	}
}

func (b *Batch) number() {
	l := b.log
	for i := range b.Messages {
		m := &b.Messages[i]
		l.lastSequence++
		m.Sequence = l.lastSequence
		if m.spooledAt >= 0 {
			b.spooled.Adds[m.spooledAt].Sequence = m.Sequence
		}
		if m.storedAt >= 0 {
			b.stored.Adds[m.storedAt].Sequence = m.Sequence
		} else if b.RecogniseUnstored {
			m.duplicate = l.unstored.Contains(m.Origin)
		}
	}
	// Copies of one message share its origin, so none is entered before all have been looked up.
	for i := range b.Messages {
		if m := &b.Messages[i]; m.storedAt < 0 && b.RecogniseUnstored {
			l.unstored.Add(m.Origin)
		}
	}
}

func (b *Batch) appendToStores() {
	toStore, toSpool := b.Sync || !isEmpty(&b.stored), !isEmpty(&b.spooled)
	if toStore {
		b.stores++
	}
	if toSpool {
		b.stores++
	}
	b.holds.Store(int32(b.stores) + 1)
	if toStore {
		b.stored.Owner, b.stored.Purpose, b.stored.After, b.stored.Snapshot = b, b.Purpose, b.After, b.Snapshot
		b.log.options.Store.Append(&b.stored)
	}
	if toSpool {
		b.spooled.Owner = b
		b.log.spool.get().Append(&b.spooled)
	}
}

func isEmpty(batch *store.Batch) bool {
	return len(batch.Adds)+len(batch.Removes)+len(batch.Defines)+len(batch.Drops) == 0
}

// release ends one hold on a committed batch.
func (b *Batch) release() {
	if b.holds.Add(-1) == 0 {
		b.log.options.Unwritten.Add(-b.bytes)
		b.Discard()
	}
}

package commit

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/tally"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// A message is counted as it is numbered, and until the store has refused it or has been told to remove it.

// sizes is what a backlog holds on disk.
type sizes struct {
	// tallies are for a queue, a subscription or history. They are nil until it has had a message on disk.
	tallies atomic.Pointer[tallies]
	// quota is the one that they are charged to. quotaMu orders its changes and their making.
	quota   atomic.Pointer[usage.Meter]
	quotaMu sync.Mutex
	// list takes their place in the other kinds.
	list *tally.List
}

type tallies struct{ stored, spooled tally.Tally }

func (t *tallies) chargeTo(quota *usage.Meter) {
	t.stored.ChargeTo(quota)
	t.spooled.ChargeTo(quota)
}

// tallied returns the tallies, and makes them if need be.
func (s *sizes) tallied() *tallies {
	if t := s.tallies.Load(); t != nil {
		return t
	}
	s.quotaMu.Lock()
	defer s.quotaMu.Unlock()
	t := new(tallies)
	t.chargeTo(s.quota.Load())
	s.tallies.CompareAndSwap(nil, t)
	return s.tallies.Load()
}

// onDisk lists the backlogs that the store or the spool knows.
type onDisk struct {
	quotas atomic.Pointer[tally.Quotas]

	mu       sync.Mutex // guards backlogs
	backlogs map[store.BacklogID]*Backlog
}

func (d *onDisk) add(bl *Backlog) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.backlogs[bl.ID] = bl
}

func (d *onDisk) remove(bl *Backlog) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.backlogs, bl.ID)
}

func (d *onDisk) quotasOf(name destination.Name) []*usage.Meter {
	if quotas := d.quotas.Load(); quotas != nil {
		return (*quotas)(name)
	}
	return nil
}

// Backlogs lists those that have had anything on disk, in no order.
func (l *Log) Backlogs() []*Backlog {
	l.onDisk.mu.Lock()
	defer l.onDisk.mu.Unlock()
	return slices.Collect(maps.Values(l.onDisk.backlogs))
}

// SetQuotas says what is charged for scheduled jobs, retained messages and the sends of prepared branches.
func (l *Log) SetQuotas(quotas tally.Quotas) {
	l.onDisk.quotas.Store(&quotas)
	for _, bl := range l.Backlogs() {
		if bl.list != nil {
			bl.list.ChargeTo(quotas)
		}
	}
}

// SetQuota says what is charged for the messages of a queue or a subscription. quota may be nil.
func (bl *Backlog) SetQuota(quota *usage.Meter) {
	bl.quotaMu.Lock()
	defer bl.quotaMu.Unlock()
	bl.quota.Store(quota)
	if t := bl.tallies.Load(); t != nil {
		t.chargeTo(quota)
	}
}

// Quota returns what SetQuota was given.
func (bl *Backlog) Quota() *usage.Meter { return bl.quota.Load() }

// OnDisk returns what the backlog holds in the store and in the spool.
func (bl *Backlog) OnDisk() (stored, spooled tally.Size) {
	switch t := bl.tallies.Load(); {
	case bl.list == nil && t == nil:
		return tally.Size{}, tally.Size{}
	case bl.list == nil:
		return t.stored.Size(), t.spooled.Size()
	case bl.definition == nil:
		return tally.Size{}, bl.list.Size()
	}
	return bl.list.Size(), tally.Size{}
}

// Described returns the definition, of which the caller may read the kind and the names. It is nil for waiting sends.
func (bl *Backlog) Described() catalog.Definition { return bl.definition }

// Count counts a message that is on disk. Beside the log, only the scheduler calls it, for the jobs that it restores.
func (bl *Backlog) Count(tier queue.Tier, key store.Key, m *message.Message) (saveIsDue bool) {
	switch bytes := int64(len(m.Wire)); {
	case bl.list != nil:
		bl.list.Add(key, bytes, bl.chargedFor(m), bl.log.onDisk.quotasOf)
	case tier == queue.InStore:
		return bl.tallied().stored.Add(key, bytes)
	default:
		bl.tallied().spooled.Add(key, bytes)
	}
	return false
}

// chargedFor returns the destination that pays for a message in a list, if any does.
func (bl *Backlog) chargedFor(m *message.Message) destination.Name {
	switch bl.definition.(type) {
	case *catalog.Scheduler, *catalog.Branch, *catalog.Retained:
		return m.Destination
	}
	return destination.Name{}
}

// Uncount implements queue.Tally. A list needs no bytes.
func (bl *Backlog) Uncount(tier queue.Tier, key store.Key, bytes int64) {
	switch {
	case bl.list != nil:
		bl.list.Remove(key)
	case tier == queue.InStore:
		bl.tallied().stored.Remove(key, bytes)
	default:
		bl.tallied().spooled.Remove(key, bytes)
	}
}

// countAdded runs under the sequencer.
func (b *Batch) countAdded(t *queue.Turn) {
	for i := range b.Messages {
		m := &b.Messages[i]
		for _, put := range m.Puts {
			if put.Entry.Tier != queue.InMemory && put.Backlog.Count(put.Entry.Tier, store.KeyOf(put.Rank, m.Sequence), m.Message) {
				t.Defer(put.Backlog.saveSize)
			}
		}
	}
}

// uncountRemoved is for a batch that has succeeded. Its acknowledgements are uncounted as they are settled.
func (b *Batch) uncountRemoved() {
	for _, removed := range b.removed {
		removed.from.list.Remove(removed.key)
	}
	if bl := b.dropped; bl != nil {
		bl.tallied().stored.Close()
		bl.tallied().spooled.Close()
		if bl.list != nil {
			bl.list.Clear()
		}
		b.log.onDisk.remove(bl)
	}
}

// RemovesAny reports whether the batch takes a message out of some backlog.
func (b *Batch) RemovesAny() bool { return len(b.acks)+len(b.removed) > 0 }

// Frees reports whether the messages that the batch takes out give a quota at least so many bytes back.
func (b *Batch) Frees(quota *usage.Meter, bytes int64) bool {
	type charged interface{ Quota() *usage.Meter }
	for i := 0; i < len(b.acks) && bytes > 0; i++ {
		if host, ok := b.acks[i].Host().(charged); ok && host.Quota() == quota {
			bytes -= b.acks[i].DiskBytes()
		}
	}
	for _, removed := range b.removed {
		bytes -= removed.from.list.Charged(removed.key, quota)
	}
	return bytes <= 0
}

// Charges returns what the messages that the batch has so far will cost a quota.
func (b *Batch) Charges(quota *usage.Meter) (bytes int64) {
	for i := range b.Messages {
		m := &b.Messages[i]
		for _, put := range m.Puts {
			bl := put.Backlog
			if put.Entry.Tier != queue.InMemory && bl.Quota() == quota ||
				bl.list != nil && slices.Contains(b.log.onDisk.quotasOf(m.Message.Destination), quota) {
				bytes += int64(len(m.Message.Wire))
			}
		}
	}
	return bytes
}

// SaveSizes stores the tallies that have changed, each in its backlog's definition. Nothing waits for that, and a failure
// only leaves more to read at the next start.
func (l *Log) SaveSizes(t *queue.Turn) {
	for _, bl := range l.Backlogs() {
		if bl.tallied().stored.NeedsSaving() {
			bl.saveSize(t)
		}
	}
}

func (bl *Backlog) saveSize(t *queue.Turn) {
	batch := bl.log.NewBatch()
	batch.Define(bl, func() { *catalog.SavedSizes(bl.definition) = bl.tallied().stored.Save() })
	batch.Commit(t, nil, nil)
}

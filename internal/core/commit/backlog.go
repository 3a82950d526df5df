package commit

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/tally"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Backlog is a set of messages that the stores know by one id.
type Backlog struct {
	ID store.BacklogID
	// Queue dispatches the messages. It is nil if they are only kept, as the scheduler's are.
	Queue *queue.Queue

	log *Log
	sizes
	// arriving counts the messages that are being committed to it, and have not been applied.
	arriving atomic.Int64
	// savedTime and lastWaited are for concurrent.go. lastWaited is set if no consumer took the latest message at once.
	savedTime  atomic.Int64
	lastWaited atomic.Bool
	// inStore and inSpool are set once that store has a definition, and mayExpire once the store's says so.
	// They change under the sequencer.
	inStore, inSpool, mayExpire atomic.Bool

	// Durable is set if the store keeps the definition and the persistent messages.
	Durable bool

	// The sequencer guards these.
	dropped    bool
	definition catalog.Definition
}

// NewBacklog returns a durable backlog. The store learns of it from Batch.Define, or with its first message.
// From here on, the definition may be changed only through Batch.Define.
func (l *Log) NewBacklog(definition catalog.Definition) *Backlog {
	return l.BacklogWithID(l.NewBacklogID(), definition)
}

// NewBacklogID returns an id that no backlog has had.
func (l *Log) NewBacklogID() store.BacklogID { return store.BacklogID(l.lastBacklog.Add(1)) }

// BacklogWithID is NewBacklog for one that has its id already.
func (l *Log) BacklogWithID(id store.BacklogID, definition catalog.Definition) *Backlog {
	bl := &Backlog{ID: id, Durable: true, log: l, definition: definition}
	if catalog.SavedSizes(definition) == nil {
		bl.list = new(tally.List)
	}
	return bl
}

// IsEmpty reports whether its queue has no message, not even one in flight or on its way to the disk.
func (bl *Backlog) IsEmpty() bool {
	return bl.arriving.Load() == 0 && bl.Queue.Counters.Size.Load() == 0
}

// CountArriving is told of a message before it is numbered, and with -1 once it is in the queue or has failed.
func (bl *Backlog) CountArriving(sign int64) { bl.arriving.Add(sign) }

// Remove deletes a message from the store or the spool, as store.Store.Remove does.
func (bl *Backlog) Remove(tier queue.Tier, key store.Key) {
	bl.log.storeOf(tier).Remove(store.Ref{Backlog: bl.ID, Key: key})
	if bl.list != nil {
		bl.list.Remove(key)
	}
}

// isDefinedFor reports whether the entry's store knows all that it must of the backlog.
func (bl *Backlog) isDefinedFor(e *queue.Entry) bool {
	if e.Tier == queue.InSpool {
		return bl.inSpool.Load()
	}
	return !bl.Durable || bl.inStore.Load() && (e.Message.Expiration == 0 || bl.Queue == nil || bl.mayExpire.Load())
}

// defineFor sees to that, in a batch of its own, which holds even if the message is refused. The sequencer is locked.
func (bl *Backlog) defineFor(e *queue.Entry) {
	switch {
	case bl.dropped || bl.isDefinedFor(e):
	case e.Tier == queue.InSpool:
		bl.log.spool.get().Append(&store.Batch{Defines: []store.Definition{{Backlog: bl.ID}}})
		bl.inSpool.Store(true)
		bl.log.onDisk.add(bl)
	default:
		if consumed := catalog.ConsumedPart(bl.definition); consumed != nil && e.Message.Expiration != 0 {
			consumed.MayExpire = true
			bl.mayExpire.Store(true)
		}
		bl.log.options.Store.Append(&store.Batch{Defines: []store.Definition{bl.encode()}})
	}
}

// encode returns the definition, which the caller is about to store. The sequencer is locked.
func (bl *Backlog) encode() store.Definition {
	if !bl.inStore.Swap(true) {
		bl.log.onDisk.add(bl)
	}
	return catalog.Encode(bl.ID, bl.definition)
}

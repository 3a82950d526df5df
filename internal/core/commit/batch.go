package commit

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Done is told the outcome of an operation, exactly once. It may be called before the operation returns, on any
// goroutine, and with the registry locked. So it must only take note; the turn can defer anything more.
type Done func(t *queue.Turn, err error)

// Batch is something that happens whole or not at all: messages arrive in backlogs, and others leave them.
type Batch struct {
	Messages []Routed
	// Purpose, After and Snapshot are those of the store.Batch.
	Purpose  store.Purpose
	After    store.Origin
	Snapshot *store.Snapshot
	// Sync makes the batch wait until everything before it is durable, even if it has nothing to store.
	Sync bool
	// Concurrent lets its messages be dispatched while they are being stored.
	Concurrent bool
	// RecogniseUnstored drops a message whose origin has come before even if it is not stored.
	RecogniseUnstored bool

	log      *Log
	pipeline *Pipeline
	required []*Version
	// acks are the claimed deliveries that end with the batch.
	acks             []*queue.Delivery
	removed          []removal
	defined, dropped *Backlog
	edit             func()
	watches          []watch
	whenNumbered     []func()
	then             []func(*queue.Turn)
	finally          []Done
	done             Done
	// later gathers the writes that may wait until an early batch is confirmed.
	later queue.Turn

	stored, spooled store.Batch
	targets         []store.Target
	// undefined are the puts whose backlog has to be defined first.
	undefined []Put
	bytes     int64
	// cost estimates the work of applying the batch, in deliveries of a small message.
	cost        int
	committedAt time.Time
	receipts    []*receipt
	progress
	// holds counts who still uses the batch: its pipeline, and each store.
	holds atomic.Int32
}

// Routed is one message, and the backlogs that get it.
type Routed struct {
	Message *message.Message
	// Origin, unless it is zero, is the id by which the message is recognised if it is sent again.
	Origin store.Origin
	Puts   []Put
	// Sequence is set by the commit. Accepted is set as the batch is applied, unless it was refused or this is a duplicate.
	Sequence uint64
	Accepted bool

	// storedAt and spooledAt are its indexes among the Adds of those batches, or -1.
	storedAt, spooledAt int
	duplicate           bool
}

// Put is a message's place in one backlog.
type Put struct {
	Backlog *Backlog
	Entry   *queue.Entry
	Rank    uint8
}

// Watcher follows a message through its batch. Unlike a function, it costs a send no allocation.
type Watcher interface {
	// Numbered is called under the sequencer.
	Numbered(t *queue.Turn, b *Batch, m *Routed)
	// Applied is called as a Done is.
	Applied(t *queue.Turn, m *Routed)
}

// removal is a message that leaves a backlog without a queue.
type removal struct {
	from *Backlog
	key  store.Key
}

type watch struct {
	watcher Watcher
	index   int
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// NewBatch returns an empty batch, which the caller commits or discards.
func (l *Log) NewBatch() *Batch {
	b, _ := batches.Get().(*Batch)
	b.log = l
	return b
}

// Discard ends a batch that has not been committed. Its slices are kept for another, unless they have grown large.
func (b *Batch) Discard() {
	const keptMessages = 1024
	if len(b.Messages) > keptMessages {
		return
	}
	for i := range b.Messages {
		b.Messages[i] = Routed{Puts: emptied(b.Messages[i].Puts)}
	}
	messages, required, watches, receipts := b.Messages[:0], emptied(b.required), emptied(b.watches), emptied(b.receipts)
	targets, adds, removes, later := b.targets[:0], emptied(b.stored.Adds), b.stored.Removes[:0], b.later
	*b = Batch{} // A literal with fields would be built aside, and copied.
	b.Messages, b.required, b.watches, b.receipts = messages, required, watches, receipts
	b.targets, b.stored.Adds, b.stored.Removes, b.later = targets, adds, removes, later
	batches.Put(b)
}

func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}

// Add returns the index of a new message that is in no backlog yet. With a nil message, the store only remembers the
// origin, and Accepted tells whether it was new.
func (b *Batch) Add(m *message.Message, origin store.Origin) int {
	i := len(b.Messages)
	if i < cap(b.Messages) {
		b.Messages = b.Messages[:i+1]
	} else {
		b.Messages = append(b.Messages, Routed{})
	}
	b.Messages[i].Message, b.Messages[i].Origin = m, origin
	return i
}

// AddPut gives the message with an index to a backlog.
func (b *Batch) AddPut(index int, put Put) {
	b.Messages[index].Puts = append(b.Messages[index].Puts, put)
}

// Store adds a message to a backlog without a queue, and returns its index. Its key will be its sequence number.
func (b *Batch) Store(bl *Backlog, m *message.Message, origin store.Origin) int {
	i := b.Add(m, origin)
	b.AddPut(i, Put{Backlog: bl, Entry: &queue.Entry{Message: m, Tier: queue.InStore}})
	return i
}

// Remove deletes stored messages from a backlog without a queue.
func (b *Batch) Remove(bl *Backlog, keys ...store.Key) {
	for _, key := range keys {
		b.stored.Removes = append(b.stored.Removes, store.Ref{Backlog: bl.ID, Key: key})
		b.removed = append(b.removed, removal{bl, key})
	}
}

// Settle ends claimed deliveries. If the batch fails, they stay claimed.
func (b *Batch) Settle(deliveries ...*queue.Delivery) { b.acks = append(b.acks, deliveries...) }

// Define stores a backlog's definition, after edit has run under the sequencer. edit may be nil.
func (b *Batch) Define(bl *Backlog, edit func()) { b.defined, b.edit = bl, edit }

// Drop deletes a backlog from the stores.
func (b *Batch) Drop(bl *Backlog) { b.dropped = bl }

// Require makes the commit fail if the version is outdated by then.
func (b *Batch) Require(v *Version) {
	if n := len(b.required); n == 0 || b.required[n-1] != v {
		b.required = append(b.required, v)
	}
}

// Watch adds a watcher of the message with an index.
func (b *Batch) Watch(index int, w Watcher) { b.watches = append(b.watches, watch{w, index}) }

// WhenNumbered runs step under the sequencer, once the messages have their numbers. It may still call Remove and Finally.
func (b *Batch) WhenNumbered(step func()) { b.whenNumbered = append(b.whenNumbered, step) }

// Then runs work with no lock held, if the batch succeeds. The batch is confirmed after it.
func (b *Batch) Then(work ...func(*queue.Turn)) { b.then = append(b.then, work...) }

// Finally calls done once the batch has been applied or refused. Those added last are called first.
func (b *Batch) Finally(done Done) { b.finally = append(b.finally, done) }

// MayBeRefused reports whether the store gets any of the messages. It is for use under the sequencer.
func (b *Batch) MayBeRefused() bool { return len(b.stored.Adds) > 0 }

// FirstStoredOrigin returns the origin of the first message that the store gets, if any. It is for use under the sequencer.
func (b *Batch) FirstStoredOrigin() store.Origin {
	if !b.MayBeRefused() {
		return store.Origin{}
	}
	return b.stored.Adds[0].Origin
}

package transport

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/usage"
)

const (
	// congestedBytes is how much may wait in an outbox before dispatch to it pauses.
	congestedBytes = 512 << 10
	// maxItems and maxReplyBytes are how much may wait before the reader pauses, which bounds a client that asks but
	// does not read.
	maxItems, maxReplyBytes = 16 << 10, 1 << 20
)

// Encoder turns the items of an outbox into bytes. One goroutine at a time calls it, with no lock held.
type Encoder[T any] interface {
	Encode(data []byte, item *T) []byte
	// Failed is called when Encode has panicked. Nothing of the item is written.
	Failed(item *T, cause error)
	// Relieved is called when a congested outbox has emptied.
	Relieved()
}

// Outbox holds what waits to be written to a connection, as items that are encoded only then.
type Outbox[T any] struct {
	conn      *Conn
	encoder   Encoder[T]
	congested atomic.Bool

	mu      sync.Mutex // guards what follows
	writing bool
	items   []T
	// passed, unless it is nil, has frames that are encoded already. They go before the items.
	passed *output
	bytes  int
	// replyBytes is the part of bytes that Reply has added.
	replyBytes int
	// heavy lists some of the items, and heavyBytes measures their bodies.
	heavy      []heavyItem
	heavyBytes int
	// batchBytes measures the batch, and chargedBytes is how much of that and bytes is charged. Neither has large bodies.
	batchBytes, chargedBytes int
	// queued counts the items and passed frames that wait, and batchItems those of the batch.
	queued, batchItems int32
	// pusher is the last turn to add an item. Unless writing is set, it owes a flush.
	pusher Turn
	// emptied, unless it is nil, is closed when writing ends.
	emptied chan struct{}

	// The rest belongs to whoever is writing. See batch.go.
	batch   []T
	encoded int
	// batchHeavy has the heavy items of the batch that have not been encoded.
	batchHeavy []heavyItem
	// output is nil unless some of the batch has been encoded but not written.
	output     *output
	onWritable func(fd uintptr) bool
}

// heavyItem is an item whose encoding may take much memory, and so waits for room.
type heavyItem struct {
	index int
	// body is held until the item has been written.
	body []byte
	// slow is set if it may take so long to encode that no turn should wait for it.
	slow bool
}

// NewOutbox returns the outbox of a connection.
func NewOutbox[T any](conn *Conn, encoder Encoder[T]) *Outbox[T] {
	o := &Outbox[T]{conn: conn, encoder: encoder}
	o.onWritable = func(fd uintptr) bool {
		n, _ := writeNow(fd, o.output.unwritten) // An error shows again when the rest is written.
		o.output.unwritten = after(o.output.unwritten, n)
		return true
	}
	return o
}

// Turn is a stretch of one goroutine's work, at whose end it flushes the outboxes that it has added to.
type Turn interface {
	Flush(outbox interface{ Flush() })
}

// Push adds an item of about that many bytes, to be written when the turn ends. It never blocks.
func (o *Outbox[T]) Push(t Turn, item T, bytes int) { o.push(t, item, bytes, 0) }

// Reply is Push for an item that no prefetch holds back, so that Throttle has to.
func (o *Outbox[T]) Reply(t Turn, item T, bytes int) { o.push(t, item, bytes, bytes) }

// Carry is Push for an item that keeps the body of a message in memory. With inflates, it may be encoded far larger.
func (o *Outbox[T]) Carry(t Turn, item T, body []byte, inflates bool) {
	const messageBytes = 512 // beside its body
	if len(body) <= usage.LargeBytes && !inflates {
		o.push(t, item, messageBytes+len(body), 0)
		return
	}
	o.conn.Hold(body)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heavy = append(o.heavy, heavyItem{len(o.items), body, inflates || len(body) > congestedBytes/2})
	o.heavyBytes += len(body)
	o.add(t, item, messageBytes, 0)
}

// Pass has encode append a small frame of about that many bytes at once, so that the outbox keeps nothing of its source.
// encode runs under the outbox's lock, perhaps beside the Encoder. Pass reports false if the frame would overtake an item.
func (o *Outbox[T]) Pass(t Turn, bytes int, encode func(data []byte) []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.items) > 0 || o.conn.IsFramed() {
		return false
	}
	if o.passed == nil {
		o.passed, _ = outputs.Get().(*output)
	}
	o.noteAdded(t, o.passed.extend(bytes, encode))
	return true
}

func (o *Outbox[T]) push(t Turn, item T, bytes, replyBytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.add(t, item, bytes, replyBytes)
}

func (o *Outbox[T]) add(t Turn, item T, bytes, replyBytes int) {
	o.items, o.replyBytes = append(o.items, item), o.replyBytes+replyBytes
	o.noteAdded(t, bytes)
}

func (o *Outbox[T]) noteAdded(t Turn, bytes int) {
	o.queued++
	o.bytes += bytes
	if o.conn.HasQueuedEnough(o.bytes+o.heavyBytes, congestedBytes) {
		o.congested.Store(true)
	}
	if o.chargedBytes > 0 {
		o.charge()
	}
	if o.pusher != t && !o.writing {
		t.Flush(o)
	}
	o.pusher = t
}

// charge brings the account up to date. It starts when a socket does not take a batch at once, so that usually
// connections share no counter. The outbox is locked.
func (o *Outbox[T]) charge() {
	bytes := o.bytes + o.batchBytes
	o.conn.transit.Queued.Add(int64(bytes - o.chargedBytes))
	o.chargedBytes = bytes
}

// Congested reports whether so much is waiting that no more messages should be added.
func (o *Outbox[T]) Congested() bool { return o.congested.Load() }

// Flush gets the items on their way. It never blocks.
func (o *Outbox[T]) Flush() {
	o.mu.Lock()
	o.pusher = nil
	if o.writing || o.queued == 0 {
		o.mu.Unlock()
		return
	}
	o.writing = true
	inline := o.conn.raw != nil && !o.Congested()
	o.takeItems()
	o.mu.Unlock()
	if !inline || !o.writeBatch(o.tryWrite, o.tryEnter) || !o.stop() {
		o.mu.Lock()
		o.charge()
		o.mu.Unlock()
		o.conn.goWrite(o.writeAll)
	}
}

func (o *Outbox[T]) takeItems() {
	if o.passed != nil {
		o.output, o.passed = o.passed, nil
		o.output.assemble(o.output.data)
	}
	o.batchItems, o.queued = o.queued, 0
	o.batchBytes, o.batchHeavy, o.heavy, o.heavyBytes = o.bytes, o.heavy, nil, 0
	o.batch, o.items, o.encoded, o.bytes, o.replyBytes = o.items, o.batch, 0, 0, 0
}

// stop ends the writing, unless more items have come: then it takes those.
func (o *Outbox[T]) stop() bool {
	const keptItems = 256
	clear(o.batch)
	if o.batch = o.batch[:0]; cap(o.batch) > keptItems {
		o.batch = nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batchBytes, o.batchItems = 0, 0
	if o.chargedBytes > 0 {
		o.charge()
	}
	if o.queued > 0 {
		o.takeItems()
		return false
	}
	if o.Congested() {
		return false
	}
	o.writing, o.pusher = false, nil
	if o.emptied != nil {
		close(o.emptied)
		o.emptied = nil
	}
	return true
}

func (o *Outbox[T]) writeAll() {
	for {
		o.writeBatch(o.write, o.enter)
		if o.stop() {
			return
		}
		// What is pushed while this batch is written may congest the outbox again.
		if o.congested.Swap(false) && o.conn.ctx.Err() == nil {
			o.encoder.Relieved()
		}
	}
}

// Trim drops the room that an empty outbox keeps for further items.
func (o *Outbox[T]) Trim() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.writing && len(o.items) == 0 {
		o.items, o.batch = nil, nil
	}
}

// Throttle is for the reader, between its turns. It sends off what other turns have left, as a client that has just
// spoken is ready for more. Then it blocks while too many items wait.
func (o *Outbox[T]) Throttle() {
	o.Flush()
	if emptied := o.whenEmptied(maxItems); emptied != nil {
		select {
		case <-emptied:
		case <-o.conn.Done():
		}
	}
}

// Linger gives the last items a moment to leave, before the connection is closed.
func (o *Outbox[T]) Linger() {
	const patience = 2 * time.Second
	if emptied := o.whenEmptied(0); emptied != nil {
		select {
		case <-emptied:
		case <-time.After(patience):
		}
	}
}

// whenEmptied returns a channel that is closed when writing ends, or nil if fewer items wait than that
// and the replies among them are within their limit.
func (o *Outbox[T]) whenEmptied(items int) <-chan struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.writing || len(o.items) < items && o.replyBytes < maxReplyBytes {
		return nil
	}
	if o.emptied == nil {
		o.emptied = make(chan struct{})
	}
	return o.emptied
}

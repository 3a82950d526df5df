package transport

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/panics"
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

	// The rest belongs to whoever is writing.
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
	o.noteAdded(t, o.passed.makeRoom(bytes))
	o.passed.data = encode(o.passed.data)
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

// writeBatch encodes and writes the batch a buffer at a time, and reports whether it got to the end.
// enter is called before each heavy item, and either gets the turn to copy it or reports false.
func (o *Outbox[T]) writeBatch(write func(), enter func() bool) bool {
	for o.output != nil || o.encoded < len(o.batch) {
		if o.output == nil && !o.fill(enter) {
			return false
		}
		o.conn.wrote.Store(true)
		o.conn.answered.Store(true)
		write()
		if len(o.output.unwritten) > 0 {
			return false
		}
		if o.output.held != nil {
			o.conn.LetGo(o.output.held)
			o.conn.chargeCopy(-o.output.copiedBytes)
		}
		o.output.release()
		o.output = nil
	}
	return true
}

// fill encodes the next items into an output, up to a heavy one. It reports false if that comes first, and may not be encoded now.
func (o *Outbox[T]) fill(enter func() bool) bool {
	isHeavy := func() bool { return len(o.batchHeavy) > 0 && o.batchHeavy[0].index == o.encoded }
	if isHeavy() && !enter() {
		return false
	}
	fillBytes := bufferBytes - smallBytes
	if o.conn.IsFramed() {
		fillBytes = 1
	}
	o.output, _ = outputs.Get().(*output)
	data := borrow()[:0]
	if isHeavy() {
		data = o.encodeHeavy(data)
		o.encoded++
	}
	for ; o.encoded < len(o.batch) && len(data)+o.output.splicedBytes < fillBytes && o.output.held == nil && !isHeavy(); o.encoded++ {
		data = o.encode(data, &o.batch[o.encoded])
	}
	o.output.assemble(data)
	return true
}

// encode appends an item, or nothing if the encoder panics.
func (o *Outbox[T]) encode(data []byte, item *T) []byte {
	splices := len(o.output.splices)
	extended, err := o.tryEncode(data, item)
	if err == nil {
		return extended
	}
	o.output.splices = slices.Delete(o.output.splices, splices, len(o.output.splices))
	o.encoder.Failed(item, err)
	return data
}

func (o *Outbox[T]) tryEncode(data []byte, item *T) (_ []byte, err error) {
	defer panics.Recover("encode a frame", &err)
	return o.encoder.Encode(data, item), nil
}

func (o *Outbox[T]) tryEnter() bool { return !o.batchHeavy[0].slow && o.conn.transit.Copies.TryEnter() }

// enter waits for room. If the connection ends first, it drops the batch.
func (o *Outbox[T]) enter() bool {
	o.conn.writing.excuse()
	if o.conn.transit.Copies.Enter(o.conn.Done()) {
		return true
	}
	for _, dropped := range o.batchHeavy {
		o.conn.LetGo(dropped.body)
	}
	o.batchHeavy, o.encoded = nil, len(o.batch)
	return false
}

// encodeHeavy encodes the next item, and charges what it has copied. It ends the turn that enter has got.
func (o *Outbox[T]) encodeHeavy(data []byte) []byte {
	defer o.conn.transit.Copies.Leave()
	defer o.conn.writing.note(0)
	out, item := o.output, &o.batch[o.encoded]
	defer func() { *item = *new(T) }()
	out.held = o.batchHeavy[0].body
	o.batchHeavy[0], o.batchHeavy = heavyItem{}, o.batchHeavy[1:]
	earlier := len(out.splices)
	data = o.encode(data, item)
	if cap(data) > bufferBytes {
		out.copiedBytes = cap(data)
	}
	for _, s := range out.splices[earlier:] {
		if !isWithin(s.body, out.held) {
			out.copiedBytes += len(s.body)
		}
	}
	o.conn.chargeCopy(out.copiedBytes)
	return data
}

// Splice is for an Encoder to add a body that will not change. One that would overflow the buffer is written from where
// it is, so a large message is not copied for each of its consumers.
func (o *Outbox[T]) Splice(data, body []byte) []byte {
	if len(body) < smallBytes || len(data)+len(body) < bufferBytes-smallBytes || !takesPieces(o.conn.stream) {
		return append(data, body...)
	}
	o.output.splices = append(o.output.splices, splice{len(data), body})
	o.output.splicedBytes += len(body)
	return data
}

func (o *Outbox[T]) tryWrite() {
	_ = o.conn.raw.Write(o.onWritable) // An error shows again when the rest is written.
}

func (o *Outbox[T]) write() {
	o.conn.sending.Store(true)
	defer o.conn.sending.Store(false)
	if err := o.writeInSteps(); err != nil {
		o.conn.Close(err)
	}
	o.output.unwritten = nil
}

// writeInSteps notes the client's progress. A stream that needs its frames whole shows none, so it is given time instead.
func (o *Outbox[T]) writeInSteps() error {
	const stepBytes, slowestBytesPerSecond = 256 << 10, 1 << 20
	out, c := o.output, o.conn
	if len(out.data)+out.splicedBytes > stepBytes && takesPieces(c.stream) {
		for len(out.unwritten) > 0 {
			if err := c.writeWithinTimeout(out.nextStep(stepBytes)); err != nil {
				return err
			}
			c.writing.note(0)
		}
		return nil
	}
	if len(out.data)+out.splicedBytes >= bufferBytes/2 {
		c.writing.note(time.Duration(len(out.data)/slowestBytesPerSecond) * time.Second)
	}
	return c.writeWithinTimeout(out.unwritten)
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

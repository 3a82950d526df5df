package transport

import (
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/panics"
)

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

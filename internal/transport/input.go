package transport

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"
)

// marginBytes is the room on each side of a buffer that is larger than that.
const marginBytes = 1 << 10

const probeBytes = 2 << 10

// input holds the bytes that have been read but not taken. A connection borrows it while it has a reader.
type input struct {
	// buffer is borrowed if it has the usual size. A larger one holds a single frame.
	buffer     []byte
	start, end int
	// padded, unless it is nil, is a large buffer with its margins.
	padded []byte
	// readBytes is the most that the next read may take, and want what the frame under way has in all, or 0.
	readBytes, want int
	// lastLargeBytes is the size of the last frame, if that had a buffer of its own.
	lastLargeBytes int
	// lowWater is nil unless the socket has been told to wake the reader only for many bytes.
	lowWater *time.Timer
	trickle  trickle
	torrent  torrent
	// frameBytes is the part of the connection's reservation that is for the buffer, and received counts towards the
	// next step of progress.
	frameBytes, received int
	// parsedBytes is the part of the reservation that ReserveParsed has taken, and unreserved what it has been told of since.
	parsedBytes, unreserved int
	// betweenFrames is set for a read that may end in errIdle, and drained if the last took all that the socket had.
	betweenFrames, drained bool
	// readsAtCheck is Conn.reads when a busy connection was last checked on.
	readsAtCheck uint64
	// readErr is the outcome of Conn.onReadable.
	readErr error
	// probe receives the first bytes after a pause, on sockets that cannot wait without a buffer.
	probe *[probeBytes]byte
}

var inputs = sync.Pool{New: func() any { return new(input) }}

func (c *Conn) borrowInput() { c.input, _ = inputs.Get().(*input) }

// giveInputBack is called with nothing buffered.
func (c *Conn) giveInputBack() {
	c.giveBack()
	*c.input = input{}
	inputs.Put(c.input)
	c.input = nil
}

// Buffered returns the bytes that have been read but not taken. They are valid until the next Fill.
func (in *input) Buffered() []byte { return in.buffer[in.start:in.end] }

// Take consumes the first n buffered bytes. They are valid until the next Fill, unless owned is set: a frame that was too
// large for the usual buffer belongs to the caller.
func (in *input) Take(n int) (frame []byte, owned bool) {
	frame, padded := in.TakePadded(n)
	return frame, padded != nil
}

// TakePadded is Take for a codec that rewrites the fields around a large body, which may make them longer. If the frame
// belongs to the caller, so does padded, which holds it between two margins.
func (in *input) TakePadded(n int) (frame, padded []byte) {
	frame = in.buffer[in.start : in.start+n : in.start+n]
	in.start += n
	if in.padded == nil || in.start < in.end {
		in.lastLargeBytes = 0
		in.torrent.end()
		return frame, nil
	}
	padded, in.lastLargeBytes = in.padded, n
	in.torrent.frame(time.Since(epoch))
	in.giveBack()
	return frame, padded
}

// Fill waits for more bytes. want is how many the frame under way has in all, or 0 if that is not known; the caller
// has checked it against its limit. Memory grows with the bytes that arrive, not with what a frame claims, and a frame
// that outgrows the usual buffer waits for room.
func (c *Conn) Fill(want int) error { return c.fill(want, false) }

// fill is Fill, but with mayRest it returns errIdle where the connection should rest.
func (c *Conn) fill(want int, mayRest bool) error {
	c.betweenFrames = mayRest
	if err := c.makeRoom(want); err != nil {
		return err
	}
	before := c.end
	c.reads.Add(1)
	err := c.read()
	if errors.Is(err, errIdle) {
		return err // The wait goes on through the rest, so that silence is counted.
	}
	c.reads.Add(1)
	c.noteReceived(c.end - before)
	if err != nil {
		return c.endInput(err)
	}
	return nil
}

// endInput returns why reading has failed. It is apart from fill, whose frame is on the stack of every waiting reader.
func (c *Conn) endInput(err error) error {
	if c.end == 0 { // Clients that leave together would each hold a buffer while they wait their turn to be closed.
		c.giveBack()
	}
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	if c.interrupted.Load() {
		return ErrStopping
	}
	return err
}

func (c *Conn) makeRoom(want int) error {
	// A frame of unknown length is read in steps, so that what is read beyond its end fits the usual buffer.
	c.readBytes, c.want = max(want, bufferBytes), want
	switch buffered := c.Buffered(); {
	case len(buffered) == 0:
		c.giveBack()
		if c.lastLargeBytes > 0 {
			c.readBytes = probeBytes // The next is probably large too, and what is read now has to be moved.
		}
	case len(buffered) == len(c.buffer), c.lastLargeBytes > 0 && c.padded == nil && want > bufferBytes:
		return c.enlarge(want)
	case c.start > 0 && len(c.buffer) > bufferBytes && len(buffered) < bufferBytes:
		c.moveTo(borrow())
	case c.start > 0:
		c.start, c.end = 0, copy(c.buffer, buffered)
	}
	if len(c.buffer) <= bufferBytes {
		c.Unreserve(c.frameBytes)
		c.frameBytes = 0
	}
	return nil
}

// enlarge replaces the buffer with one of a few times the bytes that have come, in this frame or the last. The steps lead up
// to the frame's size, so that the last one is not a small one that copies nearly all.
func (c *Conn) enlarge(want int) error {
	const growth = 8
	size := 2 * len(c.buffer)
	if want > 0 {
		size = max(want, len(c.buffer)+1)
	}
	for size > growth*max(len(c.buffer), c.lastLargeBytes) {
		size = (size + growth - 1) / growth
	}
	if err := c.Reserve(size - c.frameBytes); err != nil {
		return err
	}
	c.frameBytes = size
	padded := uncleared(marginBytes + size + marginBytes)
	c.moveTo(padded[marginBytes:][:size:size])
	c.padded = padded
	return nil
}

func (in *input) moveTo(buffer []byte) {
	end := copy(buffer, in.Buffered())
	in.giveBack()
	in.buffer, in.end = buffer, end
}

// room returns the part of the buffer that the next read may fill.
func (in *input) room() []byte { return in.buffer[in.end:min(len(in.buffer), in.end+in.readBytes)] }

func (in *input) borrow() {
	if in.buffer == nil {
		in.buffer = borrow()
	}
}

func (in *input) giveBack() {
	giveBack(in.buffer)
	in.buffer, in.padded, in.start, in.end = nil, nil, 0, 0
}

func (c *Conn) read() error {
	if c.raw != nil {
		err := c.readRaw()
		for err != nil && c.isBusy() && errors.Is(err, os.ErrDeadlineExceeded) && !c.interrupted.Load() {
			c.checkForQuiet()
			err = c.readRaw()
		}
		return err
	}
	if c.buffer != nil {
		n, err := c.stream.Read(c.room())
		return c.grow(n, err)
	}
	if c.probe == nil {
		c.probe = new([probeBytes]byte)
	}
	n, err := c.stream.Read(c.probe[:])
	c.borrow()
	return c.grow(copy(c.buffer, c.probe[:n]), err)
}

// grow counts bytes that were read. An error that came with them will come again.
func (in *input) grow(n int, err error) error {
	in.end += n
	if n > 0 {
		return nil
	}
	return err
}

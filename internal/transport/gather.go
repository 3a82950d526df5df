package transport

import (
	"sync/atomic"
	"time"
)

const (
	// A trickle is trickleReads reads in a row, each of under trickleBytes and within trickleGap of the socket running
	// dry, with nothing written back. That is faster than a client that waits for answers can send.
	trickleReads, trickleBytes, trickleGap = 4, 16 << 10, 40 * time.Microsecond
	// gatherPause is how long the reader lets a trickle gather. The kernel adds some 50 µs of its own.
	gatherPause = 60 * time.Microsecond
	// mistakeReads is how many more reads it takes to see a trickle after a pause gathered nothing at all.
	mistakeReads = 256
)

// trickle recognises a client that streams messages with a write for each. Being woken for every one costs the broker,
// and the client that wakes it, more than the message does; so the reader pauses briefly instead, and reads several.
// A busy broker never pauses, because its reads are large or far apart anyway.
type trickle struct {
	// answered is set by each write to the connection.
	answered atomic.Bool

	// The rest belongs to the reader.
	reads int16
	// dryAt is when the socket ran dry, or zero if it has had bytes since. paused is set if the reader then paused.
	paused bool
	dryAt  time.Time
}

// dry notes that the socket has nothing to read, and reports whether to pause and try again.
func (t *trickle) dry(now time.Time) bool {
	if t.paused {
		if t.reads == trickleReads {
			t.reads = -mistakeReads
		}
		t.paused, t.dryAt, t.reads = false, time.Time{}, min(t.reads, 0)
		return false
	}
	t.dryAt = now
	if t.answered.Swap(false) {
		t.reads = min(t.reads, 0)
	}
	t.paused = t.reads >= trickleReads
	return t.paused
}

// read notes a read of n bytes.
func (t *trickle) read(n int, now func() time.Time) {
	switch {
	case n >= trickleBytes:
		t.reads = min(t.reads, 0)
	case t.paused:
		t.reads = trickleReads + 1
	case t.dryAt.IsZero():
	case now().Sub(t.dryAt) < trickleGap:
		t.reads = min(t.reads+1, trickleReads)
	default:
		t.reads = min(t.reads, 0)
	}
	t.paused, t.dryAt = false, time.Time{}
}

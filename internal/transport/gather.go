package transport

import "time"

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
	reads int16
	// dryAt is when the socket ran dry, or zero if it has had bytes since. paused is set if the reader then paused.
	paused bool
	dryAt  time.Time
}

// dry notes that the socket has nothing to read, and reports whether to pause and try again.
// answered tells whether the client has been written to since the last call.
func (t *trickle) dry(now time.Time, answered bool) bool {
	if t.paused {
		if t.reads == trickleReads {
			t.reads = -mistakeReads
		}
		t.paused, t.dryAt, t.reads = false, time.Time{}, min(t.reads, 0)
		return false
	}
	t.dryAt = now
	if answered {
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

const (
	// A torrent is torrentFrames large frames in a row, each within torrentGap of the last, with nothing written back.
	torrentFrames, torrentGap = 4, 300 * time.Microsecond
	// The reader of a torrent waits for torrentBytes, but for no longer than torrentPatience.
	torrentBytes, torrentPatience = 512 << 10, time.Millisecond
	// Each wait in a row that is in vain makes it take four times as many frames to see a torrent, up to mostMistakes.
	mostMistakes = 5
)

// torrent is to large frames what trickle is to small ones.
type torrent struct {
	frames, mistakes int16
	lastAt           time.Duration
}

func (t *torrent) flows() bool { return t.frames >= torrentFrames }

// frame notes a large one.
func (t *torrent) frame(now time.Duration) {
	switch {
	case t.flows():
	case now-t.lastAt < torrentGap:
		t.frames++
	default:
		t.end()
	}
	t.lastAt = now
}

func (t *torrent) end() { t.frames = min(t.frames, 0) }

// waited notes the end of a wait for torrentBytes.
func (t *torrent) waited(inVain bool) {
	if !inVain {
		t.mistakes = 0
		return
	}
	t.frames = torrentFrames - torrentFrames<<(2*t.mistakes)
	t.mistakes = min(t.mistakes+1, mostMistakes)
}

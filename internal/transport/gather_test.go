package transport

import (
	"testing"
	"time"
)

// pausesIn plays a client whose messages come gap after the socket runs dry, and counts the reader's pauses.
// A pause gathers a message only if the client streams.
func pausesIn(gap time.Duration, bytes int, answered, streams bool) (pauses int) {
	var t trickle
	now := time.Unix(1, 0)
	for range 1000 {
		if t.dry(now, answered) {
			if pauses++; !streams {
				t.dry(now, false)
			}
		}
		now = now.Add(gap)
		t.read(bytes, func() time.Time { return now })
	}
	return pauses
}

func TestReaderPausesOnlyForAQuickOneWayStream(t *testing.T) {
	const quick, slow = 10 * time.Microsecond, time.Millisecond
	for name, c := range map[string]struct{ got, want int }{
		"a stream of small writes":         {pausesIn(quick, 1000, false, true), 1000 - trickleReads},
		"a slow stream":                    {pausesIn(slow, 1000, false, true), 0},
		"large reads":                      {pausesIn(quick, trickleBytes, false, true), 0},
		"a client that is answered":        {pausesIn(quick, 1000, true, false), 0},
		"a client answered on another one": {pausesIn(quick, 1000, false, false), 4},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d pauses, want %d", name, c.got, c.want)
		}
	}
}

// waitsIn plays a client whose large frames come gap apart, and counts the reader's waits for several.
func waitsIn(gap time.Duration, streams bool) (waits int) {
	var t torrent
	for i := range 1000 {
		if t.frame(time.Hour + time.Duration(i)*gap); t.flows() {
			waits++
			t.waited(!streams)
		}
	}
	return waits
}

func TestReaderWaitsForSeveralLargeFramesOnlyInAQuickStream(t *testing.T) {
	for name, c := range map[string]struct{ got, want int }{
		"a quick stream":                   {waitsIn(torrentGap/2, true), 1000 - torrentFrames},
		"a slow stream":                    {waitsIn(torrentGap, true), 0},
		"a client answered on another one": {waitsIn(torrentGap/2, false), 5},
	} {
		if c.got != c.want {
			t.Errorf("%s: %d waits, want %d", name, c.got, c.want)
		}
	}
}

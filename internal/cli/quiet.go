package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// The broker is quiet if it allocates less than quietBytes in a quietPeriod.
	quietPeriod = 2 * time.Second
	quietBytes  = 2 << 20
)

// quietDetector tells when a collection is both cheap for clients and worth its cost.
type quietDetector struct {
	// These are the process's total of allocated bytes at the last look, and at the last release.
	atLastLook, atLastRelease uint64
}

// shouldRelease is called once in each quietPeriod.
func (d *quietDetector) shouldRelease(allocatedBytes, liveBytes uint64) bool {
	isQuiet := allocatedBytes-d.atLastLook < quietBytes
	d.atLastLook = allocatedBytes
	if !isQuiet || allocatedBytes-d.atLastRelease < liveBytes/8 {
		return false
	}
	d.atLastRelease = allocatedBytes
	return true
}

// releaseWhenQuiet gives the garbage of each burst of work back to the system, until the context ends, unless GOGC is set.
// Go would keep those pages, so that idle clients would seem to need all that their logins had left behind.
func releaseWhenQuiet(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(quietPeriod)
	defer ticker.Stop()
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	detector := quietDetector{atLastRelease: samples[0].Value.Uint64()}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		// Before the first collection Go knows of nothing live, not even the ballast.
		if detector.shouldRelease(samples[0].Value.Uint64(), max(samples[1].Value.Uint64(), ballastBytes)) {
			debug.FreeOSMemory()
		}
	}
}

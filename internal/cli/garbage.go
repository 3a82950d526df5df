package cli

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// garbageLimit keeps garbage from taking the process far past twice its memoryUsage. Large messages leave garbage faster
// than the collector's usual pace allows for, and Go keeps the pages that they free. Its memory limit cures both, but a
// fixed one would have it collect without pause once that much is really needed; so this one follows the need.
type garbageLimit struct {
	mu sync.Mutex // guards what follows
	// The limit stays between floor and ceiling. A floor of 0 leaves it alone.
	floor, ceiling int64
}

// set follows the settings. ceiling is the limit that limitCollector has set, or 0.
func (g *garbageLimit) set(memoryUsageBytes, ceiling int64) {
	const baseBytes = 32 << 20
	g.mu.Lock()
	defer g.mu.Unlock()
	g.floor, g.ceiling = 0, ceiling
	if ceiling == 0 {
		g.ceiling = math.MaxInt64
	}
	if memoryUsageBytes > 0 && os.Getenv("GOMEMLIMIT") == "" && os.Getenv("GOGC") == "" {
		g.floor = 2*min(memoryUsageBytes, math.MaxInt64/4) + baseBytes
	}
}

// follow adjusts the limit after each collection, until the context ends.
func (g *garbageLimit) follow(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	// Setting the limit stops the world.
	if limit := g.limitFor(neededBytes()); g.floor > 0 && limit != debug.SetMemoryLimit(-1) {
		debug.SetMemoryLimit(limit)
	}
	runtime.AddCleanup(new(*byte), g.follow, ctx)
}

func (g *garbageLimit) limitFor(neededBytes int64) int64 {
	const leastGarbageBytes = 16 << 20
	return min(max(g.floor, neededBytes+max(neededBytes/8, leastGarbageBytes)), g.ceiling)
}

// neededBytes returns the memory that Go holds, without garbage and free pages.
func neededBytes() (bytes int64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	for i, sign := range []int64{1, 1, -1, -1, -1} {
		bytes += sign * int64(samples[i].Value.Uint64())
	}
	return bytes
}

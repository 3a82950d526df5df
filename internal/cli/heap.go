package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/godwit-mq/godwit/internal/core/policy"
)

const (
	collectorPercent = 33
	// ballastBytes is for a broker with ample memory. It comes in pieces, so that some can be given up.
	ballastBytes, ballastPieceBytes = 96 << 20, 12 << 20
)

// ballast gives the fixed part of the heap's growth between collections. It is never touched, so it takes no memory.
type ballast [ballastBytes / ballastPieceBytes][]byte

// paceCollector lets the heap grow between collections by 32 MiB and a third of what is live, unless GOGC is set.
// Go's default of doubling suits a broker at neither end: a tiny heap would be collected for each few thousand messages,
// and a full one would take twice its memory limit.
//
// It has to be called before anything has been collected, as Go touches memory that it uses again. The caller keeps
// the ballast alive.
func paceCollector() *ballast {
	b := new(ballast)
	if os.Getenv("GOGC") != "" {
		return b
	}
	debug.SetGCPercent(-1)
	defer debug.SetGCPercent(collectorPercent)
	for i := range b {
		b[i] = make([]byte, ballastPieceBytes)
	}
	return b
}

// followPointers lets the heap grow further while much of it holds pointers, as with very many queues, until the context
// ends. A collection costs in proportion to those, and next to nothing for the bodies of messages.
func followPointers(ctx context.Context) {
	if ctx.Err() != nil || os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	// Setting the pace stops the world.
	if percent := percentFor(samples[0].Value.Uint64(), samples[1].Value.Uint64()); percent != samples[2].Value.Uint64() {
		debug.SetGCPercent(int(percent))
	}
	runtime.AddCleanup(new(*byte), followPointers, ctx)
}

// percentFor returns the growth, in steps of a third of what is live, that stays within twice the bytes with pointers.
func percentFor(pointerBytes, liveBytes uint64) uint64 {
	const mostThirds = 3
	thirds := 6 * pointerBytes / max(liveBytes, ballastBytes)
	return collectorPercent * min(max(thirds, 1), mostThirds)
}

// limitCollector has Go collect sooner as the process nears the memory that it may use, unless GOMEMLIMIT is set.
// A tenth is left for the program's code and the kernel's buffers. Go counts the ballast, which the kernel does not.
// It returns the limit that it has set, or 0.
func (b *ballast) limitCollector(processBytes int64) int64 {
	if processBytes == 0 || os.Getenv("GOMEMLIMIT") != "" {
		return 0
	}
	limit := processBytes / 10 * 9
	for _, piece := range b {
		limit += int64(len(piece))
	}
	debug.SetMemoryLimit(limit)
	return limit
}

// shrink lowers the 32 MiB in step with a small memory limit, to 4 MiB at least.
func (b *ballast) shrink(limits policy.Limits) {
	if spare := b[limits.Scale(ballastBytes, ballastPieceBytes)/ballastPieceBytes:]; len(spare) > 0 {
		clear(spare)
		runtime.GC() // The next collection was planned with the whole ballast.
	}
}

package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTheCollectorKnowsTheProcessLimitUnlessGOMEMLIMITIsSet(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	b := ballast{make([]byte, 7)}
	t.Setenv("GOMEMLIMIT", "")
	b.limitCollector(100 << 30)
	t.Setenv("GOMEMLIMIT", "1TiB")
	b.limitCollector(50 << 30)
	if got := debug.SetMemoryLimit(-1); got != 90<<30+7 {
		t.Errorf("the limit is %d", got)
	}
}

func TestTheBallastShrinksWithASmallMemoryLimit(t *testing.T) {
	for limit, want := range map[int64]int{0: 8, 1 << 30: 8, 512 << 20: 8, 256 << 20: 4, 64 << 20: 1, 8 << 20: 1} {
		var b ballast
		for i := range b {
			b[i] = []byte{0}
		}
		b.shrink(policy.Limits{MemoryBytes: limit})
		kept := 0
		for _, piece := range b {
			kept += len(piece)
		}
		if kept != want {
			t.Errorf("a limit of %d bytes keeps %d pieces, not %d", limit, kept, want)
		}
	}
}

func TestOnlyAHeapOfPointersMayGrowByMoreThanAThird(t *testing.T) {
	for name, c := range map[string]struct{ pointerMiB, liveMiB, want uint64 }{
		"before the first collection": {3, 0, 33},
		"full of messages of 1 KiB":   {250, 1000, 33},
		"30,000 queues":               {90, 200, 66},
		"100,000 queues":              {300, 450, 99},
	} {
		if got := percentFor(c.pointerMiB<<20, c.liveMiB<<20); got != c.want {
			t.Errorf("%s: %d%%, want %d", name, got, c.want)
		}
	}
}

func TestThePaceIsSetAfterEachCollectionUnlessGOGCIsSetOrTheBrokerHasEnded(t *testing.T) {
	const other = 500
	defer debug.SetGCPercent(debug.SetGCPercent(other))
	isPaced := func() bool {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64() != other
	}
	ended, end := context.WithCancel(t.Context())
	end()
	t.Setenv("GOGC", "")
	followPointers(ended)
	t.Setenv("GOGC", "500")
	followPointers(t.Context())
	if isPaced() {
		t.Fatal("the pace was changed")
	}
	t.Setenv("GOGC", "")
	followPointers(t.Context())
	for range 2 {
		debug.SetGCPercent(other)
		testkit.Await(t, "the pace to be set again", func() bool {
			runtime.GC()
			return isPaced()
		})
	}
}

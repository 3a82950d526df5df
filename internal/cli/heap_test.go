package cli

import (
	"runtime/debug"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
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

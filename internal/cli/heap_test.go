package cli

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/broker"
)

func TestTheBallastShrinksWithASmallMemoryLimit(t *testing.T) {
	for limit, want := range map[int64]int{0: 8, 1 << 30: 8, 512 << 20: 8, 256 << 20: 4, 64 << 20: 1, 8 << 20: 1} {
		var b ballast
		for i := range b {
			b[i] = []byte{0}
		}
		b.shrink(broker.Limits{MemoryBytes: limit})
		kept := 0
		for _, piece := range b {
			kept += len(piece)
		}
		if kept != want {
			t.Errorf("a limit of %d bytes keeps %d pieces, not %d", limit, kept, want)
		}
	}
}

package journal

import (
	"fmt"
	"slices"
	"testing"

	"github.com/godwit-mq/godwit/internal/store"
)

func TestConsumedSpaceIsFreedWhenItIsNeeded(t *testing.T) {
	const messages = 500
	for _, c := range []struct {
		consumedPercent int
		limitBytes      int64
		freed           bool
	}{{45, messages * 1100, true}, {10, messages * 1100, true}, {30, messages * 10_000, false}} {
		t.Run(fmt.Sprintf("%d%% of %d", c.consumedPercent, c.limitBytes), func(t *testing.T) {
			options := simulatedOptions(64 << 10)
			options.Headroom = func(usageBytes int64) int64 { return c.limitBytes - usageBytes }
			simulate(t, options, func(t *testing.T, r *rig) {
				var staying, passing []store.Key
				for range messages / 20 {
					passing = slices.Concat(passing, r.sendMany(c.consumedPercent/5, 1))
					staying = slices.Concat(staying, r.sendMany(20-c.consumedPercent/5, 2))
				}
				r.rest()
				before := r.journal.Usage()
				r.consume(1, passing)
				r.rest()
				percent := int(r.journal.Usage() * 100 / before)
				if freed := percent <= 100-c.consumedPercent+5; freed != c.freed {
					t.Errorf("%d%% is in use", percent)
				}
				r.expectIntact(staying)
			})
		})
	}
}

package core

import (
	"testing"
	"time"
)

func TestAPageOutlastsItsConsumerUntilTheQueueIsIdle(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(10, "q")
		first := c.consume("q", 1)
		same(t, "prefetched", len(first.take()), 1)
		first.leave()
		same(t, "cached for the next consumer", r.Quota.Cached.Used() > 0, true)
		time.Sleep(3 * tidyPeriod)
		r.wantNothingHeld()
	})
}

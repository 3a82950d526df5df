package flow

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSendsThatWaitSideBySideCountTheirTimeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Counts
		since := time.Now()
		for range 3 {
			time.Sleep(time.Second)
			c.noteWait(since)
		}
		if millis := c.Statistics().BlockedMillis; millis != 3000 {
			t.Errorf("three seconds count as %d ms", millis)
		}
	})
}

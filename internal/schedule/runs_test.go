package schedule

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
)

func TestAJobWithoutAnEndCountsItsRunsFromTheClock(t *testing.T) {
	sent := &message.Message{Header: message.Header{InTime: time.Date(2030, 1, 1, 0, 0, 30, 0, time.UTC).UnixMilli()}}
	cron := Job{Cron: "* * * * *", Due: sent.InTime + 30_000}
	for _, job := range []Job{cron, Job{Delay: 7, Period: 100, Repeats: -1}.startingAt(sent.InTime)} {
		for runs := range int64(4) {
			if got := job.Runs(sent); got != runs {
				t.Errorf("%+v has run %d times, and says %d", job, runs, got)
			}
			_, next := job.Fire(job.Due)
			job = next[0]
		}
	}
}

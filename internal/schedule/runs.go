package schedule

import (
	"time"

	"github.com/godwit-mq/godwit/internal/message"
)

// maxCountedTicks is about two years of a job that runs each minute.
const maxCountedTicks = 1 << 20

// Runs works out how often the job has fired, from its message, since a job stores no count. That is exact for a limited
// number of repeats. For a job without an end it includes the runs that were missed while the broker was down.
func (j Job) Runs(m *message.Message) (runs int64) {
	switch {
	case j.Cron != "":
		ticks, err := parseCron(j.Cron)
		for at := time.UnixMilli(m.InTime); err == nil && runs < maxCountedTicks; runs++ {
			at = ticks.Next(at)
			if at.IsZero() || at.UnixMilli() >= j.Due {
				break
			}
		}
		return runs
	case j.Repeats < 0:
		return max(j.Due-j.startingAt(m.InTime).Due, 0) / max(j.Period, 1)
	}
	repeats, _ := Number(m, RepeatProperty) // Parse has read it.
	return max(repeats-j.Repeats, 0)
}

package admin

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
)

// Period is a stretch of time with both its ends, in milliseconds since 1970. Without ToMillis it has no end.
type Period struct {
	FromMillis int64 `json:"fromMillis,omitempty"`
	ToMillis   int64 `json:"toMillis,omitempty"`
}

func (p Period) end() int64 { return cmp.Or(p.ToMillis, math.MaxInt64) }

// Timetable is scheduled jobs without their messages, the next due first.
type Timetable struct {
	Items []Timing `json:"items"`
	// More is set if the period has further jobs, beyond the limit of 10,000 or of 64 MiB read.
	More bool `json:"more"`
}

// Timing is when a job fires.
type Timing struct {
	ID          string    `json:"id"`
	Destination string    `json:"destination"`
	Sent        time.Time `json:"sent"`
	Due         time.Time `json:"due"`
	// Repeats is how many deliveries follow the next one; negative is for ever.
	Repeats      int64  `json:"repeats"`
	DelayMillis  int64  `json:"delayMillis"`
	PeriodMillis int64  `json:"periodMillis"`
	Cron         string `json:"cron,omitempty"`
}

// Timetable lists the jobs that are due in a period.
func (a *Admin) Timetable(ctx context.Context, due Period) (Timetable, error) {
	b, err := a.broker("list job times", role(Monitor))
	if err != nil {
		return Timetable{}, err
	}
	table := Timetable{Items: []Timing{}}
	var scanned, bytes int64
	for j := range b.Scheduler.Jobs(ctx, due.FromMillis, 0, maxScanned+1) {
		if j.Due > due.end() {
			break
		}
		if scanned == maxScanned || bytes >= maxPageBytes {
			table.More = true
			break
		}
		scanned++
		bytes += sizeOf(j.Message)
		if m := j.Message; m != nil {
			table.Items = append(table.Items, Timing{ID: j.ID, Destination: m.Destination.String(), Sent: timeOf(m.InTime), Due: timeOf(j.Due),
				Repeats: j.Repeats, DelayMillis: j.Delay, PeriodMillis: j.Period, Cron: j.Cron})
		}
	}
	return table, ctx.Err()
}

// JobRuns is how often a job has fired. For one without an end, that includes the runs missed while the broker was down.
type JobRuns struct {
	Runs int64 `json:"runs"`
}

// JobRuns is 0 for a job that does not exist.
func (a *Admin) JobRuns(id string) (count JobRuns, err error) {
	b, err := a.broker("count job runs", role(Monitor))
	if err != nil {
		return count, err
	}
	for _, j := range b.Scheduler.WithID(id) {
		if j.Message != nil {
			count.Runs = max(count.Runs, j.Runs(j.Message))
		}
	}
	return count, nil
}

// RemoveJobs deletes the jobs that are due in a period.
func (a *Admin) RemoveJobs(due Period) error {
	var jobs int64
	return a.change("remove jobs", "", role(Administrator), func(b *core.Core) (err error) {
		jobs, err = b.Scheduler.RemoveBetween(due.FromMillis, due.end())
		return err
	}, "jobs", &jobs)
}

package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Job is a scheduled message.
type Job struct {
	ID  string    `json:"id"`
	Due time.Time `json:"due"`
	// Repeats is how many deliveries follow the next one; negative is for ever.
	Repeats      int64   `json:"repeats"`
	PeriodMillis int64   `json:"periodMillis"`
	Cron         string  `json:"cron,omitempty"`
	Message      Message `json:"message"`
}

const jobCursor = "%d-%d" // a due time and a key

// Jobs returns a page of the scheduled jobs, the next due first. Without a role, its counts are only of that page.
func (a *Admin) Jobs(ctx context.Context, q PageQuery) (Page[Job], error) {
	p, err := newPager[Job](q)
	if err != nil {
		return Page[Job]{}, err
	}
	var due int64
	var key uint64
	if _, err := fmt.Sscanf(q.Cursor, jobCursor, &due, &key); err != nil && q.Cursor != "" {
		return Page[Job]{}, badCursor(q.Cursor)
	}
	b, err := a.broker("list jobs", clientOr(Viewer))
	if err != nil {
		return Page[Job]{}, err
	}
	examined := p.limit
	if p.Total = int64(b.Scheduler.Count()); p.byContent() || !a.Has(Viewer) {
		examined = maxScanned
	}
	for j := range b.Scheduler.Jobs(ctx, due, key, examined+1) {
		if p.full() || p.Scanned == examined {
			p.Next = fmt.Sprintf(jobCursor, j.Due, j.Key)
			break
		}
		switch {
		case !a.May(Browse, destinationOfJob(j)):
			p.Scanned++
			p.bytes += sizeOf(j.Message)
		case !p.examine(queue.Listed{Message: j.Message}):
		case j.Message != nil || j.Damaged:
			job := jobOf(j, p.bodyBytes)
			p.add(job, job.Message.Body)
		}
	}
	if !a.Has(Monitor) {
		p.Scanned, p.Total = len(p.Items), int64(len(p.Items))
	}
	a.recordReading("list jobs", "", len(p.Items))
	return p.result(), ctx.Err()
}

func jobOf(j scheduler.Job, bodyBytes int) Job {
	if j.Message == nil {
		return Job{ID: j.ID, Due: timeOf(j.Due), Message: Message{Error: store.ErrDamaged.Error()}}
	}
	return Job{ID: j.ID, Due: timeOf(j.Due), Repeats: j.Repeats, PeriodMillis: j.Period, Cron: j.Cron, Message: describe(j.Message, j.Properties, bodyBytes)}
}

// Job finds one scheduled job.
func (a *Admin) Job(id string) (Job, error) {
	b, err := a.broker("show job", clientOr(Viewer))
	if err != nil {
		return Job{}, err
	}
	for _, j := range b.Scheduler.WithID(id) {
		if (j.Message != nil || j.Damaged) && a.May(Browse, destinationOfJob(j)) {
			a.recordReading("show job", id, 1)
			return jobOf(j, PreviewBytes), nil
		}
	}
	return Job{}, fail(ErrNotFound, "there is no scheduled job %.200q", id)
}

// destinationOfJob is zero for a job that cannot be read, on which only a role gives a right.
func destinationOfJob(j scheduler.Job) destination.Name {
	if j.Message == nil {
		return destination.Name{}
	}
	return j.Message.Destination
}

// RemoveJob deletes a scheduled job.
func (a *Admin) RemoveJob(id string) error {
	return a.change("remove job", id, clientOr(Administrator), func(b *core.Core) error {
		if !a.Has(Administrator) {
			jobs := b.Scheduler.WithID(id)
			if len(jobs) == 0 || slices.ContainsFunc(jobs, func(j scheduler.Job) bool { return !a.May(Consume, destinationOfJob(j)) }) {
				return fail(ErrDenied, "there is no job %.200q that the user %.80q may remove", id, a.caller.Name)
			}
		}
		return b.Scheduler.RemoveJob(id)
	})
}

package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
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

// Jobs returns a page of the scheduled jobs, the next due first.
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
	b, err := a.broker()
	if err != nil {
		return Page[Job]{}, err
	}
	examined := p.limit
	if p.Total = int64(b.Scheduler.Count()); p.byContent() {
		examined = maxScanned
	}
	for j := range b.Scheduler.Jobs(ctx, due, key, examined+1) {
		if p.full() || p.Scanned == examined {
			p.Next = fmt.Sprintf(jobCursor, j.Due, j.Key)
			break
		}
		switch {
		case !p.examine(queue.Listed{Message: j.Message}):
		case j.Message == nil && j.Damaged:
			m := Message{Error: store.ErrDamaged.Error()}
			p.add(Job{ID: j.ID, Due: timeOf(j.Due), Message: m}, m.Body)
		case j.Message != nil:
			m := describe(j.Message, j.Properties, p.bodyBytes)
			p.add(Job{ID: j.ID, Due: timeOf(j.Due), Repeats: j.Repeats, PeriodMillis: j.Period, Cron: j.Cron, Message: m}, m.Body)
		}
	}
	return p.Page, ctx.Err()
}

// RemoveJob deletes a scheduled job.
func (a *Admin) RemoveJob(who, id string) error {
	return a.change(who, "remove job", func(b *core.Core) error { return b.Scheduler.RemoveJob(id) }, "job", id)
}

package core

import (
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/schedule"
)

func TestJobsAreListedInOrderOfFiringAndCanBeRemoved(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		for _, delay := range []int64{3000, 1000, 2000} {
			c.send(1, "q", with(schedule.DelayProperty, delay))
		}
		jobs := slices.Collect(r.Scheduler.Jobs(t.Context(), 0, 0, 2))
		same(t, "listed", len(jobs), 2)
		sameList(t, "order", []int64{jobs[0].Message.ID.Sequence, jobs[1].Message.ID.Sequence}, 2, 3)
		must(t, r.Scheduler.RemoveJob(jobs[0].ID))
		r.restart()
		pass(0) // The jobs are read in the background.
		same(t, "jobs", r.Scheduler.Count(), 2)
		pass(2500 * time.Millisecond)
		c, service := r.connect("ann"), "topic://ActiveMQ.Scheduler.Management"
		wantError(t, c.try(r.message(service, with("AMQ_SCHEDULER_ACTION", "OTHER"))), schedule.ErrInvalid)
		c.send(1, service, with("AMQ_SCHEDULER_ACTION", "REMOVEALL"))
		pass(time.Minute)
		sameList(t, "fired", r.browse("q"), 3)
	})
}

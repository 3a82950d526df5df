package core

import (
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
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
		same(t, "jobs", r.Scheduler.Count(), 2)
		pass(2500 * time.Millisecond)
		c, service := r.connect("ann"), "topic://ActiveMQ.Scheduler.Management"
		wantError(t, c.try(r.message(service, with("AMQ_SCHEDULER_ACTION", "OTHER"))), schedule.ErrInvalid)
		c.send(1, service, with("AMQ_SCHEDULER_ACTION", "REMOVEALL"))
		pass(time.Minute)
		sameList(t, "fired", r.browse("q"), 3)
	})
}

func TestJobsThatHaveYetToBeReadAreCountedAndListed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		r.connect("ann").send(3, "q", with(schedule.DelayProperty, int64(60_000)))
		r.stop()
		r.disk.set(func(d *disk) { d.readErr = store.ErrAway })
		r.start()
		same(t, "jobs", r.Scheduler.Count(), 3)
		time.AfterFunc(time.Millisecond, func() { r.disk.set(func(d *disk) { d.readErr = nil }) })
		same(t, "listed", len(slices.Collect(r.Scheduler.Jobs(t.Context(), 0, 0, 10))), 3)
		same(t, "jobs once they are read", r.Scheduler.Count(), 3)
	})
}

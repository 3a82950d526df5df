package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/schedule"
)

func TestStaggeredJobsEachComeOutOnTime(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		const jobs = 20_000
		c, start := r.connect("ann"), time.Now().UnixMilli()
		consumer := c.consume("q", jobs)
		for i := range jobs {
			c.post(r.message("q", with(schedule.DelayProperty, int64(1+i*7919%3000))), noTransaction)
		}
		time.Sleep(4 * time.Second)
		got := consumer.take()
		same(t, "delivered", len(got), jobs)
		for _, d := range got {
			if late := d.Message.InTime - start - (1 + (d.Message.ID.Sequence-1)*7919%3000); late < 0 || late > 2 {
				t.Fatalf("message %d was %d ms late", d.Message.ID.Sequence, late)
			}
		}
	})
}

func TestARemovedOrRolledBackJobNeverFires(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, delayed := r.connect("ann"), with(schedule.DelayProperty, int64(5000))
		removed, id := r.message("q", delayed), c.begin(false)
		must(t, c.try(removed))
		c.send(1, "q", delayed)
		must(t, c.post(r.message("q", delayed), id).err())
		must(t, c.do(rollback, id))
		c.send(1, "topic://"+schedulerService, with("AMQ_SCHEDULER_ACTION", "REMOVE"), with(schedule.IDProperty, removed.ID.String()))
		c.send(1, "topic://"+schedulerService, with("AMQ_SCHEDULER_ACTION", "BROWSE"), func(c *message.Content) { c.ReplyTo = named("jobs") })
		same(t, "jobs shown", r.size("jobs"), 1)
		r.restart()
		time.Sleep(6 * time.Second)
		sameList(t, "fired", r.browse("q"), 2)
	})
}

func TestACronJobFiresOnEachOfItsMinutes(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		wantError(t, c.try(r.message("q", with(schedule.CronProperty, "61 * * * *"))), schedule.ErrInvalid)
		c.send(1, "q", with(schedule.CronProperty, "*/5 * * * *"))
		time.Sleep(16 * time.Minute)
		same(t, "fired", r.size("q"), 3)
	})
}

func TestSendersWaitWhileJobsFillTheirMemory(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c, delayed := r.connect("ann"), with(schedule.DelayProperty, int64(5000))
		c.send(3, "q", delayed)
		r.Quota.Objects.SetLimit(3 * slotBytes)
		held := c.post(r.message("q", delayed), noTransaction)
		c.rest()
		wantError(t, held.err(), errUnanswered)
		time.Sleep(12 * time.Second)
		must(t, held.err())
		same(t, "fired", r.size("q"), 4)
	})
}

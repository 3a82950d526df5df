package core

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// eachPowerCut runs a test once for each batch that its work stores, with the power failing just before or just after
// that batch is durable. The queue "in" holds messages 1 and 2. check is told whether the work was confirmed.
func eachPowerCut(t *testing.T, setUp func(*rig), work func(*client) error, check func(t *testing.T, r *rig, confirmed bool)) {
	for cut, reached := 0, true; reached; cut++ {
		t.Run(fmt.Sprintf("batch=%d,durable=%t", cut/2+1, cut%2 == 1), func(t *testing.T) {
			reached = false
			scenario(t, setUp, func(t *testing.T, r *rig) {
				c := r.connect("ann")
				c.send(2, "in")
				r.disk.set(func(d *disk) { d.cutIn, d.cutLate = cut/2+1, cut%2 == 1 })
				confirmed := work(c) == nil
				r.disk.set(func(d *disk) { reached, d.dead, d.cutIn = d.dead, true, 0 })
				r.restart()
				check(t, r, confirmed)
			})
		})
	}
}

// move consumes all of "in" in a transaction, and sends to two queues and to the scheduler.
func move(c *client, xa bool) info.Transaction {
	consumer, id := c.consume("in", 5), c.begin(xa)
	consumer.acknowledge(id, consumer.take()...)
	c.post(c.rig.message("left,right"), id)
	c.post(c.rig.message("left", with(schedule.DelayProperty, int64(1000))), id)
	return id
}

func checkMove(t *testing.T, r *rig, confirmed bool) {
	time.Sleep(5 * time.Second)
	switch state := fmt.Sprint(r.browse("in"), r.browse("left"), r.browse("right")); {
	case state == "[] [3 4] [3]", state == "[1 2] [] []" && !confirmed:
		r.wantNothingHeld()
	default:
		t.Fatalf("the queues hold %s, and the commit was confirmed: %t", state, confirmed)
	}
}

func TestATransactionSurvivesAPowerCutWholeOrNotAtAll(t *testing.T) {
	eachPowerCut(t, nil, func(c *client) error {
		defer time.Sleep(2 * time.Second)
		return c.do(commitNow, move(c, false))
	}, checkMove)
}

func TestAPreparedBranchSurvivesAPowerCutAndCommitsOnce(t *testing.T) {
	var committed bool
	eachPowerCut(t, nil, func(c *client) error {
		id := move(c, true)
		err := c.do(prepare, id)
		committed = err == nil && c.do(commitPrepared, id) == nil
		return err
	}, func(t *testing.T, r *rig, confirmed bool) {
		c := r.connect("manager")
		for _, id := range c.inDoubt() {
			same(t, "in doubt after a confirmed commit", committed, false)
			same(t, "visible while in doubt", fmt.Sprint(r.browse("in"), r.browse("left")), "[] []")
			must(t, c.do(commitPrepared, id))
		}
		checkMove(t, r, confirmed)
	})
}

func TestTheRollbackOfAPreparedBranchSurvivesAPowerCut(t *testing.T) {
	eachPowerCut(t, nil, func(c *client) error {
		id := move(c, true)
		if err := c.do(prepare, id); err != nil {
			return err
		}
		return c.do(rollback, id)
	}, func(t *testing.T, r *rig, confirmed bool) {
		c := r.connect("manager")
		for _, id := range c.inDoubt() {
			same(t, "in doubt after a confirmed rollback", confirmed, false)
			must(t, c.do(rollback, id))
		}
		same(t, "the queues", fmt.Sprint(r.browse("in"), r.browse("left")), "[1 2] []")
	})
}

func rejectAll(c *client) error {
	consumer := c.consume("in", 5)
	consumer.Reject(&c.turn, rangeOf(consumer.take()...), "poison")
	consumer.leave()
	time.Sleep(2 * time.Second)
	return nil
}

func checkEachOnce(t *testing.T, r *rig, _ bool) {
	time.Sleep(5 * time.Second)
	sameList(t, "the messages", slices.Sorted(slices.Values(append(r.browse("in"), r.browse(deadLetterQueue)...))), 1, 2)
}

func TestAPowerCutLeavesADeadLetterInJustOnePlace(t *testing.T) {
	eachPowerCut(t, nil, rejectAll, checkEachOnce)
}

func TestAPowerCutLeavesARedeliveredMessageInJustOnePlace(t *testing.T) {
	redelivery := policy.DefaultRedeliveryPolicy()
	eachPowerCut(t, func(r *rig) { r.settings.Plugins.Redelivery = &policy.Redelivery{Default: &redelivery} }, rejectAll, checkEachOnce)
}

func TestARepeatingJobFiresEachTimeOnceDespiteAPowerCut(t *testing.T) {
	eachPowerCut(t, nil, func(c *client) error {
		defer time.Sleep(5 * time.Second)
		return c.try(c.rig.message("left,right", with(schedule.PeriodProperty, int64(1000)), with(schedule.RepeatProperty, int64(2))))
	}, func(t *testing.T, r *rig, confirmed bool) {
		time.Sleep(10 * time.Second)
		if left, right := r.size("left"), r.size("right"); left != right || left != 3 && (confirmed || left != 0) {
			t.Fatalf("the queues hold %d and %d messages, and the job was confirmed: %t", left, right, confirmed)
		}
	})
}

func TestAFailedStoreConfirmsAndDeliversNothing(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "in")
		watcher := c.consume("left", 5)
		r.disk.set(func(d *disk) { d.dead = true })
		wantError(t, c.try(r.message("left")), errPowerCut)
		wantError(t, c.do(commitNow, move(c, false)), failure.ErrRolledBack)
		var synced answer
		c.Sync(&c.turn, synced.done)
		c.rest()
		wantError(t, synced.err(), errPowerCut)
		sameList(t, "delivered", numbersOf(watcher.take()))
		same(t, "size", r.size("in"), 2)
		r.wantNothingHeld()
	})
}

package core

import (
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/schedule"
)

func TestATemporaryQueueThatHasGoneCostsACompositeOnlyItsOwnCopy(t *testing.T) {
	const temporary = "temp-queue://ID:owner:1"
	const composite = "before," + temporary + ",after"
	delayed := with(schedule.DelayProperty, int64(1000))
	for name, test := range map[string]struct {
		transacted, xa bool
		traits         []trait
		// before and after are the steps on either side of the owner's leaving.
		before, after []step
	}{
		"local":                  {transacted: true, after: []step{commitNow}},
		"XA, before the prepare": {transacted: true, xa: true, after: []step{prepare, commitPrepared}},
		"XA, after the prepare":  {transacted: true, xa: true, before: []step{prepare}, after: []step{commitPrepared}},
		"scheduled":              {traits: []trait{delayed}},
		"scheduled and local":    {transacted: true, traits: []trait{delayed}, after: []step{commitNow}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, nil, func(t *testing.T, r *rig) {
				owner, sender, id := r.connect("owner"), r.connect("sender"), noTransaction
				must(t, owner.ChangeDestination(&owner.turn, info.Destination{Name: named(temporary)}))
				if test.transacted {
					id = sender.begin(test.xa)
				}
				sent := sender.post(r.message(composite, test.traits...), id)
				sender.rest()
				must(t, sent.err())
				for _, step := range test.before {
					must(t, sender.do(step, id))
				}
				owner.disconnect()
				for _, step := range test.after {
					must(t, sender.do(step, id))
				}
				time.Sleep(2 * time.Second)
				sameList(t, "before", r.browse("before"), 1)
				sameList(t, "after", r.browse("after"), 1)
				same(t, "copies dropped", r.Discards.ByName()["with_destination"], 1)

				wantError(t, sender.try(r.message(composite, test.traits...)), failure.ErrNoDestination)
				sameList(t, "before, after a refused send", r.browse("before"), 1)
			})
		})
	}
}

func TestAPreparedBranchTakesRepeatsOfItsWorkAndRefusesAnyOther(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("c")
		c.send(1, "in")
		consumer, id, held := c.consume("in", 1), c.begin(true), r.message("out")
		must(t, c.post(held, id).err())
		must(t, c.do(prepare, id))
		must(t, c.post(held, id).err())
		wantError(t, c.post(r.message("out"), id).err(), failure.ErrTransactionState)
		wantError(t, consumer.Acknowledge(&c.turn, rangeOf(consumer.take()...), id), failure.ErrTransactionState)
		must(t, c.do(commitPrepared, id))
		sameList(t, "out", r.browse("out"), 2)
	})
}

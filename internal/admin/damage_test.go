package admin

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// damageSecond sends three messages to the queue q, and damages the second.
func (r *rig) damageSecond(c *client) {
	c.send(3, "q")
	r.disk.damaged.Store(value(strconv.ParseUint(r.all(queueNamed("q"), PageQuery{})[1].Key, 10, 64)))
}

func (r *rig) expectDamaged(size, inFlight, damaged int64) {
	r.tb.Helper()
	synctest.Wait()
	d := value(r.Destination(named("q")))
	same(r.tb, "size, in flight and damaged", [3]int64{d.Size, d.InFlight, d.Damaged}, [3]int64{size, inFlight, damaged})
	same(r.tb, "damaged in all", r.Overview().Totals.Damaged, damaged)
}

func TestADamagedMessageThatDispatchPassesIsCountedExplainedAndPurged(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		r.damageSecond(c)
		c.consume("q", 10)
		r.expectDamaged(3, 2, 1)
		reads := r.disk.reads.Load()
		c.subscribe("q", info.Consumer{Prefetch: 10, Selector: "colour = 'red'"})
		r.expectDamaged(3, 2, 1)
		same(t, "reads for a later consumer", r.disk.reads.Load(), reads)

		why := value(r.Why(t.Context(), named("q")))
		if !why.Stuck || len(why.Findings) != 1 || why.Findings[0].Code != "damaged" || !strings.Contains(why.Findings[0].Text, "1 message") {
			t.Errorf("explained as %+v", why)
		}
		same(t, "purged", value(r.Purge(t.Context(), queueNamed("q"), nil)).Done, 1)
		r.expectDamaged(2, 2, 0)
	})
}

func TestDamageThatTheStoreReportsIsCountedAndCanBeDeletedAlone(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		r.damageSecond(c)
		damaged := store.SequenceOf(r.disk.damaged.Load())
		r.options.Broker().Manage.NoteDamage([]uint64{damaged - 1, damaged})
		r.expectDamaged(3, 0, 1)
		same(t, "deleted", value(r.Delete(t.Context(), queueNamed("q"), Selection{Damaged: true}, nil)).Done, 1)
		r.expectDamaged(2, 0, 0)
	})
}

func TestAMessageThatCanBeReadAgainIsDelivered(t *testing.T) {
	scenario(t, nil, func(_ *testing.T, r *rig, c *client) {
		r.damageSecond(c)
		c.consume("q", 10)
		time.Sleep(time.Minute + time.Second)
		r.expectDamaged(3, 2, 1)
		r.disk.damaged.Store(0)
		time.Sleep(time.Minute)
		r.expectDamaged(3, 3, 0)
	})
}

func TestAMessageThatTheStoreLacksCountsAsDamaged(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig, c *client) {
		r.damageSecond(c)
		r.disk.missing.Store(r.disk.damaged.Swap(0))
		c.consume("q", 10)
		r.expectDamaged(3, 2, 1)
		same(t, "deleted", value(r.Delete(t.Context(), queueNamed("q"), Selection{Damaged: true}, nil)).Done, 1)
		r.expectDamaged(2, 2, 0)
	})
}

func TestADamagedJobIsCountedAndListedUntilItIsRemovedOrReadAgain(t *testing.T) {
	for _, removed := range []bool{true, false} {
		scenario(t, nil, func(t *testing.T, r *rig, c *client) {
			r.disk.watch(func(batch *store.Batch) {
				for _, add := range batch.Adds {
					r.disk.damaged.Store(store.KeyOf(add.Targets[0].Rank, add.Sequence))
				}
			})
			c.send(2, "q", with("AMQ_SCHEDULED_DELAY", int64(1000)))
			r.disk.watch(nil)
			time.Sleep(2 * time.Second)
			same(t, "fired", r.size("q"), 1)
			same(t, "damaged", r.Overview().Totals.Damaged, 1)
			jobs := value(r.Jobs(t.Context(), PageQuery{})).Items
			if len(jobs) != 1 || jobs[0].Message.Error == "" {
				t.Fatalf("listed %+v", jobs)
			}
			want := int64(2)
			if removed {
				must(t, r.RemoveJob(jobs[0].ID))
				want = 1
			}
			r.disk.damaged.Store(0)
			time.Sleep(2 * time.Minute)
			same(t, "damaged in the end", r.Overview().Totals.Damaged, 0)
			r.restart()
			same(t, "fired in the end", r.size("q"), want)
		})
	}
}

func TestABranchWithADamagedMessageStaysPreparedUntilItIsWholeOrAnOperatorDecides(t *testing.T) {
	for _, fault := range []string{"damaged", "missing", "mended"} {
		scenario(t, nil, func(t *testing.T, r *rig, c *client) {
			var keys []store.Key
			r.disk.watch(func(batch *store.Batch) {
				for _, add := range batch.Adds {
					keys = append(keys, store.KeyOf(add.Targets[0].Rank, add.Sequence))
				}
			})
			id := c.begin("x")
			for range 3 {
				c.post(r.message("q"), id)
			}
			c.prepare(id)
			r.disk.watch(nil)
			r.disk.damaged.Store(keys[1])
			if fault == "missing" {
				r.disk.missing.Store(r.disk.damaged.Swap(0))
			}
			r.restart()
			c = r.connect("app")
			commitByManager := func() error {
				return c.await(func(done commit.Done) { c.CommitPrepared(&c.turn, id, done) })
			}
			testkit.ErrorIs(t, commitByManager(), store.ErrDamaged)
			same(t, "damaged", r.Overview().Totals.Damaged, 1)
			branch := value(r.Transactions(Query{})).Items[0]
			same(t, "intact and damaged sends", [2]int{branch.Sends, branch.Damaged}, [2]int{2, 1})
			if first := value(r.Why(t.Context(), named("q"))).Findings[0]; first.Code != "damaged" || !first.Blocking {
				t.Errorf("explained as %+v", first)
			}

			if fault == "mended" {
				r.disk.damaged.Store(0)
				must(t, commitByManager())
				sameList(t, "delivered", r.numbersIn(queueNamed("q")), 1, 2, 3)
			} else {
				must(t, r.CommitTransaction(branch.ID))
				sameList(t, "delivered", r.numbersIn(queueNamed("q")), 1, 3)
				same(t, "given up", r.Overview().Discards["deleted"], 1)
			}
			same(t, "damaged in the end", r.Overview().Totals.Damaged, 0)
			same(t, "memory of transactions", r.options.Broker().Quota.Uncommitted.Used(), 0)
		})
	}
}

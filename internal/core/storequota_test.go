package core

import (
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/core/tally"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/store"
)

// tenKB is a message of which a quota of teamQuota is full with ten.
var tenKB = sized(10_000)

const teamQuota = 100_000

func setQuota(r *rig, pattern string, bytes int64) {
	r.setPolicy(pattern, func(p *policy.Policy) { p.StoreQuotaBytes, p.FailWhenFull = bytes, new(true) })
}

func billingQuota(r *rig) { setQuota(r, "billing.>", teamQuota) }

func (r *rig) quotaUsed() int64 { return r.Quota.StoreQuotas()[0].Used() }

func (r *rig) wantQuotaReached(c *client, to string, traits ...trait) {
	r.tb.Helper()
	err := c.try(r.message(to, traits...))
	wantError(r.tb, err, failure.ErrLimit)
	if !strings.Contains(err.Error(), "storeQuota of ") {
		r.tb.Fatalf("the refusal is %q", err)
	}
}

// wantExactSizes compares the counts with what reading the whole store gives, and returns that.
func (r *rig) wantExactSizes() (bytes int64) {
	r.tb.Helper()
	var snapshot store.Snapshot
	must(r.tb, r.CommitAndWait(func(batch *broker.Batch) error {
		batch.Sync, batch.Snapshot = true, &snapshot
		return nil
	}))
	contents := snapshot()
	for _, bl := range r.Log.Backlogs() {
		var read tally.Size
		if stored, found := contents.Backlogs[bl.ID]; found {
			must(r.tb, r.Options.Store.Read(stored.Keys.ToArray(), func(_ store.Key, _ byte, payload []byte) bool {
				read.Messages++
				read.Bytes += int64(len(payload))
				return true
			}))
		}
		counted, _ := bl.OnDisk()
		same(r.tb, "what a backlog stores", counted, read)
		bytes += read.Bytes
	}
	return bytes
}

func TestAQuotaHoldsItsDestinationsTogetherAndNobodyElse(t *testing.T) {
	prepare := func(r *rig) { r.setPolicy("billing.>", func(p *policy.Policy) { p.StoreQuotaBytes = teamQuota }) }
	scenario(t, prepare, func(t *testing.T, r *rig) {
		team, bystander := r.connect("ann"), r.connect("bob")
		team.send(5, "billing.a", tenKB)
		team.send(5, "billing.b", tenKB)
		waiting := team.post(r.message("billing.c"), noTransaction)
		start := time.Now()
		bystander.send(50, "shipping", tenKB)
		team.send(1, "shipping", tenKB)
		same(t, "the others' delay", time.Since(start), 0)
		wantError(t, waiting.err(), errUnanswered)
		found, err := r.Inspect.Diagnose(named("billing.c"))
		must(t, err)
		same(t, "the limit", found.Blocks[0].Setting+" "+found.Blocks[0].Owner, "storeQuota queue://billing.>")
		team.consume("billing.a", 10).drain()
		must(t, waiting.err())
	})
}

func TestAStartAfterACrashDoesNotReadABacklogThatGrewQuickly(t *testing.T) {
	scenario(t, func(r *rig) { setQuota(r, "billing.>", 1<<30) }, func(t *testing.T, r *rig) {
		r.connect("ann").send(16, "billing.a", sized(1<<20))
		r.disk.cutPower()
		r.restart()
		same(t, "reads", r.disk.reads.Load(), 0)
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
	})
}

func TestAQuotaIsRightAfterARestartAndACrash(t *testing.T) {
	scenario(t, func(r *rig) { setQuota(r, "billing.>", 10<<20) }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(200, "billing.a", tenKB)
		c.send(1, "billing.a", sized(9<<20))
		r.restart()
		same(t, "reads at a clean start", r.disk.reads.Load(), 0)
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
		c = r.connect("ann")
		r.wantQuotaReached(c, "billing.b")

		consumer := c.consume("billing.a", 150)
		consumer.acknowledge(noTransaction, consumer.take()...)
		c.send(3, "billing.a", tenKB)
		r.disk.cutPower()
		r.restart()
		same(t, "use after a crash", r.quotaUsed(), r.wantExactSizes())
		r.connect("ann").consume("billing.a", 100).drain()
		same(t, "use when drained", r.quotaUsed(), 0)
	})
}

func TestAReloadCountsWhatIsStoredAlready(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(5, "billing.a", tenKB)
		c.send(5, "billing.later", tenKB, with(schedule.DelayProperty, int64(60_000)))
		billingQuota(r)
		r.reload()
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
		r.wantQuotaReached(c, "billing.b")
		r.setPolicy("billing.a", func(*policy.Policy) {})
		r.reload()
		c.send(5, "billing.b", tenKB)
		r.wantQuotaReached(c, "billing.b")
		setQuota(r, "billing.>", 0)
		r.reload()
		c.send(20, "billing.b", tenKB)
	})
}

func TestDurableSubscriptionsAndRetainedMessagesCountTowardsAQuota(t *testing.T) {
	scenario(t, func(r *rig) { setQuota(r, "topic://news.>", teamQuota) }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.subscribe(durableOn("news.a", "one")).leave()
		c.subscribe(durableOn("news.>", "all")).leave()
		c.send(4, "topic://news.a", tenKB)
		c.send(1, "topic://news.b", tenKB, with(retain.RetainProperty, true))
		r.restart()
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
		c = r.connect("ann")
		r.wantQuotaReached(c, "topic://news.a")
		c.subscribe(durableOn("news.a", "one")).drain()
		c.send(1, "topic://news.a")
	})
}

func TestScheduledJobsCountTowardsAQuotaAndStillFire(t *testing.T) {
	scenario(t, billingQuota, func(t *testing.T, r *rig) {
		later := with(schedule.DelayProperty, int64(60_000))
		r.connect("ann").send(10, "billing.a", tenKB, later)
		r.restart()
		c := r.connect("ann")
		r.wantQuotaReached(c, "billing.a", later)
		r.wantQuotaReached(c, "billing.b")
		time.Sleep(61 * time.Second)
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
		same(t, "fired", len(c.consume("billing.a", 10).drain()), 10)
		same(t, "use when drained", r.quotaUsed(), 0)
	})
}

func TestAPreparedBranchCountsTowardsAQuotaAndStillCommits(t *testing.T) {
	scenario(t, billingQuota, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(2, "billing.in", tenKB)
		id := c.begin(true)
		consumer := c.consume("billing.in", 1)
		consumer.acknowledge(id, consumer.take()[0])
		for range 10 {
			c.post(r.message("billing.a", tenKB), id)
		}
		must(t, c.do(prepare, id))
		r.restart()
		c = r.connect("ann")
		r.wantQuotaReached(c, "billing.b")
		must(t, c.do(commitPrepared, id))
		same(t, "use", r.quotaUsed(), r.wantExactSizes())
	})
}

func TestTheSpoolCountsTowardsAQuota(t *testing.T) {
	prepare := func(r *rig) {
		r.setPolicy("billing.>", func(p *policy.Policy) {
			p.StoreQuotaBytes, p.FailWhenFull, p.MemoryBytes = teamQuota, new(true), 1000
		})
	}
	scenario(t, prepare, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(11, "billing.a", tenKB, transient)
		r.wantQuotaReached(c, "billing.a", transient)
		same(t, "spooled", r.Inspect.Holders()[0].Spooled, tally.Size{Messages: 10, Bytes: r.quotaUsed()})
		c.consume("billing.a", 5).drain()
		same(t, "use when drained", r.quotaUsed(), 0)
	})
}

func TestAWorkerDrainsAQuotaThatIsFarExceeded(t *testing.T) {
	scenario(t, nil, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		c.send(30, "billing.in", tenKB)
		billingQuota(r)
		r.reload()
		consumer := c.consume("billing.in", 2)
		got := consumer.take()
		forward := func(d queue.Dispatch, size trait) error {
			id := c.begin(false)
			consumer.acknowledge(id, d)
			c.post(r.message("billing.out", size), id)
			return c.do(commitNow, id)
		}
		must(t, forward(got[0], sized(9000)))
		wantError(t, forward(got[1], sized(20_000)), failure.ErrLimit)
	})
}

func TestDeadLettersPassTheirOwnQuotaAndAreBoundedByAnother(t *testing.T) {
	prepare := func(r *rig) {
		r.setPolicy("billing.>", func(p *policy.Policy) { p.StoreQuotaBytes, p.DeadLetters.Shared = teamQuota, named("billing.dead") })
		setQuota(r, "ActiveMQ.DLQ", teamQuota)
	}
	scenario(t, prepare, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		soon := expiringAt(time.Now().Add(time.Second).UnixMilli())
		c.send(10, "billing.a", tenKB, soon)
		c.send(30, "shipping", tenKB, soon)
		time.Sleep(time.Minute)
		same(t, "the team's dead letters", r.size("billing.dead"), 10)
		same(t, "the shared dead letters", r.size("ActiveMQ.DLQ"), 13)
		same(t, "those that wait", r.size("shipping"), 17)
		r.wantExactSizes()
	})
}

func TestSizesAreExactAfterRefusalsDuplicatesAndAPurge(t *testing.T) {
	scenario(t, func(r *rig) { setQuota(r, "billing.>", 1<<30) }, func(t *testing.T, r *rig) {
		c := r.connect("ann")
		twice := r.message("billing.a", tenKB)
		must(t, c.try(twice))
		must(t, c.try(twice))
		r.disk.set(func(d *disk) { d.full = true })
		wantError(t, c.try(r.message("billing.a", tenKB)), store.ErrFull)
		r.disk.set(func(d *disk) { d.full = false })
		c.send(100, "billing.a", tenKB)
		same(t, "use", r.quotaUsed(), r.wantExactSizes())

		c.consume("billing.a", 3)
		backlog, err := r.Manage.Queue(named("billing.a"))
		must(t, err)
		var waiting []queue.Listed
		for listed, err := range backlog.Scan(queue.Scope{KeysOnly: true}) {
			must(t, err)
			waiting = append(waiting, listed)
		}
		_, err = backlog.Delete(waiting)
		must(t, err)
		time.Sleep(6 * time.Second)
		same(t, "use after the purge", r.quotaUsed(), r.wantExactSizes())
	})
}

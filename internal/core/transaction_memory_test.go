package core

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/info"
)

// tenLargeMessages has memoryUsage hold ten messages of 100 KiB, and keeps the queue "held" in memory.
func tenLargeMessages(r *rig) {
	r.settings.Limits.MemoryBytes = 1000 << 10
	r.setPolicy("held", func(p *policy.Policy) { p.InMemory.Queue = true })
}

// sendLarge returns how many of so many messages of 100 KiB are taken at once.
func (c *client) sendLarge(count int, to string, id info.Transaction) (taken int) {
	for range count {
		answer := c.post(c.rig.message(to, transient, sized(100<<10)), id)
		c.rest()
		if answer.err() != nil {
			break
		}
		taken++
	}
	return taken
}

func TestATransactionGetsWhatQueuesLeaveOfMemoryUsageOrAQuarter(t *testing.T) {
	for queued, want := range map[int]int{0: 10, 4: 6, 10: 3} {
		scenario(t, tenLargeMessages, func(t *testing.T, r *rig) {
			c := r.connect("ann")
			same(t, "queued", c.sendLarge(queued, "held", noTransaction), queued)
			same(t, "taken in the transaction", c.sendLarge(20, "other", c.begin(false)), want)
		})
	}
}

func TestASendWaitsForTheMemoryOfAnOpenTransactionButItsCommitDoesNot(t *testing.T) {
	scenario(t, tenLargeMessages, func(t *testing.T, r *rig) {
		ann, bob := r.connect("ann"), r.connect("bob")
		id := ann.begin(false)
		same(t, "taken in the transaction", ann.sendLarge(7, "held", id), 7)
		same(t, "taken beside it", bob.sendLarge(20, "held", noTransaction), 3)
		must(t, ann.do((*Connection).Commit, id))
		same(t, "queued", r.size("held"), 10)
	})
}

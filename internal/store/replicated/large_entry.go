package replicated

import "github.com/godwit-mq/godwit/internal/store/journal"

// A large entry keeps the nodes and their links too busy for heartbeats. So the leader announces it first, and each node
// stops its election clock for as long as a slow disk would need, or until the entry is applied.
const (
	largeEntryBytes = 8 << 20
	bytesPerTick    = 512 << 10
	maxGraceTicks   = maxFrameBytes / bytesPerTick
)

// largeEntry is a leader's notice to one follower.
type largeEntry struct {
	from, to          uint64
	index, graceTicks uint64
}

// grace is the number of ticks that elections still wait for the entry at an index.
type grace struct{ index, ticks uint64 }

// spend reports whether elections wait during this tick.
func (g *grace) spend(applied journal.EntryID) bool {
	if g.ticks == 0 || applied.Index >= g.index {
		return false
	}
	g.ticks--
	return true
}

func (c *core) announceLargeEntry(index uint64, bytes int) {
	c.grace = grace{index: index, ticks: uint64(bytes / bytesPerTick)}
	for _, m := range c.membership.Members {
		if m.ID != c.identity.ID {
			c.post(envelope{largeEntry: &largeEntry{from: c.identity.ID, to: m.ID, index: index, graceTicks: c.grace.ticks}})
		}
	}
}

func (c *core) expectLargeEntry(notice *largeEntry) {
	if notice.from == c.leader && c.leaveAt == 0 {
		c.grace = grace{index: notice.index, ticks: min(notice.graceTicks, maxGraceTicks)}
	}
}

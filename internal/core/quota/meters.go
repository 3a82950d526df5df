// Package quota has every limit on memory and disk. Whatever a client can make the broker hold is charged to one of them,
// and what frees space is never refused for lack of it. Package flow has the senders that wait for a limit.
package quota

import (
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

const mebibyte = 1 << 20

// Meters are the accounts of memory. All their limits follow from memoryUsage.
type Meters struct {
	// Memory has the messages that must stay in memory, and Uncommitted those of open transactions. They share memoryUsage.
	Memory, Uncommitted *usage.Meter
	// Cached has the messages that are also on disk.
	Cached *usage.Meter
	// Transit has the messages between the sockets and the backlogs. Unwritten, a part of Transit.Accepted, has those
	// that wait for the disk.
	Transit   *usage.Transit
	Unwritten *usage.Meter
	// Blocked has the sends that wait for a limit. What comes while it is full is also charged to Overflow, a part of
	// Transit.Accepted.
	Blocked, Overflow *usage.Meter
	// Recovery has what topics keep for retroactive consumers, and DefaultRecovery the same for those without a policy.
	Recovery, DefaultRecovery *usage.Meter
	// Objects has destinations, subscriptions, consumers, producers, transactions, sessions and message groups.
	// Topics and Queues.Groups are the parts of it that can be freed without asking a client.
	Objects, Topics *usage.Meter
	Queues          queue.Accounts
}

// NewMeters returns meters without limits.
func NewMeters() *Meters {
	m := &Meters{Transit: new(usage.Transit)}
	for _, meter := range []**usage.Meter{&m.Memory, &m.Uncommitted, &m.Cached, &m.Blocked, &m.Recovery, &m.DefaultRecovery, &m.Objects} {
		*meter = new(usage.Meter)
	}
	m.Unwritten = usage.NewMeter(0, &m.Transit.Accepted)
	m.Overflow = usage.NewMeter(0, &m.Transit.Accepted)
	m.Topics = usage.NewMeter(0, m.Objects)
	m.Queues.Objects, m.Queues.Groups, m.Queues.Leaving = m.Objects, usage.NewMeter(0, m.Objects), &m.Transit.Leaving
	return m
}

func (m *Meters) setLimits(limits policy.Limits) {
	share := func(divisor, least int64) int64 {
		if limits.MemoryBytes == 0 {
			return 0
		}
		return max(limits.MemoryBytes/divisor, least)
	}
	m.Memory.SetLimit(limits.MemoryBytes)
	m.Uncommitted.SetLimit(limits.MemoryBytes)
	m.Cached.SetLimit(limits.Scale(32*mebibyte, mebibyte))
	m.Unwritten.SetLimit(limits.Scale(16*mebibyte, mebibyte))
	m.Blocked.SetLimit(limits.Scale(128*mebibyte, 8*mebibyte))
	m.Recovery.SetLimit(share(4, 0))
	m.DefaultRecovery.SetLimit(limits.Scale(16*mebibyte, mebibyte/4))
	m.Transit.Reading.SetLimit(share(8, 4*mebibyte))
	m.Transit.Accepted.SetLimit(share(8, 8*mebibyte))
	m.Overflow.SetLimit(m.Transit.Accepted.Limit() / 2)
	m.Transit.Queued.SetLimit(share(16, 4*mebibyte))
	m.Transit.Leaving.SetLimit(share(4, 8*mebibyte))
	m.Transit.Copies.SetLimit(share(8, 4*mebibyte))
	m.Queues.InFlight.SetLimit(share(4, 16*mebibyte))
	m.Queues.Indexes.SetLimit(share(8, mebibyte))
	m.Objects.SetLimit(share(1, 32*mebibyte))
	m.Queues.Groups.SetLimit(m.Objects.Limit() / 4)
	m.Topics.SetLimit(m.Objects.Limit() / 8)
}

// heldBytes is what backlogs and open transactions hold of memoryUsage together.
func (m *Meters) heldBytes() int64 { return m.Memory.Used() + m.Uncommitted.Used() }

// heldAbove reports whether heldBytes has reached that percentage of memoryUsage.
func (m *Meters) heldAbove(percent int) bool {
	limit := m.Memory.Limit()
	return limit > 0 && float64(m.heldBytes())*100 >= float64(limit)*float64(percent)
}

// TransactionsAreFull reports whether open transactions may take no more messages. They get a quarter of memoryUsage
// even when queues have filled it, or else a consumer that forwards in transactions could not drain those queues.
func (m *Meters) TransactionsAreFull() bool {
	return m.heldAbove(100) && m.Uncommitted.Used() > m.Memory.Limit()/4
}

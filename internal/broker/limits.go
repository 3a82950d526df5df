package broker

import (
	"fmt"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// spoolAboveBytes is how much of one destination's backlog stays in memory even if no limit is near.
// Reading the rest from disk costs less than having the garbage collector go through it.
const spoolAboveBytes = 64 << 20

// transactionReserve is the part of memoryUsage, one in so many, that open transactions get even when queues have
// filled it. Without it, a consumer that forwards in transactions could not drain those queues.
const transactionReserve = 4

// limit is the error of a send that has to wait.
type limit struct {
	// setting is the name of the limit in activemq.xml.
	setting     string
	destination destination.Name
	target      *target // may be nil
	policy      *Policy
	bytes       int64
	used        func() int64
	// meter, unless it is nil, tells at once when there is room.
	meter *usage.Meter
}

func (l *limit) Error() string {
	return fmt.Sprintf("%s has reached its limit of %d bytes, so %s takes no more messages until some are consumed",
		l.setting, l.bytes, l.destination)
}

func (*limit) Unwrap() error { return ErrLimit }

// place chooses a message's home in a backlog, and the meter to charge if it has to stay in memory. d may be nil.
func (ch *change) place(d *target, bl *backlog, m *message.Message) (home queue.Tier, meter *usage.Meter, err error) {
	b, policy := ch.broker, bl.policy.Load()
	if meter = b.memory; d != nil {
		meter, policy = d.memory, d.policy
	}
	var reached limit
	switch inMemory := bl.staysInMemory(policy); {
	case m.Persistent && bl.durable:
		home, reached = queue.InStore, bl.storeLimit(policy)
		if !inMemory {
			meter = nil
		}
	case !inMemory && (b.shortOfMemory(meter, policy) || b.crowdsMemory(m)) && b.openSpool():
		home, meter = queue.InSpool, nil
		if bytes := b.rules.Load().Limits.TempBytes; bytes > 0 && b.spool.usage() >= bytes {
			reached = limit{setting: "tempUsage", bytes: bytes, used: b.spool.usage}
		}
	}
	if meter != nil && b.memory.Full() {
		reached = limit{setting: "memoryUsage", bytes: b.memory.Limit(), used: b.memory.Used, meter: b.memory}
	} else if meter != nil && policy.FlowControl && meter.Full() {
		reached = limit{setting: "memoryLimit", bytes: meter.Limit(), used: meter.Used, meter: meter}
	} else if meter != nil && ch.sender != nil && b.heldAbove(100) {
		// A commit has no sender. It does not wait for open transactions, as it is one of them.
		reached = limit{setting: "memoryUsage", bytes: b.memory.Limit(), used: b.heldBytes}
	}
	return home, meter, ch.refusal(reached, d, m, policy)
}

// refusal returns the error for a limit, or nil if that is zero or may be passed.
func (ch *change) refusal(reached limit, d *target, m *message.Message, policy *Policy) error {
	if reached.setting == "" || ch.force {
		return nil
	}
	if reached.setting == storeUsageSetting && ch.stored.Purpose != store.Sending {
		return nil // checkStoreUsage decides, once the whole change is known.
	}
	l := reached
	if l.destination, l.target, l.policy = m.Destination.Clone(), d, policy; d != nil {
		l.destination = d.name
	}
	return &l
}

func (b *Broker) storeLimit(policy *Policy) limit {
	if bytes := policy.storeBytes(b.rules.Load().Limits.StoreBytes); bytes > 0 && b.store.Usage() >= bytes {
		return limit{setting: storeUsageSetting, bytes: bytes, used: b.store.Usage}
	}
	return limit{}
}

// storeLimit returns that of the backlog's share of the store if it is reached, and otherwise the broker's.
func (bl *backlog) storeLimit(policy *Policy) limit {
	if share := bl.share(); share != nil {
		if bytes := policy.storeBytes(share.LimitBytes); bytes > 0 && share.Usage() >= bytes {
			return limit{setting: storeUsageSetting, bytes: bytes, used: share.Usage}
		}
	}
	return bl.broker.storeLimit(policy)
}

func (p *Policy) storeBytes(limitBytes int64) int64 {
	return int64(float64(limitBytes) * float64(p.StorePercent) / 100)
}

// crowdsMemory reports whether a message would by itself take more than a quarter of memoryUsage.
func (b *Broker) crowdsMemory(m *message.Message) bool {
	return len(m.Wire) > usage.LargeBytes && b.memory.Limit() > 0 && m.Size() > b.memory.Limit()/4
}

func (b *Broker) shortOfMemory(meter *usage.Meter, policy *Policy) bool {
	return meter.Above(policy.SpoolPercent) || b.heldAbove(policy.SpoolPercent) || meter != b.memory && meter.Used() > spoolAboveBytes
}

// heldBytes is what backlogs and open transactions hold of memoryUsage together.
func (b *Broker) heldBytes() int64 { return b.memory.Used() + b.uncommitted.Used() }

// heldAbove reports whether heldBytes has reached that percentage of memoryUsage.
func (b *Broker) heldAbove(percent int) bool {
	limit := b.memory.Limit()
	return limit > 0 && float64(b.heldBytes())*100 >= float64(limit)*float64(percent)
}

// transactionsAreFull reports whether open transactions may take no more messages.
func (b *Broker) transactionsAreFull() bool {
	return b.heldAbove(100) && b.uncommitted.Used() > b.memory.Limit()/transactionReserve
}

func (b *Broker) whenFull(policy *Policy) WhenFull {
	when := b.rules.Load().Limits.WhenFull
	if policy.FailWhenFull != nil {
		when.Fail = *policy.FailWhenFull
	}
	if policy.FailAfter != nil {
		when.FailAfter = *policy.FailAfter
	}
	return when
}

package quota

import (
	"cmp"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/task"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// spoolAboveBytes is how much of one destination's backlog stays in memory even if no limit is near.
// Reading the rest from disk costs less than having the garbage collector go through it.
const spoolAboveBytes = 64 * mebibyte

// Quota decides where a message is kept, and whether there is room for it.
type Quota struct {
	*Meters
	// Unattributed is the account of what has no destination yet, such as a scheduled job.
	Unattributed Account

	log         *commit.Log
	tasks       *task.Group
	shareOf     func(store.BacklogID) *store.Share
	limits      atomic.Pointer[policy.Limits]
	wholeStore  atomic.Pointer[store.Share]
	storeQuotas atomic.Pointer[storeQuotas]
}

// New returns the quota of a log. shareOf, unless it is nil, returns the part of the store that limits a backlog, or nil.
func New(meters *Meters, log *commit.Log, tasks *task.Group, shareOf func(store.BacklogID) *store.Share) *Quota {
	if shareOf == nil {
		shareOf = func(store.BacklogID) *store.Share { return nil }
	}
	return &Quota{Meters: meters, Unattributed: Account{Memory: meters.Memory}, log: log, tasks: tasks, shareOf: shareOf}
}

// SetLimits is called before any other method, and at each reload.
func (q *Quota) SetLimits(rules *policy.Rules) {
	q.setStoreQuotas(rules)
	limits := rules.Limits
	q.limits.Store(&limits)
	q.wholeStore.Store(&store.Share{Usage: q.log.StoreUsage, LimitBytes: limits.StoreBytes})
	q.setLimits(limits)
}

// Limits returns the limits in force.
func (q *Quota) Limits() *policy.Limits { return q.limits.Load() }

// Need describes a message that is about to enter a backlog.
type Need struct {
	Message *message.Message
	Backlog store.BacklogID
	Policy  *policy.Policy
	Account *Account
	// Stored is set for a persistent message in a durable backlog, and InMemory if the backlog keeps all of its in memory.
	Stored, InMemory bool
	// FromClient is set for a send outside a transaction. A commit does not wait for open transactions, as it is one.
	FromClient bool
}

// Place chooses the tier of a message, and the meter to charge if it has to stay in memory. reached is nil if there is room.
func (q *Quota) Place(need Need) (tier queue.Tier, meter *usage.Meter, reached *Reached) {
	meter = need.Account.Memory
	if need.Stored {
		if reached = storeLimit(q.shareOf(need.Backlog), need.Policy); reached == nil {
			reached = q.StoreLimit(need.Policy)
		}
		if !need.InMemory {
			return queue.InStore, nil, reached
		}
		return queue.InStore, meter, cmp.Or(q.memoryLimit(need), reached)
	}
	// The limits are read first. Otherwise memory that fills meanwhile would block a message that the spool can take.
	reached = q.memoryLimit(need)
	if !need.InMemory && (q.isShortOfMemory(meter, need.Policy) || q.isHuge(need.Message)) && q.log.OpenSpool() {
		return queue.InSpool, nil, q.SpoolLimit()
	}
	return queue.InMemory, meter, reached
}

// memoryLimit returns the limit on memory that a message has reached, or nil.
func (q *Quota) memoryLimit(need Need) *Reached {
	switch meter := need.Account.Memory; {
	case q.Memory.Full():
		return meterLimit("memoryUsage", q.Memory)
	case need.Policy.FlowControl && meter.Full():
		return meterLimit("memoryLimit", meter)
	case need.FromClient && q.heldAbove(100):
		return &Reached{Bound: Bound{Setting: "memoryUsage", Bytes: q.Memory.Limit()}, Used: q.heldBytes}
	}
	return nil
}

// HasAmpleMemory reports whether Place would put any small non-persistent message of a client in memory, at no limit.
func (q *Quota) HasAmpleMemory(meter *usage.Meter, p *policy.Policy) bool {
	return !q.isShortOfMemory(meter, p) && !meter.Full() && !q.Memory.Full() && !q.heldAbove(100)
}

func (q *Quota) isShortOfMemory(meter *usage.Meter, p *policy.Policy) bool {
	return meter.Above(p.SpoolPercent) || q.heldAbove(p.SpoolPercent) || meter != q.Memory && meter.Used() > spoolAboveBytes
}

// isHuge reports whether a message would by itself take more than a quarter of memoryUsage.
func (q *Quota) isHuge(m *message.Message) bool {
	return len(m.Wire) > usage.LargeBytes && q.Memory.Limit() > 0 && m.Size() > q.Memory.Limit()/4
}

func meterLimit(setting string, meter *usage.Meter) *Reached {
	return &Reached{Bound: Bound{Setting: setting, Bytes: meter.Limit(), Meter: meter}, Used: meter.Used}
}

// StoreLimit returns storeUsage if it is reached for a destination with the policy, and otherwise nil.
func (q *Quota) StoreLimit(p *policy.Policy) *Reached { return storeLimit(q.wholeStore.Load(), p) }

// storeLimit takes a nil share for one without a limit.
func storeLimit(share *store.Share, p *policy.Policy) *Reached {
	if share == nil {
		return nil
	}
	bytes := p.StoreBytes(share.LimitBytes)
	if bytes <= 0 || share.Usage() < bytes {
		return nil
	}
	return &Reached{Bound: Bound{Setting: storeUsage, Bytes: bytes, Of: share}, Used: share.Usage}
}

// SpoolLimit returns tempUsage if it is reached, and otherwise nil.
func (q *Quota) SpoolLimit() *Reached {
	if bytes := q.Limits().TempBytes; bytes > 0 && q.log.SpoolUsage() >= bytes {
		return &Reached{Bound: Bound{Setting: "tempUsage", Bytes: bytes}, Used: q.log.SpoolUsage}
	}
	return nil
}

// overdraftPercent is how far copies may take the store, in percent of storeUsage.
var overdraftPercent = map[store.Purpose]int64{store.DeadLettering: 125, store.Moving: 150}

// CheckMove applies storeUsage to a batch that takes messages out of a backlog and stores them elsewhere.
//
// One that frees about as much as it writes passes however full the store is. Others are bounded: a message that fifty
// subscriptions share is stored once, but each of its dead letters is a copy.
func (q *Quota) CheckMove(batch *commit.Batch, from store.BacklogID, freedBytes int64) error {
	var written int64
	for _, m := range batch.Messages {
		written += int64(len(m.Message.Wire))
	}
	paysForItself := written <= freedBytes+freedBytes/4
	for _, m := range batch.Messages {
		for _, put := range m.Puts {
			share := q.shareOf(put.Backlog.ID)
			if put.Entry.Tier != queue.InStore || paysForItself && (share == nil || share == q.shareOf(from)) {
				continue
			}
			for _, part := range []*store.Share{share, q.wholeStore.Load()} {
				if part != nil && part.LimitBytes > 0 && (part.Usage()+q.Unwritten.Used())*100/part.LimitBytes >= overdraftPercent[batch.Purpose] {
					reached := Reached{Bound: Bound{Setting: storeUsage, Bytes: part.LimitBytes, Of: part}, Used: part.Usage}
					return &Limit{Reached: reached, Destination: m.Message.Destination}
				}
			}
		}
	}
	return nil
}

// Await finishes the turn and blocks, if a meter is full. It returns early if abandon, which may be nil, is closed.
func (q *Quota) Await(t *queue.Turn, meter *usage.Meter, abandon <-chan struct{}) {
	if !meter.Full() {
		return
	}
	t.Finish()
	select {
	case <-meter.Room():
	case <-abandon:
	case <-q.tasks.Stopping():
	}
}

// AwaitDisk blocks while too much is waiting to be written.
func (q *Quota) AwaitDisk(t *queue.Turn, abandon <-chan struct{}) { q.Await(t, q.Unwritten, abandon) }

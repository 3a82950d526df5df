package broker

import (
	"cmp"
	"errors"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Batch is a commit.Batch while it is being built, with the routing and the limits that apply to its messages.
// It is valid only during the Build that is given it.
type Batch struct {
	*commit.Batch
	Turn *queue.Turn
	// Sender is nil unless a client sends outside a transaction. Destinations are made with its rights.
	Sender  *Connection
	AtLimit AtLimit
	// SentEarlier is set for messages whose send has succeeded already: those of a transaction, and scheduled ones.
	// A temporary destination that has gone since then loses its copy, and the other destinations get theirs.
	SentEarlier bool
	// Handling tells observers why the messages arrive or leave. It is zero for a send by Sender.
	Handling info.Handling

	broker *Broker
	// registry is nil unless it is locked for the whole of the building.
	registry *Registry
	routing
}

// AtLimit is what becomes of a message that reaches a limit.
type AtLimit uint8

// The choices.
const (
	// Refuse fails the building with a *quota.Limit.
	Refuse AtLimit = iota
	// Exceed takes the message anyway. Only a move into another storeQuota can still fail.
	Exceed
	// Skip leaves it out of the backlog that is full, and counts that.
	Skip
)

// Build fills a batch. It is called again, with a new batch, if a destination changes before the commit.
// So all else that it does must be safe to repeat. It reaches the registry only through Batch.View.
type Build func(*Batch) error

var errOutdated = errors.New("a destination has changed")

// Commit builds a batch and commits it, in a pipeline unless that is nil. If the building fails, Commit returns the
// error and does not call done. The caller holds no lock.
func (b *Broker) Commit(t *queue.Turn, p *commit.Pipeline, done commit.Done, build Build) error {
	const attemptsWithoutLock = 3
	for range attemptsWithoutLock {
		if err := b.tryCommit(t, nil, p, done, build); !errors.Is(err, errOutdated) {
			return err
		}
	}
	r := b.Lock()
	defer r.Unlock()
	return r.Commit(t, p, done, build)
}

// Commit is Broker.Commit for a caller that holds the lock. A lock for reading will do if build routes nothing.
func (r *Registry) Commit(t *queue.Turn, p *commit.Pipeline, done commit.Done, build Build) error {
	for {
		// Only the destinations that build itself has made can outdate what it has read.
		if err := r.broker.tryCommit(t, r, p, done, build); !errors.Is(err, errOutdated) {
			return err
		}
	}
}

// Submit is Commit, but gives done the error of the building too.
func (b *Broker) Submit(t *queue.Turn, p *commit.Pipeline, done commit.Done, build Build) {
	if err := b.Commit(t, p, done, build); err != nil {
		done(t, err)
	}
}

// Submit is Broker.Submit for a caller that holds the lock.
func (r *Registry) Submit(t *queue.Turn, p *commit.Pipeline, done commit.Done, build Build) {
	if err := r.Commit(t, p, done, build); err != nil {
		done(t, err)
	}
}

// CommitAndWait is Commit for an operator. It blocks until the batch is confirmed.
func (b *Broker) CommitAndWait(build Build) error {
	return b.Wait(func(t *queue.Turn, done commit.Done) { b.Submit(t, nil, done, build) })
}

// Sync blocks until all that was committed so far is durable.
func (b *Broker) Sync() error {
	return b.CommitAndWait(func(batch *Batch) error {
		batch.Sync = true
		return nil
	})
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

func (b *Broker) tryCommit(t *queue.Turn, locked *Registry, p *commit.Pipeline, done commit.Done, build Build) error {
	batch := b.newBatch(t, locked)
	err := batch.run(build)
	built, order := batch.Batch, batch.order
	batch.recycle()
	switch {
	case err != nil:
		built.Discard()
	case !built.CommitInOrder(t, order, p, done):
		err = errOutdated
	}
	return err
}

func (b *Broker) newBatch(t *queue.Turn, locked *Registry) *Batch {
	batch, _ := batches.Get().(*Batch)
	batch.Batch, batch.Turn, batch.broker, batch.registry = b.Log.NewBatch(), t, b, locked
	return batch
}

func (b *Batch) recycle() {
	b.matcher.Clear()
	*b = Batch{routing: routing{matcher: b.matcher}}
	batches.Put(b)
}

// run turns a panic of a format or a selector into the failure of this one batch.
func (b *Batch) run(build Build) (err error) {
	defer panics.Recover("route a message", &err)
	return build(b)
}

// Try runs build on a batch that is then thrown away, to learn whether it would fail.
func (b *Batch) Try(build Build) error {
	trial := b.broker.newBatch(b.Turn, b.registry)
	defer trial.recycle()
	defer trial.Discard()
	return build(trial)
}

// View calls look with the registry locked.
func (b *Batch) View(look func(*Registry)) {
	r := b.registry
	if r == nil {
		r = b.broker.Lock()
		defer r.Unlock()
	}
	look(r)
}

// RequireOpen reports whether a connection is open, and sees to it that it still is when the batch commits.
func (b *Batch) RequireOpen(c *Connection) bool {
	b.Require(&c.open)
	return c.open.IsCurrent()
}

// CountDiscard counts a dropped message, if the batch succeeds.
func (b *Batch) CountDiscard(reason discard.Reason) {
	discards := &b.broker.Discards
	b.Then(func(*queue.Turn) { discards.Add(reason, 1) })
}

// Put adds a message to one backlog, with no routing. d is the destination whose limits apply, and may be nil.
func (b *Batch) Put(m *message.Message, d *Destination, bl *Backlog) error {
	index := b.Add(m, store.Origin{})
	err := b.put(index, d, bl, nil)
	// Without an action, it is a topic's past message for a new subscriber.
	if err == nil && d != nil && b.Handling.Action != "" && d.Policy().History.Period > 0 {
		b.broker.Features.History.Keep(b, index, d.Name, d.Policy(), b.Handling.Action)
	}
	return err
}

// PutInQueue is Put for the queue with a name, which is made if need be.
func (b *Batch) PutInQueue(m *message.Message, name destination.Name) error {
	return b.eachMember(name, func(d *Destination) error {
		if _, err := b.snapshotOf(d); err != nil {
			return err
		}
		return b.Put(m, d, d.Backlog)
	})
}

// sharedEntries lets the subscriptions of a topic share one entry for each tier, so that memory is charged once.
// The second of each pair is for those that keep the message in memory.
type sharedEntries [queue.InSpool + 1][2]*queue.Entry

// put gives the message with an index to a backlog, if the limits allow. d and shared may be nil.
func (b *Batch) put(index int, d *Destination, bl *Backlog, shared *sharedEntries) error {
	m, q := b.Messages[index].Message, b.broker.Quota
	need := quota.Need{
		Message: m, Backlog: bl.ID, Policy: bl.Policy(), Account: &q.Unattributed,
		Stored: m.Persistent && bl.Durable, FromClient: b.Sender != nil,
	}
	if d != nil {
		need.Policy, need.Account = d.Policy(), &d.Account
	}
	need.InMemory = bl.staysInMemory(need.Policy)
	tier, meter, reached := q.Place(need)
	err := b.meet(reached, d, m, need.Policy)
	if err == nil && tier != queue.InMemory {
		err = b.meet(q.QuotaLimit(bl.Quota(), b.Batch, m, b.AtLimit == Exceed), d, m, need.Policy)
	}
	if err != nil {
		if b.AtLimit != Skip {
			return err
		}
		b.CountDiscard(discard.AtLimit)
		return nil
	}
	if tier == queue.InStore && (bl.Subscription != nil || need.Policy.PersistRedelivered) {
		b.Concurrent = false
	}
	if shared == nil {
		shared = new(sharedEntries)
	}
	entry := &shared[tier][0]
	if meter != nil {
		entry = &shared[tier][1]
	}
	if *entry == nil {
		*entry = &queue.Entry{Message: m, Tier: tier, Meter: meter}
	}
	b.AddPut(index, commit.Put{Backlog: bl.Backlog, Entry: *entry, Rank: bl.Policy().Rank(m)})
	return nil
}

// meet returns the error for a limit, or nil if that is nil or may be passed. d may be nil.
func (b *Batch) meet(reached *quota.Reached, d *Destination, m *message.Message, p *policy.Policy) error {
	// For any purpose but sending, CheckMove decides once the whole batch is known.
	if reached == nil || b.AtLimit == Exceed && reached.Setting != quota.StoreQuotaSetting || reached.IsForStore() && b.Purpose != store.Sending {
		return nil
	}
	if d != nil {
		return &quota.Limit{Reached: *reached, Destination: d.Name, Policy: d.Policy(), Account: &d.Account}
	}
	return &quota.Limit{Reached: *reached, Destination: m.Destination.Clone(), Policy: p, Account: &b.broker.Quota.Unattributed}
}

// Meet applies AtLimit to a limit that a feature has checked for a message that it keeps itself. It returns nil if the
// limit is nil. d is nil if the message is in no destination yet.
func (b *Batch) Meet(reached *quota.Reached, d *Destination, m *message.Message) error {
	return b.meet(reached, d, m, b.broker.Rules().Policy(m.Destination))
}

// MeetQuotas is Meet for the storeQuota of each destination that such a message names.
func (b *Batch) MeetQuotas(d *Destination, m *message.Message) (err error) {
	for _, meter := range b.broker.Quota.StoreQuotasOf(m.Destination) {
		err = cmp.Or(err, b.Meet(b.broker.Quota.QuotaLimit(meter, b.Batch, m, b.AtLimit == Exceed), d, m))
	}
	return err
}

// CheckMove is quota.Quota.CheckMove. It is called last.
func (b *Batch) CheckMove(from *Backlog, freedBytes int64) error {
	return b.broker.Quota.CheckMove(b.Batch, from.ID, freedBytes)
}

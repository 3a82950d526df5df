package broker

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Backlog is the messages of a queue or of a topic subscription. It is the queue.Host that ties them to the stores.
type Backlog struct {
	*commit.Backlog
	// Name is that of the queue, or the first of the subscription's topics.
	Name destination.Name
	// Subscription is nil for a queue.
	Subscription *Subscription
	// Definition, and Consumed within it, are changed only through Redefine.
	Definition catalog.Definition
	Consumed   *catalog.Consumed
	// Pipeline orders the batches that define the backlog, or take dead letters out of it.
	Pipeline commit.Pipeline

	broker *Broker
	policy atomic.Pointer[policy.Policy]
	charge usage.Charge // guarded by the registry
}

// addBacklog makes the backlog of a queue, or of s if that is not nil. stored has no keys if it is new.
func (r *Registry) addBacklog(name destination.Name, s *Subscription, stored commit.Stored, counts queue.Counts, options queue.Options) *Backlog {
	b := r.broker
	bl := &Backlog{
		Backlog: stored.Backlog, Name: name, Subscription: s, broker: b,
		Definition: stored.Definition, Consumed: catalog.ConsumedPart(stored.Definition),
	}
	bl.setPolicy(b.Rules().Policy(name))
	options.ID, options.Host, options.Tally, options.Loader = bl.ID, bl, bl.Backlog, b.loader
	if bl.Durable {
		options.CountKeeper = bl
	}
	options.AllowsLag = s != nil && !bl.Durable
	if s != nil && !s.exact {
		options.TotalsOf = b.totalsOf
	}
	if !options.AtMostOnce { // Such a queue repeats nothing, and what it does not dispatch is lost.
		options.Stopping = &b.dispatchStopped
	}
	bl.Queue = queue.New(options, queue.Policy{})
	if stored.Keys != nil {
		bl.Queue.Restore(stored.Keys, counts, bl.Consumed.MayExpire)
	}
	r.backlogs[bl.ID] = bl
	bl.charge.Set(b.Quota.Objects, quota.BacklogBytes+s.bytes())
	return bl
}

func (b *Broker) totalsOf(topic destination.Name) *queue.Counters {
	if d := b.Lookup(topic); d != nil && d.Backlog == nil {
		return &d.totals
	}
	return nil
}

// dropBacklog deletes a backlog with its messages.
func (r *Registry) dropBacklog(t *queue.Turn, bl *Backlog) {
	b := r.broker
	delete(r.backlogs, bl.ID)
	bl.charge.Set(b.Quota.Objects, 0)
	if bl.Durable || bl.Subscription == nil {
		b.Discards.Add(discard.WithDestination, bl.Queue.Counters.Size.Load())
	}
	bl.Queue.Close()
	batch := b.Log.NewBatch()
	batch.Drop(bl.Backlog)
	batch.Commit(t, &bl.Pipeline, b.LogFailure("delete a queue or subscription"))
}

// Redefine stores the definition, after edit has changed it. edit may be nil.
func (bl *Backlog) Redefine(t *queue.Turn, edit func()) {
	bl.redefine(t, edit, bl.broker.LogFailure("store the definition of a queue or subscription"))
}

func (bl *Backlog) redefine(t *queue.Turn, edit func(), done commit.Done) {
	batch := bl.broker.Log.NewBatch()
	batch.Define(bl.Backlog, edit)
	batch.Commit(t, &bl.Pipeline, done)
}

// IsOlderThan implements binding.Backlog.
func (bl *Backlog) IsOlderThan(other *Backlog) bool { return bl.ID < other.ID }

// Policy returns the policy of Name.
func (bl *Backlog) Policy() *policy.Policy { return bl.policy.Load() }

func (bl *Backlog) setPolicy(p *policy.Policy) {
	bl.policy.Store(p)
	bl.SetQuota(bl.broker.Quota.StoreQuotaOf(p))
}

// staysInMemory reports whether all of the backlog's messages have to be in memory.
func (bl *Backlog) staysInMemory(p *policy.Policy) bool {
	switch {
	case bl.Subscription == nil:
		return p.InMemory.Queue
	case bl.Durable:
		return p.InMemory.Durable
	default:
		return p.InMemory.Subscriber || bl.Subscription.comparesMessages
	}
}

// Where returns the destination that one of the backlog's messages is in, given the one that it is dispatched from.
func (bl *Backlog) Where(dispatchedFrom destination.Name) destination.Name {
	if bl.Subscription == nil {
		return bl.Name
	}
	return dispatchedFrom
}

// Origin describes the backlog as the place that a message in a destination leaves.
func (bl *Backlog) Origin(where destination.Name) message.Origin {
	if s := bl.Subscription; s != nil && s.Key.IsDurable() {
		return message.Origin{Destination: where, ClientID: s.Key.ClientID, Subscription: s.Key.Name}
	}
	return message.Origin{Destination: where}
}

// FreedBy returns the bytes that the store is sure to free when a message, which may be nil, leaves the backlog.
// One that was sent to another destination, such as a topic, may be in other backlogs too.
func (bl *Backlog) FreedBy(d *queue.Delivery, m *message.Message) int64 {
	if m == nil || !d.Stored() || bl.Subscription != nil || m.Destination != bl.Name {
		return 0
	}
	return int64(len(m.Wire))
}

// ConsumerID is the id under which bridges are told that the backlog wants messages even without a consumer.
func (bl *Backlog) ConsumerID() message.ClientID {
	return message.ClientID{Connection: bl.broker.ownID.Connection, Value: int64(bl.ID)}
}

// Read implements queue.Host.
func (bl *Backlog) Read(tier queue.Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	return bl.broker.Log.Read(tier, keys, visit)
}

// Handle implements queue.Host.
func (bl *Backlog) Handle(t *queue.Turn, event queue.Event) {
	b := bl.broker
	switch event.Kind {
	case queue.Expired:
		b.Features.DeadLetters.Handle(t, event.Delivery, Cause{Reason: discard.Expired})
	case queue.Evicted:
		bl.evict(t, event.Delivery)
	case queue.Dispatched:
		d := event.Dispatch
		b.Emit(t, Event{
			Kind: Dispatched, Where: bl.Where(d.Destination), Message: d.Message, Consumer: ConsumerOf(event.Consumer),
			Backlog: bl, Sequence: d.Sequence, Redeliveries: d.Redeliveries,
		})
	case queue.Returned:
		b.Report(t, Returned, event.Delivery, nil)
	case queue.Slow:
		if b.IsObserved(SlowConsumer, nil) {
			b.Emit(t, Event{Kind: SlowConsumer, Where: bl.Name, Policy: bl.Policy(), Consumer: ConsumerOf(event.Consumer)})
		}
	case queue.Uncounted:
		bl.storeAwaitedCounts(t)
	case queue.Unreadable:
		b.Logger.Error("cannot read a message", "destination", bl.Name, "error", event.Err)
	}
}

func (bl *Backlog) evict(t *queue.Turn, d *queue.Delivery) {
	bl.Queue.Counters.Evicted.Add(1)
	cause := Cause{discard.Evicted, "java.lang.Throwable: Subscription discard. ID:" + bl.Subscription.FirstConsumer}
	handle := func(t *queue.Turn) { bl.broker.Features.DeadLetters.Handle(t, d, cause) }
	if d.Resident() {
		handle(t)
	} else {
		bl.broker.loader.Go(func() { queue.InTurn(handle) }) // The sender must not wait for the disk.
	}
}

// Discard drops a claimed message, and counts that.
func (b *Broker) Discard(t *queue.Turn, d *queue.Delivery, reason discard.Reason) {
	b.Discards.Add(reason, 1)
	if reason == discard.Expired {
		d.CountExpiry()
	}
	b.Report(t, TakenOut, d, reason.Handling())
	d.Discard(t)
}

// BacklogOf returns the backlog that a delivery is from.
func BacklogOf(d *queue.Delivery) *Backlog {
	bl, _ := d.Host().(*Backlog)
	return bl
}

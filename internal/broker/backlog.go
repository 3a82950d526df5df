package broker

import (
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// backlog ties a delivery queue to the stores. The scheduler's and a prepared transaction's have no queue.
type backlog struct {
	broker *Broker
	id     store.BacklogID
	queue  *queue.Queue
	// name is set for a queue, and subscriber for a topic subscription.
	name       destination.Name
	subscriber *subscriber
	policy     atomic.Pointer[Policy]
	// durable is set if the store keeps its persistent messages.
	durable bool
	// expected counts the messages that have been committed to it, but have not arrived yet.
	expected atomic.Int64
	// sweptAt belongs to the housekeeping.
	sweptAt int64
	// holders, which the registry guards, are the backlogs of the sessions that hold this one.
	holders []store.BacklogID
	// charge is guarded by the registry too.
	charge usage.Charge

	// The rest is guarded by the sequencer.
	definition       definition
	inSpool, dropped bool
}

// storedBacklog is a backlog as the store held it at start-up.
type storedBacklog struct {
	id         store.BacklogID
	definition definition
	keys       *store.Keys
	counts     queue.Counts
}

func (b *Broker) newBacklog(options queue.Options, durable bool, described definition, stored *storedBacklog) *backlog {
	bl := &backlog{broker: b, durable: durable, definition: described}
	if stored != nil {
		bl.id, bl.definition = stored.id, stored.definition
		options.Stored, options.MayExpire = stored.keys, stored.definition.MayExpire
		options.Counts = stored.counts
	} else {
		bl.id = b.nextBacklogID()
	}
	options.Host, options.Loader = bl, b.loader
	if durable {
		options.CountKeeper = bl
	}
	if !options.AtMostOnce { // A forgetful queue repeats nothing, and what it does not dispatch is lost.
		options.Stopping = &b.dispatchStopped
	}
	bl.queue = queue.New(options, queue.Policy{})
	b.backlogs[bl.id] = bl
	bl.charge.Set(b.accounts.objects, backlogBytes)
	return bl
}

func (b *Broker) nextBacklogID() store.BacklogID { return store.BacklogID(b.lastBacklog.Add(1)) }

// define stores a backlog's definition, after an edit unless that is nil.
func (b *Broker) define(t *queue.Turn, bl *backlog, edit func(*definition)) {
	ch := b.newChange(t, &b.own)
	ch.defines, ch.edit = bl, edit
	ch.commit(b.logFailure("store the definition of a queue or subscription"))
}

// drop deletes a backlog with its messages.
func (b *Broker) drop(t *queue.Turn, bl *backlog) {
	delete(b.backlogs, bl.id)
	bl.charge.Set(b.accounts.objects, 0)
	if bl.durable || bl.subscriber == nil {
		b.discards[discardWithDestination].Add(bl.queue.Counters.Size.Load())
	}
	bl.queue.Close()
	ch := b.newChange(t, &b.own)
	ch.drops = bl
	ch.commit(b.logFailure("delete a queue or subscription"))
}

func (b *Broker) logFailure(action string) Done {
	return func(_ *queue.Turn, err error) {
		if err != nil {
			b.log.Error("cannot "+action, "error", err)
		}
	}
}

// isEmpty reports whether the backlog has no message, not even one in flight or on its way to the disk.
func (bl *backlog) isEmpty() bool {
	return bl.expected.Load() == 0 && bl.queue.Counters.Size.Load() == 0
}

// staysInMemory reports whether all of the backlog's messages have to be in memory.
func (bl *backlog) staysInMemory(policy *Policy) bool {
	switch {
	case bl.subscriber == nil:
		return policy.InMemory.Queue
	case bl.durable:
		return policy.InMemory.Durable
	default:
		return policy.InMemory.Subscriber || bl.subscriber.comparesMessages
	}
}

// rank is the place in the backlog that a message's priority earns it. Without priorities it is that of the default
// one, so that a change of the policy does not let new messages pass the backlog.
func (bl *backlog) rank(m *message.Message) uint8 {
	if bl.policy.Load().Prioritized {
		return message.MaxPriority - m.Priority
	}
	return message.MaxPriority - message.DefaultPriority
}

// whereIs returns the destination that a dispatched message was in.
func (bl *backlog) whereIs(dispatch queue.Dispatch) destination.Name {
	if bl.subscriber == nil {
		return bl.name
	}
	return dispatch.Destination
}

func (bl *backlog) storeOf(home queue.Tier) store.Store {
	if home == queue.InSpool {
		return bl.broker.spool.get()
	}
	return bl.broker.store
}

// Read implements queue.Host.
func (bl *backlog) Read(home queue.Tier, keys []store.Key, visit func(store.Key, *message.Message) bool) error {
	return bl.broker.read(bl.storeOf(home), keys, visit)
}

// Remove implements queue.Host.
func (bl *backlog) Remove(home queue.Tier, key store.Key) {
	bl.storeOf(home).Remove(store.Ref{Backlog: bl.id, Key: key})
}

// Handle implements queue.Host.
func (bl *backlog) Handle(t *queue.Turn, event queue.Event) {
	b := bl.broker
	switch event.Kind {
	case queue.Expired:
		b.bury(t, event.Delivery, death{reason: discardExpired})
	case queue.Evicted:
		if event.Delivery.Resident() {
			b.evict(t, event.Delivery)
		} else {
			b.loader.Go(func() { queue.InTurn(func(t *queue.Turn) { b.evict(t, event.Delivery) }) })
		}
	case queue.Dispatched:
		b.adviseDispatched(t, bl.whereIs(*event.Dispatch), *event.Dispatch, consumerOf(event.Consumer))
	case queue.Uncounted:
		bl.storeAwaitedCounts(t)
	case queue.Slow:
		b.adviseSlow(t, consumerOf(event.Consumer), bl)
	case queue.Unreadable:
		b.log.Error("cannot read a message", "destination", bl.describe(), "error", event.Err)
	}
}

func (bl *backlog) describe() destination.Name {
	if bl.subscriber != nil {
		return bl.subscriber.members[0]
	}
	return bl.name
}

func backlogOf(d *queue.Delivery) *backlog {
	bl, _ := d.Host().(*backlog)
	return bl
}

func consumerOf(c *queue.Consumer) *Consumer {
	consumer, _ := c.Owner().(*Consumer)
	return consumer
}

package broker

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/usage"
)

// These estimate what the broker and a protocol keep for each object, beside the text that the client has chosen.
const (
	targetBytes, backlogBytes, consumerBytes      = 768, 1280, 1280
	producerBytes, transactionBytes, sessionBytes = 512, 640, 1024
	subscriberBytes                               = 2048
	// bindingBytes is for a subscriber at one of its topics, and elementBytes for one element of a name in a tree.
	bindingBytes, elementBytes = 192, 320
	// browsedBytes is for each message in memory that a browser's snapshot lists.
	browsedBytes = 64
)

// A connection may always open so many objects of up to that size, so that others cannot keep it from draining a queue.
const assuredObjects, assuredObjectBytes = 16, 8 << 10

// accounts have the memory that clients make the broker hold, other than for the messages in its backlogs.
type accounts struct {
	transit usage.Transit
	// overflow is the part of transit.Accepted that parked sends hold beyond their own limit.
	overflow *usage.Meter
	queues   queue.Accounts
	// objects has destinations, subscriptions, consumers, producers, transactions, sessions and message groups.
	// topics and queues.Groups are the parts of it that can be freed without asking a client.
	objects, topics *usage.Meter
	// collectTopicsAt, which the registry guards, is the use of topics at which the unused ones are next looked for.
	collectTopicsAt int64
}

func newAccounts() *accounts {
	a := &accounts{objects: usage.NewMeter(0, nil)}
	a.overflow = usage.NewMeter(0, &a.transit.Accepted)
	a.topics = usage.NewMeter(0, a.objects)
	a.queues.Objects, a.queues.Groups, a.queues.Leaving = a.objects, usage.NewMeter(0, a.objects), &a.transit.Leaving
	return a
}

func (a *accounts) setLimits(limits Limits) {
	const mebibyte = 1 << 20
	share := func(divisor, least int64) int64 {
		if limits.MemoryBytes == 0 {
			return 0
		}
		return max(limits.MemoryBytes/divisor, least)
	}
	a.transit.Reading.SetLimit(share(8, 4*mebibyte))
	a.transit.Accepted.SetLimit(share(8, 8*mebibyte))
	a.overflow.SetLimit(a.transit.Accepted.Limit() / 2)
	a.transit.Queued.SetLimit(share(16, 4*mebibyte))
	a.transit.Leaving.SetLimit(share(4, 8*mebibyte))
	a.transit.Copies.SetLimit(share(8, 4*mebibyte))
	a.queues.InFlight.SetLimit(share(4, 16*mebibyte))
	a.objects.SetLimit(share(1, 32*mebibyte))
	a.queues.Groups.SetLimit(a.objects.Limit() / 4)
	a.topics.SetLimit(a.objects.Limit() / 8)
}

// Transit returns the accounts that connections charge for what they read and have yet to write.
func (b *Broker) Transit() *usage.Transit { return &b.accounts.transit }

// roomForObject refuses an object that would outlive its connection, if the account is full.
func (b *Broker) roomForObject(what any) error {
	if objects := b.accounts.objects; objects.Full() {
		return fail(ErrLimit, "cannot make %v: destinations, subscriptions, consumers, producers and transactions hold "+
			"the %d bytes that memoryUsage allows them; remove some, or raise it", what, objects.Limit())
	}
	return nil
}

// roomForOwn is roomForObject for one that ends with the connection, which has so many of that kind already.
func (c *Connection) roomForOwn(what string, count int, bytes int64) error {
	if count < assuredObjects && bytes <= assuredObjectBytes {
		return nil
	}
	return c.broker.roomForObject(what)
}

func nameBytes(name destination.Name) int64 {
	elements := 1 + strings.Count(name.Path, ".") + strings.Count(name.Path, ",")
	return int64(3*len(name.Path) + elements*elementBytes)
}

func (d *target) account(b *Broker) *usage.Meter {
	if d.name.Kind == destination.Topic {
		return b.accounts.topics
	}
	return b.accounts.objects
}

func (d *target) bytes() int64 {
	bytes := targetBytes + nameBytes(d.name)
	for _, s := range d.remembered {
		bytes += s.Size()
	}
	return bytes
}

// bytes leaves out the backlog, and the selector unless the subscription outlives the consumer that has that too.
func (s *subscriber) bytes() int64 {
	if s.key.name == "" {
		return subscriberBytes
	}
	return subscriberBytes + nameBytes(s.names) + s.filter.Selector.Size() + int64(2*len(s.key.clientID)+2*len(s.key.name)+len(s.id))
}

func (c *Consumer) bytes() int64 {
	return consumerBytes + nameBytes(c.info.Destination) + c.filter.Selector.Size() +
		int64(len(c.info.ID.Connection)+len(c.info.Subscription)+len(c.info.Path)+c.browsed*browsedBytes)
}

func bytesOfProducer(p info.Producer) int64 {
	return producerBytes + nameBytes(p.Destination) + int64(len(p.ID.Connection))
}

func bytesOfTransaction(id info.Transaction) int64 {
	return transactionBytes + int64(len(id.Connection)+len(id.Global)+len(id.Branch))
}

func (s *Session) bytes() int64 {
	return sessionBytes + int64(2*len(s.clientID)) + sizeOf(s.terms.Will)
}

// noteNewTopic has the unused topics collected once topics fill their account. That waits for the end of the turn,
// because the caller may be about to use one that it has just looked up. The registry is locked for writing.
func (b *Broker) noteNewTopic(t *queue.Turn) {
	a := b.accounts
	if !a.topics.Full() {
		a.collectTopicsAt = 0
	} else if a.topics.Used() >= a.collectTopicsAt {
		a.collectTopicsAt = a.topics.Used() + a.topics.Limit()/2
		t.Defer(b.collectTopics)
	}
}

// collectTopics removes the topics that hold nothing, and have had no message since it last ran.
// The next send or subscription makes such a topic again.
func (b *Broker) collectTopics(t *queue.Turn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	removed := 0
	for _, d := range b.destinations {
		if d.name.Kind != destination.Topic {
			continue
		}
		// One is added so that a topic differs at its first look, and its maker has time to use it.
		activity := d.totals.Enqueued.Load() + 1
		if d.lastActivity == activity && b.isUnusedTopic(t, d) {
			b.remove(t, d)
			removed++
		}
		d.lastActivity = activity
	}
	b.accounts.collectTopicsAt = b.accounts.topics.Used() + b.accounts.topics.Limit()/2
	b.log.Debug("removed unused topics", "count", removed)
}

// isUnusedTopic does not count a subscriber to a pattern, which is bound to the topic again when that comes back.
func (b *Broker) isUnusedTopic(t *queue.Turn, d *target) bool {
	for s := range d.subscribers {
		if slices.Contains(s.members, d.name) {
			return false
		}
	}
	recovery := d.policy.Recovery
	return !b.rules.Load().startup[d.name] && b.producerCounts[d.name] == 0 && d.last.get() == nil && d.memory.Used() == 0 &&
		(recovery.Implicit || len(d.retained.current(recovery, t.Now())) == 0)
}

package broker

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/usage"
)

// Consumer receives from queues, or from the backlog of its subscription to topics.
type Consumer struct {
	Connection *Connection
	// Members are the names and patterns that it reads.
	Members []destination.Name
	Filter  queue.Filter
	Queue   *queue.Consumer
	// Subscription is nil for a consumer of queues, and Forwarding unless it is a bridge's.
	Subscription *Subscription
	Forwarding   *Forwarding

	// info.ID, Origin and Path change when a bridge's consumer is rerouted. That takes both the registry's lock and
	// infoMu, so reading them takes either.
	info   info.Consumer
	infoMu sync.Mutex
	policy *policy.Policy
	number uint64
	charge usage.Charge
}

// ConsumerOf returns the owner of a queue's consumer.
func ConsumerOf(c *queue.Consumer) *Consumer {
	consumer, _ := c.Owner().(*Consumer)
	return consumer
}

// Subscribe opens a consumer. Dispatch may begin before it returns. A durable subscription is durable once a following
// Sync is done.
func (c *Connection) Subscribe(t *queue.Turn, described info.Consumer, sink queue.Sink) (*Consumer, error) {
	described.Path, described.Origin = "", message.ClientID{}
	consumer, err := c.newConsumer(described)
	if err != nil {
		return nil, err
	}
	return consumer.open(t, sink)
}

func (c *Connection) newConsumer(described info.Consumer) (*Consumer, error) {
	rules := c.broker.Rules()
	described.Destination, described.ClientID = rules.Canonical(described.Destination), c.Info.ClientID
	members, err := described.Destination.Readable()
	if err != nil {
		return nil, err
	}
	consumer := &Consumer{Connection: c, Members: members, info: described, policy: rules.Policy(members[0])}
	if consumer.Filter.Selector, err = selector.Parse(described.Selector); err != nil {
		return nil, err
	}
	if described.NoLocal {
		consumer.Filter.NotFrom = c.Info.ID
	}
	consumer.info.Prefetch = consumer.policy.Prefetch.Grant(described, described.Prefetch)
	return consumer, nil
}

func (c *Consumer) open(t *queue.Turn, sink queue.Sink) (_ *Consumer, err error) {
	b := c.Connection.broker
	r := b.Lock()
	defer r.Unlock()
	if err := c.Connection.allowance.ForConsumer(c.info.Destination, c.Connection.Consumers.Len()); err != nil {
		return nil, err
	}
	bytes := quota.ConsumerBytes + quota.NameBytes(c.info.Destination) + c.Filter.Selector.Size() +
		int64(len(c.info.ID.Connection)+len(c.info.Subscription)+len(c.info.Path))
	if err := cmp.Or(b.Features.Limiter.AdmitConsumer(c), b.Quota.RoomInConnection("consumer", c.Connection.Consumers.Len(), bytes)); err != nil {
		return nil, err
	}
	for _, name := range c.Members {
		if err := r.prepareToRead(t, c, name); err != nil {
			return nil, err
		}
	}
	switch options := c.queueOptions(sink); {
	case c.info.Destination.Kind.IsTopic():
		err = r.openOnTopics(t, c, options)
	case c.info.Browser:
		bytes += r.openBrowser(t, c, options)
	default:
		r.openOnQueues(t, c, options)
	}
	if err != nil {
		return nil, err
	}
	c.charge.Set(b.Quota.Objects, bytes)
	r.openedConsumers++
	c.number = r.openedConsumers
	c.Connection.Consumers.Add(c)
	r.emit(t, Event{Kind: ConsumerOpened, Consumer: c})
	return c, nil
}

func (c *Consumer) queueOptions(sink queue.Sink) queue.ConsumerOptions {
	readsMore := func(name destination.Name) bool {
		return name.Path != destination.AdvisoryPrefix+"TempQueue" && name.Path != destination.AdvisoryPrefix+"TempTopic"
	}
	pacer, _ := sink.(queue.Pacer)
	watched := &c.Connection.broker.watchesDeliveries
	if c.info.Browser {
		watched = nil
	}
	return queue.ConsumerOptions{
		Sink: sink, Pacer: pacer, Owner: c, Prefetch: int(c.info.Prefetch), Priority: c.info.Priority,
		Exclusive: c.info.Exclusive, StrictPrefetch: c.policy.StrictPrefetch, Forwards: c.Forwarding != nil,
		Watched: watched,
		Urgent:  c.info.TracksTemporaries && c.info.Destination.Kind == destination.Topic && !slices.ContainsFunc(c.Members, readsMore),
	}
}

// prepareToRead checks that a consumer may read a name, and makes the destination.
func (r *Registry) prepareToRead(t *queue.Turn, c *Consumer, name destination.Name) error {
	if err := c.Connection.Authorize(security.Read, name); err != nil {
		return err
	}
	if d := r.Destination(name); d != nil {
		if name.Kind.IsTemporary() && d.Owner != c.Connection && !d.Policy().SharedTemporary {
			return failure.New(destination.ErrInvalid, "Cannot use a Temporary destination from another Connection: %s", name)
		}
		return nil
	}
	// A pattern such as Consumer.A.VirtualTopic.> is also the name of a queue, which collects from all of those topics.
	if name.IsAdvisory() || name.IsWildcard() && (c.info.Browser || r.broker.Rules().Router.Feeder(name) == nil) {
		return nil
	}
	d, err := r.Ensure(t, name, c.Connection)
	if err == nil {
		r.broker.Features.Retainer.ReplayToQueue(t, r, c, d)
	}
	return err
}

func (r *Registry) openOnQueues(t *queue.Turn, c *Consumer, options queue.ConsumerOptions) {
	c.Queue = queue.NewConsumer(t, options)
	for _, d := range r.readBy(c.Members) {
		r.attachIfAllowed(t, c, d)
	}
	for _, name := range c.Members {
		if name.IsWildcard() {
			r.wildcardConsumers.Add(name, c)
		}
	}
}

func (r *Registry) attachIfAllowed(t *queue.Turn, c *Consumer, d *Destination) {
	// A virtual topic's queue that is named by a narrower pattern has copies of what the consumer's own queue has.
	if d.Name.IsPattern() && !slices.Contains(c.Members, d.Name) && r.broker.Rules().Router.Feeder(d.Name) != nil {
		return
	}
	if c.Connection.MayRead(d.Name) && (c.Forwarding == nil || c.Forwarding.Permits(d.Name)) {
		r.rememberSelector(t, d, c.Filter.Selector)
		d.Backlog.Queue.Attach(t, c.Queue, c.Filter)
	}
}

// openBrowser returns the memory that its snapshots take.
func (r *Registry) openBrowser(t *queue.Turn, c *Consumer, options queue.ConsumerOptions) (bytes int64) {
	queues := slices.DeleteFunc(r.readBy(c.Members), func(d *Destination) bool { return !c.Connection.MayRead(d.Name) })
	options.Snapshots, options.Exclusive = len(queues), false
	c.Queue = queue.NewConsumer(t, options)
	if len(queues) == 0 {
		options.Sink.Drained(t)
	}
	for _, d := range queues {
		snapshot := d.Backlog.Queue.Snapshot(c.Filter.Selector)
		bytes += int64(snapshot.Status().Cached) * quota.BrowsedBytes
		snapshot.Attach(t, c.Queue, c.Filter)
	}
	return bytes
}

// BacklogFor returns the durable subscription or the queue that a connection's consumer reads, or nil.
func (r *Registry) BacklogFor(c *Connection, described info.Consumer) *Backlog {
	if s := r.named[c.subscriptionKey(described.Subscription, described.Sharing)]; s != nil && s.Key.IsDurable() {
		return s.Backlog
	}
	if d := r.Destination(r.broker.Rules().Canonical(described.Destination)); d != nil && d.Name.Kind == destination.Queue {
		return d.Backlog
	}
	return nil
}

// Info describes the consumer, with the prefetch that its policy gave it. Any goroutine may call it.
func (c *Consumer) Info() info.Consumer {
	c.infoMu.Lock()
	defer c.infoMu.Unlock()
	return c.info
}

// SetPrefetch changes the prefetch, and returns the one that its policy gave it.
func (c *Consumer) SetPrefetch(t *queue.Turn, prefetch int32) int32 {
	prefetch = c.policy.Prefetch.Grant(c.Info(), prefetch)
	c.Queue.SetPrefetch(t, int(prefetch))
	return prefetch
}

// Grant allows deliveries beyond the prefetch, as queue.Consumer.Grant does.
func (c *Consumer) Grant(t *queue.Turn, credit int, wait time.Duration) {
	c.Queue.Grant(t, credit, wait)
}

// Resume goes on with dispatch after the consumer's sink was congested. Any goroutine may call it.
func (c *Consumer) Resume(t *queue.Turn) { c.Queue.Resume(t) }

// Close returns the consumer's unacknowledged messages. Closing twice is harmless.
func (c *Consumer) Close(t *queue.Turn, delivered queue.Delivered) {
	r := c.Connection.broker.Lock()
	defer r.Unlock()
	r.closeConsumer(t, c, delivered)
}

func (r *Registry) closeConsumer(t *queue.Turn, c *Consumer, delivered queue.Delivered) {
	if !c.Connection.Consumers.Has(c) {
		return
	}
	c.Connection.Consumers.Delete(c)
	c.charge.Set(r.broker.Quota.Objects, 0)
	delivered.Below = c.Subscription != nil
	c.Queue.Close(t, delivered)
	if c.Subscription != nil {
		r.leaveSubscription(t, c)
	} else {
		for _, name := range c.Members {
			r.wildcardConsumers.Remove(name, c)
		}
	}
	r.emit(t, Event{Kind: ConsumerClosed, Consumer: c})
}

// Abort closes a consumer against its client's will. Any goroutine may call it.
func (c *Consumer) Abort(t *queue.Turn, reason string) {
	described := c.Info()
	c.Connection.broker.Logger.Warn("closing a consumer", "consumer", described.ID, "destination", described.Destination, "reason", reason)
	c.Close(t, queue.Delivered{All: true})
	c.Connection.Peer.ConsumerClosed(t, described)
}

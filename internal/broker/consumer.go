package broker

import (
	"slices"
	"sync"
	"time"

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
	connection *Connection
	// info.ID, Origin and Path change when a bridge's consumer is rerouted. That takes both the registry's lock and
	// infoMu, so reading them takes either.
	info       info.Consumer
	infoMu     sync.Mutex
	members    []destination.Name
	filter     queue.Filter
	policy     *Policy
	queue      *queue.Consumer
	subscriber *subscriber // nil for queues
	opened     uint64
	slowness   slowness
	charge     usage.Charge
	// browsed counts the messages in memory that a browser's snapshots list.
	browsed int
	way     *Way // nil unless it is a bridge's
}

// Subscribe opens a consumer. Dispatch may begin before it returns. A durable subscription is durable once a following
// Sync is done.
func (c *Connection) Subscribe(t *queue.Turn, described info.Consumer, sink queue.Sink) (*Consumer, error) {
	described.Path, described.Origin = "", message.ClientID{}
	consumer, err := c.newConsumer(described)
	if err != nil {
		return nil, err
	}
	return c.open(t, consumer, sink)
}

func (c *Connection) open(t *queue.Turn, consumer *Consumer, sink queue.Sink) (_ *Consumer, err error) {
	b, described := c.broker, &consumer.info
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(c.consumers) >= maxPerConnection {
		return nil, fail(ErrLimit, "a connection may have at most %d consumers", maxPerConnection)
	}
	if err := c.roomForOwn("a consumer", len(c.consumers), consumer.bytes()); err != nil {
		return nil, err
	}
	for _, name := range consumer.members {
		if err := consumer.prepare(t, name); err != nil {
			return nil, err
		}
	}
	options := queue.ConsumerOptions{
		Sink: sink, Owner: consumer, Prefetch: int(consumer.info.Prefetch), Priority: described.Priority,
		Exclusive: described.Exclusive, StrictPrefetch: consumer.policy.StrictPrefetch,
		Watched: b.rules.Load().watchDispatch && !described.Browser,
		Urgent: described.TracksTemporaries &&
			!slices.ContainsFunc(consumer.members, func(name destination.Name) bool { return !announcesTemporaries(name) }),
	}
	options.Pacer, _ = sink.(queue.Pacer)
	switch {
	case described.Destination.Kind.IsTopic():
		err = consumer.openTopics(t, options)
	case described.Browser:
		consumer.openBrowser(t, options)
	default:
		consumer.openQueues(t, options)
	}
	if err != nil {
		return nil, err
	}
	consumer.charge.Set(b.accounts.objects, consumer.bytes())
	b.opened++
	consumer.opened, c.consumers[consumer] = b.opened, struct{}{}
	b.trace(b.rules.Load().Plugins.Logging.Consumers, "added a consumer", "consumer", consumer.info)
	b.announceConsumer(t, nil, consumer.info.Destination, consumer.info)
	return consumer, nil
}

func (c *Connection) newConsumer(described info.Consumer) (*Consumer, error) {
	r := c.broker.rules.Load()
	described.Destination, described.ClientID = r.canonical(described.Destination), c.info.ClientID
	members, err := readable(described.Destination)
	if err != nil {
		return nil, err
	}
	consumer := &Consumer{connection: c, info: described, members: members, policy: r.policy(members[0])}
	if consumer.filter.Selector, err = selector.Parse(described.Selector); err != nil {
		return nil, err
	}
	if described.NoLocal {
		consumer.filter.NotFrom = c.info.ID
	}
	consumer.info.Prefetch = consumer.policy.Prefetch.grant(described, described.Prefetch)
	return consumer, nil
}

// readable returns the members that a consumer of a name reads: those of the name's own kind, queues or topics.
func readable(names destination.Name) ([]destination.Name, error) {
	members, err := names.Members()
	members = slices.DeleteFunc(members, func(name destination.Name) bool { return name.Kind.IsTopic() != names.Kind.IsTopic() })
	if err == nil && len(members) == 0 {
		err = fail(destination.ErrInvalid, "A consumer of %s has only destinations of the other kind to read", names)
	}
	return members, err
}

// grant returns the prefetch of a consumer that asks for one.
func (p Prefetch) grant(consumer info.Consumer, asked int32) int32 {
	switch {
	case asked == ClientPrefetch.of(consumer):
		return p.of(consumer)
	case asked == ClientPrefetch.AutoDurable && consumer.Subscription != "" && consumer.Destination.Kind.IsTopic():
		return p.AutoDurable
	default:
		return max(asked, 0)
	}
}

func (p Prefetch) of(consumer info.Consumer) int32 {
	switch topic := consumer.Destination.Kind.IsTopic(); {
	case topic && consumer.Subscription != "":
		return p.Durable
	case topic:
		return p.Topic
	case consumer.Browser:
		return p.Browser
	default:
		return p.Queue
	}
}

// prepare checks that the consumer may read a name, and makes the destination.
func (c *Consumer) prepare(t *queue.Turn, name destination.Name) error {
	b := c.connection.broker
	if err := c.connection.authorize(security.Read, name); err != nil {
		return err
	}
	if d := b.destinations[name]; name.Kind.IsTemporary() && d != nil && d.owner != c.connection {
		return fail(destination.ErrInvalid, "Cannot use a Temporary destination from another Connection: %s", name)
	}
	// A pattern such as Consumer.A.VirtualTopic.> is also the name of a queue, which collects from all of those topics.
	if isAdvisory(name) || isPattern(name) && (c.info.Browser || b.rules.Load().router.Feeder(name) == nil) {
		return nil
	}
	fresh := b.destinations[name] == nil
	d, err := b.ensure(t, name, c.connection)
	if err == nil && fresh {
		c.replayToQueue(t, d)
	}
	return err
}

// isPattern reports whether a consumer of the name gets more than one destination. Temporary ones are private, so they
// are never matched.
func isPattern(name destination.Name) bool { return name.IsPattern() && !name.Kind.IsTemporary() }

// targets returns the existing destinations that the names stand for.
func (b *Broker) targets(names []destination.Name) (found []*target) {
	for _, name := range names {
		if isPattern(name) {
			found = append(found, b.tree.Within(name)...)
		} else if d := b.destinations[name]; d != nil {
			found = append(found, d)
		}
	}
	return distinct(found)
}

func (c *Consumer) openQueues(t *queue.Turn, options queue.ConsumerOptions) {
	b := c.connection.broker
	c.queue = queue.NewConsumer(t, options)
	for _, d := range b.targets(c.members) {
		c.attachIfAllowed(t, d)
	}
	for _, name := range c.members {
		if isPattern(name) {
			b.watchers.Add(name, c)
		}
	}
}

func (c *Consumer) attachIfAllowed(t *queue.Turn, d *target) {
	b := c.connection.broker
	// A virtual topic's queue that is named by a narrower pattern has copies of what the consumer's own queue has.
	if d.name.IsPattern() && !slices.Contains(c.members, d.name) && b.rules.Load().router.Feeder(d.name) != nil {
		return
	}
	if !c.connection.mayNotRead(d.name) && (c.way == nil || c.way.Permits(d.name)) {
		b.remember(t, d, c.filter.Selector)
		d.backlog.queue.Attach(t, c.queue, c.filter)
	}
}

func (c *Consumer) openBrowser(t *queue.Turn, options queue.ConsumerOptions) {
	targets := slices.DeleteFunc(c.connection.broker.targets(c.members), func(d *target) bool { return c.connection.mayNotRead(d.name) })
	options.Snapshots, options.Exclusive = len(targets), false
	if c.queue = queue.NewConsumer(t, options); len(targets) == 0 {
		options.Sink.Drained(t)
	}
	for _, d := range targets {
		snapshot := d.backlog.queue.Snapshot()
		c.browsed += snapshot.Status().Cached
		snapshot.Attach(t, c.queue, c.filter)
	}
}

// Info describes the consumer, with the prefetch that its policy gave it. Any goroutine may call it.
func (c *Consumer) Info() info.Consumer {
	c.infoMu.Lock()
	defer c.infoMu.Unlock()
	return c.info
}

// SetPrefetch changes the prefetch, and returns the one that its policy gave it.
func (c *Consumer) SetPrefetch(t *queue.Turn, prefetch int32) int32 {
	prefetch = c.policy.Prefetch.grant(c.Info(), prefetch)
	c.queue.SetPrefetch(t, int(prefetch))
	return prefetch
}

// Grant allows deliveries beyond the prefetch, as queue.Consumer.Grant does.
func (c *Consumer) Grant(t *queue.Turn, credit int, wait time.Duration) {
	c.queue.Grant(t, credit, wait)
}

// Close returns the consumer's unacknowledged messages. Closing twice is harmless.
func (c *Consumer) Close(t *queue.Turn, seen queue.Delivered) {
	c.connection.broker.mu.Lock()
	defer c.connection.broker.mu.Unlock()
	c.close(t, seen)
}

func (c *Consumer) close(t *queue.Turn, seen queue.Delivered) {
	b := c.connection.broker
	if _, open := c.connection.consumers[c]; !open {
		return
	}
	delete(c.connection.consumers, c)
	c.charge.Set(b.accounts.objects, 0)
	seen.Below = c.subscriber != nil
	if c.queue.Close(t, seen); c.way != nil && c.subscriber != nil {
		c.subscriber.matching = info.Matching{}
	}
	if s := c.subscriber; s == nil {
		for _, name := range c.members {
			b.watchers.Remove(name, c)
		}
	} else if s.consumers, s.offlineSince = s.consumers-1, t.Now(); s.consumers == 0 && !s.durable() {
		b.unsubscribe(t, s)
	}
	b.trace(b.rules.Load().Plugins.Logging.Consumers, "removed a consumer", "consumer", c.info)
	b.announceConsumer(t, nil, c.info.Destination, info.ConsumerClosed(c.info.ID))
}

// abort closes a consumer against its client's will.
func (c *Consumer) abort(t *queue.Turn, reason string) {
	c.connection.broker.log.Warn("closing a consumer", "consumer", c.Info().ID, "destination", c.info.Destination, "reason", reason)
	c.Close(t, queue.Delivered{All: true})
	c.connection.peer.ConsumerClosed(t, c.Info())
}

package broker

import (
	"cmp"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
)

// durableKey names a subscription that is durable or shared.
type durableKey struct {
	clientID, name string
	transient      bool
}

func (c *Connection) subscriptionKey(name string, sharing info.Sharing) durableKey {
	switch {
	case name == "":
		return durableKey{}
	case sharing.Global:
		return durableKey{"", name, sharing.Transient}
	default:
		return durableKey{c.info.ClientID, name, sharing.Transient}
	}
}

// subscriber binds a backlog to topics. Its filter applies when a message is published.
type subscriber struct {
	backlog *backlog
	// key is zero unless the subscription is durable or shared.
	key     durableKey
	names   destination.Name
	members []destination.Name
	// noLocalUnknown is the definition's.
	noLocalUnknown bool
	// exact is set if it names one topic and no more.
	exact     bool
	filter    queue.Filter
	noLocal   bool
	priority  int8
	principal *security.Principal
	clientID  string
	matching  info.Matching
	// comparesMessages is set if eviction has to look at the waiting messages.
	comparesMessages bool
	pendingLimit     int
	evictions        atomic.Int32
	// id is the consumer that made the subscription.
	id string

	topics map[*target]struct{}
	// A durable subscription without consumers has been offline since offlineSince.
	consumers    int
	shared       bool
	offlineSince int64
}

func (s *subscriber) durable() bool { return s.key.name != "" && !s.key.transient }

func (c *Consumer) openTopics(t *queue.Turn, options queue.ConsumerOptions) error {
	b := c.connection.broker
	key := c.connection.subscriptionKey(c.info.Subscription, c.info.Sharing)
	if key.name != "" && c.members[0].Kind.IsTemporary() {
		return fail(destination.ErrInvalid, "A durable or shared subscription cannot be made on the temporary topic %s", c.members[0])
	}
	s := b.durables[key]
	changed := s != nil && (s.names != c.info.Destination || s.filter.Selector.String() != c.filter.Selector.String() ||
		s.noLocal != c.info.NoLocal && !s.noLocalUnknown)
	if s != nil && s.consumers > 0 && (changed || !s.shared || !c.info.Sharing.Shared) {
		return fail(ErrInUse, "Durable consumer is in use for client: %s and subscriptionName: %s", key.clientID, key.name)
	}
	if s != nil && !c.connection.mayManage(s) {
		return fail(security.ErrDenied, "User %s is not authorized to take over the subscription %s", c.connection.user(), key.name)
	}
	if s == nil && key.name != "" && !key.transient {
		if err := b.roomForObject("the subscription " + key.name); err != nil {
			return err
		}
	}
	if changed {
		b.unsubscribe(t, s)
		s = nil
	}
	fresh := s == nil
	if fresh {
		s = c.newSubscriber(t, key)
	}
	s.consumers++
	s.rematch(t, c.info.Matching)
	s.shared, s.priority, s.noLocal, s.filter.NotFrom = c.info.Sharing.Shared, c.info.Priority, c.info.NoLocal, c.filter.NotFrom
	c.subscriber, c.queue = s, queue.NewConsumer(t, options)
	if s.filter.Bridge = c.filter.Bridge; c.way != nil {
		c.share(false)
	}
	var filter queue.Filter
	if !s.exact && !c.connection.owns(s) {
		// It collects with its maker's rights, also from topics that mayManage cannot know of.
		filter.Reader = c.connection
	}
	s.backlog.queue.Attach(t, c.queue, filter)
	if fresh {
		b.replayAdvisories(t, s)
		c.replayRetained(t)
	}
	return nil
}

// owns reports whether the connection's user made the subscription.
func (c *Connection) owns(s *subscriber) bool {
	return s.principal == c.principal || s.principal != nil && s.principal.Name == c.user()
}

// mayManage reports whether the connection may use or delete a subscription. If that is another user's, it must be able
// to read all that the subscription collects: anybody can claim a client id.
func (c *Connection) mayManage(s *subscriber) bool {
	if s.principal != nil && c.owns(s) {
		return true
	}
	for d := range s.topics {
		if c.mayNotRead(d.name) {
			return false
		}
	}
	for _, name := range s.members {
		if c.mayNotRead(name) {
			return false
		}
	}
	return true
}

func (c *Consumer) newSubscriber(t *queue.Turn, key durableKey) *subscriber {
	b := c.connection.broker
	s := &subscriber{key: key, names: c.info.Destination, members: c.members, filter: c.filter, noLocal: c.info.NoLocal,
		principal: c.connection.principal, id: c.info.ID.String(), pendingLimit: -1, clientID: c.info.ClientID, matching: c.info.Matching,
		shared: c.info.Sharing.Shared}
	var options queue.Options
	if !s.durable() {
		options.AtMostOnce = !c.policy.Advise.Consumed && !c.info.Releases && !c.info.Sharing.Shared
		if s.pendingLimit = c.pendingLimit(); s.pendingLimit >= 0 {
			options.Limit = &queue.Limit{Messages: s.pendingLimit, Eviction: c.policy.Eviction, Property: c.policy.EvictionProperty}
			s.comparesMessages = c.policy.Eviction != queue.EvictOldest
		}
	}
	if b.subscribe(s, options, nil); s.durable() {
		b.define(t, s.backlog, nil)
	}
	return s
}

// pendingLimit returns the lower of the policy's limit and the consumer's own, or -1 if there is neither.
func (c *Consumer) pendingLimit() int {
	limit := -1
	// A bridge that missed an advisory would never learn of that demand.
	if pending := c.policy.PendingLimit; pending != nil && (!c.connection.isBridge() || !isAdvisory(c.members[0])) {
		limit = cmp.Or(int(pending.PrefetchRate*float64(c.info.Prefetch)), pending.Messages)
	}
	if own := int(c.info.PendingLimit); own > 0 && (limit < 0 || own < limit) {
		return own
	}
	return max(limit, -1)
}

// subscribe gives a subscriber its backlog, and binds it to its topics.
func (b *Broker) subscribe(s *subscriber, options queue.Options, stored *storedBacklog) {
	topics := b.targets(s.members)
	s.exact = len(s.members) == 1 && !isPattern(s.members[0])
	if options.Subscription = true; s.exact {
		if options.Name = s.members[0]; len(topics) > 0 {
			options.Totals = &topics[0].totals
		}
	}
	if s.key.name != "" {
		b.durables[s.key] = s
	}
	var described definition
	if s.durable() {
		described = definition{Kind: kindDurable, Name: []byte(s.names.Path), ClientID: []byte(s.key.clientID),
			Subscription: []byte(s.key.name), Selector: []byte(s.filter.Selector.String()), NoLocal: s.noLocal, Shared: s.shared,
			Matching: storedMatching(s.matching)}
		if s.principal != nil {
			described.User, described.Groups = s.principal.Name, s.principal.Groups
		}
	}
	s.backlog = b.newBacklog(options, s.durable(), described, stored)
	s.backlog.subscriber = s
	s.backlog.charge.Set(b.accounts.objects, backlogBytes+s.bytes())
	s.backlog.policy.Store(b.rules.Load().policy(s.members[0]))
	for _, d := range topics {
		s.bindIfAllowed(d)
	}
	for _, name := range s.members {
		if isAdvisory(name) || !s.exact && !name.Kind.IsTemporary() {
			b.subscribers.Add(name, s)
		}
	}
}

// mayRead reports whether the subscriber gets the messages of a topic that its names match.
// Its right to the names themselves was checked when it subscribed.
func (s *subscriber) mayRead(name destination.Name) bool {
	return s.exact || !s.skips(name) && s.backlog.broker.allows(s.principal, security.Read, name)
}

func (s *subscriber) bindIfAllowed(d *target) {
	if _, bound := s.topics[d]; bound || !s.mayRead(d.name) {
		return
	}
	if s.topics == nil {
		s.topics = map[*target]struct{}{}
	}
	s.topics[d], d.subscribers[s] = struct{}{}, struct{}{}
	d.index.Add(s.filter.Selector, s)
	d.account(s.backlog.broker).Add(bindingBytes)
}

func (s *subscriber) unbind(d *target) {
	delete(s.topics, d)
	delete(d.subscribers, s)
	d.index.Remove(s.filter.Selector, s)
	d.account(s.backlog.broker).Add(-bindingBytes)
}

// rebind follows a change of rights.
func (s *subscriber) rebind() {
	for _, d := range s.backlog.broker.targets(s.members) {
		if _, bound := s.topics[d]; bound && !s.mayRead(d.name) {
			s.unbind(d)
		}
		s.bindIfAllowed(d)
	}
}

// stop unbinds the subscriber from its topics, and from those to come.
func (s *subscriber) stop() {
	for d := range s.topics {
		s.unbind(d)
	}
	for _, name := range s.members {
		s.backlog.broker.subscribers.Remove(name, s)
	}
}

// unsubscribe deletes a subscription with its backlog.
func (b *Broker) unsubscribe(t *queue.Turn, s *subscriber) {
	s.stop()
	delete(b.durables, s.key)
	b.drop(t, s.backlog)
}

// Unsubscribe deletes one of the client's durable subscriptions. That is durable once a following Sync is done.
func (c *Connection) Unsubscribe(t *queue.Turn, name string, sharing info.Sharing) error {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.durables[c.subscriptionKey(name, sharing)]
	switch {
	case s == nil:
		return fail(ErrNoSubscription, "No durable subscription exists for clientID: %s and subscriptionName: %s", c.info.ClientID, name)
	case s.consumers > 0:
		return fail(ErrInUse, "Durable consumer is in use")
	case !c.mayManage(s):
		return fail(security.ErrDenied, "User %s is not authorized to delete the subscription %s", c.user(), name)
	}
	b.deleteDurable(t, s, c.info.ID)
	return nil
}

func (b *Broker) deleteDurable(t *queue.Turn, s *subscriber, byConnection string) {
	b.unsubscribe(t, s)
	b.announceConsumer(t, nil, s.names, info.Unsubscribed{Connection: byConnection, ClientID: s.key.clientID, Subscription: s.key.name})
}

func (b *Broker) restoreDurable(t *queue.Turn, stored *storedBacklog) (err error) {
	described := stored.definition
	s := &subscriber{
		key:   durableKey{clientID: string(described.ClientID), name: string(described.Subscription)},
		names: destination.Name{Kind: destination.Topic, Path: string(described.Name)}, noLocal: described.NoLocal,
		principal: described.principal(), offlineSince: t.Now(), pendingLimit: -1, shared: described.Shared,
		clientID: string(described.ClientID), matching: info.Matching(described.Matching), noLocalUnknown: described.NoLocalUnknown,
	}
	if s.members, err = readable(s.names); err != nil {
		return err
	}
	if s.filter.Selector, err = selector.Parse(string(described.Selector)); err != nil {
		return err
	}
	for _, name := range s.members {
		if !isPattern(name) && !isAdvisory(name) && b.destinations[name] == nil {
			b.register(name, nil)
		}
	}
	b.subscribe(s, queue.Options{}, stored)
	return nil
}

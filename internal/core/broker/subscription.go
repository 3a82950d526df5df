package broker

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
)

// SubscriptionKey names a subscription that is durable or shared. It is zero for any other.
type SubscriptionKey struct {
	ClientID, Name string
	// Transient is set for one that is shared but ends with its last consumer.
	Transient bool
}

// IsDurable reports whether the subscription outlives its consumers.
func (k SubscriptionKey) IsDurable() bool { return k.Name != "" && !k.Transient }

func (c *Connection) subscriptionKey(name string, sharing info.Sharing) SubscriptionKey {
	switch {
	case name == "":
		return SubscriptionKey{}
	case sharing.Global:
		return SubscriptionKey{"", name, sharing.Transient}
	default:
		return SubscriptionKey{c.Info.ClientID, name, sharing.Transient}
	}
}

// Subscription binds a backlog to topics. Its filter applies when a message is published. The registry guards it.
type Subscription struct {
	Key     SubscriptionKey
	Backlog *Backlog
	// Topics may be a pattern or a composite, which has the Members. Bound has the topics that it collects from now.
	Topics  destination.Name
	Members []destination.Name
	Bound   compact.Set[*Destination]
	// Consumers counts those that are open. A durable subscription without any has been offline since OfflineSince.
	Consumers    int
	OfflineSince int64
	// FirstConsumer is the id of the consumer that made it, if it has a PendingLimit.
	FirstConsumer string
	// PendingLimit is -1 if there is none. Evictions counts the advisories about messages lost to it.
	PendingLimit    int
	Evictions       atomic.Int32
	NoLocal, Shared bool

	// exact is set if it names one topic and no more.
	exact bool
	// noLocalUnknown is catalog.Subscription.NoLocalUnknown.
	noLocalUnknown bool
	// comparesMessages is set if eviction has to look at the waiting messages.
	comparesMessages bool
	principal        *security.Principal
	binding          *Binding
}

// Filter returns which messages it takes.
func (s *Subscription) Filter() queue.Filter { return s.binding.Filter }

// bytes estimates the memory of a subscription, which may be nil. Unless it has a name, its consumer is charged for the text.
func (s *Subscription) bytes() int64 {
	switch {
	case s == nil:
		return 0
	case s.Key.Name == "":
		return quota.SubscriptionBytes
	}
	return quota.SubscriptionBytes + quota.NameBytes(s.Topics) + s.Filter().Selector.Size() + int64(2*len(s.Key.ClientID)+2*len(s.Key.Name)+len(s.FirstConsumer))
}

// openOnTopics gives a consumer its subscription: the existing one of that name, or a new one.
func (r *Registry) openOnTopics(t *queue.Turn, c *Consumer, options queue.ConsumerOptions) error {
	key := c.Connection.subscriptionKey(c.info.Subscription, c.info.Sharing)
	s, err := r.resumable(t, c, key)
	if err != nil {
		return err
	}
	isNew := s == nil
	if isNew {
		s = r.newSubscription(t, c, key)
	}
	s.Consumers++
	s.Shared, s.NoLocal = c.info.Sharing.Shared, c.info.NoLocal
	edited := *s.binding
	edited.Filter.NotFrom, edited.Filter.Bridge = c.Filter.NotFrom, c.Filter.Bridge
	edited.Priority, edited.PersistentOnly = c.info.Priority, false
	r.setBinding(s, edited)
	r.rematch(t, s, c.info.Matching)
	c.Subscription, c.Queue = s, queue.NewConsumer(t, options)
	if c.Forwarding != nil {
		r.shareWithinBridge(s, false)
	}
	var filter queue.Filter
	if !s.exact && !c.Connection.owns(s) {
		// It collects with its maker's rights, also from topics that MayManage cannot know of.
		filter.Reader = c.Connection
	}
	s.Backlog.Queue.Attach(t, c.Queue, filter)
	if isNew {
		r.emit(t, Event{Kind: SubscriptionAdded, Subscription: s})
		r.broker.Features.Retainer.ReplayToSubscription(t, r, c)
	}
	return nil
}

// resumable returns the subscription that a consumer takes up, or nil if it needs a new one. As JMS says, it deletes one
// with the same name whose topics or selector differ.
func (r *Registry) resumable(t *queue.Turn, c *Consumer, key SubscriptionKey) (*Subscription, error) {
	if key.Name != "" && c.Members[0].Kind.IsTemporary() {
		return nil, failure.New(destination.ErrInvalid, "A durable or shared subscription cannot be made on the temporary topic %s", c.Members[0])
	}
	if key.IsDurable() && r.broker.Rules().RejectDurables {
		return nil, failure.New(security.ErrDenied, "Durable Consumers are not allowed")
	}
	s := r.named[key]
	if s == nil {
		if key.IsDurable() {
			return nil, r.broker.Quota.RoomForObject("the subscription " + key.Name)
		}
		return nil, nil
	}
	differs := s.Topics != c.info.Destination || s.Filter().Selector.String() != c.Filter.Selector.String() ||
		s.NoLocal != c.info.NoLocal && !s.noLocalUnknown
	switch {
	case s.Consumers > 0 && (differs || !s.Shared || !c.info.Sharing.Shared):
		return nil, failure.New(failure.ErrInUse, "Durable consumer is in use for client: %s and subscriptionName: %s", key.ClientID, key.Name)
	case !c.Connection.MayManage(s):
		return nil, c.Connection.Deny("take over subscription", key.Name, "User %s is not authorized to take over the subscription %s", c.Connection.User(), key.Name)
	case differs:
		r.dropSubscription(t, s)
		return nil, nil
	}
	return s, nil
}

// owns reports whether the connection's user made the subscription.
func (c *Connection) owns(s *Subscription) bool {
	return s.principal == c.principal || s.principal != nil && s.principal.Name == c.User()
}

// MayManage reports whether the connection may use or delete a subscription. If that is another user's, it must be able
// to read all that the subscription collects: anybody can claim a client id. The registry is locked.
func (c *Connection) MayManage(s *Subscription) bool {
	if s.principal != nil && c.owns(s) {
		return true
	}
	for d := range s.Bound.Keys() {
		if !c.MayRead(d.Name) {
			return false
		}
	}
	return !slices.ContainsFunc(s.Members, func(name destination.Name) bool { return !c.MayRead(name) })
}

// neverStored is the definition of every subscription that is not durable. Nothing edits it.
var neverStored = new(catalog.Subscription)

func (r *Registry) newSubscription(t *queue.Turn, c *Consumer, key SubscriptionKey) *Subscription {
	s := &Subscription{
		Key: key, Topics: c.info.Destination, Members: c.Members, PendingLimit: -1,
		principal: c.Connection.principal, binding: &Binding{Filter: c.Filter, ClientID: c.info.ClientID, Matching: c.info.Matching},
	}
	var options queue.Options
	definition := neverStored
	if key.IsDurable() {
		definition = &catalog.Subscription{
			Topics: []byte(s.Topics.Path), ClientID: []byte(key.ClientID), Name: []byte(key.Name), Selector: []byte(s.Filter().Selector.String()),
			NoLocal: c.info.NoLocal, Shared: c.info.Sharing.Shared, Matching: catalog.Matching(c.info.Matching),
		}
		if s.principal != nil {
			definition.User, definition.Groups = s.principal.Name, s.principal.Groups
		}
	} else {
		options.AtMostOnce = !c.info.Releases && !c.info.Sharing.Shared && !r.broker.IsObserved(Consumed, c.policy)
		s.PendingLimit = c.pendingLimit()
	}
	if s.PendingLimit >= 0 {
		s.FirstConsumer, s.comparesMessages = c.info.ID.String(), c.policy.Eviction != queue.EvictOldest
		options.Limit = &queue.Limit{Messages: s.PendingLimit, Eviction: c.policy.Eviction, Property: c.policy.EvictionProperty}
	}
	r.addSubscription(s, commit.Stored{Backlog: r.broker.Log.NewBacklog(definition), Definition: definition}, nil, options)
	if key.IsDurable() {
		s.Backlog.Redefine(t, nil)
	}
	return s
}

// pendingLimit returns the lower of the policy's limit and the consumer's own, or -1 if there is neither.
func (c *Consumer) pendingLimit() int {
	limit := -1
	// A bridge that missed an advisory would never learn of that demand.
	if pending := c.policy.PendingLimit; pending != nil && (!c.Connection.IsBridge() || !c.Members[0].IsAdvisory()) {
		limit = cmp.Or(int(pending.PrefetchRate*float64(c.info.Prefetch)), pending.Messages)
	}
	if own := int(c.info.PendingLimit); own > 0 && (limit < 0 || own < limit) {
		return own
	}
	return max(limit, -1)
}

// RestoreSubscription makes a stored subscription again.
func (r *Registry) RestoreSubscription(t *queue.Turn, stored commit.Stored, definition *catalog.Subscription) (err error) {
	s := &Subscription{
		Key: SubscriptionKey{ClientID: string(definition.ClientID), Name: string(definition.Name)}, Topics: definition.Destination(),
		NoLocal: definition.NoLocal, noLocalUnknown: definition.NoLocalUnknown, Shared: definition.Shared, OfflineSince: t.Now(), PendingLimit: -1,
		binding: &Binding{ClientID: string(definition.ClientID), Matching: info.Matching(definition.Matching), PersistentOnly: r.broker.Rules().OfflinePersistentOnly},
	}
	if definition.User != "" || definition.Groups != nil {
		s.principal = &security.Principal{Name: definition.User, Groups: definition.Groups, Restored: true}
	}
	if s.Members, err = s.Topics.Readable(); err != nil {
		return err
	}
	if s.binding.Filter.Selector, err = selector.Parse(string(definition.Selector)); err != nil {
		return err
	}
	counts, err := queue.DecodeCounts(definition.Redeliveries)
	if err != nil {
		return err
	}
	for _, name := range s.Members {
		if !name.IsWildcard() && !name.IsAdvisory() {
			r.RestoreTopic(name)
		}
	}
	r.addSubscription(s, stored, counts, queue.Options{})
	return nil
}

// addSubscription gives a subscription its backlog, and binds it to its topics.
func (r *Registry) addSubscription(s *Subscription, stored commit.Stored, counts queue.Counts, options queue.Options) {
	s.exact = len(s.Members) == 1 && !s.Members[0].IsWildcard()
	options.Subscription = true
	if s.exact {
		options.Name = s.Members[0]
		if topic := r.Destination(options.Name); topic != nil {
			options.Totals = &topic.totals
		}
	}
	stored.Backlog.Durable = s.Key.IsDurable()
	s.Backlog = r.addBacklog(s.Members[0], s, stored, counts, options)
	s.binding.Backlog, s.binding.Exact = s.Backlog, s.exact
	if s.Key.Name != "" {
		r.named[s.Key] = s
	}
	r.rebind(s)
	for _, name := range s.Members {
		if name.IsAdvisory() || !s.exact && !name.Kind.IsTemporary() {
			r.wildcardSubscriptions.Add(name, s)
		}
	}
}

func (r *Registry) leaveSubscription(t *queue.Turn, c *Consumer) {
	s := c.Subscription
	if c.Forwarding != nil {
		edited := *s.binding
		edited.Matching = info.Matching{}
		r.setBinding(s, edited)
	}
	s.Consumers--
	s.OfflineSince = t.Now()
	if s.Consumers == 0 && !s.Key.IsDurable() {
		r.dropSubscription(t, s)
	} else if s.Consumers == 0 && r.broker.Rules().OfflinePersistentOnly {
		edited := *s.binding
		edited.PersistentOnly = true
		r.setBinding(s, edited)
	}
}

func (r *Registry) dropSubscription(t *queue.Turn, s *Subscription) {
	r.unbindAll(s)
	delete(r.named, s.Key)
	r.dropBacklog(t, s.Backlog)
}

// Unsubscribe deletes a durable subscription with its messages. by is nil unless a client has asked for that.
func (r *Registry) Unsubscribe(t *queue.Turn, s *Subscription, by *Connection) {
	r.dropSubscription(t, s)
	r.emit(t, Event{Kind: Unsubscribed, Subscription: s, Connection: by})
}

// Unsubscribe deletes one of the client's durable subscriptions. That is durable once a following Sync is done.
func (c *Connection) Unsubscribe(t *queue.Turn, name string, sharing info.Sharing) error {
	r := c.broker.Lock()
	defer r.Unlock()
	s := r.named[c.subscriptionKey(name, sharing)]
	switch {
	case s == nil:
		return failure.New(failure.ErrNoSubscription, "No durable subscription exists for clientID: %s and subscriptionName: %s", c.Info.ClientID, name)
	case s.Consumers > 0:
		return failure.New(failure.ErrInUse, "Durable consumer is in use")
	case !c.MayManage(s):
		return c.Deny("unsubscribe", name, "User %s is not authorized to delete the subscription %s", c.User(), name)
	}
	r.Unsubscribe(t, s, c)
	t.Defer(func(*queue.Turn) { _ = c.Record("unsubscribe", name, nil) })
	return nil
}

// Subscription describes a consumer that would take up one of the client's durable subscriptions as it is.
func (c *Connection) Subscription(name string, sharing info.Sharing) (info.Consumer, error) {
	r := c.broker.RLock()
	defer r.RUnlock()
	s := r.named[c.subscriptionKey(name, sharing)]
	if s == nil {
		return info.Consumer{}, failure.New(failure.ErrNoSubscription, "There is no durable subscription named %s", name)
	}
	sharing.Shared = sharing.Shared || s.Shared
	return info.Consumer{Destination: s.Topics, Selector: s.Filter().Selector.String(), NoLocal: s.NoLocal, Subscription: name, Sharing: sharing}, nil
}

package broker

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// binding is what senders know of a subscription. Snapshots share it, so it is replaced and never changed.
type binding struct {
	backlog  *Backlog
	filter   queue.Filter
	clientID string
	matching info.Matching
	priority int8
	exact    bool
	// persistentOnly is set while the subscription is offline, under policy.Settings.OfflinePersistentOnly.
	persistentOnly bool
}

func (r *Registry) editBinding(s *Subscription, edit func(*binding)) {
	edited := *s.binding
	edit(&edited)
	if edited != *s.binding {
		r.holdSendersTo(s)
		s.binding = &edited
	}
}

func (r *Registry) holdSendersTo(s *Subscription) {
	for d := range s.Bound.Keys() {
		r.HoldSenders(d)
	}
}

// MayRead reports whether the subscription gets the messages of a topic that its names match.
// Its right to the names themselves was checked when it was made. The registry is locked.
func (s *Subscription) MayRead(name destination.Name) bool {
	if s.exact {
		return true
	}
	reserved := strings.HasPrefix(name.Path, "$") || name.IsAdvisory()
	return (!reserved || !s.binding.matching.SkipReserved) && s.Backlog.broker.Rules().Allows(s.principal, security.Read, name)
}

func (r *Registry) bindIfAllowed(s *Subscription, d *Destination) {
	if s.Bound.Has(d) || !s.MayRead(d.Name) {
		return
	}
	r.HoldSenders(d)
	s.Bound.Add(d)
	d.Subscriptions.Add(s)
	r.meterOf(d).Add(quota.BindingBytes)
}

func (r *Registry) unbind(s *Subscription, d *Destination) {
	r.HoldSenders(d)
	s.Bound.Delete(d)
	d.Subscriptions.Delete(s)
	r.meterOf(d).Add(-quota.BindingBytes)
}

// rebind binds a subscription to just those of its topics that it may read now.
func (r *Registry) rebind(s *Subscription) {
	for _, d := range r.readBy(s.Members) {
		if s.Bound.Has(d) && !s.MayRead(d.Name) {
			r.unbind(s, d)
		}
		r.bindIfAllowed(s, d)
	}
}

// unbindAll unbinds a subscription from its topics, and from those to come.
func (r *Registry) unbindAll(s *Subscription) {
	for d := range s.Bound.Keys() {
		r.unbind(s, d)
	}
	for _, name := range s.Members {
		r.wildcardSubscriptions.Remove(name, s)
	}
}

// Rematch changes which messages the consumer's topic subscription takes from now on. Its backlog stays.
func (c *Consumer) Rematch(t *queue.Turn, matching info.Matching) {
	r := c.Connection.broker.Lock()
	defer r.Unlock()
	if c.Subscription != nil {
		r.rematch(t, c.Subscription, matching)
	}
}

func (r *Registry) rematch(t *queue.Turn, s *Subscription, matching info.Matching) {
	if s.binding.matching == matching {
		return
	}
	r.editBinding(s, func(b *binding) { b.matching = matching })
	r.rebind(s)
	if definition, ok := s.Backlog.Definition.(*catalog.Subscription); ok && s.Key.IsDurable() {
		s.Backlog.Redefine(t, func() { definition.Matching = catalog.Matching(matching) })
	}
}

// Overlaps reports whether the consumer's topic subscription is for a topic, or for some of those of a pattern.
func (c *Consumer) Overlaps(topics destination.Name) bool {
	var tree destination.Tree[bool]
	tree.Add(c.info.Destination, true)
	r := c.Connection.broker.RLock()
	defer r.RUnlock()
	return len(tree.Overlapping(topics)) > 0 && (topics.IsWildcard() || c.Subscription.MayRead(topics))
}

// StopIfEmpty makes the consumer's topic subscription take no more messages, unless it has some, and reports whether it
// did. The subscription is then only fit to be deleted.
func (c *Consumer) StopIfEmpty() bool {
	r := c.Connection.broker.Lock()
	defer r.Unlock()
	r.holdSendersTo(c.Subscription)
	empty := c.Subscription.Backlog.IsEmpty()
	if empty {
		r.unbindAll(c.Subscription)
	}
	return empty
}

// withoutOutranked gives a client one copy of a message that several of its subscriptions match, as MQTT and bridges
// need. Of each client's bindings that have a precedence, it leaves the highest. Among equals that is always the oldest,
// so that a topic's messages keep to one backlog, and so to their order.
//
// A retired binding is being drained. It stays only if one of the same client's that is not retired matches too: the
// message is then still wanted, and must not pass those that the retired one holds.
func (r *routing) withoutOutranked(matched []*binding) []*binding {
	for i := len(matched) - 1; i >= 0; i-- {
		if b := matched[i]; b.matching.Retired && !slices.ContainsFunc(matched, b.isSucceededBy) {
			matched = slices.Delete(matched, i, i+1)
		}
	}
	overlap := false
	for _, b := range matched {
		if b.matching.Precedence == 0 || len(matched) == 1 {
			continue
		}
		rival := r.foremost[b.clientID]
		overlap = overlap || rival != nil
		if rival == nil || b.outranks(rival) {
			compact.Store(&r.foremost, b.clientID, b)
		}
	}
	if overlap {
		matched = slices.DeleteFunc(matched, func(b *binding) bool { return b.matching.Precedence != 0 && r.foremost[b.clientID] != b })
	}
	clear(r.foremost)
	return matched
}

func (b *binding) outranks(other *binding) bool {
	if b.matching.Precedence != other.matching.Precedence {
		return b.matching.Precedence > other.matching.Precedence
	}
	return b.backlog.ID < other.backlog.ID
}

func (b *binding) isSucceededBy(other *binding) bool {
	return other.clientID == b.clientID && other.matching.Precedence != 0 && !other.matching.Retired
}

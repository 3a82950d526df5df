package broker

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/core/binding"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
)

// Binding is what senders know of a subscription.
type Binding = binding.Binding[*Backlog]

func (r *Registry) setBinding(s *Subscription, edited Binding) {
	if edited != *s.binding {
		r.holdSendersTo(s)
		s.binding = new(edited)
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
	return (!reserved || !s.binding.Matching.SkipReserved) && s.Backlog.broker.Rules().Allows(s.principal, security.Read, name)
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
	if s.binding.Matching == matching {
		return
	}
	edited := *s.binding
	edited.Matching = matching
	r.setBinding(s, edited)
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

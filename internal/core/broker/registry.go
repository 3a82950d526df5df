package broker

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// Registry is what exists in the broker. Only Broker.Lock and Broker.RLock return it, so code that is given one runs
// under its lock. Methods that take a turn change something, and need it locked for writing.
type Registry struct {
	broker *Broker
	mu     sync.RWMutex // guards what follows, and the destinations, subscriptions and connections in it

	tree destination.Tree[*Destination]
	// dependents has, under each name or pattern that a routing plan has looked up, the destination with that plan.
	dependents destination.Tree[*Destination]
	backlogs   map[store.BacklogID]*Backlog
	// named has the subscriptions that are durable or shared.
	named map[SubscriptionKey]*Subscription
	// wildcardSubscriptions name a pattern, a composite or an advisory topic, and wildcardConsumers a pattern of queues.
	wildcardSubscriptions destination.Tree[*Subscription]
	wildcardConsumers     destination.Tree[*Consumer]

	connections, clientIDs map[string]*Connection
	producerCounts         map[destination.Name]int
	// openedConsumers numbers the consumers.
	openedConsumers uint64
	// unfinished has, by client id, the pipeline of a closed connection until that is empty. It needs no lock.
	unfinished sync.Map
}

func (r *Registry) init(b *Broker) {
	*r = Registry{
		broker: b, backlogs: map[store.BacklogID]*Backlog{}, named: map[SubscriptionKey]*Subscription{},
		connections: map[string]*Connection{}, clientIDs: map[string]*Connection{}, producerCounts: map[destination.Name]int{},
	}
}

// Lock locks the registry for writing.
func (b *Broker) Lock() *Registry {
	b.registry.mu.Lock()
	return &b.registry
}

// Unlock undoes Broker.Lock.
func (r *Registry) Unlock() { r.mu.Unlock() }

// RLock locks the registry for reading.
func (b *Broker) RLock() *Registry {
	b.registry.mu.RLock()
	return &b.registry
}

// RUnlock undoes Broker.RLock.
func (r *Registry) RUnlock() { r.mu.RUnlock() }

// Lookup returns a destination, or nil. It does not need the registry.
func (b *Broker) Lookup(name destination.Name) *Destination {
	b.byNameMu.RLock()
	defer b.byNameMu.RUnlock()
	return b.byName[name]
}

// Destination returns a destination, or nil.
func (r *Registry) Destination(name destination.Name) *Destination { return r.broker.byName[name] }

// Existing finds a destination by the name that an operator gives.
func (r *Registry) Existing(name destination.Name) (*Destination, error) {
	if d := r.Destination(r.broker.Rules().Canonical(name)); d != nil {
		return d, nil
	}
	return nil, failure.New(failure.ErrNoDestination, "%s does not exist", name)
}

// Destinations lists all destinations, in no order.
func (r *Registry) Destinations() []*Destination {
	return slices.AppendSeq(make([]*Destination, 0, len(r.broker.byName)), maps.Values(r.broker.byName))
}

// Matching returns the existing destinations that a name, pattern or composite stands for.
func (r *Registry) Matching(names destination.Name) (found []*Destination) {
	members, _ := names.Members() // An invalid name matches nothing.
	for _, member := range members {
		found = append(found, r.tree.Within(member)...)
	}
	return destination.Distinct(found)
}

// readBy returns the existing destinations that a consumer of some names reads.
func (r *Registry) readBy(names []destination.Name) (found []*Destination) {
	for _, name := range names {
		if name.IsWildcard() {
			found = append(found, r.tree.Within(name)...)
		} else if d := r.Destination(name); d != nil {
			found = append(found, d)
		}
	}
	return destination.Distinct(found)
}

// Covers reports whether a consumer of some names reads a destination.
func Covers(names []destination.Name, name destination.Name) bool {
	return slices.ContainsFunc(names, func(each destination.Name) bool { return each == name || each.IsWildcard() && each.Matches(name) })
}

// Backlog returns that of a queue or subscription, or nil.
func (r *Registry) Backlog(id store.BacklogID) *Backlog { return r.backlogs[id] }

// Backlogs lists those of all queues and subscriptions, in no order.
func (r *Registry) Backlogs() []*Backlog { return slices.Collect(maps.Values(r.backlogs)) }

// Backlogs is Registry.Backlogs for a caller that does not hold the lock.
func (b *Broker) Backlogs() []*Backlog {
	r := b.RLock()
	defer r.RUnlock()
	return r.Backlogs()
}

// Subscription returns one that is durable or shared, or nil.
func (r *Registry) Subscription(key SubscriptionKey) *Subscription { return r.named[key] }

// Durables yields the durable subscriptions, in no order.
func (r *Registry) Durables() iter.Seq[*Subscription] {
	return func(yield func(*Subscription) bool) {
		for key, s := range r.named {
			if key.IsDurable() && !yield(s) {
				return
			}
		}
	}
}

// SubscriptionsCovering returns the subscriptions that get an advisory topic.
func (r *Registry) SubscriptionsCovering(topic destination.Name) []*Subscription {
	return destination.Distinct(r.wildcardSubscriptions.Covering(topic))
}

// HasCoveringSubscriptions reports whether SubscriptionsCovering can find any.
func (r *Registry) HasCoveringSubscriptions() bool { return !r.wildcardSubscriptions.IsEmpty() }

// Connection returns the connection with an id, or nil.
func (r *Registry) Connection(id string) *Connection { return r.connections[id] }

// Connections yields the connections, in no order.
func (r *Registry) Connections() iter.Seq[*Connection] { return maps.Values(r.connections) }

// Consumers lists the consumers in the order of their opening.
func (r *Registry) Consumers() (all []*Consumer) {
	for _, c := range r.connections {
		all = slices.AppendSeq(all, c.Consumers.Keys())
	}
	slices.SortFunc(all, func(x, y *Consumer) int { return cmp.Compare(x.number, y.number) })
	return all
}

// ProducerCount counts the producers that name a destination.
func (r *Registry) ProducerCount(name destination.Name) int { return r.producerCounts[name] }

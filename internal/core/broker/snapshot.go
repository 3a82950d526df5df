package broker

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/selector"
)

// snapshot is what senders know of a destination. It never changes, so they read it with no lock.
//
// Whoever changes something that a snapshot shows calls HoldSenders, with the registry locked. That outdates the
// snapshot, and the next sender waits for the lock and takes a new one. A batch requires the version of each snapshot that
// it has read, and is built again if one is outdated when it commits. So each send happens wholly before or after the change.
type snapshot struct {
	commit.Version
	// plan is nil if no routing rule applies. lookups are the names and patterns on whose destinations it depends.
	plan    *route.Plan[*Destination]
	lookups []destination.Name
	// bindings are those of a topic's subscriptions, and selectors those that a queue remembers.
	bindings  selector.Index[*Binding]
	selectors []*selector.Selector
}

// Unrouted returns the bindings in the snapshot, and its version. That is nil without one, or if a routing rule applies.
func (d *Destination) Unrouted() (*selector.Index[*Binding], *commit.Version) {
	if s := d.snapshot.Load(); s != nil && s.plan == nil {
		return &s.bindings, &s.Version
	}
	return nil, nil
}

// HoldSenders keeps further messages out of a destination until the registry is unlocked. When it returns, all earlier
// sends to it have been committed.
func (r *Registry) HoldSenders(d *Destination) {
	if s := d.snapshot.Swap(nil); s != nil {
		r.broker.Log.Outdate(&s.Version)
		for _, name := range s.lookups {
			r.dependents.Remove(name, d)
		}
	}
}

// outdatePlansFor follows the coming or going of a destination.
func (r *Registry) outdatePlansFor(d *Destination) {
	for _, dependent := range r.dependents.Overlapping(d.Name) {
		r.HoldSenders(dependent)
	}
}

// takeSnapshot returns a destination's snapshot, and makes one if it has none. It may make the destinations that rules name.
func (r *Registry) takeSnapshot(t *queue.Turn, d *Destination) (_ *snapshot, err error) {
	if s := d.snapshot.Load(); s != nil {
		return s, nil
	}
	if r.Destination(d.Name) != d {
		return nil, errOutdated
	}
	s := &snapshot{selectors: d.selectors}
	if router := r.broker.Rules().Router; !router.Plain(d.Name) {
		if s.plan, err = route.Build(router, d.Name, planner{t, r, s}); err != nil {
			return nil, err
		}
	}
	s.lookups = destination.Distinct(s.lookups)
	for _, name := range s.lookups {
		r.dependents.Add(name, d)
	}
	if d.Topic != nil {
		oldestFirst := func(x, y *Subscription) int { return cmp.Compare(x.Backlog.ID, y.Backlog.ID) }
		for _, each := range slices.SortedFunc(d.Subscriptions.Keys(), oldestFirst) {
			s.bindings.Add(each.Filter().Selector, each.binding)
		}
	}
	d.snapshot.Store(s)
	return s, nil
}

// planner is the registry as package route sees it. What the rules name is made without asking for the sender's rights.
type planner struct {
	turn     *queue.Turn
	registry *Registry
	snapshot *snapshot
}

func (p planner) Ensure(name destination.Name) (*Destination, error) {
	p.snapshot.lookups = append(p.snapshot.lookups, name)
	return p.registry.Ensure(p.turn, name, nil)
}

func (p planner) Overlapping(pattern destination.Name) (names []destination.Name) {
	p.snapshot.lookups = append(p.snapshot.lookups, pattern)
	for _, d := range p.registry.tree.Overlapping(pattern) {
		names = append(names, d.Name)
	}
	return names
}

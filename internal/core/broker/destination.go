package broker

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/compact"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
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

const maxDestinations = 1 << 20

// Destination is a queue or a topic that exists.
type Destination struct {
	Name destination.Name
	quota.Account
	// Backlog is set for a queue, and Topic for a topic.
	Backlog *Backlog
	*Topic
	policy   atomic.Pointer[policy.Policy]
	snapshot atomic.Pointer[snapshot]

	// The rest is guarded by the registry.
	// Owner is the connection of a temporary destination. If that is a bridge, Path leads to the client that made it.
	Owner *Connection
	Path  message.Path
	// Creator, unless it is nil, is the user who made it.
	Creator *security.Principal
	// selectors are those of a queue's past consumers, for the selector cache.
	selectors []*selector.Selector
	charge    usage.Charge
}

// Topic binds a name to the backlogs of its subscriptions.
type Topic struct {
	// Subscriptions is guarded by the registry.
	Subscriptions compact.Set[*Subscription]
	Past          Past
	totals        queue.Counters
}

// Policy returns the policy that applies to the destination.
func (d *Destination) Policy() *policy.Policy { return d.policy.Load() }

func (d *Destination) apply(rules *policy.Rules) {
	p := rules.Policy(d.Name)
	d.policy.Store(rules.Adjusted(d.Name, p))
	d.Memory.SetLimit(d.Policy().MemoryBytes)
	if d.Backlog != nil {
		d.Backlog.setPolicy(p)
		d.Backlog.Queue.SetPolicy(p.Dispatch)
	}
}

// Counters returns a queue's figures, or a topic's totals.
func (d *Destination) Counters() *queue.Counters {
	if d.Backlog != nil {
		return &d.Backlog.Queue.Counters
	}
	return &d.totals
}

// Consumers counts the consumers of a queue, or of a topic's subscriptions. It needs the registry's lock.
func (d *Destination) Consumers() (count int) {
	if d.Backlog != nil {
		return d.Backlog.Queue.Consumers()
	}
	for s := range d.Subscriptions.Keys() {
		count += s.Consumers
	}
	return count
}

// OwnBacklogs returns a queue's backlog, or those of the subscriptions that name only this topic. It needs the registry's lock.
func (d *Destination) OwnBacklogs() (own []*Backlog) {
	if d.Backlog != nil {
		return []*Backlog{d.Backlog}
	}
	for s := range d.Subscriptions.Keys() {
		if s.exact {
			own = append(own, s.Backlog)
		}
	}
	return own
}

// meterOf returns the account that is charged for a destination and its bindings.
func (r *Registry) meterOf(d *Destination) *usage.Meter {
	if d.Name.Kind == destination.Topic {
		return r.broker.Quota.Topics
	}
	return r.broker.Quota.Objects
}

func (r *Registry) chargeFor(d *Destination) {
	bytes := quota.DestinationBytes + quota.NameBytes(d.Name)
	for _, s := range d.selectors {
		bytes += s.Size()
	}
	d.charge.Set(r.meterOf(d), bytes)
}

// Ensure returns a destination, and makes it if need be: on behalf of a client, or of the broker if by is nil.
func (r *Registry) Ensure(t *queue.Turn, name destination.Name, by *Connection) (*Destination, error) {
	if d := r.Destination(name); d != nil {
		return d, nil
	}
	if name.Kind.IsTemporary() && (by == nil || !r.broker.Rules().AutoCreateTemporary) {
		return nil, failure.MissingDestination(name.Clone())
	}
	return r.create(t, name, by, "")
}

// create makes a destination. path is set if by is a bridge that mirrors it.
func (r *Registry) create(t *queue.Turn, name destination.Name, by *Connection, path message.Path) (*Destination, error) {
	if by == nil {
		return r.createFor(t, name, nil, nil, path)
	}
	if err := by.Authorize(security.Admin, name); err != nil {
		return nil, err
	}
	return r.createFor(t, name, by.principal, by, path)
}

// CreateFor makes a queue or a topic that does not exist, for a user who has no connection. It checks no right.
func (r *Registry) CreateFor(t *queue.Turn, name destination.Name, user *security.Principal) (*Destination, error) {
	return r.createFor(t, name, user, nil, "")
}

func (r *Registry) createFor(t *queue.Turn, name destination.Name, creator *security.Principal, by *Connection, path message.Path) (*Destination, error) {
	name = name.Clone()
	if err := r.roomFor(name, creator, by); err != nil {
		return nil, err
	}
	var d *Destination
	if name.Kind.IsTopic() {
		d = r.addTopic(name)
	} else {
		definition := catalog.NewQueue(name, creator)
		d = r.addQueue(name, commit.Stored{Backlog: r.broker.Log.NewBacklog(definition), Definition: definition}, nil)
	}
	d.Creator = creator
	if name.Kind == destination.Queue {
		d.Backlog.Redefine(t, nil)
	}
	if name.Kind.IsTemporary() {
		d.Owner, d.Path = by, path
		by.own(d)
	}
	by.recordChange(t, "create", name)
	r.emit(t, Event{Kind: DestinationAdded, Destination: d})
	if d.Backlog != nil {
		for _, c := range destination.Distinct(r.wildcardConsumers.Covering(name)) {
			r.attachIfAllowed(t, c, d)
		}
	}
	return d, nil
}

func (r *Registry) roomFor(name destination.Name, creator *security.Principal, by *Connection) error {
	b := r.broker
	if by != nil || creator != nil {
		if err := cmp.Or(b.Features.Limiter.AdmitDestination(creator), b.Quota.RoomForObject(name)); err != nil {
			return err
		}
	}
	if len(b.byName) >= maxDestinations {
		return failure.New(failure.ErrLimit, "cannot make %s: the broker has its limit of %d destinations", name, maxDestinations)
	}
	entry := b.Rules().Entry(name)
	if entry != nil && entry.Policy.MaxDestinations > 0 && len(r.Matching(entry.Pattern)) >= entry.Policy.MaxDestinations {
		return failure.New(failure.ErrLimit, "cannot make %s: maxDestinations is %d for %s", name, entry.Policy.MaxDestinations, entry.Pattern)
	}
	return nil
}

func (r *Registry) addTopic(name destination.Name) *Destination {
	d := &Destination{Name: name, Topic: new(Topic)}
	d.Past = r.broker.Features.Retainer.NewPast(d)
	for _, s := range r.wildcardSubscriptions.Covering(name) {
		r.bindIfAllowed(s, d)
	}
	return r.add(d)
}

func (r *Registry) addQueue(name destination.Name, stored commit.Stored, counts queue.Counts) *Destination {
	options := queue.Options{Name: name}
	if virtualTopic := r.broker.Rules().Router.Feeder(name); virtualTopic != nil && virtualTopic.KeepDestination {
		options.Name = destination.Name{}
	}
	stored.Backlog.Durable = name.Kind == destination.Queue
	return r.add(&Destination{Name: name, Backlog: r.addBacklog(name, nil, stored, counts, options)})
}

func (r *Registry) add(d *Destination) *Destination {
	b := r.broker
	d.Memory = usage.NewMeter(0, b.Quota.Memory)
	d.apply(b.Rules())
	r.chargeFor(d)
	r.tree.Add(d.Name, d)
	r.outdatePlansFor(d)
	b.byNameMu.Lock()
	defer b.byNameMu.Unlock()
	b.byName[d.Name] = d
	return d
}

// RestoreQueue makes a stored queue again.
func (r *Registry) RestoreQueue(t *queue.Turn, stored commit.Stored, definition *catalog.Queue) error {
	counts, err := queue.DecodeCounts(definition.Redeliveries)
	if err != nil {
		return err
	}
	d := r.addQueue(definition.Destination(), stored, counts)
	d.Creator = definition.Creator()
	d.Backlog.Queue.Suspend(t, definition.Paused)
	return r.restoreSelectors(d, definition.Selectors)
}

// RestoreTopic returns a topic that something stored refers to. It checks no limit, and tells nobody.
func (r *Registry) RestoreTopic(name destination.Name) *Destination {
	if d := r.Destination(name); d != nil {
		return d
	}
	return r.addTopic(name.Clone())
}

// Remove deletes a destination with its messages, and the durable subscriptions that name only it.
func (r *Registry) Remove(t *queue.Turn, d *Destination) {
	b := r.broker
	r.HoldSenders(d)
	r.outdatePlansFor(d)
	b.byNameMu.Lock()
	delete(b.byName, d.Name)
	b.byNameMu.Unlock()
	r.tree.Remove(d.Name, d)
	d.charge.Set(r.meterOf(d), 0)
	if d.Owner != nil {
		delete(d.Owner.temporaries, d)
	}
	if d.Backlog != nil {
		r.dropBacklog(t, d.Backlog)
	} else {
		d.Past.Clear()
		for s := range d.Subscriptions.Keys() {
			r.unbind(s, d)
			if s.Key.IsDurable() && s.exact {
				r.dropSubscription(t, s)
			}
		}
	}
	r.emit(t, Event{Kind: DestinationRemoved, Destination: d})
}

// ChangeDestination makes or removes the destinations that a client names.
func (c *Connection) ChangeDestination(t *queue.Turn, request info.Destination) error {
	members, err := c.broker.Rules().Canonical(request.Name).Members()
	r := c.broker.Lock()
	defer r.Unlock()
	for _, name := range members {
		switch {
		case err != nil:
		case request.Removed:
			err = c.removeDestination(t, r, name)
		case name.Kind.IsTemporary():
			err = c.addTemporary(t, r, name)
		case !name.IsAdvisory():
			_, err = r.Ensure(t, name, c)
		}
	}
	return err
}

func (c *Connection) addTemporary(t *queue.Turn, r *Registry, name destination.Name) error {
	if number, ok := strings.CutPrefix(name.Path, c.Info.ID+":"); !ok || strings.Contains(number, ":") {
		return c.Deny("admin", name.String(), "The name of a temporary destination must start with its connection's id: %s", name)
	}
	if d := r.Destination(name); d != nil {
		if !d.Owner.IsBridge() {
			return nil
		}
		r.Remove(t, d) // The client has failed over from the broker that it was mirrored from.
	}
	_, err := r.create(t, name, c, "")
	return err
}

func (c *Connection) removeDestination(t *queue.Turn, r *Registry, name destination.Name) error {
	d := r.Destination(name)
	if d == nil {
		return nil
	}
	if err := c.Authorize(security.Admin, name); err != nil {
		return err
	}
	if d.Owner != nil && d.Owner != c {
		return c.Deny("admin", name.String(), "A temporary destination can be deleted only by the connection that made it: %s", name)
	}
	if d.Owner == nil && d.Consumers() > 0 {
		return failure.New(failure.ErrInUse, "Destination: %s still has an active subscription", name)
	}
	r.Remove(t, d)
	c.recordChange(t, "destroy", name)
	return nil
}

package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// maxDestinations bounds the registry.
const maxDestinations = 1 << 20

// registry is what exists in the broker. Sends hold mu for reading; whatever opens or closes something, for writing.
type registry struct {
	mu           sync.RWMutex // guards all that follows, and the targets, subscribers and connections in it
	destinations map[destination.Name]*target
	tree         destination.Tree[*target]
	// generation changes whenever a routing plan may have become wrong.
	generation uint64
	backlogs   map[store.BacklogID]*backlog
	// subscribers has the topic subscribers that name a pattern, a composite or an advisory topic, and watchers the
	// queue consumers that name a pattern.
	subscribers destination.Tree[*subscriber]
	watchers    destination.Tree[*Consumer]
	durables    map[durableKey]*subscriber
	sessions    map[string]*Session // by client id
	retainer    retainer

	connections, clientIDs map[string]*Connection
	producerCounts         map[destination.Name]int
	// opened numbers the consumers, for replaying them in order.
	opened uint64
	// admitted counts the connections since the start, and retired what passed through destinations that have gone.
	admitted int64
	retired  Figures
}

// target is a queue or a topic that exists.
type target struct {
	name   destination.Name
	policy *Policy
	memory *usage.Meter
	// owner is the connection of a temporary destination.
	owner *Connection
	// path is set if that is a bridge, which mirrors it.
	path message.Path

	// backlog is set for a queue, and topic for a topic.
	backlog *backlog
	*topic
	// remembered has the selectors of a queue's past consumers.
	remembered []*selector.Selector

	// plain is set if no routing rule applies. Otherwise plan is valid while planned equals the registry's generation.
	plain   bool
	plan    *route.Plan[*target]
	planned uint64

	// idleSince is when collection first found the destination unused, with idleEnqueued messages ever sent to it.
	idleSince, idleEnqueued int64
	// lastActivity is for collectTopics, to tell whether messages have come since it last ran.
	lastActivity int64
	charge       usage.Charge
	// blockLogged is when the log last said that a limit holds its senders.
	blockLogged atomic.Int64
	// refusal is the limit that last had a send fail.
	refusal atomic.Pointer[limit]
}

// topic binds a name to the backlogs of its subscribers.
type topic struct {
	subscribers map[*subscriber]struct{}
	index       selector.Index[*subscriber]
	totals      queue.Counters
	retained    retention
	last        retainedSlot
}

func (d *target) apply(r *rules) {
	d.policy, d.plain = r.policy(d.name), r.router.Plain(d.name)
	if d.memory.SetLimit(d.policy.MemoryBytes); d.backlog != nil {
		d.backlog.policy.Store(d.policy)
		d.backlog.queue.SetPolicy(d.policy.Dispatch)
	}
}

func (d *target) counters() *queue.Counters {
	if d.backlog != nil {
		return &d.backlog.queue.Counters
	}
	return &d.totals
}

// consumers counts a queue's consumers, or a topic's subscribers that are online.
func (d *target) consumers() (count int) {
	if d.backlog != nil {
		return d.backlog.queue.Consumers()
	}
	for s := range d.subscribers {
		count += s.consumers
	}
	return count
}

// ensure returns a destination, and makes it if need be: on behalf of a client, or of the broker if by is nil.
// The registry is locked for writing.
func (b *Broker) ensure(t *queue.Turn, name destination.Name, by *Connection) (*target, error) {
	if d := b.destinations[name]; d != nil {
		return d, nil
	}
	if name.Kind.IsTemporary() && (by == nil || !b.rules.Load().AutoCreateTemporary) {
		return nil, MissingDestination(name.Clone())
	}
	return b.create(t, name.Clone(), by)
}

func (b *Broker) create(t *queue.Turn, name destination.Name, by *Connection) (*target, error) {
	return b.createAt(t, name, by, "")
}

func (b *Broker) createAt(t *queue.Turn, name destination.Name, by *Connection, path message.Path) (*target, error) {
	if err := b.mayCreate(name, by); err != nil {
		return nil, err
	}
	d := b.register(name, nil)
	if name.Kind == destination.Queue {
		b.define(t, d.backlog, nil)
	}
	if name.Kind == destination.Topic {
		b.noteNewTopic(t)
	}
	if name.Kind.IsTemporary() {
		d.owner, d.path = by, path
		by.temporaries[d] = struct{}{}
	}
	b.trace(b.rules.Load().Plugins.Logging.Internal, "added a destination", "destination", name)
	b.announceDestination(t, nil, d, false)
	if d.backlog != nil {
		for _, c := range distinct(b.watchers.Covering(name)) {
			c.attachIfAllowed(t, d)
		}
	}
	return d, nil
}

func (b *Broker) mayCreate(name destination.Name, by *Connection) error {
	if by != nil {
		if err := by.authorize(security.Admin, name); err != nil {
			return err
		}
		if err := b.roomForObject(name); err != nil {
			return err
		}
	}
	if len(b.destinations) >= maxDestinations {
		return fail(ErrLimit, "cannot make %s: the broker has its limit of %d destinations", name, maxDestinations)
	}
	entries := b.rules.Load().policies.Covering(name)
	if len(entries) == 0 || entries[0].Policy.MaxDestinations == 0 {
		return nil
	}
	if limit := entries[0].Policy.MaxDestinations; len(b.matching(entries[0].Pattern)) >= limit {
		return fail(ErrLimit, "cannot make %s: maxDestinations is %d for %s", name, limit, entries[0].Pattern)
	}
	return nil
}

// register enters a destination. A queue starts from stored, unless that is nil.
func (b *Broker) register(name destination.Name, stored *storedBacklog) *target {
	r := b.rules.Load()
	d := &target{name: name, memory: usage.NewMeter(0, b.memory)}
	if name.Kind.IsTopic() {
		d.topic = &topic{subscribers: map[*subscriber]struct{}{}}
		for _, s := range b.subscribers.Covering(name) {
			s.bindIfAllowed(d)
		}
	} else {
		options := queue.Options{Name: name}
		if feeder := r.router.Feeder(name); feeder != nil && feeder.KeepDestination {
			options.Name = destination.Name{}
		}
		d.backlog = b.newBacklog(options, name.Kind == destination.Queue, definition{Kind: kindQueue, Name: []byte(name.Path)}, stored)
		d.backlog.name = name
	}
	if d.apply(r); name.Kind == destination.Queue {
		b.generation++
	}
	b.destinations[name] = d
	b.tree.Add(name, d)
	d.charge.Set(d.account(b), d.bytes())
	return d
}

// matching returns the existing destinations that a name, pattern or composite stands for.
func (b *Broker) matching(names destination.Name) (found []*target) {
	members, _ := names.Members() // An invalid name matches nothing.
	for _, member := range members {
		found = append(found, b.tree.Within(member)...)
	}
	return distinct(found)
}

// remove deletes a destination with its messages, and the durable subscriptions that name only it.
func (b *Broker) remove(t *queue.Turn, d *target) {
	delete(b.destinations, d.name)
	b.tree.Remove(d.name, d)
	d.charge.Set(d.account(b), 0)
	b.retired.addTraffic(d.counters())
	if d.owner != nil {
		delete(d.owner.temporaries, d)
	} else {
		b.generation++
	}
	if d.backlog != nil {
		b.drop(t, d.backlog)
	} else {
		d.retained.clear()
		b.forgetRetained(t, d, discardWithDestination)
		for s := range d.subscribers {
			if s.unbind(d); s.durable() && s.exact {
				b.unsubscribe(t, s)
			}
		}
	}
	b.trace(b.rules.Load().Plugins.Logging.Internal, "removed a destination", "destination", d.name)
	b.announceDestination(t, nil, d, true)
}

// ChangeDestination makes or removes the destinations that a client names.
func (c *Connection) ChangeDestination(t *queue.Turn, request info.Destination) error {
	b := c.broker
	members, err := b.rules.Load().canonical(request.Name).Members()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range members {
		switch {
		case err != nil:
		case request.Removed:
			err = c.removeDestination(t, name)
		case isAdvisory(name):
		case !name.Kind.IsTemporary():
			_, err = b.ensure(t, name, c)
		case !c.mayName(name):
			err = fail(security.ErrDenied, "The name of a temporary destination must start with its connection's id: %s", name)
		case b.destinations[name] == nil:
			_, err = b.create(t, name.Clone(), c)
		case b.destinations[name].owner.isBridge(): // The client has failed over from the broker that it was mirrored from.
			b.remove(t, b.destinations[name])
			_, err = b.create(t, name.Clone(), c)
		}
	}
	return err
}

func (c *Connection) removeDestination(t *queue.Turn, name destination.Name) error {
	d := c.broker.destinations[name]
	if d == nil {
		return nil
	}
	if err := c.authorize(security.Admin, name); err != nil {
		return err
	}
	if d.owner != nil && d.owner != c {
		return fail(security.ErrDenied, "A temporary destination can be deleted only by the connection that made it: %s", name)
	}
	if d.owner == nil && d.consumers() > 0 {
		return fail(ErrInUse, "Destination: %s still has an active subscription", name)
	}
	c.broker.remove(t, d)
	return nil
}

// distinct drops the repeats from a list.
func distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(element T) bool {
		repeated := seen[element]
		seen[element] = true
		return repeated
	})
}

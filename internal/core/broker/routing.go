package broker

import (
	"cmp"
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/binding"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// routing is the state of a batch while a message is routed.
type routing struct {
	// current is the message's index in the batch.
	current int
	// entered has the destinations that it has been to. It is nil unless it could come to one twice.
	entered map[*Destination]bool
	// kept is set once some destination has taken it.
	kept bool
	// order, unless it is nil, is the pipeline of a topic with StrictOrder, which the batch has to use.
	order *commit.Pipeline

	matcher binding.Matcher[*Backlog]
}

// Send adds a message as a client sends it: it is scheduled if it asks for that, and otherwise routed.
func (b *Batch) Send(m *message.Message, origin store.Origin) error {
	if diverted, err := b.broker.Features.Scheduler.Divert(b, m, origin); diverted {
		return err
	}
	return b.Route(m, origin)
}

// SendAll is Send for a message and its other versions, which share its origin.
func (b *Batch) SendAll(m *message.Message, more []*message.Message, origin store.Origin) error {
	err := b.Send(m, origin)
	for i := 0; err == nil && i < len(more); i++ {
		err = b.Send(more[i], origin)
	}
	return err
}

// Route takes a message to all backlogs that its destination leads to. origin is that of commit.Routed.
func (b *Batch) Route(m *message.Message, origin store.Origin) error {
	b.current, b.entered, b.kept = b.Add(m, origin), nil, false
	if d := b.broker.Lookup(m.Destination); d != nil {
		return b.walk(d)
	}
	b.entered = map[*Destination]bool{}
	return b.eachMember(m.Destination, b.walk)
}

// Ensure makes the destinations that a name lists.
func (b *Batch) Ensure(names destination.Name) error {
	return b.eachMember(names, func(*Destination) error { return nil })
}

// eachMember visits the destinations that a name lists, making them on the sender's behalf.
func (b *Batch) eachMember(names destination.Name, visit func(*Destination) error) error {
	members, err := names.Members()
	if err != nil {
		return err
	}
	for _, name := range members {
		d := b.broker.Lookup(name)
		if d == nil {
			b.View(func(r *Registry) { d, err = r.Ensure(b.Turn, name, b.Sender) })
		}
		if err == nil {
			err = visit(d)
		} else if b.SentEarlier && errors.Is(err, failure.ErrNoDestination) {
			b.CountDiscard(discard.WithDestination)
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// snapshotOf returns a destination's snapshot, and makes the batch depend on it.
func (b *Batch) snapshotOf(d *Destination) (s *snapshot, err error) {
	if s = d.snapshot.Load(); s == nil {
		b.View(func(r *Registry) { s, err = r.takeSnapshot(b.Turn, d) })
	}
	if err == nil {
		b.Require(&s.Version)
	}
	return s, err
}

func (b *Batch) walk(d *Destination) error {
	s, err := b.snapshotOf(d)
	if err != nil {
		return err
	}
	v := (*visitor)(b)
	if s.plan == nil {
		if !v.Enter(d, nil) {
			return nil
		}
		return b.keep(d, s)
	}
	if s.plan.Converges && b.entered == nil {
		b.entered = map[*Destination]bool{}
	}
	err = s.plan.Walk(b.Messages[b.current].Message, v)
	if !b.kept {
		b.CountDiscard(discard.Unrouted)
	}
	return err
}

// visitor is a batch as a route.Visitor.
type visitor Batch

func (v *visitor) Enter(d *Destination, via *route.VirtualTopic) bool {
	b := (*Batch)(v)
	m := b.Messages[b.current].Message
	switch {
	case b.entered[d]:
		return false
	case via == nil:
	case via.SelectorAware && !b.isSelected(d, m):
		return false
	case m.Path != "" && slices.Contains(b.broker.Rules().LocalVirtualTopics, *via):
		return false
	}
	if b.entered != nil {
		b.entered[d] = true
	}
	return true
}

func (v *visitor) Keep(d *Destination, via *route.VirtualTopic) error {
	b := (*Batch)(v)
	s, err := b.snapshotOf(d)
	if err == nil {
		err = b.keep(d, s)
	}
	if via != nil && via.DropOnResourceLimit && errors.Is(err, failure.ErrLimit) {
		b.CountDiscard(discard.AtLimit)
		return nil
	}
	return err
}

// keep puts the current message in a queue, or publishes it on a topic.
func (b *Batch) keep(d *Destination, s *snapshot) (err error) {
	b.kept = true
	if d.Backlog != nil {
		err = b.put(b.current, d, d.Backlog, nil)
	} else {
		err = b.publish(d, s)
	}
	if p := d.Policy(); err == nil && p.History.Period > 0 {
		b.broker.Features.History.Keep(b, b.current, d.Name, p, b.Handling.Action)
	}
	if broker := b.broker; err == nil && broker.IsObserved(Enqueued, d.Policy()) {
		e := Event{Kind: Enqueued, Where: d.Name, Policy: d.Policy(), Message: b.Messages[b.current].Message}
		e.NoConsumers = d.Backlog != nil && d.Consumers() == 0 || d.Backlog == nil && len(b.matcher.Matched) == 0
		b.Then(broker.emitLater(e))
	}
	return err
}

func (b *Batch) publish(d *Destination, s *snapshot) error {
	b.Watch(b.current, d.Topic)
	if err := d.Past.Record(b, b.current); err != nil {
		return err
	}
	candidate := selector.Candidate{Message: b.Messages[b.current].Message, Destination: d.Name}
	b.matcher.Match(&s.bindings, candidate)
	if addressing := d.Policy().Addressing; addressing != nil {
		b.matcher.Matched = slices.DeleteFunc(b.matcher.Matched, func(to *Binding) bool { return addressing.Excludes(candidate.Message, d.Name, to.ClientID) })
	}
	switch d.Policy().TopicOrder {
	case policy.RoundRobin:
		if count := int64(len(b.matcher.Matched)); count > 1 {
			first := d.totals.Enqueued.Load() % count
			b.matcher.Matched = append(b.matcher.Matched[first:], b.matcher.Matched[:first]...)
		}
	case policy.ByPriority:
		slices.SortStableFunc(b.matcher.Matched, func(x, y *Binding) int { return cmp.Compare(y.Priority, x.Priority) })
	case policy.StrictOrder:
		b.order = &b.broker.strictOrder
	}
	return b.putAll(b.current, d, b.matcher.Matched)
}

// Numbered implements commit.Watcher.
func (t *Topic) Numbered(_ *queue.Turn, _ *commit.Batch, m *commit.Routed) {
	t.totals.Arrive(m.Message)
}

// Applied implements commit.Watcher.
func (*Topic) Applied(*queue.Turn, *commit.Routed) {}

// Deliver adds a message of a topic to subscriptions, whatever their selectors. The registry is locked.
// The topic is nil for an advisory.
func (b *Batch) Deliver(m *message.Message, topic *Destination, to ...*Subscription) error {
	b.matcher.Matched = b.matcher.Matched[:0]
	for _, s := range to {
		b.matcher.Matched = append(b.matcher.Matched, s.binding)
	}
	return b.putAll(b.Add(m, store.Origin{}), topic, b.matcher.Matched)
}

func (b *Batch) putAll(index int, topic *Destination, bindings []*Binding) error {
	m, origin := b.Messages[index].Message, b.Messages[index].Origin
	var entries, copyEntries sharedEntries
	copyIndex := -1
	for _, each := range bindings {
		if !each.Takes(m) {
			continue
		}
		i, shared := index, &entries
		// The backlog of a wildcard subscription does not tell which topic a message is from, so the message has to.
		if topic != nil && !each.Exact && topic.Name != m.Destination {
			if copyIndex < 0 {
				copied, err := m.Redirect(topic.Name)
				if err != nil {
					return err
				}
				copyIndex = b.Add(copied, origin)
			}
			i, shared = copyIndex, &copyEntries
		}
		if err := b.put(i, topic, each.Backlog, shared); err != nil {
			return err
		}
	}
	return nil
}

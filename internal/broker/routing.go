package broker

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// routing is the state of a change while its messages are being routed.
type routing struct {
	// sender is nil for the broker's own messages.
	sender *Connection
	// mayWrite is set while the registry is locked for writing.
	mayWrite bool
	// force passes all limits. With lossy, a backlog that is at a limit goes without the message.
	force, lossy bool
	// accepted is set for messages whose send has succeeded already: those of a transaction, and scheduled ones.
	// A temporary destination that has gone since then loses its copy, and the other destinations get theirs.
	accepted bool

	// current is the parcel of the message being routed, and entered the destinations that it has been to,
	// if it could come to one twice.
	current int
	entered map[*target]bool
	kept    bool

	matched   []*subscriber          // scratch space
	foremost  map[string]*subscriber // scratch space
	published []publication
}

// send adds a client's message to the change. The store is to recognise it if it is sent again.
func (ch *change) send(m *message.Message) error {
	origin := m.ID
	if ch.sender != nil && ch.sender.isBridge() {
		origin = ch.sender.arrivalID(m)
	}
	return ch.sendAs(m, origin)
}

// sendAs is send for a message that the store is to recognise by another id than its own.
func (ch *change) sendAs(m *message.Message, origin message.ID) error {
	if r := ch.broker.rules.Load(); r.Scheduler && schedule.Wanted(m) {
		job, err := schedule.Parse(m, ch.turn.Now(), r.MaxSchedulerRepeats)
		if err == nil && ch.sender != nil {
			// The sender's right to make the destination is known only now.
			err = ch.eachMember(m.Destination, func(*target) error { return nil })
		}
		if err != nil {
			return err
		}
		return ch.schedule(m, m.Properties(), job, origin)
	}
	return ch.route(m, origin)
}

// route takes a message to all backlogs that its destination leads to.
func (ch *change) route(m *message.Message, origin message.ID) error {
	ch.current, ch.entered, ch.kept = ch.addParcel(m, origin), nil, false
	if d := ch.broker.destinations[m.Destination]; d != nil {
		return ch.walk(d)
	}
	ch.entered = map[*target]bool{}
	return ch.eachMember(m.Destination, ch.walk)
}

// eachMember visits the destinations that a name lists, making them on the sender's behalf.
func (ch *change) eachMember(names destination.Name, visit func(*target) error) error {
	members, err := names.Members()
	if err != nil {
		return err
	}
	for _, name := range members {
		d, err := ch.ensure(name, ch.sender)
		if ch.accepted && errors.Is(err, ErrNoDestination) {
			ch.countDiscard(discardWithDestination)
			continue
		}
		if err == nil {
			err = visit(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// countDiscard counts a dropped message, if the change succeeds.
func (ch *change) countDiscard(reason discardReason) {
	b := ch.broker
	ch.after = append(ch.after, func(*queue.Turn) { b.discards[reason].Add(1) })
}

func (ch *change) ensure(name destination.Name, by *Connection) (*target, error) {
	if ch.mayWrite {
		return ch.broker.ensure(ch.turn, name, by)
	}
	if d := ch.broker.destinations[name]; d != nil {
		return d, nil
	}
	return nil, errMustWrite
}

func (ch *change) walk(d *target) error {
	b := ch.broker
	if d.plain {
		if !ch.Enter(d, nil) {
			return nil
		}
		return ch.Keep(d, nil)
	}
	if d.plan == nil || d.planned != b.generation {
		if !ch.mayWrite {
			return errMustWrite
		}
		plan, err := route.Build(b.rules.Load().router, d.name, planner{ch})
		if err != nil {
			return err
		}
		d.plan, d.planned = plan, b.generation
	}
	if d.plan.Converges && ch.entered == nil {
		ch.entered = map[*target]bool{}
	}
	err := d.plan.Walk(ch.parcels[ch.current].message, ch)
	if !ch.kept {
		ch.countDiscard(discardUnrouted)
	}
	return err
}

// planner is the registry as package route sees it. What the rules name is made without asking for the sender's rights.
type planner struct{ ch *change }

func (p planner) Ensure(name destination.Name) (*target, error) { return p.ch.ensure(name, nil) }

func (p planner) Overlapping(pattern destination.Name) (names []destination.Name) {
	for _, d := range p.ch.broker.tree.Overlapping(pattern) {
		names = append(names, d.name)
	}
	return names
}

// Enter implements route.Visitor.
func (ch *change) Enter(d *target, via *route.VirtualTopic) bool {
	m := ch.parcels[ch.current].message
	if ch.entered[d] || via != nil && via.SelectorAware && !d.selects(m) {
		return false
	}
	if via != nil && m.Path != "" && slices.Contains(ch.broker.rules.Load().LocalVirtualTopics, *via) {
		return false
	}
	if ch.entered != nil {
		ch.entered[d] = true
	}
	return true
}

// Keep implements route.Visitor.
func (ch *change) Keep(d *target, via *route.VirtualTopic) (err error) {
	m := ch.parcels[ch.current].message
	if ch.kept = true; d.backlog != nil {
		err = ch.put(ch.current, d, d.backlog, nil)
	} else {
		err = ch.publish(d, m)
	}
	if err != nil && via != nil && via.DropOnResourceLimit && errors.Is(err, ErrLimit) {
		ch.broker.discards[discardAtLimit].Add(1)
		return nil
	}
	if advise := d.policy.Advise; advise.Delivered || advise.NoConsumers {
		unheard := d.backlog != nil && d.consumers() == 0 || d.backlog == nil && len(ch.matched) == 0
		b := ch.broker
		ch.after = append(ch.after, func(t *queue.Turn) { b.adviseArrival(t, d.name, m, advise, unheard) })
	}
	return err
}

// entries lets the subscribers of a topic share an entry for each placement, so that memory is charged once.
type entries [queue.InSpool + 1][2]*queue.Entry

// put adds a backlog to a parcel, if the limits allow. d may be nil.
func (ch *change) put(i int, d *target, bl *backlog, shared *entries) error {
	p := &ch.parcels[i]
	home, meter, err := ch.place(d, bl, p.message)
	if err != nil && ch.lossy {
		ch.broker.discards[discardAtLimit].Add(1)
		return nil
	}
	if err != nil {
		return err
	}
	if shared == nil {
		shared = new(entries)
	}
	entry := &shared[home][0]
	if meter != nil {
		entry = &shared[home][1]
	}
	if *entry == nil {
		*entry = &queue.Entry{Message: p.message, Tier: home, Meter: meter}
	}
	p.puts = append(p.puts, put{backlog: bl, entry: *entry, rank: bl.rank(p.message)})
	return nil
}

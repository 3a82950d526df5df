package broker

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
)

// The methods in this file are for operators. They check no rights, and block until their change is durable.

var errClosedByOperator = errors.New("an operator has closed the connection")

// attend runs a request and waits for its outcome, which Close waits for too. The request either fails or sees to it
// that done is called.
func (b *Broker) attend(request func(t *queue.Turn, done Done) error) error {
	b.tasksMu.Lock()
	if b.isStopping() {
		b.tasksMu.Unlock()
		return ErrStopped
	}
	b.tasks.Add(1)
	b.tasksMu.Unlock()
	defer b.tasks.Done()
	var t queue.Turn
	outcome := make(chan error, 1)
	err := request(&t, func(_ *queue.Turn, err error) { outcome <- err })
	if t.Finish(); err != nil {
		return err
	}
	return <-outcome
}

// alter builds a change with the registry locked for writing, and waits until it and all before it are durable.
func (b *Broker) alter(build func(*change) error) error {
	return b.attend(func(t *queue.Turn, done Done) error {
		return b.makeChangeOnce(t, &b.own, true, done, func(ch *change) error {
			ch.sync = true
			return build(ch)
		})
	})
}

// addressable returns the canonical form of a name that an operator may send to.
func (b *Broker) addressable(names destination.Name) (destination.Name, error) {
	r := b.rules.Load()
	names = r.canonical(names)
	members, err := names.Members()
	if err != nil {
		return names, err
	}
	for _, name := range members {
		if isPattern(name) || isAdvisory(name) || r.isService(name) {
			return names, fail(destination.ErrInvalid, "%s is a pattern, or a name that the broker keeps for itself", name)
		}
	}
	return names, names.Check()
}

// CreateDestination makes the queues and topics that a name lists, unless they exist.
func (b *Broker) CreateDestination(names destination.Name) error {
	names, err := b.addressable(names)
	if err != nil {
		return err
	}
	if names.Kind.IsTemporary() {
		return fail(destination.ErrInvalid, "only a client can make a temporary destination")
	}
	return b.alter(func(ch *change) error { return ch.eachMember(names, func(*target) error { return nil }) })
}

// DeleteDestination deletes a destination that has no consumers, and returns how many messages it had.
func (b *Broker) DeleteDestination(name destination.Name) (messages int64, err error) {
	err = b.alter(func(ch *change) error {
		d, err := b.existing(name)
		switch {
		case err != nil:
			return err
		case d.owner != nil:
			return fail(ErrInUse, "%s ends with the connection %s; close that", name, d.owner.info.ID)
		case d.consumers() > 0:
			return fail(ErrInUse, "%s has consumers; close them first", name)
		}
		messages = b.stateOf(d).Size
		b.remove(ch.turn, d)
		return nil
	})
	return messages, err
}

// SetPaused stops a queue's dispatch or lets it go on. That lasts across a restart.
func (b *Broker) SetPaused(name destination.Name, paused bool) error {
	return b.alter(func(ch *change) error {
		bl, err := b.existingQueue(name)
		if err != nil {
			return err
		}
		if bl.queue.Suspend(ch.turn, paused); bl.durable {
			ch.defines, ch.edit = bl, func(d *definition) { d.Paused = paused }
		}
		return nil
	})
}

// existingQueue needs the registry's lock.
func (b *Broker) existingQueue(name destination.Name) (*backlog, error) {
	if name.Kind.IsTopic() {
		return nil, fail(destination.ErrInvalid, "%s is not a queue: a topic's messages are in its subscriptions", name)
	}
	d, err := b.existing(name)
	if err != nil {
		return nil, err
	}
	return d.backlog, nil
}

// existingDurable needs the registry's lock.
func (b *Broker) existingDurable(clientID, name string) (*subscriber, error) {
	if s := b.durables[durableKey{clientID: clientID, name: name}]; s != nil {
		return s, nil
	}
	return nil, fail(ErrNoSubscription, "client %q has no durable subscription %q", clientID, name)
}

// DeleteSubscription deletes a durable subscription that is offline, and returns how many messages it had.
func (b *Broker) DeleteSubscription(clientID, name string) (messages int64, err error) {
	err = b.alter(func(ch *change) error {
		s, err := b.existingDurable(clientID, name)
		if err != nil {
			return err
		}
		if s.consumers > 0 {
			return fail(ErrInUse, "the subscription %q of client %q is active; close its consumer first", name, clientID)
		}
		messages = s.backlog.queue.Counters.Size.Load()
		b.deleteDurable(ch.turn, s, "")
		return nil
	})
	return messages, err
}

// Disconnect has a connection's protocol end it. It does not wait for that.
func (b *Broker) Disconnect(id string) error {
	b.mu.RLock()
	c := b.connections[id]
	if b.mu.RUnlock(); c == nil {
		return fail(ErrNotFound, "there is no connection %q", id)
	}
	c.peer.Close(errClosedByOperator)
	return nil
}

// Inject sends an operator's message, which gets an id of the broker's. It fails at a limit.
func (b *Broker) Inject(content message.Content, user string) (m *message.Message, err error) {
	if content.Destination, err = b.addressable(content.Destination); err != nil {
		return nil, err
	}
	err = b.attend(func(t *queue.Turn, done Done) (err error) {
		r := b.rules.Load()
		if content.Header = r.adjust(content.Header, t.Now()); r.Security.PopulateUserID {
			content.UserID = user
		}
		if m, err = b.compose(t, content); err != nil {
			return fail(ErrMalformed, "cannot make the message: %v", err)
		}
		if !r.Scheduler && schedule.Wanted(m) {
			return fail(schedule.ErrInvalid, "cannot delay the message, as schedulerSupport is false")
		}
		return b.makeChange(t, new(pipeline), done, func(ch *change) error { return ch.send(m) })
	})
	return m, err
}

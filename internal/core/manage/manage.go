// Package manage has the changes that operators make. Each call blocks until its change is durable.
//
// Rights are checked before the call. user.go has what applies besides to an operator who is not an administrator.
package manage

import (
	"errors"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

var errClosedByOperator = errors.New("an operator has closed the connection")

// Operator changes one broker.
type Operator struct {
	broker *broker.Broker
	// user is nil for an administrator.
	user *security.Principal
}

// New returns the operator of a broker.
func New(b *broker.Broker) *Operator { return &Operator{broker: b} }

// alter runs change with the registry locked for writing, and then waits until all that was committed is durable.
func (o *Operator) alter(change func(*queue.Turn, *broker.Registry) error) error {
	return o.broker.Wait(func(t *queue.Turn, done commit.Done) {
		r := o.broker.Lock()
		defer r.Unlock()
		r.Submit(t, nil, done, func(batch *broker.Batch) error {
			batch.Sync = true
			return change(t, r)
		})
	})
}

// addressable returns the canonical form of a name that an operator may send to.
func addressable(b *broker.Broker, names destination.Name) (destination.Name, error) {
	names = b.Rules().Canonical(names)
	members, err := names.Members()
	if err != nil {
		return names, err
	}
	for _, name := range members {
		if name.IsWildcard() || name.IsAdvisory() || b.IsService(name) {
			return names, failure.New(destination.ErrInvalid, "%s is a pattern, or a name that the broker keeps for itself", name)
		}
	}
	return names, names.Check()
}

// Addressable returns the canonical form of a name, or why an operator may not send to it.
func (o *Operator) Addressable(names destination.Name) (destination.Name, error) {
	return addressable(o.broker, names)
}

// CreateDestination makes the queues and topics that a name lists, unless they exist.
func (o *Operator) CreateDestination(names destination.Name) error {
	names, err := addressable(o.broker, names)
	if err != nil {
		return err
	}
	if names.Kind.IsTemporary() {
		return failure.New(destination.ErrInvalid, "only a client can make a temporary destination")
	}
	if err := o.ensureForUser(names); err != nil {
		return err
	}
	return o.broker.CommitAndWait(func(batch *broker.Batch) error {
		batch.Sync = true
		return batch.Ensure(names)
	})
}

// DeleteDestination deletes a destination that has no consumers, and returns how many messages it had.
func (o *Operator) DeleteDestination(name destination.Name) (messages int64, err error) {
	err = o.alter(func(t *queue.Turn, r *broker.Registry) error {
		d, err := r.Existing(name)
		switch {
		case err != nil:
			return err
		case d.Owner != nil:
			return failure.New(failure.ErrInUse, "%s ends with the connection %s; close that", name, d.Owner.Info.ID)
		case d.Consumers() > 0:
			return failure.New(failure.ErrInUse, "%s has consumers; close them first", name)
		}
		for _, bl := range d.OwnBacklogs() {
			messages += bl.Queue.Counters.Size.Load()
		}
		r.Remove(t, d)
		return nil
	})
	return messages, err
}

// SetPaused stops a queue's dispatch or lets it go on. That lasts across a restart.
func (o *Operator) SetPaused(name destination.Name, paused bool) error {
	return o.alter(func(t *queue.Turn, r *broker.Registry) error {
		bl, err := existingQueue(r, name)
		if err != nil {
			return err
		}
		bl.Queue.Suspend(t, paused)
		if definition, ok := bl.Definition.(*catalog.Queue); ok && bl.Durable {
			bl.Redefine(t, func() { definition.Paused = paused })
		}
		return nil
	})
}

func existingQueue(r *broker.Registry, name destination.Name) (*broker.Backlog, error) {
	if name.Kind.IsTopic() {
		return nil, failure.New(destination.ErrInvalid, "%s is not a queue: a topic's messages are in its subscriptions", name)
	}
	d, err := r.Existing(name)
	if err != nil {
		return nil, err
	}
	return d.Backlog, nil
}

func existingDurable(r *broker.Registry, clientID, name string) (*broker.Subscription, error) {
	if s := r.Subscription(broker.SubscriptionKey{ClientID: clientID, Name: name}); s != nil {
		return s, nil
	}
	return nil, failure.New(failure.ErrNoSubscription, "client %q has no durable subscription %q", clientID, name)
}

// DeleteSubscription deletes a durable subscription that is offline, and returns how many messages it had.
func (o *Operator) DeleteSubscription(clientID, name string) (messages int64, err error) {
	err = o.alter(func(t *queue.Turn, r *broker.Registry) error {
		s, err := existingDurable(r, clientID, name)
		if err != nil {
			return err
		}
		if s.Consumers > 0 {
			return failure.New(failure.ErrInUse, "the subscription %q of client %q is active; close its consumer first", name, clientID)
		}
		messages = s.Backlog.Queue.Counters.Size.Load()
		r.Unsubscribe(t, s, nil)
		return nil
	})
	return messages, err
}

// Disconnect asks a connection's protocol to end it. It does not wait for that.
func (o *Operator) Disconnect(id string) error {
	r := o.broker.RLock()
	c := r.Connection(id)
	r.RUnlock()
	if c == nil {
		return failure.New(failure.ErrNotFound, "there is no connection %q", id)
	}
	c.Peer.Close(errClosedByOperator)
	return nil
}

// Inject sends an operator's message, which gets an id of the broker's. It fails at a limit.
func (o *Operator) Inject(content message.Content, by *security.Principal) (m *message.Message, err error) {
	b, rules := o.broker, o.broker.Rules()
	if content.Destination, err = addressable(b, content.Destination); err != nil {
		return nil, err
	}
	var t queue.Turn
	content.Header = rules.Adjust(content.Header, t.Now())
	if rules.Security.PopulateUserID {
		content.UserID = by.Name
	}
	if m, err = b.Compose(&t, content); err != nil {
		return nil, failure.New(failure.ErrMalformed, "cannot make the message: %v", err)
	}
	m, more, err := rules.Interceptor.Apply(intercept.Sender{Principal: by}, m, t.Now())
	if err != nil {
		return nil, err
	}
	if !rules.Scheduler && schedule.Wanted(m) {
		return nil, failure.New(schedule.ErrInvalid, "cannot delay the message, as schedulerSupport is false")
	}
	if err := b.Features.Limiter.AdmitSends(o.user, m, 1); err != nil {
		return nil, err
	}
	if err := o.ensureTargets(append([]*message.Message{m}, more...)); err != nil {
		return nil, err
	}
	return m, b.CommitAndWait(func(batch *broker.Batch) error {
		batch.Handling = info.Handling{Action: info.Sent, Operator: by.Name}
		return batch.SendAll(m, more, store.OriginOf(m.ID))
	})
}

// NoteDamage makes the backlogs that hold these messages read them, and count those that are damaged. It does not block.
func (o *Operator) NoteDamage(sequences []uint64) {
	o.broker.Tasks.Go(func() {
		var keys store.Keys
		for rank := range uint8(store.MaxRank + 1) {
			for _, sequence := range sequences {
				keys.Add(store.KeyOf(rank, sequence))
			}
		}
		for _, bl := range o.broker.Backlogs() {
			bl.Queue.Verify(&keys)
		}
	})
}

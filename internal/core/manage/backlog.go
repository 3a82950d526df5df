package manage

import (
	"iter"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/discard"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/store"
)

// Backlog is a queue or a durable subscription. Each method that changes it acts on those listed messages that still
// wait, and returns how many that was. What it sends is never taken for a duplicate.
type Backlog struct {
	broker  *broker.Broker
	backlog *broker.Backlog
	// handling is what observers are told of a change.
	handling info.Handling
	// user is nil for an administrator.
	user *security.Principal
}

// As returns the backlog for an operator, whom the history of its messages names.
func (x Backlog) As(operator string) Backlog {
	x.handling = info.Handling{Operator: operator, From: x.backlog.Name}
	return x
}

// Queue finds a queue's backlog.
func (o *Operator) Queue(name destination.Name) (Backlog, error) {
	r := o.broker.RLock()
	defer r.RUnlock()
	bl, err := existingQueue(r, name)
	return Backlog{broker: o.broker, backlog: bl}, err
}

// Durable finds a durable subscription's backlog.
func (o *Operator) Durable(clientID, name string) (Backlog, error) {
	r := o.broker.RLock()
	defer r.RUnlock()
	s, err := existingDurable(r, clientID, name)
	if err != nil {
		return Backlog{}, err
	}
	return Backlog{broker: o.broker, backlog: s.Backlog}, nil
}

// Source returns the queue's name, or the topics that the subscription collects from.
func (x Backlog) Source() destination.Name {
	if s := x.backlog.Subscription; s != nil {
		return s.Topics
	}
	return x.backlog.Name
}

// Size counts the messages that wait and those in flight.
func (x Backlog) Size() int64 { return x.backlog.Queue.Counters.Size.Load() }

// Damaged returns the keys of the waiting messages that are known to be damaged.
func (x Backlog) Damaged() *store.Keys { return x.backlog.Queue.Damaged() }

// Scan lists the messages that the backlog has now, as queue.Queue.Scan does.
func (x Backlog) Scan(scope queue.Scope) iter.Seq2[queue.Listed, error] {
	scope.Before = x.broker.Log.NextSequence()
	return x.backlog.Queue.Scan(scope)
}

// Delete drops messages.
func (x Backlog) Delete(listed []queue.Listed) (int, error) {
	x.handling.Action = info.Deleted
	count, err := x.move(listed, func(*broker.Batch, queue.Listed) error { return nil })
	x.broker.Discards.Add(discard.Deleted, int64(count))
	return count, err
}

// Forward sends messages to a destination, as a client would. With move they leave the backlog in the same batch.
// Without messages it only checks the destination.
func (x Backlog) Forward(listed []queue.Listed, to destination.Name, move bool) (int, error) {
	to, err := addressable(x.broker, to)
	if err != nil {
		return 0, err
	}
	if move && x.backlog.Subscription == nil && to == x.backlog.Name {
		return 0, failure.New(destination.ErrInvalid, "the messages are in %s already", to)
	}
	outgoing, err := x.prepare(listed, func(l queue.Listed, nowMillis int64) (*message.Message, error) {
		return x.forwarded(l, to, move, nowMillis)
	})
	if err != nil {
		return 0, err
	}
	send := func(batch *broker.Batch, l queue.Listed) error { return route(batch, outgoing[l.Key]) }
	x.handling.Action, x.handling.To = info.Moved, to
	if !move {
		x.handling.Action = info.Copied
		return x.copy(listed, send)
	}
	return x.move(listed, send)
}

func (x Backlog) forwarded(l queue.Listed, to destination.Name, move bool, nowMillis int64) (*message.Message, error) {
	header, properties := afresh(l.Message, nowMillis)
	header.Destination = to
	if x.user != nil && x.broker.Rules().Security.PopulateUserID {
		header.UserID = x.user.Name
	}
	if !move {
		properties = properties.With(message.CopyProperty, x.broker.NextID().String())
	}
	// A dead letter keeps its origin wherever it goes, so that it can still be retried from there.
	if header.OriginalDestination.IsZero() {
		properties = x.backlog.Origin(x.backlog.Where(l.Destination)).Record(&header, properties)
	} else {
		properties = countRetry(l.Message, properties)
	}
	return l.Message.Revise(header, properties)
}

// route sends the versions of a message. It fails unless some backlog gets one.
func route(batch *broker.Batch, versions []*message.Message) error {
	first := len(batch.Messages)
	for _, m := range versions {
		if err := batch.Route(m, store.Origin{}); err != nil {
			return err
		}
	}
	if m := versions[0]; !slices.ContainsFunc(batch.Messages[first:], isDelivered) {
		return failure.New(failure.ErrUnwanted, "no queue or subscription would get the message %s from %s, so it would be lost there", m.MessageID(), m.Destination)
	}
	return nil
}

// isDelivered reports whether a message goes anywhere but into history.
func isDelivered(m commit.Routed) bool {
	return slices.ContainsFunc(m.Puts, func(put commit.Put) bool { return !catalog.IsHistory(put.Backlog.Described()) })
}

// Retry moves dead letters, whose origins CheckRetry has passed, straight into the backlogs that they died in.
// It applies no routing, which would give them again to others who have had them.
func (x Backlog) Retry(listed []queue.Listed) (int, error) {
	outgoing, err := x.prepare(listed, retried)
	if err != nil {
		return 0, err
	}
	x.handling.Action = info.Retried
	return x.move(listed, func(batch *broker.Batch, l queue.Listed) (err error) {
		m, origin := outgoing[l.Key][0], l.Message.Origin()
		if m.Destination != origin.Destination { // A rule has sent it elsewhere.
			return route(batch, outgoing[l.Key])
		}
		if origin.Subscription == "" {
			return batch.PutInQueue(m, origin.Destination)
		}
		var s *broker.Subscription
		batch.View(func(r *broker.Registry) { s, err = existingDurable(r, origin.ClientID, origin.Subscription) })
		if err != nil {
			return err
		}
		return batch.Put(m, x.broker.Lookup(origin.Destination), s.Backlog)
	})
}

func retried(l queue.Listed, nowMillis int64) (*message.Message, error) {
	header, properties := afresh(l.Message, nowMillis)
	properties = message.Origin{}.Record(&header, countRetry(l.Message, properties)).Without(message.CauseProperty)
	header.Destination, header.Expiration = l.Message.Origin().Destination, 0
	return l.Message.Revise(header, properties)
}

// CheckRetry returns why a message from an origin cannot be retried, or nil. A queue that has gone is made again.
func (x Backlog) CheckRetry(origin message.Origin) error {
	name := origin.Destination
	r := x.broker.RLock()
	defer r.RUnlock()
	switch {
	case name.IsZero():
		return failure.New(failure.ErrNoDestination, "it records no original destination")
	case origin.Subscription != "":
		s, err := existingDurable(r, origin.ClientID, origin.Subscription)
		if err == nil && !broker.Covers(s.Members, name) {
			err = failure.New(failure.ErrNoSubscription, "the subscription %q of client %q no longer reads %s", origin.Subscription, origin.ClientID, name)
		}
		return err
	case name.Kind.IsTopic():
		return failure.New(failure.ErrNoSubscription, "it comes from %s but records no durable subscription; moving it there would give it to all subscribers", name)
	case name == x.backlog.Name:
		return failure.New(destination.ErrInvalid, "it is in its original destination already")
	case r.Destination(name) != nil:
		return nil
	case name.Kind.IsTemporary() || name.IsComposite():
		return failure.New(failure.ErrNoDestination, "%s does not exist", name)
	}
	_, err := addressable(x.broker, name)
	return err
}

// afresh returns the header and the properties of a message that arrives anew, with no deliveries counted.
func afresh(m *message.Message, nowMillis int64) (message.Header, message.Map) {
	header := m.Header
	header.Redeliveries, header.InTime = 0, nowMillis
	return header, m.Properties()
}

// countRetry marks the properties of a dead letter that is sent on, so that its next death is a new one.
func countRetry(m *message.Message, properties message.Map) message.Map {
	if properties.Get(message.CauseProperty) == nil && properties.Get(message.OriginalExpirationProperty) == nil {
		return properties
	}
	return properties.With(message.RetriesProperty, m.Retries()+1)
}

// prepare returns the versions in which each listed message is sent on, by its key. It comes before the batch is built,
// as a user's messages pass the send hook, which may block.
func (x Backlog) prepare(listed []queue.Listed, revise func(queue.Listed, int64) (*message.Message, error)) (_ map[store.Key][]*message.Message, err error) {
	defer panics.Recover("send a message on", &err)
	outgoing, now := make(map[store.Key][]*message.Message, len(listed)), time.Now().UnixMilli()
	for i, l := range listed {
		m, err := revise(l, now)
		if err == nil && i == 0 {
			err = x.broker.Features.Limiter.AdmitSends(x.user, m, len(listed))
		}
		if err == nil {
			outgoing[l.Key], err = x.asSentByUser(m, now)
		}
		if err != nil {
			return nil, err
		}
	}
	return outgoing, nil
}

// action adds to a batch what follows from one listed message.
type action func(*broker.Batch, queue.Listed) error

func (x Backlog) copy(listed []queue.Listed, act action) (int, error) {
	x.broker.Quota.AwaitDisk(new(queue.Turn), nil)
	err := x.broker.CommitAndWait(func(batch *broker.Batch) error {
		batch.Handling = x.handling
		for _, l := range listed {
			if err := act(batch, l); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return len(listed), nil
}

// move takes messages out of the backlog, in one batch if it can. On a full store the space for later messages comes
// from moving earlier ones, so it takes smaller steps, and waits for the store to free that space.
func (x Backlog) move(listed []queue.Listed, act action) (moved int, err error) {
	const pause, patience = 250 * time.Millisecond, 10 * time.Second
	for step, waited := len(listed), time.Duration(0); len(listed) > 0; {
		step = min(step, len(listed))
		count, err := x.moveAtOnce(listed[:step], act)
		switch {
		case err == nil:
			moved += count
			listed, step, waited = listed[step:], 2*step, 0
		case !quota.LacksSpace(err) || waited >= patience:
			return moved, err
		case step > 1:
			step /= 2
		case x.broker.Tasks.Sleep(pause):
			waited += pause
		default:
			return moved, failure.ErrStopped
		}
	}
	return moved, nil
}

// moveAtOnce leaves the messages in their places if it fails.
func (x Backlog) moveAtOnce(listed []queue.Listed, act action) (int, error) {
	x.broker.Quota.AwaitDisk(new(queue.Turn), nil)
	taken := x.backlog.Queue.Take(listed)
	claimed := slices.DeleteFunc(slices.Clone(taken), func(d *queue.Delivery) bool { return d == nil })
	err := x.broker.CommitAndWait(func(batch *broker.Batch) error {
		batch.Purpose, batch.Handling = store.Moving, x.handling
		batch.Settle(claimed...)
		batch.Report(broker.TakenOut, claimed...)
		var freedBytes int64
		for i, d := range taken {
			if d == nil {
				continue
			}
			if err := act(batch, listed[i]); err != nil {
				return err
			}
			freedBytes += x.backlog.FreedBy(d, listed[i].Message)
		}
		return batch.CheckMove(x.backlog, freedBytes)
	})
	if err != nil {
		queue.InTurn(func(t *queue.Turn) { queue.Return(t, claimed, false) })
		return 0, err
	}
	return len(claimed), nil
}

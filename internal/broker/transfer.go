package broker

import (
	"iter"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// Backlog is a queue or a durable subscription, for an operator. Each method that changes it acts on those
// listed messages that still wait, and returns how many that was. What it sends has no origin, so no audit drops it.
type Backlog struct{ backlog *backlog }

// Queue finds a queue's backlog.
func (b *Broker) Queue(name destination.Name) (Backlog, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	bl, err := b.existingQueue(name)
	return Backlog{bl}, err
}

// Durable finds a durable subscription's backlog.
func (b *Broker) Durable(clientID, name string) (Backlog, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	s, err := b.existingDurable(clientID, name)
	if err != nil {
		return Backlog{}, err
	}
	return Backlog{s.backlog}, nil
}

// Size counts the messages that wait and those in flight.
func (x Backlog) Size() int64 { return x.backlog.queue.Counters.Size.Load() }

// Scan lists the messages that the backlog has now, as queue.Queue.Scan does.
func (x Backlog) Scan(scope queue.Scope) iter.Seq2[queue.Listed, error] {
	b := x.backlog.broker
	b.sequencer.Lock()
	defer b.sequencer.Unlock()
	scope.Before = b.lastSequence + 1
	return x.backlog.queue.Scan(scope)
}

// Delete drops messages.
func (x Backlog) Delete(listed []queue.Listed) (int, error) {
	done, err := x.commit(listed, true, func(*change, int) error { return nil })
	x.backlog.broker.discards[discardDeleted].Add(int64(done))
	return done, err
}

// Forward sends messages to a destination, as a client would. With move they leave the backlog in the same change.
// Without messages it only checks the destination.
func (x Backlog) Forward(listed []queue.Listed, to destination.Name, move bool) (int, error) {
	bl := x.backlog
	to, err := bl.broker.addressable(to)
	if err != nil {
		return 0, err
	}
	if move && to == bl.name {
		return 0, fail(destination.ErrInvalid, "the messages are in %s already", to)
	}
	messages, err := reviseAll(listed, func(l queue.Listed, header *message.Header, properties message.Map) message.Map {
		if !move {
			properties = properties.With(copyProperty, bl.broker.nextID().String())
		}
		// A dead letter keeps its origin wherever it goes, so that it can still be retried from there.
		if header.Destination = to; header.OriginalDestination.IsZero() {
			header.OriginalDestination = bl.whereIs(queue.Dispatch{Destination: l.Destination})
			return bl.stamp(properties)
		}
		return revived(l.Message, properties)
	})
	if err != nil {
		return 0, err
	}
	return x.commit(listed, move, func(ch *change, i int) error {
		first := len(ch.parcels)
		if err := ch.route(messages[i], message.ID{}); err != nil {
			return err
		}
		if move && !slices.ContainsFunc(ch.parcels[first:], func(p parcel) bool { return len(p.puts) > 0 }) {
			return fail(ErrUnwanted, "no queue or subscription would get the message %s from %s, so moving it there would lose it", messages[i].MessageID(), to)
		}
		return nil
	})
}

// Retry moves dead letters, whose origins CheckRetry has passed, straight into the backlogs that they died in.
// It applies no routing, which would give them again to others who have had them.
func (x Backlog) Retry(listed []queue.Listed) (int, error) {
	messages, err := reviseAll(listed, func(l queue.Listed, header *message.Header, properties message.Map) message.Map {
		header.Destination, header.OriginalDestination, header.Expiration = header.OriginalDestination, destination.Name{}, 0
		return revived(l.Message, properties).Without(CauseProperty, clientIDProperty, subscriptionProperty)
	})
	if err != nil {
		return 0, err
	}
	b := x.backlog.broker
	return x.commit(listed, true, func(ch *change, i int) error {
		origin, parcel := OriginOf(listed[i].Message), ch.addParcel(messages[i], message.ID{})
		if origin.Subscription != "" {
			s, err := b.existingDurable(origin.ClientID, origin.Subscription)
			if err != nil {
				return err
			}
			return ch.put(parcel, b.destinations[origin.Destination], s.backlog, nil)
		}
		d, err := ch.ensure(origin.Destination, nil)
		if err != nil {
			return err
		}
		return ch.put(parcel, d, d.backlog, nil)
	})
}

// CheckRetry returns why a message from an origin cannot be retried, or nil. A queue that has gone is made again.
func (x Backlog) CheckRetry(origin Origin) error {
	b, name := x.backlog.broker, origin.Destination
	b.mu.RLock()
	defer b.mu.RUnlock()
	switch {
	case name.IsZero():
		return fail(ErrNoDestination, "it records no original destination")
	case origin.Subscription != "":
		s, err := b.existingDurable(origin.ClientID, origin.Subscription)
		if err == nil && !covers(s.members, name) {
			err = fail(ErrNoSubscription, "the subscription %q of client %q no longer reads %s", origin.Subscription, origin.ClientID, name)
		}
		return err
	case name.Kind.IsTopic():
		return fail(ErrNoSubscription, "it comes from %s but records no durable subscription; moving it there would give it to all subscribers", name)
	case name == x.backlog.name:
		return fail(destination.ErrInvalid, "it is in its original destination already")
	case b.destinations[name] != nil:
		return nil
	case name.Kind.IsTemporary() || name.IsComposite():
		return fail(ErrNoDestination, "%s does not exist", name)
	}
	_, err := b.addressable(name)
	return err
}

// reviseAll makes the messages that take the place of listed ones. Their deliveries are counted afresh.
func reviseAll(listed []queue.Listed, edit func(queue.Listed, *message.Header, message.Map) message.Map) (_ []*message.Message, err error) {
	defer panics.Recover("revise a message", &err)
	messages := make([]*message.Message, len(listed))
	var t queue.Turn
	for i, l := range listed {
		header := l.Message.Header
		header.Redeliveries, header.InTime = 0, t.Now()
		properties := edit(l, &header, l.Message.Properties())
		if messages[i], err = l.Message.Revise(header, properties); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// commit makes one change, to which add adds what follows from each listed message. With take the messages leave the
// backlog, or are back in their places if the change fails; and on a full store there may be several changes.
func (x Backlog) commit(listed []queue.Listed, take bool, add func(ch *change, i int) error) (int, error) {
	if !take {
		return x.commitOnce(listed, false, add)
	}
	return x.backlog.broker.moveAsSpaceAllows(len(listed), func(first, end int) (int, error) {
		return x.commitOnce(listed[first:end], true, func(ch *change, i int) error { return add(ch, first+i) })
	})
}

func (x Backlog) commitOnce(listed []queue.Listed, take bool, add func(ch *change, i int) error) (count int, err error) {
	if len(listed) == 0 {
		return 0, nil
	}
	b := x.backlog.broker
	var taken, settles []*queue.Delivery
	err = b.attend(func(t *queue.Turn, done Done) error {
		b.await(t, b.unwritten, nil)
		if count = len(listed); take {
			taken = x.backlog.queue.Take(listed)
			settles = slices.DeleteFunc(slices.Clone(taken), func(d *queue.Delivery) bool { return d == nil })
			count = len(settles)
		}
		return b.makeChange(t, new(pipeline), done, func(ch *change) error {
			ch.settles = settles
			if take {
				return ch.move(x.backlog, listed, taken, add)
			}
			for i := range listed {
				if err := add(ch, i); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		queue.InTurn(func(t *queue.Turn) { queue.Return(t, settles, false) })
		return 0, err
	}
	return count, nil
}

// move has add add what follows from each listed message that was taken from a backlog.
func (ch *change) move(from *backlog, listed []queue.Listed, taken []*queue.Delivery, add func(ch *change, i int) error) error {
	ch.stored.Purpose = store.Moving
	var freedBytes int64
	for i, d := range taken {
		if d == nil {
			continue
		}
		if err := add(ch, i); err != nil {
			return err
		}
		freedBytes += freedBy(d, listed[i].Message)
	}
	return ch.checkStoreUsage(from, freedBytes)
}

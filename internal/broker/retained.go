package broker

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// RetainProperty makes a message its topic's retained one, if it is true. An empty body leaves the topic none.
	RetainProperty = "ActiveMQ.Retain"
	// RetainedProperty takes its place in the copy that later subscribers get.
	RetainedProperty = "ActiveMQ.Retained"
)

// retainer stores the retained messages of all topics in one backlog. They are in memory too, because a subscriber
// gets them under the registry's lock, so that no live message can overtake them.
type retainer struct {
	// backlog is made with the first message, under the registry's lock.
	backlog *backlog
	bytes   atomic.Int64
	// damaged counts those that could not be read at the start, whose topics are therefore unknown.
	damaged int64
}

// retainedSlot has a topic's retained message.
type retainedSlot struct {
	mu      sync.Mutex // guards what follows
	message *message.Message
	// keys are those that the store may hold for the topic: more than one only after it has refused a change.
	keys []store.Key
}

func (s *retainedSlot) get() *message.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.message
}

// set replaces the message of a locked slot. m may be nil.
func (r *retainer) set(s *retainedSlot, m *message.Message) {
	r.bytes.Add(sizeOf(m) - sizeOf(s.message))
	s.message = m
}

func sizeOf(m *message.Message) int64 {
	if m == nil {
		return 0
	}
	return m.Size()
}

// IsSet reports whether a message has a property that is true, or a string that says so.
func IsSet(m *message.Message, property string) bool {
	value := m.Directive(property)
	return value.Bool || strings.EqualFold(value.String, "true")
}

// retainIfAsked has the change replace a topic's retained message, if m asks for that.
func (ch *change) retainIfAsked(d *target, m *message.Message) error {
	if !IsSet(m, RetainProperty) || d.name.Kind.IsTemporary() {
		return nil
	}
	body, err := m.Body()
	if err != nil {
		return err
	}
	if len(body.Bytes)+len(body.Map)+len(body.Stream) == 0 {
		ch.clearRetained(d)
		return nil
	}
	if m, err = m.Revise(headerIn(m, d.name), m.Properties().Without(RetainProperty).With(RetainedProperty, true)); err != nil {
		return err
	}
	if err := ch.makeRoomToRetain(d, m); errors.Is(err, ErrLimit) && ch.force {
		// A will cannot be refused, so it is only delivered. The message that it was to replace is out of date.
		ch.broker.discards[discardAtLimit].Add(1)
		ch.clearRetained(d)
		return nil
	} else if err != nil {
		return err
	}
	i := len(ch.parcels)
	ch.addHidden(ch.broker.retainer.backlog, m, message.ID{}, nil)
	ch.numbered = append(ch.numbered, func() { ch.swapRetained(&d.last, m, []store.Key{ch.parcels[i].sequence}) })
	return nil
}

func (ch *change) clearRetained(d *target) {
	ch.numbered = append(ch.numbered, func() { ch.swapRetained(&d.last, nil, nil) })
}

// makeRoomToRetain refuses a message where it would otherwise wait, since no consumer frees the room of a retained one.
func (ch *change) makeRoomToRetain(d *target, m *message.Message) error {
	b, r := ch.broker, &ch.broker.retainer
	limit, growth := b.rules.Load().Limits.MemoryBytes/retainedShare, m.Size()-sizeOf(d.last.get())
	if limit > 0 && growth > 0 && r.bytes.Load()+growth > limit {
		return fail(ErrLimit, "cannot retain a message on %s: retained messages may take %d bytes, a quarter of memoryUsage", d.name, limit)
	}
	if r.backlog == nil {
		if !ch.mayWrite {
			return errMustWrite
		}
		r.backlog = &backlog{broker: b, id: b.nextBacklogID(), durable: true, definition: definition{Kind: kindRetained}}
		b.define(ch.turn, r.backlog, nil)
	}
	return ch.refusal(b.storeLimit(d.policy), d, m, d.policy)
}

// swapRetained runs under the sequencer, so that memory and the store agree on which message is the last.
func (ch *change) swapRetained(s *retainedSlot, m *message.Message, keys []store.Key) {
	r := &ch.broker.retainer
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced, removed := s.message, s.keys
	for _, key := range removed {
		ch.stored.Removes = append(ch.stored.Removes, store.Ref{Backlog: r.backlog.id, Key: key})
	}
	r.set(s, m)
	s.keys = keys
	ch.undo = append(ch.undo, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.keys = append(s.keys, removed...); s.message == m {
			r.set(s, replaced)
		}
	})
}

// forgetRetained drops a topic's retained message: any, or only one that has expired. The registry is locked.
func (b *Broker) forgetRetained(t *queue.Turn, d *target, why discardReason) {
	s := &d.last
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.message == nil || why == discardExpired && !s.message.ExpiredAt(t.Now()) {
		return
	}
	for _, key := range s.keys {
		b.retainer.backlog.Remove(queue.InStore, key)
	}
	b.retainer.set(s, nil)
	s.keys = nil
	b.discards[why].Add(1)
}

func (b *Broker) restoreRetained(stored *storedBacklog) error {
	b.retainer.backlog = &backlog{broker: b, id: stored.id, durable: true, definition: stored.definition}
	b.retainer.damaged = int64(stored.keys.GetCardinality())
	return b.readIntact(stored.keys.ToArray(), "a retained message", func(key store.Key, m *message.Message) {
		b.retainer.damaged--
		d := b.destinations[m.Destination]
		if d == nil {
			d = b.register(m.Destination.Clone(), nil)
		}
		b.retainer.set(&d.last, m)
		d.last.keys = append(d.last.keys, key)
	})
}

// readIntact visits stored messages in the order of their keys, which ascend. It logs and passes those that are damaged.
func (b *Broker) readIntact(keys []store.Key, what string, visit func(store.Key, *message.Message)) error {
	for len(keys) > 0 {
		next := 0
		err := b.read(b.store, keys, func(key store.Key, m *message.Message) bool {
			visit(key, m)
			next, _ = slices.BinarySearch(keys, key+1)
			return true
		})
		if !errors.Is(err, store.ErrDamaged) {
			return err
		}
		b.log.Error("cannot read "+what, "error", err)
		keys = keys[min(next+1, len(keys)):]
	}
	return nil
}

// pastOf returns what a new subscriber gets of the messages that a topic has had.
func (c *Consumer) pastOf(d *target, nowMillis int64) (past []*message.Message) {
	if !c.info.Retroactive && (!d.policy.AlwaysRetroactive || c.info.NoDefaultRecovery) {
		return nil
	}
	if !d.policy.Recovery.Implicit || !c.info.NoDefaultRecovery {
		past = d.retained.current(d.policy.Recovery, nowMillis)
	}
	retained := d.last.get()
	if retained == nil {
		return past
	}
	if i := slices.IndexFunc(past, func(m *message.Message) bool { return m.ID == retained.ID }); i >= 0 {
		past[i] = retained
		return past
	}
	return slices.Insert(past, 0, retained)
}

// Recall gives the consumer the retained messages of the topics that a name or pattern stands for, as far as it may
// read them. A consumer of a queue gets them through that queue.
func (c *Consumer) Recall(t *queue.Turn, topics destination.Name) {
	b := c.connection.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	bl := c.connection.backlogFor(c.info)
	if c.subscriber != nil {
		bl = c.subscriber.backlog
	}
	if bl == nil {
		return
	}
	ch := b.newChange(t, &c.connection.pipeline)
	ch.lossy = true
	for _, d := range b.matching(b.rules.Load().canonical(topics)) {
		m := d.last.get()
		if m != nil && !m.ExpiredAt(t.Now()) && !c.connection.mayNotRead(d.name) && (c.subscriber == nil || c.subscriber.mayRead(d.name)) {
			_ = ch.put(ch.addParcel(m, message.ID{}), d, bl, nil) // A lossy change cannot fail.
		}
	}
	ch.commit(b.logFailure("give a consumer the retained messages"))
}

package mqtt

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/core/session"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
	"github.com/godwit-mq/godwit/internal/queue"
)

// subscription is a filter, and the link's end of the consumer that serves it.
type subscription struct {
	wire.Subscription
	link    *link
	backing backing
	// core is nil while the consumer is not open, and note unless the session is durable.
	core       *broker.Consumer
	note       *session.Note
	identifier uint32
	// retired is set if the client has unsubscribed, but the backlog may still have the only copies for other filters.
	retired bool

	// load counts the messages that it has been given and is not finished with. limit is how many there may be, and
	// 0 until the client has been told of the subscription.
	load, limit atomic.Int32
	// acknowledged is set if its QoS lets messages take up the window.
	acknowledged atomic.Bool
}

// backing is what a filter's consumer reads: a destination, or a durable subscription to it.
type backing struct {
	destination  destination.Name
	subscription string
}

func (s *subscription) isShared() bool {
	_, shared, _ := wire.SplitFilter(s.Filter)
	return shared
}

// consumer describes the subscription's consumer, as far as that tells what it reads.
func (s *subscription) consumer() info.Consumer {
	shared := s.isShared()
	return info.Consumer{Destination: s.backing.destination, Subscription: s.backing.subscription, Sharing: info.Sharing{Shared: shared, Global: shared}}
}

// collects reports whether the subscription outlasts its consumer.
func (s *subscription) collects() bool {
	return s.backing.subscription != "" || s.backing.destination.Kind == destination.Queue
}

// matching gives a client one copy of a message that several of its filters match, at the highest QoS. A filter with an
// option that shows in the message, or drops it, has its own copy.
func (s *subscription) matching() info.Matching {
	topics, shared, _ := wire.SplitFilter(s.Filter)
	matching := info.Matching{SkipReserved: topics[0] == '+' || topics[0] == '#', Retired: s.retired}
	if !shared && s.identifier == 0 && !s.NoLocal && !s.RetainAsPublished {
		matching.Precedence = int8(s.QoS) + 1
	}
	return matching
}

func (l *link) subscribe(request *wire.Subscribe) {
	l.mu.Lock()
	defer l.mu.Unlock()
	answer := &wire.SubAck{Type: wire.TypeSubAck, ID: request.ID}
	var granted []*subscription
	for _, wanted := range request.Subscriptions {
		s, err := l.grant(&l.turn, wanted, request.Properties.Number(wire.SubscriptionID, 0))
		if err == nil {
			granted, answer.Reasons = append(granted, s), append(answer.Reasons, wire.Reason(wanted.QoS))
			continue
		}
		l.log.Warn("refused an MQTT subscription", "clientId", l.clientID, "filter", wanted.Filter, "reason", err)
		reason := reasonFor(err)
		if reason == wire.InvalidTopic {
			reason = wire.InvalidFilter
		}
		answer.Reasons = append(answer.Reasons, reason)
	}
	l.whenDurable(func(t *queue.Turn) {
		l.push(t, answer)
		for _, s := range granted {
			s.start(t)
		}
	})
}

// whenDurable runs work, under l.mu, once the session's changes so far would survive a crash.
func (l *link) whenDurable(work func(*queue.Turn)) {
	if l.durable {
		l.connection.Sync(&l.turn, l.whenStored(work))
	} else {
		work(&l.turn)
	}
}

// grant makes a subscription, or changes the options of one without interrupting it.
func (l *link) grant(t *queue.Turn, wanted wire.Subscription, identifier uint32) (*subscription, error) {
	filter, shared, valid := wire.SplitFilter(wanted.Filter)
	if !valid {
		return nil, wire.Errorf(wire.InvalidFilter, "a shared subscription is written $share/GROUP/FILTER")
	}
	topics, err := l.options.destinationOf(filter)
	if err != nil {
		return nil, err
	}
	old := l.subscriptions.Get(wanted.Filter)
	s := &subscription{Subscription: wanted, link: l, identifier: identifier, backing: l.backingFor(wanted, topics, shared)}
	isNew := old == nil || old.retired
	retained := !shared && (wanted.RetainHandling == wire.RetainedAlways || wanted.RetainHandling == wire.RetainedIfNew && isNew)
	if old != nil && old.core != nil && (old.collects() || !s.collects()) {
		s, old.Subscription, old.identifier, old.retired = old, wanted, identifier, false
		s.limit.Store(0)
		s.core.Rematch(t, s.matching())
	} else {
		if old != nil && old.collects() {
			s.backing = old.backing
		}
		// A new subscription to topics gets the retained messages as it is made, so that none can be repeated or overtaken.
		atOnce := retained && old == nil && s.backing.destination.Kind == destination.Topic
		if err := s.open(t, atOnce); err != nil {
			return nil, err
		}
		retained = retained && !atOnce
		if old != nil {
			s.note = old.note
			old.close(t)
		}
		l.subscriptions.Put(wanted.Filter, s)
	}
	if retained {
		retain.Recall(t, s.core, topics)
	}
	s.save(t)
	return s, nil
}

// save writes the subscription's note, if the session keeps any.
func (s *subscription) save(t *queue.Turn) {
	if s.link.durable {
		replaced := s.note
		s.note = new(session.Note)
		s.link.amend(t, session.Amendment{Add: s.note, Data: s.noted(), Remove: replaced})
	}
}

// backingFor chooses what backs a filter, and names it as ActiveMQ does.
func (l *link) backingFor(wanted wire.Subscription, topics destination.Name, shared bool) backing {
	switch {
	case shared:
		return backing{topics, wanted.Filter}
	case !l.durable || wanted.QoS == wire.AtMostOnce:
		return backing{destination: topics}
	case l.options.VirtualTopics && strings.HasPrefix(topics.Path, virtualPrefix):
		return backing{destination: queueFor(l.clientID, wanted.QoS, topics)}
	default:
		return backing{topics, qosNames[wanted.QoS] + ":" + wanted.Filter}
	}
}

// open opens the consumer, which gets nothing before start is called.
func (s *subscription) open(t *queue.Turn, retained bool) (err error) {
	l, c := s.link, s.consumer()
	l.consumers++
	c.ID = message.ClientID{Connection: l.producer.Connection, Session: l.producer.Session, Value: int64(l.consumers)}
	c.Retroactive, c.NoDefaultRecovery = retained, true
	c.Matching = s.matching()
	c.Prefetch = cmp.Or(l.options.Prefetch, policy.ClientPrefetch.Of(c))
	if s.collects() && l.session == nil {
		if l.session, _, err = l.broker.Sessions.Open(t, l.connection.Connection, true, session.Terms{}); err != nil {
			return err
		}
	}
	if s.core, err = adapter.Subscribe(t, l.connection, c, s); err != nil {
		return err
	}
	if s.collects() {
		l.session.Hold(t, s.core)
	}
	return nil
}

func (s *subscription) start(t *queue.Turn) {
	if s.core != nil {
		s.acknowledged.Store(s.QoS > wire.AtMostOnce)
		s.limit.Store(max(s.core.Info().Prefetch, 1))
		s.link.arrivals.schedule(t)
	}
}

// close closes the consumer. What the client has been sent stays in the session, to be completed.
func (s *subscription) close(t *queue.Turn) {
	if s.core != nil {
		s.link.detach(t, func(other *subscription) bool { return other == s })
		s.core.Close(t, queue.Delivered{})
		s.core = nil
	}
}

// resume takes up a session whose notes have been read.
func (l *link) resume(t *queue.Turn, was session.Resumption) {
	if was.InterruptedAt != 0 {
		l.startOutbound()
		l.interruptedAt, l.doubtful = was.InterruptedAt, l.window
	}
	for s := range l.subscriptions.Values() {
		if err := s.open(t, false); err != nil {
			// It stays in the session with what it has collected, for the right to read may come back.
			l.log.Warn("cannot resume an MQTT subscription", "clientId", l.clientID, "filter", s.Filter, "reason", err)
		}
		s.start(t)
		if s.retired {
			l.retired = append(l.retired, s)
		}
	}
	l.arrivals.schedule(t)
}

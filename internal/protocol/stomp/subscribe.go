package stomp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/adapter"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// maxPrefetch bounds the search for the message that an ACK names.
const maxPrefetch = 1 << 16

// subscriptionKey is a subscription's id or, for one of 1.0 that has none, its destination.
type subscriptionKey struct {
	id          string
	destination destination.Name
}

func (l *link) subscribe(f *wire.Frame) error {
	id, named := f.Lookup("id")
	if !named && l.version > wire.V10 {
		return missing(f, "id")
	}
	described, err := l.describe(f)
	if err != nil {
		return err
	}
	mode := slices.Index(ackModes[:], f.Get("ack"))
	if mode < 0 && f.Get("ack") != "" {
		return fmt.Errorf("the ack mode %.40q is none of %s", f.Get("ack"), strings.Join(ackModes[:], ", "))
	}
	s := &subscription{link: l, key: subscriptionKey{id: id}, number: described.ID.Value, destination: described.Destination,
		mode: ackMode(max(mode, 0)), browser: described.Browser, transformation: f.Get("transformation")}
	s.settleLater = s.settle
	if !named {
		s.key.destination = s.destination
	}
	if l.subscriptions[s.key] != nil {
		return errors.New("that subscription exists already; give each its own id")
	}
	described.ClientAcknowledges = s.mode != ackAuto
	if s.core, err = adapter.Subscribe(&l.turn, l.connection, described, s); err != nil {
		return err
	}
	l.subscriptions[s.key], l.numbered[s.number] = s, s
	answer := l.pending()
	open := func(t *queue.Turn, err error) {
		answer(t, err)
		s.open(t)
	}
	if described.Subscription != "" {
		l.connection.Sync(&l.turn, open)
	} else {
		open(&l.turn, nil)
	}
	return nil
}

// describe reads the consumer that a SUBSCRIBE frame asks for.
func (l *link) describe(f *wire.Frame) (c info.Consumer, err error) {
	c = info.Consumer{ID: message.ClientID{Connection: l.id, Session: session, Value: l.nextNumber()}, Subscription: durableName(f)}
	if c.Destination, err = l.resolve(f.Get("destination")); err != nil {
		return c, err
	}
	if text := f.Get("selector"); strings.TrimSpace(text) != "" {
		c.Selector = selector.ConvertPrefix + text
	}
	c.Browser = f.Get("browser") == "true"
	switch topic := c.Destination.Kind.IsTopic(); {
	case c.Browser && (topic || l.version == wire.V10):
		return c, errors.New("browsing is only for queues, and for clients of 1.1 or later")
	case c.Subscription != "" && !topic:
		return c, errors.New("cannot durably subscribe to a queue")
	}
	c.Prefetch = policy.ClientPrefetch.Of(c)
	for _, h := range slices.Backward(f.Headers) {
		if err = applyOption(&c, h); err != nil {
			return c, fmt.Errorf("the header %s: %w", h.Name, err)
		}
	}
	c.Prefetch = min(c.Prefetch, maxPrefetch)
	if c.Prefetch < 1 {
		return c, errors.New("activemq.prefetchSize must be at least 1, as a STOMP client cannot pull")
	}
	return c, nil
}

func applyOption(c *info.Consumer, h wire.Header) (err error) {
	switch on := strings.EqualFold(strings.TrimSpace(h.Value), "true"); h.Name {
	case "activemq.prefetchSize":
		c.Prefetch, err = number[int32](h.Value)
	case "activemq.maximumPendingMessageLimit":
		c.PendingLimit, err = number[int32](h.Value)
	case "activemq.priority":
		c.Priority, err = number[int8](h.Value)
	case "activemq.exclusive":
		c.Exclusive = on
	case "activemq.noLocal":
		c.NoLocal = on
	case "activemq.retroactive":
		c.Retroactive = on
	case "activemq.selector":
		c.Selector = h.Value
	}
	return err
}

// durableName also takes the misspelling that ActiveMQ once required, and that older clients still send.
func durableName(f *wire.Frame) string {
	if name, found := f.Lookup("activemq.subscriptionName"); found {
		return name
	}
	return f.Get("activemq.subcriptionName")
}

func (l *link) unsubscribe(f *wire.Frame) error {
	if name := durableName(f); name != "" {
		if err := l.connection.Unsubscribe(&l.turn, name, info.Sharing{}); err != nil {
			return err
		}
	} else {
		s, err := l.findSubscription(f)
		if err != nil {
			return err
		}
		s.close(&l.turn)
		delete(l.subscriptions, s.key)
		delete(l.numbered, s.number)
	}
	l.confirmDurably()
	return nil
}

var errNoSubscription = errors.New("no subscription matched")

func (l *link) findSubscription(f *wire.Frame) (*subscription, error) {
	if id, named := f.Lookup("id"); named {
		if s := l.subscriptions[subscriptionKey{id: id}]; s != nil {
			return s, nil
		}
		return nil, errNoSubscription
	}
	if l.version > wire.V10 {
		return nil, missing(f, "id")
	}
	name, err := l.resolve(f.Get("destination"))
	if err != nil {
		return nil, err
	}
	for _, s := range l.subscriptions {
		if s.destination == name {
			return s, nil
		}
	}
	return nil, errNoSubscription
}

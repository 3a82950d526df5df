package stomp

import (
	"cmp"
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
	mode, err := parseAckMode(f.Get("ack"))
	if err != nil {
		return err
	}
	s := &subscription{link: l, key: subscriptionKey{id: id}, number: described.ID.Value, destination: described.Destination,
		mode: mode, browser: described.Browser, transformation: f.Get("transformation")}
	s.settleLater = s.settle
	if !named {
		s.key.destination = s.destination
	}
	described.ClientAcknowledges = s.mode != ackAuto
	if s.core, err = adapter.Subscribe(&l.turn, l.connection, described, s); err != nil {
		return err
	}
	l.subscriptions[s.key] = append(l.subscriptions[s.key], s)
	l.numbered[s.number] = s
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

// parseAckMode refuses a mode that it does not know. Taken for auto, that would lose the messages of a client that fails
// before its ACK.
func parseAckMode(text string) (ackMode, error) {
	if plain := strings.TrimSpace(text); plain == "" || strings.EqualFold(plain, ackModes[ackAuto]) {
		return ackAuto, nil
	}
	mode := slices.Index(ackModes[:], text)
	if mode < 0 {
		return 0, fmt.Errorf("the ack mode %.40q is none of %s", text, strings.Join(ackModes[:], ", "))
	}
	return ackMode(mode), nil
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
	var unreadable error
	for _, h := range slices.Backward(f.Headers) {
		if option, known := strings.CutPrefix(h.Name, "activemq."); known {
			_, err := adapter.SetConsumerOption(&c, option, h.Value)
			unreadable = cmp.Or(unreadable, err)
		}
	}
	if unreadable != nil {
		l.log.Warn("ignored an option of a STOMP subscription", "client", l.Address(), "destination", c.Destination, "reason", unreadable)
	}
	c.Prefetch = min(c.Prefetch, maxPrefetch)
	if c.Prefetch < 1 {
		return c, errors.New("activemq.prefetchSize must be at least 1, as a STOMP client cannot pull")
	}
	return c, nil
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
		if err := l.connection.DeleteSubscription(&l.turn, name, info.Sharing{}); err != nil {
			return err
		}
	} else {
		s, err := l.findSubscription(f)
		if err != nil {
			return err
		}
		l.remove(s)
	}
	l.confirmDurably()
	return nil
}

func (l *link) remove(s *subscription) {
	s.close(&l.turn)
	delete(l.numbered, s.number)
	others := slices.DeleteFunc(l.subscriptions[s.key], func(other *subscription) bool { return other == s })
	if len(others) == 0 {
		delete(l.subscriptions, s.key)
	} else {
		l.subscriptions[s.key] = others
	}
}

var errNoSubscription = errors.New("no subscription matched")

// findSubscription returns the one that an UNSUBSCRIBE names. Of several with its id, that is the newest.
func (l *link) findSubscription(f *wire.Frame) (*subscription, error) {
	if id, named := f.Lookup("id"); named {
		if found := l.subscriptions[subscriptionKey{id: id}]; len(found) > 0 {
			return found[len(found)-1], nil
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
	for _, s := range l.numbered {
		if s.destination == name {
			return s, nil
		}
	}
	return nil, errNoSubscription
}

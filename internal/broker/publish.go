package broker

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

// publication is a message that a topic took.
type publication struct {
	topic   *target
	message *message.Message
	// recovery is the topic's policy at the time. ticket, unless it is 0, is the message's place among its pending ones.
	recovery *Recovery
	ticket   uint64
}

// publish takes a message to a topic's subscribers.
func (ch *change) publish(d *target, m *message.Message) error {
	if err := ch.retainIfAsked(d, m); err != nil {
		return err
	}
	ch.published = append(ch.published, publication{topic: d, message: m, recovery: &d.policy.Recovery})
	ch.matched = ch.withoutOutranked(d.index.Match(selector.Candidate{Message: m, Destination: d.name}, ch.matched[:0]))
	switch n := len(ch.matched); d.policy.TopicOrder {
	case AnyOrder:
	case RoundRobin:
		if n > 1 {
			first := int(d.totals.Enqueued.Load() % int64(n))
			ch.matched = append(ch.matched[first:], ch.matched[:first]...)
		}
	case ByPriority:
		slices.SortStableFunc(ch.matched, func(a, b *subscriber) int { return cmp.Compare(b.priority, a.priority) })
	case StrictOrder:
		ch.pipeline = &ch.broker.strict
	}
	return ch.putAll(d, ch.matched)
}

// putAll gives the current message to subscribers of a topic. d is nil for an advisory topic.
func (ch *change) putAll(d *target, subscribers []*subscriber) error {
	original := ch.parcels[ch.current]
	var shared, sharedCopies entries
	copied := -1
	for _, s := range subscribers {
		if !s.filter.Admits(original.message) {
			continue
		}
		i, entries := ch.current, &shared
		// The backlog of a wildcard subscriber does not tell which topic a copy is from, so the copy itself has to.
		if d != nil && !s.exact && d.name != original.message.Destination {
			if copied < 0 {
				m, err := redirect(original.message, d.name)
				if err != nil {
					return err
				}
				copied = ch.addParcel(m, original.origin)
			}
			i, entries = copied, &sharedCopies
		}
		if err := ch.put(i, d, s.backlog, entries); err != nil {
			return err
		}
	}
	return nil
}

// redirect returns the copy of a message that routing has taken to another destination.
func redirect(m *message.Message, to destination.Name) (*message.Message, error) {
	return m.Revise(headerIn(m, to), m.Properties())
}

// headerIn returns the header that a message shows when it is read from a destination.
func headerIn(m *message.Message, name destination.Name) message.Header {
	header := m.Header
	if name != header.Destination {
		header.OriginalDestination, header.Destination = header.Destination, name
	}
	return header
}

package network

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// tellsOfDemand reports whether bridges act on an advisory topic. Another broker would take such advisories for its own,
// so they are never forwarded.
func tellsOfDemand(topic destination.Name) bool {
	return strings.HasPrefix(topic.Path, consumerAdvisory) || strings.HasPrefix(topic.Path, virtualAdvisory) ||
		strings.HasPrefix(topic.Path, advisories+"Temp")
}

// carriesAdvisories reports whether a static entry asks for an advisory topic. A mere > does not.
func (l *lists) carriesAdvisories(topic destination.Name) bool {
	return !tellsOfDemand(topic) && slices.ContainsFunc(l.static.Covering(topic), func(e Entry) bool { return e.IsAdvisory() })
}

// republish gives this broker's subscribers an advisory that the peer has forwarded.
func (b *bridge) republish(t *queue.Turn, m *message.Message) {
	topic := m.Destination
	switch {
	case m.Persistent || topic.IsComposite() || topic.IsPattern() || len(b.lists.excluded.Covering(topic)) > 0:
	case b.isTrusted():
		b.received.Add(1)
		b.network.broker.Emit(t, broker.Event{Kind: broker.AdvisoryForwarded, Message: m})
	case !b.distrustLogged:
		b.distrustLogged = true
		b.network.options.Logger.Warn("a broker's advisories are dropped, because its bridge's login lacks admin on the queue >", "peer", b.other.Name)
	}
}

package mqtt

import (
	"strings"

	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/wire"
)

// Inherit recognises a durable subscription, or with the zero name a queue, that ActiveMQ has made for the filter of an
// MQTT client. It returns what that client's session has to know of it, or nil.
func Inherit(name migrate.SubscriptionName, from destination.Name) *migrate.Holding {
	for _, qos := range []byte{wire.AtLeastOnce, wire.ExactlyOnce} {
		clientID, filter, found := origin(name, from, qosNames[qos])
		if _, shared, valid := wire.SplitFilter(filter); !found || shared || !valid || !wire.IsText(filter) {
			continue
		}
		s := subscription{
			Subscription: wire.Subscription{Filter: filter, QoS: qos}, backing: backing{from, name.Name},
		}
		return &migrate.Holding{ClientID: clientID, Note: s.noted(), Matching: s.matching()}
	}
	return nil
}

// origin undoes the naming of backingFor.
func origin(name migrate.SubscriptionName, from destination.Name, qos string) (clientID, filter string, found bool) {
	if from.Kind == destination.Topic {
		filter, found = strings.CutPrefix(name.Name, qos+":")
		return name.ClientID, filter, found && exchanged(filter) == from.Path
	}
	rest, isConsumer := strings.CutPrefix(from.Path, "Consumer.")
	clientID, filter, found = strings.Cut(rest, ":"+qos+"."+virtualPrefix)
	return exchanged(clientID), exchanged(filter), isConsumer && found
}

// exchanged translates a filter into a path, or back, as ActiveMQ does: with no escapes.
func exchanged(text string) string {
	const pairs = "/.+*#>"
	return strings.Map(func(r rune) rune {
		if at := strings.IndexRune(pairs, r); at >= 0 {
			return rune(pairs[at^1])
		}
		return r
	}, text)
}

package manage

import (
	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// CreateSubscription makes a durable subscription that is offline, to collect for a client that has yet to connect.
// One that exists with the same topic and selector is left as it is. The topic cannot be a pattern, as that would
// collect with nobody's rights.
func (o *Operator) CreateSubscription(clientID, name, topic, selectorText string) error {
	if clientID == "" || name == "" || len(clientID)+len(name) > destination.MaxNameBytes {
		return failure.New(destination.ErrInvalid, "a durable subscription needs a client id and a name, of at most %d bytes together", destination.MaxNameBytes)
	}
	filter, err := selector.Parse(selectorText)
	if err != nil {
		return err
	}
	topics := o.broker.Rules().Canonical(destination.Name{Kind: destination.Topic, Path: topic})
	if err := o.CreateDestination(topics); err != nil {
		return err
	}
	key := broker.SubscriptionKey{ClientID: clientID, Name: name}
	return o.alter(func(t *queue.Turn, r *broker.Registry) error {
		if s := r.Subscription(key); s != nil {
			if s.Topics == topics && s.Filter().Selector.String() == filter.String() {
				return nil
			}
			return failure.New(failure.ErrInUse, "client %q has a subscription %q with another topic or selector; delete that first", clientID, name)
		}
		definition := &catalog.Subscription{
			Topics: []byte(topics.Path), ClientID: []byte(clientID), Name: []byte(name), Selector: []byte(filter.String()), NoLocalUnknown: true,
		}
		if err := r.RestoreSubscription(t, commit.Stored{Backlog: o.broker.Log.NewBacklog(definition), Definition: definition}, definition); err != nil {
			return err
		}
		r.Subscription(key).Backlog.Redefine(t, nil)
		return nil
	})
}

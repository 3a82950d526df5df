package broker

import "github.com/godwit-mq/godwit/internal/info"

// Subscription describes a consumer that would take up one of the client's durable subscriptions as it is.
func (c *Connection) Subscription(name string, sharing info.Sharing) (info.Consumer, error) {
	c.broker.mu.RLock()
	defer c.broker.mu.RUnlock()
	s := c.broker.durables[c.subscriptionKey(name, sharing)]
	if s == nil {
		return info.Consumer{}, fail(ErrNoSubscription, "There is no durable subscription named %s", name)
	}
	sharing.Shared = sharing.Shared || s.shared
	return info.Consumer{
		Destination: s.names, Selector: s.filter.Selector.String(), NoLocal: s.noLocal, Subscription: name, Sharing: sharing,
	}, nil
}

package admin

import "github.com/godwit-mq/godwit/internal/core"

// NewSubscription describes a durable subscription that is to be made.
type NewSubscription struct {
	ClientID     string `json:"clientId"`
	Subscription string `json:"subscription"`
	// Topic has no prefix, and is no pattern.
	Topic    string `json:"topic"`
	Selector string `json:"selector,omitempty"`
}

// CreateSubscription makes a durable subscription that collects for a client until that connects. It is ErrConflict if
// the client has another of that name.
func (a *Admin) CreateSubscription(s NewSubscription) error {
	target := Backlog{ClientID: s.ClientID, Subscription: s.Subscription}
	return a.change("create subscription", target.String(), role(Administrator), func(b *core.Core) error {
		return b.Manage.CreateSubscription(s.ClientID, s.Subscription, s.Topic, s.Selector)
	}, "topic", s.Topic)
}

package admin

import (
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
)

// Counted names one thing that has statistics. The zero value is the whole broker.
type Counted struct {
	// Destination is a queue, unless its prefix says otherwise.
	Destination  string `json:"destination,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Consumer     string `json:"consumer,omitempty"`
	Connector    string `json:"connector,omitempty"`
}

// ResetStatistics zeroes the counts that only grow. Sizes stay.
func (a *Admin) ResetStatistics(of Counted) error {
	target, reset := a.Name(), func(b *core.Core) error {
		b.Manage.ResetAll()
		b.Inspect.ForgetRemoved()
		return nil
	}
	switch {
	case of.Destination != "":
		name := destination.Parse(of.Destination, destination.Queue)
		target, reset = name.String(), func(b *core.Core) error { return b.Manage.ResetDestination(name) }
	case of.Subscription != "" || of.ClientID != "":
		target = Backlog{ClientID: of.ClientID, Subscription: of.Subscription}.String()
		reset = func(b *core.Core) error { return b.Manage.ResetSubscription(of.ClientID, of.Subscription) }
	case of.Consumer != "":
		target, reset = of.Consumer, func(b *core.Core) error { return b.Manage.ResetConsumer(of.Consumer) }
	case of.Connector != "":
		target, reset = of.Connector, func(*core.Core) error {
			port, err := a.port(of.Connector)
			if err == nil {
				port.ResetStatistics()
			}
			return err
		}
	}
	return a.change("reset statistics", target, role(Administrator), reset)
}

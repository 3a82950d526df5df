package admin

import (
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/network"
)

// Counted names one thing that has statistics. The zero value is the whole broker.
type Counted struct {
	// Destination is a queue, unless its prefix says otherwise.
	Destination  string `json:"destination,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Consumer     string `json:"consumer,omitempty"`
	Connector    string `json:"connector,omitempty"`
	// Address names one bridge of the network connector in Connector.
	Address  string `json:"address,omitempty"`
	Producer string `json:"producer,omitempty"`
	// FlowControl is for a producer's figures of blocking, in place of its count of sends.
	FlowControl bool `json:"flowControl,omitempty"`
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
	case of.Producer != "":
		target, reset = of.Producer, func(b *core.Core) error { return b.Manage.ResetProducer(of.Producer, of.FlowControl) }
	case of.Address != "":
		return a.changeNetwork("reset statistics", BridgeName{of.Connector, of.Address}.String(), func(n *network.Network) error {
			return n.ResetBridge(of.Connector, of.Address)
		})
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

package admin

import (
	"cmp"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/network"
)

// NetworkConnector is a networkConnector. Its settings have their names in activemq.xml, and its passwords are left out.
type NetworkConnector struct {
	Name string `json:"name"`
	// URI has no options, and is empty if the peers are discovered.
	URI            string `json:"uri"`
	UserName       string `json:"userName,omitempty"`
	RemoteUserName string `json:"remoteUserName,omitempty"`

	MessageTTL           int `json:"messageTTL"`
	ConsumerTTL          int `json:"consumerTTL"`
	PrefetchSize         int `json:"prefetchSize"`
	AdvisoryPrefetchSize int `json:"advisoryPrefetchSize"`

	Duplex                              bool `json:"duplex"`
	DynamicOnly                         bool `json:"dynamicOnly"`
	BridgeTempDestinations              bool `json:"bridgeTempDestinations"`
	ConduitSubscriptions                bool `json:"conduitSubscriptions"`
	DecreaseNetworkConsumerPriority     bool `json:"decreaseNetworkConsumerPriority"`
	SuppressDuplicateQueueSubscriptions bool `json:"suppressDuplicateQueueSubscriptions"`
	SuppressDuplicateTopicSubscriptions bool `json:"suppressDuplicateTopicSubscriptions"`

	// Stopped is zero while it runs.
	Started time.Time `json:"started"`
	Stopped time.Time `json:"stopped,omitzero"`
	// Failures counts the bridges that could not be dialled, or have broken.
	Failures int64 `json:"failures"`
	BridgeErrors
}

// NetworkConnectors lists the network connectors, by name unless the query sorts them.
func (a *Admin) NetworkConnectors(q Query) (List[NetworkConnector], error) {
	if _, err := a.broker("list network connectors", role(Monitor)); err != nil {
		return List[NetworkConnector]{}, err
	}
	var connectors []network.ConnectorStatus
	if n := a.network(); n != nil {
		connectors = n.Connectors()
	}
	return list(q, connectors, unrestricted, func(c *network.ConnectorStatus) NetworkConnector {
		return NetworkConnector{
			Name: c.Name, URI: c.URI(), UserName: c.User, RemoteUserName: c.RemoteUser, MessageTTL: c.MessageTTL, ConsumerTTL: c.ConsumerTTL,
			PrefetchSize: int(c.Prefetch), AdvisoryPrefetchSize: int(c.AdvisoryPrefetch), Duplex: c.Duplex, DynamicOnly: c.DynamicOnly,
			BridgeTempDestinations: c.Temporaries, ConduitSubscriptions: c.Conduit, DecreaseNetworkConsumerPriority: c.DecreasePriority,
			SuppressDuplicateQueueSubscriptions: c.SuppressQueues, SuppressDuplicateTopicSubscriptions: c.SuppressTopics,
			Started: c.Started.UTC(), Stopped: c.Stopped.UTC(), Failures: c.Failures, BridgeErrors: BridgeErrors(c.Errors),
		}
	}, func(c *NetworkConnector, filter string) bool {
		return finds(filter, c.Name, c.URI)
	}, func(c *NetworkConnector) string { return c.Name })
}

// changeNetwork is change for what only an administrator may do to the bridges.
func (a *Admin) changeNetwork(action, target string, do func(*network.Network) error, details ...any) error {
	return a.change(action, target, role(Administrator), func(*core.Core) error {
		n := a.network()
		if n == nil {
			return a.standby()
		}
		return do(n)
	}, details...)
}

// AddNetworkConnector dials the brokers that a URI lists until this one stops being the master, and returns the connector's name.
func (a *Admin) AddNetworkConnector(uri string) (name string, err error) {
	err = a.changeNetwork("add network connector", withoutOptions(uri), func(n *network.Network) error {
		if a.controls.ReadNetworkURI == nil {
			return errFixed
		}
		c, err := a.controls.ReadNetworkURI(uri)
		if err == nil {
			name = n.Add(c)
		}
		return err
	})
	return name, err
}

// RemoveNetworkConnector ends a connector's bridges and forgets it, until the broker is next the master.
func (a *Admin) RemoveNetworkConnector(name string) error {
	return a.changeNetwork("remove network connector", name, func(n *network.Network) error { return n.RemoveConnector(name) })
}

// StopNetworkConnector ends a connector's bridges until StartNetworkConnector or a restart.
func (a *Admin) StopNetworkConnector(name string) error {
	return a.changeNetwork("stop network connector", name, func(n *network.Network) error { return n.StopConnector(name) })
}

// StartNetworkConnector undoes StopNetworkConnector.
func (a *Admin) StartNetworkConnector(name string) error {
	return a.changeNetwork("start network connector", name, func(n *network.Network) error { return n.StartConnector(name) })
}

// BridgeName names a bridge as its listing does.
type BridgeName struct {
	Connector string `json:"connector"`
	Address   string `json:"address"`
}

func (b BridgeName) String() string { return b.Connector + " " + b.Address }

// StopBridge ends a bridge. One that this broker has dialled stays down until its connector is stopped and started.
func (a *Admin) StopBridge(b BridgeName) error {
	return a.changeNetwork("stop bridge", b.String(), func(n *network.Network) error { return n.StopBridge(b.Connector, b.Address) })
}

// NetworkChange has new settings for a network connector. What is left out stays.
type NetworkChange struct {
	Name string `json:"name"`

	UserName       *string `json:"userName,omitempty"`
	Password       *string `json:"password,omitempty"`
	RemoteUserName *string `json:"remoteUserName,omitempty"`
	RemotePassword *string `json:"remotePassword,omitempty"`

	MessageTTL           *int   `json:"messageTTL,omitempty"`
	ConsumerTTL          *int   `json:"consumerTTL,omitempty"`
	PrefetchSize         *int32 `json:"prefetchSize,omitempty"`
	AdvisoryPrefetchSize *int32 `json:"advisoryPrefetchSize,omitempty"`

	DynamicOnly                         *bool `json:"dynamicOnly,omitempty"`
	BridgeTempDestinations              *bool `json:"bridgeTempDestinations,omitempty"`
	ConduitSubscriptions                *bool `json:"conduitSubscriptions,omitempty"`
	DecreaseNetworkConsumerPriority     *bool `json:"decreaseNetworkConsumerPriority,omitempty"`
	SuppressDuplicateQueueSubscriptions *bool `json:"suppressDuplicateQueueSubscriptions,omitempty"`
	SuppressDuplicateTopicSubscriptions *bool `json:"suppressDuplicateTopicSubscriptions,omitempty"`
}

// ChangeNetworkConnector dials a connector's bridges again with new settings, which last while the broker is the master.
func (a *Admin) ChangeNetworkConnector(c NetworkChange) error {
	shown := c
	for _, password := range []**string{&shown.Password, &shown.RemotePassword} {
		if *password != nil {
			*password = new("****")
		}
	}
	return a.changeNetwork("change network connector", c.Name, func(n *network.Network) error {
		if err := cmp.Or(atLeast("messageTTL", c.MessageTTL, -1), atLeast("consumerTTL", c.ConsumerTTL, -1),
			atLeast("prefetchSize", c.PrefetchSize, 1), atLeast("advisoryPrefetchSize", c.AdvisoryPrefetchSize, 0)); err != nil {
			return err
		}
		return n.ChangeConnector(c.Name, c.apply)
	}, "settings", inJSON(shown))
}

func (c *NetworkChange) apply(to *network.Connector) {
	set(&to.User, c.UserName)
	set(&to.Password, c.Password)
	set(&to.RemoteUser, c.RemoteUserName)
	set(&to.RemotePassword, c.RemotePassword)
	set(&to.MessageTTL, c.MessageTTL)
	set(&to.ConsumerTTL, c.ConsumerTTL)
	set(&to.Prefetch, c.PrefetchSize)
	set(&to.AdvisoryPrefetch, c.AdvisoryPrefetchSize)
	set(&to.DynamicOnly, c.DynamicOnly)
	set(&to.Temporaries, c.BridgeTempDestinations)
	set(&to.Conduit, c.ConduitSubscriptions)
	set(&to.DecreasePriority, c.DecreaseNetworkConsumerPriority)
	set(&to.SuppressQueues, c.SuppressDuplicateQueueSubscriptions)
	set(&to.SuppressTopics, c.SuppressDuplicateTopicSubscriptions)
}

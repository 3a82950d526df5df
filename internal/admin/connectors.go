package admin

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/network"
)

// Controls are what the server has beside its broker. They are used only while there is one.
type Controls struct {
	// Ports returns the open connectors, and Stop asks the process to end. Either may be nil.
	Ports func() []Port
	Stop  func()
	// InMemory is set if no message outlasts the broker.
	InMemory bool
}

// Control may be called only while there is no broker.
func (s *Service) Control(controls Controls) { s.controls = controls }

// Port is an open connector, as the server controls it.
type Port struct {
	Connector
	Suspend         func(bool)
	ResetStatistics func()
}

// Connector is a port that clients connect to.
type Connector struct {
	Name string `json:"name"`
	// URI is the address that it was given, URL where it listens, and PublishedURL what clients and brokers are told.
	URI          string `json:"uri"`
	URL          string `json:"url"`
	PublishedURL string `json:"publishedUrl"`
	// Discovery is where it is announced, if it is.
	Discovery string `json:"discovery,omitempty"`
	// Connections counts also those that have not logged in, and Refused the clients turned away at maximumConnections.
	Connections int   `json:"connections"`
	Refused     int64 `json:"refused"`
	Stopped     bool  `json:"stopped"`
	// MaxProducers and MaxConsumers are for each connection, and nil if there is no limit.
	MaxProducers *int `json:"maxProducers,omitempty"`
	MaxConsumers *int `json:"maxConsumers,omitempty"`

	AllowLinkStealing            bool   `json:"allowLinkStealing"`
	UpdateClusterClients         bool   `json:"updateClusterClients"`
	UpdateClusterClientsOnRemove bool   `json:"updateClusterClientsOnRemove"`
	RebalanceClusterClients      bool   `json:"rebalanceClusterClients"`
	UpdateClusterFilter          string `json:"updateClusterFilter,omitempty"`
}

// ports must be called only while there is a broker.
func (a *Admin) ports() []Port {
	if a.controls.Ports == nil {
		return nil
	}
	return a.controls.Ports()
}

func (a *Admin) port(name string) (Port, error) {
	ports := a.ports()
	i := slices.IndexFunc(ports, func(p Port) bool { return p.Name == name })
	if i < 0 {
		return Port{}, fail(ErrNotFound, "there is no connector %.200q", name)
	}
	return ports[i], nil
}

// Connectors lists the connectors, by name unless the query sorts them.
func (a *Admin) Connectors(q Query) (List[Connector], error) {
	if _, err := a.broker("list connectors", role(Monitor)); err != nil {
		return List[Connector]{}, err
	}
	return list(q, a.ports(), unrestricted, func(p *Port) Connector { return p.Connector },
		func(c *Connector, filter string) bool { return finds(filter, c.Name, c.URL) },
		func(c *Connector) string { return c.Name })
}

// StopConnector disconnects a connector's clients, and turns new ones away until StartConnector or a restart.
func (a *Admin) StopConnector(name string) error { return a.suspend("stop connector", name, true) }

// StartConnector undoes StopConnector.
func (a *Admin) StartConnector(name string) error { return a.suspend("start connector", name, false) }

func (a *Admin) suspend(action, name string, suspended bool) error {
	return a.change(action, name, role(Administrator), func(*core.Core) error {
		port, err := a.port(name)
		if err == nil {
			port.Suspend(suspended)
		}
		return err
	})
}

// Stop has the master stop as it does at SIGTERM. It does not wait for that.
func (a *Admin) Stop() error {
	return a.change("stop", a.Name(), role(Administrator), func(*core.Core) error {
		if a.controls.Stop == nil {
			return fail(ErrConflict, "this broker can be stopped only by the program that runs it")
		}
		a.controls.Stop()
		return nil
	})
}

// NetworkConnector is the settings of a networkConnector, under their names in activemq.xml and without its passwords.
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
}

// NetworkConnectors lists the network connectors, by name unless the query sorts them.
func (a *Admin) NetworkConnectors(q Query) (List[NetworkConnector], error) {
	if _, err := a.broker("list network connectors", role(Monitor)); err != nil {
		return List[NetworkConnector]{}, err
	}
	var connectors []network.Connector
	if n := a.network(); n != nil {
		connectors = n.Connectors()
	}
	return list(q, connectors, unrestricted, func(c *network.Connector) NetworkConnector {
		return NetworkConnector{
			Name: c.Name, URI: c.URI(), UserName: c.User, RemoteUserName: c.RemoteUser, MessageTTL: c.MessageTTL, ConsumerTTL: c.ConsumerTTL,
			PrefetchSize: int(c.Prefetch), AdvisoryPrefetchSize: int(c.AdvisoryPrefetch), Duplex: c.Duplex, DynamicOnly: c.DynamicOnly,
			BridgeTempDestinations: c.Temporaries, ConduitSubscriptions: c.Conduit, DecreaseNetworkConsumerPriority: c.DecreasePriority,
			SuppressDuplicateQueueSubscriptions: c.SuppressQueues, SuppressDuplicateTopicSubscriptions: c.SuppressTopics,
		}
	}, func(c *NetworkConnector, filter string) bool {
		return finds(filter, c.Name, c.URI)
	}, func(c *NetworkConnector) string { return c.Name })
}

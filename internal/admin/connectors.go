package admin

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/network"
)

// Controls are what the server has beside its broker. They are used only while there is one. Each function may be nil.
type Controls struct {
	// Ports returns the open connectors. AddPort returns the name of the new one.
	Ports          func() []Port
	AddPort        func(b *core.Core, uri string) (string, error)
	RemovePort     func(name string) error
	ReadNetworkURI func(uri string) (network.Connector, error)
	// Stop asks the process to end, and Restart to start anew. Neither waits for that.
	Stop    func()
	Restart func(context.Context) error
	// CheckLimits refuses those that the process cannot afford.
	CheckLimits func(policy.Limits) error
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

// AddConnector opens a connector until the broker stops being the master, and returns its name.
func (a *Admin) AddConnector(uri string) (name string, err error) {
	err = a.change("add connector", withoutOptions(uri), role(Administrator), func(b *core.Core) (err error) {
		if a.controls.AddPort == nil {
			return errFixed
		}
		name, err = a.controls.AddPort(b, uri)
		return err
	})
	return name, err
}

// RemoveConnector disconnects a connector's clients and closes its port, until the broker is next the master.
func (a *Admin) RemoveConnector(name string) error {
	return a.change("remove connector", name, role(Administrator), func(*core.Core) error {
		if a.controls.RemovePort == nil {
			return errFixed
		}
		return a.controls.RemovePort(name)
	})
}

var errFixed = fail(ErrConflict, "this broker's connectors are set by the program that runs it")

var uriOptions = regexp.MustCompile(`\?[^)]*|[^/@]*@`)

// withoutOptions keeps from the audit log the parts of a URI that could hold a secret.
func withoutOptions(uri string) string {
	return fmt.Sprintf("%.500s", uriOptions.ReplaceAllString(uri, ""))
}

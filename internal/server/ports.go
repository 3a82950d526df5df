package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/transport"
)

// ports are the master's connectors as operators have left them. They open before there is a broker, and close only when
// no request uses that any more.
type ports struct {
	mu   sync.Mutex // guards open
	open []*openPort
}

type openPort struct {
	Connector
	listener          *transport.Listener
	url, publishedURL string
	// added is set unless the port is of the configuration.
	added bool
	// handler serves its clients. withdraw, unless it is nil, ends its announcements. Both are set before operators are let in.
	handler  func(*transport.Conn)
	withdraw context.CancelFunc
}

// newPort describes a connector that has begun to listen. It closes the listener if it fails.
func (s *Server) newPort(c Connector, listener *transport.Listener) (*openPort, error) {
	address, err := published(listener.Address())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	p := &openPort{Connector: c, listener: listener, url: c.Scheme + "://" + address}
	if p.publishedURL, err = c.publishedURL(p.url); err != nil {
		s.log.Warn("publishedHostStrategy cannot be applied", "connector", c.Name, "url", p.publishedURL, "error", err)
	}
	return p, nil
}

// serve lets a port's clients in.
func (s *Server) serve(p *openPort, b *core.Core, bridges *network.Network, with services) {
	c, log := p.Connector, s.log.With("connector", p.Name)
	c.OpenWire.Accept = bridges.Accept
	p.listener.Name, p.handler = p.Name, with.handler(c, b, log)
	p.listener.Serve(p.handler)
	log.Info("listening", "url", p.url)
}

func (all *ports) add(p *openPort) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open = append(all.open, p)
}

func (all *ports) list() []*openPort {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.open)
}

// takeAll forgets the ports, which the caller then closes.
func (all *ports) takeAll() (taken []*openPort) {
	all.mu.Lock()
	defer all.mu.Unlock()
	taken, all.open = all.open, nil
	return taken
}

func (all *ports) describe() (described []admin.Port) {
	for _, p := range all.list() {
		described = append(described, admin.Port{Connector: p.describe(), Suspend: p.listener.Suspend, ResetStatistics: p.listener.ResetStatistics})
	}
	return described
}

func (p *openPort) describe() admin.Connector {
	state := p.listener.State()
	described := admin.Connector{
		Name: p.Name, URI: p.Scheme + "://" + p.Listen.Address, URL: p.url, PublishedURL: p.publishedURL,
		Connections: state.Open, Refused: state.Refused, Stopped: state.Suspended,
		MaxProducers: p.Conn.MaxProducers, MaxConsumers: p.Conn.MaxConsumers,
		AllowLinkStealing:    p.AllowLinkStealing || p.Family() == "mqtt" && p.MQTT.AllowLinkStealing,
		UpdateClusterClients: p.Cluster.Update, UpdateClusterClientsOnRemove: p.Cluster.Forget,
		RebalanceClusterClients: p.Cluster.Rebalance, UpdateClusterFilter: p.Cluster.Filter,
	}
	if p.Discovery != nil {
		described.Discovery = p.Discovery.String()
	}
	return described
}

// addPort opens a further connector, and returns its name, which is its URL.
func (s *Server) addPort(b *core.Core, uri string) (string, error) {
	bridges := s.Network()
	if bridges == nil {
		return "", admin.ErrStandby
	}
	c, err := s.options.URIs.Connector(uri, s.keysAndProxies(), s.log)
	if err == nil && c.Kind() != nil {
		err = fmt.Errorf("a connector of %s:// can only be in activemq.xml", c.Scheme)
	}
	if err == nil {
		c.Listen, err = s.listenOptions(c)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w", admin.ErrInvalid, err)
	}
	listener, err := c.listen(s.log.With("connector", c.Name))
	if err != nil {
		return "", fmt.Errorf("%w: %w", admin.ErrConflict, err)
	}
	p, err := s.newPort(c, listener)
	if err != nil {
		return "", err
	}
	p.Name, p.added = p.url, true
	s.serve(p, b, bridges, services{})
	s.ports.add(p)
	return p.Name, nil
}

// removePort closes a connector, and returns when its clients have gone.
func (s *Server) removePort(name string) error {
	p, err := s.takePort(name)
	if err != nil {
		return err
	}
	if p.withdraw != nil {
		p.withdraw()
	}
	return p.listener.Close()
}

func (s *Server) takePort(name string) (*openPort, error) {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	i := slices.IndexFunc(s.ports.open, func(p *openPort) bool { return p.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("%w: there is no connector %.200q", admin.ErrNotFound, name)
	}
	p := s.ports.open[i]
	if _, isReplica := s.source.(*replica); isReplica && !p.added {
		return nil, fmt.Errorf("%w: the other replicas relay their clients to this connector; stop it instead", admin.ErrConflict)
	}
	s.ports.open = slices.Delete(s.ports.open, i, i+1)
	return p, nil
}

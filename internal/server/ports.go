package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/transport"
)

// ports are the master's connectors as operators have left them. They open before there is a broker, and close only when
// no request uses that any more.
type ports struct {
	mu    sync.Mutex // guards what follows
	noted bool
	open  []*openPort
}

type openPort struct {
	Connector
	listener          *transport.Listener
	url, publishedURL string
	// added is set unless the port is of the configuration.
	added bool
	// withdraw, unless it is nil, ends its announcements.
	withdraw context.CancelFunc
}

// notePorts starts a master's term with the connectors of the configuration.
func (s *Server) notePorts() {
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	s.ports.noted = true
	for i, listener := range s.listeners {
		s.ports.open = append(s.ports.open, &openPort{Connector: s.options.Connectors[i], listener: listener, url: s.urls[i], publishedURL: s.publicity.urls[i]})
	}
}

// whileOpen returns a context that also ends when an operator removes a port.
func (all *ports) whileOpen(ctx context.Context, listener *transport.Listener) context.Context {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, p := range all.open {
		if p.listener == listener {
			ctx, p.withdraw = context.WithCancel(ctx)
		}
	}
	return ctx
}

// endTerm forgets all ports, and returns the listeners that are left to close. Those are the configured ones if the ports
// were never noted.
func (all *ports) endTerm(configured []*transport.Listener) (left []*transport.Listener) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if !all.noted {
		return configured
	}
	for _, p := range all.open {
		left = append(left, p.listener)
	}
	all.open, all.noted = nil, false
	return left
}

func (all *ports) describe() (described []admin.Port) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, p := range all.open {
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
	address, err := published(listener.Address())
	if err != nil {
		return "", errors.Join(err, listener.Close())
	}
	url := c.Scheme + "://" + address
	c.Name, listener.Name = url, url
	c.OpenWire.Accept = bridges.Accept
	log := s.log.With("connector", c.Name)
	listener.Serve(services{}.handler(c, b, log))
	log.Info("listening", "url", url)
	publishedURL, _ := c.publishedURL(url) // Only a strategy can fail, and a URI has none.
	s.ports.mu.Lock()
	defer s.ports.mu.Unlock()
	s.ports.open = append(s.ports.open, &openPort{Connector: c, listener: listener, url: url, publishedURL: publishedURL, added: true})
	return c.Name, nil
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

package server

import (
	"context"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
)

// Publicity says how a connector is made known, and what its clients are told about other brokers.
type Publicity struct {
	Published AddressPolicy
	// Discovery, unless it is nil, is where the connector is announced.
	Discovery *discovery.Options
	Cluster   ClusterOptions
}

// ClusterOptions say what failover clients are told about the brokers that this one has bridges to.
type ClusterOptions struct {
	// Update tells them at all. Rebalance has them choose again when the list changes.
	Update, Rebalance bool
	discovery.RosterOptions
}

// publicity is that of a master's connectors. Its zero value is a standby's.
type publicity struct {
	// urls and clusters are in the order of the connectors. A cluster is nil unless its connector updates clients.
	urls     []string
	clusters []*openwire.Cluster
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// publish settles the URLs of the open connectors, and returns the one by which other brokers are to know this one:
// that of the first connector that updates its clients, or else of the first for OpenWire.
func (s *Server) publish() (own string) {
	p, connectors := &s.publicity, s.options.Connectors
	p.urls, p.clusters = make([]string, len(connectors)), make([]*openwire.Cluster, len(connectors))
	for i, c := range connectors {
		var err error
		if p.urls[i], err = c.publishedURL(s.urls[i]); err != nil {
			s.log.Warn("publishedHostStrategy cannot be applied", "connector", c.Name, "url", p.urls[i], "error", err)
		}
		if c.Cluster.Update {
			p.clusters[i] = openwire.NewCluster(p.urls[i], c.Cluster.Rebalance)
		}
	}
	s.offerControls()
	for _, fits := range []func(Connector) bool{
		func(c Connector) bool { return c.SpeaksOpenWire() && (c.Cluster.Update || c.Cluster.Rebalance) },
		func(c Connector) bool { return c.SpeaksOpenWire() },
	} {
		if i := slices.IndexFunc(connectors, fits); i >= 0 {
			return p.urls[i]
		}
	}
	return ""
}

// announce starts to make the connectors known, which by now serve their clients.
func (s *Server) announce() {
	p := &s.publicity
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	for i, c := range s.options.Connectors {
		if c.Discovery != nil {
			whileOpen := s.ports.whileOpen(ctx, s.listeners[i])
			p.running.Go(func() { discovery.Announce(whileOpen, *c.Discovery, p.urls[i], s.log.With("connector", c.Name)) })
		}
		if cluster := p.clusters[i]; cluster != nil {
			p.running.Go(func() {
				s.updateClients(ctx, discovery.NewRoster(p.urls[i], c.Cluster.RosterOptions), cluster)
			})
		}
	}
}

// updateClients keeps a cluster's list in step with the bridges, until the context ends.
func (s *Server) updateClients(ctx context.Context, roster *discovery.Roster, cluster *openwire.Cluster) {
	bridges, changed := s.Network(), make(chan struct{}, 1)
	bridges.OnChange(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for logged := []network.Peer(nil); ; {
		trusted, others := bridges.Peers()
		for _, peer := range others {
			if !slices.Contains(logged, peer) {
				s.log.Warn("clients are not told of a broker, because its bridge's login lacks admin on the queue >", "peer", peer.Name)
			}
		}
		logged = others
		var peers []discovery.Broker
		for _, peer := range trusted {
			peers = append(peers, discovery.Broker{Name: peer.Name, URL: peer.URL})
		}
		cluster.Update(roster.Update(peers))
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// networkConnectors returns those of the options, with their multicast agents made ready.
func (s *Server) networkConnectors() []network.Connector {
	connectors := slices.Clone(s.options.Networks)
	for i, c := range connectors {
		if agent, ok := c.Discovery.(discovery.Agent); ok {
			agent.Own, agent.Log = s.publicity.urls, s.log.With("networkConnector", c.Name)
			agent.InUse = func(url string) bool {
				bridges := s.Network()
				return bridges != nil && slices.ContainsFunc(bridges.Summaries(), func(b network.Status) bool {
					return b.State == network.Up && b.Connector == c.Name && b.Address == url
				})
			}
			connectors[i].Discovery = agent
		}
	}
	return connectors
}

// withdraw returns when the connectors have been announced as closed.
func (p *publicity) withdraw() {
	if p.stop != nil {
		p.stop()
		p.running.Wait()
	}
}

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
	stop    context.CancelFunc
	running sync.WaitGroup
}

// ownURL returns the one by which other brokers are to know this one: that of the first connector that updates its
// clients, or else of the first for OpenWire.
func ownURL(configured []*openPort) string {
	for _, fits := range []func(*openPort) bool{
		func(p *openPort) bool { return p.SpeaksOpenWire() && (p.Cluster.Update || p.Cluster.Rebalance) },
		func(p *openPort) bool { return p.SpeaksOpenWire() },
	} {
		if i := slices.IndexFunc(configured, fits); i >= 0 {
			return configured[i].publishedURL
		}
	}
	return ""
}

// announce starts to make the connectors known, which by now serve their clients.
func (s *Server) announce(configured []*openPort) {
	ctx, stop := context.WithCancel(context.Background())
	s.publicity.stop = stop
	for _, p := range configured {
		if p.Discovery != nil {
			whileOpen, withdraw := context.WithCancel(ctx)
			p.withdraw = withdraw
			s.publicity.running.Go(func() { discovery.Announce(whileOpen, *p.Discovery, p.publishedURL, s.log.With("connector", p.Name)) })
		}
		if cluster := p.OpenWire.Cluster; cluster != nil {
			s.publicity.running.Go(func() { s.updateClients(ctx, discovery.NewRoster(p.publishedURL, p.Cluster.RosterOptions), cluster) })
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
	var own []string
	for _, p := range s.ports.list() {
		own = append(own, p.publishedURL)
	}
	connectors := slices.Clone(s.options.Networks)
	for i, c := range connectors {
		if agent, ok := c.Discovery.(discovery.Agent); ok {
			agent.Own, agent.Log = own, s.log.With("networkConnector", c.Name)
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

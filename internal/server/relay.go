package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/relay"
	"github.com/godwit-mq/godwit/internal/store/replicated"
	"github.com/godwit-mq/godwit/internal/transport"
	"github.com/godwit-mq/godwit/internal/web"
)

// sitePort is the HTTP port's name in the relay. Those of connectors have a space.
const sitePort = "site"

// relayName is what a connector is known by on all replicas: its scheme and its name. One without a name is called
// after its address, which differs between them, so it goes by its place among those of its scheme.
func relayName(connectors []Connector, i int) string {
	c := connectors[i]
	if c.Name != "" && !strings.HasPrefix(c.Name, c.Scheme+"://") {
		return c.Scheme + " " + c.Name
	}
	place := 1
	for _, earlier := range connectors[:i] {
		if earlier.Scheme == c.Scheme {
			place++
		}
	}
	return fmt.Sprintf("%s #%d", c.Scheme, place)
}

// takeRelayed lets the followers bring their clients to the ports of a leader that has just started.
func (s *Server) takeRelayed(configured []*openPort) {
	r, ok := s.source.(*replica)
	if !ok {
		return
	}
	ports := map[string]*relay.Port{}
	for i, p := range configured {
		if name := relayName(s.options.Connectors, i); !p.UsesDatagrams() && ports[name] == nil {
			ports[name] = s.relayPort(p.Connector)
			p.listener.ServeRelayed(ports[name], p.handler)
		}
	}
	r.hub.Open(ports)
}

// takeRelayedRequests lets the followers bring their operators to the HTTP port whenever this replica leads, even at a
// site that does not serve.
func (s *Server) takeRelayedRequests(hub *relay.Hub) {
	if s.site.port != nil {
		port := s.relayPort(Connector{Secure: s.options.HTTP.Secure})
		s.site.port.ServeRelayed(port)
		hub.Keep(sitePort, port)
	}
}

// relayPort holds relayed clients to this broker's own rules for TLS, whatever those of their follower are.
func (s *Server) relayPort(c Connector) *relay.Port {
	if !c.Secure {
		return relay.NewPort(nil)
	}
	return relay.NewPort(func(state *tls.ConnectionState) error { return c.TLS.Vet(state, s.keysOf(c.SSLContext)) })
}

// refuseRelayed comes before the listeners close.
func (s *Server) refuseRelayed() {
	if r, ok := s.source.(*replica); ok {
		r.hub.Close()
	}
}

// relayClients passes clients to one leader after another, until the context ends. By then its ports are closed.
func (r *replica) relayClients(ctx context.Context, node *replicated.Node) {
	for ctx.Err() == nil {
		route, changed := node.Route()
		if route != nil {
			keep := context.AfterFunc(ctx, route.End)
			log := r.server.log.With("leader", route.Leader, "term", route.Term)
			r.server.relayOver(route, log, func() { r.relayed.Store(route) })
			keep()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// relayOver opens those of this broker's ports that the leader has too, for as long as the route lasts. They open only
// once the leader serves, so a client is not taken in vain, and replicas on one machine leave a shared port to the leader.
func (s *Server) relayOver(route relay.Route, log *slog.Logger, opened func()) {
	var toLeader http.Handler
	relayRequests := func(http.Handler) {}
	if s.site.port != nil {
		toLeader, relayRequests = relay.Proxy(route, sitePort, web.RelayFailed), s.site.port.Relay
	}
	defer relayRequests(nil)
	// At one of two sites, the leader may not serve until an operator has told it to.
	if s.mirror != nil {
		relayRequests(toLeader)
	}
	names, err := relay.AwaitPorts(route)
	if err != nil {
		return
	}
	log.Info("this replica relays its clients to the leader")
	var listeners []*transport.Listener
	for i, c := range s.options.Connectors {
		name, log := relayName(s.options.Connectors, i), log.With("connector", c.Name)
		if c.UsesDatagrams() {
			continue
		}
		if !slices.Contains(names, name) {
			log.Warn("the connector stays closed, since the leader has none of its scheme and name")
			continue
		}
		listener, err := s.listenForLeader(c, log)
		if err != nil {
			log.Error("the connector stays closed", "error", err)
			continue
		}
		listener.Serve(func(conn *transport.Conn) { relayClient(conn, route, name, log) })
		log.Info("listening for the leader", "url", c.Scheme+"://"+listener.Address().String())
		listeners = append(listeners, listener)
	}
	if !slices.Contains(names, sitePort) {
		toLeader = nil
	}
	relayRequests(toLeader)
	opened()

	<-route.Context().Done()
	for _, listener := range listeners {
		if err := listener.Close(); err != nil {
			log.Warn("a connector did not close cleanly", "error", err)
		}
	}
	log.Info("this replica no longer relays clients")
}

// listenForLeader opens a connector as a plain port of TCP or TLS, whatever it speaks.
func (s *Server) listenForLeader(c Connector, log *slog.Logger) (*transport.Listener, error) {
	options, err := s.listenOptions(c)
	if err != nil {
		return nil, err
	}
	// The leader applies the limit, as only it knows who has logged in. This one bounds those that wait for its answer,
	// and leaves room for the several sockets of an HTTP tunnel.
	const socketsPerClient = 5
	options.MaxConnections *= socketsPerClient
	return transport.Listen(options, log)
}

func relayClient(conn *transport.Conn, route relay.Route, port string, log *slog.Logger) {
	conn.YieldAfter(time.Second)
	client := conn.Socket()
	leader, err := relay.Connect(route, port, client)
	if err != nil {
		if !transport.HungUp(err) && !errors.Is(err, relay.ErrNotServing) && route.Context().Err() == nil {
			log.Warn("closing a connection", "client", conn.Address(), "reason", err)
		}
		return
	}
	conn.Stay()
	relay.Forward(client, leader)
}

package server

import "github.com/godwit-mq/godwit/internal/admin"

// offerControls lets the HTTP port's operators work the connectors, and stop the server.
func (s *Server) offerControls() {
	if s.site.port != nil {
		s.site.standby.Admin.Control(admin.Controls{Ports: s.ports, Stop: s.askToQuit, InMemory: s.options.Store.Memory})
	}
}

// ports is for a request that has found a broker. The connectors open before that, and close only after the request has ended.
func (s *Server) ports() []admin.Port {
	ports := make([]admin.Port, len(s.listeners))
	for i, listener := range s.listeners {
		c, state := &s.options.Connectors[i], listener.State()
		described := admin.Connector{
			Name: c.Name, URI: c.Scheme + "://" + c.Listen.Address, URL: s.urls[i], PublishedURL: s.publicity.urls[i],
			Connections: state.Open, Refused: state.Refused, Stopped: state.Suspended,
			MaxProducers: c.Conn.MaxProducers, MaxConsumers: c.Conn.MaxConsumers,
			AllowLinkStealing:    c.AllowLinkStealing || c.Family() == "mqtt" && c.MQTT.AllowLinkStealing,
			UpdateClusterClients: c.Cluster.Update, UpdateClusterClientsOnRemove: c.Cluster.Forget,
			RebalanceClusterClients: c.Cluster.Rebalance, UpdateClusterFilter: c.Cluster.Filter,
		}
		if c.Discovery != nil {
			described.Discovery = "multicast://" + c.Discovery.Address.String()
		}
		ports[i] = admin.Port{Connector: described, Suspend: listener.Suspend, ResetStatistics: listener.ResetStatistics}
	}
	return ports
}

// askToQuit has Run return.
func (s *Server) askToQuit() {
	select {
	case s.quit <- struct{}{}:
	default:
	}
}

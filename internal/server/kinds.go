package server

import (
	"log/slog"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel" // Each of these imports registers a kind of connector.
	_ "github.com/godwit-mq/godwit/internal/protocol/openwire/udp"  // UDP
	_ "github.com/godwit-mq/godwit/internal/protocol/wsn"           // WS-Notification
	_ "github.com/godwit-mq/godwit/internal/protocol/xmpp"          // XMPP
	"github.com/godwit-mq/godwit/internal/transport"
)

// Kind returns the registered kind that has the connector's scheme. It is nil for those that the server assembles itself.
func (c *Connector) Kind() *connector.Kind { return connector.Find(c.Scheme) }

// UsesDatagrams reports whether the port is one of UDP.
func (c *Connector) UsesDatagrams() bool { return c.Kind() != nil && c.Kind().Datagrams }

// port describes a connector to its kind.
func (c *Connector) port(log *slog.Logger) connector.Port {
	port := connector.Port{Options: c.Own, Listen: c.Listen, TLS: c.TLS, AllowLinkStealing: c.AllowLinkStealing, Log: log}
	if port.Options == nil {
		port.Options = c.Kind().Defaults()
	}
	if own, ok := port.Options.(*tunnel.Options); ok {
		own = new(*own)
		own.Accept, port.Options = c.OpenWire.Accept, own
	}
	return port
}

// listen opens the connector's port.
func (c *Connector) listen(log *slog.Logger) (*transport.Listener, error) {
	kind := c.Kind()
	if kind == nil || kind.Listen == nil {
		return transport.Listen(c.Listen, log)
	}
	carrier, err := kind.Listen(c.port(log))
	if err != nil {
		return nil, err
	}
	return transport.NewListener(carrier, transport.Options{MaxConnections: c.Listen.MaxConnections}, log), nil
}

// services are those of the kinds that a master has connectors of.
type services struct {
	host  connector.Host
	kinds map[*connector.Kind]connector.Service
}

func (s *Server) startServices(b *core.Core) services {
	ports := map[*connector.Kind][]connector.Port{}
	for _, c := range s.options.Connectors {
		if kind := c.Kind(); kind != nil {
			ports[kind] = append(ports[kind], c.port(s.log.With("connector", c.Name)))
		}
	}
	started := services{connector.Host{Broker: b, Keys: s.keys.Load, Log: s.log}, map[*connector.Kind]connector.Service{}}
	for kind := range ports {
		started.kinds[kind] = kind.Start(started.host, ports[kind])
	}
	return started
}

// handler returns what speaks to each client of a connector.
func (all services) handler(c Connector, b *core.Core, log *slog.Logger) func(*transport.Conn) {
	serve := func(conn *transport.Conn) { c.serve(conn, b, log) }
	if kind := c.Kind(); kind != nil {
		serve = all.kinds[kind].Handler(c.port(log))
	}
	if c.Proxy != nil {
		serve = c.proxy(serve, all.host, log)
	}
	return func(conn *transport.Conn) {
		conn.Apply(&c.Conn)
		serve(conn)
	}
}

func (all services) stop() {
	for _, service := range all.kinds {
		if service.Stop != nil {
			service.Stop()
		}
	}
	clear(all.kinds)
}

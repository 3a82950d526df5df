package server

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/protocol/amqp"
	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/stomp"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Connector is a port, and how it is served.
type Connector struct {
	// Name is for the log. Scheme is one of ActiveMQ's, and its Family says what is spoken.
	Name, Scheme string
	Listen       transport.Options
	Conn         transport.ConnOptions
	// Secure speaks TLS, under that policy.
	Secure bool
	TLS    keystore.Policy
	// SSLContext, unless it is empty, names the keys that take the place of the broker's.
	SSLContext string
	// Proxy, unless it is nil, passes the clients on to another broker.
	Proxy *Proxy
	Publicity

	// Each protocol's options apply wherever the connector speaks it.
	OpenWire openwire.Options
	STOMP    stomp.Options
	AMQP     amqp.Options
	MQTT     mqtt.Options
	Web      transport.WebOptions
	Auto     Auto

	// Own and AllowLinkStealing are for a connector of a registered Kind. If Own is nil, it has that kind's defaults.
	Own               connector.Options
	AllowLinkStealing bool
}

// Auto are the options of a connector that tells each client's protocol from its first bytes.
type Auto struct {
	Protocols []transport.Protocol
	// Timeout is how long a client may take to send those bytes; 0 is for ever.
	Timeout time.Duration
}

// DefaultConnector returns a connector that sets no option, and has no scheme or address yet.
func DefaultConnector() Connector {
	const patience = 30 * time.Second
	return Connector{
		OpenWire: openwire.DefaultOptions(), STOMP: stomp.DefaultOptions(), AMQP: amqp.DefaultOptions(), MQTT: mqtt.DefaultOptions(),
		Web:  transport.WebOptions{Timeout: patience},
		Auto: Auto{Timeout: patience, Protocols: []transport.Protocol{transport.OpenWire, transport.STOMP, transport.AMQP, transport.MQTT}},
	}
}

// Family returns the scheme without what it says of TLS and of Java's threads: tcp, stomp, amqp, mqtt, ws or auto,
// unless the connector has a Kind.
func (c *Connector) Family() string {
	switch family, _, _ := strings.Cut(c.Scheme, "+"); family {
	case "nio", "ssl":
		return "tcp"
	case "wss":
		return "ws"
	default:
		return family
	}
}

// serve speaks to one client, on the goroutine that the listener gave it.
func (c *Connector) serve(conn *transport.Conn, b *core.Core, log *slog.Logger) {
	conn.ChargeTo(b.Quota.Transit)
	protocol, err := c.choose(conn, b)
	if err != nil {
		if !transport.HungUp(err) {
			log.Warn("closing a connection", "client", conn.Address(), "reason", err)
			conn.HangUp()
		}
		return
	}
	switch protocol {
	case transport.OpenWire:
		openwire.Serve(conn, b, c.OpenWire, log)
	case transport.STOMP:
		stomp.Serve(conn, b, c.STOMP, log)
	case transport.AMQP:
		options := c.AMQP
		options.Version = Version()
		amqp.Serve(conn, b, options, log)
	case transport.MQTT:
		mqtt.Serve(conn, b, &c.MQTT, log)
	}
	if c.Family() == "ws" {
		conn.HangUp()
	}
}

func (c *Connector) choose(conn *transport.Conn, b *core.Core) (transport.Protocol, error) {
	switch c.Family() {
	case "stomp":
		return transport.STOMP, nil
	case "amqp":
		return transport.AMQP, nil
	case "mqtt":
		return transport.MQTT, nil
	case "ws":
		return conn.Upgrade(c.Web, func() bool { return b.IsOpen(conn.IsTLS()) })
	case "auto":
		return c.Auto.detect(conn)
	default:
		return transport.OpenWire, nil
	}
}

func (a Auto) detect(conn *transport.Conn) (transport.Protocol, error) {
	protocol, err := conn.Detect(a.Timeout)
	switch {
	case err != nil || slices.Contains(a.Protocols, protocol):
	case protocol == transport.Unknown:
		err = fmt.Errorf("the client speaks no known protocol; it sent %.8q", conn.Buffered())
	default:
		err = fmt.Errorf("the client speaks %s, and this connector only %v", protocol, a.Protocols)
	}
	return protocol, err
}

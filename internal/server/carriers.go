package server

import (
	"errors"
	"log/slog"
	"net"

	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/tunnel"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/udp"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/transport"
)

// listen opens the connector's port. The connections of an http or udp port are made by its carrier.
func (c *Connector) listen(log *slog.Logger) (_ *transport.Listener, err error) {
	var carrier net.Listener
	switch c.Family() {
	case "http":
		carrier, err = tunnel.Listen(tunnel.Options{
			Options: c.Listen, MaxFrameBytes: c.OpenWire.MaxFrameBytes, MaxInactivity: c.OpenWire.MaxInactivity, TrustedPackages: c.TrustedPackages,
		}, log)
	case "udp":
		carrier, err = udp.Listen(udp.Options{Address: c.Listen.Address, DatagramBytes: c.DatagramBytes, MaxInactivity: c.OpenWire.MaxInactivity}, log)
	default:
		return transport.Listen(c.Listen, log)
	}
	if err != nil {
		return nil, err
	}
	return transport.NewListener(carrier, transport.Options{MaxConnections: c.Listen.MaxConnections}, log), nil
}

// openWireOptions keeps bridges off the carriers, which lose what a broker says of its network.
func (c *Connector) openWireOptions() openwire.Options {
	options := c.OpenWire
	if !c.SpeaksOpenWire() {
		options.Accept = func(openwire.Link, *wire.BrokerInfo) (openwire.Bridge, error) {
			return nil, errors.New("a network bridge cannot use this connector; use tcp:// or ssl://")
		}
	}
	return options
}

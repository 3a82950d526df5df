package carrier

import (
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

// Rules are the options of every carrier. Silence has to have a limit, as no closing socket shows that a client has gone.
func Rules(maxFrameBytes *int64, maxInactivity *time.Duration) []setting.Rule {
	return []setting.Rule{
		connector.FrameLimit("wireFormat.maxFrameSize", maxFrameBytes, "The largest frame that a client may send."),
		setting.Period("wireFormat.maxInactivityDuration transport.readCheckTime", maxInactivity, "How long a client may stay silent."),
		setting.Ignored("transport.useInactivityMonitor useInactivityMonitor", "only its silence shows that a client of this connector has gone"),
	}
}

// Accept returns the bridge for a client that has introduced itself as a broker.
type Accept = func(openwire.Link, *wire.BrokerInfo) (openwire.Bridge, error)

// Handler returns what speaks OpenWire to the clients of a carrier's port. Unless it is nil, accept is
// openwire.Options.Accept.
func Handler(host connector.Host, port connector.Port, maxFrameBytes int64, maxInactivity time.Duration, accept Accept) func(*transport.Conn) {
	options := openwire.DefaultOptions()
	options.MaxFrameBytes, options.MaxInactivity, options.AllowLinkStealing = maxFrameBytes, maxInactivity, port.AllowLinkStealing
	options.TightWhenLarge = false // A carrier has an encoding of its own.
	options.Accept = accept
	if accept == nil {
		options.Accept = func(openwire.Link, *wire.BrokerInfo) (openwire.Bridge, error) {
			return nil, errors.New("a network bridge cannot use this connector; use tcp:// or ssl://")
		}
	}
	return func(conn *transport.Conn) {
		conn.ChargeTo(host.Broker.Quota.Transit)
		openwire.Serve(conn, host.Broker, options, port.Log)
	}
}

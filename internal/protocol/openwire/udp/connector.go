package udp

import (
	"net"

	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

func init() {
	connector.Register(connector.Kind{
		Name: "UDP", Scheme: "udp", Datagrams: true, Listen: listenOn, Start: start,
		Defaults: func() connector.Options { return new(DefaultOptions()) },
	})
}

// DefaultOptions returns the options of a connector that sets none.
func DefaultOptions() Options {
	usual := openwire.DefaultOptions()
	return Options{MaxFrameBytes: usual.MaxFrameBytes, MaxInactivity: usual.MaxInactivity, DatagramBytes: DefaultDatagramBytes}
}

// Rules implements connector.Options.
func (o *Options) Rules() []setting.Rule {
	return append(carrier.Rules(&o.MaxFrameBytes, &o.MaxInactivity),
		setting.Between("datagramSize", &o.DatagramBytes, MinDatagramBytes, MaxDatagramBytes,
			"The largest datagram that the broker sends, in bytes. A client's own `datagramSize` must be at least as large."),
		setting.Ignored("port minmumWireFormatVersion", "it does nothing on a UDP connector in ActiveMQ either"),
		setting.Ignored("replayEnabled", "lost datagrams are always sent again"),
	)
}

func listenOn(port connector.Port) (net.Listener, error) {
	options := *port.Options.(*Options)
	options.Address = port.Listen.Address
	return Listen(options, port.Log)
}

func start(host connector.Host, _ []connector.Port) connector.Service {
	return connector.Service{Handler: func(port connector.Port) func(*transport.Conn) {
		options := port.Options.(*Options)
		return carrier.Handler(host, port, options.MaxFrameBytes, options.MaxInactivity, nil)
	}}
}

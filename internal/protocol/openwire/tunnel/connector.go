package tunnel

import (
	"errors"
	"net"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/protocol/openwire"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

func init() {
	connector.Register(connector.Kind{
		Name: "HTTP tunnel", Scheme: "http", SecureScheme: "https", Listen: listen, Start: start,
		Defaults: func() connector.Options { return new(DefaultOptions()) },
	})
}

// DefaultOptions returns the options of a connector that sets none.
func DefaultOptions() Options {
	usual := openwire.DefaultOptions()
	return Options{MaxFrameBytes: usual.MaxFrameBytes, MaxInactivity: usual.MaxInactivity}
}

// Rules implements connector.Options.
func (o *Options) Rules() []setting.Rule {
	return append(carrier.Rules(&o.MaxFrameBytes, &o.MaxInactivity),
		setting.CommaList("trustedPackages", &o.TrustedPackages, "The Java packages that every client trusts. Errors of those keep their class.").Then(func() error {
			if strings.Contains(strings.Join(o.TrustedPackages, ""), "*") {
				return errors.New("name each package, such as java.lang, and jakarta.jms or javax.jms")
			}
			return nil
		}),
		setting.Ignored("http.enableTrace", "the port answers only a tunnel's requests"),
		setting.Ignored("wireFormat.sendStackTrace", "no answer holds a stack trace"),
		setting.Ignored("wireFormat.host", "a client takes the broker's host from its own URL"),
		setting.Ignored("transport.connectAttemptTimeout", "a client of the tunnel has a fixed time to log in"),
		setting.Refused("jetty.config", "it calls Jetty's Java code, which may restrict who connects; remove it, and put TLS settings in sslContext"),
		setting.Ignored("transport.initialDelayTime", "a client polls from the start, so it needs no further time"),
	)
}

func listen(port connector.Port) (net.Listener, error) {
	options := *port.Options.(*Options)
	options.Options = port.Listen
	return Listen(options, port.Log)
}

func start(host connector.Host, _ []connector.Port) connector.Service {
	return connector.Service{Handler: func(port connector.Port) func(*transport.Conn) {
		options := port.Options.(*Options)
		return carrier.Handler(host, port, options.MaxFrameBytes, options.MaxInactivity, options.Accept)
	}}
}

package wsn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

func init() {
	connector.Register(connector.Kind{
		Name: "WS-Notification", Scheme: "wsn", SecureScheme: "wsn+ssl", Start: start,
		Defaults: func() connector.Options { return new(DefaultOptions()) },
	})
}

// Rules implements connector.Options.
func (o *Options) Rules() []setting.Rule {
	const largestRequest = 16 << 20
	var consumers []string
	return []setting.Rule{
		setting.CommaList("wsn.allowedConsumers", &consumers, "The only URLs that notifications may be pushed to, each with the paths below it.").Then(func() error {
			for i, text := range consumers {
				address, err := ParseAddress(text)
				if err == nil && strings.ContainsAny(text, "?*") {
					err = errors.New("it may have no query or wildcard")
				}
				if err != nil {
					return fmt.Errorf("address %d: %w", i+1, err)
				}
				o.Consumers = append(o.Consumers, address)
			}
			return nil
		}),
		setting.Size("wireFormat.maxFrameSize", &o.MaxRequestBytes, "The largest request, up to 16 MiB.").Then(func() error {
			if o.MaxRequestBytes == 0 || o.MaxRequestBytes > largestRequest {
				return errors.New("requests always have a limit; set it to 16 MiB or less")
			}
			return nil
		}),
		setting.Count("wsn.maxResources", &o.MaxResources, "How many subscriptions and pull points there may be, on all connectors together."),
		setting.Millis("wsn.maxLifetime", &o.MaxLifetime, "How far ahead a subscription's termination time may be; 0 is any time, or none."),
		setting.Between("wsn.maxRedeliveries", &o.MaxRedeliveries, -1, math.MaxInt32, "How often a failed push is tried again before its message is dead-lettered; -1 is for ever."),
		setting.Flag("wsn.retain", &o.Retain, "Makes each notification its topic's retained message, which GetCurrentMessage returns."),
	}
}

// start makes the one Service that all ports share.
func start(host connector.Host, ports []connector.Port) connector.Service {
	options := make([]Options, len(ports))
	for i, port := range ports {
		options[i] = *port.Options.(*Options)
	}
	s := New(host.Broker, options, func(name string) *tls.Config { return host.Keys().DialConfig(name, true) }, host.Log)
	return connector.Service{Stop: s.Close, Handler: func(port connector.Port) func(*transport.Conn) {
		handler := s.Handler(*port.Options.(*Options))
		return func(conn *transport.Conn) { conn.ServeRequests(handler, port.Log) }
	}}
}

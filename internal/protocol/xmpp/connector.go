package xmpp

import (
	"crypto/tls"
	"reflect"

	"github.com/godwit-mq/godwit/internal/protocol/connector"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/setting"
	"github.com/godwit-mq/godwit/internal/transport"
)

func init() {
	connector.Register(connector.Kind{
		Name: "XMPP", Scheme: "xmpp", StartsTLS: true, Start: start,
		Defaults: func() connector.Options { return new(DefaultOptions()) },
	})
}

// Rules implements connector.Options.
func (o *Options) Rules() []setting.Rule {
	return []setting.Rule{
		connector.FrameLimit("wireFormat.maxFrameSize", &o.MaxStanzaBytes, "The largest stanza that a client may send."),
		setting.Millis("transport.connectAttemptTimeout", &o.ConnectTimeout, connector.ConnectTimeoutMeaning),
		setting.Millis("wireFormat.maxInactivityDuration", &o.MaxInactivity, "How long a client may stay silent, though it is pinged; 0 is for ever."),
	}
}

// start gives all ports the same rooms.
func start(host connector.Host, _ []connector.Port) connector.Service {
	rooms := new(Rooms)
	return connector.Service{Handler: func(port connector.Port) func(*transport.Conn) {
		options := *port.Options.(*Options)
		options.AllowLinkStealing, options.Rooms = port.AllowLinkStealing, rooms
		options.TLS = func() (*tls.Config, error) { return demandedTLS(port.TLS, host.Keys()) }
		return func(conn *transport.Conn) {
			conn.ChargeTo(host.Broker.Quota.Transit)
			Serve(conn, host.Broker, options, port.Log)
		}
	}}
}

// demandedTLS returns what a client has to start before it logs in. It is nil only if the broker has no key, and the
// connector no options of TLS.
func demandedTLS(policy keystore.Policy, keys *keystore.Keys) (*tls.Config, error) {
	if (keys == nil || keys.Identities == nil) && reflect.ValueOf(policy).IsZero() {
		return nil, nil
	}
	if err := policy.Check(keys); err != nil {
		return nil, err
	}
	return policy.Config(func() *keystore.Keys { return keys }), nil
}

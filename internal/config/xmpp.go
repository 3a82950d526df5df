package config

import (
	"reflect"

	"github.com/godwit-mq/godwit/internal/protocol/xmpp"
	"github.com/godwit-mq/godwit/internal/server"
)

func xmppRules(o *xmpp.Options) []rule {
	return []rule{
		frameLimit("wireFormat.maxFrameSize", &o.MaxStanzaBytes, "The largest stanza that a client may send."),
		millis("transport.connectAttemptTimeout", &o.ConnectTimeout, connectTimeoutMeaning),
		millis("wireFormat.maxInactivityDuration", &o.MaxInactivity, "How long a client may stay silent, though it is pinged; 0 is for ever."),
		noSocketTimeouts("wireFormat.maxInactivityDuration"),
	}
}

// checkStartTLS is checkTLS for a connector that speaks TLS if the broker has a key. Options of TLS need one, and a key
// store that only a property names has yet to be read.
func (l *loader) checkStartTLS(at *node, c *server.Connector) error {
	return l.checkTLS(at, &server.Connector{TLS: c.TLS, Secure: !reflect.ValueOf(c.TLS).IsZero() || l.definedStores().keys != ""})
}

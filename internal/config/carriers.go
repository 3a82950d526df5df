package config

import (
	"errors"
	"strings"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/udp"
	"github.com/godwit-mq/godwit/internal/server"
)

// carrierRules are for the schemes that carry OpenWire without a connection, whose closing would show that a client has gone.
func carrierRules(c *server.Connector) []rule {
	return []rule{
		frameLimit("wireFormat.maxFrameSize", &c.OpenWire.MaxFrameBytes, "The largest frame that a client may send."),
		period("wireFormat.maxInactivityDuration transport.readCheckTime", &c.OpenWire.MaxInactivity, "How long a client may stay silent."),
		noSocketTimeouts("wireFormat.maxInactivityDuration"),
	}
}

func tunnelRules(c *server.Connector) []rule {
	return append(carrierRules(c),
		commaList("trustedPackages", &c.TrustedPackages, "The Java packages that every client trusts. Errors of those keep their class.").then(func(*node) error {
			if strings.Contains(strings.Join(c.TrustedPackages, ""), "*") {
				return errors.New("name each package, such as java.lang, and jakarta.jms or javax.jms")
			}
			return nil
		}),
		only("http.enableTrace", "false", "the port answers only a tunnel's requests"),
		only("wireFormat.sendStackTrace", "false", "no answer holds a stack trace"),
		refused("jetty.config", "there is no Jetty to configure; remove it, and put TLS settings in sslContext"),
		ignored("transport.initialDelayTime", "a client polls from the start, so it needs no further time"),
	)
}

func udpRules(c *server.Connector) []rule {
	return append(carrierRules(c),
		between("datagramSize", &c.DatagramBytes, udp.MinDatagramBytes, udp.MaxDatagramBytes,
			"The largest datagram that the broker sends, in bytes. A client's own `datagramSize` must be at least as large."),
		only("replayEnabled", "true", "lost datagrams are always sent again"),
	)
}

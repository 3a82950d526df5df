package console_test

import (
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func TestAPeersDuplexBridgeIsLostUntilItComesBack(t *testing.T) {
	hub := servertest.Start(t, func(o *server.Options) { o.HTTP.AdminPassword = password })
	address, err := network.ParseAddress(hub.OpenWireURL())
	must(t, err)
	duplex := network.DefaultConnector()
	duplex.Duplex, duplex.Peers = true, [][]network.Address{{address}}
	asSpoke := func(o *server.Options) { o.Broker.Name, o.Networks = "spoke", []network.Connector{duplex} }
	b := browser{tb: t, site: hub.HTTPURL(), user: "admin"}

	spoke := servertest.Start(t, asSpoke)
	b.await("network", "NC · up")
	spoke.Stop()
	b.await("", "The bridge to spoke is down").follow("See why").shows("lost", "1 to 1 of 1")
	servertest.Start(t, asSpoke)
	b.await("network", "NC · up").shows("1 to 1 of 1")
}

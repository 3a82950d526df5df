package openwire_test

import (
	"fmt"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
)

func TestOnlyFailoverClientsThatHaveLoggedInAreToldOfBrokers(t *testing.T) {
	f := start(t, func(_ *server.Options, c *server.Connector) { c.Cluster.Update, c.Cluster.Rebalance = true, true })
	logIn := func(id, password string, failover, again bool) socket {
		s := f.greet(wire.Offer{})
		s.write(f.frame(&wire.ConnectionInfo{Base: asking, Connection: info.Connection{ID: id, ClientID: id, User: "raw"},
			Password: password, FaultTolerant: failover, FailoverReconnect: again}))
		s.next()
		return s
	}
	for _, again := range []bool{false, true} {
		told, ok := logIn(fmt.Sprint(again), passwordOf("raw"), true, again).next().(*wire.ConnectionControl)
		if !ok || told.ConnectedBrokers != f.server.URLs()[0] || told.Rebalance == again || told.FaultTolerant {
			t.Errorf("with failoverReconnect %t, a client was told %+v", again, told)
		}
	}
	logIn("plain", passwordOf("raw"), false, false).ask(new(wire.FlushCommand))
	stranger := logIn("stranger", "wrong", true, false)
	if told := stranger.next(); told != nil {
		t.Errorf("a stranger was told %+v", told)
	}
}

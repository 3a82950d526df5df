package network_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// awaitPeers waits until the node has just these bridges, and all are up.
func (n *node) awaitPeers(urls ...string) {
	n.t.Helper()
	testkit.Await(n.t, fmt.Sprint(n.name, " has bridges to ", urls), func() bool {
		var up []string
		for _, s := range n.Network().Status() {
			if up = append(up, s.Address); s.State != network.Up {
				return false
			}
		}
		return fmt.Sprint(up) == fmt.Sprint(urls)
	})
}

func TestAnLDAPConnectorFollowsTheDirectory(t *testing.T) {
	t.Parallel()
	slapd, all := securitytest.StartSlapd(t), nodes(t, 3)
	a, b, c := all[0], all[1], all[2]
	list := func(n *node, place string) {
		_, port, _ := net.SplitHostPort(strings.TrimPrefix(n.door.URL(), "tcp://"))
		slapd.Put(t, fmt.Sprintf("cn=%s,dc=test objectClass:ipService objectClass:ipHost ipHostNumber:127.0.0.1 "+
			"ipServiceProtocol:tcp ipServicePort:%s l:%s", n.name, port, place))
	}
	list(a, "west")
	list(b, "east")
	a.bridges = fmt.Sprintf(`<ldapNetworkConnector uri="failover:(%s)" base="dc=test" user="%s" password="%s"
		searchFilter="l=east" searchScope="SUBTREE_SCOPE" searchEventListener="true"/>`, slapd.URL, securitytest.Reader, securitytest.ReaderPassword)
	a.change = func(o *server.Options) {
		agent := o.Networks[0].Discovery.(discovery.Agent)
		if agent.KeepAlive = 10 * time.Millisecond; o.Networks[0].Password != "" {
			t.Error("the other brokers are told the directory's password")
		}
		o.Networks[0].Discovery = agent
	}
	start(c, b, a)
	a.awaitPeers(b.door.URL())
	a.user().send("q", 0, 2)
	b.user().subscribe("q").expect(0, 2)
	list(c, "east")
	a.awaitPeers(b.door.URL(), c.door.URL())
	must(t, slapd.Del(&ldap.DelRequest{DN: "cn=b,dc=test"}))
	a.awaitPeers(c.door.URL())
}

func TestBrokersFindEachOtherInARegistryThatOneOfThemServes(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	free := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	must(t, free.Close())
	registry := "http://" + free.Addr().String() + "/orders"
	a.bridges = fmt.Sprintf(`<networkConnector uri="%s?startEmbeddRegistry=true&amp;updateInterval=200"/>`, registry)
	b.change = func(o *server.Options) {
		o.Connectors[0].Discovery = &discovery.Options{Registry: registry, KeepAlive: 20 * time.Millisecond}
	}
	start(a, b)
	a.user().send("q", 0, 2)
	b.user().subscribe("q").expect(0, 2)
	b.stop()
	a.awaitPeers()
}

func TestAMulticastNetworkConnectorDialsItsRemoteURI(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.bridges = fmt.Sprintf(`<multicastNetworkConnector remoteURI="%s"/>`, b.door.URL())
	start(b, a)
	a.user().send("q", 0, 2)
	b.user().subscribe("q").expect(0, 2)
}

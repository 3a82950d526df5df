package config

import (
	"net/netip"
	"testing"

	"github.com/godwit-mq/godwit/internal/network/discovery"
	"github.com/godwit-mq/godwit/internal/server"
)

// loadPublicity reads a connector with these attributes and children.
func loadPublicity(t *testing.T, attributes, children string) Result {
	t.Helper()
	return loadXML(t, `<broker persistent="false"><transportConnectors><transportConnector uri="tcp://127.0.0.1:0" `+attributes+`>`+children+
		`</transportConnector></transportConnectors></broker>`)
}

func TestADiscoveryURISetsTheAgentsOptions(t *testing.T) {
	for uri, want := range map[string]discovery.Options{
		"multicast://default": discovery.DefaultOptions(),
		"multicast://224.1.2.3:6255?group=a%20b&amp;keepAliveInterval=7&amp;timeToLive=4&amp;loopBackMode=true&amp;interface=10.0.0.1&amp;joinNetworkInterface=eth1": {
			Address: netip.MustParseAddrPort("224.1.2.3:6255"), Group: "a b", KeepAlive: 7 * ms, TimeToLive: 4, NoLoopback: true,
			Interface: "10.0.0.1", JoinInterface: "eth1",
		},
	} {
		if got := accepted(t, loadPublicity(t, `discoveryUri="`+uri+`"`, "")).Connectors[0].Discovery; *got != want {
			t.Errorf("%s gave %+v", uri, got)
		}
	}
}

func TestClusterSettingsAndTheAddressPolicyAreHonoured(t *testing.T) {
	result := loadPublicity(t, `updateClusterClients="true" rebalanceClusterClients="true" updateClusterClientsOnRemove="true" updateClusterFilter="a.*, b|c,"`,
		`<publishedAddressPolicy><publishedAddressPolicy publishedHostStrategy="ipaddress" clusterClientUriQuery="a=1&amp;b=2">
			<hostMapping><map><entry key="10.0.0.1" value="broker.example"/><entry key="b" value="[fd00::1]"/></map></hostMapping>
			<property name="portMapping"><map><entry key="61616" value="443"/></map></property>
		</publishedAddressPolicy></publishedAddressPolicy>`)
	expectEqual(t, accepted(t, result).Connectors[0].Publicity, server.Publicity{
		Cluster: server.ClusterOptions{Update: true, Rebalance: true, RosterOptions: discovery.RosterOptions{Filter: "(?:a.*)|(?:b|c)", Forget: true}},
		Published: server.AddressPolicy{HostStrategy: "IPADDRESS", Query: "a=1&b=2",
			Hosts: map[string]string{"10.0.0.1": "broker.example", "b": "fd00::1"}, Ports: map[string]string{"61616": "443"}},
	})
}

func TestWhatCannotBePublishedIsRefused(t *testing.T) {
	for attributes, want := range map[string]string{
		`discoveryUri="zeroconf:_activemq"`:                      "discoveryUri: .*in ActiveMQ 6 either",
		`discoveryUri="static:(tcp://a:1)"`:                      "discoveryUri: .*only by multicast",
		`discoveryUri="multicast://10.0.0.1"`:                    "discoveryUri: .*multicast address",
		`discoveryUri="multicast://[fd00::1]:6155"`:              "discoveryUri: .*multicast address",
		`discoveryUri="multicast://default:0"`:                   "discoveryUri: the port",
		`discoveryUri="multicast://default?group="`:              "group: ",
		`discoveryUri="multicast://default?grop=a"`:              "grop: .*did you mean group",
		`discoveryUri="multicast://default?keepAliveInterval=0"`: "keepAliveInterval: ",
		`updateClusterFilter="*A*"`:                              "updateClusterFilter: ",
		`updateClusterFilter="a)|(b"`:                            "updateClusterFilter: ",
		`updateClusterFilter="\Qa"`:                              "updateClusterFilter: ",
	} {
		expectFindings(t, loadPublicity(t, attributes, "").Refused, "1 "+want)
	}
	for policy, want := range map[string]string{
		`<clusterClientUriQuery>a b</clusterClientUriQuery>`:                   "clusterClientUriQuery: ",
		`<hostMapping><map><entry key="a" value="b:1"/></map></hostMapping>`:   "value: ",
		`<portMapping><map><entry key="1" value="65536"/></map></portMapping>`: "value: ",
		`<portMapping><map><entry key="1"/></map></portMapping>`:               "entry: it needs",
	} {
		expectFindings(t, loadPublicity(t, "", "<publishedAddressPolicy><publishedAddressPolicy>"+policy+"</publishedAddressPolicy></publishedAddressPolicy>").Refused, "1 "+want)
	}
}

func TestAMulticastNetworkConnectorHasAnAgentAndItsOwnPauses(t *testing.T) {
	for query, want := range map[string][2]float64{"": {5, 1}, "&amp;useExponentialBackOff=true&amp;initialReconnectDelay=2000": {2, 2}} {
		c := accepted(t, loadXML(t, `<broker persistent="false"><networkConnectors><networkConnector uri="multicast://default?group=g`+query+
			`"/></networkConnectors></broker>`)).Networks[0]
		expectEqual(t, c.Discovery.(discovery.Agent).Group, "g")
		expectEqual(t, [2]float64{c.Backoff.Initial.Seconds(), c.Backoff.Multiplier}, want)
	}
}

func TestAMulticastNetworkConnectorMayRequireTLS(t *testing.T) {
	for query, want := range map[string]*bool{"": nil, "?requireTLS=true": new(true), "?requireTLS=false": new(false)} {
		c := accepted(t, loadXML(t, withConnector(`uri="multicast://default`+query+`"`))).Networks[0]
		expectEqual(t, c.Discovery.(discovery.Agent).RequireTLS, want)
	}
}

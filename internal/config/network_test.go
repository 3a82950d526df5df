package config

import (
	"fmt"
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
)

func withConnector(attributes string) string {
	return "<broker><networkConnectors><networkConnector " + attributes + "/></networkConnectors></broker>"
}

func TestNetworkURIsNameTheirPeers(t *testing.T) {
	for uri, want := range map[string]string{
		"static:(tcp://a:1, ssl://b:2?verifyHostName=false)":      "[[tcp://a:1] [ssl://b:2]]",
		"static://(nio://[::1]:1)?useExponentialBackOff=false":    "[[tcp://[::1]:1]]",
		"static:(http://a/amq?soTimeout=5,https://b?proxyHost=p)": "[[http://a:80/amq] [https://b:443]]",
		"static:tcp://a:1": "[[tcp://a:1]]",
		"masterslave:(tcp://a:1,tcp://b:2)?randomize=false":                              "[[tcp://a:1 tcp://b:2]]",
		"static:(failover:(tcp://a:1,tcp://b:2)?maxReconnectAttempts=0,tcp://c:3)":       "[[tcp://a:1 tcp://b:2] [tcp://c:3]]",
		"static:(tcp://a:1?wireFormat.maxInactivityDuration=5&amp;connectionTimeout=10)": "[[tcp://a:1]]",
	} {
		expectEqual(t, fmt.Sprint(accepted(t, loadXML(t, withConnector(`uri="`+uri+`"`))).Networks[0].Peers), want)
	}
	for uri, problem := range map[string]string{
		"static:(tcp://a:1": "brackets", "static:(tcp://a:1))": "brackets", "static:()": "write a broker's address", "static:(tcp://a)": "needs a port",
		"static:(ws://a:1)": "cannot use ws", "static:(udp://a:1)": "in ActiveMQ either", "static:(fanout:(static:(tcp://a:1)))": "copies or nothing",
		"static:(tcp://a:1?proxyHost=p)": "no such setting", "static:(tcp://u:secret@a:1)": "write a broker's address", "static:(tcp://a:1)?x=1": "no such setting",
	} {
		expectFindings(t, loadXML(t, withConnector(`uri="`+uri+`"`)).Refused, "1 .*"+problem)
	}
}

func TestNetworkConnectorSettingsAreHonoured(t *testing.T) {
	got := accepted(t, loadXML(t, withConnector(`name="n" messageTTL="-1" networkTTL="3" duplex="true" userName="u" password="p"
		uri="static:(tcp://a:1?wireFormat.maxInactivityDuration=5)?initialReconnectDelay=6&amp;useExponentialBackOff=false&amp;backOffMultiplier=3"`))).Networks[0]
	want := network.DefaultConnector()
	want.Name, want.MessageTTL, want.ConsumerTTL, want.Duplex, want.User, want.Password = "n", -1, 3, true, "u", "p"
	want.Backoff.Initial, want.Backoff.Multiplier = 6*ms, 1
	expectEqual(t, got.Terms, want.Terms)
	expectEqual(t, got.Backoff, want.Backoff)
	expectEqual(t, got.Peers[0][0].OpenWire.MaxInactivity, 5*ms)
}

func TestATunnelTakesItsProxyFromItsURLOrElseFromJavasProperties(t *testing.T) {
	file := files{"activemq.xml": withConnector(`uri="static:(https://a?proxyPort=1&amp;soTimeout=5,http://b)"`)}.write(t)
	peers := accepted(t, Load(Source{File: file, Defines: map[string]string{"https.proxyHost": "p", "https.proxyPort": "2"}})).Networks[0].Peers
	expectEqual(t, peers[0][0].Tunnel, network.TunnelOptions{ProxyHost: "p", ProxyPort: 1, PollTimeout: 5 * ms})
	expectEqual(t, peers[1][0].Tunnel, network.DefaultAddress().Tunnel)
}

func FuzzCompositeURI(f *testing.F) {
	f.Add("static:(failover:(tcp://a:1,tcp://b:2)?x=1,tcp://c:3)?y=2")
	f.Fuzz(func(t *testing.T, uri string) {
		if members, _, err := splitComposite(uri); err == nil && len(members) == 0 {
			t.Errorf("%q has no member", uri)
		}
	})
}

func TestAFailoverURIGivesItsNestedOptionsToEachAddress(t *testing.T) {
	c := accepted(t, loadXML(t, withConnector(`uri="static:(tcp://z:1,failover:(tcp://a:1?wireFormat.cacheEnabled=true,tcp://b:2)`+
		`?nested.wireFormat.maxInactivityDuration=5&amp;updateURIsURL=file:///etc/brokers)"`))).Networks[0]
	expectEqual(t, c.Peers[1][0].OpenWire.MaxInactivity, 5*ms)
	expectEqual(t, c.Peers[1][0].OpenWire.Encoding.Cached, true)
	expectEqual(t, c.Peers[1][1].OpenWire.MaxInactivity, 5*ms)
	expectEqual(t, c.Lists[1].Options.OpenWire.MaxInactivity, 5*ms)
	expectEqual(t, c.Lists[1].Source, "/etc/brokers")
	expectFindings(t, loadXML(t, withConnector(`uri="static:(failover:(tcp://a:1)?nested.x=1)"`)).Refused, "1 x: .*no such setting")
}

func TestDiscoveredOptionsApplyToEachPeer(t *testing.T) {
	for _, uri := range []string{
		"static:(tcp://a:1?keepAlive=true)?discovered.connectionTimeout=5", "simple:(failover:(tcp://a:1))?discovered.nested.connectionTimeout=5",
		"masterslave:(tcp://a:1,tcp://b:1)?discovered.nested.connectionTimeout=5&amp;discovered.randomize=false",
		"multicast://[ff15::1]:7?discovered.connectionTimeout=5", "http://a/g?discovered.connectionTimeout=5",
	} {
		c := accepted(t, loadXML(t, withConnector(`uri="`+uri+`"`))).Networks[0]
		if c.Discovery == nil {
			c.Discovered = c.Peers[0][0]
		}
		expectEqual(t, c.Discovered.Timeout, 5*ms)
	}
}

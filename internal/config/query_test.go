package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestNoFindingQuotesTheRestOfAPasswordThatWasNotEscaped(t *testing.T) {
	for _, xml := range []string{
		withConnector(`uri="static:(http://a?proxyPassword=SECRET)"`),
		withConnector(`uri="static:(tcp://a:1?proxyPassword=SECRET)"`),
		withConnector(`uri="static:(http://a)?discovered.proxyPassword=SECRET"`),
		withConnector(`uri="multicast://default?discovered.proxyPassword=SECRET"`),
		withConnector(`uri="static:(failover:(http://a)?nested.proxyPassword=SECRET)"`),
		withConnector(`uri="static:(failover:(http://a)?nestedExtraQueryOptions=proxyPassword=SECRET)"`),
		`<broker><transportConnectors><transportConnector uri="ssl://a:1?transport.keyStorePassword=SECRET"/></transportConnectors></broker>`,
		`<broker><transportConnectors><transportConnector uri="tcp://a:1?jms.password=SECRET"/></transportConnectors></broker>`,
		withDataSource(poolAt("jdbc:postgresql://db/mq?sslpassword=SECRET"), jdbcAdapter),
	} {
		for _, secret := range []string{"a&amp;hunter2", "a&amp;hunter2=b", "a&amp;hunter2=%", "a&amp;b&amp;hunter2"} {
			xml := strings.Replace(xml, "SECRET", secret, 1)
			result := loadXML(t, xml)
			if all := fmt.Sprint(result.Refused, result.Ignored); strings.Contains(all, "hunter2") || !strings.Contains(all, "%26") {
				t.Errorf("%s gives %s", xml, all)
			}
		}
	}
}

func TestKnownOptionsMayFollowAPassword(t *testing.T) {
	xml := withConnector(`uri="static:(http://a?proxyPassword=a%26b&amp;proxyHost=p)"`)
	tunnel := accepted(t, loadXML(t, xml)).Networks[0].Peers[0][0].Tunnel
	expectEqual(t, tunnel.ProxyPassword+" "+tunnel.ProxyHost, "a&b p")
}

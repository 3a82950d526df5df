package config

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/server"
)

func TestAProxyThatCannotWorkIsRefused(t *testing.T) {
	for attributes, want := range map[string]string{
		`bind="tcp://a:1"`:                      "needs a remote",
		`bind="stomp://a:1" remote="tcp://b:1"`: "open an auto:// port",
		`bind="mqtt://a:1" remote="auto://b:1"`: "only OpenWire and STOMP",
		`bind="tcp://a:1" remote="tcp://a:1"`:   "leads to itself",
		`bind="ssl://a:1" remote="tcp://b:1"`:   "TLS needs a key",
	} {
		xml := "<broker><proxyConnectors><proxyConnector " + attributes + "/></proxyConnectors></broker>"
		expectFindings(t, loadXML(t, xml).Refused, "1 .*"+want)
	}
}

func TestAnOperatorsURICannotMakeTheBrokerReadAFileOrAPage(t *testing.T) {
	expect := func(_ any, err error) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), "only the configuration") {
			t.Errorf("the error is %v", err)
		}
	}
	log := slog.New(slog.DiscardHandler)
	expect(URIs{}.Connector("wss://a:1?transport.keyStore=keys", server.Options{}, log))
	expect(URIs{}.NetworkConnector("static:(failover:()?updateURIsURL=file:/brokers)", server.Options{}, log))
	expect(URIs{}.NetworkConnector("static:(http://a/page)", server.Options{}, log))
	expect(URIs{}.NetworkConnector("http://a/group", server.Options{}, log))
}

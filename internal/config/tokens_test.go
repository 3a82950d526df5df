package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/security/token/tokentest"
)

func TestTokensAreAcceptedBesideOtherLoginsInEitherOrder(t *testing.T) {
	provider := tokentest.Start(t)
	tokens := `<oidcAuthenticationPlugin issuer="` + provider.URL + `" audience="x, godwit" usernameClaim="name" groupsClaim="access.roles"/>`
	users := `<simpleAuthenticationPlugin><users><authenticationUser username="bob" password="bob-secret"/></users></simpleAuthenticationPlugin>`
	rights := `<authorizationPlugin><map><authorizationMap/></map></authorizationPlugin>`
	for xml, bob := range map[string]string{tokens + users: "bob", users + tokens: "bob", rights + tokens: ""} {
		logins := accepted(t, loadXML(t, plugins(xml))).Broker.Security.Authenticator
		expectLogin(t, logins, "", provider.Sign(map[string]any{"name": "ann", "access": map[string]any{"roles": []string{"staff"}}}), "ann staff")
		expectLogin(t, logins, "bob", "bob-secret", bob)
		expectLogin(t, logins, "", "", "")
	}
}

func TestTheAuditLogAndProxiesComeFromTheFile(t *testing.T) {
	options := accepted(t, loadXML(t, `<broker trustedProxies="10.0.0.0/8, ::1"><plugins><auditPlugin file="/logs/audit.log"/></plugins>
		<transportConnectors><transportConnector uri="mqtt://127.0.0.1:0?proxyProtocol=true"/></transportConnectors></broker>`))
	expectEqual(t, options.Audit, audit.Options{Routine: true, File: "/logs/audit.log"})
	expectEqual(t, fmt.Sprint(options.Proxies, options.Connectors[0].Listen.ProxyProtocol), "[10.0.0.0/8 ::1/128] true")
}

func TestUnsafeTokensAndProxiesAreRefused(t *testing.T) {
	issuer := func(attributes string) string { return plugins("<oidcAuthenticationPlugin " + attributes + "/>") }
	proxied := func(proxies, scheme string) string {
		return `<broker trustedProxies="` + proxies + `"><transportConnectors><transportConnector uri="` + scheme +
			`://127.0.0.1:0?proxyProtocol=true"/></transportConnectors></broker>`
	}
	for xml, words := range map[string]string{
		issuer(`issuer="https://a.test"`):                                         "needs an audience",
		issuer(`audience="a"`):                                                    "must be a URL",
		issuer(`issuer="http://a.test" audience="a"`):                             "by https",
		issuer(`issuer="https://a.test" audience="a" algorithms="RS256,HS256"`):   `"HS256"`,
		issuer(`issuer="https://a.test" audience="a" clientSecret="some-secret"`): "needs a clientId",
		issuer(`issuer="https://a.test" audience="a" caFile="none.pem"`):          "caFile",
		proxied("", "tcp"):           "as trustedProxies",
		proxied("10.0.0.1", "udp"):   "only for TCP",
		proxied("proxy.test", "tcp"): "neither an IP address",
	} {
		if got := fmt.Sprint(loadXML(t, xml).Refused); !strings.Contains(got, words) || strings.Contains(got, "-secret") {
			t.Errorf("%s gave %s, want %s", xml, got, words)
		}
	}
}

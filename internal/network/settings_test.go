package network_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func (n *node) limitsRate(messages, millis int) {
	n.policy(fmt.Sprintf(`<policyEntry queue=">"><networkBridgeFilterFactory>
		<conditionalNetworkBridgeFilterFactory rateLimit="%d" rateDuration="%d"/></networkBridgeFilterFactory></policyEntry>`, messages, millis))
}

func TestWhatIsOverABridgesRateIsLeftForLocalConsumers(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.limitsRate(3, 3_600_000)
	a.dials(b, "")
	start(b, a)
	remote := b.user().subscribe("q")
	a.awaitDemand("q", 1)
	a.user().send("q", 0, 8)
	remote.expect(0, 3)
	a.user().subscribe("q").expect(3, 8)
}

func TestABridgeGoesOnInEachPeriodOfItsRate(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.limitsRate(2, 5)
	a.dials(b, "")
	start(b, a)
	a.user().send("q", 0, 9)
	b.user().subscribe("q").expect(0, 9)
}

func TestAFailedForwardIsAnnouncedWithItsCause(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, `advisoryForFailedForward="true"`)
	b.change = func(o *server.Options) { o.Connectors[0].OpenWire.MaxFrameBytes = 32 << 10 }
	start(b, a)
	advisories := a.user().subscribe("topic://ActiveMQ.Advisory.NetworkBridge.ForwardFailure")
	a.user().send("q", 0, 1, padded(40<<10))
	b.user().subscribe("q")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	advisory := testkit.Must(advisories.Receive(ctx)).Message
	if cause, _ := advisory.Properties().Get("cause").(string); !strings.Contains(strings.ToLower(cause), "frame") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestABridgeUsesItsOwnSSLContextWithACertificateThatHasOnlyACommonName(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	authority := securitytest.NewIdentity(t, "authority", nil)
	peer := securitytest.NewIdentity(t, "localhost", authority, func(c *x509.Certificate) { c.IPAddresses = nil })
	b.change = func(o *server.Options) {
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*peer.TLS()}, Trusted: authority.Pool()}
		secure := o.Connectors[0]
		secure.Scheme, secure.Secure, secure.TLS.NeedCertificate = "ssl", true, true
		o.Connectors = append(o.Connectors, secure)
	}
	start(b)
	for name, text := range map[string]string{
		"bridge.pem": securitytest.NewIdentity(t, "bridge", authority).PEM(), "authority.pem": authority.CertificatePEM(),
		"broker.pem": securitytest.NewIdentity(t, "broker", nil).PEM(),
	} {
		must(t, os.WriteFile(filepath.Join(a.folder, name), []byte(text), 0o600))
	}
	a.elements = `<sslContext><sslContext keyStore="broker.pem" trustStore="broker.pem"/></sslContext>`
	a.bridges = fmt.Sprintf(`<networkConnector uri="static:(%s?socket.enabledProtocols=TLSv1.2)">
		<sslContext><sslContext keyStore="bridge.pem" trustStore="authority.pem"/></sslContext></networkConnector>`,
		strings.Replace(b.URLs()[1], "127.0.0.1", "localhost", 1))
	start(a)
	a.user().send("q", 0, 2)
	b.user().subscribe("q").expect(0, 2)
}

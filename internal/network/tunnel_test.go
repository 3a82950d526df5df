package network_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// startTunnel starts a node that also has a tunnel, which speaks TLS if there are keys, and returns its URL.
func (n *node) startTunnel(keys *keystore.Keys) string {
	n.change = func(o *server.Options) {
		tunnel := o.Connectors[0]
		tunnel.Scheme, tunnel.Name = "http", "tunnel"
		if keys != nil {
			o.Keys, tunnel.Scheme, tunnel.Secure = keys, "https", true
		}
		o.Connectors = append(o.Connectors, tunnel)
	}
	start(n)
	return n.URLs()[1]
}

func (n *node) dialsURL(url, attributes string) {
	n.bridges = fmt.Sprintf(`<networkConnector uri="static:(%s)%s" %s/>`, url, quickly, attributes)
	start(n)
}

func TestADuplexBridgeGoesThroughATunnel(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	identity := securitytest.NewIdentity(t, "b", nil)
	must(t, os.WriteFile(filepath.Join(a.folder, "trust"), []byte(identity.CertificatePEM()), 0o600))
	a.elements = `<sslContext><sslContext trustStore="trust"/></sslContext>`
	address := b.startTunnel(&keystore.Keys{Identities: []tls.Certificate{*identity.TLS()}})
	subscriber := b.connect(client.Options{ClientID: "s"})
	subscriber.subscribe("topic://t", durable).close()
	a.dialsURL(address, `duplex="true" syncDurableSubs="true"`)
	a.user().send("out", 0, 5, padded(100<<10))
	b.user().subscribe("out").expect(0, 5)
	b.user().send("in", 0, 5, padded(100<<10))
	a.user().subscribe("in").expect(0, 5)
	a.awaitDemand("topic://t", 1)

	a.stop()
	testkit.Await(t, "b hears that the bridge has ended", func() bool {
		trusted, others := b.Network().Peers()
		return len(trusted)+len(others) == 0
	})
}

func TestATunnelNeedsATrustedCertificate(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dialsURL(b.startTunnel(&keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "b", nil).TLS()}}), "")
	a.awaitError("certificate")
}

func TestATunnelThroughAnHTTPProxyLosesNothingWithAnAnswer(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	target := testkit.Must(url.Parse(b.startTunnel(nil)))
	var polls atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dTpw" || r.URL.String() != "http://localhost:1/amq" {
			t.Errorf("%s came with %v", r.URL, r.Header)
		}
		pass := &httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		}
		if r.Method == http.MethodGet && polls.Add(1) == 10 {
			pass.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		pass.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	defer a.stop()
	a.dialsURL("http://localhost:1/amq?proxyUser=u&amp;proxyPassword=p&amp;proxyHost=127.0.0.1&amp;proxyPort="+proxy.URL[strings.LastIndex(proxy.URL, ":")+1:], "")
	a.user().send("q", 0, 20)
	b.user().subscribe("q").expect(0, 20)
	a.await("the lost answer ends the bridge", func(s network.Status) bool { return s.LastError != "" })
	a.user().send("q2", 0, 1)
	b.user().subscribe("q2").expect(0, 1)
}

func TestWhatIsNoTunnelIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	for problem, handler := range map[string]http.HandlerFunc{
		"status 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/other", http.StatusTemporaryRedirect)
		},
		"not that of a tunnel": func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>") },
		"too large":            func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 1<<20)) },
		"not answered in time": func(_ http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				<-r.Context().Done()
			}
		},
	} {
		a, web, patience := nodes(t, 1)[0], httptest.NewServer(handler), "0"
		if strings.HasSuffix(problem, "time") {
			patience = "10"
		}
		a.dialsURL(web.URL+"?wireFormat.maxFrameSize=100000&amp;soTimeout="+patience, "")
		a.awaitError(problem)
		a.stop()
		web.Close()
	}
}

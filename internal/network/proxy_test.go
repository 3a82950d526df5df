package network_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/openwire/carrier"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAProxyPassesClientsOnAndFallsBackOnItsOwnBroker(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	start(b)
	a.elements = fmt.Sprintf(`<proxyConnectors><proxyConnector bind="tcp://127.0.0.1:0" remote="%[1]s"/>
		<proxyConnector bind="nio://127.0.0.1:0" remote="failover:(%[1]s)"/></proxyConnectors>`, "tcp://"+b.address)
	start(a)
	through := func(port int) (user, error) {
		conn, err := client.Dial(t.Context(), client.Options{URL: strings.Replace(a.URLs()[port], "nio", "tcp", 1)})
		if err == nil {
			t.Cleanup(conn.Abort)
		}
		return user{conn, t}, err
	}
	testkit.Must(through(1)).send("q", 0, 20, padded(100<<10))
	b.user().subscribe("q").expect(0, 20)
	b.user().send("back", 0, 3)
	testkit.Must(through(2)).subscribe("back").expect(0, 3)
	a.restart() // Open connections do not hold it up.

	b.stop()
	if _, err := through(1); err == nil {
		t.Error("a client was served without the other broker")
	}
	testkit.Must(through(2)).send("here", 0, 1)
	a.user().subscribe("here").expect(0, 1)
}

func TestAProxyDoesNotLendItsClientsTheKeyOfTheSSLContext(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	authority := securitytest.NewIdentity(t, "authority", nil)
	b.change = func(o *server.Options) {
		o.Keys = &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, "b", authority).TLS()}, Trusted: authority.Pool()}
		for _, needs := range []bool{false, true} {
			secure := o.Connectors[0]
			secure.Scheme, secure.Secure, secure.TLS.NeedCertificate = "ssl", true, needs
			o.Connectors = append(o.Connectors, secure)
		}
	}
	start(b)
	must(t, os.WriteFile(filepath.Join(a.folder, "key"), []byte(securitytest.NewIdentity(t, "a", authority).PEM()), 0o600))
	must(t, os.WriteFile(filepath.Join(a.folder, "trust"), []byte(authority.CertificatePEM()), 0o600))
	a.elements = fmt.Sprintf(`<sslContext><sslContext keyStore="key" trustStore="trust"/></sslContext><proxyConnectors>
		<proxyConnector bind="tcp://127.0.0.1:0" remote="%s"/><proxyConnector bind="tcp://127.0.0.1:0" remote="%s"/>
		</proxyConnectors>`, b.URLs()[1], b.URLs()[2])
	start(a)
	testkit.Must(client.Dial(t.Context(), client.Options{URL: a.URLs()[1]})).Abort()
	if conn, err := client.Dial(t.Context(), client.Options{URL: a.URLs()[2]}); err == nil {
		conn.Abort()
		t.Error("a client without a certificate has passed a port that needs one")
	}
}

func TestAProxyPassesOverItsOwnPort(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	start(b)
	free := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	// The limit would end a loop.
	a.elements = fmt.Sprintf(`<proxyConnectors><proxyConnector bind="tcp://127.0.0.1:%[1]d?maximumConnections=8"
		remote="failover:(tcp://localhost:%[1]d,tcp://%[2]s)"/></proxyConnectors>`, port, b.address)
	must(t, free.Close())
	start(a)
	conn := testkit.Must(client.Dial(t.Context(), client.Options{URL: a.URLs()[1]}))
	defer conn.Abort()
	user{conn, t}.send("q", 0, 1)
	b.user().subscribe("q").expect(0, 1)
}

// through returns a client of one of the node's ports.
func (n *node) through(port int) user {
	conn := testkit.Must(client.Dial(n.t.Context(), client.Options{URL: n.URLs()[port]}))
	n.t.Cleanup(conn.Abort)
	return user{conn, n.t}
}

func TestProxiesPassClientsIntoATunnelAndOutOfIt(t *testing.T) {
	t.Parallel()
	all := nodes(t, 3)
	a, b, c := all[0], all[1], all[2]
	start(c)
	list := filepath.Join(b.folder, "brokers")
	b.elements = `<proxyConnectors><proxyConnector bind="http://127.0.0.1:0" proxyToLocalBroker="false"
		remote="failover:()?updateURIsURL=` + filepath.ToSlash(list) + `"/></proxyConnectors>`
	start(b)
	// The first address is the proxy itself.
	must(t, os.WriteFile(list, []byte(b.URLs()[1]+",tcp://"+c.address), 0o600))
	a.elements = `<proxyConnectors><proxyConnector bind="tcp://127.0.0.1:0" remote="` + b.URLs()[1] + `"/></proxyConnectors>`
	start(a)
	a.through(1).send("q", 0, 5, padded(100<<10))
	first := a.through(1)
	first.subscribe("q").expect(0, 1)
	first.send("other", 0, 1) // The acknowledgement has arrived.
	first.Abort()
	c.user().subscribe("q").expectSet(1, 5)

	stranger := testkit.Must(net.Dial("tcp", strings.TrimPrefix(a.URLs()[1], "tcp://")))
	testkit.Must(stranger.Write(append(carrier.Greeting(wire.NewestVersion), 0, 2, 0, 0)))
	_, _ = io.Copy(io.Discard, stranger) // It is cut off for announcing 128 KiB, with a reset or without.
	must(t, stranger.Close())

	last := a.through(1).subscribe("empty")
	c.stop()
	if _, err := last.Receive(t.Context()); err == nil {
		t.Error("a message came from a broker that has stopped")
	}
}

func TestAProxyPassesSTOMPOnToAPortThatDetectsIt(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	start(b)
	a.elements = `<proxyConnectors><proxyConnector bind="stomp://127.0.0.1:0" remote="auto://` + b.address + `"/></proxyConnectors>`
	start(a)
	socket := testkit.Must(net.Dial("tcp", strings.TrimPrefix(a.URLs()[1], "stomp://")))
	defer func() { must(t, socket.Close()) }()
	testkit.Must(fmt.Fprint(socket, "CONNECT\n\n\x00SEND\ndestination:/queue/q\n\n7\x00"))
	b.user().subscribe("q").expect(7, 8)
}

func TestAWebConnectorShowsTheKeyThatItsURINames(t *testing.T) {
	t.Parallel()
	a := nodes(t, 1)[0]
	write := func(name string) *securitytest.Identity {
		identity := securitytest.NewIdentity(t, name, nil)
		must(t, os.WriteFile(filepath.Join(a.folder, name), []byte(identity.PEM()), 0o600))
		return identity
	}
	expect := func(port int, identity *securitytest.Identity) {
		t.Helper()
		_, address, _ := strings.Cut(a.URLs()[port], "://")
		must(t, testkit.Must(tls.Dial("tcp", address, &tls.Config{RootCAs: identity.Pool()})).Close())
	}
	one, two, general := write("one"), write("two"), write("general")
	a.elements = fmt.Sprintf(`<transportConnectorURIs><value>wss://127.0.0.1:0?transport.keyStore=%[1]s/one</value>
		<value>https://127.0.0.1:0?transport.keyStore=%[1]s/two</value></transportConnectorURIs>`, filepath.ToSlash(a.folder))
	start(a)
	expect(0, one)
	expect(1, two)
	renewed := write("one")
	must(t, a.Reload(a.options()))
	expect(0, renewed)

	a.elements += `<sslContext><sslContext keyStore="general"/></sslContext>`
	a.restart()
	expect(0, general)
}

package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// directRoute leads to a leader's hub over loopback, so that no election can disturb a test.
type directRoute struct {
	ctx    context.Context
	leader *Server
}

func (r directRoute) Context() context.Context { return r.ctx }

func (r directRoute) Dial() (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	near := testkit.Must(net.Dial("tcp", listener.Addr().String()))
	context.AfterFunc(r.ctx, func() { _ = near.Close() }) // The relay may have closed it.
	go r.leader.source.(*replica).hub.Serve(r.ctx, testkit.Must(listener.Accept()))
	return near, listener.Close()
}

// pair is a leader, and a standby that relays to it.
type pair struct {
	leader, follower *Server
	// ports are the follower's, by scheme. Their clients trust only the follower's certificate.
	ports map[string]port
	// endRoute returns when the follower has closed its ports.
	endRoute func()
}

// newPair gives both a connector of each scheme, and a certificate and a generated password of their own.
func newPair(t *testing.T, schemes string, change func(leader, follower *Options)) pair {
	identities := [2]*securitytest.Identity{securitytest.NewIdentity(t, "leader", nil), securitytest.NewIdentity(t, "follower", nil)}
	var both [2]Options
	for i := range both {
		o := testOptions(t)
		o.Keys, o.Connectors = &keystore.Keys{Identities: []tls.Certificate{*identities[i].TLS()}}, nil
		o.HTTP = HTTP{Address: "127.0.0.1:0", PasswordFile: filepath.Join(t.TempDir(), "password")}
		for scheme := range strings.FieldsSeq(schemes) {
			c := DefaultConnector()
			c.Scheme, c.Listen.Address = scheme, "127.0.0.1:0"
			c.Secure = strings.HasSuffix(scheme, "ssl") || scheme == "wss" || scheme == "https"
			o.Connectors = append(o.Connectors, c)
		}
		peers := unusedAddresses(t, "127.0.0.7", 1)
		o.Store.Backend = &Replicated{Bind: peers[0], Peers: peers, Secret: "secret"}
		both[i] = o
	}
	change(&both[0], &both[1])
	var log testkit.Log
	log.ShowOnFailure(t)
	p := pair{ports: map[string]port{}}
	p.leader = testkit.Must(Start(t.Context(), both[0], log.Logger(slog.LevelInfo)))
	p.follower = testkit.Must(standBy(both[1], log.Logger(slog.LevelInfo)))
	ctx, cancel := context.WithCancel(t.Context())
	opened := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() { p.follower.relayOver(directRoute{ctx, p.leader}, p.follower.log, func() { close(opened) }) })
	p.endRoute = func() {
		cancel()
		relaying.Wait()
	}
	t.Cleanup(func() {
		p.endRoute()
		must(t, errors.Join(p.follower.Close(), p.leader.Close()))
	})
	<-opened
	for _, found := range regexp.MustCompile(`for the leader.* url=(\S+)://(\S+)`).FindAllStringSubmatch(log.String(), -1) {
		opening := port{ctx: t.Context(), scheme: found[1], address: found[2]}
		if strings.HasSuffix(opening.scheme, "ssl") || opening.scheme == "wss" || opening.scheme == "https" {
			opening.tls = &tls.Config{RootCAs: identities[1].Pool(), ServerName: "127.0.0.1"}
		}
		p.ports[opening.scheme] = opening
	}
	return p
}

func TestEveryProtocolIsRelayedWithItsClientsCertificate(t *testing.T) {
	t.Parallel()
	authority, other := securitytest.NewIdentity(t, "authority", nil), securitytest.NewIdentity(t, "other", nil)
	p := newPair(t, "ssl stomp+ssl amqp+ssl mqtt+ssl wss", func(leader, follower *Options) {
		leader.Keys.Trusted, leader.Broker.Security = authority.Pool(), policy.Security{Authenticator: notary{}}
		// The follower trusts more than the leader does.
		follower.Keys.Trusted = authority.Pool()
		follower.Keys.Trusted.AddCert(other.Certificate)
		for i := range leader.Connectors {
			leader.Connectors[i].TLS.NeedCertificate, follower.Connectors[i].TLS.WantCertificate = true, true
		}
	})
	ada, impostor := securitytest.NewIdentity(t, "ada", authority).TLS(), securitytest.NewIdentity(t, "ada", other).TLS()
	served := 0
	for _, protocol := range protocols {
		for scheme, port := range p.ports {
			if !strings.Contains(" "+protocol.schemes+" ", " "+scheme+" ") {
				continue
			}
			logIn := func(certificates ...tls.Certificate) (peer, error) {
				port.tls = port.tls.Clone()
				port.tls.Certificates = certificates
				return protocol.logIn(visit{T: t, port: port, user: "ada", password: "unused"})
			}
			if scheme == "ssl" {
				for _, refused := range [][]tls.Certificate{nil, {*impostor}} {
					if _, err := logIn(refused...); err == nil {
						t.Errorf("the leader admits a client with %d certificates that it would refuse itself", len(refused))
					}
				}
			}
			client, err := logIn(*ada)
			must(t, err)
			topic := fmt.Sprint("news", served)
			must(t, errors.Join(client.subscribe(topic), client.send(topic, letter{Body: "relayed", ReplyTopic: "answers"})))
			if got, err := client.receive(); err != nil || got.Body != "relayed" {
				t.Errorf("%s over %s got %+v: %v", protocol.name, scheme, got, err)
			}
			served++
		}
	}
	if served != 7 {
		t.Errorf("%d clients were served", served)
	}
}

func TestAFollowerServesAsItsLeaderWouldUntilTheRouteEnds(t *testing.T) {
	t.Parallel()
	p := newPair(t, "tcp stomp https xmpp udp amqp", func(leader, follower *Options) {
		leader.Connectors[0].Listen.MaxConnections = 2
		follower.Connectors[5].Name = "unknown to the leader"
	})
	if len(p.ports) != 4 || p.ports["udp"].address != "" || p.ports["amqp"].address != "" {
		t.Errorf("the follower has opened %v", p.ports)
	}
	own, url := testkit.Must(access.ReadPassword(p.follower.options.HTTP.PasswordFile)), p.follower.HTTPURL()
	leaders := testkit.Must(access.ReadPassword(p.leader.options.HTTP.PasswordFile))
	via := &http.Transport{DisableKeepAlives: true, TLSClientConfig: p.ports["https"].tls}

	stomp := p.ports["stomp"].dialTCP(t)
	testkit.Must(io.WriteString(stomp, "CONNECT\n\n\x00"))
	testkit.Must(io.ReadFull(stomp, make([]byte, len("CONNECTED"))))
	expectAnswer(t, via, url+"/api/v1/connections", own, http.StatusOK, stomp.LocalAddr().String())

	t.Run("the limit counts direct and relayed clients together", func(t *testing.T) {
		for _, address := range []string{strings.TrimPrefix(p.leader.URLs()[0], "tcp://"), p.ports["tcp"].address} {
			testkit.Must(logInOpenWire(visit{T: t, port: port{ctx: t.Context(), address: address}}))
		}
		if _, err := logInOpenWire(visit{T: t, port: p.ports["tcp"]}); err == nil {
			t.Error("a third was admitted")
		}
	})
	t.Run("connectors of other kinds", func(t *testing.T) {
		request := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodHead, "https://"+p.ports["https"].address, nil))
		request.Header.Set("clientID", "relayed")
		response, err := via.RoundTrip(request)
		must(t, err)
		if must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Errorf("a tunnel is answered with %s", response.Status)
		}
		xmpp := p.ports["xmpp"].dialTCP(t)
		testkit.Must(io.WriteString(xmpp, `<stream:stream xmlns="jabber:client" xmlns:stream="http://etherx.jabber.org/streams" to="localhost" version="1.0">`))
		answer := make([]byte, 1)
		if testkit.Must(io.ReadFull(xmpp, answer)); answer[0] != '<' {
			t.Errorf("XMPP is answered with %q", answer)
		}
	})
	t.Run("the HTTP port", func(t *testing.T) {
		for _, password := range []string{own, leaders} {
			expectAnswer(t, via, url+"/api/v1/overview", password, http.StatusOK, `"role":"master"`)
		}
		expectAnswer(t, via, url+"/api/jolokia/read/org.apache.activemq:type=Broker,brokerName=localhost/Slave", own, http.StatusOK, `"value":false`)
		expectAnswer(t, via, url+"/admin/connections", own, http.StatusOK, stomp.LocalAddr().String())
		expectAnswer(t, via, url+"/api/v1/overview", "wrong", http.StatusUnauthorized, "")
		expectAnswer(t, via, p.leader.HTTPURL()+"/api/v1/overview", own, http.StatusUnauthorized, "")
		expectAnswer(t, via, url+"/metrics", own, http.StatusOK, "godwit_master 0")
		expectAnswer(t, via, url+"/readyz?role=master", "", http.StatusServiceUnavailable, `"role":"standby"`)
		for _, target := range []string{url, p.leader.HTTPURL()} {
			claim := roundTripFunc(func(r *http.Request) (*http.Response, error) {
				r.Header.Set("Godwit-Replica-Admin", "true")
				return via.RoundTrip(r)
			})
			expectAnswer(t, claim, target+"/api/v1/overview", "", http.StatusUnauthorized, "")
		}
	})

	p.endRoute()
	if _, err := io.ReadAll(stomp); errors.Is(err, net.ErrClosed) {
		t.Errorf("the connection ended with %v", err)
	}
	expectAnswer(t, via, url+"/api/v1/overview", own, http.StatusOK, `"role":"standby"`)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestConnectorsAreMatchedByNameOrElseByPlace(t *testing.T) {
	connectors := []Connector{{Scheme: "tcp", Name: "inside"}, {Scheme: "ssl", Name: "ssl://a:1"}, {Scheme: "tcp", Name: "tcp://a:2"}}
	for i, want := range []string{"tcp inside", "ssl #1", "tcp #2"} {
		if name := relayName(connectors, i); name != want {
			t.Errorf("%q is not %q", name, want)
		}
	}
}

package server

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/security/token"
	"github.com/godwit-mq/godwit/internal/security/token/tokentest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTokensLogInAndLeaveARecordOnEveryProtocol(t *testing.T) {
	provider := tokentest.Start(t)
	issuer := testkit.Must(token.NewIssuer(token.Options{URL: provider.URL, Audiences: []string{tokentest.Audience}}))
	ports, log := serveSchemes(t, "auto", func(o *Options) {
		o.Broker.Security, o.Audit.Routine = policy.Security{Authenticator: token.Logins{Issuer: issuer}, Authorizer: doorman{}}, true
	})
	for _, protocol := range protocols {
		user := protocol.name
		expired := provider.Sign(map[string]any{"sub": user, "exp": 1})
		if _, err := protocol.logIn(visit{T: t, port: ports["auto"], user: user, password: expired}); !strings.Contains(fmt.Sprint(err), protocol.badLogin) {
			t.Errorf("%s with an expired token: %v", user, err)
		}
		log.await(t, "action=login user="+user+" from=tcp://127.0.0.1:")
		// Issuers put many groups in a token.
		large := provider.Sign(map[string]any{"sub": user, "groups": []string{"staff"}, "padding": strings.Repeat("x", 6000)})
		client, err := protocol.logIn(visit{T: t, port: ports["auto"], user: "anybody", password: large})
		must(t, err)
		must(t, client.send("of"+user, letter{Body: "a", ReplyTopic: "back"}))
		if client.send("secret", letter{Body: "a", ReplyTopic: "back"}) == nil {
			t.Errorf("%s was not refused", user)
		}
		for _, want := range [][2]string{
			{"login", "outcome=done groups=[staff] issuer="}, {"create", "target=topic://of" + user + " outcome=done"},
			{"write", "target=topic://secret outcome=refused"},
		} {
			if got := log.await(t, "action="+want[0]+" user="+user+" "); !strings.Contains(got, want[1]) {
				t.Errorf("%s: the line of %s has %s", user, want[0], got)
			}
		}
	}
}

func TestAClientBehindAListedProxyIsKnownByItsOwnAddress(t *testing.T) {
	ports, log := serveSchemes(t, "stomp+ssl ws", func(o *Options) {
		o.Broker.Security.Authenticator = security.NewUsers(nil, nil)
		o.Proxies, o.Connectors[0].Listen.ProxyProtocol = testkit.Must(proxy.Parse("127.0.0.1")), true
	})
	secure := ports["stomp+ssl"]
	socket := secure.dialTCP(t)
	testkit.Must(socket.Write([]byte("PROXY TCP4 192.0.2.1 192.0.2.2 4000 61613\r\n")))
	stomptest.New(t, tls.Client(socket, secure.tls)).Connect("login:ann")
	log.await(t, "action=login user=ann from=tcp://192.0.2.1:4000 outcome=refused")

	web := ports["ws"]
	options := &websocket.DialOptions{HTTPHeader: http.Header{"X-Forwarded-For": {"192.0.2.3"}}}
	conn, _, err := websocket.Dial(web.ctx, "ws://"+web.address, options) //nolint:bodyclose // The library has taken the body over.
	must(t, err)
	stomptest.New(t, websocket.NetConn(web.ctx, conn, websocket.MessageText)).Connect("login:bob")
	log.await(t, "action=login user=bob from=tcp://192.0.2.3:0 outcome=refused")
}

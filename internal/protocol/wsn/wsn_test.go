package wsn_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/wsn"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestPushesPassTheFiltersInOrder(t *testing.T) {
	f := start(t)
	path := f.subscribe("", "shop:orders//.|refunds", content("number(.) != 2"), content("not(shop:secret)"))
	f.notify("shop:orders/north", "1", "2", "3")
	f.notify("orders", "in no namespace")
	f.notify("refunds", "4", "<shop:secret/>5")
	f.notify("shop:orders/a/b", "6")
	last := f.expectPushed("1", "3", "4", "6")
	f.contains(last.body, path, `xmlns:tns="http://shop.example/v1">tns:orders/a/b<`, "NotificationConsumer/Notify</wsa:Action>")
}

func TestARawPushKeepsTheVersionAndTheReferenceParameters(t *testing.T) {
	f := start(t)
	request := envelope("Subscribe", strings.Replace(subscription(f.inbox()+"/x?key=1", "t"), "</a:Address>",
		"</a:Address><a:ReferenceParameters><shop:till>7</shop:till></a:ReferenceParameters>", 1)+"<n:SubscriptionPolicy><n:UseRaw/></n:SubscriptionPolicy>")
	const soap12 = "http://www.w3.org/2003/05/soap-envelope"
	_, answer := f.post(atBroker, strings.Replace(request, "http://schemas.xmlsoap.org/soap/envelope/", soap12, 1), "Content-Type:application/soap+xml")
	f.contains(answer, soap12, "SubscribeResponse")
	f.notify("t", "a", "b")
	f.expectPushed("a")
	p := f.expectPushed("b")
	f.contains(p.body+p.RequestURI+p.Header.Get("Content-Type"), soap12, `IsReferenceParameter="true">7<`, "<s:Body><item", "/in/x?key=1", "soap+xml")
}

func TestMessagesCrossProtocols(t *testing.T) {
	f := start(t)
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/a.b")
	f.notify("a/b", "é")
	f.contains(string(c.Next().Body), "<wsnt:Notify ", ">é</item>")
	c.Do("UNSUBSCRIBE", "", "id:1")

	f.subscribe("", "a/*")
	f.Send("topic://a.b", `<?xml version="1.0" encoding="UTF-16"?><item>xml</item>`, "1 < 2", "\x01")
	f.expectPushed("xml", "1 &lt; 2", "AQ==")
}

func TestAFailedPushIsRepeatedAndThenDeadLettered(t *testing.T) {
	f := start(t, with(func(o *wsn.Options) { o.MaxRedeliveries = 1 }))
	f.subscribe("", "t")
	f.notify("t", "a", "poison", "b")
	var taken []string
	for len(taken) < 2 {
		p := f.nextPush()
		if p.URL.Path != "/in" {
			t.Fatalf("a redirect to %s was followed", p.URL)
		} else if strings.Contains(p.body, "poison") {
			p.status <- http.StatusTemporaryRedirect
			continue
		}
		taken = append(taken, textsOf(p.body)...)
		p.status <- http.StatusOK
	}
	f.same(taken, []string{"a", "b"})
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/ActiveMQ.DLQ")
	dead := c.Next()
	f.contains(string(dead.Body)+dead.Get("dlqDeliveryFailureCause"), "poison", "status 307")
}

func TestResourcesSurviveARestart(t *testing.T) {
	f := start(t)
	point := f.pullPoint()
	paused, gone := f.subscribe(f.url(point), "t", content(". != 'no'")), f.subscribe(f.url(point), "t")
	f.subscribe("", "u")
	f.call(paused, "PauseSubscription", "")
	f.call(gone, "Unsubscribe", "")
	f.notify("t", "a", "no", "b")
	f.notify("u", "unanswered")
	f.nextPush()
	f.call(point, "Notify", notifications("any", "direct"))

	f.restart()
	f.expectPushed("unanswered")
	f.refused("ResourceUnknownFault", gone, "Unsubscribe", "")
	f.expectPulled(point, "direct")
	f.call(paused, "ResumeSubscription", "")
	f.expectPulled(point, "a", "b")
	f.same(textsOf(f.call(atBroker, "GetCurrentMessage", topicOf("t"))), []string{"b"})
}

func TestWhatEndsLeavesNothingBehind(t *testing.T) {
	f := start(t, with(func(o *wsn.Options) { o.MaxResources = 3 }))
	point := f.pullPoint()
	feeder, expiring := f.subscribe(f.url(point), "t"), f.subscribe("", "u")
	f.refused("UnableToCreatePullPointFault", atBroker, "CreatePullPoint", "")
	f.refused("SubscribeCreationFailedFault", atBroker, "Subscribe", subscription(f.inbox(), "t"))
	f.notify("t", "a")
	f.call(point, "DestroyPullPoint", "")
	f.contains(f.call(expiring, "Renew", "<n:TerminationTime>PT0.01S</n:TerminationTime>"), "RenewResponse")
	testkit.Await(t, "the backlogs have gone", func() bool {
		return !strings.Contains(f.Get("/api/v1/destinations")+f.Get("/api/v1/subscriptions")+f.Get("/api/v1/connections"), "WSN")
	})
	f.restart()
	f.refused("ResourceUnknownFault", point, "GetMessages", "")
	f.refused("ResourceUnknownFault", feeder, "PauseSubscription", "")
	f.refused("ResourceUnknownFault", expiring, "PauseSubscription", "")
}

func TestAnOperatorCanRemoveAResource(t *testing.T) {
	f := start(t)
	remove := func(resource, kind, which, operation string) {
		id := regexp.MustCompile(`"(ID:godwit-\d+-\d+-\d+:\d+)"`).FindStringSubmatch(f.Get("/api/v1/connections"))[1]
		f.Do(http.StatusOK, "POST /api/v1/connections/close", `{"id": "`+id+`"}`, "Content-Type:application/json")
		testkit.Await(t, "the backlog can be deleted", func() bool {
			answer, err := f.Try(t.Context(), "POST /api/v1/"+kind+"/delete", strings.Replace(which, "ID", path.Base(resource), 1), "Content-Type:application/json")
			return err == nil && answer.Status == http.StatusOK
		})
		f.restart()
		testkit.Await(t, "it has ended", func() bool {
			_, answer := f.post(resource, envelope(operation, ""))
			return strings.Contains(answer, "ResourceUnknownFault")
		})
		f.restart() // No connection of the above is left to be listed.
	}
	remove(f.subscribe("", "t"), "subscriptions", `{"clientId": "WSN:ID", "subscription": "WSN"}`, "ResumeSubscription")
	remove(f.pullPoint(), "destinations", `{"destination": "WSN.PullPoint.ID"}`, "GetMessages")
}

func TestAPullPointGivesAtMostWhatIsAskedFor(t *testing.T) {
	f := start(t)
	_, answer := f.post(atBroker, strings.Replace(envelope("CreatePullPoint", ""), "<n:CreatePullPoint", `<n:CreatePullPoint n:pullPointQueueName="orders"`, 1))
	point := resourcePath.FindString(answer)
	f.Send("orders", "a", "b", "c")
	f.same(textsOf(f.call(point, "GetMessages", "<n:MaximumNumber>0</n:MaximumNumber>")), nil)
	f.same(textsOf(f.call(point, "GetMessages", "<n:MaximumNumber>2</n:MaximumNumber>")), []string{"a", "b"})
	f.call(point, "DestroyPullPoint", "")
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders")
	c.Expect("c")
}

func TestOnlyListedAddressesAreAccepted(t *testing.T) {
	f := start(t)
	root := f.consumer.URL
	for _, address := range []string{
		root, root + "/inner", root + "/in/../out", root + "/in/%2e%2e/out", root + "/in/..;/out", root + `/in/..\out`, root + "/in%2Fx", root + "/in#x",
		strings.Replace(f.inbox(), "//", "//user@", 1), strings.Replace(f.inbox(), "http", "https", 1), f.url("/in"), f.url("/wsn/pullpoints/NONE"), "",
	} {
		f.refused("SubscribeCreationFailedFault", atBroker, "Subscribe", subscription(address, "t"))
	}
}

// expectHeld checks that the subscription to t is offline, and that it has kept a message for when that is undone.
func (f *fixture) expectHeld(path string, undo func(*server.Options)) {
	f.Helper()
	f.notify("t", "held")
	if listed := f.Get("/api/v1/consumers"); strings.Contains(listed, "WSN") {
		f.Errorf("it has a consumer: %s", listed)
	}
	f.restart(undo)
	f.contains(f.expectPushed("held").body, path)
}

func TestTheListIsCheckedAgainAfterARestart(t *testing.T) {
	f := start(t)
	path, allowed := f.subscribe("", "t"), f.options.Connectors[1].Own.(*wsn.Options).Consumers
	f.restart(with(func(o *wsn.Options) { *o = wsn.DefaultOptions() }))
	f.refused("SubscribeCreationFailedFault", atBroker, "Subscribe", subscription(f.inbox(), "t"))
	f.expectHeld(path, with(func(o *wsn.Options) { o.Consumers = allowed }))
}

// withUsers takes "name:group". All may write to t and use pull points, and the group "readers" may read t.
func withUsers(logins ...string) func(*server.Options) {
	var users []security.User
	for _, login := range logins {
		name, group, _ := strings.Cut(login, ":")
		users = append(users, security.User{Principal: security.Principal{Name: name, Groups: []string{group}}, Password: testkit.Must(security.ParsePassword(name))})
	}
	rights, all := new(security.Rights), security.Holders{Groups: []string{security.Everyone}}
	rights.Add(destination.Parse("t", destination.Topic), security.Grant{{Groups: []string{"readers"}}, all, all})
	rights.Add(destination.Parse("WSN.PullPoint.>", destination.Queue), security.Grant{all, all, all})
	return func(options *server.Options) {
		options.Broker.Security = policy.Security{Authenticator: security.NewUsers(users, nil), Authorizer: rights}
	}
}

func TestLoginsRightsAndOwnersApply(t *testing.T) {
	f := start(t, withUsers("ann:readers", "bob:readers", "eve:others"))
	if status, _ := f.post(atBroker, envelope("CreatePullPoint", "")); status != http.StatusUnauthorized {
		t.Errorf("a request with no login got %d", status)
	}
	f.user = "ann"
	point := f.pullPoint()
	path := f.subscribe(f.url(point), "t")
	f.refused("BaseFault", atBroker, "Notify", notifications("t", "with one that is refused")+notifications("u", "refused"))
	f.user = "bob"
	for _, operation := range []string{"Renew", "PauseSubscription", "ResumeSubscription", "Unsubscribe"} {
		f.refused("ResourceUnknownFault", path, operation, "")
	}
	f.refused("ResourceUnknownFault", point, "GetMessages", "")
	f.refused("ResourceUnknownFault", point, "DestroyPullPoint", "")
	f.refused("SubscribeCreationFailedFault", atBroker, "Subscribe", subscription(f.url(point), "t"))
	f.user = "eve"
	f.notify("t", "a")
	f.refused("SubscribeCreationFailedFault", atBroker, "Subscribe", subscription(f.inbox(), "t"))
	f.refused("TopicNotSupportedFault", atBroker, "GetCurrentMessage", topicOf("t"))
	f.user = "ann"
	f.expectPulled(point, "a")
}

func TestTheOwnerIsCheckedAgainAfterARestart(t *testing.T) {
	for name, logins := range map[string][]string{"without the group": {"ann:others", "bob:others"}, "without the login": {"bob:others"}} {
		t.Run(name, func(t *testing.T) {
			f := start(t, withUsers("ann:readers"))
			f.user = "ann"
			path := f.subscribe("", "t")
			f.restart(withUsers(logins...))
			f.user = "bob"
			f.expectHeld(path, withUsers("ann:readers"))
		})
	}
}

func TestAReloadStopsThePushesOfAUserWhoHasGone(t *testing.T) {
	f := start(t, withUsers("ann:readers", "bob:readers"))
	f.user = "ann"
	path := f.subscribe("", "t")
	withUsers("bob:readers")(&f.options)
	f.Must(f.Reload(f.options))
	f.user = "bob"
	f.notify("t", "held")
	testkit.Await(t, "it is offline", func() bool { return !strings.Contains(f.Get("/api/v1/consumers"), "WSN") })
	f.restart(withUsers("ann:readers"))
	f.contains(f.expectPushed("held").body, path)
}

func TestEachRefusalHasItsFault(t *testing.T) {
	f := start(t)
	path, point, plain := f.subscribe("", "t"), f.pullPoint(), subscription(f.inbox(), "t")
	for fault, contents := range map[string]string{
		"InvalidTopicExpressionFault":             subscription(f.inbox(), "a b"),
		"TopicNotSupportedFault":                  subscription(f.inbox(), "a//b"),
		"TopicExpressionDialectUnknownFault":      strings.Replace(plain, "Full", "Other", 1),
		"InvalidFilterFault":                      subscription(f.inbox(), "t", "<n:ProducerProperties/>"),
		"InvalidMessageContentExpressionFault":    subscription(f.inbox(), "t", content("undeclared:a")),
		"UnrecognizedPolicyRequestFault":          plain + "<n:SubscriptionPolicy><shop:fast/></n:SubscriptionPolicy>",
		"UnsupportedPolicyRequestFault":           subscription(f.url(point), "t") + "<n:SubscriptionPolicy><n:UseRaw/></n:SubscriptionPolicy>",
		"UnacceptableInitialTerminationTimeFault": plain + "<n:InitialTerminationTime>2001-01-01T00:00:00Z</n:InitialTerminationTime>",
	} {
		f.refused(fault, atBroker, "Subscribe", contents)
	}
	f.refused("UnacceptableTerminationTimeFault", path, "Renew", "<n:TerminationTime>-PT1S</n:TerminationTime>")
	f.refused("NoCurrentMessageOnTopicFault", atBroker, "GetCurrentMessage", topicOf("t"))
	f.refused("MultipleTopicsSpecifiedFault", atBroker, "GetCurrentMessage", "<n:Topic>a.*</n:Topic>")
	f.refused("UnableToGetMessagesFault", point, "GetMessages", "<n:MaximumNumber>-1</n:MaximumNumber>")
	f.refused("BaseFault", atBroker, "Notify", "")
	f.refused("BaseFault", path, "Subscribe", plain)
	f.refused("BaseFault", atBroker, "Notify", notifications("t", strings.Repeat("<a>", 200)+strings.Repeat("</a>", 200)))
}

func TestBadRequestsAreRefused(t *testing.T) {
	f := start(t, with(func(o *wsn.Options) { o.MaxRequestBytes = 4096 }))
	good := envelope("Notify", notifications("t", "a"))
	for _, c := range []struct{ text, header, want string }{
		{good, "Origin:http://localhost", "403 web pages"},
		{good, "Content-Type:text/plain", "415 Content-Type"},
		{good + strings.Repeat(" ", 4096), "", "413 maxFrameSize"},
		{`<!DOCTYPE a [<!ENTITY x "y">]>` + good, "", "500 DOCTYPE"},
		{good[:100], "Content-Type:application/soap+xml", "400 s:Sender"},
		{"<Envelope/>", "", "500 s:VersionMismatch"},
		{strings.Replace(good, "<e:Body>", `<e:Header><shop:x e:mustUnderstand="1"/></e:Header><e:Body>`, 1), "", "500 s:MustUnderstand"},
		{strings.Replace(good, "<e:Body>", "<e:Header><a:MessageID>m</a:MessageID><a:ReplyTo><a:Address>"+f.inbox()+"</a:Address></a:ReplyTo></e:Header><e:Body>", 1), "", "500 RelatesTo>m<"},
	} {
		status, answer := f.post(atBroker, c.text, strings.Fields(c.header)...)
		if wanted, part, _ := strings.Cut(c.want, " "); strconv.Itoa(status) != wanted || !strings.Contains(answer, part) {
			t.Errorf("got %d %s, and not %s", status, answer, c.want)
		}
	}
	f.refused("NoCurrentMessageOnTopicFault", atBroker, "GetCurrentMessage", topicOf("t"))
}

func TestARefusedRequestIsNotWaitedFor(t *testing.T) {
	f := start(t, withUsers("ann:readers"))
	socket := testkit.Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(f.url(""), "http://")))
	defer func() { f.Must(socket.Close()) }()
	f.Must(socket.SetDeadline(time.Now().Add(patience)))
	testkit.Must(io.WriteString(socket, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/xml\r\nContent-Length: 9\r\n\r\n"))
	f.contains(string(testkit.Must(io.ReadAll(socket))), "401 Unauthorized")
}

func TestSubscribersShareALargeNotification(t *testing.T) {
	const subscribers, size = 20, 2 << 20
	arrived, measured := make(chan struct{}, subscribers), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-measured
	}))
	defer slow.Close()
	defer close(measured)
	f := launch(t, with(func(o *wsn.Options) { o.Consumers = []wsn.Address{testkit.Must(wsn.ParseAddress(slow.URL))} }))
	defer f.Stop()
	for range subscribers {
		f.subscribe(slow.URL, "t")
	}
	f.notify("t", strings.Repeat("x", size))
	for range subscribers {
		<-arrived
	}
	var memory runtime.MemStats
	runtime.GC()
	// One that was not yet waiting reads the message back from the store, so there may be one copy each, but not two.
	if runtime.ReadMemStats(&memory); memory.HeapAlloc > 2*subscribers*size {
		t.Errorf("the pushes hold %d bytes", memory.HeapAlloc)
	}
}

func TestWhatWaitsAtALimitCanBeEnded(t *testing.T) {
	f := start(t, func(o *server.Options) {
		o.Broker.DefaultPolicy.MemoryBytes, o.Broker.DefaultPolicy.InMemory = 1, policy.Cursors{Queue: true}
	})
	point := f.pullPoint()
	f.call(point, "Notify", notifications("any", "fills it"))
	first := f.subscribe(f.url(point), "t")
	f.subscribe(f.url(point), "t")
	f.notify("t", "waits")
	f.call(first, "Unsubscribe", "")
	f.restart()
	f.expectPulled(point, "fills it", "waits")
}

func TestTLSFromAConfigurationFileWorksBothWays(t *testing.T) {
	identity, stranger, folder := securitytest.NewIdentity(t, "both", nil), securitytest.NewIdentity(t, "stranger", nil), t.TempDir()
	mutual := &tls.Config{
		Certificates: []tls.Certificate{*identity.TLS()}, RootCAs: identity.Pool(), ClientCAs: identity.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
	}
	trusted, untrusted := httptest.NewUnstartedServer(nil), httptest.NewUnstartedServer(nil)
	trusted.TLS, untrusted.TLS = mutual, &tls.Config{Certificates: []tls.Certificate{*stranger.TLS()}}
	trustedURL, untrustedURL := "https://"+trusted.Listener.Addr().String(), "https://"+untrusted.Listener.Addr().String()
	for name, text := range map[string]string{"keys.pem": identity.PEM(), "trust.pem": identity.CertificatePEM(), "activemq.xml": `<broker>
		<sslContext><sslContext keyStore="` + folder + `/keys.pem" trustStore="` + folder + `/trust.pem"/></sslContext>
		<transportConnectors><transportConnector uri="wsn+ssl://127.0.0.1:0?needClientAuth=true&amp;wsn.maxRedeliveries=0&amp;wsn.allowedConsumers=` +
		trustedURL + "," + untrustedURL + `"/></transportConnectors></broker>`} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded := config.Load(config.Source{File: filepath.Join(folder, "activemq.xml"), Data: folder})
	if loaded.Err() != nil {
		t.Fatal(loaded.Refused)
	}
	f := start(t, func(o *server.Options) { o.Keys, o.Connectors[1] = loaded.Options.Keys, loaded.Options.Connectors[0] })
	for _, consumer := range []*httptest.Server{trusted, untrusted} {
		consumer.Config.Handler = f.consumer.Config.Handler
		consumer.StartTLS()
		defer consumer.Close()
	}
	defer f.Stop()
	f.Client.Transport.(*http.Transport).TLSClientConfig = mutual.Clone()
	f.subscribe(trustedURL, "t")
	f.subscribe(untrustedURL, "u")
	f.notify("t", "a")
	f.contains(f.expectPushed("a").body, "<wsa:Address>https://127.0.0.1:")
	f.notify("u", "b")
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/ActiveMQ.DLQ")
	f.contains(c.Next().Get("dlqDeliveryFailureCause"), "certificate")
}

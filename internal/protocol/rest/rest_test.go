package rest_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/directory"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	orders = " /api/message/orders?type=queue"
	prices = " /api/message/prices?readTimeout=0"
	form   = "Content-Type:application/x-www-form-urlencoded"
)

type fixture struct{ *servertest.Server }

func start(t *testing.T, changes ...func(*server.Options)) fixture {
	t.Parallel()
	return fixture{servertest.Start(t, changes...)}
}

// expect consumes a message with the body and the headers.
func (f fixture) expect(request, body string, headers ...string) servertest.Answer {
	f.Helper()
	answer := f.Do(http.StatusOK, request, "")
	if answer.Body != body {
		f.Errorf("%s got %.100q, and not %.100q", request, answer.Body, body)
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); answer.Header.Get(name) != value {
			f.Errorf("expected %s among %v", header, answer.Header)
		}
	}
	return answer
}

func (f fixture) expectNone(request string, headers ...string) {
	f.Helper()
	f.Do(http.StatusNoContent, request+"&readTimeout=0", "", headers...)
}

// watch returns what waits for the next advisory of a kind.
func (f fixture) watch(kind string) func() {
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/ActiveMQ.Advisory."+kind)
	return func() { c.Next() }
}

func TestAFormBecomesAMessage(t *testing.T) {
	f := start(t)
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/a.b")
	answer := f.Do(http.StatusOK, "POST /api/message/a/b?type=queue&colour=red", "body=x;%C3%A9&JMSCorrelationID=c&JMSType=t&JMSReplyTo=back&JMSXGroupID=g", form)
	if answer.Body != "Message sent" {
		t.Errorf("the answer is %q", answer.Body)
	}
	c.Expect("x;é", "message-id:"+answer.Header.Get("messageID"), "priority:5", "persistent:true", "expires:0",
		"colour:red", "correlation-id:c", "type:t", "reply-to:/queue/back", "JMSXGroupID:g", "body:")

	f.Do(http.StatusOK, "POST /api/message?destination=queue://a.b&JMSDeliveryMode=no&JMSPriority=7&JMSTimeToLive=600000", `{"a": "100%"}`, form)
	m := c.Expect(`{"a": "100%"}`, "priority:7", "persistent:")
	if sent, _ := strconv.ParseInt(m.Get("timestamp"), 10, 64); m.Get("expires") != fmt.Sprint(sent+600_000) {
		t.Errorf("the time to live is not in %q", m.Headers)
	}
}

func TestOptionsAfterANameAreNoPartOfIt(t *testing.T) {
	f := start(t)
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/a")
	f.Do(http.StatusOK, "POST /api/message?destination=queue://a%3Fconsumer.prefetchSize=1", "body=x&JMSReplyTo=back%3Fa=b", form)
	c.Expect("x", "reply-to:/queue/back")
}

func TestEveryKindOfBodyComesBack(t *testing.T) {
	f := start(t)
	id := f.Post("orders", "é", "colour=red", "JMSCorrelationID=c")
	f.expect("GET"+orders, "é", "id:"+id, "destination:queue://orders", "colour:red", "JMSCorrelationID:c", "Content-Type:text/plain; charset=utf-8")
	f.Post("orders", `<?xml version="1.0"?><a/>`)
	f.expect("DELETE"+orders, "<a/>", "Content-Type:application/xml; charset=utf-8", "Content-Disposition:attachment", "X-Content-Type-Options:nosniff")
	f.Post("orders", "\xff\x00")
	f.expect("GET"+orders, "\xff\x00", "Content-Type:application/octet-stream")
	f.Post("orders", "")
	f.expect("GET"+orders+"&json=true", "", "Content-Type:application/json")
	f.STOMP().Do("SEND", `<map><entry><string>n</string><double>NaN</double></entry><entry><string>i</string><int>1</int></entry></map>`,
		"destination:/queue/orders", "transformation:jms-map-xml")
	f.expect("GET"+orders, `{"n": "NaN", "i": 1}`, "Content-Type:application/json")
	f.expectNone("GET" + orders)
}

func TestHeadersReadAsActiveMQWritesThem(t *testing.T) {
	f := start(t)
	f.Do(http.StatusOK, "POST /api/v1/messages/send",
		`{"destination": "orders", "text": "x", "groupId": "g", "properties": [{"name": "price", "type": "double", "value": "2"}]}`)
	f.expect("GET"+orders, "x", "price:2.0", "JMSXGroupID:g", "JMSXGroupSeq:0", "JMSXDeliveryCount:1")
}

func TestPropertiesCannotSteerTheResponse(t *testing.T) {
	f := start(t)
	f.Post("orders", "x", "Set-Cookie=a", "content-type=text/html", "Refresh=0", "id=1", "a%0D%0Ab=c%0D%0Ad:%C3%A9", "trace-id=7")
	answer := f.expect("GET"+orders, "x", "Set-Cookie:", "property-Set-Cookie:a", "Content-Type:text/plain; charset=utf-8", "Refresh:",
		"property-id:1", "a%0D%0Ab:c%0D%0Ad:%C3%A9", "trace-id:7")
	if !strings.Contains(answer.Header.Get("Cache-Control"), "no-store") {
		t.Errorf("it may be cached: %v", answer.Header)
	}
}

func TestBadRequestsTakeNothing(t *testing.T) {
	f := start(t)
	f.Post("orders", "kept")
	f.Do(http.StatusBadRequest, "POST /api/message", "x")
	f.Do(http.StatusBadRequest, "GET /api/message/%FF", "")
	f.Do(http.StatusBadRequest, "POST"+orders+"&colour=%FF", "x")
	f.Do(http.StatusBadRequest, "POST"+orders+"&JMSPriority=high", "x")
	f.Do(http.StatusBadRequest, "POST"+orders+"&AMQ_SCHEDULED_CRON=never", "x")
	f.Do(http.StatusBadRequest, "POST"+orders, "body=100%", form)
	f.Do(http.StatusBadRequest, "GET"+orders+"&readTimeout=soon", "")
	f.Do(http.StatusBadRequest, "GET"+orders+"&clientId=c", "", "selector:a =")
	f.Do(http.StatusMethodNotAllowed, "HEAD"+orders, "")
	for _, method := range []string{"GET", "DELETE", "POST"} {
		f.Do(http.StatusForbidden, method+orders, "", servertest.OtherSite)
		f.Do(http.StatusForbidden, method+orders, "", servertest.AsViewer)
	}
	f.expect("GET"+orders+"&clientId=c", "kept", "JMSRedelivered:")
	f.expectNone("GET" + orders)
}

func TestAKeptConsumerHoldsNoMessagesAndKeepsItsSelector(t *testing.T) {
	f := start(t)
	f.expectNone("GET"+orders+"&clientId=c", "selector:n = '2'")
	for _, n := range []string{"1", "2", "3", "4"} {
		f.Post("orders", n, "n="+n)
	}
	f.expect("GET"+orders+"&clientId=c", "2")
	f.expect("GET"+orders, "1")
	if got := f.Get(orders[1:]+"&clientId=c", "selector:n = '4'"); got != "4" {
		t.Errorf("the new selector gave %q", got)
	}
	f.expect("GET"+orders+"&clientId=other", "3")
}

func TestATopicCollectsForAClientUntilItLeaves(t *testing.T) {
	f := start(t)
	f.Client.Jar, _ = cookiejar.New(nil)
	for _, client := range []string{"", "&clientId=c"} {
		f.expectNone("GET" + prices + client)
		f.Do(http.StatusOK, "POST"+prices, "1")
		f.Do(http.StatusOK, "POST"+prices, "2")
		f.expect("GET"+prices+client, "1", "destination:topic://prices")
		f.expect("GET"+prices+client+"&oneShot=true", "2")
		f.Do(http.StatusOK, "POST"+prices, "missed")
		f.expectNone("GET" + prices + client)
	}
	f.Do(http.StatusOK, "POST /api/message?clientId=c&action=unsubscribe", "")
	f.Do(http.StatusOK, "POST"+prices, "missed")
	f.expectNone("GET" + prices + "&clientId=c")
}

func TestAReadWaitsAloneAndEndsWithTheBroker(t *testing.T) {
	f := start(t)
	subscribed := f.watch("Consumer.Queue.>")
	var reads sync.WaitGroup
	defer reads.Wait()
	read := func(request string, status int) {
		reads.Go(func() {
			if answer, err := f.Try(t.Context(), request, ""); answer.Status != status {
				t.Errorf("%s got %v, %v", request, answer, err)
			}
		})
		subscribed()
	}
	read("GET"+orders+"&clientId=c", http.StatusOK)
	f.Do(http.StatusConflict, "GET"+orders+"&clientId=c", "")
	f.Post("orders", "late")
	reads.Wait()
	read("GET"+orders, http.StatusServiceUnavailable)
	f.Stop()
}

func TestAMessageStaysUnlessItsResponseIsWritten(t *testing.T) {
	f := start(t)
	large := strings.Repeat("x", 15<<20) // More than a socket's buffers hold.
	f.Post("orders", large, "JMSDeliveryMode=no")
	socket, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(f.HTTPURL(), "http://"))
	f.Must(err)
	_, err = fmt.Fprintf(socket, "GET%s HTTP/1.1\r\nHost: h\r\nAuthorization: %s\r\n\r\n", orders, basic("admin"))
	f.Must(err)
	_, err = socket.Read(make([]byte, 1))
	f.Must(err)
	f.Must(socket.Close())
	f.expect("GET"+orders, large, "JMSRedelivered:true", "JMSXDeliveryCount:2")
}

func TestALimitHoldsASendUntilItsClientLeaves(t *testing.T) {
	f := start(t, func(options *server.Options) {
		limited := policy.Default()
		limited.MemoryBytes, limited.InMemory.Queue, limited.Advise.Full = 1, true, true
		options.Broker.Policies = []policy.Entry{{Pattern: destination.Parse(">", destination.Queue), Policy: limited}}
	})
	blocked := f.watch("FULL.Queue.orders")
	f.Post("orders", "first")
	ctx, leave := context.WithCancel(t.Context())
	go func() { _, _ = f.Try(ctx, "POST"+orders, "given up") }() // It ends with the context.
	blocked()
	connections := f.STOMP()
	connections.Do("SUBSCRIBE", "", "id:1", "destination:/topic/ActiveMQ.Advisory.Connection", "transformation:jms-advisory-json")
	leave()
	for !strings.Contains(string(connections.Next().Body), "RemoveInfo") {
		continue
	}
	f.expect("GET"+orders, "first")
	f.Post("orders", "next")
	f.expect("GET"+orders, "next")
}

func basic(user string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+servertest.Password))
}

func TestTheBrokersLoginsAndRightsApply(t *testing.T) {
	f := start(t, func(options *server.Options) {
		password, _ := security.ParsePassword(servertest.Password)
		ann, rights := security.Holders{Users: []string{"ann"}}, new(security.Rights)
		rights.Add(destination.Parse(">", destination.Topic), security.Grant{ann, ann, ann})
		users := []security.User{{Principal: security.Principal{Name: "ann"}, Password: password}, {Principal: security.Principal{Name: "admin"}, Password: password}}
		options.Broker.Security = policy.Security{Authenticator: security.NewUsers(users, nil), Authorizer: rights}
	})
	ann, read := "Broker-Authorization:"+basic("ann"), "GET"+prices+"&clientId=c"
	f.expectNone(read, ann)
	f.Do(http.StatusForbidden, "POST"+prices, "by admin")
	f.Do(http.StatusForbidden, "POST"+orders, "by ann", ann)
	f.Do(http.StatusOK, "POST"+prices, "by ann", ann)
	f.Do(http.StatusForbidden, read, "")
	f.Do(http.StatusForbidden, read, "", "Broker-Authorization:"+basic("nobody"))
	if got := f.Do(http.StatusOK, read, "", ann).Body; got != "by ann" {
		t.Errorf("ann got %q", got)
	}
}

// byPassword is like an issuer of tokens: the password alone gives the user and its group, as "user/group".
type byPassword struct{}

func (byPassword) Authenticate(given security.Credentials) (*security.Principal, error) {
	user, group, _ := strings.Cut(given.Password, "/")
	return &security.Principal{Name: user, Groups: []string{group}}, nil
}

func TestAKeptConsumerServesOnlyItsProvedUserWithTheRightToRead(t *testing.T) {
	f := start(t, func(options *server.Options) {
		staff, rights := security.Holders{Groups: []string{"staff"}}, new(security.Rights)
		rights.Add(destination.Parse(">", destination.Topic), security.Grant{staff, staff, staff})
		options.Broker.Security = policy.Security{Authenticator: byPassword{}, Authorizer: rights}
	})
	namedAnn := func(password string) string {
		return "Broker-Authorization:Basic " + base64.StdEncoding.EncodeToString([]byte("ann:"+password))
	}
	read := "GET" + prices + "&clientId=c"
	f.expectNone(read, namedAnn("ann/staff"))
	f.Do(http.StatusOK, "POST"+prices, "for ann", namedAnn("ann/staff"))
	f.Do(http.StatusForbidden, read, "", namedAnn("eve/others"))
	f.Do(http.StatusForbidden, read, "", namedAnn("ann/others"))
	f.expectNone(read, namedAnn("bob/staff"))
	if got := f.Do(http.StatusOK, read, "", namedAnn("ann/staff")).Body; got != "for ann" {
		t.Errorf("ann got %q", got)
	}
}

func BenchmarkSend(b *testing.B) {
	s, body := servertest.Start(b), strings.Repeat("x", 1024)
	b.ReportAllocs()
	for b.Loop() {
		s.Post("orders", body)
	}
}

func BenchmarkReceive(b *testing.B) {
	for name, client := range map[string]string{"once": "", "kept": "&clientId=c"} {
		b.Run(name, func(b *testing.B) {
			s, body := servertest.Start(b), strings.Repeat("x", 1024)
			c := s.STOMP()
			for range b.N {
				c.Post("SEND", body, "destination:/queue/orders", "persistent:true")
			}
			c.Do("DISCONNECT", "")
			b.ReportAllocs()
			b.ResetTimer()
			for range b.N {
				s.Get(orders[1:] + client)
			}
		})
	}
}

func TestALoginThatCannotBeCheckedIsUnavailableAndNotForbidden(t *testing.T) {
	f := start(t, func(options *server.Options) { options.Broker.Security.Authorizer = new(directory.Rights) })
	f.Do(http.StatusServiceUnavailable, "POST"+orders, "early")
}

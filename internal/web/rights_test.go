package web_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/web"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// who is a set of the callers below.
type who uint

const (
	nobody who = 1 << iota
	// The port's own users, and the broker's users whose groups give them the same roles.
	ownAdmin
	ownViewer
	ownMonitor
	groupAdmin
	groupViewer
	groupMonitor
	// Users with one right on the team's destinations, and one with all rights on another team's.
	reader
	writer
	keeper
	stranger
	// tricked is admin's browser, made to ask by another site.
	tricked

	admins   = ownAdmin | groupAdmin
	viewers  = admins | tricked | ownViewer | groupViewer
	monitors = viewers | ownMonitor | groupMonitor
	team     = reader | writer | keeper
	clients  = team | stranger | groupAdmin | groupViewer | groupMonitor
	users    = monitors | clients
	anybody  = users | nobody
)

func as(user string) string {
	return "Authorization:Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+servertest.Password))
}

var callers = map[who]string{
	nobody: servertest.AsNobody, ownAdmin: as("admin"), ownViewer: as("viewer"), ownMonitor: as("monitor"),
	groupAdmin: as("ops"), groupViewer: as("support"), groupMonitor: as("graphs"),
	reader: as("reader"), writer: as("writer"), keeper: as("keeper"), stranger: as("stranger"), tricked: servertest.OtherSite,
}

// The team's queue always has a message with secret in it. Each user is alone in the group of its name.
const (
	orders = "team.orders"
	secret = "card-4111"

	ofOrders  = "?destination=" + orders
	inOrders  = `{"destination": "` + orders + `"}`
	allOrders = `{"destination": "` + orders + `", "all": true}`
	toOther   = `{"destination": "` + orders + `", "all": true, "to": "other.work"}`
	named     = "?name=" + orders
	bean      = "org.apache.activemq:type=Broker,brokerName=localhost,destinationType=Queue,destinationName=" + orders
)

// table has a request for each route, and who may make it. All others get 401 or 403. The request is the route, with
// the rest after it, unless the rest starts with a method.
var table = []struct {
	route, rest, body string
	allowed           who
}{
	{"GET /healthz", "", "", anybody},
	{"GET /readyz", "", "", anybody},
	{"GET /{$}", "GET /", "", users},
	{"GET /metrics", "", "", users},

	{"GET /api/v1/", "unknown", "", users},
	{"POST /api/v1/", "unknown", "", users},
	{"GET /api/v1/openapi.json", "", "", users},
	{"GET /api/v1/overview", "", "", users},
	{"GET /api/v1/health", "", "", users},
	{"GET /api/v1/history", "", "", monitors},
	{"GET /api/v1/history", ofOrders, "", monitors | team},
	{"GET /api/v1/disk", "", "", monitors},
	{"GET /api/v1/shares", "", "", users},
	{"GET /api/v1/backup", "", "", admins},
	{"GET /api/v1/mirror", "", "", monitors},
	{"POST /api/v1/mirror/promote", "", "{}", admins},
	{"POST /api/v1/mirror/resume", "", "{}", admins},
	{"GET /api/v1/members", "", "", monitors},
	{"POST /api/v1/members/add", "", `{"address": "tcp://127.0.0.1:1"}`, admins},
	{"POST /api/v1/members/remove", "", `{"address": "tcp://127.0.0.1:1"}`, admins},
	{"GET /api/v1/destinations", "", "", users},
	{"GET /api/v1/destinations/stuck", "", "", users},
	{"GET /api/v1/destinations/show", ofOrders, "", monitors | team},
	{"GET /api/v1/destinations/show", "?destination=team.missing", "", monitors | team},
	{"GET /api/v1/destinations/why", ofOrders, "", monitors | team},
	{"POST /api/v1/destinations/create", "", inOrders, admins | keeper},
	{"POST /api/v1/destinations/create", "", `{"destination": "team.orders,other.work"}`, admins},
	{"POST /api/v1/destinations/delete", "", inOrders, admins | keeper},
	{"POST /api/v1/destinations/pause", "", inOrders, admins | keeper},
	{"POST /api/v1/destinations/resume", "", inOrders, admins | keeper},
	{"GET /api/v1/connections", "", "", users},
	{"POST /api/v1/connections/close", "", `{"id": "ID:none"}`, admins},
	{"GET /api/v1/bridges", "", "", monitors},
	{"GET /api/v1/consumers", "", "", users},
	{"GET /api/v1/producers", "", "", users},
	{"GET /api/v1/subscriptions", "", "", users},
	{"POST /api/v1/subscriptions/delete", "", `{"clientId": "app", "subscription": "news"}`, admins | reader},
	{"GET /api/v1/messages", ofOrders, "", viewers | reader},
	{"GET /api/v1/messages", "?clientId=app&subscription=news", "", viewers | reader},
	{"GET /api/v1/messages", "?clientId=app&subscription=missing", "", viewers},
	{"GET /api/v1/messages/show", ofOrders + "&id=ID:none", "", viewers | reader},
	// These come before messages are moved to the stranger's queue.
	{"GET /api/v1/trace", "?text=JMSPriority%3D4", "", viewers | clients},
	{"GET /api/v1/trace", ofOrders + "&text=JMSPriority%3D4", "", viewers | reader},
	{"/admin/trace", "?text=JMSPriority%3D4", "", viewers | clients},
	{"POST /api/v1/messages/send", "", inOrders, admins | writer},
	{"POST /api/v1/messages/send", "", `{"destination": "team.new"}`, admins},
	{"POST /api/v1/messages/move", "", toOther, admins},
	{"POST /api/v1/messages/move", "", `{"destination": "team.orders", "all": true, "to": "shared"}`, admins | reader},
	{"POST /api/v1/messages/copy", "", toOther, admins},
	{"POST /api/v1/messages/copy", "", `{"destination": "team.orders", "all": true, "to": "shared"}`, admins | reader | groupViewer},
	{"POST /api/v1/messages/delete", "", allOrders, admins | reader},
	{"POST /api/v1/messages/purge", "", inOrders, admins | reader},
	{"GET /api/v1/dead-letters", ofOrders, "", viewers | reader},
	{"POST /api/v1/dead-letters/retry", "", allOrders, admins | reader},
	{"GET /api/v1/messages/count", "?destination=" + orders, "", viewers | reader},
	{"GET /api/v1/jobs/show", "?id=none", "", viewers | clients},
	{"POST /api/v1/replay/count", "", allOrders, admins | tricked},
	{"POST /api/v1/replay", "", allOrders, admins},
	{"POST /api/v1/replay", "", `{"destination": "team.orders", "all": true, "to": "shared"}`, admins | reader | groupViewer},
	{"POST /api/v1/erase", "", `{"destination": "team.orders", "ids": ["ID:none"]}`, admins | keeper},
	{"POST /api/v1/erase", "", `{"destination": "team.orders", "selector": "never = 1"}`, admins},
	{"GET /api/v1/jobs", "", "", viewers | clients},
	{"POST /api/v1/jobs/delete", "", `{"id": "none"}`, admins},
	{"GET /api/v1/transactions", "", "", monitors},
	{"POST /api/v1/transactions/commit", "", `{"id": "none"}`, admins},
	{"POST /api/v1/transactions/rollback", "", `{"id": "none"}`, admins},
	{"POST /api/v1/statistics/reset", "", inOrders, admins},
	{"GET /api/v1/destinations/groups", ofOrders, "", viewers | reader},
	{"POST /api/v1/destinations/groups/free", "", inOrders, admins | keeper},
	{"POST /api/v1/subscriptions/create", "", `{"clientId": "app", "subscription": "news", "topic": "team.news"}`, admins},
	{"GET /api/v1/connectors", "", "", monitors},
	{"POST /api/v1/connectors/stop", "", `{"name": "none"}`, admins},
	{"POST /api/v1/connectors/start", "", `{"name": "none"}`, admins},
	{"GET /api/v1/network-connectors", "", "", monitors},
	{"POST /api/v1/connectors/add", "", `{"uri": "none"}`, admins},
	{"POST /api/v1/connectors/remove", "", `{"name": "none"}`, admins},
	{"POST /api/v1/network-connectors/add", "", `{"uri": "none"}`, admins},
	{"POST /api/v1/network-connectors/remove", "", `{"name": "none"}`, admins},
	{"POST /api/v1/network-connectors/stop", "", `{"name": "none"}`, admins},
	{"POST /api/v1/network-connectors/start", "", `{"name": "none"}`, admins},
	{"POST /api/v1/network-connectors/set", "", `{"name": "none"}`, admins},
	{"POST /api/v1/bridges/stop", "", `{"connector": "none", "address": "none"}`, admins},
	{"POST /api/v1/consumers/close", "", `{"id": "none"}`, admins},
	{"POST /api/v1/slow-strategies/set", "", `{"name": "none"}`, admins},
	{"POST /api/v1/limits/set", "", `{}`, admins},
	{"POST /api/v1/destinations/set", "", `{"destination": "team.orders"}`, admins},
	{"POST /api/v1/tidy", "", `{}`, admins},
	{"POST /api/v1/restart", "", `{}`, admins},
	{"POST /api/v1/stop/gracefully", "", `{"connectors": "none", "queues": "none", "timeoutMillis": 1}`, admins},
	{"GET /api/v1/slow-strategies", "", "", monitors},
	{"GET /api/v1/jobs/runs", "?id=none", "", monitors},
	{"GET /api/v1/jobs/times", "", "", monitors},
	{"POST /api/v1/jobs/purge", "", `{"toMillis": 1}`, admins},
	{"POST /api/v1/stop", "", "{}", admins}, // Only Run would act on it.

	// Messaging is a client's work, which no role gives a right to.
	{"/api/message", "POST /api/message?type=queue&destination=" + orders, "text", writer},
	{"/api/message/", "GET /api/message/team/orders?type=queue&readTimeout=0", "", reader},
	{"/api/jolokia", "GET /api/jolokia?p=/read/org.apache.activemq:*", "", users},
	{"/api/jolokia/", "GET /api/jolokia/search/org.apache.activemq:*", "", users},
	{"GET /admin/queueBrowse/", orders + "?view=xml", "", viewers | reader},
	{"GET /admin/xml/queues.jsp", "", "", users},
	{"GET /admin/xml/topics.jsp", "", "", users},
	{"GET /admin/xml/subscribers.jsp", "", "", users},

	{"GET /admin/static/", "console.css", "", anybody},
	{"GET /admin/login", "", "", anybody},
	{"POST /admin/login", "", "username=reader&password=" + servertest.Password, anybody &^ tricked},
	{"POST /admin/logout", "", "", anybody &^ tricked},
	{"GET /admin/sign-on", "", "", 0}, // This broker has no issuer.
	{"GET /admin/callback", "", "", 0},
	{"/admin/", "", "", users},
	{"/admin/overview", "", "", users},
	{"/admin/destinations", "", "", users},
	{"/admin/destination", named, "", monitors | team},
	{"/admin/messages", named, "", viewers | reader},
	{"/admin/message", named + "&id=ID:none", "", viewers | reader},
	{"/admin/body", named + "&id=ID:none", "", viewers | reader},
	{"/admin/dead-letters", "", "", users},
	{"/admin/dead-letters", named, "", viewers | reader},
	{"/admin/send", "", "", admins | tricked | clients},
	{"/admin/confirm", named + "&action=purge", "", admins | tricked | clients},
	{"/admin/connections", "", "", users},
	{"/admin/connection", "?connection=ID:none", "", users},
	{"/admin/consumers", "", "", users},
	{"/admin/producers", "", "", users},
	{"/admin/subscriptions", "", "", users},
	{"/admin/network", "", "", monitors},
	{"/admin/jobs", "", "", viewers | clients},
	{"/admin/transactions", "", "", monitors},
	{"/admin/disk", "", "", monitors},
	{"/admin/do?action=move", "", "scope=all&to=shared&name=" + orders, admins | reader},
	{"/admin/do?action=copy", "", "scope=all&to=other.work&name=" + orders, admins},
	{"/admin/do?action=retry", "", "scope=all&name=" + orders, admins | reader},
	{"/admin/do?action=delete", "", "scope=all&name=" + orders, admins | reader},
	{"/admin/do?action=purge", "", "name=" + orders, admins | reader},
	{"/admin/do?action=send", "", "name=" + orders, admins | writer},
	{"/admin/do?action=create", "", "name=" + orders, admins | keeper},
	{"/admin/do?action=destroy", "", "name=" + orders, admins | keeper},
	{"/admin/do?action=pause", "", "name=" + orders, admins | keeper},
	{"/admin/do?action=resume", "", "name=" + orders, admins | keeper},
	{"/admin/do?action=unsubscribe", "", "client=app&subscription=news", admins | reader},
	{"/admin/do?action=disconnect", "", "id=none", admins},
	{"/admin/do?action=unschedule", "", "id=none", admins},
	{"/admin/do?action=commit", "", "id=none", admins},
	{"/admin/do?action=roll-back", "", "id=none", admins},
	{"/admin/do?action=add-member", "", "id=tcp://127.0.0.1:1", admins},
	{"/admin/do?action=remove-member", "", "id=tcp://127.0.0.1:1", admins},
	{"/admin/do?action=stop", "", "id=none", admins},
	{"/admin/replay", named + "&since=1h&count=1", "", admins | tricked},
	{"/admin/do?action=replay", "", "since=1h&to=shared&name=" + orders, admins | reader | groupViewer},
	{"/admin/do?action=erase", "", "id=ID:none&name=" + orders, admins | keeper},
	{"/admin/shares", "", "", users},
	{"/admin/tasks", "", "", users},
}

func TestEveryRouteIsInTheTable(t *testing.T) {
	listed := map[string]bool{}
	for _, row := range table {
		listed[row.route] = true
	}
	routes := web.Routes()
	for _, route := range routes {
		if !listed[route] {
			t.Errorf("the table has no row for %q", route)
		}
	}
	for route := range listed {
		if !slices.Contains(routes, route) {
			t.Errorf("the table has a row for %q, which is no route", route)
		}
	}
}

func usersNamed(names ...string) *security.Users {
	var all []security.User
	for _, name := range names {
		principal := security.Principal{Name: name, Groups: []string{name}}
		all = append(all, security.User{Principal: principal, Password: testkit.Must(security.ParsePassword(servertest.Password))})
	}
	return security.NewUsers(all, &security.Principal{Name: "anonymous", Groups: []string{"ops"}})
}

func withTeams(o *server.Options) {
	rights := new(security.Rights)
	grant := func(pattern string, read, write, manage []string) {
		rights.Add(destination.Parse(pattern, destination.Queue), security.Grant{{Groups: read}, {Groups: write}, {Groups: manage}})
	}
	other, all := []string{"stranger"}, []string{security.Everyone}
	for _, pattern := range []string{"team.>", "topic://team.>"} {
		grant(pattern, []string{"reader"}, []string{"writer"}, []string{"keeper"})
	}
	grant("other.>", other, other, other)
	grant("shared", nil, all, nil)
	grant("topic://ActiveMQ.Advisory.>", all, all, all)
	o.Broker.Security.Authenticator = usersNamed("ops", "support", "graphs", "reader", "writer", "keeper", "stranger")
	o.Broker.Security.Authorizer = rights
	o.Broker.DefaultPolicy.History.Period = time.Hour
	for _, name := range []string{orders, "other.work", "shared", "topic://team.news"} {
		o.Broker.Destinations = append(o.Broker.Destinations, destination.Parse(name, destination.Queue))
	}
	o.HTTP.MonitorPassword = servertest.Password
	o.HTTP.Roles = access.Roles{Administrators: []string{"ops"}, Viewers: []string{"support"}, Monitors: []string{"graphs"}}
}

// startTeams gives the team a job, and consumers that take nothing, so that nothing of the team's can be deleted.
func startTeams(t *testing.T, changes ...func(*server.Options)) *servertest.Server {
	s := servertest.Start(t, append([]func(*server.Options){withTeams}, changes...)...)
	s.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	app := s.STOMP("login:reader", "passcode:"+servertest.Password, "client-id:app")
	app.Do("SUBSCRIBE", "", "id:1", "destination:/queue/"+orders, "selector:never = 1")
	app.Do("SUBSCRIBE", "", "id:2", "destination:/topic/team.news", "activemq.subscriptionName:news")
	app.Do("SUBSCRIBE", "", "id:3", "destination:/topic/ActiveMQ.Advisory.TempQueue")
	send(s, orders, `, "delayMillis": 3600000`)
	send(s, orders, "")
	return s
}

func send(s *servertest.Server, to, more string) {
	s.Do(http.StatusOK, "POST /api/v1/messages/send", `{"destination": "`+to+`", "text": "`+secret+`"`+more+`}`)
}

func requestOf(route, rest string) string {
	switch {
	case strings.Contains(rest, " "):
		return rest
	case strings.HasPrefix(route, "/admin/do"):
		return "POST " + route
	case strings.HasPrefix(route, "/"):
		return "GET " + route + rest
	}
	return route + rest
}

func TestEachCallerHasOnlyItsRoutesAndSeesOnlyItsOwn(t *testing.T) {
	s := startTeams(t)
	for _, row := range table {
		request := requestOf(row.route, row.rest)
		// Those who are refused come first, while nothing has been changed.
		for _, allowed := range []bool{false, true} {
			for caller, header := range callers {
				if (row.allowed&caller != 0) != allowed {
					continue
				}
				answer, err := s.Try(t.Context(), request, row.body, header, "Content-Type:application/x-www-form-urlencoded")
				s.Must(err)
				refused := answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden
				switch {
				case refused == allowed || answer.Status >= http.StatusInternalServerError:
					t.Errorf("%s %s by %s got %d %.200q", request, row.body, nameOf(header), answer.Status, answer.Body)
				case caller&(viewers|reader) == 0 && strings.Contains(answer.Body, secret):
					t.Errorf("%s shows a body to %s", request, nameOf(header))
				case caller&(monitors|team) == 0 && !strings.Contains(request+row.body, "team") && strings.Contains(answer.Body, "team."):
					t.Errorf("%s shows the team's destinations to %s", request, nameOf(header))
				}
			}
		}
		send(s, orders, "")
	}
}

func nameOf(header string) string {
	login, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(header, "Authorization:Basic ")) // Others go by the header.
	name, _, _ := strings.Cut(string(login), ":")
	return cmp.Or(name, header)
}

func TestJolokiaBrowsesAndChangesOnlyWithTheRight(t *testing.T) {
	s := startTeams(t)
	for operation, allowed := range map[string]who{"browse()": viewers | reader, "resume": admins | keeper} {
		for caller, header := range callers {
			answer, err := s.Try(t.Context(), "GET /api/jolokia/exec/"+bean+"/"+operation, "", header)
			s.Must(err)
			if strings.Contains(answer.Body, `"status":200`) != (allowed&caller != 0) {
				t.Errorf("%s by %s got %.200q", operation, nameOf(header), answer.Body)
			}
		}
	}
}

func TestAUserIsShownItsOwn(t *testing.T) {
	s := startTeams(t)
	for path, want := range map[string]string{
		"/api/v1/destinations": orders, "/api/v1/connections": `"app"`, "/api/v1/consumers": orders, "/api/v1/subscriptions": "team.news",
		"/api/v1/jobs": secret, "/api/v1/messages" + ofOrders: secret, "/metrics": orders, "/admin/": orders, "/admin/xml/queues.jsp": orders,
		"/api/v1/overview": `"partial":true,"totals":{"size":1,`,
	} {
		if got := s.Get(path, as("reader")); !strings.Contains(got, want) || strings.Contains(got, "other.work") {
			t.Errorf("%s is %.2000s", path, got)
		}
	}
	for _, path := range []string{"/api/v1/connections", "/api/v1/consumers", "/api/v1/jobs"} {
		if got := s.Get(path, as("stranger")); !strings.Contains(got, `"total":0`) {
			t.Errorf("%s shows a stranger %s", path, got)
		}
	}
	job := parse[admin.Page[admin.Job]](t, s.Get("/api/v1/jobs")).Items[0].ID
	connection := parse[admin.List[admin.Connection]](t, s.Get("/api/v1/connections")).Items[0].ID
	for path, id := range map[string]string{"jobs/delete": job, "connections/close": connection} {
		s.Do(http.StatusForbidden, "POST /api/v1/"+path, `{"id": "`+id+`"}`, as("writer"))
		s.Do(http.StatusOK, "POST /api/v1/"+path, `{"id": "`+id+`"}`, as("reader"))
	}
}

func TestARetryNeedsTheRightToSendToTheOrigin(t *testing.T) {
	s := startTeams(t)
	send(s, "other.work", "")
	s.Do(http.StatusOK, "POST /api/v1/messages/purge", inOrders)
	s.Do(http.StatusOK, "POST /api/v1/messages/move", `{"destination": "other.work", "all": true, "to": "team.orders"}`)
	for _, c := range [][2]string{{"reader", `"done":0,"skipped":1`}, {"ops", `"done":1,"skipped":0`}} {
		if got := s.Do(http.StatusOK, "POST /api/v1/dead-letters/retry", allOrders, as(c[0])).Body; !strings.Contains(got, c[1]) {
			t.Errorf("%s got %s", c[0], got)
		}
	}
}

func TestWithoutAnAuthorizationPluginAUserManagesNothing(t *testing.T) {
	s := startTeams(t, func(o *server.Options) { o.Broker.Security.Authorizer = nil })
	s.Do(http.StatusForbidden, "GET /api/v1/messages"+ofOrders, "", as("graphs"))
	s.Do(http.StatusForbidden, "POST /api/v1/messages/purge", inOrders, as("reader"))
	s.Do(http.StatusOK, "POST /api/message/any?type=queue", "text", as("reader"))
}

func TestEachChangeReadingAndRefusalIsAuditedOnceWithItsClient(t *testing.T) {
	file := filepath.Join(t.TempDir(), "audit.log")
	s := startTeams(t, func(o *server.Options) { o.Audit.File = file })
	before := len(testkit.Must(os.ReadFile(file)))
	s.Get("/api/v1/destinations", as("reader"))
	s.Get("/admin/queueBrowse/"+orders, as("reader"), "X-Forwarded-For:192.0.2.1")
	s.Do(http.StatusForbidden, "GET /api/v1/messages"+ofOrders, "", as("monitor"))
	s.Do(http.StatusForbidden, "POST /admin/do"+named+"&action=purge", "", as("writer"))
	s.Do(http.StatusSeeOther, "POST /admin/do"+named+"&action=pause", "", as("keeper"))
	s.Do(http.StatusUnauthorized, "GET /metrics", "", as("unknown"))
	var got []string
	for line := range strings.Lines(string(testkit.Must(os.ReadFile(file))[before:])) {
		var e struct{ Action, User, From, Target, Outcome string }
		s.Must(json.Unmarshal([]byte(line), &e))
		if !strings.HasPrefix(e.From, "127.0.0.1:") || strings.Contains(line, secret) {
			t.Errorf("the line is %s", line)
		}
		got = append(got, strings.Join([]string{e.Action, e.User, e.Target, e.Outcome}, "|"))
	}
	want := []string{
		"browse|reader|queue://team.orders|done", "browse|monitor|queue://team.orders|refused", "purge|writer|queue://team.orders|refused",
		"pause|keeper|queue://team.orders|done", "login|unknown||refused",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the log has %q", got)
	}
}

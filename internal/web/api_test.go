package web_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/web"
)

// schema is as much of JSON Schema as the description uses.
type schema struct {
	Ref                         string `json:"$ref"`
	Type                        string
	Properties                  map[string]*schema
	Required                    []string
	Items, AdditionalProperties *schema
}

type content map[string]struct{ Schema *schema }

type description struct {
	Paths map[string]map[string]struct {
		Parameters  []struct{ Name string }
		RequestBody struct{ Content content }
		Responses   map[string]struct{ Content content }
	}
	Components struct{ Schemas map[string]*schema }
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

// check is stricter than the schema: it allows no member that is not described.
func (d description) check(t *testing.T, at string, s *schema, value any) {
	t.Helper()
	if s == nil {
		t.Errorf("%s is not described", at)
		return
	} else if s.Ref != "" {
		s = d.Components.Schemas[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	kinds := map[string]string{"object": "map[string]interface {}", "array": "[]interface {}", "integer": "float64", "number": "float64", "boolean": "bool", "string": "string"}
	if s.Type == "" {
		return
	} else if kinds[s.Type] != fmt.Sprintf("%T", value) {
		t.Errorf("%s is %v, and no %s", at, value, s.Type)
	}
	items, _ := value.([]any)
	for _, item := range items {
		d.check(t, at+"[]", s.Items, item)
	}
	members, _ := value.(map[string]any)
	for name, member := range members {
		if s.AdditionalProperties != nil {
			d.check(t, at+"."+name, s.AdditionalProperties, member)
		} else {
			d.check(t, at+"."+name, s.Properties[name], member)
		}
	}
	for _, name := range s.Required {
		if members[name] == nil {
			t.Errorf("%s has no %s", at, name)
		}
	}
}

// exchange is a request, which is a POST if it has a body, and what its answer must be and hold.
type exchange struct {
	target, body string
	status       int
	holds        string
}

func (e exchange) method() string {
	if e.body != "" {
		return http.MethodPost
	}
	return http.MethodGet
}

func (e exchange) run(t *testing.T, s *servertest.Server) servertest.Answer {
	t.Helper()
	answer := s.Do(e.status, e.method()+" "+web.APIPrefix+e.target, e.body)
	if !strings.Contains(answer.Body, e.holds) {
		t.Errorf("%s %.200s: %d %.500s", e.target, e.body, answer.Status, answer.Body)
	}
	return answer
}

func TestEveryOperationWorksAsItIsDescribed(t *testing.T) {
	s := servertest.Start(t, func(o *server.Options) { o.Broker.DefaultPolicy.History.Period = time.Hour })
	s.Send("a/../b", "one", "two", "three")
	conn := s.Connect("shop")
	durable, err := conn.Subscribe(info.Consumer{Destination: destination.Parse("prices", destination.Topic), Subscription: "feed"})
	if err != nil {
		t.Fatal(err)
	}
	d := parse[description](t, s.Get(web.APIPrefix+"/openapi.json"))
	untried := maps.Clone(d.Paths)
	try := func(exchanges ...exchange) (last string) {
		t.Helper()
		for _, e := range exchanges {
			path, _, _ := strings.Cut(e.target, "?")
			delete(untried, path)
			operation, answer := d.Paths[path][strings.ToLower(e.method())], e.run(t, s)
			if e.body != "" {
				d.check(t, e.body, operation.RequestBody.Content["application/json"].Schema, parse[any](t, e.body))
			}
			response, found := operation.Responses[fmt.Sprint(answer.Status)]
			if !found {
				response = operation.Responses["default"]
			}
			if media, found := response.Content[answer.Header.Get("Content-Type")]; !found {
				t.Errorf("%s answers with %s", path, answer.Header.Get("Content-Type"))
			} else if media.Schema != nil {
				d.check(t, path, media.Schema, parse[any](t, answer.Body))
			}
			last = answer.Body
		}
		return last
	}
	sent := parse[web.Item](t, try(exchange{"/messages/send",
		`{"destination":"q","data":"/w==","priority":9,"properties":[{"name":"n","type":"int","value":"7"}]}`, 200, "ID:"}))
	jobs := parse[struct{ Items []web.Item }](t, try(
		exchange{"/messages/send", `{"destination":"later","text":"soon","delayMillis":3600000}`, 200, "ID:"},
		exchange{"/jobs?limit=1", "", 200, "soon"}))
	try([]exchange{
		{"/openapi.json", "", 200, "3.1"},
		{"/overview", "", 200, `"role":"master"`},
		{"/health", "", 200, `"ready":true`},
		{"/history?destination=q&afterMillis=1", "", 200, "samples"},
		{"/disk", "", 200, "queue://a/../b"},
		{"/shares", "", 200, `"items"`},
		{"/backup", "", 200, "three"},
		{"/mirror", "", 200, `"paired":false`},
		{"/mirror/promote", "{}", 409, "in its configuration"},
		{"/mirror/resume", "{}", 409, "in its configuration"},
		{"/members", "", 200, `"members":[]`},
		{"/members/add", `{"address":"tcp://127.0.0.1:1"}`, 409, "replicatedStore"},
		{"/members/remove", `{"address":"tcp://127.0.0.1:1"}`, 409, "replicatedStore"},
		{"/destinations/create", `{"destination":"topic://new"}`, 200, "{}"},
		{"/destinations?kind=topic&filter=NEW", "", 200, `"total":1`},
		{"/destinations/delete", `{"destination":"topic://new"}`, 200, "{}"},
		{"/destinations/show?destination=topic://new", "", 404, "topic://new"},
		{"/destinations/pause", `{"destination":"q"}`, 200, "{}"},
		{"/destinations/why?destination=q", "", 200, "paused"},
		{"/destinations/stuck?filter=queue://q", "", 200, `"total":1`},
		{"/destinations/resume", `{"destination":"q"}`, 200, "{}"},
		{"/destinations/show?destination=q", "", 200, `"paused":false`},
		{"/connections?filter=shop", "", 200, `"total":1`},
		{"/bridges", "", 200, `"total":0`},
		{"/consumers?destination=topic://prices", "", 200, `"subscription":"feed"`},
		{"/producers?connection=none", "", 200, `"total":0`},
		{"/subscriptions", "", 200, `"active":true`},
		{"/messages?clientId=shop&subscription=feed", "", 200, `"total":0`},
		{"/messages?destination=a/../b&limit=2&bodyBytes=2", "", 200, `"text":"tw"`},
		{"/messages/show?destination=q&id=" + sent.ID, "", 200, `"data":"/w=="`},
		{"/messages/count?destination=a/../b&text=THREE", "", 200, `"waiting":1`},
		{"/messages/copy", `{"destination":"a/../b","all":true,"limit":2,"to":"q"}`, 200, `"done":2`},
		{"/messages/move", `{"destination":"q","selector":"n = 7","to":"r"}`, 200, `"done":1`},
		{"/dead-letters?destination=q", "", 200, `"count":2`},
		{"/dead-letters/retry", `{"destination":"q","cause":"none such"}`, 200, `"done":0`},
		{"/messages/delete", `{"destination":"r","ids":["` + sent.ID + `"]}`, 200, `"done":1`},
		{"/messages/purge", `{"destination":"a/../b"}`, 200, `"done":3`},
		{"/trace?text=" + sent.ID, "", 200, `"action":"moved"`},
		{"/replay/count", `{"destination":"a/../b","since":"1h"}`, 200, `"messages":3`},
		{"/replay", `{"destination":"a/../b","since":"1h","to":"again"}`, 200, `"done":3`},
		{"/erase", `{"destination":"a/../b","all":true}`, 200, `"done":3`},
		{"/jobs/times?fromMillis=1", "", 200, `"delayMillis":3600000`},
		{"/jobs/purge", `{"toMillis":1}`, 200, "{}"},
		{"/connectors", "", 200, `"name":"test"`},
		{"/connectors/stop", `{"name":"none"}`, 404, "none"},
		{"/connectors/start", `{"name":"test"}`, 200, "{}"},
		{"/network-connectors", "", 200, `"total":0`},
		{"/destinations/groups?destination=q", "", 200, `"owners":{}`},
		{"/destinations/groups/free", `{"destination":"q","groups":["g"]}`, 200, "{}"},
		{"/subscriptions/create", `{"clientId":"shop","subscription":"feed","topic":"other"}`, 409, "another topic"},
		{"/statistics/reset", `{"destination":"q"}`, 200, "{}"},
		{"/connectors/add", `{"uri":"tcp://127.0.0.1:0"}`, 409, `set by the program`},
		{"/connectors/remove", `{"name":"none"}`, 404, `no connector`},
		{"/network-connectors/add", `{"uri":"none"}`, 409, `set by the program`},
		{"/network-connectors/remove", `{"name":"none"}`, 404, `none`},
		{"/network-connectors/stop", `{"name":"none"}`, 404, `none`},
		{"/network-connectors/start", `{"name":"none"}`, 404, `none`},
		{"/network-connectors/set", `{"name":"none","prefetchSize":0}`, 400, `prefetchSize`},
		{"/bridges/stop", `{"connector":"none","address":"none"}`, 404, `no bridge`},
		{"/consumers/close", `{"id":"none"}`, 404, `no consumer`},
		{"/slow-strategies/set", `{"name":"none","maxSlowCount":1}`, 404, `none`},
		{"/limits/set", `{"tempBytes":1000000000}`, 200, `{}`},
		{"/destinations/set", `{"destination":"q","flowControl":false}`, 200, `{}`},
		{"/tidy", `{}`, 200, `{}`},
		{"/restart", `{}`, 409, `another program`},
		{"/stop/gracefully", `{"connectors":"none","queues":"q","timeoutMillis":1}`, 200, `"stopping":false`},
		{"/slow-strategies", "", 200, `"total":0`},
		{"/jobs/runs?id=" + jobs.Items[0].ID, "", 200, `"runs":0`},
		{"/stop", `{}`, 200, "{}"}, // Only Server.Run heeds it.
		{"/jobs/show?id=" + jobs.Items[0].ID, "", 200, "soon"},
		{"/jobs/delete", `{"id":"` + jobs.Items[0].ID + `"}`, 200, "{}"},
		{"/transactions", "", 200, `"total":0`},
		{"/transactions/commit", `{"id":"1:aa:bb"}`, 404, "error"},
		{"/transactions/rollback", `{"id":"1:aa:bb"}`, 404, "error"},
		{"/subscriptions/delete", `{"clientId":"shop","subscription":"feed"}`, 409, "error"},
	}...)
	if err := durable.Close(); err != nil {
		t.Fatal(err)
	}
	try(exchange{"/subscriptions/delete", `{"clientId":"shop","subscription":"feed"}`, 200, "{}"},
		exchange{"/connections/close", `{"id":"` + conn.ID() + `"}`, 200, "{}"})
	if len(untried) > 0 {
		t.Errorf("these were not tried: %v", slices.Collect(maps.Keys(untried)))
	}
}

func TestBadInputIsRefusedAndLosesNothing(t *testing.T) {
	s := servertest.Start(t)
	s.Send("q", "kept")
	for _, e := range []exchange{
		{"/nowhere", "", 404, "openapi.json"},
		{"/messages/purge?destination=q", "", 405, "POST"},
		{"/messages/purge?selector=a", `{"destination":"q"}`, 400, "none in the URL"},
		{"/messages/purge", `{"destination":"q","selector":"a = 1"}`, 400, "selector"},
		{"/messages/purge", `{"destination":"q"} {}`, 400, "more than one"},
		{"/messages/purge", `{"destination":"q","subscription":"s"}`, 400, "either"},
		{"/messages/purge", `null`, 400, "either"},
		{"/messages/purge", `destination=q`, 400, "JSON"},
		{"/messages/delete", `{"destination":"q","ids":[]}`, 400, "error"},
		{"/messages/delete", `{"destination":"q","all":true,"limit":"1"}`, 400, "limit cannot be this string"},
		{"/messages/delete", `{"destination":"q","selector":"a ="}`, 400, "selector"},
		{"/messages/move", `{"destination":"q","all":true}`, 400, "to is missing"},
		{"/messages/send", `{"destination":"q","text":"` + strings.Repeat("x", 16<<20) + `"}`, 413, "16 MiB"},
		{"/messages?destination=q&limit=many", "", 400, "integer"},
		{"/messages?destination=q&destination=r", "", 400, "twice"},
		{"/messages?destination=q&selecter=a", "", 400, "selecter"},
		{"/destinations?kind=pipe", "", 400, "temp-queue"},
		{"/destinations/show?destination=q", "", 200, `"size":1`},
	} {
		e.run(t, s)
	}
}

func TestOnlyHealthNeedsNoLogin(t *testing.T) {
	s := servertest.Start(t)
	for path, operations := range parse[description](t, s.Get(web.APIPrefix+"/openapi.json")).Paths {
		for method := range operations {
			request := strings.ToUpper(method) + " " + web.APIPrefix + path
			s.Do(http.StatusUnauthorized, request, "", servertest.AsNobody)
			if path == web.BackupPath {
				s.Do(http.StatusForbidden, request, "", servertest.AsViewer)
				s.Do(http.StatusForbidden, request, "", "User-Agent:Mozilla/5.0")
			}
		}
	}
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/": 401, "/metrics": 401, "/healthz/../api/v1/overview": 401} {
		if answer := s.Do(want, "GET "+path, "", servertest.AsNobody); !strings.Contains(answer.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %+v", path, answer)
		}
	}
}

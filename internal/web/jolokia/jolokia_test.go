package jolokia_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/web/jolokia"
)

const (
	b      = "org.apache.activemq:type=Broker,brokerName=localhost"
	queue  = b + ",destinationType=Queue,destinationName="
	orders = queue + "orders"
	// canonical is the name of orders in an answer.
	canonical = "org.apache.activemq:brokerName=localhost,destinationName=orders,destinationType=Queue,type=Broker"
)

type response struct {
	Status    int
	Value     any
	ErrorType string `json:"error_type"`
	Error     string
	Request   map[string]any
}

type fixture struct{ *servertest.Server }

func start(t *testing.T, queues ...string) fixture {
	t.Parallel()
	return fixture{servertest.Start(t, servertest.WithQueues(append(queues, "orders")...))}
}

// ask takes a path, or a request in JSON.
func (f fixture) ask(request string, headers ...string) (r response) {
	f.Helper()
	line, body := "GET /api/jolokia/"+request, ""
	if strings.HasPrefix(request, "{") {
		line, body = "POST /api/jolokia", request
	}
	f.Must(json.Unmarshal([]byte(f.Do(http.StatusOK, line, body, headers...).Body), &r))
	return r
}

// expect wants a value, which is given in JSON.
func (f fixture) expect(request, value string, headers ...string) {
	f.Helper()
	var want any
	f.Must(json.Unmarshal([]byte(value), &want))
	if r := f.ask(request, headers...); r.Status != http.StatusOK || !cmp.Equal(r.Value, want) {
		f.Errorf("%s got %d %s %v, and not %s", request, r.Status, r.Error, r.Value, value)
	}
}

func (f fixture) expectFailure(request string, status int, class string) {
	f.Helper()
	if r := f.ask(request); r.Status != status || !strings.HasSuffix(r.ErrorType, class) || !strings.HasPrefix(r.Error, r.ErrorType+" : ") {
		f.Errorf("%s got %+v, and not %d %s", request, r, status, class)
	}
}

func TestKEDAReadsAQueuesSize(t *testing.T) {
	f := start(t)
	f.Post("orders", "x")
	var r struct {
		Value, Status int
		Timestamp     int64
	}
	body := f.Get("/api/jolokia/read/"+orders+"/QueueSize", servertest.AsViewer, "Content-Type:application/json", "Origin:http://broker.example:8161")
	if f.Must(json.Unmarshal([]byte(body), &r)); r.Value != 1 || r.Status != 200 || r.Timestamp == 0 {
		t.Errorf("it got %s", body)
	}
}

func TestReadsOfOneOrManyAttributesAndBeans(t *testing.T) {
	f := start(t, "a/b!", "x:y", "k=v", "amb:1", "amb'1")
	f.Post("orders", "x")
	f.expect("read/"+orders+"/QueueSize,Name/", `{"QueueSize": 1, "Name": "orders"}`)
	f.expect(`{"type": "READ", "mbean": "`+canonical+`", "attribute": ["QueueSize"]}`, `{"QueueSize": 1}`)
	f.expect("read/"+queue+"ord%3Fr*/QueueSize", `{"`+canonical+`": {"QueueSize": 1}}`)
	f.expect("read/org.apache.*:destinationName=orders,*/QueueSize,Missing/*/QueueSize", `{"`+canonical+`": 1}`)
	f.expect("read/"+queue+"a!/b!!/Name", `"a/b!"`)
	f.expect("?p=/read/"+queue+"x_y/Name", `"x:y"`)
	f.expect("read/"+queue+"k&amp;v/Name", `"k=v"`)
	f.expect("read/"+b+"/Queues/4/objectName", `"`+canonical+`"`)
	f.expect("read/"+b+"/BrokerName,Slave", `{"BrokerName": "localhost", "Slave": false}`)
	f.expect("read/"+b+",service=Health/CurrentStatus", `"Good"`, "Origin:localhost")
	f.expect("read/"+b+",service=Health", `{"CurrentStatus": "Good"}`)
	f.expect("exec/"+b+",service=Health/healthStatus", `"Good"`, "Origin:localhost")
	f.expect("search/*:destinationName=orders,*", `["`+canonical+`"]`)
	f.expect("search/java.lang:*", `[]`)
	f.expect("list?maxDepth=1", `{"org.apache.activemq": 1}`)
	f.expect("list/"+strings.Replace(canonical, ":", "/", 1)+"/op/purge/1/args/0/type", `"long"`)
	f.expect(`{"type": "version", "path": "protocol"}`, `"7.2"`)
	f.expect("read/"+b+"/Slave,Missing?ignoreErrors=true",
		`{"Slave": false, "Missing": "ERROR: javax.management.AttributeNotFoundException : No such attribute: Missing"}`)

	f.expectFailure("read/"+queue+"absent/QueueSize", 404, "InstanceNotFoundException")
	f.expectFailure("read/"+strings.Replace(orders, "localhost", "other", 1)+"/QueueSize", 404, "InstanceNotFoundException")
	f.expectFailure("read/"+orders+"/QueueSize,Missing", 404, "AttributeNotFoundException")
	f.expectFailure("read/nonsense", 400, "MalformedObjectNameException")
	f.expectFailure("write/"+orders+"/QueueSize/1", 404, "AttributeNotFoundException")
	f.expectFailure("exec/"+queue+"*/purge", 400, "IllegalArgumentException")
	f.expectFailure("exec/"+queue+"amb_1/purge", 400, "IllegalArgumentException")
	f.expectFailure(`{"type": "version", "target": {"url": "service:jmx:x"}}`, 400, "IllegalArgumentException")
	f.Do(http.StatusBadRequest, "POST /api/jolokia/", `[{"type": "version"}`)
}

func TestABulkHasAllThatTelegrafAndMetricbeatRead(t *testing.T) {
	f := start(t)
	requests := []map[string]any{
		{"type": "read", "mbean": "java.lang:name=*,type=GarbageCollector", "attribute": "CollectionTime"},
		{"type": "read", "mbean": "org.apache.activemq:brokerName=*,destinationName=*,destinationType=Queue,type=Broker", "attribute": strings.Fields(
			`Name QueueSize ConsumerCount ProducerCount EnqueueCount DequeueCount DispatchCount ExpiredCount InFlightCount
			AverageEnqueueTime MinEnqueueTime MaxEnqueueTime AverageMessageSize MemoryPercentUsage MaxMessageSize`)},
		{"type": "read", "mbean": "org.apache.activemq:brokerName=*,type=Broker", "config": map[string]bool{"ignoreErrors": true, "canonicalNaming": true},
			"attribute": strings.Fields(`BrokerName BrokerVersion BrokerId MemoryLimit MemoryPercentUsage StoreLimit StorePercentUsage TempLimit TempPercentUsage
			TotalConnectionsCount TotalConsumerCount TotalProducerCount TotalEnqueueCount TotalDequeueCount TotalMessageCount MaxMessageSize`)},
	}
	body, err := json.Marshal(requests)
	f.Must(err)
	var answers []response
	f.Must(json.Unmarshal([]byte(f.Do(http.StatusOK, "POST /api/jolokia/read", string(body), servertest.AsViewer).Body), &answers))
	if len(answers) != 3 || answers[0].Status != 404 {
		t.Fatalf("the answers are %+v", answers)
	}
	for i, name := range map[int]string{1: canonical, 2: "org.apache.activemq:brokerName=localhost,type=Broker"} {
		beans, _ := answers[i].Value.(map[string]any)
		values, _ := beans[name].(map[string]any)
		if len(beans) != 1 || len(values) != len(requests[i]["attribute"].([]string)) || answers[i].Request["mbean"] != requests[i]["mbean"] {
			t.Errorf("%v got %+v", requests[i], answers[i])
		}
	}
}

func TestOperationsOnMessages(t *testing.T) {
	f := start(t)
	exec := func(operation string, arguments ...any) string {
		request, err := json.Marshal(map[string]any{"type": "exec", "mbean": orders, "operation": operation, "arguments": arguments})
		f.Must(err)
		return string(request)
	}
	first := f.ask(exec("sendTextMessage(java.lang.String, java.lang.String, java.lang.String)", "a/b", "user", "password")).Value
	f.ask(exec("sendTextMessage(java.util.Map,java.lang.String)", map[string]any{"n": 5, "s": "t", "JMSType": "order"}, "second"))
	for range 4 {
		f.ask("exec/" + orders + "/sendTextMessage/more")
	}
	browsed, _ := f.ask("exec/" + orders + "/browse()").Value.([]any)
	if len(browsed) != 6 {
		t.Fatalf("it browsed %v", browsed)
	}
	for i, want := range []string{fmt.Sprint(first, " a/b <nil> map[] map[] PERSISTENT"), " second order map[n:5] map[s:t] PERSISTENT"} {
		m := browsed[i].(map[string]any)
		if got := fmt.Sprintln(m["JMSMessageID"], m["Text"], m["JMSType"], m["LongProperties"], m["StringProperties"], m["JMSDeliveryMode"]); !strings.HasSuffix(got, want+"\n") {
			t.Errorf("message %d is %v", i, m)
		}
	}
	f.expect(exec("copyMatchingMessagesTo", "n = 5", "other"), "1")
	f.expect(exec("moveMessageTo(java.lang.String,java.lang.String)", first, "other"), "true")
	f.expect(exec("removeMessage", first), "false")
	f.expect(exec("removeMessage", nil), "false")
	f.expect(exec("getMessage", first), "null")
	f.expect("read/"+queue+"other/QueueSize", "2")
	f.expect("exec/"+orders+`/removeMatchingMessages/""/2`, "2")
	f.expect(exec("purge(long)", 0), "null")
	f.expect(exec("purge(long)", 1), "null")
	f.expect(exec("pause"), "null")
	f.expect("read/"+orders+"/QueueSize,Paused", `{"QueueSize": 2, "Paused": true}`)
	f.expectFailure(exec("purge(long)", "all"), 400, "IllegalArgumentException")
	f.expectFailure(exec("purge(long)"), 400, "IllegalArgumentException")
	f.expectFailure(exec("removeMatchingMessages", "n ="), 400, "IllegalArgumentException")
	f.expect("exec/"+orders+"/purge", "null")
	f.expect("read/"+orders+"/QueueSize", "0")
}

func TestOperationsOnDestinationsAndSubscriptions(t *testing.T) {
	f := start(t)
	f.expect("exec/"+b+"/addTopic/prices", "null")
	f.expect("exec/"+b+"/removeQueue/orders", "null")
	f.expect("exec/"+b+"/removeQueue(java.lang.String)/orders", "null")
	f.expect("read/"+b+"/TotalQueuesCount,TotalTopicsCount", `{"TotalQueuesCount": 0, "TotalTopicsCount": 1}`)
	c := f.STOMP("client-id:c")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/prices", "activemq.subscriptionName:s")
	c.Do("UNSUBSCRIBE", "", "id:1")
	f.ask("exec/" + b + ",destinationType=Topic,destinationName=prices/sendTextMessage/x")
	const durable = b + ",destinationType=Topic,destinationName=prices,endpoint=Consumer,clientId=c,consumerId=Durable(c_s)"
	f.expect("read/"+durable+"/PendingQueueSize,Active", `{"PendingQueueSize": 1, "Active": false}`)
	f.expect("exec/"+durable+"/destroy", "null")
	f.expect("read/"+b+"/InactiveDurableTopicSubscribers", "[]")
}

func TestOnlyAdminActsAndNotFromAnotherSite(t *testing.T) {
	f := start(t)
	f.Post("orders", "x")
	for _, header := range []string{servertest.AsViewer, servertest.OtherSite, "Origin:http://other.example"} {
		f.Do(http.StatusForbidden, "GET /api/jolokia/exec/"+orders+"/purge", "", header)
		f.Do(http.StatusForbidden, "GET /api/jolokia?p=/EXEC/"+orders+"/purge", "", header)
		bulk := f.Do(http.StatusOK, "POST /api/jolokia/", `[{"type": "exec", "mbean": "`+orders+`", "operation": "purge"}]`, header).Body
		if !strings.Contains(bulk, `"status":403`) {
			t.Errorf("with %s it got %s", header, bulk)
		}
	}
	f.Do(http.StatusBadRequest, "HEAD /api/jolokia/exec/"+orders+"/purge", "")
	f.expect("read/"+orders+"/QueueSize", "1")
}

func TestAViewerMayCallWhatOnlyReads(t *testing.T) {
	f := start(t)
	id := f.Post("orders", "secret")
	f.expect("exec/"+b+",service=Health/healthStatus", `"Good"`, servertest.AsViewer)
	for _, call := range []string{orders + "/browse()", orders + "/getMessage/" + id, b + "/browseQueue/orders"} {
		if body := f.Get("/api/jolokia/exec/"+call, servertest.AsViewer); !strings.Contains(body, `"Text":"secret"`) {
			t.Errorf("%s got %s", call, body)
		}
	}
}

func TestAStandbyIsASlave(t *testing.T) {
	a := admin.New(admin.Options{Broker: func() *core.Core { return nil }, Name: "localhost"})
	defer a.Close()
	for path, want := range map[string]string{b + "/Slave": `"value":true`, orders + "/QueueSize": `"status":404`} {
		w := httptest.NewRecorder()
		if jolokia.Serve(w, httptest.NewRequest("GET", "/api/jolokia/read/"+path, nil), a.As(admin.Caller{Role: admin.Monitor})); !strings.Contains(w.Body.String(), want) {
			t.Errorf("%s got %s", path, w.Body)
		}
	}
}

func BenchmarkReadAmong10000Queues(bench *testing.B) {
	s := servertest.Start(bench, servertest.WithManyQueues(10_000))
	for name, which := range map[string]string{"one": "orders.region-7", "all": "*"} {
		bench.Run(name, func(bench *testing.B) {
			bench.ReportAllocs()
			for bench.Loop() {
				s.Get("/api/jolokia/read/" + queue + which + "/QueueSize,EnqueueCount,DequeueCount,ConsumerCount")
			}
		})
	}
}

// FuzzRequest checks that any path or body gets JSON, and that none is the broker's fault.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		"read/" + orders + "/QueueSize,Name/*", "exec/" + orders + `/sendTextMessage/{"a":1}/x`, "list/*/*/attr", "search/*:*,type=B?*", "!",
		"write/" + orders + "/MaxPageSize/5", `{"type": "write", "mbean": "` + orders + `", "attribute": "DLQ", "value": true}`,
		`[{"type": "exec", "mbean": "` + orders + `", "operation": "browse(java.lang.String)", "arguments": ["a = 1"], "path": "0/Text"}]`,
		`{"type": "read", "mbean": "*:*", "attribute": ["Name"], "config": {"maxDepth": 1}}`,
	} {
		f.Add(seed)
	}
	s := servertest.Start(f, servertest.WithQueues("orders"))
	f.Fuzz(func(t *testing.T, text string) {
		for request, body := range map[string]string{"GET /api/jolokia?p=" + url.QueryEscape(fmt.Sprintf("%.2000s", text)): "", "POST /api/jolokia": text} {
			answer, err := s.Try(t.Context(), request, body)
			if err != nil || !json.Valid([]byte(answer.Body)) || strings.Contains(answer.Body, `"status":500`) {
				t.Fatalf("%s got %v, %v", request, answer, err)
			}
		}
	})
}

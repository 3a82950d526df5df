package jolokia_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const (
	prices    = b + ",destinationType=Topic,destinationName=prices"
	connector = b + ",connector=clientConnectors,connectorName=test"
	scheduler = b + ",service=JobScheduler,name=JMS"
)

func (f fixture) exec(mbean, operation string, arguments ...any) any {
	f.Helper()
	request, err := json.Marshal(map[string]any{"type": "exec", "mbean": mbean, "operation": operation, "arguments": arguments})
	f.Must(err)
	r := f.ask(string(request))
	if r.Status != http.StatusOK {
		f.Fatalf("%s got %s", request, r.Error)
	}
	return r.Value
}

// named returns the bean that an attribute names.
func (f fixture) named(path string) string {
	f.Helper()
	name, found := f.ask("read/" + path + "/objectName").Value.(string)
	if !found {
		f.Fatalf("%s names no bean", path)
	}
	return name
}

// await waits for a value that the broker sets in its own time.
func (f fixture) await(request string, want any) {
	f.Helper()
	testkit.Await(f, request, func() bool { return fmt.Sprint(f.ask(request).Value) == fmt.Sprint(want) })
}

func TestAListHasTheKeysFromWhichAConsoleDrawsItsTree(t *testing.T) {
	f := start(t)
	const natural = "type=Broker,brokerName=localhost,destinationType=Queue,destinationName=orders"
	const class = `"org.apache.activemq.broker.jmx.QueueView"`
	f.expect("list/org.apache.activemq/destinationName=orders,*/class", `{"`+natural+`": `+class+`}`)
	f.expect("list/*/destinationName=orders,*?maxDepth=2&canonicalNaming=true", `{"org.apache.activemq": {"`+strings.TrimPrefix(canonical, "org.apache.activemq:")+`": 1}}`)
	f.expect("list/org.apache.activemq/"+natural+"/class", class)
	f.expect("search/*:destinationName=orders,*?canonicalNaming=false", `["`+orders+`"]`)
	f.expectFailure("list/org.apache.activemq/type=Other", 404, "InstanceNotFoundException")
	var cached struct {
		Value struct {
			Cache   map[string]struct{ Attr map[string]any }
			Domains map[string]map[string]string
		}
	}
	f.Must(json.Unmarshal([]byte(f.Get("/api/jolokia/list?listCache=true")), &cached))
	if described := cached.Value.Cache[cached.Value.Domains["org.apache.activemq"][natural]]; described.Attr["QueueSize"] == nil {
		t.Errorf("the cached list is %+v", cached.Value.Domains)
	}
}

func TestBeansLeadFromADestinationToItsClients(t *testing.T) {
	f := start(t)
	f.exec(b, "createDurableSubscriber", "away", "some", "prices", "n > 1")
	c := f.STOMP("client-id:till")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders", "ack:client", "activemq.prefetchSize:7")
	c.Do("SUBSCRIBE", "", "id:2", "destination:/topic/>", "selector:n > 5")
	for n := range 4 {
		f.exec(prices, "sendTextMessage", map[string]any{"n": n}, "body")
	}
	f.expect("read/"+prices+"/QueueSize,ConsumerCount,EnqueueCount", `{"QueueSize": 0, "ConsumerCount": 2, "EnqueueCount": 4}`)
	f.expect("read/"+f.named(prices+"/Subscriptions/0")+"/PendingQueueSize,Active,Selector,Connection",
		`{"PendingQueueSize": 2, "Active": false, "Selector": "n > 1", "Connection": null}`)
	f.expect("read/"+b+"/TotalMessageCount,TotalTopicsCount,DurableTopicSubscribers", `{"TotalMessageCount": 0, "TotalTopicsCount": 1, "DurableTopicSubscribers": []}`)
	if kept := f.exec(prices, "browseAsTable").(map[string]any); len(kept) != 2 {
		t.Errorf("the topic keeps %v", kept)
	}
	if pattern := f.named(prices + "/Subscriptions/1"); pattern != f.named(b+"/TopicSubscribers/0") || f.exec(pattern, "isMatchingTopic", "a.b") != true {
		t.Errorf("the second subscriber is %s", pattern)
	}

	consumer := f.named(orders + "/Subscriptions/0")
	f.expect("read/"+consumer+"/PrefetchSize,DestinationQueue,Durable", `{"PrefetchSize": 7, "DestinationQueue": true, "Durable": false}`)
	connection := f.named(consumer + "/Connection")
	f.expect("search/"+connector+",connectionViewType=clientId,connectionName=till", `["`+connection+`"]`)
	f.expect("read/"+connection+"/Producers", "[]")
	c.Do("SEND", "body", "destination:/queue/receipts")
	f.expect("read/"+f.named(connection+"/Producers/0")+"/ClientId,DestinationName", `{"ClientId": "till", "DestinationName": "NOTSET"}`)
	f.expect("read/"+connector+"/ConnectionCount", "1")
	f.exec(connection, "stop")
	f.await("read/"+b+"/QueueSubscribers", "[]")
}

func TestAnOperatorsSubscriptionIsResumedByItsClientAfterARestart(t *testing.T) {
	var options server.Options
	f := fixture{servertest.Start(t, func(o *server.Options) { options = *o })}
	for range 2 {
		f.exec(b, "createDurableSubscriber", "till", "all", "prices", nil)
	}
	f.expectFailure("exec/"+b+"/createDurableSubscriber/till/all/other/[null]", 500, "MBeanException")
	f.expectFailure("exec/"+b+"/createDurableSubscriber/till/every/>/[null]", 400, "IllegalArgumentException")
	f.exec(prices, "sendTextMessageWithProperties", "body=a,b=c;JMSType=t", ";")
	f.Stop()
	f = fixture{servertest.Start(t, func(o *server.Options) { *o = options })}
	c := f.STOMP("client-id:till")
	c.Post("SUBSCRIBE", "", "id:1", "destination:/topic/prices", "activemq.subscriptionName:all")
	c.Expect("a,b=c", "type:t")
}

func TestResettingStatisticsLeavesSizes(t *testing.T) {
	f := start(t, "other")
	for _, name := range []string{"orders", "orders", "other"} {
		f.Post(name, strings.Repeat("x", 1000))
	}
	if bytes := f.ask("read/" + orders + "/StoreMessageSize").Value.(float64); bytes < 2000 || bytes > 3000 {
		t.Errorf("two messages take %v bytes", bytes)
	}
	f.exec(orders, "resetStatistics")
	f.expect("read/"+orders+"/QueueSize,EnqueueCount", `{"QueueSize": 2, "EnqueueCount": 0}`)
	f.exec(b, "removeQueue", "other")
	f.expect("read/"+b+"/TotalEnqueueCount", "1")
	f.exec(b, "resetStatistics")
	f.expect("read/"+b+"/TotalEnqueueCount,TotalMessageCount", `{"TotalEnqueueCount": 0, "TotalMessageCount": 2}`)
}

func TestAFreedGroupGoesToAnotherConsumerAndTheOthersStay(t *testing.T) {
	f := start(t)
	full, idle := f.STOMP(), f.STOMP()
	full.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders", "ack:client", "activemq.prefetchSize:2")
	send := func(bodies ...string) {
		for _, body := range bodies {
			f.exec(orders, "sendTextMessage", map[string]any{"JMSXGroupID": body[:1]}, body)
		}
	}
	send("a1", "b1")
	idle.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders")
	send("a2", "b2", "a3", "b3")
	if groups := f.ask("read/" + orders + "/MessageGroups").Value.(map[string]any); len(groups) != 2 || groups["a"] != groups["b"] {
		t.Fatalf("the groups are %v", groups)
	}
	f.exec(orders, "removeMessageGroup", "b")
	idle.Expect("b2")
	idle.Expect("b3")
	f.exec(orders, "removeAllMessageGroups")
	idle.Expect("a2")
	idle.Expect("a3")
}

func TestJobsAreListedAndRemovedByTime(t *testing.T) {
	f := start(t)
	for _, delay := range []time.Duration{time.Hour, 100 * time.Hour, 200 * time.Hour} {
		f.exec(orders, "sendTextMessage", map[string]any{"AMQ_SCHEDULED_DELAY": delay.Milliseconds()}, "x")
	}
	f.expect("read/"+scheduler+"/ScheduledMessageCount,DelayedMessageCount", `{"ScheduledMessageCount": 3, "DelayedMessageCount": 3}`)
	next := f.ask("read/" + scheduler + "/NextScheduleTime").Value
	jobs := f.exec(scheduler, "getAllJobs", next, next).(map[string]any)
	for id := range jobs {
		f.expect("read/"+scheduler+"/NextScheduleJobs/*/delay", `{"`+id+`": 3600000}`)
	}
	if len(jobs) != 1 {
		t.Errorf("at %s are due %v", next, jobs)
	}
	f.expectFailure("exec/"+scheduler+"/removeAllJobs/[null]/[null]", 400, "IllegalArgumentException")
	f.exec(scheduler, "removeAllJobsAtScheduledTime", next)
	f.expect("read/"+scheduler+"/ScheduledMessageCount", "2")
	f.exec(scheduler, "removeAllJobs")
	f.expect("read/"+scheduler+"/AllJobs,NextScheduleTime", `{"AllJobs": {}, "NextScheduleTime": null}`)
}

func TestAStoppedConnectorServesNobodyUntilItIsStarted(t *testing.T) {
	f := start(t)
	f.STOMP()
	f.exec(connector, "stop")
	f.await("read/"+connector+"/ConnectionCount,Started", "map[ConnectionCount:0 Started:false]")
	socket, err := net.Dial("tcp", strings.TrimPrefix(f.URLs()[0], "auto://"))
	f.Must(err)
	defer func() { _ = socket.Close() }()
	_, _ = socket.Write([]byte("CONNECT\n\n\x00"))
	if _, err := socket.Read(make([]byte, 1)); err == nil {
		t.Error("a client was answered")
	}
	f.exec(connector, "start")
	f.STOMP()
}

func TestTheLimitsOnClientsAreShownWithHowOftenOneWasPassed(t *testing.T) {
	f := fixture{servertest.Start(t, func(o *server.Options) {
		o.Broker.MaxUncommitted = 1
		o.Connectors[0].Conn.MaxConsumers = new(7)
	})}
	f.expect("read/"+connector+"/MaximumConsumersAllowedPerConnection", "7")
	f.expect("read/"+connector+"/MaximumProducersAllowedPerConnection", "2147483647")
	client := f.STOMP()
	client.Post("BEGIN", "", "transaction:t")
	client.Post("SEND", "x", "transaction:t", "destination:/queue/orders")
	client.Post("SEND", "y", "transaction:t", "destination:/queue/orders")
	f.await("read/"+b+"/MaxUncommittedCount,TotalMaxUncommittedExceededCount", "map[MaxUncommittedCount:1 TotalMaxUncommittedExceededCount:1]")
	f.expect("read/"+orders+"/MaxUncommittedExceededCount", "1")
}

func TestABridgeCountsWhatItForwards(t *testing.T) {
	peer := servertest.Start(t, func(o *server.Options) { o.Broker.Name = "peer" })
	address, err := network.ParseAddress(peer.URLs()[0])
	peer.Must(err)
	f := fixture{servertest.Start(t, func(o *server.Options) {
		c := network.DefaultConnector()
		c.Name, c.Peers = "out", [][]network.Address{{address}}
		o.Networks = []network.Connector{c}
	})}
	f.Post("orders", "x")
	peer.STOMP().Post("SUBSCRIBE", "", "id:1", "destination:/queue/orders")
	f.await("read/"+orders+"/ForwardCount", 1)
	const out = b + ",connector=networkConnectors,networkConnectorName=out"
	f.expect("read/"+out+"/Uri", `"static:(`+address.String()+`)"`)
	f.await("read/"+out+",networkBridge=*/RemoteBrokerName,DequeueCounter", fmt.Sprintf(
		"map[org.apache.activemq:brokerName=localhost,connector=networkConnectors,networkBridge=%s,networkConnectorName=out,type=Broker:%s]",
		strings.ReplaceAll(address.String(), ":", "_"), "map[DequeueCounter:1 RemoteBrokerName:peer]"))
	f.expect("read/"+f.named(orders+"/Subscriptions/0")+"/Network", "true")
}

func TestBlockedSendsAreCountedWhileTheyWait(t *testing.T) {
	f := fixture{servertest.Start(t, servertest.WithQueues("orders"), func(o *server.Options) {
		o.Store.Memory, o.Broker.Limits.MemoryBytes = true, 1<<20
	})}
	c := f.STOMP()
	for range 5 {
		c.Post("SEND", strings.Repeat("x", 400<<10), "destination:/queue/orders", "persistent:true")
	}
	f.expect("read/"+b+"/Persistent", "false")
	testkit.Await(f, "a send is blocked", func() bool { return f.ask("read/"+orders+"/BlockedSends").Value.(float64) > 0 })
}

func TestQueuesAreQueriedAsHawtioDoes(t *testing.T) {
	f := start(t, "empty", "fuller")
	for _, name := range []string{"orders", "fuller", "fuller"} {
		f.Post(name, "x")
	}
	var page struct {
		Count int
		Data  map[string]map[string]any
	}
	text := f.exec(b, "queryQueues", `{"filter": "nonEmpty", "sortColumn": "queueSize", "sortOrder": "desc"}`, 2, 1).(string)
	if f.Must(json.Unmarshal([]byte(text), &page)); page.Count != 2 || len(page.Data) != 1 || page.Data[orders]["queueSize"] != 1.0 || page.Data[orders]["dlq"] != false {
		t.Errorf("the second page is %s", text)
	}
	f.expectFailure("exec/"+b+"/queryQueues/{}/0/1", 400, "IllegalArgumentException")
	f.expectFailure("exec/"+b+"/reloadLog4jProperties", 400, "UnsupportedOperationException")
}

func TestAnAdministratorStopsTheBroker(t *testing.T) {
	f := start(t)
	f.Do(http.StatusForbidden, "GET /api/jolokia/exec/"+b+"/terminateJVM/0", "", servertest.AsViewer)
	f.exec(b, "terminateJVM", 0)
	f.Must(f.Run(t.Context(), nil))
}

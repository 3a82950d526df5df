package jolokia_test

import (
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func (f fixture) number(path string) float64 {
	f.Helper()
	r := f.ask("read/" + path)
	number, isNumber := r.Value.(float64)
	if !isNumber {
		f.Fatalf("%s is %v %s", path, r.Value, r.Error)
	}
	return number
}

func clientBean(id string) string {
	return connector + ",connectionViewType=clientId,connectionName=" + id
}

func TestEachProducerCountsItsOwnSends(t *testing.T) {
	f := start(t)
	c := f.Connect("till")
	queueName := destination.Name{Kind: destination.Queue, Path: "orders"}
	idle := info.Producer{ID: message.ClientID{Connection: c.ID(), Session: 1, Value: 2}, Destination: queueName, WindowBytes: 4096}
	f.Must(c.Request(&wire.ProducerInfo{Producer: idle}))
	for range 3 {
		f.Must(c.Send(message.Content{Header: message.Header{Destination: queueName, Persistent: true}, Body: message.Body{Kind: message.TextBody}}))
	}
	busy := f.named(b + "/DynamicDestinationProducers/0")
	f.await("read/"+busy+"/SentCount", 3)
	f.expect("read/"+f.named(b+"/QueueProducers/0")+"/SentCount,ProducerWindowSize", `{"SentCount": 0, "ProducerWindowSize": 4096}`)
	f.exec(busy, "resetFlowControlStats")
	f.expect("read/"+busy+"/SentCount,PercentageBlocked", `{"SentCount": 3, "PercentageBlocked": 0}`)
	f.exec(busy, "resetStatistics")
	f.expect("read/"+busy+"/SentCount", "0")
}

func TestAConnectionCountsItsOpenTransactions(t *testing.T) {
	f := start(t)
	c, till := f.STOMP("client-id:till"), clientBean("till")
	const none = `{"ActiveTransactionCount": 0, "OldestActiveTransactionDuration": null}`
	f.expect("read/"+till+"/ActiveTransactionCount,OldestActiveTransactionDuration", none)
	c.Do("BEGIN", "", "transaction:a")
	c.Do("BEGIN", "", "transaction:b")
	f.expect("read/"+till+"/ActiveTransactionCount", "2")
	testkit.Await(f, "the oldest ages", func() bool { return f.number(till+"/OldestActiveTransactionDuration") > 0 })
	c.Do("COMMIT", "", "transaction:a")
	c.Do("ABORT", "", "transaction:b")
	f.expect("read/"+till+"/ActiveTransactionCount,OldestActiveTransactionDuration", none)
}

func TestAConnectionTellsWhatItsClientHasSaidOfItself(t *testing.T) {
	f := start(t)
	c, abilities := f.Connect("till"), "read/"+clientBean("till")+"/FaultTolerantConnection,Manageable"
	f.expect(abilities, `{"FaultTolerantConnection": false, "Manageable": false}`)
	f.Must(c.Request(&wire.ConnectionInfo{Connection: info.Connection{ID: c.ID(), ClientID: "till"}, FaultTolerant: true, Manageable: true}))
	f.expect(abilities, `{"FaultTolerantConnection": true, "Manageable": true}`)
}

func TestAClientThatDoesNotReadIsSlow(t *testing.T) {
	f := start(t)
	socket, err := net.Dial("tcp", strings.TrimPrefix(f.URLs()[0], "auto://"))
	f.Must(err)
	defer func() { _ = socket.Close() }()
	_, err = socket.Write([]byte("CONNECT\nclient-id:deaf\n\n\x00SUBSCRIBE\ndestination:/queue/orders\nack:client\n\n\x00"))
	f.Must(err)
	f.await("read/"+orders+"/ConsumerCount", 1)
	f.await("read/"+clientBean("deaf")+"/Slow,DispatchQueueSize", "map[DispatchQueueSize:0 Slow:false]")
	f.Send("orders", slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 12)...)
	testkit.Await(f, "frames wait", func() bool {
		return f.ask("read/"+clientBean("deaf")+"/Slow").Value == true && f.number(clientBean("deaf")+"/DispatchQueueSize") > 0
	})
}

func TestNoNumberOrFlagIsNull(t *testing.T) {
	f := fixture{servertest.Start(t, servertest.WithQueues("orders"), withStrategy(true))}
	f.exec(b, "createDurableSubscriber", "away", "all", "prices", nil)
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/ActiveMQ.Advisory.Queue")
	c.Do("SEND", "x", "destination:/queue/orders")
	var listed struct {
		Value map[string]struct {
			Attr map[string]struct{ Type string }
		}
	}
	f.Must(json.Unmarshal([]byte(f.Get("/api/jolokia/list/org.apache.activemq")), &listed))
	for name, class := range listed.Value {
		values := f.ask(fmt.Sprintf(`{"type": "read", "mbean": "org.apache.activemq:%s"}`, name)).Value.(map[string]any)
		for attribute, described := range class.Attr {
			if values[attribute] == nil && !strings.Contains(described.Type, ".") {
				t.Errorf("the %s %s of %s is null", described.Type, attribute, name)
			}
		}
	}
	if len(listed.Value) < 12 {
		t.Errorf("only %d beans are listed", len(listed.Value))
	}
}

func TestAnAdvisoryTopicHasABean(t *testing.T) {
	f := start(t)
	const advisory = b + ",destinationType=Topic,destinationName=ActiveMQ.Advisory.Queue"
	f.expect("read/"+advisory+"/ConsumerCount", "0")
	c := f.STOMP()
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/ActiveMQ.Advisory.Queue")
	f.exec(b, "addQueue", "second")
	f.await("read/"+f.named(b+"/Topics/0")+"/Name,ConsumerCount,EnqueueCount", "map[ConsumerCount:1 EnqueueCount:2 Name:ActiveMQ.Advisory.Queue]")
	if found := f.ask("search/" + b + ",destinationType=Topic,destinationName=*").Value.([]any); len(found) != 1 {
		t.Errorf("the topics are %v", found)
	}
}

func withStrategy(byAcks bool) func(*server.Options) {
	return func(o *server.Options) {
		strategy := policy.DefaultAbortSlow()
		strategy.Name, strategy.ByAcks = "strict", byAcks
		o.Broker.DefaultPolicy.AbortSlow = &strategy
	}
}

func TestASlowConsumerIsListedAndAborted(t *testing.T) {
	for name, byAcks := range map[string]bool{"abortConsumer": false, "abortConnection": true} {
		f := fixture{servertest.Start(t, servertest.WithQueues("orders"), withStrategy(byAcks))}
		strategy := f.named(orders + "/SlowConsumerStrategy")
		f.STOMP().Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders", "ack:client", "activemq.prefetchSize:1")
		f.expect("read/"+strategy+"/SlowConsumers/values", "[]")
		f.expect("write/"+strategy+"/MaxSlowDuration/-1", "30000")
		if byAcks {
			f.expect("write/"+strategy+"/MaxTimeSinceLastAck/0", "30000")
		}
		f.expect("read/"+strategy+"/MaxSlowDuration,MaxSlowCount", `{"MaxSlowDuration": -1, "MaxSlowCount": -1}`)
		f.Send("orders", "a", "b")
		consumer := f.named(orders + "/Subscriptions/0")
		f.await("read/"+strategy+"/SlowConsumers/values/0/subscription/objectName", consumer)
		f.exec(strategy, name+"(javax.management.ObjectName)", map[string]any{"objectName": consumer})
		f.await("read/"+orders+"/ConsumerCount,QueueSize", "map[ConsumerCount:0 QueueSize:2]")
		f.exec(strategy, name+"(java.lang.String)", consumer)
	}
}

func TestMessagesAreBrowsedAsObjects(t *testing.T) {
	f := start(t)
	f.exec(orders, "sendTextMessage", map[string]any{"n": 1}, "first")
	id := f.exec(orders, "sendTextMessage", map[string]any{"n": 2}, "second")
	browsed := f.exec(orders, "browseMessages", "n = 2").([]any)
	if m := browsed[0].(map[string]any); len(browsed) != 1 || m["jMSMessageID"] != id || m["text"] != "second" || fmt.Sprint(m["properties"]) != "map[n:2]" {
		t.Errorf("it browsed %v", browsed)
	}
}

func TestAJobCountsItsRuns(t *testing.T) {
	f := start(t)
	id := f.exec(orders, "sendTextMessage", map[string]any{"AMQ_SCHEDULED_DELAY": 1, "AMQ_SCHEDULED_PERIOD": 3_600_000, "AMQ_SCHEDULED_REPEAT": 5}, "x")
	f.await("read/"+orders+"/QueueSize", 1)
	testkit.Await(f, "it has run once", func() bool { return f.exec(scheduler, "getExecutionCount", id) == 1.0 })
	f.expect("exec/"+scheduler+"/getExecutionCount/none", "0")
}

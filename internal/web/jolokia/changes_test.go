package jolokia_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func withURIs(o *server.Options) { o.URIs = config.URIs{} }

func TestRaisingAQueuesMemoryLimitFreesItsProducerUntilTheNextReload(t *testing.T) {
	t.Parallel()
	var options server.Options
	audit := filepath.Join(t.TempDir(), "audit")
	f := fixture{servertest.Start(t, servertest.WithQueues("orders", "other"), func(o *server.Options) {
		p := policy.Default()
		p.MemoryBytes, p.InMemory.Queue, p.StoreQuotaBytes = 10_000, true, 1<<30
		o.Broker.Policies = []policy.Entry{{Pattern: destination.Name{Kind: destination.Queue, Path: ">"}, Policy: p}}
		o.Audit.File = audit
		options = *o
	})}
	c := f.STOMP()
	for range 2 {
		c.Post("SEND", strings.Repeat("x", 20_000), "destination:/queue/orders", "persistent:true")
	}
	f.await("read/"+orders+"/BlockedSends", 1)
	producer := f.named(b + "/DynamicDestinationProducers/0")
	f.await("read/"+producer+"/ProducerBlocked,SentCount,PercentageBlocked", "map[PercentageBlocked:50 ProducerBlocked:true SentCount:2]")

	f.expect("write/"+orders+"/MemoryLimit/500000", "10000")
	f.await("read/"+orders+"/QueueSize", 2)
	f.expect("write/"+orders+"/DLQ/true", "false")
	f.expect(`{"type": "write", "mbean": "`+orders+`", "attribute": "ProducerFlowControl", "value": false}`, "true")
	const settings = "/MemoryLimit,DLQ,ProducerFlowControl"
	const configured = `{"MemoryLimit": 10000, "DLQ": false, "ProducerFlowControl": true}`
	f.expect("read/"+orders+settings, `{"MemoryLimit": 500000, "DLQ": true, "ProducerFlowControl": false}`)
	f.expect("read/"+queue+"other"+settings, configured)
	if why := f.Get("/api/v1/destinations/why?destination=orders"); !strings.Contains(why, "It shares the storeQuota") {
		t.Errorf("the queue has left its quota: %s", why)
	}
	if log := string(testkit.Must(os.ReadFile(audit))); !strings.Contains(log, "change policy") || !strings.Contains(log, "500000") {
		t.Errorf("the audit log has %s", log)
	}
	f.Must(f.Reload(options))
	f.expect("read/"+orders+settings, configured)
}

func TestTheBrokersLimitsAreWritten(t *testing.T) {
	t.Parallel()
	f := fixture{servertest.Start(t, servertest.WithQueues("orders"), func(o *server.Options) { o.MaxMemoryUsageBytes = 2 << 30 })}
	for _, change := range []string{"MemoryLimit/2000000000", "StoreLimit/3000000000", "TempLimit/4000000000", "MaxUncommittedCount/1"} {
		if r := f.ask("write/" + b + "/" + change); r.Status != http.StatusOK {
			t.Errorf("%s got %s", change, r.Error)
		}
	}
	for _, change := range []string{"MemoryLimit/3000000000", "MemoryLimit/0", "StoreLimit/-1", "TempLimit/much", "TempLimit", "TempLimit/1/part"} {
		f.expectFailure("write/"+b+"/"+change, 400, "IllegalArgumentException")
	}
	f.expect("read/"+b+"/MemoryLimit,StoreLimit,TempLimit", `{"MemoryLimit": 2000000000, "StoreLimit": 3000000000, "TempLimit": 4000000000}`)
	f.expect("write/"+orders+"/MemoryUsagePortion/0.25", "1")
	f.expect("read/"+orders+"/MemoryLimit", "500000000")
	f.expectFailure("write/"+orders+"/MemoryUsagePortion/NaN", 400, "IllegalArgumentException")
	f.expect("list/"+strings.Replace(b, ":", "/", 1)+"/attr/StoreLimit/rw", "true")
	c := f.STOMP()
	c.Do("BEGIN", "", "transaction:t")
	c.Do("SEND", "x", "transaction:t", "destination:/queue/orders")
	if c.Try("SEND", "y", "transaction:t", "destination:/queue/orders") == nil {
		t.Error("a transaction has passed the new maxUncommittedCount")
	}
}

func TestAChangeThatCanHaveNoEffectIsRefusedOrLogged(t *testing.T) {
	t.Parallel()
	audit := filepath.Join(t.TempDir(), "audit")
	f := fixture{servertest.Start(t, servertest.WithQueues("orders"), withStrategy(false), func(o *server.Options) {
		o.Audit.File, o.Broker.Limits.MemoryBytes = audit, 0
	})}
	f.expectFailure("write/"+orders+"/MemoryUsagePortion/0.5", 400, "IllegalArgumentException")
	f.expectFailure("exec/"+f.named(orders+"/SlowConsumerStrategy")+"/abortConsumer/"+orders, 400, "IllegalArgumentException")
	f.Do(http.StatusBadRequest, "POST /api/v1/slow-strategies/set", `{"name": "strict", "maxMillisSinceLastAck": 1}`)
	f.expect("write/"+orders+"/UseCache/false", "true")
	if log := string(testkit.Must(os.ReadFile(audit))); !strings.Contains(log, `destinationName=orders","outcome":"done","setting":"UseCache"`) {
		t.Errorf("the audit log has %s", log)
	}
}

func TestConnectorsAreAddedAndRemoved(t *testing.T) {
	t.Parallel()
	f := fixture{servertest.Start(t, withURIs)}
	dial := func(url any) (net.Conn, error) {
		_, address, _ := strings.Cut(url.(string), "://")
		return net.Dial("tcp", address)
	}
	added := f.exec(b, "addConnector", "stomp://127.0.0.1:0?maximumConnections=5")
	c := stomptest.New(t, testkit.Must(dial(added)))
	c.Connect("accept-version:1.2")
	c.Do("SEND", "x", "destination:/queue/orders")
	f.expect("read/"+orders+"/QueueSize", "1")
	f.expectFailure(`{"type": "exec", "mbean": "`+b+`", "operation": "addConnector", "arguments": ["`+added.(string)+`"]}`, 500, "MBeanException")
	kept := f.exec(b, "addConnector", "tcp://127.0.0.1:0")
	f.exec(b, "removeConnector", added)
	f.exec(b, "removeConnector", "test")
	f.expect("read/"+b+"/CurrentConnectionsCount,TransportConnectors",
		`{"CurrentConnectionsCount": 0, "TransportConnectors": {"`+kept.(string)+`": "`+kept.(string)+`"}}`)
	f.expectFailure("exec/"+b+"/removeConnector/test", 400, "IllegalArgumentException")
}

func TestAManagementCallCannotNameAnAddressThatRunsOrFindsSomething(t *testing.T) {
	t.Parallel()
	f := fixture{servertest.Start(t, withURIs)}
	for operation, uris := range map[string][]string{
		"addConnector":        {"vm://other?brokerConfig=xbean:other.xml", "http://127.0.0.1:0", "ssl://127.0.0.1:0", "tcp://127.0.0.1:0?unknown=1", ""},
		"addNetworkConnector": {"vm://other?brokerConfig=xbean:other.xml", "static:(vm://other?brokerConfig=xbean:other.xml)", ""},
	} {
		for _, uri := range uris {
			f.expectFailure(`{"type": "exec", "mbean": "`+b+`", "operation": "`+operation+`", "arguments": ["`+uri+`"]}`, 400, "IllegalArgumentException")
		}
	}
}

func TestANetworkConnectorIsAddedChangedStoppedAndRemoved(t *testing.T) {
	t.Parallel()
	peer := fixture{servertest.Start(t, func(o *server.Options) { o.Broker.Name = "peer" })}
	consumer := peer.STOMP()
	consumer.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders")
	audit := filepath.Join(t.TempDir(), "audit")
	f := fixture{servertest.Start(t, withURIs, servertest.WithQueues("orders"), func(o *server.Options) { o.Audit.File = audit })}
	name := f.exec(b, "addNetworkConnector", "static:("+peer.OpenWireURL()+")?initialReconnectDelay=1").(string)
	out := b + ",connector=networkConnectors,networkConnectorName=" + name
	bridge := out + ",networkBridge=" + strings.ReplaceAll(strings.ReplaceAll(peer.OpenWireURL(), ":", "_"), "/", "!/")
	cross := func(body string) {
		t.Helper()
		f.Post("orders", body)
		consumer.Expect(body)
		f.await("read/"+orders+"/QueueSize", 0)
	}
	cross("first")
	f.await("read/"+bridge+"/DequeueCounter", 1)
	f.expect("exec/"+bridge+"/resetStats", "null")
	f.expect("read/"+bridge+"/DequeueCounter,RemoteExceptionCount", `{"DequeueCounter": 0, "RemoteExceptionCount": 0}`)

	f.expect("write/"+out+"/PrefetchSize/7", "1000")
	f.expect("write/"+out+"/Password/hush", `"****"`)
	f.expectFailure("write/"+out+"/PrefetchSize/0", 400, "IllegalArgumentException")
	cross("second")
	f.expect("read/"+f.named(orders+"/Subscriptions/0")+"/PrefetchSize", "7")
	if log := string(testkit.Must(os.ReadFile(audit))); strings.Contains(log, "hush") || !strings.Contains(log, "add network connector") {
		t.Errorf("the audit log has %s", log)
	}

	f.expect("exec/"+bridge+"/stop", "null")
	f.await("read/"+orders+"/ConsumerCount", 0)
	f.exec(out, "stop")
	if f.number(out+"/StoppedTimestamp") == 0 {
		t.Error("it has no time of stopping")
	}
	f.exec(out, "start")
	cross("third")
	peer.exec(strings.Replace(connector, "localhost", "peer", 1), "stop")
	testkit.Await(f, "the break is counted", func() bool {
		return f.number(out+"/RemoteExceptionCount") > 0 && f.number(out+"/BridgeExceptionCount") > 0
	})
	f.exec(b, "removeNetworkConnector", name)
	f.expect("search/"+b+",connector=networkConnectors,*", "[]")
}

func TestAGracefulStopWaitsForItsQueues(t *testing.T) {
	f := start(t, "ignored")
	f.Post("orders", "x")
	f.Post("ignored", "x")
	const draining = `{"connectors": "te.*", "queues": "ord.*", "timeoutMillis": 1}`
	if answer := f.Do(http.StatusOK, "POST /api/v1/stop/gracefully", draining, "Content-Type:application/json").Body; !strings.Contains(answer, "false") {
		t.Errorf("with a message left it got %s", answer)
	}
	f.expect("read/"+connector+"/Started", "false")
	f.expectFailure("exec/"+b+"/stopGracefully/(/a/1/1", 400, "IllegalArgumentException")
	f.expectFailure("exec/"+b+"/stopGracefully/test/[null]/1/1", 400, "IllegalArgumentException")
	f.Do(http.StatusBadRequest, "POST /api/v1/stop/gracefully", `{"connectors": "test", "timeoutMillis": 1}`)
	f.exec(orders, "purge")
	f.exec(b, "gc")
	f.exec(b, "stopGracefully", "test", "ord.*", 600, 1)
	f.Must(f.Run(t.Context(), nil))
}

// urls notes where a server's HTTP port opens.
type urls struct {
	slog.Handler
	opened chan string
}

func (urls) Enabled(context.Context, slog.Level) bool { return true }

func (u urls) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "url" && r.Message == "the HTTP port is open" {
			u.opened <- a.Value.String()
		}
		return true
	})
	return nil
}

func TestARestartTakesUpTheConfigurationUnlessThatIsRefused(t *testing.T) {
	t.Parallel()
	var options server.Options
	first := servertest.Start(t, func(o *server.Options) { options = *o })
	first.Post("orders", "kept")
	first.Stop()
	var loads atomic.Int32
	load := func() (server.Options, error) {
		switch loads.Add(1) {
		case 2:
			return options, errors.New("a typing error")
		case 3:
			options.Broker.Name = "renamed"
		}
		return options, nil
	}
	log, ended := urls{slog.DiscardHandler, make(chan string, 2)}, make(chan error, 1)
	go func() { ended <- server.Run(t.Context(), load, nil, slog.New(log)) }()
	await := func(url, request, want string) {
		t.Helper()
		testkit.Await(t, request+" gets "+want, func() bool {
			r := testkit.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/api/jolokia/"+request, nil))
			r.SetBasicAuth("admin", servertest.Password)
			response, err := first.Client.Do(r)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = response.Body.Close() }()
			return strings.Contains(string(testkit.Must(io.ReadAll(response.Body))), want)
		})
	}
	url, renamed := <-log.opened, strings.NewReplacer("localhost", "renamed")
	await(url, "exec/"+b+"/restart", "a typing error")
	await(url, "exec/"+b+"/restart", `"status":200`)
	url = <-log.opened
	await(url, "read/"+renamed.Replace(orders)+"/QueueSize", `"value":1`)
	await(url, "exec/"+renamed.Replace(b)+"/stop", `"status":200`)
	testkit.NoError(t, <-ended)
}

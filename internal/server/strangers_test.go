package server

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestProbesOfEveryPortLeaveNoWarningAndNoGoroutine(t *testing.T) {
	var log *record
	t.Run("probes", func(t *testing.T) {
		site := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
		must(t, site.Close())
		var ports map[string]port
		ports, log = serveSchemes(t, allSchemes, func(o *Options) { o.HTTP = HTTP{Address: site.Addr().String(), AdminPassword: "secret"} })
		ports["console"] = port{ctx: t.Context(), address: site.Addr().String()}
		goroutines := runtime.NumGoroutine()
		for _, p := range ports {
			for range 5 {
				must(t, p.dialTCP(t).Close())
			}
			// Connections are accepted in order, and this one is awaited.
			last := p.dialTCP(t).(*net.TCPConn)
			must(t, last.CloseWrite())
			for err := error(nil); err == nil; {
				_, err = last.Read(make([]byte, 1024))
			}
		}
		testkit.Await(t, "the probes' goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
	})
	if text := log.text.String(); strings.Contains(text, "level=WARN") || strings.Contains(text, "level=ERROR") {
		t.Errorf("probes were logged:\n%s", text)
	}
}

func TestALengthBeforeTheLoginIsCheckedBeforeAnythingIsAllocated(t *testing.T) {
	ports, _ := serveSchemes(t, "tcp stomp amqp mqtt", func(*Options) {})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for scheme, openings := range map[string][]string{
		"tcp":   {"\x05\x00\x00\x00\x01ActiveMQ", "\xff\xff\xff\xff\x01ActiveMQ"},
		"stomp": {"SEND\ncontent-length:80000000\n\n", "SEND\ncontent-length:-1\n\n"},
		"amqp":  {"AMQP\x03\x01\x00\x00\x05\x00\x00\x00\x02\x01\x00\x00", "AMQP\x03\x01\x00\x00\xff\xff\xff\xff\x02\x01\x00\x00"},
		"mqtt":  {"\x10\xff\xff\xff\x27\x00\x04MQTT", "\x10\xff\xff\xff\xff\x00\x04MQTT"},
	} {
		for _, opening := range openings {
			exchange(t, ports[scheme], opening) // It returns when the broker has hung up.
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 40<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestNoAddressThatAClientGivesIsFetched(t *testing.T) {
	var fetches atomic.Int64
	bait := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetches.Add(1) }))
	defer bait.Close()
	ports, _ := serveSchemes(t, "stomp", func(*Options) {})
	c := stomptest.New(t, ports["stomp"].dialTCP(t))
	c.Connect("accept-version:1.2")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/q", "selector:XPATH '/map' OR wanted IS NULL")
	for _, body := range []string{
		fmt.Sprintf(`<!DOCTYPE map SYSTEM "%s" [<!ENTITY e SYSTEM "%[1]s">]><map>&e;</map>`, bait.URL),
		`<org.springframework.context.support.ClassPathXmlApplicationContext>` + bait.URL + `</org.springframework.context.support.ClassPathXmlApplicationContext>`,
	} {
		for _, transformation := range []string{"", "jms-map-xml", "jms-object-xml"} {
			c.Do("SEND", body, "destination:/queue/q", "transformation:"+transformation)
			c.Expect(body)
		}
	}
	if fetches.Load() > 0 {
		t.Error("the broker fetched an address")
	}
}

func TestASTOMPMessageIsBytesOrTextToAJMSConsumer(t *testing.T) {
	ports, _ := serveSchemes(t, "auto", func(*Options) {})
	reader, err := logInOpenWire(visit{T: t, port: ports["auto"]})
	must(t, err)
	must(t, reader.subscribe("t"))
	c := stomptest.New(t, ports["auto"].dialTCP(t))
	c.Connect("accept-version:1.2")
	for headers, binary := range map[string]bool{
		"": false, "content-length:1": true, "amq-msg-type:bytes": true, "content-length:1 amq-msg-type:text": false,
	} {
		c.Do("SEND", "x", append(strings.Fields(headers), "destination:/topic/t")...)
		if got, err := reader.receive(); err != nil || got.Binary != binary {
			t.Errorf("with %q it got %+v, %v", headers, got, err)
		}
	}
}

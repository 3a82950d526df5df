package main

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
)

var (
	fullSize  = flag.Bool("memory.full", false, "load the broker's memory with a limit of 64 MiB and messages of 50 MiB")
	shapeSeed = flag.Uint64("memory.seed", 1, "seed of the loads on the broker's memory")
)

// load is a broker under one shape of traffic.
type load struct {
	*site
	random *rand.Rand
	// addresses has the host and port of each connector, by its scheme.
	addresses map[string]string
	limitMiB  int
	// large is the size of a large message, and scale multiplies the number of small things.
	large, scale int
	// largest is the size of the largest message that the shape has sent.
	largest int
}

const mebibyte = 1 << 20

// largeCount is how many large messages are sent at once.
const largeCount = 24

var shapes = []struct {
	name string
	run  func(*load)
}{
	{"large messages at once", (*load).largeMessagesAtOnce},
	{"large messages through the HTTP tunnel", (*load).largeMessagesThroughTheTunnel},
	{"large messages at a limit", (*load).largeMessagesAtALimit},
	{"senders that give up", (*load).sendersThatGiveUp},
	{"slow subscribers", (*load).slowSubscribers},
	{"slow consumers of large messages", (*load).slowConsumersOfLargeMessages},
	{"inflated copies", (*load).inflatedCopies},
	{"long group ids", (*load).longGroupIDs},
	{"unused topics", (*load).unusedTopics},
	{"objects", (*load).objects},
}

func TestResidentMemoryStaysWithinItsBoundWhateverClientsDo(t *testing.T) {
	for i, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			l := newLoad(t)
			l.random = rand.New(rand.NewPCG(*shapeSeed, uint64(i)))
			shape.run(l)
			// Whatever the others hold, a newcomer's messages get through.
			newcomer := l.stomp()
			l.must(newcomer.request("SEND", []byte("x"), "destination:/queue/spare"))
			l.must(receiveSTOMP(l.dialSTOMP, "spare", 1))

			peak, allowed := l.peakResidentMiB(), 2*l.limitMiB+64+3*l.largest/mebibyte
			t.Logf("%d MiB were resident, and %d are allowed", peak, allowed)
			if peak > allowed {
				t.Errorf("the bound was passed with -memory.seed=%d", *shapeSeed)
			}
		})
	}
}

func newLoad(t *testing.T) *load {
	l := &load{limitMiB: 16, large: 4 * mebibyte, scale: 1, addresses: map[string]string{}}
	limit := patience
	if *fullSize {
		l.limitMiB, l.large, l.scale, limit = 64, 50*mebibyte, 5, 10*time.Minute
	}
	l.site = newSiteWithin(t, limit, "", "")
	var forwards strings.Builder
	for n := range largeCount {
		fmt.Fprintf(&forwards, `<compositeTopic name="to.large%d"><forwardTo><queue physicalName="large%[1]d"/></forwardTo></compositeTopic>`, n)
	}
	l.must(os.WriteFile(l.path("activemq.xml"), fmt.Appendf(nil, `<broker advisorySupport="false">
		<destinations><queue physicalName="spare"/></destinations>
		<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>%s</virtualDestinations>
		</virtualDestinationInterceptor></destinationInterceptors>
		<systemUsage><systemUsage><memoryUsage><memoryUsage limit="%d mb"/></memoryUsage></systemUsage></systemUsage>
		<destinationPolicy><policyMap><policyEntries><policyEntry queue="full" memoryLimit="1 mb">
		<pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry></policyEntries></policyMap></destinationPolicy>
		<persistenceAdapter><kahaDB directory="${activemq.data}/kahadb" journalDiskSyncStrategy="never"/></persistenceAdapter>
		<transportConnectors><transportConnector uri="ws://127.0.0.1:0"/><transportConnector uri="http://127.0.0.1:0"/>
		<transportConnector uri="auto://127.0.0.1:0"/></transportConnectors>
		</broker>`, &forwards, l.limitMiB), 0o600))
	l.start()
	l.await("all connectors listen", func() bool {
		for line := range strings.Lines(l.log()) {
			var record struct{ Msg, URL string }
			if json.Unmarshal([]byte(line), &record) == nil && record.Msg == "listening" {
				scheme, address, _ := strings.Cut(record.URL, "://")
				l.addresses[scheme] = address
			}
		}
		return len(l.addresses) == 3
	})
	l.url = "tcp://" + l.addresses["auto"]
	return l
}

// body returns a text of that size.
func (l *load) body(size int) []byte {
	l.largest = max(l.largest, size)
	return bytes.Repeat([]byte{'x'}, size)
}

// inParallel runs work for each number below count, and waits for all.
func (l *load) inParallel(count int, work func(n int) error) {
	var running sync.WaitGroup
	errs := make([]error, count)
	for n := range count {
		running.Go(func() { errs[n] = work(n) })
	}
	running.Wait()
	for _, err := range errs {
		l.must(err)
	}
}

// largeMessagesAtOnce has clients on all protocols each send one, and then others each receive one.
func (l *load) largeMessagesAtOnce() {
	body := l.body(l.large)
	queue := func(n int) string { return fmt.Sprint("large", n) }
	size := func(n int) int { return l.large - n*1000 }
	order := l.random.Perm(largeCount)
	l.inParallel(largeCount, func(n int) error { return senders[n%len(senders)](l, n, queue(n), body[:size(n)]) })
	l.inParallel(largeCount, func(n int) error { return receivers[order[n]%len(receivers)](l, queue(n), size(n)) })
}

// largeMessagesThroughTheTunnel counts each twice, as the manual does: its XML is parsed whole.
func (l *load) largeMessagesThroughTheTunnel() {
	const count = 12
	body := l.body(l.large)
	l.largest = 2 * len(body)
	l.inParallel(count, func(n int) error { return sendThroughTunnel(l, n, fmt.Sprint("large", n), body) })
	for n := range count {
		l.must(receiveOpenWire(l, fmt.Sprint("large", n), len(body)))
	}
}

func (l *load) fillQueue() {
	l.must(l.stomp().request("SEND", l.body(2*mebibyte), "destination:/queue/full", "persistent:true"))
}

// largeMessagesAtALimit drains with a consumer that sends a large message of its own before each acknowledgement.
func (l *load) largeMessagesAtALimit() {
	const count = 20
	l.fillQueue()
	body := l.body(l.large)
	var waiting []*stompClient
	for range count {
		waiting = append(waiting, l.stomp())
	}
	l.inParallel(count, func(n int) error {
		return waiting[n].post("SEND", body, "destination:/queue/full", "persistent:true", "receipt:r")
	})
	relay := l.stomp()
	relay.subscribe("/queue/full", "client")
	for range count + 1 {
		id, _, err := relay.receive()
		l.must(err)
		l.must(relay.post("SEND", body[:mebibyte], "destination:/topic/relayed"))
		l.must(relay.post("ACK", nil, "id:"+id))
	}
	l.inParallel(count, func(n int) error { return waiting[n].awaitReceipt() })
}

func (l *load) sendersThatGiveUp() {
	l.fillQueue()
	body := l.body(mebibyte)
	for range 160 * l.scale {
		c := l.stomp()
		size := []int{mebibyte, mebibyte, 60 << 10}[l.random.IntN(3)]
		l.must(c.post("SEND", body[:size], "destination:/queue/full", "persistent:true", "receipt:r"))
		// The answer to this shows that the send has been read.
		l.must(c.request("BEGIN", nil, "transaction:t"))
		l.must(c.Close())
	}
}

// slowSubscribers never read. As browsers, they each get their own copies of a few backlogs.
func (l *load) slowSubscribers() {
	producer, body := l.stomp(), l.body(32<<10)
	for n := range 100 * l.scale {
		queue := fmt.Sprint("/queue/slow", n%4)
		if n < 4 {
			for range 200 {
				l.must(producer.post("SEND", body[:len(body)-l.random.IntN(8<<10)], "destination:"+queue, "persistent:true"))
			}
			l.must(producer.request("SEND", nil, "destination:"+queue, "persistent:true"))
		}
		l.stomp().subscribe(queue, "auto", "browser:true")
	}
	l.awaitRest()
}

func (l *load) slowConsumersOfLargeMessages() {
	producer, body := l.stomp(), l.body(max(l.large, 6*mebibyte))
	for n := range 20 {
		queue := fmt.Sprint("/queue/large", n)
		l.stomp().subscribe(queue, "auto")
		l.must(producer.request("SEND", body, "destination:"+queue, fmt.Sprint("persistent:", l.random.IntN(2) == 0)))
	}
	l.awaitRest()
}

func (l *load) inflatedCopies() {
	var compressed bytes.Buffer
	compressed.Write(make([]byte, 4))
	deflater := zlib.NewWriter(&compressed)
	_, err := deflater.Write(l.body(max(l.large, 6*mebibyte)))
	l.must(err)
	l.must(deflater.Close())
	for n := range 24 {
		l.stomp().subscribe("/topic/inflated", "auto")
		mqtttest.Connect(l.T, l.addresses["auto"], fmt.Sprint("slow", n)).Subscribe("inflated", 0)
	}
	conn := l.connect("producer")
	send := wire.Envelope{Type: 24, Header: message.Header{Destination: named("topic://inflated")}, Content: compressed.Bytes(), Compressed: true}
	send.ID.Producer.Connection = conn.ID()
	l.must(conn.Request(&send))
	l.awaitRest()
}

func (l *load) longGroupIDs() {
	c, padding := l.stomp(), strings.Repeat("g", 9000)
	c.subscribe("/queue/groups", "auto")
	for n := range 120 * l.scale {
		const batch = 100
		for i := range batch {
			l.must(c.post("SEND", nil, "destination:/queue/groups", fmt.Sprint("JMSXGroupID:", padding, n, "-", i)))
		}
		for range batch {
			_, _, err := c.receive()
			l.must(err)
		}
	}
}

func (l *load) unusedTopics() {
	c := l.stomp()
	for n := range 60_000 * l.scale {
		l.must(c.post("SEND", nil, fmt.Sprint("destination:/topic/device.", n, ".state")))
	}
	l.must(c.request("SEND", nil, "destination:/queue/new"))
}

// objects has a few connections open all kinds of things, until each is refused.
func (l *load) objects() {
	selector := "selector:" + strings.Repeat("a=1 OR ", 200) + "a="
	kinds := []func(c *stompClient, n int) error{
		func(c *stompClient, n int) error {
			return c.request("SEND", nil, fmt.Sprint("destination:/queue/q.", n))
		},
		func(c *stompClient, n int) error { return c.request("BEGIN", nil, fmt.Sprint("transaction:", n)) },
		func(c *stompClient, n int) error {
			return c.request("SUBSCRIBE", nil, fmt.Sprint("id:", n), fmt.Sprint("destination:/temp-queue/", n))
		},
		func(c *stompClient, n int) error {
			return c.request("SUBSCRIBE", nil, fmt.Sprint("id:", n), fmt.Sprint("destination:/topic/t.", n), fmt.Sprint(selector, n))
		},
	}
	clients := []*stompClient{l.stomp(), l.stomp(), l.stomp()}
	for n := range 100_000 * l.scale {
		err := kinds[l.random.IntN(len(kinds))](clients[n%len(clients)], n)
		if err != nil && strings.Contains(err.Error(), "memoryUsage") {
			return
		}
		l.must(err)
	}
	l.Error("nothing was refused")
}

// awaitRest returns when the broker's memory has stopped growing. Returning early can only hide a fault.
func (l *load) awaitRest() {
	for last := 0; l.peakResidentMiB() != last; time.Sleep(200 * time.Millisecond) {
		last = l.peakResidentMiB()
	}
}

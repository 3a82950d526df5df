package stomp_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/stomptest"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// These tests compare a broker that cuts messages through with one that does not. They speak MQTT too.

// launchWithMQTT starts a broker. Unless it is to cut through, it observes each message.
func launchWithMQTT(t *testing.T, cutsThrough bool) *fixture {
	return launch(t, func(o *server.Options) {
		connector := server.DefaultConnector()
		connector.Scheme, connector.Listen.Address = "mqtt", "127.0.0.1:0"
		o.Connectors = append(o.Connectors, connector)
		o.Broker.Plugins.Logging.Producers = !cutsThrough
	})
}

func (f *fixture) connectMQTT(clientID string, options ...mqtttest.Option) *mqtttest.Client {
	_, address, _ := strings.Cut(f.server.URLs()[1], "://")
	return mqtttest.Connect(f, address, clientID, options...)
}

// last is the body of the message that ends each consumer's share.
const last = "last"

var trafficNames = []string{"/topic/a.x", "/topic/a.y", "/queue/shared", "/queue/sorted"}

// witness returns all that a consumer has been sent, without what differs from run to run.
type witness func() []string

func (f *fixture) stompWitness(version string, headers ...string) witness {
	c := f.connect("accept-version:" + version)
	c.Do("SUBSCRIBE", "", append(headers, "id:1")...)
	return func() (seen []string) {
		for {
			m := c.Next()
			if slices.Contains(headers, "ack:client") {
				c.Post("ACK", "", naming(m)...)
			}
			if string(m.Body) == last {
				return seen
			}
			for i, h := range m.Headers {
				switch h.Name {
				case "timestamp", "expires":
					m.Headers[i].Value = strconv.Itoa(len(h.Value))
				case "message-id":
					m.Headers[i].Value = h.Value[strings.LastIndex(h.Value, ":"):]
				}
			}
			seen = append(seen, fmt.Sprintf("%q", *m))
		}
	}
}

func (f *fixture) mqttWitness(wanted packets.SubOptions, identifier *int, terms packets.Properties) witness {
	c := f.connectMQTT("", func(c *packets.Connect) { *c.Properties = terms })
	c.SubscribeWith(wanted, identifier)
	return func() (seen []string) {
		for {
			p := mqtttest.Next[*packets.Publish](c)
			if c.Acknowledge(p); string(p.Payload) == last {
				return seen
			}
			if p.Properties.MessageExpiry != nil {
				*p.Properties.MessageExpiry = 1
			}
			seen = append(seen, fmt.Sprintf("%s %d %v %q %q", p.Topic, p.QoS, p.Retain, testkit.Must(p.Properties.Pack(packets.PUBLISH)), p.Payload))
		}
	}
}

func (f *fixture) witnesses() []witness {
	var usual packets.Properties
	return []witness{
		f.stompWitness("1.2", "destination:/topic/a.x"),
		f.stompWitness("1.0", "destination:/topic/a.*"),
		f.stompWitness("1.1", "destination:/topic/a.y", "selector:colour = 'red' OR JMSPriority > 5"),
		f.stompWitness("1.2", "destination:/topic/a.x", "ack:client"),
		f.stompWitness("1.2", "destination:/queue/shared"),
		f.stompWitness("1.2", "destination:/queue/shared", "transformation:jms-map-xml"),
		f.stompWitness("1.2", "destination:/queue/sorted", "selector:colour = 'red' OR JMSType IS NULL"),
		f.mqttWitness(packets.SubOptions{Topic: "a/x"}, nil, usual),
		f.mqttWitness(packets.SubOptions{Topic: "a/#", RetainAsPublished: true}, new(7), usual),
		f.mqttWitness(packets.SubOptions{Topic: "a/y", QoS: 1}, nil, usual),
		f.mqttWitness(packets.SubOptions{Topic: "$share/group/a/y"}, nil, usual),
		f.mqttWitness(packets.SubOptions{Topic: "a/+"}, nil, packets.Properties{TopicAliasMaximum: new(uint16(1))}),
		f.mqttWitness(packets.SubOptions{Topic: "a/+"}, nil, packets.Properties{MaximumPacketSize: new(uint32(100))}),
	}
}

func pick[T any](random *rand.Rand, all ...T) T { return all[random.IntN(len(all))] }

func randomBody(random *rand.Rand) string {
	return pick(random, "", "plain", "grüß 😀", "\xff\xfe", "a\x00b", `{"map":{}}`, strings.Repeat("long ", 60)) +
		pick(random, "", strconv.Itoa(random.Int()))
}

func postRandomFrame(random *rand.Rand, c *stomptest.Client) {
	body, headers := randomBody(random), []string{"destination:" + pick(random, trafficNames...)}
	if strings.Contains(body, "\x00") || random.IntN(3) == 0 {
		headers = append(headers, "content-length:"+strconv.Itoa(len(body)))
	}
	for range random.IntN(5) {
		headers = append(headers, pick(random, "colour:red", "colour:blue", "priority:9", "persistent:true", "type:kind", "type:",
			"correlation-id:a:b\n😀", "reply-to:/topic/r", "reply-to:/queue/a,/topic/b", "reply-to:nobody", "expires:99999999999999",
			"timestamp:0", "JMSXGroupSeq:3", "JMSXUserID:root", "amq-msg-type:text", "content-type:text/plain", "empty:", "ä:\xe4",
			"transformation:jms-map-json", "ActiveMQ.MQTT.QoS:1", "JMSXDeliveryCount:5", "original-destination:/queue/o"))
	}
	c.Post("SEND", body, headers...)
}

func randomPublish(random *rand.Rand) *packets.Publish {
	p := mqtttest.Message(pick(random, "a/x", "a/y"), randomBody(random), pick[byte](random, 0, 0, 0, 0, 1))
	p.Retain = random.IntN(10) == 0
	user := func(key, value string) func() {
		return func() { p.Properties.User = append(p.Properties.User, packets.User{Key: key, Value: value}) }
	}
	for range random.IntN(4) {
		pick(random, user("colour", "red"), user("", "nameless"), user("JMSType", "😀"), user("priority", "high"),
			func() { p.Payload, p.Properties.PayloadFormat = []byte("text ✓"), new(byte(1)) },
			func() { p.Properties.MessageExpiry = new(uint32(3600)) },
			func() { p.Properties.ContentType = "text/plain" },
			func() { p.Properties.ResponseTopic = pick(random, "r/1,2", "queue:..") },
			func() { p.Properties.CorrelationData = pick(random, []byte("id"), []byte{0, 0xff}) })()
	}
	return p
}

// sendTraffic sends in bursts. Each is confirmed before the next, so that the order does not depend on timing.
func (f *fixture) sendTraffic(random *rand.Rand) {
	const bursts, burstLength = 20, 8
	stomp, mqtt := f.connect(), f.connectMQTT("sender")
	for range bursts {
		for range burstLength {
			postRandomFrame(random, stomp)
		}
		stomp.Do("SEND", "", "destination:/topic/sync")
		for range burstLength {
			mqtt.Offer(randomPublish(random)) // Some have a response topic that is refused.
		}
		mqtt.Publish(mqtttest.Message("sync", "", 1))
	}
	for _, name := range append(slices.Clone(trafficNames), "/queue/shared") {
		stomp.Do("SEND", last, "destination:"+name, "colour:red")
	}
}

// figures returns the counters, once all that was dispatched has been acknowledged.
func (f *fixture) figures() (all []string) {
	term := f.server.Join()
	defer term.Leave()
	in := term.Broker.Inspect
	for _, name := range []string{"topic://a.x", "topic://a.y", "shared", "sorted"} {
		var figures inspect.Figures
		read := func() inspect.Figures { return in.Figures(destination.Parse(name, destination.Queue)) }
		testkit.Await(f, "the acknowledgements", func() bool { figures = read(); return figures.Dequeued == figures.Dispatched })
		figures = read()
		figures.TotalWait, figures.ShortestWait, figures.LongestWait, figures.Cached = 0, 0, 0, 0
		all = append(all, fmt.Sprintf("%s: %+v", name, figures))
	}
	for _, c := range in.Consumers(destination.Name{}) {
		all = append(all, fmt.Sprint(c.Destination, c.Enqueued, c.Dispatched, c.Dequeued, c.InFlight, c.Pending))
	}
	for _, p := range in.Producers(destination.Name{}) {
		all = append(all, fmt.Sprint("sent ", p.Sent))
	}
	slices.Sort(all)
	return all
}

// observeTraffic returns what each consumer gets, and then the counters.
func observeTraffic(t *testing.T, seed uint64, cutsThrough bool) (all [][]string) {
	f := launchWithMQTT(t, cutsThrough)
	witnesses := f.witnesses()
	f.sendTraffic(rand.New(rand.NewPCG(seed, 0)))
	for _, w := range witnesses {
		all = append(all, w())
	}
	return append(all, f.figures())
}

func TestNobodyCanTellWhetherAMessageWasCutThrough(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			short, long := observeTraffic(t, seed, true), observeTraffic(t, seed, false)
			for i := range long {
				if len(short[i]) != len(long[i]) || len(long[i]) == 0 {
					t.Fatalf("list %d has %d entries the short way, and %d the long way", i, len(short[i]), len(long[i]))
				}
				for j := range long[i] {
					if short[i][j] != long[i][j] {
						t.Fatalf("list %d, entry %d:\nshort %s\nlong  %s", i, j, short[i][j], long[i][j])
					}
				}
			}
		})
	}
}

// bytesPerMessage measures what the process allocates while a frame is sent many times. Each has one '~', in its body.
func bytesPerMessage(t *testing.T, from io.Writer, frame []byte, to io.Reader) uint64 {
	const bursts, burstLength = 50, 20
	burst, room := bytes.Repeat(frame, burstLength), make([]byte, 64<<10)
	samples := make([]uint64, bursts)
	for i := range samples {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		testkit.Must(from.Write(burst))
		for got := 0; got < burstLength; {
			n, err := to.Read(room)
			testkit.NoError(t, err)
			got += bytes.Count(room[:n], []byte("~"))
		}
		runtime.ReadMemStats(&after)
		samples[i] = (after.TotalAlloc - before.TotalAlloc) / burstLength
	}
	return slices.Min(samples) // The others have filled pools, or met other work.
}

// This is not parallel, as it measures the whole process.
func TestAMessageThatIsCutThroughIsNotEvenAllocated(t *testing.T) {
	const bodyBytes = 2000
	body := strings.Repeat("x", bodyBytes) + "~"
	for _, cutsThrough := range []bool{true, false} {
		f := launchWithMQTT(t, cutsThrough)
		stomp, mqtt := f.connect(), f.connectMQTT("")
		stomp.Do("SUBSCRIBE", "", orders, "id:1")
		mqtt.Subscribe("t", 0)
		send := wire.Frame{Command: "SEND", Headers: []wire.Header{{Name: "destination", Value: "/queue/orders"}}, Body: []byte(body)}
		var publish bytes.Buffer
		testkit.Must(mqtttest.Message("t", body, 0).WriteTo(&publish))
		for protocol, allocated := range map[string]uint64{
			"STOMP": bytesPerMessage(t, f.connect().Socket, send.Append(nil, wire.V12), stomp.Socket),
			"MQTT":  bytesPerMessage(t, f.connectMQTT(""), publish.Bytes(), mqtt.Conn),
		} {
			t.Logf("%s, cut through %v: %d bytes for each message", protocol, cutsThrough, allocated)
			if cutsThrough != (allocated < bodyBytes) {
				t.Errorf("%s: only the long way should allocate the body", protocol)
			}
		}
	}
}

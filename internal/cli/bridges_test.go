package cli

import (
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
	"github.com/godwit-mq/godwit/internal/web"
)

func queueNamed(name string) destination.Name { return destination.Parse(name, destination.Queue) }

func bridgeTo(t *testing.T, name, url string, change func(*network.Connector)) network.Connector {
	address, err := network.ParseAddress(url)
	if err != nil {
		t.Fatal(err)
	}
	c := network.DefaultConnector()
	c.Name, c.Peers = name, [][]network.Address{{address}}
	change(&c)
	return c
}

func networked(name string, connectors ...network.Connector) func(*server.Options) {
	return func(o *server.Options) { o.Broker.Name, o.Networks = name, connectors }
}

// awaitPage waits until a page of the HTTP port matches.
func awaitPage(t *testing.T, s *servertest.Server, path, pattern string) {
	t.Helper()
	testkit.Await(t, path+" has "+pattern, func() bool {
		answer, err := s.Try(t.Context(), "GET "+path, "")
		return err == nil && regexp.MustCompile(pattern).MatchString(answer.Body)
	})
}

func TestBridgesAndWhatTheyHoldBackAreShown(t *testing.T) {
	// Messages of "far" and "back" go from first to middle without demand, and middle has a bridge to last and a dead one.
	last := servertest.Start(t, networked("<last>"))
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	last.Must(err)
	defer func() { last.Must(mute.Close()) }()
	middle := managed(t, networked("middle",
		bridgeTo(t, "queues", last.OpenWireURL(), func(c *network.Connector) {
			c.Excluded = []network.Entry{{Name: queueNamed("private")}, {Name: destination.Parse(">", destination.Topic)}}
		}),
		bridgeTo(t, "topics", last.OpenWireURL(), func(c *network.Connector) { c.Excluded = []network.Entry{{Name: queueNamed(">")}} }),
		bridgeTo(t, "spare", "tcp://"+mute.Addr().String(), func(*network.Connector) {})))
	first := servertest.Start(t, networked("first", bridgeTo(t, "push", middle.OpenWireURL(), func(c *network.Connector) {
		c.Static = []network.Entry{{Name: queueNamed("far")}}
	})))
	subscribe := func(s *servertest.Server, queue string) {
		_, err := s.Connect("").Subscribe(info.Consumer{Destination: queueNamed(queue), Prefetch: 10})
		s.Must(err)
	}
	subscribe(last, "far")
	subscribe(last, "private")
	first.Send("far", "one", "two")
	middle.Send("far", "crosses")
	middle.Send("private", "stays")
	awaitPage(t, middle, web.APIPrefix+"/bridges", `"forwarded":1,.*"queue://far".*"received":2`)
	awaitPage(t, middle, web.APIPrefix+"/destinations/why?destination=far", `"network-ttl"`)

	expectOutput(t, "bridges", 0, `<last> queues tcp://\S+ out up \S+ 0 1 0 .* first push \S+ in up 0 \S+ 0 2 - - spare tcp://\S+ out connecting`)
	expectOutput(t, "bridges --filter PUSH --json", 0, `"dialled":false.*"total":1`)
	held := expectOutput(t, "why far", 0, `Blocked: Messages have crossed as many bridges as they may, and do not go on to "<last>": the messageTTL of "queues" is 1\.`)
	if strings.Contains(held, "excludes") || strings.Contains(held, "select") {
		t.Errorf("it blames the bridge for topics, or a selector:\n%s", held)
	}
	expectOutput(t, "why private", 0, `Blocked: It is not forwarded to "<last>": the networkConnector "queues" excludes it\..*no bridge to "tcp:.*come in from "first"`)
	awaitPage(t, middle, "/metrics", `godwit_bridge_received_messages_total{address="",connector="push",peer="first"} 2\n(?s:.*)`+
		`godwit_bridge_up{address="tcp://\S+",connector="spare",peer=""} 0\n`)
	awaitPage(t, middle, "/admin/network", `(?s)<svg.*/s out.*>&lt;last&gt;</text>.*/s in.*>connecting</text>.*Forwarded to &lt;last&gt;.*queue://far`)
}

func TestABridgeThatLeadsToThisBrokerItselfIsNoFault(t *testing.T) {
	sameID := func(o *server.Options) { o.Broker.ID = "one" }
	twin := servertest.Start(t, sameID)
	s := managed(t, sameID, networked("twin", bridgeTo(t, "mesh", twin.OpenWireURL(), func(*network.Connector) {})))
	s.Send("orders", "waits")
	awaitPage(t, s, web.APIPrefix+"/bridges", `"total":0`)
	expectOutput(t, "why orders", 0, `consumers\. Blocked: The queue has no consumer[^:]*$`)
}

func TestWhyTellsWhyATopicDoesNotCross(t *testing.T) {
	topic := func(name string) destination.Name { return destination.Parse(name, destination.Topic) }
	peer := servertest.Start(t, networked("peer"))
	s := managed(t, networked("own", bridgeTo(t, "some", peer.OpenWireURL(), func(c *network.Connector) {
		c.Included = []network.Entry{{Name: topic("prices")}}
	})))
	s.Send("topic://prices", "x")
	s.Send("topic://news", "x")
	awaitPage(t, s, web.APIPrefix+"/bridges", `"state":"up"`)
	expectOutput(t, "why topic://prices", 0, `Nothing is stuck\. Note: No consumer is known at "peer"`)
	expectOutput(t, "why topic://news", 0, `Nothing is stuck\. Note: It is not forwarded to "peer": .* includes only other destinations`)
}

func TestWhyNamesTheLackOfReplay(t *testing.T) {
	hub := managed(t, networked("hub"))
	spoke := servertest.Start(t, networked("spoke", bridgeTo(t, "both", hub.OpenWireURL(), func(c *network.Connector) {
		c.Duplex, c.Static = true, []network.Entry{{Name: queueNamed("orders")}}
	})))
	spoke.Send("orders", "stranded")
	awaitPage(t, hub, web.APIPrefix+"/destinations/why?destination=orders", `"no-replay","blocking":true`)
	expectOutput(t, "why orders", 0, `Blocked: Messages have come through "spoke".*replayWhenNoConsumers`)
}

func TestWhyTellsOfAPeerThatIsFullOrRefuses(t *testing.T) {
	full := policy.Default()
	full.MemoryBytes, full.InMemory.Queue = 1, true
	few := policy.Default()
	few.MaxDestinations = 1
	peer := servertest.Start(t, networked("peer"), servertest.WithQueues("few.one"), func(o *server.Options) {
		o.Broker.Policies = []policy.Entry{{Pattern: queueNamed("full"), Policy: full}, {Pattern: queueNamed("few.>"), Policy: few}}
	})
	s := managed(t, networked("own", bridgeTo(t, "push", peer.OpenWireURL(), func(c *network.Connector) {
		c.Prefetch, c.Static = 1, []network.Entry{{Name: queueNamed("full")}, {Name: queueNamed("few.two")}}
	})))
	s.Send("full", "one", "two", "three")
	s.Send("few.two", "one")
	awaitPage(t, s, web.APIPrefix+"/destinations/why?destination=full", `"peer-busy","blocking":false`)
	awaitPage(t, s, web.APIPrefix+"/destinations/why?destination=few.two", `"peer-refuses","blocking":true`)
	expectOutput(t, "why few.two", 0, `Blocked: Its messages are refused by "peer"\. The last error was .*maxDestinations`)
}

func TestWhyTellsOfTheReplayDelay(t *testing.T) {
	patient := policy.Default()
	patient.Dispatch.Replay.Allowed, patient.Dispatch.Replay.Delay = true, time.Hour
	hub := managed(t, networked("hub"), func(o *server.Options) {
		o.Broker.Policies = []policy.Entry{{Pattern: queueNamed(">"), Policy: patient}}
	})
	spoke := servertest.Start(t, networked("spoke", bridgeTo(t, "both", hub.OpenWireURL(), func(c *network.Connector) {
		c.Duplex, c.Static = true, []network.Entry{{Name: queueNamed("orders")}}
	})))
	spoke.Send("orders", "waits")
	awaitPage(t, hub, web.APIPrefix+"/destinations/why?destination=orders", `"replay-delay","blocking":false`)
}

func TestWhyAdmitsThatItHasNotFoundWhatABridgeDeclines(t *testing.T) {
	peer := servertest.Start(t, networked("peer"))
	s := managed(t, networked("own", bridgeTo(t, "picky", peer.OpenWireURL(), func(c *network.Connector) { c.Conduit = false })))
	_, err := peer.Connect("").Subscribe(info.Consumer{Destination: queueNamed("orders"), Selector: "colour = 'red'", Prefetch: 1})
	peer.Must(err)
	s.Send("orders", "colourless")
	awaitPage(t, s, web.APIPrefix+"/destinations/why?destination=orders", `"not-forwarded","blocking":true`)
}

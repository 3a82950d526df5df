package network_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/schedule"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const duplex = `duplex="true" `

func list(name string, entries ...string) string {
	text := ""
	for _, entry := range entries {
		kind, path, _ := strings.Cut(entry, "://")
		text += fmt.Sprintf(`<%s physicalName="%s"/>`, kind, path)
	}
	return fmt.Sprintf("<%sDestinations>%s</%[1]sDestinations>", name, text)
}

func TestMessagesCrossOnlyOnDemandAndOnlyTheConnectorsWay(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	start(b, a)
	b.user().send("back", 0, 1)
	a.user().subscribe("back")
	a.user().send("q", 0, 50)
	a.expectCause("q", nil, network.NoDemand)

	far := b.user().subscribe("q")
	if m := far.expect(0, 50); m.Path.Hops() != 1 {
		t.Errorf("the path is %q", m.Path)
	}
	far.close()
	a.awaitDemand("q", 0)
	a.user().send("q", 50, 60)
	a.user().subscribe("q").expect(50, 60)
	b.user().subscribe("back").expect(0, 1)
	a.await("it has counted", func(s network.Status) bool {
		return s.Forwarded == 50 && s.Peer.Name == "b" && s.Dialled && !s.Receives
	})
	b.await("it has counted", func(s network.Status) bool { return s.Received == 50 && s.Peer.Name == "a" && !s.Forwards })
}

func TestMessagesOfOtherProtocolsAndOfTheSchedulerCross(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	b.dials(a, duplex)
	start(a, b)
	far := b.user().subscribe("q")
	socket, err := net.Dial("tcp", a.address)
	must(t, err)
	defer func() { must(t, socket.Close()) }()
	_, err = socket.Write([]byte("CONNECT\n\n\x00SEND\ndestination:/queue/q\npersistent:true\n\n0\x00"))
	must(t, err)
	far.expect(0, 1)
	conn := testkit.Must(amqp.Dial(t.Context(), "amqp://"+a.address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	defer func() { must(t, conn.Close()) }()
	sender := testkit.Must(testkit.Must(conn.NewSession(t.Context(), nil)).NewSender(t.Context(), "q", nil))
	must(t, sender.Send(t.Context(), &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: "1"}, nil))
	far.expect(1, 2)
	a.user().send("q", 2, 3, func(c *message.Content) {
		c.Properties = message.Map{{Name: schedule.DelayProperty, Value: int64(10)}}
	})
	far.expect(2, 3)
}

func TestMessagesOfAnMQTTClientCrossAtEachQoSAndAreNotTakenForRepeats(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	start(b, a)
	far := b.user().subscribe("topic://t.x")
	a.awaitDemand("topic://t.x", 1)
	finish := func(token paho.Token) {
		token.Wait()
		must(t, token.Error())
	}
	for number := range 6 {
		sender := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + a.address).SetClientID("sensor").SetAutoReconnect(false))
		finish(sender.Connect())
		finish(sender.Publish("t/x", byte(number/2), false, fmt.Sprint(number)))
		far.expect(number, number+1)
		sender.Disconnect(1000)
	}
}

func TestLocalConsumersComeFirstUnlessPriorityIsKept(t *testing.T) {
	t.Parallel()
	for _, decrease := range []bool{true, false} {
		a, b := pair(t)
		a.dials(b, fmt.Sprintf(`decreaseNetworkConsumerPriority="%t"`, decrease))
		start(b, a)
		far, near := b.user().subscribe("q"), a.user().subscribe("q")
		a.awaitDemand("q", 1)
		if a.user().send("q", 0, 10); decrease {
			near.expect(0, 10)
			continue
		}
		for range 5 {
			near.next()
			far.next()
		}
	}
}

func TestWithoutAConduitSelectorsApplyBeforeTheBridge(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, `conduitSubscriptions="false"`)
	start(b, a)
	a.user().send("q", 0, 5)
	a.user().send("q", 5, 10, func(c *message.Content) { c.Properties = message.Map{{Name: "wanted", Value: true}} })
	b.user().subscribe("q", func(c *info.Consumer) { c.Selector = "wanted" }).expect(5, 10)
	a.user().subscribe("q").expect(0, 5)
}

func TestOverlappingSubscribersGetOneCopyOverOneCrossing(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	start(b, a)
	wide, narrow := b.user().subscribe("topic://>"), b.user().subscribe("topic://t.x,t.y")
	a.awaitDemand("topic://t.y", 1)
	sender := a.user()
	sender.send("topic://t.x", 0, 20, transient)
	narrow.expect(0, 20)
	wide.close()
	sender.send("topic://t.x", 20, 40, transient)
	narrow.expect(20, 40)
	a.awaitDemand("topic://>", 0)
	a.await("each has crossed once", func(s network.Status) bool { return s.Forwarded == 40 })
}

func TestListsDecideWhatCrossesInBothDirections(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, duplex, list("dynamicallyIncluded", "queue://in.>"), list("excluded", "queue://in.not"))
	start(b, a)
	for _, way := range [][2]*node{{a, b}, {b, a}} {
		from, to := way[0], way[1]
		for _, name := range []string{"in.not", "other", "in.yes"} {
			from.user().send(name, 0, 3)
		}
		other, wide := to.user().subscribe("other"), to.user().subscribe("in.*")
		wide.expect(0, 3)
		from.expectCause("in.not", nil, network.Excluded)
		from.expectCause("other", nil, network.NotIncluded)
		for _, name := range []string{"in.not", "other"} {
			left := from.user().subscribe(name)
			left.expect(0, 3)
			left.close()
		}
		other.close()
		wide.close()
		from.awaitDemand("in.*", 0)
	}
}

func TestAStaticBridgeNeedsNeitherDemandNorAdvisories(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, `staticBridge="true"`, list("staticallyIncluded", "queue://out.>"))
	b.change = func(o *server.Options) { o.Broker.Advisories = false }
	start(b, a)
	a.user().send("out.x", 0, 5)
	b.await("they have come", func(s network.Status) bool { return s.Received == 5 })
	a.stop()
	b.user().subscribe("out.x").expect(0, 5)
}

func TestTTLsLimitDemandAndMessages(t *testing.T) {
	t.Parallel()
	all := nodes(t, 4)
	a, b, c, d := all[0], all[1], all[2], all[3]
	for i := range 3 {
		all[i].dials(all[i+1], `consumerTTL="2" messageTTL="1"`)
	}
	start(d, c, b, a)
	far := d.user().subscribe("q")
	b.user().send("q", 0, 1)
	c.await("it has come", func(s network.Status) bool { return s.Received == 1 })
	c.user().send("q", 1, 2)
	far.expect(1, 2)
	browsed, _ := c.user().subscribe("q", func(c *info.Consumer) { c.Browser = true }).Receive(t.Context())
	c.expectCause("q", browsed.Message, network.OutOfHops)
	b.user().subscribe("marker")
	a.awaitDemand("marker", 1)
	a.awaitDemand("q", 0)
}

func TestAMessageGoesBackOnlyWithReplay(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, duplex)
	for _, n := range []*node{a, b} {
		n.policy(`<policyEntry queue="replayed"><networkBridgeFilterFactory>
			<conditionalNetworkBridgeFilterFactory replayWhenNoConsumers="true" replayDelay="20"/></networkBridgeFilterFactory></policyEntry>`)
	}
	start(b, a)
	idle := func(c *info.Consumer) { c.Prefetch = 0 }
	arrived := map[*node]int64{}
	pull := func(to *node, name string) receiver {
		r := to.user().subscribe(name, idle)
		arrived[to] += 10
		to.await("they have come", func(s network.Status) bool { return s.Received == arrived[to] })
		return r
	}
	a.user().send("stays", 0, 10)
	pull(b, "stays").close()
	a.user().subscribe("stays")
	b.awaitDemand("stays", 1)
	b.expectCause("stays", b.user().subscribe("stays").expect(0, 10), network.BeenThere)

	a.user().send("replayed", 0, 10)
	for _, way := range [][2]*node{{a, b}, {b, a}, {a, b}} {
		pull(way[1], "replayed").close()
		way[0].awaitDemand("replayed", 0)
	}
	holder := b.user().subscribe("replayed", idle)
	last := a.user().subscribe("replayed")
	b.awaitDemand("replayed", 1)
	holder.close()
	last.expectSet(0, 10)
}

func TestVirtualTopicsFeedQueuesAcrossABridge(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	b.elements = `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
		<virtualTopic name="VirtualTopic.>" local="true"/></virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`
	start(b, a)
	var receivers []receiver
	for _, name := range []string{"Consumer.X.VirtualTopic.T", "Consumer.Y.VirtualTopic.T", "topic://VirtualTopic.T"} {
		receivers = append(receivers, b.user().subscribe(name))
		a.awaitDemand(name, 1)
	}
	a.user().send("topic://VirtualTopic.T", 0, 20)
	for _, r := range receivers {
		r.expect(0, 20)
	}
}

func TestAVirtualDestinationIsWantedForWhatItFeeds(t *testing.T) {
	t.Parallel()
	for _, onCreation := range []bool{false, true} {
		a, b := pair(t)
		a.dials(b, `useVirtualDestSubs="true"`, list("dynamicallyIncluded", "topic://VirtualTopic.>", "queue://all"))
		b.elements = `<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations><virtualTopic name="VirtualTopic.>"/>
			<compositeQueue name="all"><forwardTo><queue physicalName="part"/></forwardTo></compositeQueue>
			</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>`
		b.change = func(o *server.Options) { o.Broker.VirtualDemand, o.Broker.VirtualDemandOfQueues = true, onCreation }
		start(b)
		early := b.user().subscribe("Consumer.X.VirtualTopic.T")
		start(a)
		late := b.user().subscribe("part")
		for source, r := range map[string]receiver{"topic://VirtualTopic.T": early, "all": late} {
			a.awaitDemand(source, 1)
			a.user().send(source, 0, 5)
			r.expect(0, 5)
			if r.close(); !onCreation {
				a.awaitDemand(source, 0)
			}
		}
		if a.user().send("all", 5, 6); onCreation {
			b.await("it has come", func(s network.Status) bool { return s.Received == 11 })
		}
	}
}

func TestDurableSubscriptionsCollectWhileAllIsDownAndEndWithTheirSubscriber(t *testing.T) {
	t.Parallel()
	for _, attributes := range []string{"", `dynamicOnly="true"`} {
		a, b := pair(t)
		a.dials(b, attributes)
		start(b, a)
		subscriber := func() user { return b.connect(client.Options{ClientID: "c"}) }
		subscriber().subscribe("topic://t", durable)
		a.awaitDemand("topic://t", 1)
		b.stop()
		a.user().send("topic://t", 0, 10)
		a.restart()
		a.user().send("topic://t", 10, 20)
		if start(b); attributes == "" {
			b.await("they come by themselves", func(s network.Status) bool { return s.Received == 20 })
		} else {
			b.user().subscribe("marker")
			a.awaitDemand("marker", 1)
			a.awaitDemand("topic://t", 0)
		}
		back := subscriber()
		r := back.subscribe("topic://t", durable)
		r.expect(0, 20)
		r.close()
		must(t, back.Request(&wire.RemoveSubscriptionInfo{Unsubscribed: info.Unsubscribed{ClientID: "c", Subscription: "s"}}))
		a.awaitDemand("topic://t", 0)
	}
}

func TestWithDynamicOnlyNothingCrossesUntilASubscriberConnects(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, `dynamicOnly="true" syncDurableSubs="true"`)
	start(b)
	subscriber := b.connect(client.Options{ClientID: "c"})
	subscriber.subscribe("topic://t", durable).close()
	expectNoDemand := func(marker string) {
		b.user().subscribe(marker)
		a.awaitDemand(marker, 1)
		a.awaitDemand("topic://t", 0)
	}
	start(a)
	expectNoDemand("first")
	a.user().send("topic://t", 0, 5)
	r := subscriber.subscribe("topic://t", durable)
	a.awaitDemand("topic://t", 1)
	a.user().send("topic://t", 5, 10)
	r.expect(5, 10)
	r.close()

	b.reconnect()
	expectNoDemand("second")
	a.user().send("topic://t", 10, 20)
	a.expectCause("topic://t", nil, network.NoDemand)
	subscriber.subscribe("topic://t", durable).expect(10, 20)
}

func TestSynchronisationFindsDurablesThatCameOrWentUnheard(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, `syncDurableSubs="true"`, list("dynamicallyIncluded", "topic://>"))
	start(b, a)
	subscriber := b.connect(client.Options{ClientID: "c"})
	subscriber.subscribe("topic://old", durable).close()
	a.awaitDemand("topic://old", 1)
	b.door.Switch("")
	subscriber.subscribe("topic://new", durable).close()
	b.reconnect()
	a.awaitDemand("topic://new", 1)
	a.awaitDemand("topic://old", 0)
}

func TestForceDurableCollectsForAPlainSubscriber(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "", list("dynamicallyIncluded", "topic://t?forceDurable=true"))
	start(b, a)
	far := b.user().subscribe("topic://t")
	a.awaitDemand("topic://t", 1)
	b.door.Switch("")
	a.user().send("topic://t", 0, 10)
	b.reconnect()
	far.expect(0, 10)
}

func (u user) temporary() string {
	name := destination.Name{Kind: destination.TempQueue, Path: u.ID() + ":1"}
	must(u.t, u.Request(&wire.DestinationInfo{Destination: info.Destination{Name: name}}))
	return name.String()
}

func TestRepliesReachATemporaryQueueRoundARing(t *testing.T) {
	t.Parallel()
	all := ring(t, 4, duplex+`networkTTL="3"`)
	start(all...)
	requester, far := all[0].user(), all[2]
	replies := requester.temporary()
	answers := requester.subscribe(replies)
	for _, n := range all[1:] {
		n.await("the queue is mirrored by a shortest way", func(s network.Status) bool {
			return len(s.Demand) == 1 && (n == far || s.Peer.Name == "a")
		})
	}
	far.user().send(replies, 0, 5)
	answers.expect(0, 5)
	requester.Abort()
	for _, n := range all {
		n.awaitDemand(replies, 0)
	}
}

const guarded = `<plugins>
	<simpleAuthenticationPlugin><users>
		<authenticationUser username="root" password="root" groups="roots,bridges"/>
		<authenticationUser username="bridge" password="p = q" groups="bridges"/>
	</users></simpleAuthenticationPlugin>
	<authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue=">" read="roots" write="roots" admin="roots"/>
		<authorizationEntry queue="open" read="bridges" write="bridges" admin="bridges"/>
		<authorizationEntry topic="ActiveMQ.Advisory.>" read="bridges" write="bridges" admin="bridges"/>
	</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins>`

func (n *node) root() user { return n.connect(client.Options{User: "root", Password: "root"}) }

func TestABridgeHasOnlyTheRightsOfItsLogin(t *testing.T) {
	t.Parallel()
	all := nodes(t, 3)
	a, b, stranger := all[0], all[1], all[2]
	b.elements = guarded
	a.dials(b, duplex+`userName="bridge" password="p = q"`)
	stranger.dials(b, duplex+`userName="bridge" password="wrong"`)
	start(b, a, stranger)
	stranger.awaitError("password is invalid")

	b.root().send("secret", 0, 3)
	a.user().subscribe("secret")
	b.awaitError("not authorized to read")
	b.root().subscribe("secret").expect(0, 3)

	closed, open := b.root().subscribe("closed"), b.root().subscribe("open")
	a.user().send("closed", 0, 3)
	a.awaitError("not authorized to write")
	a.expectCause("closed", nil, network.Refused)
	a.user().send("open", 0, 3)
	open.expect(0, 3)
	b.elements = strings.Replace(guarded, `queue="open"`, `queue="closed"`, 1)
	must(t, b.Reload(b.options()))
	closed.expect(0, 3)
}

func TestABridgeCannotTakeAClientsTemporaryQueue(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	b.dials(a, duplex)
	start(a)
	victim := a.user()
	replies := victim.temporary()
	a.door.Switch("")
	start(b)
	b.connect(client.Options{ConnectionID: victim.ID()}).temporary()
	a.reconnect()
	a.awaitError("belongs to a client of this broker")
	a.user().send(replies, 0, 3)
	victim.subscribe(replies).expect(0, 3)
}

func TestBridgesOverTLSCheckEachOthersCertificates(t *testing.T) {
	t.Parallel()
	all := nodes(t, 3)
	a, b, doubter := all[0], all[1], all[2]
	authority := securitytest.NewIdentity(t, "authority", nil)
	for _, n := range all {
		keys := &keystore.Keys{Identities: []tls.Certificate{*securitytest.NewIdentity(t, n.name, authority).TLS()}, Trusted: authority.Pool()}
		n.change = func(o *server.Options) {
			if o.Keys = keys; n == b {
				secure := o.Connectors[0]
				secure.Scheme, secure.Secure, secure.TLS.NeedCertificate = "ssl", true, true
				o.Connectors = append(o.Connectors, secure)
			}
		}
		if n == doubter {
			keys.Trusted = securitytest.NewIdentity(t, "other", nil).Pool()
		}
	}
	start(b)
	a.bridges = fmt.Sprintf(`<networkConnector uri="static:(%s)"/>`, b.URLs()[1])
	doubter.bridges = fmt.Sprintf(`<networkConnector uri="static:(%s?verifyHostName=false)"/>`, b.URLs()[1])
	start(a, doubter)
	a.user().send("q", 0, 5)
	b.user().subscribe("q").expect(0, 5)
	doubter.awaitError("unknown authority")
}

func TestABrokerDoesNotBridgeToItself(t *testing.T) {
	t.Parallel()
	a := nodes(t, 1)[0]
	a.dials(a, "")
	start(a)
	a.await("it gives up", func(s network.Status) bool { return s.State == network.Abandoned })
}

func TestAMessageTooLargeForThePeerIsDeadLettered(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.dials(b, "")
	b.change = func(o *server.Options) { o.Connectors[0].OpenWire.MaxFrameBytes = 32 << 10 }
	start(b, a)
	a.user().send("q", 0, 1, padded(40<<10))
	a.user().send("q", 1, 2)
	b.user().subscribe("q").expect(1, 2)
	a.user().subscribe("ActiveMQ.DLQ").expect(0, 1)
}

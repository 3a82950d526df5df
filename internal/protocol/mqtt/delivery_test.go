package mqtt_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/retain"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/store/memory"
)

func TestAMessageArrivesAtTheLowerOfTwoQualities(t *testing.T) {
	f := start(t)
	for _, options := range [][]mqtttest.Option{nil, {durable}} {
		for subscribed := range byte(3) {
			c := f.subscriber(fmt.Sprint("c", len(options), subscribed), "a/b", subscribed, options...)
			for published := range byte(3) {
				f.publish(text("a/b", "x", published))
				f.equal("QoS", c.Receive("x").QoS, min(subscribed, published))
			}
			c.Leave()
		}
	}
}

func TestFiltersMatchAsTheSpecificationSays(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.PublishDollarTopics = true })
	topics := []string{"a", "a/", "a/b", "a/b/c", "a//c", "/a", "/", "a.b", "a/*", "a/>", "a,b", "a?b", "a%2Cb", " a", "$x/b", "é/😀"}
	for filter, want := range map[string][]string{
		"a/b": {"a/b"}, "a/+": {"a/", "a/b", "a/*", "a/>"}, "a/#": {"a", "a/", "a/b", "a/b/c", "a//c", "a/*", "a/>"},
		"a/+/c": {"a/b/c", "a//c"}, "/+": {"/a", "/"}, "+/b": {"a/b"}, "$x/#": {"$x/b"}, "a/*": {"a/*"}, "a/>": {"a/>"},
		"a,b": {"a,b"}, "+": {"a", "a.b", "a,b", "a?b", "a%2Cb", " a"},
		"#": slices.DeleteFunc(slices.Clone(topics), func(name string) bool { return name[0] == '$' }),
	} {
		c, sender := f.subscriber("c", filter, 0), f.connect("sender")
		for _, name := range topics {
			sender.Publish(text(name, name, 1))
		}
		for _, name := range want {
			f.equal("the topic for "+filter, c.Expect(name).Topic, name)
		}
		sender.Leave()
		c.Ping()
		c.Leave()
	}
}

func TestOverlappingFiltersGiveOneCopyAtTheHighestQuality(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a/#", 1, durable)
	c.Subscribe("a/+", 2)
	c.Subscribe("a/b", 0)
	c.Leave()
	f.restart()
	f.publish(text("a/b", "once", 2))
	c = f.connect("c", durable)
	f.equal("QoS", c.Receive("once").QoS, byte(2))
	c.Subscribe("a/+", 0)
	f.publish(text("a/b", "again", 2))
	f.equal("QoS once the highest is lowered", c.Receive("again").QoS, byte(1))
	f.expectNothing(c, "a/b")
}

func TestEachSubscriptionIdentifierComesWithItsCopy(t *testing.T) {
	f := start(t)
	c := f.connect("c")
	c.SubscribeWith(packets.SubOptions{Topic: "a/#"}, new(7))
	c.SubscribeWith(packets.SubOptions{Topic: "a/+"}, new(268435455))
	f.publish(text("a/b", "x", 1))
	got := []int{*c.Expect("x").Properties.SubscriptionIdentifier, *c.Expect("x").Properties.SubscriptionIdentifier}
	slices.Sort(got)
	f.equal("identifiers", fmt.Sprint(got), "[7 268435455]")
}

func TestNoLocalLeavesOutAClientsOwnMessages(t *testing.T) {
	f := start(t)
	c := f.connect("c")
	c.SubscribeWith(packets.SubOptions{Topic: "a", QoS: 1, NoLocal: true}, nil)
	c.Publish(text("a", "own", 1))
	f.expectNothing(c, "a")
}

func TestTheReceiveMaximumHoldsAcrossSubscriptionsAndReconnections(t *testing.T) {
	f := start(t)
	window := func(n uint16) mqtttest.Option { return with(func(p *packets.Properties) { p.ReceiveMaximum = &n }) }
	c := f.subscriber("c", "a", 1, durable, window(2))
	c.Subscribe("b", 1)
	f.publish(text("a", "1", 1), text("b", "2", 1), text("a", "3", 1))
	c.Expect("1")
	c.Expect("2")
	c.Ping()
	c = f.connect("c", durable, window(1))
	for _, payload := range []string{"1", "2", "3"} {
		p := c.Expect(payload)
		c.Ping()
		c.Acknowledge(p)
	}
}

func TestALongStreamKeepsItsOrderPastASlowClient(t *testing.T) {
	const count = 3000
	f := start(t)
	for qos := range byte(3) {
		c, sender := f.subscriber(fmt.Sprint("c", qos), "a", qos, durable), f.connect("")
		payload := func(i int) string { return strconv.Itoa(i) + strings.Repeat(".", 2000) }
		for i := range count {
			p := text("a", payload(i), qos)
			p.PacketID = uint16(i + 1)
			sender.Send(p)
		}
		for next := 0; next < count; {
			switch p := c.Read().(type) {
			case *packets.Publish:
				if string(p.Payload) != payload(next) {
					t.Fatalf("QoS %d: got %.8s in place of %d", qos, p.Payload, next)
				}
				if next++; qos == 2 {
					c.Send(&packets.Pubrec{PacketID: p.PacketID})
				} else {
					c.Acknowledge(p)
				}
			case *packets.Pubrel:
				c.Send(&packets.Pubcomp{PacketID: p.PacketID})
			default:
				t.Fatalf("got %v", p)
			}
		}
		f.connect(fmt.Sprint("c", qos)).Leave()
	}
}

func TestThePrefetchOptionLimitsASubscription(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.Prefetch = 1 })
	c := f.subscriber("c", "a", 2)
	f.publish(text("a", "1", 2), text("a", "2", 2))
	first := c.Expect("1")
	c.Ping()
	c.Acknowledge(first)
	c.Receive("2")
}

func TestARepeatedMessageOfQoS2IsDeliveredOnce(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a", 0)
	for _, sender := range []*mqtttest.Client{f.connect("clean"), f.connect("durable", durable)} {
		sender.Send(text("a", "x", 2), text("a", "x", 2))
		mqtttest.Next[*packets.Pubrec](sender)
		mqtttest.Next[*packets.Pubrec](sender)
		sender.Publish(text("a", "x", 2), text("a", "next", 2))
		c.Expect("x")
		c.Expect("next")
		sender.Send(&packets.Pubrel{PacketID: 9})
		f.equal("the answer to an unknown release", mqtttest.Next[*packets.Pubcomp](sender).ReasonCode, byte(0x92))
	}
}

func TestAMessageThatIsTooLargeForAClientCountsAsDelivered(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a", 1, with(func(p *packets.Properties) { p.MaximumPacketSize = new(uint32(100)) }))
	f.publish(text("a", strings.Repeat("x", 93), 1), text("a", strings.Repeat("x", 92), 1))
	c.Receive(strings.Repeat("x", 92))
	f.awaitWarning("the client takes 100")
}

func TestAliasesStandForTopicsInBothDirections(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "#", 0, with(func(p *packets.Properties) { p.TopicAliasMaximum = new(uint16(1)) }))
	named, aliased := text("a", "1", 1), text("", "2", 1)
	named.Properties.TopicAlias, aliased.Properties.TopicAlias = new(uint16(9)), new(uint16(9))
	f.publish(named, aliased, text("b", "3", 1))
	first, second, third := c.Expect("1"), c.Expect("2"), c.Expect("3")
	f.equal("the first", fmt.Sprint(first.Topic, *first.Properties.TopicAlias), "a1")
	f.equal("the second", fmt.Sprint(second.Topic, *second.Properties.TopicAlias), "1")
	f.equal("one beyond the maximum", third.Topic == "b" && third.Properties.TopicAlias == nil, true)
}

func TestPropertiesArriveUnchanged(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a", 1)
	for _, properties := range []*packets.Properties{
		{ContentType: "text/plain", ResponseTopic: "re/ply.to", CorrelationData: []byte("id-1"), PayloadFormat: new(byte(1))},
		{CorrelationData: []byte{0, 0xFF, 1}, User: []packets.User{{Key: "z", Value: "1"}, {Key: "a", Value: "😀"}}},
		{CorrelationData: []byte("ID:AMQP_BINARY:00"), User: []packets.User{{Key: "k", Value: "1"}, {Key: "j"}, {Key: "k", Value: "2"}}},
		{User: []packets.User{{Key: retain.RetainedProperty, Value: "true"}, {Key: "content-type", Value: "x"}, {Value: "nameless"}}},
	} {
		p := text("a", "é😀\x00", 1)
		p.Properties = properties
		f.publish(p)
		got := c.Receive("é😀\x00")
		f.equal("properties", got.Properties.String(), properties.String())
		f.equal("the retain flag", got.Retain, false)
	}
}

func TestAnExpiredMessageIsNotDeliveredAndAnotherSaysWhatIsLeft(t *testing.T) {
	f := start(t, func(f *fixture) { f.settings.DefaultPolicy.ExpirePeriod = 10 * time.Millisecond })
	f.subscriber("c", "a", 1, durable).Leave()
	brief, lasting := retained("a", "brief", 1), text("a", "lasting", 1)
	brief.Properties.MessageExpiry, lasting.Properties.MessageExpiry = new(uint32(1)), new(uint32(1000))
	f.publish(lasting, brief)
	f.await("the message expires", func() bool { return f.broker.Inspect.Figures(topic("a")).Expired > 0 })
	c := f.connect("c", durable)
	if left := *c.Receive("lasting").Properties.MessageExpiry; left < 900 || left > 999 {
		t.Errorf("%d seconds are left", left)
	}
	c.Subscribe("a", 1)
	f.expectNothing(c, "a")
}

func TestASharedSubscriptionGivesEachMessageToOneMember(t *testing.T) {
	f := start(t)
	f.publish(retained("a/b", "retained", 1))
	one, two := f.subscriber("one", "$share/g/a/+", 1), f.subscriber("two", "$share/g/a/+", 1)
	other := f.subscriber("other", "$share/h/a/+", 0)
	f.publish(text("a/b", "1", 1), text("a/b", "2", 1))
	other.Expect("1")
	other.Expect("2")
	one.Receive("1")
	two.Expect("2")
	two.Abort()
	one.Receive("2")
	one.Leave()
	f.await("the other member has gone", func() bool { return f.broker.Inspect.Figures(topic("a.b")).Consumers == 1 })
	f.publish(text("a/b", "for no member", 1))
	f.expectNothing(f.subscriber("one", "$share/g/a/+", 1), "a/b")
}

func TestASharedSubscriptionCollectsWhileASessionHoldsIt(t *testing.T) {
	f := start(t)
	f.subscriber("away", "$share/g/a", 2, durable).Leave()
	f.subscriber("passing", "$share/g/a", 2).Leave()
	f.restart()
	f.publish(text("a", "kept", 2))
	c := f.connect("away", durable)
	sent := c.Expect("kept")
	c.Abort()
	other := f.subscriber("other", "$share/g/a", 2)
	f.expectNothing(other, "a")
	f.equal("the identifier", f.connect("away", durable).Receive("kept").PacketID, sent.PacketID)
}

func TestRetainedMessagesReachEachNewSubscriptionAndOutliveARestart(t *testing.T) {
	f := start(t)
	live := f.subscriber("live", "a/b", 0)
	f.publish(retained("a/b", "old", 1), retained("a/b", "new", 2), text("a/b", "passing", 1),
		retained("a/c", "cleared", 1), retained("a/c", "", 1), retained("q", "zero", 0))
	f.equal("the flag on a live message", live.Expect("old").Retain, false)
	for range 2 {
		c := f.connect("c")
		for range 2 {
			c.Subscribe("a/#", 1)
			got := c.Receive("new")
			f.equal("the flag and QoS", fmt.Sprint(got.Retain, got.QoS), "true 1")
			f.expectNothing(c, "a/b")
		}
		c.Subscribe("q", 2)
		f.equal("QoS", c.Receive("zero").QoS, byte(0))
		f.restart()
	}
}

func TestRetainHandlingAndRetainAsPublished(t *testing.T) {
	f := start(t, func(f *fixture) { f.settings.DefaultPolicy.AlwaysRetroactive = true })
	f.publish(retained("a", "kept", 1))
	c := f.connect("c")
	c.SubscribeWith(packets.SubOptions{Topic: "a", RetainHandling: 1}, nil)
	c.Expect("kept")
	c.SubscribeWith(packets.SubOptions{Topic: "a", RetainHandling: 1}, nil)
	c.Unsubscribe("a")
	c.SubscribeWith(packets.SubOptions{Topic: "a", RetainHandling: 2, RetainAsPublished: true}, nil)
	f.publish(retained("a", "live", 1))
	f.equal("the flag", c.Expect("live").Retain, true)
}

func TestARecoveryPolicyThatIsSetReachesSubscribers(t *testing.T) {
	f := start(t, func(f *fixture) { f.settings.DefaultPolicy.Recovery = policy.Recovery{Messages: 1} })
	f.publish(text("a", "1", 1), text("a", "2", 1))
	f.subscriber("c", "a", 1).Receive("2")
}

func TestRetainedMessagesHaveALimit(t *testing.T) {
	f := start(t, func(f *fixture) { f.settings.Limits.MemoryBytes = 40_000 })
	c, large := f.connect("c"), strings.Repeat("x", 6000)
	c.Publish(retained("a", large, 1), retained("a", large, 1))
	f.equal("the reason", c.Offer(retained("b", large, 1)), byte(0x97))
	c.Publish(retained("a", "", 1), retained("b", large, 1))
}

func TestWhatTheStoreRefusesLeavesTheRetainedMessageAndTheIdentifierAsTheyWere(t *testing.T) {
	store := memory.New(memory.Options{LimitBytes: 5000})
	f := start(t, func(f *fixture) { f.store = store })
	c := f.connect("c", durable)
	empty := store.Usage()
	c.Publish(retained("a", "kept", 2))
	f.equal("the reason", c.Offer(retained("a", strings.Repeat("x", 6000), 2)), byte(0x97))
	f.subscriber("late", "a", 0).Expect("kept")
	c.Publish(retained("a", "", 2))
	f.equal("bytes left in the store", store.Usage(), empty)
}

func TestAWillCannotPassTheLimitOfRetainedMessages(t *testing.T) {
	f := start(t, func(f *fixture) { f.settings.Limits.MemoryBytes = 40_000 })
	large, watcher := strings.Repeat("x", 6000), f.subscriber("watcher", "will", 1)
	f.publish(retained("a", large, 1), retained("will", "out of date", 1))
	watcher.Receive("out of date")
	f.connect("c", mqtttest.Will("will", large, 0), func(c *packets.Connect) { c.WillRetain = true }).Abort()
	watcher.Receive(large)
	f.expectNothing(f.subscriber("late", "will", 1), "will")
}

func TestUnsubscribingKeepsWhatAnotherFilterMatchesInOrder(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.Prefetch = 1 })
	for _, options := range [][]mqtttest.Option{nil, {durable}} {
		c := f.subscriber("c", "a/#", 2, options...)
		c.Subscribe("a/b", 1)
		f.publish(text("a/b", "1", 1), text("a/c", "unwanted", 2), text("a/b", "2", 2))
		first := c.Expect("1")
		f.equal("unsubscribing", c.Unsubscribe("a/#"), byte(0))
		f.equal("unsubscribing again", c.Unsubscribe("a/#"), byte(0x11))
		f.publish(text("a/c", "unwanted", 2), text("a/b", "3", 2))
		if options != nil {
			f.restart()
			c = f.connect("c", durable)
			c.Expect("1")
		}
		c.Acknowledge(first)
		f.equal("QoS", c.Receive("2").QoS, byte(1))
		c.Receive("3")
		f.await("the subscription has gone", func() bool { return f.broker.Inspect.Figures(topic("a.b")).Consumers == 1 })
		f.expectNothing(c, "a/b")
		c.Leave()
	}
}

func TestAFilterCanBeTakenUpAgainWhileItsMessagesWaitForAnother(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.Prefetch = 1 })
	c := f.subscriber("c", "a/#", 1, durable)
	c.Subscribe("a/b", 1)
	f.publish(text("a/b", "1", 1), text("a/b", "2", 1))
	first := c.Expect("1")
	c.Unsubscribe("a/#")
	f.publish(text("a/c", "unwanted", 1))
	c.Subscribe("a/#", 1)
	c.Acknowledge(first)
	c.Receive("2")
	f.expectNothing(c, "a/c")
}

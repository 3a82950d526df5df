package mqtt_test

import (
	"fmt"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

func TestASessionKeepsItsSubscriptionsUntilACleanStart(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "zero", 0, durable)
	f.equal("present at first", c.Accepted.SessionPresent, false)
	c.Subscribe("one", 1)
	c.Subscribe("ended", 1)
	f.equal("unsubscribing", c.Unsubscribe("ended"), byte(0))
	f.equal("unsubscribing again", c.Unsubscribe("ended"), byte(0x11))
	f.restart()
	f.publish(text("ended", "unwanted", 1), text("zero", "missed", 1), text("one", "kept", 1))
	c = f.connect("c", durable)
	f.equal("present", c.Accepted.SessionPresent, true)
	c.Receive("kept")
	f.expectNothing(c, "zero")
	c.Leave()
	f.publish(text("one", "dropped", 1))
	f.equal("present after a clean start", f.connect("c").Accepted.SessionPresent, false)
	f.restart()
	c = f.subscriber("c", "one", 1, durable)
	f.equal("present after that", c.Accepted.SessionPresent, false)
	f.expectNothing(c, "one")
}

func TestUnfinishedExchangesGoOnWithTheSameIdentifiers(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a", 2, durable)
	f.publish(text("a", "released", 2), text("a", "two", 2), text("a", "one", 1), text("a", "another", 1))
	released, two, one, another := c.Expect("released"), c.Expect("two"), c.Expect("one"), c.Expect("another")
	f.equal("a first attempt is marked", one.Duplicate || two.Duplicate, false)
	c.Send(&packets.Pubrec{PacketID: released.PacketID})
	mqtttest.Next[*packets.Pubrel](c)
	c.Unsubscribe("a")
	for _, interrupt := range []func(){c.Abort, f.restart} {
		interrupt()
		c = f.connect("c", durable)
		again := func(p *packets.Publish) {
			got := c.Expect(string(p.Payload))
			f.equal("a resend", fmt.Sprint(got.PacketID, got.QoS, got.Duplicate), fmt.Sprint(p.PacketID, p.QoS, true))
		}
		again(two)
		f.equal("the release", mqtttest.Next[*packets.Pubrel](c).PacketID, released.PacketID)
		again(one)
		again(another)
	}
	c.Send(&packets.Pubcomp{PacketID: released.PacketID})
	for _, p := range []*packets.Publish{one, another, two} {
		c.Acknowledge(p)
	}
	c.Leave()
	f.restart()
	f.connect("c", durable).Ping()
}

func TestAMessageThatTheClientRefusesIsNotSentAgain(t *testing.T) {
	f := start(t)
	c := f.subscriber("c", "a", 2, durable)
	f.publish(text("a", "x", 2))
	c.Send(&packets.Pubrec{PacketID: c.Expect("x").PacketID, ReasonCode: 0x80, Properties: new(packets.Properties)})
	c.Leave()
	f.expectNothing(f.connect("c", durable), "a")
}

func TestChangingASubscriptionsQualityLosesNothing(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.Prefetch = 1 })
	c := f.subscriber("c", "a", 0, durable)
	c.Subscribe("a", 1)
	c.Leave()
	f.publish(text("a", "1", 2), text("a", "2", 2))
	c = f.connect("c", durable)
	first := c.Expect("1")
	c.Subscribe("a", 2)
	c.Acknowledge(first)
	f.equal("QoS", c.Receive("2").QoS, byte(2))
}

func TestASessionEndsWhenItsIntervalHasPassed(t *testing.T) {
	f := start(t)
	watcher := f.subscriber("watcher", "will", 1, durable)
	f.subscriber("c", "a", 1, mqtttest.Lingering(1), mqtttest.Will("will", "expired", 1000)).Abort()
	watcher.Leave()
	f.restart()
	f.connect("watcher", durable).Receive("expired")
	f.publish(text("a", "late", 1))
	c := f.subscriber("c", "a", 1, durable)
	f.equal("present", c.Accepted.SessionPresent, false)
	f.expectNothing(c, "a")
}

func TestDisconnectMayShortenASessionButNotBeginOne(t *testing.T) {
	f := start(t)
	lasting := func(seconds uint32) *packets.Disconnect {
		return &packets.Disconnect{Properties: &packets.Properties{SessionExpiryInterval: &seconds}}
	}
	c := f.connect("c", durable)
	c.Send(lasting(0))
	c.Rest()
	c = f.connect("c", mqtttest.Lingering(0))
	f.equal("present", c.Accepted.SessionPresent, false)
	c.Send(lasting(10))
	f.expectDisconnect(c, 0x82)
}

func TestAWillIsSentUnlessTheClientLeavesNormally(t *testing.T) {
	f := start(t)
	watcher := f.subscriber("watcher", "will", 1)
	leaving := func(payload string, options ...mqtttest.Option) *mqtttest.Client {
		return f.connect("c", append(options, mqtttest.Will("will", payload, 0))...)
	}
	leaving("withdrawn").Leave()
	leaving("lost").Abort()
	watcher.Receive("lost")
	leaving("asked for").Send(&packets.Disconnect{ReasonCode: 4, Properties: new(packets.Properties)})
	watcher.Receive("asked for")
	silent := leaving("silent", func(c *packets.Connect) { c.KeepAlive, c.WillRetain = 1, true })
	watcher.Receive("silent")
	f.expectDisconnect(silent, 0x8D)
	f.equal("the retain flag", f.subscriber("late", "will", 1).Receive("silent").Retain, true)
	replaced := leaving("replaced")
	f.connect("c")
	f.expectDisconnect(replaced, 0x8E)
	watcher.Receive("replaced")
}

func TestADelayedWillIsSentOnlyIfTheClientStaysAway(t *testing.T) {
	f := start(t)
	watcher := f.subscriber("watcher", "will", 1)
	f.connect("c", durable, mqtttest.Will("will", "returned", 1000)).Abort()
	f.connect("c", durable, mqtttest.Will("will", "replaced", 1000)).Abort()
	f.connect("c", durable, func(c *packets.Connect) { c.CleanStart = true }, mqtttest.Will("will", "away", 1)).Abort()
	watcher.Receive("replaced")
	watcher.Receive("away")
	f.equal("present", f.connect("c", durable).Accepted.SessionPresent, true)
}

func TestWithoutLinkStealingTheSecondClientIsRefused(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.AllowLinkStealing = false })
	first := f.connect("c")
	f.equal("the reason", mqtttest.Connect(f, f.address(), "c").Accepted.ReasonCode, byte(0x85))
	first.Ping()
}

func TestTheVirtualTopicStrategyBacksASessionWithQueues(t *testing.T) {
	f := start(t, func(f *fixture) { f.options.VirtualTopics = true })
	queue := topic("queue://Consumer.c/1:AT_LEAST_ONCE.VirtualTopic.a.*")
	f.publish(retained("a/r", "retained", 1))
	c := f.subscriber("c.1", "a/+", 1, durable)
	f.equal("the flag", c.Receive("retained").Retain, true)
	c.Leave()
	clean := f.subscriber("clean", "a/b", 1)
	f.publish(text("a/b", "queued", 1))
	f.equal("the topic for a clean session", clean.Receive("queued").Topic, "a/b")
	f.restart()
	f.equal("messages in the queue", f.broker.Inspect.Figures(queue).Size, int64(1))
	c = f.connect("c.1", durable)
	f.equal("the topic", c.Receive("queued").Topic, "a/b")
	c.Leave()
	f.publish(text("a/b", "dropped", 1))
	f.connect("c.1")
	f.equal("messages once the session has ended", f.broker.Inspect.Figures(queue).Size, int64(0))
}

func TestLoginsAndRightsApply(t *testing.T) {
	f := start(t, guarded)
	refusal := func(clientID string, options ...mqtttest.Option) byte {
		return mqtttest.Connect(f, f.address(), clientID, options...).Accepted.ReasonCode
	}
	f.equal("no login", refusal("c"), byte(0x86))
	f.equal("a forbidden will", refusal("c", as("guest"), mqtttest.Will("secret", "x", 0)), byte(0x87))
	f.subscriber("roots", "secret", 1, as("root"), durable).Leave()
	f.equal("another's session", refusal("roots", as("guest"), durable), byte(0x87))
	f.equal("ending another's session", refusal("roots", as("guest")), byte(0x87))

	root, guest := f.connect("root", as("root")), f.connect("guest", as("guest"))
	f.equal("a forbidden filter", guest.SubscribeWith(packets.SubOptions{Topic: "secret"}, nil), byte(0x87))
	f.equal("a forbidden message", guest.Offer(text("secret", "x", 1)), byte(0x87))
	f.equal("one of QoS 2", guest.Offer(text("secret", "x", 2)), byte(0x87))
	guest.Publish(text("open", "its identifier is free again", 2))
	root.Publish(retained("secret", "hidden", 1))
	guest.Subscribe("#", 0)
	guest.Subscribe("#", 0)
	root.Publish(text("secret", "hidden", 1), text("open", "shown", 1))
	guest.Expect("shown")
}

func TestAMemberOfASharedSubscriptionGetsOnlyWhatItMayRead(t *testing.T) {
	f := start(t, guarded)
	f.subscriber("root", "$share/g/#", 1, as("root"), durable).Leave()
	guest := f.subscriber("guest", "$share/g/#", 1, as("guest"))
	f.connect("sender", as("root")).Publish(text("secret", "hidden", 1), text("open", "shown", 1))
	guest.Receive("shown")
	f.connect("root", as("root"), durable).Receive("hidden")
}

func TestAnotherUsersSessionYieldsOnlyWhatMayBeRead(t *testing.T) {
	f := start(t, guarded)
	sender, root := f.connect("sender", as("root")), f.subscriber("c", "#", 1, as("root"), durable)
	sender.Publish(text("secret", "unacknowledged", 1), text("open", "resent", 1))
	root.Expect("unacknowledged")
	root.Expect("resent")
	root.Leave()
	sender.Publish(text("secret", "waiting", 1), text("open", "shown", 1))
	f.restart()
	guest := f.connect("c", as("guest"), durable)
	guest.Receive("resent")
	guest.Receive("shown")
	guest.Leave()
	f.connect("c", as("root"), durable).Receive("waiting")
}

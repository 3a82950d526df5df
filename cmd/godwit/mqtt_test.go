//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
)

func newMQTTSite(t *testing.T) *site {
	s := newSite(t, "1mb", "")
	configuration, err := os.ReadFile(s.path("activemq.xml"))
	s.must(err)
	s.must(os.WriteFile(s.path("activemq.xml"), []byte(strings.Replace(string(configuration), "tcp://", "mqtt://", 1)), 0o600))
	s.start()
	return s
}

func (s *site) connectMQTT(clientID string, options ...mqtttest.Option) *mqtttest.Client {
	s.Helper()
	return mqtttest.Connect(s, strings.TrimPrefix(s.url, "mqtt://"), clientID, options...)
}

func (s *site) killAndStart() {
	s.Helper()
	s.stop(os.Kill)
	s.start()
}

func TestMQTTExchangesGoOnAfterAKillAtEachStep(t *testing.T) {
	s := newMQTTSite(t)
	var sender, receiver *mqtttest.Client
	reconnect := func() {
		s.killAndStart()
		sender, receiver = s.connectMQTT("sender", mqtttest.Durable), s.connectMQTT("receiver", mqtttest.Durable)
		if !receiver.Accepted.SessionPresent {
			t.Fatal("the session is lost")
		}
	}
	again := func(sent *packets.Publish) {
		t.Helper()
		if got := receiver.Expect(string(sent.Payload)); got.PacketID != sent.PacketID || !got.Duplicate {
			t.Fatalf("%v came again as %v", sent, got)
		}
	}
	s.connectMQTT("receiver", mqtttest.Durable).Subscribe("a/#", 2)
	reconnect()
	sender.Send(mqtttest.Message("a", "two", 2))
	mqtttest.Next[*packets.Pubrec](sender)
	two := receiver.Expect("two")

	reconnect()
	sender.Publish(mqtttest.Message("a", "two", 2))
	again(two)
	receiver.Send(&packets.Pubrec{PacketID: two.PacketID})
	mqtttest.Next[*packets.Pubrel](receiver)

	reconnect()
	receiver.Complete(two.PacketID)
	receiver.Ping()
	sender.Publish(mqtttest.Message("a", "under the same identifier", 2))
	receiver.Receive("under the same identifier")
	receiver.Ping()
	sender.Publish(mqtttest.Message("a", "one", 1))
	one := receiver.Expect("one")

	reconnect()
	again(one)
	receiver.Acknowledge(one)
	receiver.Ping()
}

func TestRetainedMessagesAndWillsSurviveAKill(t *testing.T) {
	s := newMQTTSite(t)
	s.connectMQTT("watcher", mqtttest.Durable).Subscribe("wills", 1)
	s.connectMQTT("left", mqtttest.Will("wills", "withdrawn", 0)).Leave()
	s.connectMQTT("patient", mqtttest.Durable, mqtttest.Will("wills", "delayed", 1000))
	s.connectMQTT("device", mqtttest.Will("wills", "gone", 0)).Publish(mqtttest.Retained("r/kept", "old", 1),
		mqtttest.Retained("r/kept", "new", 0), mqtttest.Retained("r/cleared", "x", 1), mqtttest.Retained("r/cleared", "", 1))
	s.killAndStart()
	s.killAndStart()
	watcher := s.connectMQTT("watcher", mqtttest.Durable)
	watcher.Receive("gone")
	s.connectMQTT("patient")
	watcher.Receive("delayed")
	watcher.Subscribe("r/#", 1)
	if !watcher.Receive("new").Retain {
		t.Error("the retained message is not marked")
	}
	watcher.Ping()
}

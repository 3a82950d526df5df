package stomp_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
)

func TestHeadersMapToJMSAndBack(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", orders, "id:s:1", "selector:JMSType = 'order' AND JMSPriority = 7 AND amount > 5 AND JMSXGroupID = 'g'")
	kept := []string{
		orders, "type:order", "priority:7", "correlation-id:c", "reply-to:/topic/answers", "expires:99999999999999", "timestamp:5",
		"persistent:true", "JMSXGroupID:g", "JMSXGroupSeq:2", "content-type:text/plain", "amount:10", "odd\nname: a:b\\c\r\n😀 ",
	}
	c.Do("SEND", "small", append([]string{"amount:5"}, kept...)...)
	c.Do("SEND", "héllo 😀", append(kept, "message-id:forged", "redelivered:true", "JMSXUserID:root", "ack:forged")...)
	m := c.Expect("héllo 😀", append(kept, "subscription:s:1", "redelivered:", "JMSXUserID:", "ack:", "receipt:", "content-length:")...)
	if !strings.HasPrefix(m.Get("message-id"), "ID:") {
		t.Errorf("the id is %q", m.Get("message-id"))
	}
}

func TestOnlyBytesCarryTheirLength(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", "destination:plain", "id:1")
	large := strings.Repeat("0123456789", 30_000)
	for _, row := range []struct {
		body, length string
		headers      []string
	}{
		{"text", "", []string{"reply-to:elsewhere"}}, {"", "", nil}, {large, "", nil}, {"\xff", "1", nil},
		{"a\x00b", "3", []string{"content-length:3"}}, {large, "300000", []string{"content-length:300000"}},
		{"a", "1", []string{"amq-msg-type:bytes"}}, {"a", "", []string{"content-length:1", "amq-msg-type:text"}},
		{"a\x00b", "3", []string{"content-length:3", "amq-msg-type:text"}},
	} {
		c.Post("SEND", row.body, append(row.headers, "destination:plain")...)
		c.Expect(row.body, "content-length:"+row.length, "destination:/queue/plain", "priority:4", "expires:0", "persistent:")
	}
}

func TestCompositesAndVirtualTopicsNameWhereAMessageCameFrom(t *testing.T) {
	f := start(t)
	c := f.connect()
	c.Do("SUBSCRIBE", "", "destination:/queue/Consumer.A.VirtualTopic.T", "id:1")
	c.Do("SEND", "a", "destination:/topic/VirtualTopic.T")
	c.Expect("a", "destination:/queue/Consumer.A.VirtualTopic.T", "original-destination:/topic/VirtualTopic.T")
	c.Do("SUBSCRIBE", "", "destination:/topic/*", "id:2")
	c.Do("SEND", "b", "destination:/queue/orders,/topic/prices")
	c.Expect("b", prices, "subscription:2")
	f.expectLeft("b")
}

func TestATemporaryQueueIsPrivateAndEndsWithItsConnection(t *testing.T) {
	f := start(t)
	asker, answerer := f.connect(), f.connect()
	asker.Do("SUBSCRIBE", "", "destination:/temp-queue/answers", "id:1")
	answerer.Do("SUBSCRIBE", "", orders, "id:1")
	asker.Do("SEND", "question", orders, "reply-to:/temp-queue/answers")
	remote := answerer.Expect("question").Get("reply-to")
	if !strings.HasPrefix(remote, "/remote-temp-queue/ID:") {
		t.Errorf("the reply goes to %s", remote)
	}
	answerer.Do("SEND", "to its own", "destination:/temp-queue/answers")
	answerer.Do("SEND", "answer", "destination:"+remote)
	asker.Expect("answer", "destination:/temp-queue/answers")
	f.refused(answerer.Try("SUBSCRIBE", "", "destination:"+remote, "id:2"), "another Connection")
	asker.Do("DISCONNECT", "")
	f.refused(answerer.Try("SEND", "late", "destination:"+remote), "does not exist")
}

func TestMapsAreTransformed(t *testing.T) {
	const (
		asJSON = `{"map":{"entry":[{"string":["name","Ada"]},{"string":"age","int":36}]}}`
		asXML  = "<map>\n  <entry>\n    <string>name</string>\n    <string>Ada</string>\n  </entry>\n" +
			"  <entry>\n    <string>age</string>\n    <int>36</int>\n  </entry>\n</map>"
	)
	f := start(t)
	c, other := f.connect(), f.connect()
	c.Do("SUBSCRIBE", "", prices, "id:1", "transformation:jms-map-xml")
	other.Do("SUBSCRIBE", "", prices, "id:1", "transformation:jms-json")
	c.Do("SEND", asJSON, prices, "transformation:jms-map-json")
	c.Expect(asXML, "transformation:jms-map-xml")
	other.Expect(asJSON, "transformation:jms-map-json")
	for _, transformation := range []string{"jms-map-json", "jms-object-xml"} {
		c.Do("SEND", "no map", prices, "transformation:"+transformation)
		if m := c.Expect("no map"); m.Get("transformation-error") == "" {
			t.Errorf("%s gave %q", transformation, m.Headers)
		}
	}
}

func TestAdvisoriesComeAsJSON(t *testing.T) {
	f := start(t)
	watcher := f.connect()
	watcher.Do("SUBSCRIBE", "", "destination:/topic/ActiveMQ.Advisory.Consumer.Queue.orders", "id:1")
	c := f.connect("client-id:c")
	c.Do("SUBSCRIBE", "", orders, "id:1", "activemq.prefetchSize:7", "activemq.exclusive:true", "activemq.priority:3",
		"activemq.noLocal:true", "activemq.retroactive:true", "activemq.maximumPendingMessageLimit:9")
	c.Do("DISCONNECT", "")
	for i, want := range []string{
		`"destination":{"@class":"ActiveMQQueue","string":"orders"},"prefetchSize":7,"maximumPendingMessageLimit":9,"browser":false,` +
			`"clientId":"c","noLocal":true,"exclusive":true,"retroactive":true,"priority":3}}`,
		`{"RemoveInfo":{"objectId":{"@class":"ConsumerId","connectionId":"ID:`,
	} {
		m := watcher.Next()
		if !json.Valid(m.Body) || !strings.Contains(string(m.Body), want) || m.Get("consumerCount") != strconv.Itoa(1-i) ||
			m.Get("transformation") != "jms-advisory-json" {
			t.Errorf("expected %s, and got %q", want, *m)
		}
	}
}

package legacy_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func TestTheListingsHaveActiveMQsForm(t *testing.T) {
	s := servertest.Start(t)
	s.Post(`a/<"b`, "x")
	c := s.STOMP("client-id:c")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/prices", "activemq.subscriptionName:away", "activemq.selector:n IS NULL")
	c.Do("UNSUBSCRIBE", "", "id:1")
	c.Do("SUBSCRIBE", "", "id:2", "destination:/topic/prices", "activemq.subscriptionName:here", "ack:client")
	s.STOMP().Do("SEND", "x", "destination:/topic/prices", "persistent:true")
	c.Expect("x")
	for page, want := range map[string]string{
		"queues": `<queues><queue name="a/&lt;&#34;b"><stats size="1" consumerCount="0" enqueueCount="1" dequeueCount="0"></stats><feed>` +
			`<atom>queueBrowse/a%2F%3C%22b\?view=rss&amp;feedType=atom_1.0</atom><rss>[^<]*rss_2.0</rss></feed></queue></queues>`,
		"topics": `<topics><topic name="prices"><stats size="2" consumerCount="\d" enqueueCount="1" dequeueCount="0"></stats></topic></topics>`,
		"subscribers": `<subscribers><subscriber clientId="c" subscriptionName="away" connectionId="NOTSET" destinationName="prices" selector="n IS NULL" active="no">` +
			`<stats pendingQueueSize="1" dispatchedQueueSize="0" dispatchedCounter="0" enqueueCounter="1" dequeueCounter="0"></stats></subscriber>` +
			`<subscriber clientId="c" subscriptionName="here" connectionId="ID:godwit-\d+-\d+-\d+:\d+" destinationName="prices" selector="" active="yes">` +
			`<stats pendingQueueSize="0" dispatchedQueueSize="1" dispatchedCounter="1" enqueueCounter="1" dequeueCounter="0"></stats></subscriber></subscribers>`,
	} {
		got := regexp.MustCompile(`\n *`).ReplaceAllString(s.Get("/admin/xml/"+page+".jsp", servertest.AsViewer), "")
		if !regexp.MustCompile(want + "$").MatchString(got) {
			t.Errorf("%s is %s", page, got)
		}
	}
	if feed := s.Get("/admin/queueBrowse/a%2F%3C%22b?view=rss"); strings.Count(feed, "<item>") != 1 {
		t.Errorf("the link leads to %s", feed)
	}
}

func BenchmarkListingOf10000Queues(b *testing.B) {
	s := servertest.Start(b, servertest.WithManyQueues(10_000))
	b.ReportAllocs()
	for b.Loop() {
		s.Get("/admin/xml/queues.jsp")
	}
}

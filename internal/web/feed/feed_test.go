package feed_test

import (
	"encoding/xml"
	"net/http"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/server/servertest"
)

const orders = "/admin/queueBrowse/eu/orders"

type message struct {
	ID         string   `xml:"id,attr"`
	Text       string   `xml:"text"`
	Properties []string `xml:"properties>property"`
}

func list(s *servertest.Server, query string) []message {
	s.Helper()
	var document struct {
		Messages []message `xml:"message"`
	}
	s.Must(xml.Unmarshal([]byte(s.Get(orders+query, servertest.AsViewer)), &document))
	return document.Messages
}

func fill(s *servertest.Server, count int, body string) {
	c := s.STOMP()
	for range count {
		c.Post("SEND", body, "destination:/queue/eu.orders", "persistent:true")
	}
	c.Do("DISCONNECT", "")
}

func TestTheViewsShowMessagesAsText(t *testing.T) {
	s := servertest.Start(t)
	if got := list(s, ""); got != nil || strings.Contains(s.Get("/admin/xml/queues.jsp"), "orders") {
		t.Errorf("a queue that does not exist has %v, or was made", got)
	}
	id := s.Post("eu.orders", "<b>]]>\x00", "colour=red")
	if got := list(s, ""); len(got) != 1 || got[0].ID != id || got[0].Text != "" {
		t.Errorf("the simple view has %v", got)
	}
	var alone message
	s.Must(xml.Unmarshal([]byte(s.Get(orders+"?msgId="+id)), &alone))
	for _, m := range []message{alone, list(s, "?view=xml")[0]} {
		if m.ID != id || m.Text != "<b>]]>\uFFFD" || m.Properties[0] != "red" {
			t.Errorf("the message is %q", m)
		}
	}
	if got := s.Get(orders + "?view=rss"); !strings.Contains(got, "<description>&amp;lt;b&amp;gt;") {
		t.Errorf("a reader would take this for HTML: %s", got)
	}
	s.Do(http.StatusNotFound, "GET "+orders+"?msgId=ID:none", "")
	for _, query := range []string{"view=pdf", "view=rss&feedType=rss_0.9", "selector=a+%3D", "maxMessages=all"} {
		s.Do(http.StatusBadRequest, "GET "+orders+"?"+query, "")
	}
}

func TestAViewIsBoundedButItsSelectorSeesTheWholeQueue(t *testing.T) {
	s := servertest.Start(t)
	fill(s, 10_500, "x")
	s.Post("eu.orders", "last", "colour=red")
	for query, count := range map[string]int{"": 400, "?maxMessages=3": 3, "?maxMessages=99999": 1000, "?selector=colour%3D'red'": 1} {
		if got := len(list(s, query)); got != count {
			t.Errorf("%q has %d messages, and not %d", query, got, count)
		}
	}
}

func BenchmarkFeedOfABacklogOf100000(b *testing.B) {
	s := servertest.Start(b)
	fill(s, 100_000, strings.Repeat("x", 1024))
	b.ReportAllocs()
	for b.Loop() {
		s.Get(orders + "?view=rss")
	}
}

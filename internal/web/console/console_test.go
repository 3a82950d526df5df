package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// markup would leave any element or attribute that it was put into as it is.
const markup = `"'></title></textarea><x-client onx=1>`

// crawl visits every page that links lead to, other orders of a table aside.
func crawl(b browser, visit func(page)) {
	seen := map[string]bool{}
	for todo := []string{b.site + "/"}; len(todo) > 0; todo = todo[1:] {
		p := b.request(http.MethodGet, todo[0], nil)
		if !strings.HasPrefix(p.Header.Get("Content-Type"), "text/html") {
			p.is(http.StatusOK)
			continue
		}
		visit(p)
		for _, link := range slices.Concat(p.all("a"), p.all("link")) {
			if next := p.resolve(attribute(link, "href")); !seen[next] && !strings.Contains(next, "#") && link.Parent.Data != "th" {
				seen[next], todo = true, append(todo, next)
			}
		}
	}
}

func populate(t *testing.T) browser {
	b, c := start(t, markup)
	for _, name := range []string{markup, "..", "a/../b c", "é😀%2F&name=#+", `two\nlines`} {
		c.call("SEND", markup, "destination:/queue/"+name, "persistent:true", markup+":"+markup, "correlation-id:"+markup, "type:"+markup)
	}
	c.call("SUBSCRIBE", "", "destination:/topic/"+markup, "id:1", "activemq.subscriptionName:"+markup, "selector:a = '<x-client>'", "ack:client")
	c.call("SEND", `{"a":"<x-client>"}`, "destination:/topic/"+markup, "persistent:true", "a:<x-client>")
	c.call("SEND", markup, "destination:/queue/"+markup, "persistent:true", "AMQ_SCHEDULED_DELAY:3600000")
	c.kill("dying"+markup, markup)
	b.await("messages?name=ActiveMQ.DLQ", "1 in all")
	b.open("messages?name=..").press("Copy", "scope", "all").press("Copy", "to", markup).finish("1 message copied")
	return b
}

func TestEveryLinkWorksAndWhatClientsWroteStaysText(t *testing.T) {
	marked := map[string]bool{}
	crawl(populate(t), func(p page) {
		if p.is(http.StatusOK); strings.Contains(p.source, "<x-client") || strings.Contains(p.source, "ZgotmplZ") {
			t.Errorf("%s does not show a client's text as text", p.Request.URL)
		}
		if strings.Contains(textOf(p.root), markup) {
			marked[strings.TrimPrefix(p.Request.URL.Path, "/admin/")] = true
		}
	})
	for name := range strings.FieldsSeq("destinations destination messages message send confirm dead-letters connections connection " +
		"consumers subscriptions jobs disk tasks") {
		if !marked[name] {
			t.Errorf("no page %s showed the client's text", name)
		}
	}
}

func TestOnlyAnAdministratorOnTheConsoleCanAct(t *testing.T) {
	b := populate(t)
	viewer, foreign := b, b
	viewer.user, foreign.origin = "viewer", "http://elsewhere.test"
	crawl(viewer, func(p page) {
		p.is(http.StatusOK) // A link to a form would be refused.
		for _, button := range p.all("button") {
			if label := textOf(button); !slices.Contains([]string{"Theme", "Freeze", "Log out", "Filter", "Search"}, label) {
				t.Errorf("%s offers a viewer %q", p.Request.URL, label)
			}
		}
	})
	viewer.open("send").is(http.StatusForbidden).shows("may change nothing")
	purge := b.site + "/admin/do?action=purge&name=.."
	viewer.request(http.MethodPost, purge, nil).is(http.StatusForbidden)
	foreign.request(http.MethodPost, purge, nil).is(http.StatusForbidden)
	b.request(http.MethodGet, purge, nil).is(http.StatusNotFound)
	b.open("messages?name=..").lists(markup)
}

func numbered(from, to int) (bodies string) {
	for n := from; n < to; n++ {
		bodies += fmt.Sprintf("#%d;", n)
	}
	return bodies
}

func TestPagesThroughABacklog(t *testing.T) {
	b, c := start(t, "pager")
	c.fill("deep", 120)
	last := b.open("messages?name=deep").lists(numbered(0, 50)).follow("Next").lists(numbered(50, 100)).follow("Next").lists(numbered(100, 120))
	last.follow("Previous").lists(numbered(50, 100)).follow("Previous").lists(numbered(0, 50))
	last.press("Search", "selector", "convert_string_expressions:n >= 60").lists(numbered(60, 110)).follow("Next").lists(numbered(110, 120))
	last.press("Search", "selector", "n = 'none'").shows("No message matches", "120 messages searched")
	if faulty := last.press("Search", "selector", "n = = 1").shows("selector").lists(""); !strings.Contains(faulty.source, `value="n = = 1"`) {
		t.Error("a faulty selector is not there to be corrected")
	}
}

func TestSortsFiltersAndPagesDestinations(t *testing.T) {
	b, c := start(t, "lister")
	for n := range 60 {
		c.fill(fmt.Sprintf("q%02d", n), 1+n/59)
	}
	first := func(p page, name, place string) page {
		t.Helper()
		if got := p.shows(place).rows("name")[0]; !strings.HasPrefix(got, name) {
			t.Fatalf("%s starts with %q, want %s", p.Request.URL, got, name)
		}
		return p
	}
	all := first(b.open("destinations"), "q00", "1 to 50 of 60")
	first(first(all.follow("Next"), "q50", "51 to 60 of 60").press("Filter", "filter", "Q1"), "q10", "1 to 10 of 10")
	first(first(all.follow("Messages"), "q59", "1 to 50").follow("Messages"), "q00", "1 to 50")
	first(b.open("destinations?offset=5000"), "q50", "51 to 60")
	all.follow("Topics").shows("No destinations")
	all.press("Filter", "filter", "zzz").shows("Nothing matches")
}

func TestActsOnlyOnWhatWasChosenAndConfirmed(t *testing.T) {
	b, c := start(t, "actor")
	c.fill("from", 6)
	list := b.open("messages?name=from")
	list.press("Delete").shows("No message is ticked").lists(numbered(0, 6))
	question := list.press("Delete", "id", list.ticks()[0], "id", list.ticks()[2]).shows("2 chosen messages", "2 messages, of the 6")
	question.follow("Cancel").lists(numbered(0, 6))
	question.press("Delete").finish("2 messages deleted")

	matching := list.press("Search", "selector", "n IN ('1', '4')")
	question = matching.press("Move", "scope", "all").shows("All that match n IN")
	if refused := question.press("Move", "to", "no?"); refused.StatusCode == http.StatusBadRequest {
		question = refused.shows("question mark")
	} else { // The machine is so busy that the task had not yet failed.
		b.await("tasks", "question mark")
	}
	question.pressToCreate("Move", "to", "to").finish("2 messages moved")
	b.open("messages?name=from").lists("#3;#5;").follow("ID:").press("Copy").press("Copy", "to", "to").finish("1 message copied")
	b.open("messages?name=to").lists("#1;#4;#3;").follow("Purge").press("Purge").finish("3 messages deleted")
	b.open("messages?name=to").shows("No messages").follow("Delete queue").press("Delete").shows("The destination was deleted")
	b.open("destination?name=to").is(http.StatusNotFound)
}

func TestSendsAndExplains(t *testing.T) {
	b, _ := start(t, "sender")
	queue := b.open("destinations").follow("Create").press("Create", "name", "orders").shows("Nothing is holding")
	form := queue.follow("Send")
	form.press("Send", "name", "orders", "body", "kept", "delay", "soon").is(http.StatusBadRequest).shows(`"soon" is not a time`, "kept")
	form.press("Send", "name", "orders", "body", "{\"a\":\r\n1}", "properties", "region=eu\r\ntotal:int=42", "priority", "7").shows("was sent")
	message := queue.follow("Messages").press("Search", "selector", "total > 41 AND JMSPriority = 7").follow("ID:").shows("regioneu", `{ "a": 1 }`)
	if file := message.follow("Download"); file.source != "{\"a\":\n1}" || !strings.HasPrefix(file.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("downloaded %q with %v", file.source, file.Header)
	}
	b.open("").shows("Not moving queue://orders")
	queue.follow("Status").shows("Why messages are not moving", "no consumer").press("Pause").shows("paused").press("Resume").shows("orders no consumer")

	form.press("Send", "name", "orders", "body", "later", "delay", "1h")
	b.open("jobs").lists("later").follow("Delete").shows("queue://orders", "Bodylater").press("Delete").shows("Nothing is scheduled")
}

func TestRetriesAGroupOfDeadLetters(t *testing.T) {
	b, c := start(t, "poisoner")
	b.open("dead-letters").shows("No dead letters")
	c.kill("a", "1")
	c.kill("a", "2")
	c.kill("b", "3")
	b.await("dead-letters", "3 messages").follow("Retry").shows("from queue://a", "2 messages, of the 3").press("Retry").finish("2 messages retried")
	b.open("messages?name=a").lists("12")
	b.open("messages?name=ActiveMQ.DLQ").lists("3")
	b.open("dead-letters?name=a").shows("Cannot be retried: it records no original destination")
}

func TestRemovesASubscriptionAndAConnection(t *testing.T) {
	b, c := start(t, "reader")
	c.call("SUBSCRIBE", "", "destination:/topic/news", "id:1", "activemq.subscriptionName:daily")
	question := b.open("subscriptions").shows("online").follow("daily").follow("Delete subscription").shows("daily of reader", "0 messages")
	question.press("Delete").is(http.StatusConflict)
	b.open("connections").follow("reader").follow("Close").shows("Clientreader", "1 consumer").press("Close")
	b.await("subscriptions", "offline")
	question.press("Delete").shows("No durable subscriptions")
}

func TestFaultyAddressesGetAPageWithTheMenu(t *testing.T) {
	b, _ := start(t, "lost")
	for address, status := range map[string]int{
		"no/such/page": 404, "pages/layout.html": 404, "destination": 404, "messages": 400, "connection": 404, "message?name=a&id=1": 404,
		"destinations?sort=nothing": 400, "confirm?action=nothing": 400, "confirm?action=send": 400,
	} {
		b.open(address).is(status).follow("Overview").is(http.StatusOK).shows("Deepest destinations")
	}
}

func BenchmarkPagesAt10000Destinations(b *testing.B) {
	user, c := start(b, "many")
	for n := range 10_000 {
		c.write("SEND", "body", fmt.Sprint("destination:/queue/orders.", n), "persistent:true")
	}
	c.fill("deep", 10_000)
	for _, address := range []string{
		"", "destinations", "destinations?sort=-size&offset=5000", "destinations?filter=99", "destination?name=deep", "messages?name=deep",
		"messages?name=deep&selector=" + url.QueryEscape("n='9999'"), "dead-letters", "disk",
	} {
		b.Run("/"+address, func(b *testing.B) {
			b.ReportAllocs()
			for user.tb = b; b.Loop(); {
				user.open(address).is(http.StatusOK)
			}
		})
	}
}

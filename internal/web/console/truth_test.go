package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestAFormActsOnceHoweverOftenItIsSent(t *testing.T) {
	b, c := start(t, "clicker")
	c.fill("from", 3)
	c.fill("to", 1)
	question := b.open("messages?name=from").press("Copy", "scope", "all")
	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() { question.press("Copy", "to", "to").finish("3 messages copied") })
	}
	clicks.Wait()
	form := b.open("send")
	form.press("Send", "name", "to", "body", "a;")
	form.press("Send", "name", "to", "body", "a;").shows("has acted once")
	form.press("Send", "name", "to", "body", "b;")
	b.open("send").press("Send", "name", "to", "body", "b;")
	b.open("messages?name=to").lists("#0;#0;#1;#2;a;b;b;")
}

func TestABrowserCannotActWithoutAFormsToken(t *testing.T) {
	b, c := start(t, "returner")
	c.fill("q", 1)
	b.origin, b.agent = b.site, "Mozilla/5.0"
	again := b.request(http.MethodPost, b.site+"/admin/do?action=send&name=q&body=a%3B", nil).is(http.StatusConflict).shows("nothing was done")
	b.open("messages?name=q").lists("#0;")
	again.press("Send", "name", "q", "body", "a;").shows("was sent")
	b.open("messages?name=q").lists("#0;a;").press("Pause").shows("paused")
}

func TestASendSaysWhereItsMessageWent(t *testing.T) {
	b, c := start(t, "publisher")
	form := b.open("send")
	form.pressToCreate("Send", "name", "topic://news.eu").shows("nobody got it")
	form.press("Send", "name", "topic://news.eu", "delay", "1h").shows("is scheduled")
	c.call("SUBSCRIBE", "", "destination:/topic/news.>", "id:1")
	form.press("Send", "name", "topic://news.eu", "body", "heard").shows("The message was sent.")
}

func TestWordsThatAlsoMakeASelectorAreText(t *testing.T) {
	b, c := start(t, "reader")
	c.call("SEND", "Not found;", "destination:/queue/q")
	c.call("SEND", "terms and conditions;", "destination:/queue/q")
	list := b.open("messages?name=q")
	list.press("Search", "selector", "not found").lists("Not found;")
	list.press("Search", "selector", "terms and conditions").lists("terms and conditions;")
}

func TestCancelLeadsBackToWhereTheUserWas(t *testing.T) {
	b, c := start(t, "waverer")
	c.call("SUBSCRIBE", "", "destination:/queue/q", "id:1")
	b.open("destinations?filter=zebra").follow("Create").follow("Cancel").shows("Nothing matches “zebra”")
	b.open("connections").follow("waverer").follow("Close").follow("Cancel").find("h1", "waverer")
	b.open("destination?name=q").follow("Delete queue").shows("In use by1 consumer").follow("Cancel").find("h1", "q")
}

func TestATypedNameIsTrimmedAndANewOneIsAskedAbout(t *testing.T) {
	b, c := start(t, "typist")
	c.fill("orders", 1)
	form := b.open("send")
	if !strings.Contains(form.source, `<option value="orders">`) {
		t.Error("the form does not offer the queue")
	}
	form.press("Send", "name", " queue:// orders ", "body", "a;").shows("was sent")
	b.open("messages?name=orders").lists("#0;a;")
	form.press("Send", "name", "ordres").shows("queue://ordres does not exist").press("Send", "name", "odrers").is(http.StatusConflict)
	b.open("destinations").shows("1 to 1 of 1")
}

func TestANoticeLapses(t *testing.T) {
	b, _ := start(t, "late")
	if strings.Contains(b.open("destinations?done=destroy&at=1").source, "was deleted") {
		t.Error("an old notice is shown")
	}
}

func TestAPurgeSaysWhatItLeaves(t *testing.T) {
	b, c := start(t, "holder")
	c.fill("held", 2)
	c.write("SUBSCRIBE", "", "destination:/queue/held", "id:1", "ack:client", "selector:n = 1")
	c.await("MESSAGE")
	b.open("destination?name=held").follow("Purge").shows("1 message, of the 2", "1 message in flight").
		press("Purge").finish("1 message deleted. 1 left in place: in flight")
	if source := b.open("destination?name=held").shows("n = 1").source; strings.Contains(source, "convert_string") {
		t.Error("a selector is shown with its prefix")
	}
}

func TestFindsDestinationsByNamePrefixAndPattern(t *testing.T) {
	b, c := start(t, "finder")
	for n := range 120 {
		c.fill(fmt.Sprintf("app.%03d.orders", n), 1)
	}
	c.fill("orders", 1)
	all := b.open("destinations")
	for filter, want := range map[string][2]string{
		"orders": {"orders", "of 121"}, "queue://Orders": {"orders", "of 121"}, "app.>": {"app.000", "of 120"}, "*.007.*": {"app.007", "of 1"},
	} {
		if first := all.press("Filter", "filter", filter).shows(want[1]).rows("name")[0]; !strings.HasPrefix(first, want[0]) {
			t.Errorf("%s finds %s first", filter, first)
		}
	}
	all.press("Filter", "filter", "topic://orders").shows("Nothing matches")
	all.follow("3").shows("101 to 121").follow("2").shows("51 to 100")
}

func TestSearchesForTextAndKeepsTheSearch(t *testing.T) {
	b, c := start(t, "seeker")
	c.fill("q", 60)
	c.call("SEND", "first;", "destination:/queue/q", "orderNo:1098765")
	c.call("SEND", "a=Order 1098765;", "destination:/queue/q")
	list := b.open("messages?name=q")
	found := list.press("Search", "selector", "1098765").lists("first;a=Order 1098765;")
	list.press("Search", "selector", `"A=order"`).lists("a=Order 1098765;")
	list.press("Search", "selector", "orderNo = 1098765").shows("orderNo is a string", "single quotes")
	list.press("Search", "selector", "N = '1'").shows("Case matters: try n")
	list.press("Search", "selector", "orderNo = A17").shows("property A17. If that is a value, put it in single quotes")
	list.press("Search", "selector", "JMSPriority = '4'").shows("JMSPriority is a number", "Leave out the quotes")
	list.press("Search", "selector", "a=Order").follow("Search for it as text").lists("a=Order 1098765;")
	list.press("Search", "selector", "orderNo is not null").lists("first;")

	second := list.press("Search", "selector", "#").follow("Next").lists(numbered(50, 60))
	second.shows("Page 2").follow("Previous").shows("Page 1")
	second.press("Delete", "id", second.ticks()[0]).follow("Cancel").lists(numbered(50, 60)).shows("Page 2")
	second.follow("ID:").press("Move").follow("Cancel").follow("q").lists(numbered(50, 60))
	found.press("Delete", "scope", "all").shows("2 messages, of the 62").press("Delete").finish("2 messages deleted")
}

func TestTheSendFormNamesEachFault(t *testing.T) {
	b, c := start(t, "sender")
	c.fill("q", 1)
	form := b.open("send")
	for properties, want := range map[string]string{
		"a=1\na=2": "given twice", "=1": "has no name", "a:int=x": "is no int", "a:integer=1": `unknown type "integer"`,
	} {
		form.press("Send", "name", "q", "properties", properties).is(http.StatusBadRequest).shows(want)
	}
	form.press("Send", "name", "q", "priority", "12").shows("priority is from 0 to 9")
	file := b.open("messages?name=q").follow("ID:").follow("Download").Header.Get("Content-Disposition")
	if !strings.HasPrefix(file, `attachment; filename="ID-`) || !strings.HasSuffix(file, `.txt"`) {
		t.Errorf("the download is %s", file)
	}
}

func TestTheDiskPageHasTheReserveAndTheWholeFolder(t *testing.T) {
	b, c := start(t, "filler")
	c.fill("q", 1)
	rows := b.await("disk", "journal/reserve").shows("queue://q", "In all").rows("name")
	if !slices.Contains(rows, "journal") {
		t.Errorf("the page lists %q", rows)
	}
}

func TestEveryStuckQueueIsCountedAndMarked(t *testing.T) {
	b, c := start(t, "leaver")
	for n := range 12 {
		c.fill(fmt.Sprint("q", n), 1)
	}
	b.open("destinations").follow("Create").press("Create", "name", "empty")
	for _, row := range b.open("").follow("All 12 that are stuck").shows("1 to 12 of 12").rows("name") {
		if !strings.HasSuffix(row, "stuck") {
			t.Errorf("the row %q has no badge", row)
		}
	}
}

func TestAStompClientIsAProducerOnceItHasSent(t *testing.T) {
	b, c := start(t, "both")
	c.call("SUBSCRIBE", "", "destination:/queue/other", "id:1")
	b.open("producers").shows("No producers")
	c.fill("q", 1)
	b.open("producers").shows("1 to 1 of 1").follow("Blocked").shows("None is blocked")
}

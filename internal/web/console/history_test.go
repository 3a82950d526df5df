package console_test

import (
	"net/http"
	"slices"
	"testing"
)

func TestATimelineLeadsToAReplayAndToErasing(t *testing.T) {
	b, c := start(t, "app")
	c.call("SEND", "<b>one</b>", "destination:/queue/kept.orders", "persistent:true", "correlation-id:order-1")
	b.open("confirm?action=purge&name=kept.orders").press("Purge").finish("1 message deleted")
	found := b.open("./").follow("Trace").press("Search", "text", "order-1").shows("<b>one</b>", "client app", "operator admin")
	if steps := found.rows("step"); !slices.Equal(steps, []string{"sent", "deleted"}) {
		t.Errorf("the timeline is %q", steps)
	}
	found.follow("Replay").shows("1 message would be sent again").press("Replay").finish("1 message replayed")
	form := found.follow("Choose by time")
	form.press("Count", "name", "kept.orders", "since", "lately").is(http.StatusOK).shows("neither a time ago")
	form.press("Count", "name", "kept.orders", "since", "1h", "to", "elsewhere ").shows("queue://elsewhere does not exist").
		press("Replay").finish("1 message replayed")
	b.open("messages?name=elsewhere").lists("<b>one</b>")
	b.open("trace?text=order-1").shows("A replay of").follow("queue://elsewhere").shows("<b>one</b>")
	found.follow("Erase").press("Erase from history").finish("1 message erased")
	b.open("trace?text=none").shows("No such message")
}

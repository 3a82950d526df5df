package network_test

import (
	"context"
	"testing"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/network"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// heardOf returns the origin and subject of each advisory about a queue or a consumer, up to the one about the queue end.
func (r receiver) heardOf() (heard map[string]int) {
	ctx, cancel := context.WithTimeout(r.user.t.Context(), patience)
	defer cancel()
	for heard = map[string]int{}; ; {
		m := testkit.Must(r.Receive(ctx)).Message
		origin, _ := m.Properties().Get("originBrokerName").(string)
		switch subject := wire.SubjectOf(m).(type) {
		case info.Consumer:
			heard[origin+" consumer"]++
		case info.Destination:
			if subject.Name.Path == "end" {
				return heard
			}
			heard[origin+" "+subject.Name.Path]++
		}
	}
}

func TestStaticallyIncludedAdvisoriesCrossOnceExceptThoseOfDemand(t *testing.T) {
	t.Parallel()
	for _, attributes := range []string{"", duplex} {
		a, b := pair(t)
		a.dials(b, attributes, list("staticallyIncluded", "topic://ActiveMQ.Advisory.>"))
		start(b, a)
		b.user().subscribe("topic://>")
		watcher := b.user().subscribe("topic://ActiveMQ.Advisory.Queue,ActiveMQ.Advisory.Consumer.Queue.>")
		a.awaitDemand("topic://>", 1)
		user := a.user()
		user.send("q", 0, 1)
		user.subscribe("q")
		user.send("end", 0, 1)
		if heard := watcher.heardOf(); heard["a q"] != 1 || heard["a consumer"] != 0 {
			t.Errorf("with %q it has heard %v", attributes, heard)
		}
	}
}

func TestOnlyATrustedPeersAdvisoriesArePublished(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	b.elements = guarded
	a.dials(b, `userName="bridge" password="p = q"`, list("staticallyIncluded", "topic://ActiveMQ.Advisory.Queue"))
	start(b, a)
	root := b.root()
	watcher := root.subscribe("topic://ActiveMQ.Advisory.Queue")
	a.awaitDemand("topic://ActiveMQ.Advisory.Queue", 1)
	a.user().send("q", 0, 1)
	a.await("it has crossed", func(s network.Status) bool { return s.Forwarded == 1 })
	root.send("end", 0, 1)
	if heard := watcher.heardOf(); heard["a q"] != 0 {
		t.Errorf("it has heard %v", heard)
	}
}

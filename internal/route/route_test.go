package route

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
	"github.com/godwit-mq/godwit/internal/selector"
)

func named(text string) destination.Name { return destination.Parse(text, destination.Queue) }

// world is a registry with some queues, and a visitor that notes where a message is kept.
type world struct {
	noQueues
	queues destination.Tree[destination.Name]
	kept   []string
}

func (w *world) Overlapping(pattern destination.Name) []destination.Name {
	return w.queues.Overlapping(pattern)
}

func (w *world) Enter(destination.Name, *VirtualTopic) bool { return true }

func (w *world) Keep(name destination.Name, _ *VirtualTopic) error {
	w.kept = append(w.kept, name.Path)
	return nil
}

func to(from, names string) Composite {
	return Composite{Name: named(from), ForwardTo: []Forward{{To: named(names)}}, ForwardOnly: true}
}

func TestAMessageIsKeptWhereTheRulesSay(t *testing.T) {
	never, err := selector.Parse("JMSPriority = 9")
	if err != nil {
		t.Fatal(err)
	}
	filtered := []Forward{{To: named("x"), Selector: never}}
	settings := DefaultSettings()
	settings.VirtualTopics = append(settings.VirtualTopics, VirtualTopic{Name: "news", Prefix: "Feed.*.", Postfix: ".in"})
	settings.Composites = []Composite{
		to("chain.*", "middle"), to("middle", "x,topic://VirtualTopic.T"),
		{Name: named("both"), ForwardTo: []Forward{{To: named("x")}}},
		{Name: named("lost"), ForwardTo: filtered, ForwardOnly: true},
		{Name: named("rest"), ForwardTo: filtered, ForwardOnly: true, SendWhenNotMatched: true},
	}
	router, err := New(settings)
	if err != nil {
		t.Fatal(err)
	}
	for from, want := range map[string]string{
		"plain": "plain", "both": "both x", "lost": "", "rest": "rest", "topic://news": "Feed.A.news.in news",
		"chain.1": "Consumer.A.VirtualTopic.T Consumer.B.VirtualTopic.> VirtualTopic.T x",
	} {
		w := new(world)
		for queue := range strings.FieldsSeq("Consumer.A.VirtualTopic.T Consumer.B.VirtualTopic.> Consumer.*.VirtualTopic.T " +
			"Consumer.C.VirtualTopic.U Feed.A.news.in Feed.A.news") {
			w.queues.Add(named(queue), named(queue))
		}
		plan, err := Build(router, named(from), w)
		if err == nil {
			err = plan.Walk(messagetest.New(message.Content{}), w)
		}
		if slices.Sort(w.kept); err != nil || strings.Join(w.kept, " ") != want {
			t.Errorf("%s: got %v, %v; want %s", from, w.kept, err, want)
		}
	}
}

func TestALoopIsRefusedButADiamondIsNot(t *testing.T) {
	for name, settings := range map[string]Settings{
		"itself":   {Composites: []Composite{to("a", "a")}},
		"circle":   {Composites: []Composite{to("a", "b"), to("b", "x,topic://c"), to("topic://c", "a")}},
		"wildcard": {Composites: []Composite{to("a.>", "a.audit")}},
		"mirror":   {Composites: []Composite{to("topic://copy.>", "audit")}, Mirror: &Mirror{Prefix: "copy."}},
	} {
		if _, err := New(settings); !errors.Is(err, ErrLoop) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	router, err := New(Settings{Composites: []Composite{to("a", "b,c"), to("b", "d"), to("c", "d")}})
	if err != nil {
		t.Fatal(err)
	}
	if plan, err := Build(router, named("a"), noQueues{}); err != nil || !plan.Converges {
		t.Fatalf("got %+v, %v", plan, err)
	}
}

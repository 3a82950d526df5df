package network

import (
	"reflect"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
)

func TestTermsSurviveTheWire(t *testing.T) {
	terms := Terms{
		Name: "naïve = ${x}", User: "u", Password: " a\\b\n#", Duplex: true, MessageTTL: -1, ConsumerTTL: 3, Prefetch: 4, AdvisoryPrefetch: 5,
		Included:   []Entry{{destination.Name{Kind: destination.Topic, Path: "a.>"}, true}, {Name: destination.Name{Kind: destination.Queue, Path: "b"}}},
		Excluded:   []Entry{{Name: destination.Name{Kind: destination.Queue, Path: "c"}}},
		StaticOnly: true, Filter: "Queue.>", PriorityBase: -7, SyncDurables: true, Separator: "|",
	}
	if got, err := decodeTerms(terms.encode()); err != nil || !reflect.DeepEqual(got, terms) {
		t.Errorf("got %+v, %v from\n%s", got, err, terms.encode())
	}
}

func FuzzTerms(f *testing.F) {
	f.Add("name=NC\nmessageTTL=2\nexcludedDestinations=[queue\\://a, topic\\://b?forceDurable\\=true]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if terms, err := decodeTerms(text); err == nil {
			terms.lists().permits(terms.demandTopics())
			if terms.Prefetch < 0 || terms.AdvisoryPrefetch < 0 {
				t.Errorf("got %+v", terms)
			}
		}
	})
}

package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestEachBrokenGuaranteeGetsItsVerdictAndNoOther(t *testing.T) {
	one, two, other := Label{"p", 1}, Label{"p", 2}, Label{"q", 1}
	by := func(broker string, term uint64, began, ended time.Duration, label Label) Operation {
		return Operation{Kind: Send, Messages: []Label{label}, Broker: broker, Term: term, Began: began, Ended: ended, Confirmed: true}
	}
	sent := func(label Label) Operation { return by("a", 1, 0, 1, label) }
	moved := func(label Label) Operation {
		o := sent(label)
		o.Kind = Move
		return o
	}
	unanswered := func(o Operation) Operation {
		o.Confirmed = false
		return o
	}
	type operations = []Operation
	for _, test := range []struct {
		name       string
		operations operations
		final      []Label
		want       Verdict
	}{
		{"producers interleave", operations{sent(one), sent(two), sent(other), moved(one)}, []Label{one, two, other}, ""},
		{"an unanswered send is stored or not", operations{unanswered(sent(one)), unanswered(sent(two))}, []Label{two}, ""},
		{"an unanswered send comes late", operations{unanswered(sent(one)), sent(two)}, []Label{two, one}, ""},
		{"a resent message is stored once", operations{unanswered(sent(one)), sent(one), sent(one)}, []Label{one}, ""},
		{"an unanswered commit is undone", operations{sent(one), unanswered(moved(one)), moved(one)}, []Label{one}, ""},
		{"an old leader's answer is slow", operations{by("a", 1, 1, 9, one), by("b", 2, 2, 3, other)}, []Label{one, other}, ""},
		{"a deposed leader does not answer", operations{by("b", 2, 2, 3, other), unanswered(by("a", 1, 4, 5, one))}, []Label{other}, ""},

		{"a confirmed send is gone", operations{sent(one), unanswered(sent(one)), sent(two)}, []Label{two}, Lost},
		{"a delivered message is gone", operations{unanswered(sent(one)), unanswered(moved(one))}, nil, Lost},
		{"a resent message is stored twice", operations{unanswered(sent(one)), sent(one), sent(two)}, []Label{one, two, one}, Duplicated},
		{"a confirmed commit is undone", operations{sent(one), moved(one), moved(one)}, []Label{one}, Duplicated},
		{"a message overtakes", operations{sent(one), sent(two), sent(other)}, []Label{two, other, one}, Reordered},
		{"a stranger is stored", operations{sent(one)}, []Label{one, two}, Invented},
		{"a stranger is delivered", operations{unanswered(moved(one))}, nil, Invented},
		{"two confirm in one term", operations{by("a", 1, 1, 2, one), by("b", 1, 3, 4, two)}, []Label{one, two}, TwoLeaders},
		{"a deposed leader confirms", operations{by("a", 1, 4, 9, one), by("c", 3, 5, 6, two), by("b", 2, 2, 3, other)}, []Label{one, two, other}, TwoLeaders},
	} {
		t.Run(test.name, func(t *testing.T) {
			var want []Verdict
			if test.want != "" {
				want = append(want, test.want)
			}
			if found := (History{test.operations, test.final}).Check(); !slices.Equal(slices.Collect(maps.Keys(found)), want) {
				t.Errorf("got %v, want %v", found, want)
			}
		})
	}
}

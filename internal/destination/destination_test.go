package destination

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// naive matches two paths element by element. With both set, the wildcards of the second count too.
func naive(pattern, name []string, both bool) bool {
	switch {
	case len(pattern) > 0 && pattern[0] == ">", both && len(name) > 0 && name[0] == ">":
		return true
	case len(pattern) == 0 || len(name) == 0:
		return len(pattern) == len(name)
	}
	return (pattern[0] == name[0] || pattern[0] == "*" || both && name[0] == "*") && naive(pattern[1:], name[1:], both)
}

func split(n Name) []string { return strings.Split(n.Path, ".") }

func randomName(random *rand.Rand) Name {
	path := make([]string, 1+random.IntN(4))
	for i := range path {
		path[i] = []string{"a", "a", "b", "", "a*", "*", ">"}[random.IntN(7)]
	}
	return Name{Queue + Kind(random.IntN(2)), strings.Join(path, ".")}
}

func TestATreeAgreesWithANaiveMatcher(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var tree Tree[int]
	held := map[int]Name{}
	for step := range 3000 {
		held[step] = randomName(random)
		if tree.Add(held[step], step); step >= 200 {
			tree.Remove(held[step-200], step-200)
			delete(held, step-200)
		}
		asked := randomName(random)
		check := func(query string, got []int, matches func(Name) bool) {
			var want []int
			for value, name := range held {
				if name.Kind == asked.Kind && matches(name) {
					want = append(want, value)
				}
			}
			slices.Sort(want)
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("%s(%s): got %v, want %v", query, asked, got, want)
			}
		}
		check("Covering", tree.Covering(asked), func(n Name) bool { return naive(split(n), split(asked), false) })
		check("Within", tree.Within(asked), func(n Name) bool { return naive(split(asked), elements(n.Path), false) })
		check("Overlapping", tree.Overlapping(asked), func(n Name) bool { return naive(split(asked), split(n), true) })
	}
	for value, name := range held {
		tree.Remove(name, value)
	}
	if left := len(tree.roots[Queue].children) + len(tree.roots[Topic].children); left > 0 {
		t.Fatalf("an empty tree has %d branches", left)
	}
}

func TestTheMostSpecificPatternComesFirst(t *testing.T) {
	want := []string{"a.b", "a.b.>", "a.*", "a.>", "*.b", ">"}
	var tree Tree[string]
	for _, path := range slices.Backward(want) {
		tree.Add(Name{Queue, path}, path)
	}
	if got := tree.Covering(Name{Queue, "a.b"}); !slices.Equal(got, want) {
		t.Fatalf("got %v", got)
	}
}

func TestACompositeListsItsDistinctMembers(t *testing.T) {
	got, err := Name{Queue, "a, topic://a ,,a"}.Members()
	if err != nil || !slices.Equal(got, []Name{{Queue, "a"}, {Topic, "a"}}) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestEmptyAndOversizedNamesAreRefused(t *testing.T) {
	for _, name := range []Name{
		{}, {Queue, ""}, {Queue, " , "}, {Queue, strings.Repeat("a", MaxNameBytes+1)}, {Queue, strings.Repeat("a,", MaxMembers)},
	} {
		if _, err := name.Members(); !errors.Is(err, ErrInvalid) {
			t.Errorf("%.20q: got %v", name.Path, err)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("topic://a.*.>, queue://b", "a.b")
	f.Add(">.a", "")
	f.Fuzz(func(t *testing.T, text, path string) {
		members, err := Parse(text, Queue).Members()
		if (err == nil) == (len(members) == 0) {
			t.Fatalf("got %v, %v", members, err)
		}
		for _, member := range members {
			if member.IsComposite() || Parse(member.String(), Topic) != member || !member.Matches(member) {
				t.Fatalf("%q is no plain name", member)
			}
			if other := (Name{member.Kind, path}); member.Matches(other) != naive(split(member), split(other), false) {
				t.Fatalf("%q and %q match wrongly", member, other)
			}
		}
	})
}

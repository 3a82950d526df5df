package destination

import "testing"

func TestMatchesAgreesWithTheTree(t *testing.T) {
	parts := []string{"", "a", "b", anyOne, anyRest}
	names := []Name{{Kind: Queue, Path: "a"}}
	for _, first := range parts {
		names = append(names, Name{Kind: Topic, Path: first})
		for _, second := range parts {
			names = append(names, Name{Kind: Topic, Path: first + "." + second})
			for _, third := range parts {
				names = append(names, Name{Kind: Topic, Path: first + "." + second + "." + third})
			}
		}
	}
	for _, pattern := range names {
		var tree Tree[bool]
		tree.Add(pattern, true)
		for _, name := range names {
			if got, want := pattern.Matches(name), len(tree.Covering(name)) > 0; got != want {
				t.Errorf("%s matches %s: got %t, want %t", pattern, name, got, want)
			}
		}
	}
}

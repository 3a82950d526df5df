package security

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Roster is an Authorizer that can tell who has a right.
type Roster interface {
	// Readers returns those who may read a destination, or all that a pattern can match.
	Readers(name destination.Name) Holders
}

// Readers implements Roster.
func (r *Rights) Readers(name destination.Name) Holders {
	var all Grant
	if r.patterns[name.Kind].gather(&all); r.exact[name] != nil {
		all.Add(*r.exact[name])
	}
	if r.Allows(new(Principal), Read, name) {
		return Holders{Groups: []string{Everyone}}
	}
	allowed := func(names []string, principal func(string) *Principal) []string {
		slices.Sort(names)
		return slices.DeleteFunc(slices.Compact(names), func(each string) bool { return !r.Allows(principal(each), Read, name) })
	}
	return Holders{
		Groups: allowed(all[Read].Groups, func(group string) *Principal { return &Principal{Groups: []string{group}} }),
		Users:  allowed(all[Read].Users, func(user string) *Principal { return &Principal{Name: user} }),
	}
}

func (b *branch) gather(into *Grant) {
	if b == nil {
		return
	}
	for _, grant := range []*Grant{b.here, b.below} {
		if grant != nil {
			into.Add(*grant)
		}
	}
	for _, child := range b.named {
		child.gather(into)
	}
	b.anyOne.gather(into)
}

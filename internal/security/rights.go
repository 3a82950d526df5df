package security

import (
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Everyone is the group that holds every principal.
const Everyone = "*"

// Holders are those who have a right.
type Holders struct{ Groups, Users []string }

// Grant has the holders of each Right.
type Grant [Admin + 1]Holders

// Add gives the rights of another grant too.
func (g *Grant) Add(other Grant) {
	for right, holders := range other {
		g[right].Groups = append(g[right].Groups, holders.Groups...)
		g[right].Users = append(g[right].Users, holders.Users...)
	}
}

func (g *Grant) gives(principal *Principal, right Right) bool {
	if g == nil {
		return false
	}
	for _, group := range g[right].Groups {
		if group == Everyone || slices.Contains(principal.Groups, group) {
			return true
		}
	}
	return slices.Contains(g[right].Users, principal.Name)
}

// Rights is an Authorizer in which all the grants that match a destination add up. The zero value allows only the use
// of temporary destinations. It must not be changed once it is in use.
type Rights struct {
	// temporary governs all temporary destinations, to which no other grant applies. If it is nil they are open.
	temporary *Grant

	patterns [destination.TempTopic + 1]branch
	exact    map[destination.Name]*Grant
}

// branch is one element of the patterns that start alike. Unlike destination.Tree it is searched without allocating,
// and it knows that "*" does not cover ">".
type branch struct {
	// here is for the pattern that ends with this element, and below for the one that goes on with ">".
	here, below *Grant
	named       map[string]*branch
	anyOne      *branch
}

// Add grants rights on all that a name or pattern matches.
func (r *Rights) Add(pattern destination.Name, grant Grant) {
	b := &r.patterns[pattern.Kind]
	for element := range strings.SplitSeq(pattern.Path, ".") {
		if element == ">" {
			b.below = merged(b.below, grant)
			return
		}
		b = b.child(element)
	}
	b.here = merged(b.here, grant)
}

// AddExact grants rights on one name, in which wildcards stand only for themselves.
func (r *Rights) AddExact(name destination.Name, grant Grant) {
	if r.exact == nil {
		r.exact = map[destination.Name]*Grant{}
	}
	r.exact[name] = merged(r.exact[name], grant)
}

// AddTemporary grants rights on temporary destinations, and so closes them to all others.
func (r *Rights) AddTemporary(grant Grant) { r.temporary = merged(r.temporary, grant) }

func merged(into *Grant, grant Grant) *Grant {
	if into == nil {
		into = new(Grant)
	}
	into.Add(grant)
	return into
}

func (b *branch) child(element string) *branch {
	if element == "*" {
		if b.anyOne == nil {
			b.anyOne = new(branch)
		}
		return b.anyOne
	}
	if b.named == nil {
		b.named = map[string]*branch{}
	}
	if b.named[element] == nil {
		b.named[element] = new(branch)
	}
	return b.named[element]
}

// Allows implements Authorizer. A pattern is allowed only if one grant covers all that it can match.
func (r *Rights) Allows(principal *Principal, right Right, name destination.Name) bool {
	switch {
	case principal == nil:
		return false
	case name.Kind.IsTemporary():
		return r.temporary == nil || r.temporary.gives(principal, right)
	}
	return r.patterns[name.Kind].gives(principal, right, name.Path, true) || r.exact[name].gives(principal, right)
}

// gives follows the rest of a path, if there is more of it.
func (b *branch) gives(principal *Principal, right Right, path string, more bool) bool {
	switch {
	case b == nil:
		return false
	case b.below.gives(principal, right):
		return true
	case !more:
		return b.here.gives(principal, right)
	}
	element, rest, more := strings.Cut(path, ".")
	return element != ">" && (b.named[element].gives(principal, right, rest, more) || b.anyOne.gives(principal, right, rest, more))
}

package destination

import (
	"slices"
	"strings"
)

const (
	anyOne  = "*"
	anyRest = ">"
)

// Tree holds values under names and patterns, and finds them at a cost that depends on the matches, not on its size.
// The zero value is empty. It is not safe for concurrent change.
type Tree[T comparable] struct {
	roots [TempTopic + 1]node[T]
}

type node[T comparable] struct {
	values   []T
	children map[string]*node[T]
}

// elements splits a path. Whatever follows ">" adds nothing to a pattern, so it is left out.
func elements(path string) []string {
	all := strings.Split(path, ".")
	if i := slices.Index(all, anyRest); i >= 0 {
		return all[:i+1]
	}
	return all
}

// Add puts a value under a name or pattern.
func (t *Tree[T]) Add(name Name, value T) {
	n := &t.roots[name.Kind]
	for _, element := range elements(name.Path) {
		if n.children == nil {
			n.children = map[string]*node[T]{}
		}
		if n.children[element] == nil {
			n.children[element] = &node[T]{}
		}
		n = n.children[element]
	}
	n.values = append(n.values, value)
}

// IsEmpty reports whether the tree has no value.
func (t *Tree[T]) IsEmpty() bool {
	return !slices.ContainsFunc(t.roots[:], func(root node[T]) bool { return len(root.children) > 0 })
}

// Remove undoes Add.
func (t *Tree[T]) Remove(name Name, value T) { t.roots[name.Kind].remove(elements(name.Path), value) }

func (n *node[T]) remove(path []string, value T) {
	if len(path) == 0 {
		if i := slices.Index(n.values, value); i >= 0 {
			n.values = slices.Delete(n.values, i, i+1)
		}
	} else if child := n.children[path[0]]; child != nil {
		child.remove(path[1:], value)
		if len(child.values) == 0 && len(child.children) == 0 {
			delete(n.children, path[0])
		}
	}
}

// Covering returns the values whose pattern matches the name, the most specific pattern first. It allocates only for those.
func (t *Tree[T]) Covering(name Name) []T {
	return t.roots[name.Kind].covering(name.Path, true, nil)
}

// covering follows the rest of a path, if there is more of it.
func (n *node[T]) covering(path string, more bool, found []T) []T {
	if n == nil {
		return found
	}
	if !more {
		found = append(found, n.values...)
	} else {
		element, rest, more := strings.Cut(path, ".")
		if element != anyOne && element != anyRest {
			found = n.children[element].covering(rest, more, found)
		}
		found = n.children[anyOne].covering(rest, more, found)
	}
	if rest := n.children[anyRest]; rest != nil {
		found = append(found, rest.values...)
	}
	return found
}

// Within returns the values whose name the pattern matches, in no particular order.
func (t *Tree[T]) Within(pattern Name) []T {
	return t.roots[pattern.Kind].within(elements(pattern.Path), false, nil)
}

// Overlapping is like Within, but also finds the values under patterns that share a name with this one.
func (t *Tree[T]) Overlapping(pattern Name) []T {
	return t.roots[pattern.Kind].within(elements(pattern.Path), true, nil)
}

func (n *node[T]) within(path []string, overlap bool, found []T) []T {
	if n == nil {
		return found
	}
	if overlap && (len(path) == 0 || path[0] != anyRest) && n.children[anyRest] != nil {
		found = append(found, n.children[anyRest].values...)
	}
	switch {
	case len(path) == 0:
		found = append(found, n.values...)
	case path[0] == anyRest:
		found = append(found, n.values...)
		for _, child := range n.children {
			found = child.within(path, overlap, found)
		}
	case path[0] == anyOne:
		for element, child := range n.children {
			if !overlap || element != anyRest {
				found = child.within(path[1:], overlap, found)
			}
		}
	default:
		if found = n.children[path[0]].within(path[1:], overlap, found); overlap {
			found = n.children[anyOne].within(path[1:], overlap, found)
		}
	}
	return found
}

// Matches reports whether the pattern n covers the name, as Tree.Covering has it. It allocates nothing.
func (n Name) Matches(name Name) bool {
	path, more := name.Path, true
	for wanted := range strings.SplitSeq(n.Path, ".") {
		if wanted == anyRest {
			return n.Kind == name.Kind
		}
		if !more {
			return false
		}
		var element string
		element, path, more = strings.Cut(path, ".")
		if wanted != anyOne && wanted != element {
			return false
		}
	}
	return !more && n.Kind == name.Kind
}

// Distinct drops the repeats from a list, such as a tree gives for several patterns.
func Distinct[T comparable](list []T) []T {
	if len(list) < 2 {
		return list
	}
	seen := make(map[T]bool, len(list))
	return slices.DeleteFunc(list, func(element T) bool {
		repeated := seen[element]
		seen[element] = true
		return repeated
	})
}

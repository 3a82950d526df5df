package jolokia

import (
	"strconv"
	"strings"
)

// describedDepth reaches the attributes of a class in the cache.
const describedDepth = 4

// list describes beans. Its path is a domain, then keys in any order, and then a way into the description.
// It returns what is left of the path.
func (x *exchange) list(r *request, path []string) (value any, rest []string, err error) {
	name := []string{"*", "*"}
	named := copy(name, path)
	beans, pattern, err := x.find(strings.Join(name, ":"))
	switch {
	case err != nil:
		return nil, nil, err
	case !pattern && len(beans) == 0:
		return nil, nil, fail(notFound, noBean, "%.500s", strings.Join(name, ":"))
	}
	// Consoles draw their tree from the order of the keys.
	nameOf := keys.String
	if r.option(x.query, "canonicalNaming") == "true" {
		nameOf = keys.canonical
	}
	// With listCache each class is described once. A shallow list would lose those descriptions, and so has no cache.
	depth, _ := strconv.Atoi(r.option(x.query, "maxDepth"))
	cached := r.option(x.query, "listCache") == "true" && len(path) == named && (depth <= 0 || depth > describedDepth)
	byName, byClass := object{}, object{}
	for _, b := range beans {
		class := b.class.javaName
		if byClass[class] == nil {
			byClass[class] = b.class.describe()
		}
		if cached {
			byName[nameOf(b.keys)] = class
		} else {
			byName[nameOf(b.keys)] = byClass[class]
		}
	}
	switch {
	case cached:
		return object{"cache": byClass, "domains": object{domain: byName}}, nil, nil
	case !pattern:
		return byClass[beans[0].class.javaName], path[named:], nil
	case name[0] == domain:
		return byName, everyMember(1, path[named:]), nil
	}
	return object{domain: byName}, everyMember(2, path[named:]), nil
}

// everyMember gives a path that applies rest so many levels down.
func everyMember(levels int, rest []string) []string {
	if len(rest) == 0 {
		return nil
	}
	return append([]string{"*", "*"}[:levels:levels], rest...)
}

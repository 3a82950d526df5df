package jolokia

import (
	"bufio"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// object is a JSON object. A value is an object, a []any, or a leaf that encoding/json can write.
type object = map[string]any

// descend follows an inner path. "*" keeps a level, with those of its members in which the rest of the path is found.
func descend(value any, path []string) (_ any, found bool) {
	if len(path) == 0 {
		return value, true
	}
	step, rest := path[0], path[1:]
	switch v := value.(type) {
	case object:
		if member, found := v[step]; found {
			return descend(member, rest)
		}
		kept := object{}
		for name, member := range v {
			if step != "*" {
				break
			}
			if inner, found := descend(member, rest); found {
				kept[name] = inner
			}
		}
		return kept, len(kept) > 0
	case []any:
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(v) {
			return descend(v[i], rest)
		}
		var kept []any
		for i := 0; i < len(v) && step == "*"; i++ {
			if inner, found := descend(v[i], rest); found {
				kept = append(kept, inner)
			}
		}
		return kept, len(kept) > 0
	}
	return nil, false
}

// prune puts 1 in the place of each object below a depth, as a list request's maxDepth does.
func prune(value any, depth int) any {
	members, isObject := value.(object)
	switch {
	case !isObject:
		return value
	case depth == 0:
		return 1
	}
	pruned := make(object, len(members))
	for name, member := range members {
		pruned[name] = prune(member, depth-1)
	}
	return pruned
}

// writeValue writes the first levels of objects member by member, so that the text of many beans is never in memory.
// The writer keeps the first error.
func writeValue(w *bufio.Writer, value any, levels int) {
	members, isObject := value.(object)
	if !isObject || levels == 0 {
		text, _ := json.Marshal(value) // No value is of a kind that JSON lacks.
		_, _ = w.Write(text)
		return
	}
	_ = w.WriteByte('{')
	for i, name := range slices.Sorted(maps.Keys(members)) {
		if i > 0 {
			_ = w.WriteByte(',')
		}
		writeValue(w, name, 0)
		_ = w.WriteByte(':')
		writeValue(w, members[name], levels-1)
	}
	_ = w.WriteByte('}')
}

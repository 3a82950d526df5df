package jolokia

import (
	"regexp"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
)

// domain is that of all beans.
const domain = "org.apache.activemq"

// maxNameBytes leaves room for any destination, escaped.
const maxNameBytes = 8 * destination.MaxNameBytes

// keys are the names and values of a bean's keys, which alternate, in the order in which ActiveMQ registers them.
type keys []string

func (k keys) String() string {
	var text strings.Builder
	for i, part := range k {
		if i > 0 {
			text.WriteByte(",="[i%2])
		}
		text.WriteString(part)
	}
	return text.String()
}

// canonical has the keys in the order of their names.
func (k keys) canonical() string {
	pairs := slices.Collect(slices.Chunk(k, 2))
	slices.SortFunc(pairs, func(a, b keys) int { return strings.Compare(a[0], b[0]) })
	return slices.Concat(pairs...).String()
}

// reference gives the name as the value of an attribute.
func (k keys) reference() object { return object{"objectName": domain + ":" + k.canonical()} }

var valueEscapes = strings.NewReplacer("\n", "_", ":", "_", ",", "_", "'", "_", `"`, "_", "?", "&qe;", "=", "&amp;", "*", "&ast;")

// encode writes a name as the value of a key, as ActiveMQ does. Java refuses a name with a newline, and the whole list that has it.
func encode(name string) string { return valueEscapes.Replace(name) }

// glob is a text in which * and ? are wildcards.
type glob struct {
	text string
	// wild is nil if it has none.
	wild *regexp.Regexp
}

var wildcards = strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".")

func parseGlob(text string) (g glob, err error) {
	if g.text = text; strings.ContainsAny(text, "*?") {
		g.wild, err = regexp.Compile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(text)) + "$")
	}
	return g, err
}

func (g glob) matches(text string) bool {
	return g.text == text || g.text == "*" || g.wild != nil && g.wild.MatchString(text)
}

// objectName is a JMX name or pattern: a domain, a colon, and keys in any order.
type objectName struct {
	domain glob
	keys   map[string]glob
	// open lets a bean have further keys. pattern is set if it may match several.
	open, pattern bool
}

func parseName(text string) (n objectName, err error) {
	const maxKeys = 32
	malformed := fail(badRequest, "javax.management.MalformedObjectNameException", "%.200q is not of the form domain:key=value,...", text)
	before, list, found := strings.Cut(text, ":")
	if !found || len(text) > maxNameBytes || strings.Count(list, ",") >= maxKeys {
		return n, malformed
	}
	if n.domain, err = parseGlob(before); err != nil {
		return n, malformed
	}
	n.keys, n.pattern = map[string]glob{}, strings.ContainsAny(text, "*?")
	for part := range strings.SplitSeq(list, ",") {
		if part == "*" {
			n.open = true
			continue
		}
		key, value, found := strings.Cut(part, "=")
		_, repeated := n.keys[key]
		if n.keys[key], err = parseGlob(value); err != nil || !found || repeated || key == "" || strings.ContainsAny(key, "*?") {
			return n, malformed
		}
	}
	return n, nil
}

// allows reports whether the name could match a bean that has just these keys.
func (n objectName) allows(names ...string) bool {
	for key := range n.keys {
		if !slices.Contains(names, key) {
			return false
		}
	}
	return n.domain.matches(domain) && (n.open || len(n.keys) == len(names))
}

// matches is for the keys of a bean that the name allows.
func (n objectName) matches(k keys) bool {
	for ; len(k) > 0; k = k[2:] {
		if value, named := n.keys[k[0]]; named && !value.matches(k[1]) {
			return false
		}
	}
	return true
}

package wire

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/xmltree"
)

// Dialect is one of WS-Topics, by the end of its URI.
type Dialect string

// The dialects.
const (
	Simple   Dialect = "Simple"
	Concrete Dialect = "Concrete"
	Full     Dialect = "Full"
)

const (
	dialects     = "http://docs.oasis-open.org/wsn/t-1/TopicExpression/"
	invalidTopic = "InvalidTopicExpressionFault"
)

// ReadTopics reads a topic expression. Each step of a path becomes an element of the name, and a root's namespace
// becomes one before them, in braces. The Simple dialect, or none, takes any of the broker's own names, as CXF does.
func ReadTopics(e *xmltree.Element) (destination.Name, Dialect, error) {
	if e == nil || len(e.Children) > 0 || len(e.Text) > 2*destination.MaxNameBytes {
		return destination.Name{}, "", Refuse(invalidTopic, "a topic is needed, as a text of at most %d bytes", destination.MaxNameBytes)
	}
	uri, text := cmp.Or(strings.TrimSpace(e.Attribute("Dialect")), dialects+string(Simple)), strings.TrimSpace(e.Text)
	var paths []string
	switch uri {
	case dialects + string(Simple):
		namespace, local := splitRoot(e, text)
		paths = []string{namespace + local}
	case dialects + string(Concrete), dialects + string(Full):
		bytes := 0
		for alternative := range strings.SplitSeq(text, "|") {
			path, err := readPath(e, strings.TrimSpace(alternative))
			if err != nil {
				return destination.Name{}, "", err
			} else if bytes += len(path); bytes > destination.MaxNameBytes {
				return destination.Name{}, "", Refuse(invalidTopic, "the topics' names have more than %d bytes", destination.MaxNameBytes)
			}
			paths = append(paths, path)
		}
	default:
		return destination.Name{}, "", Refuse("TopicExpressionDialectUnknownFault", "the dialects are %s{Simple,Concrete,Full}", dialects)
	}
	name, dialect := destination.Name{Kind: destination.Topic, Path: strings.Join(paths, ",")}, Dialect(uri[len(dialects):])
	if dialect == Concrete && !IsOneTopic(name) {
		return name, "", Refuse(invalidTopic, "the Concrete dialect names one topic")
	}
	members, err := name.Members()
	for _, member := range members {
		if member.Kind != destination.Topic {
			err = fmt.Errorf("%s is not a topic", member)
		}
	}
	if err = cmp.Or(err, name.Check()); err != nil {
		return name, "", Refuse(invalidTopic, "%v", err)
	}
	return name, dialect, nil
}

// IsOneTopic reports whether a name is neither a pattern nor a list.
func IsOneTopic(name destination.Name) bool { return !name.IsComposite() && !name.IsPattern() }

// splitRoot takes a declared prefix off an expression, and returns its namespace as the start of a name.
func splitRoot(e *xmltree.Element, text string) (namespace, rest string) {
	prefix, rest, found := strings.Cut(text, ":")
	if !found {
		return "", text
	}
	uri := lookUp(e, prefix)
	if uri == "" {
		return "", text
	}
	return namespaceElement(uri) + ".", rest
}

func namespaceElement(uri string) string {
	return "{" + strings.NewReplacer(".", "%2E", "%2F", "/").Replace(url.PathEscape(uri)) + "}"
}

func readPath(e *xmltree.Element, text string) (string, error) {
	namespace, path := splitRoot(e, text)
	var descendants []string
	if start, found := strings.CutSuffix(path, "//."); found {
		path, descendants = start, []string{">"}
	} else if start, found := strings.CutSuffix(path, "//*"); found {
		path, descendants = start, []string{"*", ">"}
	}
	if strings.Contains(path, "//") {
		return "", Refuse("TopicNotSupportedFault", "// may only end a path, as //. or //*")
	}
	var steps []string
	if path != "" || descendants == nil {
		for step := range strings.SplitSeq(path, "/") {
			if step == "." && steps != nil {
				continue
			} else if step != "*" && !isName(step) {
				return "", Refuse(invalidTopic, "%.80q is not a step of a topic's path; only the root may have a prefix, which must be declared", step)
			}
			steps = append(steps, step)
		}
	}
	return namespace + strings.Join(append(steps, descendants...), "."), nil
}

// isName admits XML's names without a colon, and those that start with a digit, which other protocols' topics often do.
func isName(step string) bool {
	return step != "" && step[0] != '.' && !strings.ContainsFunc(step, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("_-.·", r)
	})
}

// AppendTopic appends the Topic of a notification. It undoes ReadTopics.
func AppendTopic(data []byte, topic destination.Name, dialect Dialect) []byte {
	data = append(append(append(data, `<wsnt:Topic Dialect="`+dialects...), dialect...), '"')
	path, prefix := topic.Path, ""
	if first, rest, found := strings.Cut(path, "}."); found && strings.HasPrefix(first, "{") {
		if uri, err := url.PathUnescape(first[1:]); err == nil && isDeclarable(uri) && namespaceElement(uri) == first+"}" {
			data = append(xmltree.AppendText(append(data, ` xmlns:tns="`...), uri), '"')
			path, prefix = rest, "tns:"
		}
	}
	if dialect != Simple {
		path = strings.ReplaceAll(path, ".", "/")
	}
	return append(xmltree.AppendText(append(data, '>'), prefix+path), "</wsnt:Topic>"...)
}

// isDeclarable leaves out the namespaces that XML lets no other prefix stand for.
func isDeclarable(uri string) bool {
	return uri != "" && uri != "http://www.w3.org/XML/1998/namespace" && uri != "http://www.w3.org/2000/xmlns/"
}

package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// Limits on a document that a client sends. What passes them fits a map message of any protocol.
const (
	maxDepth    = 32
	maxElements = 1 << 17
)

// Element is a part of a document in the manner of Java's XStream, which has the same tree for XML and for JSON.
type Element struct {
	name string
	// class, unless it is empty, is the Java class of a field's value.
	class string
	text  string
	// bare is set if JSON has the text without quotes.
	bare     bool
	children []Element
}

// XML returns the document with this root.
func (e Element) XML() []byte {
	var out bytes.Buffer
	e.writeXML(&out, "")
	return out.Bytes()
}

func (e Element) writeXML(out *bytes.Buffer, indent string) {
	out.WriteString(indent + "<" + e.name)
	if e.class != "" {
		out.WriteString(` class="` + e.class + `"`)
	}
	out.WriteByte('>')
	out.Write(xmltree.AppendText(out.AvailableBuffer(), e.text))
	for _, child := range e.children {
		out.WriteByte('\n')
		child.writeXML(out, indent+"  ")
	}
	if len(e.children) > 0 {
		out.WriteString("\n" + indent)
	}
	out.WriteString("</" + e.name + ">")
}

// JSON returns the document with this root. Children that share a name become an array.
func (e Element) JSON() []byte { return Element{children: []Element{e}}.appendJSON(nil) }

func (e Element) appendJSON(data []byte) []byte {
	if e.bare {
		return append(data, e.text...)
	}
	if len(e.children) == 0 {
		quoted, _ := json.Marshal(e.text) // Every string can be written.
		return append(data, quoted...)
	}
	data = append(data, '{')
	if e.class != "" {
		data = append(data, `"@class":"`+e.class+`",`...)
	}
	if e.name == "list" && interleaved(e.children) {
		e.children = asItems(e.children)
	}
	var names []string
	named := map[string][]Element{}
	for _, child := range e.children {
		if named[child.name] = append(named[child.name], child); len(named[child.name]) == 1 {
			names = append(names, child.name)
		}
	}
	for _, name := range names {
		group := named[name]
		data = append(data, `"`+name+`":`...)
		if len(group) > 1 {
			data = append(data, '[')
		}
		for _, child := range group {
			data = append(child.appendJSON(data), ',')
		}
		if len(group) > 1 {
			data = append(data[:len(data)-1], "],"...)
		}
	}
	return append(data[:len(data)-1], '}')
}

// interleaved reports whether grouping the elements by name would change their order.
func interleaved(elements []Element) bool {
	seen := map[string]bool{}
	for i, e := range elements {
		if seen[e.name] && elements[i-1].name != e.name {
			return true
		}
		seen[e.name] = true
	}
	return false
}

// asItems wraps each element in one of the same name, so that all are in one array.
func asItems(elements []Element) []Element {
	items := make([]Element, len(elements))
	for i := range elements {
		items[i] = Element{name: "item", children: elements[i : i+1]}
	}
	return items
}

// budget counts the elements of a JSON document.
type budget int

func (b *budget) spend(depth int) error {
	*b++
	if *b > maxElements || depth > maxDepth {
		return fmt.Errorf("the document has more than %d elements, or more than %d levels", maxElements, maxDepth)
	}
	return nil
}

// parseXML returns the root of a document.
func parseXML(document []byte) (Element, error) {
	root, err := xmltree.Parse(bytes.NewReader(document), xmltree.Limits{Bytes: len(document), Depth: maxDepth + 1, Nodes: maxElements})
	if err != nil {
		return Element{}, err
	}
	return fromXML(root), nil
}

func fromXML(from *xmltree.Element) Element {
	e := Element{name: from.Local, text: from.Text}
	for _, child := range from.Children {
		e.children = append(e.children, fromXML(child))
	}
	return e
}

// parseJSON returns the root of a document.
func parseJSON(document []byte) (Element, error) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	outer, err := new(budget).readJSON(decoder, "", 0, nil)
	if err != nil {
		return Element{}, err
	}
	if len(outer) != 1 || len(outer[0].children) != 1 {
		return Element{}, errors.New("the document must be an object with one member")
	}
	return outer[0].children[0], nil
}

// readJSON appends the element that a value stands for: one for each item, if it is an array.
func (b *budget) readJSON(decoder *json.Decoder, name string, depth int, into []Element) ([]Element, error) {
	token, err := decoder.Token()
	if err = errors.Join(err, b.spend(depth)); err != nil {
		return nil, err
	}
	e := Element{name: name}
	switch token {
	case json.Delim('['):
		for err == nil && decoder.More() {
			into, err = b.readJSON(decoder, name, depth+1, into)
		}
	case json.Delim('{'):
		for err == nil && decoder.More() {
			var key json.Token
			if key, err = decoder.Token(); err == nil {
				e.children, err = b.readJSON(decoder, fmt.Sprint(key), depth+1, e.children)
			}
		}
		into = append(into, e)
	case nil:
		return append(into, Element{name: "null"}), nil
	default:
		return append(into, Element{name: name, text: fmt.Sprint(token)}), nil
	}
	if err == nil {
		_, err = decoder.Token()
	}
	return into, err
}

// Package xmltree reads a client's XML into a tree, within limits, and writes a tree back.
//
// A DOCTYPE is refused, so no entity but XML's own is ever expanded. Comments and processing instructions are dropped.
// Prefixes and their declarations are kept, because text may refer to them.
package xmltree

import (
	"bytes"
	"encoding/xml"
)

const xmlNamespace = "http://www.w3.org/XML/1998/namespace"

// Element is an element and all that it holds.
type Element struct {
	// Space is the namespace that Prefix stands for.
	Space, Prefix, Local string
	// Attributes are as written, declarations of namespaces among them: the Space of a name is its prefix.
	Attributes []xml.Attr
	Parent     *Element
	Children   []*Element
	// Text comes before the first child, and Tail between this element's end and the next tag.
	Text, Tail string
}

// Is reports whether the element has that name. A nil one has none.
func (e *Element) Is(space, local string) bool {
	return e != nil && e.Local == local && e.Space == space
}

// Child returns the first child of that name, or nil. A nil element has no children.
func (e *Element) Child(space, local string) *Element {
	if e != nil {
		for _, child := range e.Children {
			if child.Is(space, local) {
				return child
			}
		}
	}
	return nil
}

// ChildText returns the text of the first child of that name, or "".
func (e *Element) ChildText(space, local string) string {
	if child := e.Child(space, local); child != nil {
		return child.Text
	}
	return ""
}

// Attribute returns the value of the attribute of that name and no prefix, or "".
func (e *Element) Attribute(local string) string {
	if e != nil {
		for _, attribute := range e.Attributes {
			if attribute.Name == (xml.Name{Local: local}) {
				return attribute.Value
			}
		}
	}
	return ""
}

// Namespaces returns what each prefix stands for at this element. The default namespace has the prefix "".
func (e *Element) Namespaces() map[string]string {
	namespaces := map[string]string{}
	for _, declaration := range e.declarations() {
		prefix, _ := declares(declaration.Name)
		namespaces[prefix] = declaration.Value
	}
	return namespaces
}

// declarations returns those that are in force at this element, its own first.
func (e *Element) declarations() (found []xml.Attr) {
	seen := map[string]bool{}
	for ; e != nil; e = e.Parent {
		for _, attribute := range e.Attributes {
			if prefix, ok := declares(attribute.Name); ok && !seen[prefix] {
				seen[prefix] = true
				found = append(found, attribute)
			}
		}
	}
	return found
}

func declares(attribute xml.Name) (prefix string, ok bool) {
	if attribute.Space == "xmlns" {
		return attribute.Local, true
	}
	return "", attribute == xml.Name{Local: "xmlns"}
}

// Append appends the element as a document of its own, which declares the namespaces that it has inherited.
func (e *Element) Append(data []byte) []byte {
	attributes := e.declarations()
	for _, attribute := range e.Attributes {
		if _, ok := declares(attribute.Name); !ok {
			attributes = append(attributes, attribute)
		}
	}
	return e.appendWith(data, attributes)
}

func (e *Element) appendWith(data []byte, attributes []xml.Attr) []byte {
	data = appendName(append(data, '<'), e.Prefix, e.Local)
	for _, attribute := range attributes {
		data = appendName(append(data, ' '), attribute.Name.Space, attribute.Name.Local)
		data = append(AppendText(append(data, `="`...), attribute.Value), '"')
	}
	data = AppendText(append(data, '>'), e.Text)
	for _, child := range e.Children {
		data = AppendText(child.appendWith(data, child.Attributes), child.Tail)
	}
	return append(appendName(append(data, "</"...), e.Prefix, e.Local), '>')
}

func appendName(data []byte, prefix, local string) []byte {
	if prefix != "" {
		data = append(append(data, prefix...), ':')
	}
	return append(data, local...)
}

// AppendText appends text, escaped for an element or for an attribute in either kind of quotes.
// A character that XML cannot hold becomes U+FFFD.
func AppendText[T string | []byte](data []byte, text T) []byte {
	if needsNoEscape(text) {
		return append(data, text...)
	}
	buffer := bytes.NewBuffer(data)
	_ = xml.EscapeText(buffer, []byte(text)) // A buffer cannot fail.
	return buffer.Bytes()
}

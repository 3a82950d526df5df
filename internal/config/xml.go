package config

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// node is an element, an attribute or a URI option. Spring lets most settings be either of the first two.
type node struct {
	// name has no namespace, as those differ between versions of ActiveMQ.
	name string
	file string
	line int
	text string
	// members are an element's attributes and then its children.
	members []*node
	// plain marks an attribute without a namespace, in which ActiveMQ gives a leading # a meaning. property marks a <property>.
	plain, property bool
	// merge is empty unless the element holds a collection. It is "true" if that adds to the one of the bean's parent.
	merge string
	// literal marks a text whose placeholders have been replaced already.
	literal bool
	// followsSecret marks an option that comes after a password, and so may be the rest of one that was not escaped.
	followsSecret bool
	// used marks a top-level element that something refers to.
	used bool
	// entered marks an element while its members are being read, where a reference could lead back to it.
	entered bool
	// template is the id of a bean's parent. inherited marks a node whose beans have got their parents' properties.
	template  string
	inherited bool
}

// member returns the first member of that name, or nil.
func (n *node) member(name string) *node {
	if i := slices.IndexFunc(n.members, func(m *node) bool { return m.name == name }); i >= 0 {
		return n.members[i]
	}
	return nil
}

// take removes the first member of that name and returns its text.
func (n *node) take(name string) string {
	taken := n.member(name)
	if taken == nil {
		return ""
	}
	n.members = slices.DeleteFunc(n.members, func(m *node) bool { return m == taken })
	return taken.text
}

// entityMark surrounds, in decoded text, the name of an entity that stands for a file. It is a noncharacter.
const entityMark = "\uFDD0"

// document is the state of reading one XML file and its entities.
type document struct {
	*loader
	// entities has the text of each, and includes the path of each that is a file.
	entities, includes map[string]string
	longestEntity      int
}

// readXML returns the root of a file, or nil once it has reported why there is none. from is what names the file.
func (l *loader) readXML(from *node, path string) *node {
	d := document{loader: l, entities: map[string]string{}, includes: map[string]string{}}
	var top node
	if !d.include(from, path, &top, 0) {
		return nil
	}
	if len(top.members) != 1 || strings.TrimSpace(top.text) != "" {
		l.refuse(&node{name: "XML", file: path}, errors.New("the file must hold exactly one element, <beans> or <broker>"))
		return nil
	}
	return top.members[0]
}

// include adds the elements of a file to a parent, and reports whether it could.
func (d *document) include(from *node, path string, parent *node, depth int) bool {
	data, err := d.readFile(path)
	if err == nil {
		data, err = toUTF8(data)
	}
	if err == nil {
		err = d.spend(bytes.Count(data, []byte("&")) * d.longestEntity)
	}
	if d.refuse(from, err); err != nil {
		return false
	}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	decoder.Entity = d.entities
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	for open := []*node{parent}; ; {
		at, start := &node{name: "XML", file: path}, decoder.InputOffset()
		at.line, _ = decoder.InputPos()
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			fill(at, token, data[start:decoder.InputOffset()])
			if open = append(open, at); depth+len(open) > maxDepth {
				err = fmt.Errorf("elements are nested more than %d deep", maxDepth)
			}
		case xml.EndElement:
			closed := open[len(open)-1]
			open = open[:len(open)-1]
			adopt(open[len(open)-1], closed)
		case xml.CharData:
			if !d.addText(at, string(token), open[len(open)-1], depth+len(open)) {
				return false
			}
		case xml.ProcInst:
			d.amazon.standalone = d.amazon.standalone || token.Target == "xml" && bytes.Contains(token.Inst, []byte(`standalone="yes"`))
		case xml.Directive:
			err = d.declare(string(token), path, bytes.Count(data, []byte("&")))
		}
		if errors.Is(err, io.EOF) {
			return true
		} else if err != nil {
			d.refuse(at, explainSyntax(at, err))
			return false
		}
	}
}

// explainSyntax moves at to the line of a syntax error, and words the error without the text around it.
func explainSyntax(at *node, err error) error {
	var syntax *xml.SyntaxError
	if !errors.As(err, &syntax) {
		return err
	}
	if at.line = syntax.Line; strings.HasPrefix(syntax.Msg, "invalid character entity") {
		return errors.New("an & starts no known entity; write a plain one as &amp;")
	}
	return errors.New(syntax.Msg)
}

// toUTF8 decodes a file by its byte order mark, or else by the encoding that it declares.
func toUTF8(data []byte) ([]byte, error) {
	declared := encoding.Nop
	if label := regexp.MustCompile(`^\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)`).FindSubmatch(data); label != nil {
		if declared, _ = charset.Lookup(string(label[1])); declared == nil {
			return nil, fmt.Errorf("the encoding %s is unknown; save the file as UTF-8", label[1])
		}
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(declared.NewDecoder()), data)
	return decoded, err
}

// fill gives a node the name and the attributes of a tag. The tag's source tells each attribute's line.
func fill(n *node, tag xml.StartElement, source []byte) {
	n.name = tag.Name.Local
	line := n.line
	for _, attribute := range tag.Attr {
		quote := bytes.IndexAny(source, `"'`)
		end := quote + 1 + bytes.IndexByte(source[quote+1:], source[quote])
		line += bytes.Count(source[:quote], []byte("\n"))
		if name := attribute.Name; name.Space != "xmlns" && name.Local != "xmlns" && name.Local != "schemaLocation" {
			n.members = append(n.members, &node{name: name.Local, file: n.file, line: line, text: spaced(attribute.Value), plain: name.Space == ""})
		}
		line += bytes.Count(source[quote:end], []byte("\n"))
		source = source[end+1:]
	}
}

// spaced turns line ends and tabs into spaces, as XML asks for attributes.
func spaced(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\n", " "), "\t", " ")
}

// addText adds text to an element, and in their places the elements of the files that the text refers to.
func (d *document) addText(at *node, text string, parent *node, depth int) bool {
	for i, part := range strings.Split(text, entityMark) {
		if path, isFile := d.includes[part]; i%2 == 1 && isFile {
			if depth > maxDepth {
				d.refuse(at, fmt.Errorf("the entity %s includes itself", part))
				return false
			}
			if !d.include(&node{name: "&" + part + ";", file: at.file, line: at.line}, path, parent, depth) {
				return false
			}
		} else if strings.TrimSpace(part) != "" {
			parent.text += part
			if err := d.spend(len(parent.text)); err != nil {
				d.refuse(at, err)
				return false
			}
		}
		at.line += strings.Count(part, "\n")
	}
	return true
}

// declare reads the entities of a DOCTYPE, in a file that refers to entities at most so many times.
func (d *document) declare(doctype, file string, references int) error {
	declaration := regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s+(SYSTEM\s+)?("[^"]*"|'[^']*')\s*>`)
	found := declaration.FindAllStringSubmatch(doctype, -1)
	if len(found) != strings.Count(doctype, "<!ENTITY") || strings.Contains(doctype, "<!ATTLIST") {
		return errors.New(`a DOCTYPE may only declare <!ENTITY name "text"> and <!ENTITY name SYSTEM "file">`)
	}
	for _, match := range found {
		name, value := match[1], match[3][1:len(match[3])-1]
		if match[2] != "" {
			path, err := d.locate(value, filepath.Dir(file))
			if err != nil {
				return fmt.Errorf("the entity %s: %w", name, err)
			}
			d.includes[name], value = path, entityMark+name+entityMark
		} else if strings.ContainsAny(value, "<&") {
			return fmt.Errorf("the entity %s holds markup; move it to a file, and declare that with SYSTEM", name)
		}
		d.entities[name], d.longestEntity = value, max(d.longestEntity, len(value))
	}
	return d.spend(references * d.longestEntity)
}

package wire

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"html"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// XStream writes control characters as references, which XML forbids. So the parser is given this character, which
// XStream never writes as it is, for each ampersand, and references are resolved here.
const ampersand = '\x7f'

// The XML of a message repeats its properties as elements, three for each.
const maxXMLNodes, maxXMLDepth = 1 << 16, 2 * maxDepth

// FromXML returns the frame, with its prefix, of a command that Java's XStream has written. It overwrites the text.
// Only the form is checked: the frame has yet to be decoded. Elements that the wire has no field for are passed over.
// An exception keeps its class only if that is in one of the trusted Java packages.
func FromXML(text []byte, trusted ...string) ([]byte, error) {
	for rest := text; ; {
		i := bytes.IndexByte(rest, '&')
		if i < 0 {
			break
		}
		rest[i], rest = ampersand, rest[i:]
	}
	root, err := xmltree.Parse(bytes.NewReader(text), xmltree.Limits{Bytes: len(text), Depth: maxXMLDepth, Nodes: maxXMLNodes})
	if err != nil {
		// The parser's own words may quote a password.
		return nil, fmt.Errorf("%w: the XML is not well formed, has a DOCTYPE, or has more than %d elements or %d levels",
			ErrMalformed, maxXMLNodes, maxXMLDepth)
	}
	if root.Child("", "text") != nil && root.Child("", "content") == nil ||
		root.Child("", "properties").Child("", "entry") != nil && root.Child("", "marshalledProperties") == nil {
		return nil, fmt.Errorf("%w: a message's text or properties are not marshalled; use a newer client", ErrMalformed)
	}
	r := xmlReader{coder: coder{writing: true, data: make([]byte, PrefixBytes, PrefixBytes+len(text)*3/4)}, budget: 8*len(text) + 64<<10}
	r.packages = trusted
	r.structure(root, root.Local)
	if r.err != nil {
		return nil, r.err
	}
	binary.BigEndian.PutUint32(r.data, uint32(len(r.data)-PrefixBytes))
	return r.data, nil
}

// xmlReader writes the frame of the XML that it reads.
type xmlReader struct {
	coder
	// budget is how many more bytes and elements may be looked at. References can repeat any part of the XML.
	budget   int
	packages []string
}

func (r *xmlReader) spend(n int) bool {
	r.budget -= n
	if r.budget < 0 {
		r.fail("the XML repeats too much")
	}
	return r.err == nil
}

func (r *xmlReader) structure(e *xmltree.Element, name string) {
	described := classes().byName[name]
	if described == nil {
		r.fail("the broker takes no %.80q", name)
		return
	}
	if !r.enter() {
		return
	}
	defer r.leave()
	r.data = append(r.data, described.code)
	for _, f := range described.fields {
		if !r.spend(1) {
			return
		}
		if value := r.child(e, f.name); !f.array {
			r.value(value, f.kind)
		} else if r.present(value != nil) {
			r.array(value)
		}
	}
}

func (r *xmlReader) array(e *xmltree.Element) {
	n := uint16(len(e.Children))
	r.uint16(&n)
	for _, element := range e.Children {
		if e.Local == "subscriptionInfos" && r.depth == 1 {
			r.counted = 0 // As on the wire, only the arrays in each are limited.
		}
		if r.another(maxArrayElements) && r.present(true) {
			r.structure(r.resolve(element), element.Local)
		}
	}
}

// value writes a field. Its element is nil if the field is null or zero.
func (r *xmlReader) value(e *xmltree.Element, kind string) {
	switch kind {
	case "", "name":
		if r.present(e != nil) {
			r.characters(new(textOf(e)))
		}
	case "bool":
		if text := textOf(e); !r.present(text == "true") && e != nil && text != "false" {
			r.fail("%s is neither true nor false", e.Local)
		}
	case "byte":
		r.data = append(r.data, byte(r.number(e, 8)))
	case "int":
		r.data = binary.BigEndian.AppendUint32(r.data, uint32(r.number(e, 32)))
	case "long":
		r.data = binary.BigEndian.AppendUint64(r.data, uint64(r.number(e, 64)))
	default:
		if r.present(e != nil) {
			r.object(e, kind)
		}
	}
}

func (r *xmlReader) object(e *xmltree.Element, kind string) {
	switch kind {
	case "bytes":
		r.long(r.base64(e))
	case "sequence":
		data := r.base64(r.child(e, "data"))
		offset, length := r.number(r.child(e, "offset"), 32), r.number(r.child(e, "length"), 32)
		if offset < 0 || length < 0 || offset+length > int64(len(data)) {
			r.fail("%s reaches beyond its data", e.Local)
			return
		}
		r.long(data[offset : offset+length])
	case "throwable":
		name, text := e.Attribute("class"), textOf(r.child(e, "detailMessage"))
		if !isWithin(name, r.packages) {
			name = "java.lang.Throwable"
		}
		r.string(&name)
		r.string(&text)
	case "*":
		r.structure(e, cmp.Or(e.Attribute("class"), e.Local))
	default:
		r.structure(e, kind)
	}
}

func (r *xmlReader) number(e *xmltree.Element, bits int) int64 {
	if e == nil {
		return 0
	}
	n, err := strconv.ParseInt(e.Text, 10, bits)
	if err != nil {
		r.fail("%s is not a number of %d bits", e.Local, bits)
	}
	return n
}

func (r *xmlReader) base64(e *xmltree.Element) []byte {
	data, err := base64.StdEncoding.DecodeString(textOf(e))
	if err != nil {
		r.fail("%s is not base64", e.Local)
	}
	return data
}

// child returns the element that holds a field's value, or nil.
func (r *xmlReader) child(e *xmltree.Element, name string) *xmltree.Element {
	return r.resolve(r.nth(e, name, 1))
}

func (r *xmlReader) nth(e *xmltree.Element, name string, n int) *xmltree.Element {
	if !r.spend(len(e.Children) * (1 + len(name)/64)) {
		return nil
	}
	for _, child := range e.Children {
		if child.Local == name {
			n--
			if n == 0 {
				return child
			}
		}
	}
	return nil
}

// resolve follows the path, such as ../a/b[2], by which XStream refers to an object that it has written before.
// If that leads nowhere it fails, and returns the element itself.
func (r *xmlReader) resolve(e *xmltree.Element) *xmltree.Element {
	if e == nil {
		return nil
	}
	path := e.Attribute("reference")
	if !r.spend(len(e.Attributes)+len(e.Text)+len(path)) || path == "" {
		return e
	}
	target := e
	for step := range strings.SplitSeq(path, "/") {
		if step == ".." {
			target = target.Parent
		} else {
			name, index, _ := strings.Cut(strings.TrimSuffix(step, "]"), "[")
			n, _ := strconv.Atoi(cmp.Or(index, "1")) // No element is the 0th.
			target = r.nth(target, name, n)
		}
		if target == nil {
			break
		}
	}
	if target == nil || target.Attribute("reference") != "" {
		r.fail("the reference of %.80s leads to no value", e.Local)
		return e
	}
	r.spend(len(target.Attributes) + len(target.Text))
	return target
}

func textOf(e *xmltree.Element) string {
	if e == nil {
		return ""
	}
	if strings.IndexByte(e.Text, ampersand) < 0 {
		return e.Text
	}
	var text []byte
	for rest := e.Text; rest != ""; {
		plain, after, found := strings.Cut(rest, string(ampersand))
		text = append(text, plain...)
		if !found {
			break
		}
		var name string
		name, rest, _ = strings.Cut(after, ";")
		digits, numeric := strings.CutPrefix(name, "#x")
		if code, err := strconv.ParseUint(digits, 16, 21); numeric && err == nil {
			text = appendUnit(text, rune(code))
		} else {
			text = append(text, html.UnescapeString("&"+name+";")...)
		}
	}
	return fromJava(text)
}

// appendUnit appends a character, or half of one in the three bytes that Java gives it.
func appendUnit(text []byte, unit rune) []byte {
	if utf16.IsSurrogate(unit) {
		return append(text, 0xED, 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
	}
	return utf8.AppendRune(text, unit)
}

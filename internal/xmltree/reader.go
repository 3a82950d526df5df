package xmltree

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxTagBytes bounds the attributes that the decoder gathers before they can be counted.
const maxTagBytes = 64 << 10

var (
	// ErrLimit is wrapped by the error for XML that is too large or too deep.
	ErrLimit = errors.New("the XML is past a limit")
	// ErrDoctype is the error for a DOCTYPE or any other directive.
	ErrDoctype = errors.New("the XML has a DOCTYPE, which is not allowed")
)

// Limits bound a document, or each element of a stream.
type Limits struct {
	Bytes, Depth int
	// Nodes counts elements and attributes.
	Nodes int
}

// Reader reads a document in UTF-8 whose root may stay open for long, a child at a time.
type Reader struct {
	// Limits may be changed between calls.
	Limits  Limits
	input   meteredInput
	decoder *xml.Decoder
	root    *Element
	nodes   int
	// scopes has, for each prefix, the namespaces that the open elements gave it.
	scopes map[string][]string
}

// NewReader returns a reader of input. If that is an io.ByteReader, nothing is read beyond the element that is returned.
func NewReader(input io.Reader, limits Limits) *Reader {
	source, ok := input.(io.ByteReader)
	if !ok {
		source = bufio.NewReader(input)
	}
	r := &Reader{Limits: limits, input: meteredInput{source: source}, scopes: map[string][]string{"xml": {xmlNamespace}}}
	r.input.window, _ = source.(Window)
	r.decoder = xml.NewDecoder(&r.input)
	r.decoder.CharsetReader = func(string, io.Reader) (io.Reader, error) { return nil, errors.New("only UTF-8 is read") }
	return r
}

// Parse reads a whole document.
func Parse(input io.Reader, limits Limits) (*Element, error) {
	r := NewReader(input, limits)
	root, err := r.Open()
	if err == nil {
		err = r.fill(root, 1)
	}
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	if _, err = r.tagAfterSpace(); err == nil {
		return nil, errors.New("the XML goes on after its root")
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return root, nil
}

// Open reads the root's start tag.
func (r *Reader) Open() (root *Element, err error) {
	r.renewLimits()
	tag, err := r.tagAfterSpace()
	if err != nil {
		return nil, err
	}
	start, ok := tag.(xml.StartElement)
	if !ok {
		return nil, errors.New("the XML starts with an end tag")
	}
	r.root, err = r.enter(start, nil)
	return r.root, err
}

// Next reads the root's next child, which the root does not keep. It returns nil at the root's end tag.
func (r *Reader) Next() (*Element, error) {
	r.renewLimits()
	tag, err := r.tagAfterSpace()
	if err != nil {
		return nil, err
	}
	if end, ok := tag.(xml.EndElement); ok {
		return nil, r.leave(r.root, end)
	}
	start, _ := tag.(xml.StartElement)
	child, err := r.enter(start, r.root)
	if err != nil {
		return nil, err
	}
	return child, r.fill(child, 1)
}

func (r *Reader) renewLimits() { r.nodes, r.input.read, r.input.limit = 0, 0, r.Limits.Bytes }

// fill reads up to the end tag of an element that has been entered.
func (r *Reader) fill(e *Element, depth int) error {
	if depth > r.Limits.Depth {
		return fmt.Errorf("%w: it is nested more than %d deep", ErrLimit, r.Limits.Depth)
	}
	for text := &e.Text; ; {
		tag, err := r.tag(text)
		if err != nil {
			return err
		}
		if end, ok := tag.(xml.EndElement); ok {
			return r.leave(e, end)
		}
		start, _ := tag.(xml.StartElement)
		child, err := r.enter(start, e)
		if err != nil {
			return err
		}
		if err := r.fill(child, depth+1); err != nil {
			return err
		}
		e.Children, text = append(e.Children, child), &child.Tail
	}
}

func (r *Reader) tagAfterSpace() (xml.Token, error) {
	var text string
	tag, err := r.tag(&text)
	if strings.Trim(text, " \t\r\n\uFEFF") != "" {
		return nil, errors.New("the XML has text where only elements may be")
	}
	return tag, err
}

// tag returns the next start or end tag, and sets the text that came before it.
func (r *Reader) tag(before *string) (xml.Token, error) {
	var text strings.Builder
	r.input.takePlain(&text)
	for {
		token, err := r.decoder.RawToken()
		if _, isText := token.(xml.CharData); !isText || r.input.tagBytes < 0 {
			r.input.tagBytes = 0 // Plain text ends only with the first byte of the next tag.
		}
		switch token := token.(type) {
		case xml.CharData:
			text.Write(token)
		case xml.Directive:
			return nil, ErrDoctype
		case xml.Comment, xml.ProcInst:
		default:
			*before = text.String()
			return token, err
		}
	}
}

func (r *Reader) enter(start xml.StartElement, parent *Element) (*Element, error) {
	if r.nodes += 1 + len(start.Attr); r.nodes > r.Limits.Nodes {
		return nil, fmt.Errorf("%w: it has more than %d elements and attributes", ErrLimit, r.Limits.Nodes)
	}
	for _, attribute := range start.Attr {
		if prefix, ok := declares(attribute.Name); ok {
			r.scopes[prefix] = append(r.scopes[prefix], attribute.Value)
		}
	}
	// What is written back has to be well formed, and the decoder does not check these things.
	seen := make(map[xml.Name]bool, len(start.Attr))
	for _, attribute := range start.Attr {
		name, err := attribute.Name, error(nil)
		if prefix, ok := declares(name); ok && !mayBind(prefix, attribute.Value) {
			return nil, fmt.Errorf("the XML binds the prefix %.40q to %.80q, which is not allowed", prefix, attribute.Value)
		} else if !ok && (name.Space != "" || strings.Contains(name.Local, ":")) {
			name.Space, err = r.resolve(name)
		}
		if err != nil {
			return nil, err
		} else if seen[name] {
			return nil, fmt.Errorf("the XML repeats the attribute %.40q", name.Local)
		}
		seen[name] = true
	}
	space, err := r.resolve(start.Name)
	return &Element{Space: space, Prefix: start.Name.Space, Local: start.Name.Local, Attributes: start.Attr, Parent: parent}, err
}

func mayBind(prefix, namespace string) bool {
	return prefix != "xmlns" && namespace != "http://www.w3.org/2000/xmlns/" &&
		(prefix == "xml") == (namespace == xmlNamespace) && (prefix == "" || namespace != "")
}

func (r *Reader) resolve(name xml.Name) (string, error) {
	scope := r.scopes[name.Space]
	switch {
	case strings.Contains(name.Local, ":"):
		return "", fmt.Errorf("the XML has the invalid name %.40q", name.Local)
	case len(scope) > 0:
		return scope[len(scope)-1], nil
	case name.Space != "":
		return "", fmt.Errorf("the XML does not declare the prefix %.40q", name.Space)
	}
	return "", nil
}

func (r *Reader) leave(e *Element, end xml.EndElement) error {
	if end.Name != (xml.Name{Space: e.Prefix, Local: e.Local}) {
		return fmt.Errorf("the XML closes %.40q with %.40q", e.Local, end.Name.Local)
	}
	for _, attribute := range e.Attributes {
		prefix, ok := declares(attribute.Name)
		if scope := r.scopes[prefix]; ok && len(scope) > 1 {
			r.scopes[prefix] = scope[:len(scope)-1]
		} else if ok {
			delete(r.scopes, prefix)
		}
	}
	return nil
}

// meteredInput fails once too many bytes have been read, in all or within one tag.
type meteredInput struct {
	source      io.ByteReader
	window      Window
	read, limit int
	// lastTwo are the bytes that the decoder has read last.
	lastTwo uint16
	// tagBytes is how many have been read of a start or end tag. It is 0 in text, and -1 in CDATA or a comment.
	tagBytes int
}

func (m *meteredInput) ReadByte() (byte, error) {
	b, err := m.source.ReadByte()
	m.lastTwo = m.lastTwo<<8 | uint16(b)
	switch m.read++; {
	case err != nil:
	case m.read > m.limit:
		return 0, fmt.Errorf("%w: it has more than %d bytes", ErrLimit, m.limit)
	case m.tagBytes == 1 && b == '!':
		m.tagBytes = -1
	case m.tagBytes > maxTagBytes:
		return 0, fmt.Errorf("%w: a tag has more than %d bytes", ErrLimit, maxTagBytes)
	case m.tagBytes > 0 || m.tagBytes == 0 && b == '<':
		m.tagBytes++
	}
	return b, err
}

// Read only makes it an io.Reader. The decoder calls ReadByte.
func (m *meteredInput) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

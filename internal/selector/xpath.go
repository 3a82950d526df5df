package selector

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/antchfx/xmlquery"
	"github.com/antchfx/xpath"
	"golang.org/x/net/html/charset"

	"github.com/godwit-mq/godwit/internal/message"
)

// Limits on the XML that XPATH reads. A body beyond them does not match.
const (
	maxDocumentBytes = 1 << 20
	maxDocumentDepth = 256
	// maxXPathSteps bounds one evaluation, whose time otherwise grows as a power of the document's size.
	maxXPathSteps = 10_000_000
)

var errTooManySteps = errors.New("the XPath expression takes too many steps")

// xpathTest is XPATH 'expression'. It is false of any body that is not acceptable XML.
type xpathTest struct{ expression *xpath.Expr }

func compileXPath(text string) (node, error) {
	if err := checkPatternLength(text); err != nil {
		return nil, err
	}
	// The library ignores what follows a complete expression. Only a balanced one compiles in both kinds of bracket.
	if _, err := xpath.Compile("*[" + text + "]"); err != nil {
		return nil, fmt.Errorf("invalid XPath: %w", err)
	}
	// A function evaluates a copy of its argument, so this also makes the expression safe for concurrent use.
	expression, err := xpath.Compile("boolean(" + text + ")")
	if err != nil {
		return nil, fmt.Errorf("invalid XPath: %w", err)
	}
	return &xpathTest{expression}, nil
}

func (n *xpathTest) evaluate(c Candidate) (result message.Value) {
	// The library reports a type error by panicking, and meteredNavigator has no other way to stop it.
	defer func() {
		if recover() != nil {
			result = boolValue(false)
		}
	}()
	document, err := documentOf(c.Message)
	if err != nil {
		return boolValue(false)
	}
	steps := maxXPathSteps
	return message.ValueOf(n.expression.Evaluate(&meteredNavigator{*xmlquery.CreateXPathNavigator(document), &steps}))
}

func documentOf(m *message.Message) (*xmlquery.Node, error) {
	body, err := m.Body()
	if err != nil {
		return nil, err
	}
	if body.Kind != message.TextBody && body.Kind != message.BytesBody || len(body.Bytes) > maxDocumentBytes {
		return nil, errors.New("the body is not text or bytes within the limit")
	}
	decode := charset.NewReaderLabel
	if body.Kind == message.TextBody {
		// A text is UTF-8 by now, whatever its declaration says.
		decode = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	}
	content := bytes.TrimPrefix(body.Bytes, []byte("\uFEFF"))
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.CharsetReader = decode
	if err := checkDocument(decoder); err != nil {
		return nil, err
	}
	options := xmlquery.ParserOptions{Decoder: &xmlquery.DecoderOptions{Strict: true, CharsetReader: decode}}
	document, err := xmlquery.ParseWithOptions(bytes.NewReader(content), options)
	if err != nil {
		return nil, err
	}
	normalise(document)
	return document, nil
}

// normalise leaves only elements and text, with each run of text and CDATA as one node, which is how XPath sees them.
func normalise(parent *xmlquery.Node) {
	var text strings.Builder
	for child := parent.FirstChild; child != nil; {
		next := child.NextSibling
		switch {
		case child.Type == xmlquery.ElementNode:
			normalise(child)
			text.Reset()
		case child.Type != xmlquery.TextNode && child.Type != xmlquery.CharDataNode:
			xmlquery.RemoveFromTree(child)
		default:
			if previous := child.PrevSibling; previous != nil && previous.Type == xmlquery.TextNode {
				xmlquery.RemoveFromTree(previous)
			}
			text.WriteString(child.Data)
			child.Type, child.Data = xmlquery.TextNode, text.String()
		}
		child = next
	}
}

// checkDocument refuses what xmlquery would accept: deep nesting, a DOCTYPE, and anything beside the root element.
func checkDocument(decoder *xml.Decoder) error {
	depth, roots := 0, 0
	for depth <= maxDocumentDepth && roots <= 1 {
		next, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch t := next.(type) {
		case xml.StartElement:
			if depth++; depth == 1 {
				roots++
			}
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth == 0 && len(bytes.TrimSpace(t)) > 0 {
				return errors.New("the document has text outside its root")
			}
		case xml.Directive:
			return errors.New("the document has a DOCTYPE")
		}
	}
	return errors.New("the document is too deep or has several roots")
}

// meteredNavigator stops an evaluation that has used up its steps, which all copies share.
type meteredNavigator struct {
	xmlquery.NodeNavigator
	steps *int
}

func (n *meteredNavigator) spend(steps int) {
	if *n.steps -= steps; *n.steps < 0 {
		panic(errTooManySteps)
	}
}

func (n *meteredNavigator) Copy() xpath.NodeNavigator {
	n.spend(1)
	clone := *n
	return &clone
}

func (n *meteredNavigator) MoveTo(other xpath.NodeNavigator) bool {
	target, ok := other.(*meteredNavigator)
	return ok && n.NodeNavigator.MoveTo(&target.NodeNavigator)
}

func (n *meteredNavigator) MoveToNext() bool {
	n.spend(1)
	return n.NodeNavigator.MoveToNext()
}

func (n *meteredNavigator) MoveToPrevious() bool {
	n.spend(1)
	return n.NodeNavigator.MoveToPrevious()
}

func (n *meteredNavigator) MoveToChild() bool {
	n.spend(1)
	return n.NodeNavigator.MoveToChild()
}

// Value charges for the text, and for the nodes that it is gathered from.
func (n *meteredNavigator) Value() string {
	const bytesPerStep = 16
	var value string
	if n.NodeType() == xpath.AttributeNode {
		value = n.NodeNavigator.Value()
	} else {
		n.spend(size(n.Current()))
		value = n.Current().InnerText()
	}
	n.spend(len(value) / bytesPerStep)
	return value
}

func size(tree *xmlquery.Node) int {
	count := 1
	for child := tree.FirstChild; child != nil; child = child.NextSibling {
		count += size(child)
	}
	return count
}

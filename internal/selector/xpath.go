package selector

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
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
	expression, err := compileBoolean(text, nil)
	if err != nil {
		return nil, err
	}
	return &xpathTest{expression}, nil
}

// compileBoolean compiles a test. With nil for namespaces, a prefix matches the same prefix in the document.
func compileBoolean(text string, namespaces map[string]string) (*xpath.Expr, error) {
	if err := checkPatternLength(text); err != nil {
		return nil, err
	}
	// The library ignores what follows a complete expression, so text such as `a) junk (` would pass below. Text with
	// unbalanced brackets cannot compile both in square brackets here and in round ones there.
	if _, err := xpath.Compile("*[" + text + "]"); err != nil {
		return nil, fmt.Errorf("invalid XPath: %w", err)
	}
	// A function evaluates a copy of its argument, so this also makes the expression safe for concurrent use.
	expression, err := xpath.CompileWithNS("boolean("+text+")", namespaces)
	if err != nil {
		return nil, fmt.Errorf("invalid XPath: %w", err)
	}
	return expression, nil
}

func (n *xpathTest) evaluate(c Candidate) message.Value {
	body, err := c.Message.Body()
	if err != nil {
		return boolValue(false)
	}
	document, err := documentOf(body)
	if err != nil {
		return boolValue(false)
	}
	matches, _ := holds(n.expression, xmlquery.CreateXPathNavigator(document)) // A failure is false.
	return boolValue(matches)
}

func holds(expression *xpath.Expr, context *xmlquery.NodeNavigator) (matches bool, err error) {
	// The library reports a type error by panicking, and meteredNavigator has no other way to stop it.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	steps := maxXPathSteps
	matches, _ = expression.Evaluate(&meteredNavigator{*context, &steps}).(bool)
	return matches, nil
}

// XPath is a test of XML by itself, under the limits of XPATH. It is safe for concurrent use.
type XPath struct{ expression *xpath.Expr }

// ParseXPath compiles an expression whose prefixes stand for the namespaces.
func ParseXPath(text string, namespaces map[string]string) (*XPath, error) {
	// The library compiles it, and then matches nothing.
	if strings.Contains(strings.ReplaceAll(text, "::", ""), ":*") {
		return nil, errors.New("prefix:* is not supported; write *[namespace-uri()='...']")
	}
	declared := map[string]string{"xml": "http://www.w3.org/XML/1998/namespace"}
	maps.Copy(declared, namespaces)
	expression, err := compileBoolean(text, declared)
	if err != nil {
		return nil, err
	}
	return &XPath{expression}, nil
}

// Matches evaluates the expression at the root element of a document in UTF-8. It fails at a limit.
func (x *XPath) Matches(text []byte) (bool, error) {
	document, err := documentOf(message.Body{Kind: message.TextBody, Bytes: text})
	if err != nil {
		return false, err
	}
	context := xmlquery.CreateXPathNavigator(document)
	for found := context.MoveToChild(); found && context.NodeType() != xpath.ElementNode; {
		found = context.MoveToNext()
	}
	return holds(x.expression, context)
}

func documentOf(body message.Body) (*xmlquery.Node, error) {
	if body.Kind != message.TextBody && body.Kind != message.BytesBody || len(body.Bytes) > maxDocumentBytes {
		return nil, fmt.Errorf("the body is not text or bytes, or is longer than %d bytes", maxDocumentBytes)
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
			depth++
			if depth == 1 {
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
	*n.steps -= steps
	if *n.steps < 0 {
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

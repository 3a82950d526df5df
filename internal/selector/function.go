package selector

import (
	"regexp"
	"slices"

	"github.com/godwit-mq/godwit/internal/message"
)

// call parses the arguments of a built-in function, whose name is case-sensitive.
func (p *parser) call(name token) operand {
	arguments := []operand{p.nested(p.unary)}
	for p.accept(",") {
		arguments = append(arguments, p.nested(p.unary))
	}
	p.expect(")")
	var function node
	result := computed
	switch count := len(arguments); {
	case name.text == "REGEX" && count == 2:
		function, result = &regex{p.pattern(arguments[0]), arguments[1].node}, condition
	case name.text == "INLIST" && count == 2:
		function, result = &inList{p.list(arguments[0]), arguments[1].node}, condition
	case name.text == "REPLACE" && count == 3:
		function = &replace{search{arguments[0].node, p.pattern(arguments[1])}, arguments[2].node}
	case name.text == "SPLIT" && (count == 2 || count == 3):
		var limit node = &constant{integerValue(0)}
		if count == 3 {
			limit = arguments[2].node
		}
		function = &split{search: search{arguments[0].node, p.pattern(arguments[1])}, limit: limit}
	case name.text == "MAKELIST":
		function = &makeList{elements: nodesOf(arguments)}
	default:
		p.fail(name.offset, "no function %s takes %d arguments; there are REGEX(pattern, value), INLIST(list, value), "+
			"REPLACE(string, pattern, replacement), SPLIT(string, pattern[, limit]) and MAKELIST(value, ...)",
			quote(name.text), count)
	}
	call := p.combine(function, result, arguments...)
	call.offset = name.offset
	return call
}

// list is a node that INLIST can search. No Value holds a list, so the search is left to whatever makes it.
type list interface {
	contains(c Candidate, value message.Value) message.Value
}

func (p *parser) list(argument operand) list {
	result, ok := argument.node.(list)
	if !ok {
		p.fail(argument.offset, "expected a list: MAKELIST, SPLIT or a property")
	}
	return result
}

// opaque is the value of a list outside INLIST.
type opaque struct{}

func (opaque) evaluate(Candidate) message.Value { return message.Value{Kind: message.Opaque} }

// inList is INLIST(list, value).
type inList struct {
	list    list
	operand node
}

func (n *inList) evaluate(c Candidate) message.Value {
	return n.list.contains(c, n.operand.evaluate(c))
}

func (n *variable) contains(c Candidate, value message.Value) message.Value {
	if n.evaluate(c).Kind != message.Opaque {
		return unknown
	}
	elements, ok := c.Message.Properties().Get(n.name).([]any)
	if !ok {
		return unknown
	}
	return boolValue(slices.ContainsFunc(elements, func(e any) bool { return compare(message.ValueOf(e), value) == same }))
}

// makeList is MAKELIST(value, ...).
type makeList struct {
	opaque
	elements []node
}

func (n *makeList) contains(c Candidate, value message.Value) message.Value {
	return boolValue(slices.ContainsFunc(n.elements, func(e node) bool { return compare(e.evaluate(c), value) == same }))
}

// split is SPLIT(string, pattern, limit). As in Java, a positive limit is the most pieces to make, and 0 drops the
// empty pieces at the end.
type split struct {
	opaque
	search
	limit node
}

func (n *split) contains(c Candidate, value message.Value) message.Value {
	text, expression := n.resolve(c)
	limit := n.limit.evaluate(c)
	if expression == nil || limit.Kind != message.Integer {
		return unknown
	}
	pieces := piecesOf(text, expression, limit.Integer)
	return boolValue(value.Kind == message.String && slices.Contains(pieces, value.String))
}

// piecesOf differs from Regexp.Split, which drops the empty piece after an empty match at the end of the text.
func piecesOf(text string, expression *regexp.Regexp, limit int64) []string {
	var pieces []string
	start := 0
	for _, match := range expression.FindAllStringIndex(text, -1) {
		if match[1] > 0 && int64(len(pieces)+1) != limit {
			pieces = append(pieces, text[start:match[0]])
			start = match[1]
		}
	}
	pieces = append(pieces, text[start:])
	for limit == 0 && text != "" && len(pieces) > 0 && pieces[len(pieces)-1] == "" {
		pieces = pieces[:len(pieces)-1]
	}
	return pieces
}

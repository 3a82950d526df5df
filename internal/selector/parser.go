package selector

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

// role is what the parser knows of an expression's type.
type role uint8

const (
	// computed is the result of arithmetic or of a function that is not a condition.
	computed role = iota
	identifier
	// condition is true, false or unknown. The literals TRUE, FALSE and NULL are conditions too.
	condition
	numberLiteral
	stringLiteral
)

// operand is a parsed expression, with what is needed to check its use.
type operand struct {
	node   node
	role   role
	offset int
	// height is the depth of the tree under node, and so of the recursion that evaluates it.
	height int
}

// parser descends recursively through this grammar:
//
//	or         = and {OR and}
//	and        = not {AND not}
//	not        = NOT not | equality
//	equality   = comparison {("=" | "<>") comparison | IS [NOT] NULL}
//	comparison = sum {("<" | "<=" | ">" | ">=") sum | [NOT] (LIKE ... | BETWEEN ... | IN ...)}
//	sum        = product {("+" | "-") product}
//	product    = unary {("*" | "/" | "%") unary}
//	unary      = ("+" | "-" | NOT) unary | XPATH string | name ["(" unary {"," unary} ")"] | literal | "(" or ")"
//
// After the first error the input appears to have ended, so every loop stops and no rule needs to check for errors.
type parser struct {
	lexer   lexer
	token   token
	err     error
	depth   int
	convert bool
	// instructions is the size so far of the selector's compiled regular expressions.
	instructions int
	readsBody    bool
}

func parse(text string, start int, convert bool) (*Selector, error) {
	p := parser{lexer: lexer{text, start, strings.LastIndexAny(text, lineEnds)}, convert: convert}
	p.advance()
	root := p.or()
	if p.token.kind != endToken {
		p.expected("an operator")
	}
	p.requireCondition(root)
	if p.err != nil {
		return nil, p.err
	}
	return &Selector{text: text, root: root.node, terms: termsOf(root.node, convert), instructions: p.instructions, readsBody: p.readsBody}, nil
}

func (p *parser) fail(offset int, format string, arguments ...any) {
	if p.err == nil {
		position := utf8.RuneCountInString(p.lexer.text[:offset]) + 1
		p.err = fmt.Errorf("%w at character %d: %s", ErrInvalid, position, fmt.Sprintf(format, arguments...))
	}
	p.token = token{}
}

func (p *parser) check(offset int, err error) {
	if err != nil {
		p.fail(offset, "%v", err)
	}
}

func (p *parser) expected(what string) {
	found := quote(p.token.text)
	if p.token.kind == endToken {
		found = "the end"
	}
	p.fail(p.token.offset, "expected %s, found %s", what, found)
}

// quote shows the start of a piece of the selector in an error.
func quote(text string) string { return fmt.Sprintf("%.40q", text) }

// advance returns the current token and reads the next.
func (p *parser) advance() token {
	current := p.token
	if p.err == nil {
		var err error
		p.token, err = p.lexer.next()
		p.check(p.token.offset, err)
	}
	return current
}

func (p *parser) at(symbols ...string) bool {
	return p.token.kind == symbolToken && slices.Contains(symbols, p.token.text)
}

func (p *parser) accept(symbol string) bool {
	found := p.at(symbol)
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.expected(quote(symbol))
	}
}

func (p *parser) expectString() token {
	if p.token.kind != stringToken {
		p.expected("a string in single quotes")
	}
	return p.advance()
}

func (p *parser) requireCondition(o operand) {
	if o.role != condition && o.role != identifier {
		p.fail(o.offset, "expected a condition, found a value that is neither true nor false")
	}
}

func (p *parser) limitDepth(offset, depth int) {
	if depth > maxDepth {
		p.fail(offset, "brackets and operators may be nested at most %d deep", maxDepth)
	}
}

// nested applies a rule one level further down.
func (p *parser) nested(rule func() operand) operand {
	p.depth++
	p.limitDepth(p.token.offset, p.depth)
	result := rule()
	p.depth--
	return result
}

// combine describes a node that is made of other operands, and starts where the first does.
func (p *parser) combine(n node, r role, parts ...operand) operand {
	result := operand{node: n, role: r, offset: parts[0].offset}
	for _, part := range parts {
		result.height = max(result.height, part.height+1)
	}
	p.limitDepth(result.offset, result.height)
	return result
}

func (p *parser) or() operand  { return p.junction("OR", p.and) }
func (p *parser) and() operand { return p.junction("AND", p.not) }

func (p *parser) junction(word string, rule func() operand) operand {
	first := rule()
	if !p.at(word) {
		return first
	}
	parts := []operand{first}
	for p.accept(word) {
		parts = append(parts, rule())
	}
	for _, part := range parts {
		p.requireCondition(part)
	}
	return p.combine(&junction{nodesOf(parts), word == "OR"}, condition, parts...)
}

func nodesOf(operands []operand) []node {
	nodes := make([]node, len(operands))
	for i, o := range operands {
		nodes[i] = o.node
	}
	return nodes
}

func (p *parser) not() operand {
	if p.accept("NOT") {
		return p.negateIf(true, p.nested(p.not))
	}
	return p.equality()
}

func (p *parser) negateIf(negated bool, o operand) operand {
	if !negated {
		return o
	}
	p.requireCondition(o)
	return p.combine(&not{o.node}, condition, o)
}

func (p *parser) equality() operand {
	left := p.comparison()
	for p.at("=", "<>", "IS") {
		if p.accept("IS") {
			negated := p.accept("NOT")
			p.expect("NULL")
			left = p.negateIf(negated, p.combine(&isNull{left.node}, condition, left))
		} else {
			negated := p.advance().text == "<>"
			left = p.negateIf(negated, p.equal(left, p.comparison()))
		}
	}
	return left
}

func (p *parser) equal(left, right operand) operand {
	for _, side := range []operand{left, right} {
		if value, ok := constantOf(side.node); ok && value.Kind == message.Null {
			p.fail(side.offset, "nothing equals NULL: use IS NULL or IS NOT NULL")
		}
	}
	if _, ok := constantOf(left.node); ok && left.role == condition {
		if right.role == numberLiteral || right.role == stringLiteral {
			p.fail(right.offset, "TRUE and FALSE cannot be compared with a number or a string")
		}
	}
	return p.combine(&comparison{left.node, right.node, same, p.convert}, condition, left, right)
}

var orderings = map[string]order{"<": less, "<=": less | same, ">": greater, ">=": greater | same}

func (p *parser) comparison() operand {
	left := p.sum()
	for {
		switch {
		case p.at("<", "<=", ">", ">="):
			wanted := orderings[p.advance().text]
			right := p.sum()
			p.requireOrdered(left, right)
			left = p.combine(&comparison{left.node, right.node, wanted, p.convert}, condition, left, right)
		case p.at("NOT", "LIKE", "BETWEEN", "IN"):
			left = p.predicate(left, p.accept("NOT"))
		default:
			return left
		}
	}
}

func (p *parser) requireOrdered(operands ...operand) {
	for _, o := range operands {
		if o.role == condition || o.role == stringLiteral {
			p.fail(o.offset, "strings and conditions can only be compared with = and <>")
		}
	}
}

func (p *parser) predicate(left operand, negated bool) operand {
	switch {
	case p.accept("LIKE"):
		return p.negateIf(negated, p.like(left))
	case p.accept("IN"):
		return p.negateIf(negated, p.in(left))
	case p.accept("BETWEEN"):
		return p.between(left, negated)
	}
	p.expected("LIKE, BETWEEN or IN")
	return left
}

func (p *parser) like(left operand) operand {
	pattern := p.expectString()
	escape := noEscape
	if p.accept("ESCAPE") {
		text := p.expectString()
		if utf8.RuneCountInString(text.text) != 1 {
			p.fail(text.offset, "the ESCAPE string must be one character")
		}
		escape, _ = utf8.DecodeRuneInString(text.text)
	}
	p.check(pattern.offset, checkPatternLength(pattern.text))
	return p.combine(&like{left.node, compileLike(pattern.text, escape)}, condition, left)
}

func (p *parser) in(left operand) operand {
	name, ok := left.node.(*variable)
	if !ok {
		p.fail(left.offset, "IN must follow the name of a property or a header")
	}
	p.expect("(")
	set := map[string]bool{p.expectString().text: true}
	for p.accept(",") {
		set[p.expectString().text] = true
	}
	p.expect(")")
	return p.combine(&in{name, set}, condition, left)
}

func (p *parser) between(left operand, negated bool) operand {
	low := p.sum()
	p.expect("AND")
	high := p.sum()
	p.requireOrdered(left, low, high)
	// NOT BETWEEN is not the negation of BETWEEN: both are false of a string.
	above, below := greater|same, less|same
	if negated {
		above, below = less, greater
	}
	return p.combine(&between{left.node, low.node, high.node, above, below, negated, p.convert}, condition, left, low, high)
}

func (p *parser) sum() operand     { return p.arithmetic(p.product, "+", "-") }
func (p *parser) product() operand { return p.arithmetic(p.unary, "*", "/", "%") }

func (p *parser) arithmetic(rule func() operand, symbols ...string) operand {
	left := rule()
	for p.at(symbols...) {
		operator := p.advance().text[0]
		right := rule()
		left = p.combine(&arithmetic{left.node, right.node, operator}, computed, left, right)
	}
	return left
}

func (p *parser) unary() operand {
	offset := p.token.offset
	switch {
	case p.accept("+"):
		return p.nested(p.unary)
	case p.accept("-"):
		if p.token.kind == numberToken {
			// The sign is read with the digits because the least long has no positive counterpart.
			return operand{node: p.number("-"), role: computed, offset: offset}
		}
		inner := p.nested(p.unary)
		return p.combine(&minus{inner.node}, computed, inner)
	case p.accept("NOT"):
		return p.negateIf(true, p.nested(p.unary))
	case p.accept("("):
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	case p.token.kind == nameToken:
		name := p.advance()
		if p.accept("(") {
			return p.call(name)
		}
		return operand{node: newVariable(name.text), role: identifier, offset: offset}
	}
	n, r := p.leaf()
	return operand{node: n, role: r, offset: offset}
}

func (p *parser) leaf() (node, role) {
	switch {
	case p.token.kind == stringToken:
		return &constant{stringValue(p.advance().text)}, stringLiteral
	case p.token.kind == numberToken:
		return p.number(""), numberLiteral
	case p.at("TRUE", "FALSE"):
		return &constant{boolValue(p.advance().text == "TRUE")}, condition
	case p.accept("NULL"):
	case p.accept("XPATH"):
		text := p.expectString()
		p.readsBody = true
		path, err := compileXPath(text.text)
		p.check(text.offset, err)
		return path, condition
	case p.at("XQUERY"):
		p.fail(p.token.offset, "XQUERY is not supported: use XPATH")
	default:
		p.expected("a value")
	}
	return &constant{unknown}, condition
}

func (p *parser) number(sign string) node {
	t := p.advance()
	var value message.Value
	var err error
	if !isHex(t.text) && strings.ContainsAny(t.text, ".eE") {
		value.Kind = message.Float
		value.Float, err = strconv.ParseFloat(sign+t.text, 64)
		if errors.Is(err, strconv.ErrRange) {
			err = nil // It is infinite, as in Java.
		}
	} else {
		value.Kind = message.Integer
		value.Integer, err = strconv.ParseInt(sign+strings.TrimRight(t.text, "lL"), 0, 64)
	}
	if err != nil {
		p.fail(t.offset, "%s is not a valid long or double", quote(t.text))
	}
	return &constant{value}
}

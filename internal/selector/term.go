package selector

import (
	"math"
	"slices"

	"github.com/godwit-mq/godwit/internal/message"
)

// maxTerms is how many of a conjunction's equalities an Index chooses from.
const maxTerms = 8

// key is a value in a form in which equal values are identical. The zero key equals nothing.
type key struct {
	text   string
	number int64
	kind   message.ValueKind
}

// column is a way to get a key from a message.
type column struct {
	name string
	// convert gives a string the key of the number that it spells. Values with the same key may then differ.
	convert bool
}

func (c column) keyOf(v message.Value) key {
	if c.convert {
		v = converted(v, message.Float)
		if isNumber(v) {
			v = floatValue(floatOf(v))
		}
	}
	switch v.Kind {
	case message.String:
		return key{kind: message.String, text: v.String}
	case message.Integer:
		return key{kind: message.Integer, number: v.Integer}
	case message.Float:
		if whole, ok := wholeNumber(v.Float); ok {
			return key{kind: message.Integer, number: whole}
		}
		return key{kind: message.Float, number: int64(math.Float64bits(v.Float))}
	case message.Bool:
		if v.Bool {
			return key{kind: message.Bool, number: 1}
		}
		return key{kind: message.Bool}
	}
	return key{}
}

// term says that a selector can only be true if a column has one of the keys, which may repeat.
type term struct {
	column column
	keys   []key
	// sufficient means that the selector is then certainly true.
	sufficient bool
}

// termsOf finds the terms that hold whenever n is true. In a converting selector they all have converting columns.
func termsOf(n node, convert bool) []term {
	switch n := n.(type) {
	case *comparison:
		if n.wanted == same {
			return append(equalityTerms(n.left, n.right, convert), equalityTerms(n.right, n.left, convert)...)
		}
	case *in:
		t := term{column: column{n.variable.name, convert}, sufficient: !convert}
		for text := range n.set {
			t.keys = append(t.keys, t.column.keyOf(stringValue(text)))
		}
		return []term{t}
	case *junction:
		if n.isOr {
			return sharedTerms(n.parts, convert)
		}
		var terms []term
		for _, part := range n.parts {
			terms = append(terms, termsOf(part, convert)...)
		}
		for i := range terms {
			terms[i].sufficient = false
		}
		return slices.Clone(terms[:min(len(terms), maxTerms)])
	}
	return nil
}

func equalityTerms(left, right node, convert bool) []term {
	name, isVariable := left.(*variable)
	value, isConstant := constantOf(right)
	// In a converting selector every string but 'true' equals FALSE, so no list of keys covers a boolean constant.
	if !isVariable || !isConstant || convert && value.Kind == message.Bool {
		return nil
	}
	c := column{name.name, convert}
	keys := []key{c.keyOf(value)}
	if convert && value.Kind == message.String {
		keys = append(keys, c.keyOf(converted(value, message.Bool)))
	}
	return []term{{c, keys, !convert}}
}

// sharedTerms returns a term for each column that every alternative of an OR restricts, with the keys of all of them.
// For a = 1 OR (a = 2 AND b = 3), that is a in {1, 2}.
func sharedTerms(alternatives []node, convert bool) []term {
	shared := termsOf(alternatives[0], convert)
	for _, alternative := range alternatives[1:] {
		terms := termsOf(alternative, convert)
		kept := shared[:0]
		for _, t := range shared {
			if i := slices.IndexFunc(terms, func(other term) bool { return other.column == t.column }); i >= 0 {
				kept = append(kept, term{t.column, append(t.keys, terms[i].keys...), t.sufficient && terms[i].sufficient})
			}
		}
		shared = kept
	}
	return shared
}

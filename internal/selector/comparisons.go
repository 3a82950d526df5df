package selector

import "github.com/godwit-mq/godwit/internal/message"

// Comparison is a test of a property or a header against a constant, which only a value of that kind can pass.
// Kind is Null if it is tested against another property, as when a string lacks its quotes.
type Comparison struct {
	Property string
	Kind     message.ValueKind
	// Converts is set if a string is converted to the other operand's kind.
	Converts bool
}

// Value returns what a message has for the property.
func (c Comparison) Value(m *message.Message) message.Value {
	return newVariable(c.Property).evaluate(Candidate{Message: m})
}

// Comparisons lists the selector's, so that an operator can be told why it matches nothing.
func (s *Selector) Comparisons() []Comparison {
	if s == nil {
		return nil
	}
	return comparisonsIn(s.root)
}

func comparisonsIn(n node) (found []Comparison) {
	add := func(operand node, kind message.ValueKind, converts bool) {
		if v, ok := operand.(*variable); ok && kind != message.Null {
			found = append(found, Comparison{v.name, kind, converts})
		}
	}
	kindOf := func(operand node) message.ValueKind {
		if value, ok := constantOf(operand); ok {
			return value.Kind
		}
		return message.Null
	}
	switch n := n.(type) {
	case *junction:
		for _, operand := range n.parts {
			found = append(found, comparisonsIn(operand)...)
		}
	case *not:
		return comparisonsIn(n.operand)
	case *comparison:
		_, leftIsName := n.left.(*variable)
		if right, ok := n.right.(*variable); ok && leftIsName {
			return []Comparison{{Property: right.name, Kind: message.Null}}
		}
		add(n.left, kindOf(n.right), n.convert)
		add(n.right, kindOf(n.left), n.convert)
	case *between:
		add(n.operand, kindOf(n.low), n.convert)
	case *in:
		add(n.variable, message.String, false)
	case *like:
		add(n.operand, message.String, false)
	}
	return found
}

package selector

import "github.com/godwit-mq/godwit/internal/message"

// node is part of a compiled selector. The candidate is passed by value so that it stays off the heap.
type node interface {
	evaluate(c Candidate) message.Value
}

// unknown is both a missing value and the third truth value.
var unknown message.Value

func boolValue(b bool) message.Value     { return message.Value{Kind: message.Bool, Bool: b} }
func integerValue(i int64) message.Value { return message.Value{Kind: message.Integer, Integer: i} }
func floatValue(f float64) message.Value { return message.Value{Kind: message.Float, Float: f} }
func stringValue(s string) message.Value { return message.Value{Kind: message.String, String: s} }

// isTrue reads a value as a condition, in which a property of another type than boolean is false.
func isTrue(v message.Value) bool { return v.Kind == message.Bool && v.Bool }

type constant struct{ value message.Value }

func (n *constant) evaluate(Candidate) message.Value { return n.value }

func constantOf(n node) (message.Value, bool) {
	if c, ok := n.(*constant); ok {
		return c.value, true
	}
	return unknown, false
}

// junction is a chain of ORs, which one true part decides, or of ANDs, which one false part decides.
type junction struct {
	parts []node
	isOr  bool
}

func (n *junction) evaluate(c Candidate) message.Value {
	result := boolValue(!n.isOr)
	for _, part := range n.parts {
		switch value := part.evaluate(c); {
		case value.Kind == message.Null:
			result = unknown
		case isTrue(value) == n.isOr:
			return boolValue(n.isOr)
		}
	}
	return result
}

type not struct{ operand node }

func (n *not) evaluate(c Candidate) message.Value {
	value := n.operand.evaluate(c)
	if value.Kind == message.Null {
		return unknown
	}
	return boolValue(!isTrue(value))
}

type isNull struct{ operand node }

func (n *isNull) evaluate(c Candidate) message.Value {
	return boolValue(n.operand.evaluate(c).Kind == message.Null)
}

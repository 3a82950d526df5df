package selector

import (
	"math"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

type minus struct{ operand node }

func (n *minus) evaluate(c Candidate) message.Value {
	value := n.operand.evaluate(c)
	if !isNumber(value) {
		return unknown
	}
	return calculate(integerValue(-1), '*', value)
}

type arithmetic struct {
	left, right node
	operator    byte
}

func (n *arithmetic) evaluate(c Candidate) message.Value {
	a, b := n.left.evaluate(c), n.right.evaluate(c)
	if isNumber(a) && isNumber(b) {
		return calculate(a, n.operator, b)
	}
	if a.Kind == message.String && n.operator == '+' {
		if text, ok := textOf(b); ok && len(a.String)+len(text) <= maxStringBytes {
			return stringValue(a.String + text)
		}
	}
	return unknown
}

func isNumber(v message.Value) bool { return v.Kind == message.Integer || v.Kind == message.Float }

func floatOf(number message.Value) float64 {
	if number.Kind == message.Integer {
		return float64(number.Integer)
	}
	return number.Float
}

// calculate works in longs or doubles. As in ActiveMQ, a quotient or a remainder is always a double.
func calculate(a message.Value, operator byte, b message.Value) message.Value {
	whole := a.Kind == message.Integer && b.Kind == message.Integer
	x, y := floatOf(a), floatOf(b)
	switch {
	case operator == '/':
		return floatValue(x / y)
	case operator == '%' && whole && b.Integer != 0:
		return floatValue(float64(a.Integer % b.Integer))
	case operator == '%':
		return floatValue(math.Mod(x, y))
	case whole:
		return integerValue(apply(a.Integer, operator, b.Integer))
	}
	return floatValue(apply(x, operator, y))
}

func apply[N int64 | float64](a N, operator byte, b N) N {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	}
	return a * b
}

// textOf prints a value as Java does. Null and opaque values have no text.
func textOf(v message.Value) (string, bool) {
	switch v.Kind {
	case message.String:
		return v.String, true
	case message.Bool:
		return strconv.FormatBool(v.Bool), true
	case message.Integer:
		return strconv.FormatInt(v.Integer, 10), true
	case message.Float:
		return doubleText(v.Float), true
	}
	return "", false
}

var javaExponent = strings.NewReplacer("+0", "", "+", "", "-0", "-")

func doubleText(f float64) string {
	format := byte('E')
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		format = 'f'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, 64), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		text += "E" + javaExponent.Replace(exponent)
	}
	return text
}

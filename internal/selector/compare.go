package selector

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// order is a set of the ways in which two values can be related. Values that do not compare have none.
type order uint8

const (
	less order = 1 << iota
	same
	greater
	unordered order = 0
)

type comparison struct {
	left, right node
	wanted      order
	convert     bool
}

func (n *comparison) evaluate(c Candidate) message.Value {
	return relate(n.left.evaluate(c), n.right.evaluate(c), n.wanted, n.convert)
}

// between is two comparisons of one value, joined by OR or AND.
type between struct {
	operand, low, high node
	toLow, toHigh      order
	isOr, convert      bool
}

func (n *between) evaluate(c Candidate) message.Value {
	value := n.operand.evaluate(c)
	first := relate(value, n.low.evaluate(c), n.toLow, n.convert)
	second := relate(value, n.high.evaluate(c), n.toHigh, n.convert)
	// True decides an OR and false an AND, whatever the other side is. The opposite value leaves the answer to the other side.
	if second == boolValue(n.isOr) || first == boolValue(!n.isOr) {
		return second
	}
	return first
}

type in struct {
	variable *variable
	set      map[string]bool
}

func (n *in) evaluate(c Candidate) message.Value {
	value := n.variable.evaluate(c)
	if value.Kind != message.String {
		return unknown
	}
	return boolValue(n.set[value.String])
}

// relate tells whether a and b are in one of the wanted orders.
func relate(a, b message.Value, wanted order, convert bool) message.Value {
	if a.Kind == message.Null || b.Kind == message.Null {
		return unknown
	}
	if convert {
		a, b = converted(a, b.Kind), converted(b, a.Kind)
	}
	return boolValue(compare(a, b)&wanted != 0)
}

func compare(a, b message.Value) order {
	switch {
	case a.Kind == message.Integer && b.Kind == message.Float:
		return compareMixed(a.Integer, b.Float, less, greater)
	case a.Kind == message.Float && b.Kind == message.Integer:
		return compareMixed(b.Integer, a.Float, greater, less)
	case a.Kind != b.Kind:
		return unordered
	case a.Kind == message.String:
		return orderOf(strings.Compare(a.String, b.String))
	case a.Kind == message.Integer:
		return orderOf(cmp.Compare(a.Integer, b.Integer))
	case a.Kind == message.Float && !math.IsNaN(a.Float) && !math.IsNaN(b.Float):
		return orderOf(cmp.Compare(a.Float, b.Float))
	case a.Kind == message.Bool:
		return orderOf(strings.Compare(strconv.FormatBool(a.Bool), strconv.FormatBool(b.Bool)))
	}
	return unordered
}

func orderOf(sign int) order { return less << (sign + 1) }

// compareMixed returns below if i < f, same if they are equal, and above if i > f. It is exact, though a double cannot
// hold every long.
func compareMixed(i int64, f float64, below, above order) order {
	whole, isWhole := wholeNumber(f)
	switch {
	case math.IsNaN(f):
		return unordered
	case isWhole && i == whole:
		return same
	case isWhole && i < whole, !isWhole && float64(i) <= f:
		return below
	}
	return above
}

// wholeNumber gives the long that equals f, if there is one.
func wholeNumber(f float64) (int64, bool) {
	return int64(f), f == math.Trunc(f) && f >= math.MinInt64 && f < -math.MinInt64
}

// converted reads a string as a value of another kind. It returns v itself if that is not possible.
func converted(v message.Value, kind message.ValueKind) message.Value {
	if v.Kind != message.String {
		return v
	}
	// The syntax is checked first because strconv allocates its errors, and accepts more than decimals.
	switch kind {
	case message.Bool:
		return boolValue(strings.EqualFold(v.String, "true"))
	case message.Integer:
		if rest := unsigned(v.String); rest != "" && span(rest, digits) == len(rest) {
			if i, err := strconv.ParseInt(v.String, 10, 64); err == nil {
				return integerValue(i)
			}
		}
	case message.Float:
		text := strings.TrimSpace(v.String)
		if rest := unsigned(text); rest != "" && decimalLength(rest) == len(rest) {
			if f, err := strconv.ParseFloat(text, 64); err == nil {
				return floatValue(f)
			}
		}
	}
	return v
}

func unsigned(text string) string { return text[optional(text, "+-"):] }

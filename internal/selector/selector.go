// Package selector compiles and evaluates JMS message selectors in ActiveMQ's dialect of SQL-92.
//
// Parse turns the text into an immutable tree of nodes. Every node evaluates to a message.Value, and null stands for
// SQL's unknown. Evaluation never fails: an operation that makes no sense for its operands is unknown, so the order of
// the terms of an AND or an OR never matters, and an Index may test any of them first.
package selector

import (
	"errors"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/panics"
)

// Limits on a selector. They bound the memory and the stack that one consumer can ask for.
const (
	maxTextBytes = 1 << 20
	// maxDepth counts brackets and operators inside one another. A chain of ANDs or of ORs is one level.
	maxDepth = 500
	// maxPatternBytes applies to each LIKE pattern, regular expression and XPath expression.
	maxPatternBytes = 4096
	// maxStringBytes applies to the strings that + and REPLACE make, and to those that REPLACE and SPLIT take apart.
	maxStringBytes = 1 << 20
)

// ConvertPrefix starts a selector whose comparisons convert a string to the type of the other operand.
const ConvertPrefix = "convert_string_expressions:"

// ErrInvalid is the cause of every error from Parse.
var ErrInvalid = errors.New("invalid selector")

// Selector is a compiled selector. It is immutable, and nil selects everything.
type Selector struct {
	text  string
	root  node
	terms []term
	// instructions is the compiled size of its regular expressions.
	instructions int
	readsBody    bool
}

// Candidate is what a selector looks at.
type Candidate struct {
	Message *message.Message
	// Destination is where the message is being read from; if zero, the header's. It is JMSDestination unless the
	// header has an OriginalDestination, which ActiveMQ's selectors see in its place.
	Destination destination.Name
	// Redeliveries counts the failed deliveries from that destination. The header's count is added to it.
	Redeliveries int32
}

// Parse compiles a selector. Blank text gives nil.
func Parse(text string) (*Selector, error) {
	if len(text) > maxTextBytes {
		return nil, fmt.Errorf("%w: it is %d bytes long, and the limit is %d", ErrInvalid, len(text), maxTextBytes)
	}
	expression, convert := strings.CutPrefix(text, ConvertPrefix)
	if strings.TrimSpace(expression) == "" {
		return nil, nil
	}
	// The text may point into a network frame, which the selector outlives.
	text = strings.Clone(text)
	return parse(text, len(text)-len(expression), convert)
}

// IsCostly reports whether matching can take long: the selector reads the body, or runs a regular expression.
func (s *Selector) IsCostly() bool { return s != nil && (s.readsBody || s.instructions > 0) }

// String gives the text that the selector was parsed from.
func (s *Selector) String() string {
	if s == nil {
		return ""
	}
	return s.text
}

// Size estimates the memory that the selector occupies.
func (s *Selector) Size() int64 {
	if s == nil {
		return 0
	}
	const baseBytes, bytesPerCharacter, bytesPerInstruction = 512, 28, 64
	return int64(baseBytes + bytesPerCharacter*len(s.text) + bytesPerInstruction*s.instructions)
}

// Matches reports whether the selector is true of the candidate. It is safe for concurrent use.
func (s *Selector) Matches(c Candidate) bool { return s == nil || isTrue(evaluate(s.root, c)) }

// evaluate makes a panic unknown, like any other operation that fails.
func evaluate(n node, c Candidate) message.Value {
	defer panics.Recover("evaluate a selector", nil)
	return n.evaluate(c)
}

package selector

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
)

// These are negative, so they cannot be mistaken for a character.
const (
	noEscape rune = -1 - iota
	anyOne
	anyRun
)

type like struct {
	operand node
	pattern []rune
}

func checkPatternLength(pattern string) error {
	if len(pattern) > maxPatternBytes {
		return fmt.Errorf("a pattern may be at most %d bytes long", maxPatternBytes)
	}
	return nil
}

// compileLike resolves escapes and wildcards. The escape is an ordinary character where it has nothing to escape.
func compileLike(text string, escape rune) []rune {
	var pattern []rune
	for rest := []rune(text); len(rest) > 0; rest = rest[1:] {
		element := rest[0]
		switch {
		case element == escape && len(rest) > 1 && slices.Contains([]rune{'_', '%', escape}, rest[1]):
			rest = rest[1:]
			element = rest[0]
		case element == '_':
			element = anyOne
		case element == '%':
			element = anyRun
		}
		pattern = append(pattern, element)
	}
	return pattern
}

func (n *like) evaluate(c Candidate) message.Value {
	value := n.operand.evaluate(c)
	if value.Kind == message.Null {
		return unknown
	}
	return boolValue(value.Kind == message.String && matchLike(n.pattern, value.String))
}

// matchLike only ever retries from the latest %, which can absorb whatever an earlier one could. Its time is therefore
// at most the product of the two lengths.
func matchLike(pattern []rune, text string) bool {
	var retryPattern []rune
	var retryText string
	for text != "" {
		character, size := utf8.DecodeRuneInString(text)
		switch {
		case len(pattern) == 1 && pattern[0] == anyRun:
			return true
		case len(pattern) > 0 && pattern[0] == anyRun:
			pattern = pattern[1:]
			retryPattern, retryText = pattern, text
		case len(pattern) > 0 && (pattern[0] == character || pattern[0] == anyOne):
			pattern, text = pattern[1:], text[size:]
		case retryPattern == nil:
			return false
		default:
			_, size = utf8.DecodeRuneInString(retryText)
			retryText = retryText[size:]
			pattern, text = retryPattern, retryText
		}
	}
	return !slices.ContainsFunc(pattern, func(element rune) bool { return element != anyRun })
}

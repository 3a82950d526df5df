package selector

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	// symbolToken is punctuation, or a reserved word in upper case.
	symbolToken
	nameToken
	numberToken
	// stringToken holds the value of a string literal, without its quoting.
	stringToken
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
	lineEnds  = "\r\n"
	spaces    = " \t\f" + lineEnds
)

var (
	reservedWords = []string{
		"AND", "OR", "NOT", "BETWEEN", "LIKE", "ESCAPE", "IN", "IS", "TRUE", "FALSE", "NULL", "XPATH", "XQUERY",
	}
	// Longer symbols come before their prefixes.
	punctuation = []string{"<>", "<=", ">=", "=", "<", ">", "(", ")", ",", "+", "-", "*", "/", "%"}
)

type lexer struct {
	text   string
	offset int
	// lastLineEnd is the offset of the last line break. Past it "--" is two minus signs, as in ActiveMQ.
	lastLineEnd int
}

// next reads a token. With an error it still gives the offset.
func (l *lexer) next() (token, error) {
	l.skipBlanks()
	rest := l.text[l.offset:]
	t := token{offset: l.offset}
	length := 0
	switch {
	case rest == "":
	case strings.HasPrefix(rest, "/*"):
		return t, errors.New("the comment is not closed")
	case rest[0] == '\'':
		length = stringLength(rest)
		if length == 0 {
			return t, errors.New("the string is not closed")
		}
		t.kind, t.text = stringToken, strings.ReplaceAll(rest[1:length-1], "''", "'")
	case decimalLength(rest) > 0:
		length = numberLength(rest)
		t.kind, t.text = numberToken, rest[:length]
	default:
		t.kind, t.text = wordOrSymbol(rest)
		if t.text == "" {
			character, _ := utf8.DecodeRuneInString(rest)
			return t, errors.New("unexpected character " + quote(string(character)))
		}
		length = len(t.text)
	}
	l.offset += length
	return t, nil
}

// skipBlanks passes white space and complete comments.
func (l *lexer) skipBlanks() {
	for {
		l.offset += span(l.text[l.offset:], spaces)
		rest := l.text[l.offset:]
		switch {
		case strings.HasPrefix(rest, "--") && l.offset < l.lastLineEnd:
			l.offset += strings.IndexAny(rest, lineEnds)
		case strings.HasPrefix(rest, "/*"):
			_, after, closed := strings.Cut(rest[len("/*"):], "*/")
			if !closed {
				return
			}
			l.offset = len(l.text) - len(after)
		default:
			return
		}
	}
}

func wordOrSymbol(text string) (tokenKind, string) {
	word := text[:len(text)-len(strings.TrimLeftFunc(text, isNameCharacter))]
	for _, reserved := range reservedWords {
		// Equal lengths keep out the letters beyond ASCII that fold to ASCII ones.
		if len(word) == len(reserved) && strings.EqualFold(word, reserved) {
			return symbolToken, reserved
		}
	}
	for _, symbol := range punctuation {
		if strings.HasPrefix(text, symbol) {
			return symbolToken, symbol
		}
	}
	return nameToken, word
}

func isNameCharacter(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// stringLength measures the literal that text starts with, quotes included. It is 0 if the literal never ends.
func stringLength(text string) int {
	length := 0
	for strings.HasPrefix(text[length:], "'") {
		inside := strings.IndexByte(text[length+1:], '\'')
		if inside < 0 {
			return 0
		}
		length += inside + len("''")
	}
	return length
}

// numberLength measures the numeric literal that text starts with.
func numberLength(text string) int {
	length := decimalLength(text)
	if length != span(text, digits) {
		return length
	}
	if isHex(text) {
		length = len("0x") + span(text[len("0x"):], hexDigits)
	}
	return length + optional(text[length:], "lL")
}

func isHex(text string) bool { return strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") }

// decimalLength measures the digits, fraction and exponent that text starts with.
func decimalLength(text string) int {
	length := span(text, digits)
	point := optional(text[length:], ".")
	length += point + span(text[length+point:], digits)
	if length == point {
		return 0
	}
	if optional(text[length:], "eE") == 1 {
		exponent := length + 1 + optional(text[length+1:], "+-")
		if count := span(text[exponent:], digits); count > 0 {
			return exponent + count
		}
	}
	return length
}

// span counts the leading bytes of text that are in the set.
func span(text, set string) int { return len(text) - len(strings.TrimLeft(text, set)) }

// optional is 1 if text starts with a byte of the set, else 0.
func optional(text, set string) int { return span(text[:min(1, len(text))], set) }

package selector

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// maxInstructions limits the compiled size of all a selector's regular expressions. A limit on their length would
// not do that: a{1000} is a thousand instructions.
const maxInstructions = 50_000

// pattern is an argument that is a regular expression. A literal is compiled once, anything else for each message.
type pattern struct {
	source   node
	compiled *regexp.Regexp
}

func (p *parser) pattern(argument operand) pattern {
	result := pattern{source: argument.node}
	if value, ok := constantOf(argument.node); ok && p.err == nil {
		text, _ := textOf(value)
		var err error
		result.compiled, err = compileRegexp(text, &p.instructions)
		p.check(argument.offset, err)
	}
	return result
}

// resolve returns the expression for a message. It is nil if the message's pattern is missing or invalid, and present
// tells the two apart.
func (p pattern) resolve(c Candidate) (expression *regexp.Regexp, present bool) {
	text, present := textOf(p.source.evaluate(c))
	if !present {
		return nil, false
	}
	if p.compiled != nil {
		return p.compiled, true
	}
	expression, err := compileRegexp(text, new(int))
	if err != nil {
		return nil, true
	}
	return expression, true
}

// compileRegexp adds the size of the expression to instructions.
func compileRegexp(text string, instructions *int) (*regexp.Regexp, error) {
	if err := checkPatternLength(text); err != nil {
		return nil, err
	}
	if combinesClasses(text) {
		return nil, errors.New("a character class cannot contain [ or && unless they are escaped")
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("regular expressions have RE2's syntax: %w", err)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	*instructions += len(program.Inst)
	if *instructions > maxInstructions {
		return nil, fmt.Errorf("regular expressions may compile to at most %d instructions in all", maxInstructions)
	}
	return regexp.Compile(text)
}

// combinesClasses finds Java's unions and intersections of classes, which RE2 would accept with another meaning.
func combinesClasses(text string) bool {
	inClass := false
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, `\Q`):
			quoted, _, _ := strings.Cut(rest, `\E`)
			i += len(quoted) - 1
		case rest[0] == '\\':
			i++
		case inClass && (rest[0] == '[' || strings.HasPrefix(rest, "&&")):
			return true
		case rest[0] == '[':
			// A bracket that comes first in a class is a member of it.
			i += optional(text[i+1:], "^")
			i += optional(text[i+1:], "]")
			inClass = true
		case rest[0] == ']':
			inClass = false
		}
	}
	return false
}

// regex is REGEX(pattern, value), which looks for the pattern anywhere in the value's text.
type regex struct {
	pattern pattern
	operand node
}

func (n *regex) evaluate(c Candidate) message.Value {
	text, hasText := textOf(n.operand.evaluate(c))
	expression, hasPattern := n.pattern.resolve(c)
	switch {
	case !hasText || !hasPattern:
		return boolValue(false)
	case expression == nil:
		return unknown
	}
	return boolValue(expression.MatchString(text))
}

// search is a string and the pattern by which REPLACE or SPLIT takes it apart.
type search struct {
	operand node
	pattern pattern
}

// resolve gives a nil expression if either argument is unusable.
func (s search) resolve(c Candidate) (string, *regexp.Regexp) {
	value := s.operand.evaluate(c)
	if value.Kind != message.String || len(value.String) > maxStringBytes {
		return "", nil
	}
	expression, _ := s.pattern.resolve(c)
	return value.String, expression
}

// replace is REPLACE(string, pattern, replacement).
type replace struct {
	search
	replacement node
}

// maxMatchOffsets bounds the memory that holds the matches of one REPLACE and their groups.
const maxMatchOffsets = 1 << 20

func (n *replace) evaluate(c Candidate) message.Value {
	text, expression := n.resolve(c)
	replacement := n.replacement.evaluate(c)
	if expression == nil || replacement.Kind != message.String {
		return unknown
	}
	tooMany := maxMatchOffsets / (2 * (expression.NumSubexp() + 1))
	matches := expression.FindAllStringSubmatchIndex(text, tooMany)
	if len(matches) == tooMany {
		return unknown
	}
	var result []byte
	end := 0
	for _, match := range matches {
		result = append(result, text[end:match[0]]...)
		var ok bool
		result, ok = expand(result, replacement.String, expression, text, match)
		if !ok {
			return unknown
		}
		end = match[1]
	}
	if len(result)+len(text)-end > maxStringBytes {
		return unknown
	}
	return stringValue(string(result) + text[end:])
}

// expand appends a replacement in Java's syntax: $1 and ${name} are groups, and a backslash escapes what follows it.
func expand(result []byte, template string, expression *regexp.Regexp, text string, match []int) ([]byte, bool) {
	for template != "" && len(result) <= maxStringBytes {
		if template[0] == '$' {
			var group int
			group, template = groupReference(template[1:], expression)
			if group < 0 {
				return nil, false
			}
			if start := match[2*group]; start >= 0 {
				result = append(result, text[start:match[2*group+1]]...)
			}
			continue
		}
		template = strings.TrimPrefix(template, `\`)
		if template == "" {
			return nil, false
		}
		result = append(result, template[0])
		template = template[1:]
	}
	return result, len(result) <= maxStringBytes
}

// groupReference reads what follows a $: a name, or as many digits as still number a group. It gives -1 for neither.
func groupReference(template string, expression *regexp.Regexp) (group int, rest string) {
	if name, after, closed := strings.Cut(template, "}"); closed && strings.HasPrefix(name, "{") {
		return expression.SubexpIndex(name[1:]), after
	}
	group = -1
	for optional(template, digits) == 1 {
		longer := max(group, 0)*10 + int(template[0]-'0')
		if longer > expression.NumSubexp() {
			break
		}
		group, template = longer, template[1:]
	}
	return group, template
}

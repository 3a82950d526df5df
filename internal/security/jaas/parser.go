package jaas

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Domain is a named entry of login.config.
type Domain struct {
	Line    int
	Modules []Declaration
}

// Declaration is a login module as login.config describes it.
type Declaration struct {
	Class   string
	Line    int
	Flag    Flag
	Options []Option
}

// Option is a setting of a login module.
type Option struct {
	Name, Value string
	Line        int
}

// SyntaxError says what a line lacks. It quotes nothing, as any word could be part of a password.
type SyntaxError struct {
	Line     int
	Expected string
}

func (e *SyntaxError) Error() string { return "expected " + e.Expected }

var (
	gap    = regexp.MustCompile(`^(?:[\s\x00-\x1f]+|//[^\n]*|/\*(?s:.*?)\*/)*`)
	word   = regexp.MustCompile(`^[\pL\pN$_*.\-]+`)
	quoted = regexp.MustCompile(`^(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')`)
	escape = regexp.MustCompile(`\\(?:[0-3][0-7]{2}|[0-7]{1,2}|.)`)

	flagNames = []string{Required: "required", Requisite: "requisite", Sufficient: "sufficient", Optional: "optional"}
)

// parser holds what is left of a file. After its first error it reads nothing more.
type parser struct {
	rest string
	line int
	err  error
}

// Parse reads a login.config:
//
//	domain { class flag option=value ... ; ... }; ...
func Parse(data []byte) (map[string]Domain, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	p := parser{rest: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), line: 1}
	domains := map[string]Domain{}
	for p.skip(0); p.rest != ""; {
		domain := Domain{Line: p.line}
		name := p.text("the name of a domain")
		if earlier, taken := domains[name]; taken {
			p.fail(fmt.Sprintf("a new name, not that of the domain on line %d", earlier.Line))
		}
		for p.expect("{"); p.err == nil && !p.accept("}"); {
			domain.Modules = append(domain.Modules, p.declaration())
		}
		p.expect(";")
		domains[name] = domain
	}
	return domains, p.err
}

func (p *parser) declaration() Declaration {
	d := Declaration{Line: p.line}
	d.Class = p.text("the class of a login module, or }")
	flag := word.FindString(p.rest)
	i := slices.Index(flagNames, strings.ToLower(flag))
	if i < 0 {
		p.fail("required, requisite, sufficient or optional")
		return d
	}
	d.Flag = Flag(i)
	for p.skip(len(flag)); p.err == nil && !p.accept(";"); {
		option := Option{Line: p.line}
		option.Name = p.text("an option, or a ; to end the module; put a value in quotes unless it is one word")
		p.expect("=")
		option.Value = p.text("a value, in quotes that close on the same line unless it is one word")
		d.Options = append(d.Options, option)
	}
	return d
}

// skip passes a token of the given length, and the spaces and comments after it.
func (p *parser) skip(length int) {
	length += len(gap.FindString(p.rest[length:]))
	p.line += strings.Count(p.rest[:length], "\n")
	p.rest = p.rest[length:]
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.rest, p.err = "", &SyntaxError{p.line, expected}
	}
}

func (p *parser) accept(mark string) bool {
	found := strings.HasPrefix(p.rest, mark)
	if found {
		p.skip(len(mark))
	}
	return found
}

func (p *parser) expect(mark string) {
	if !p.accept(mark) {
		p.fail(mark)
	}
}

// text reads a word or a quoted string.
func (p *parser) text(expected string) string {
	if token := quoted.FindString(p.rest); token != "" {
		p.skip(len(token))
		return escape.ReplaceAllStringFunc(token[1:len(token)-1], unescape)
	}
	token := word.FindString(p.rest)
	if p.skip(len(token)); token == "" {
		p.fail(expected)
	}
	return token
}

// unescape reads the escapes of C. Before any other character, Java drops the backslash.
func unescape(sequence string) string {
	if code, err := strconv.ParseUint(sequence[1:], 8, 8); err == nil {
		return string(rune(code))
	}
	if i := strings.Index("abfnrtv", sequence[1:]); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return sequence[1:]
}

package config

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// joinLines returns a properties file without comments, and with each continued line joined as Java joins it.
// The library does so only within a value, and only at a line end of one character.
func joinLines(text string) string {
	var joined strings.Builder
	continued := false
	for line := range strings.SplitSeq(lineEnds.Replace(text), "\n") {
		line = strings.TrimLeft(line, " \t\f")
		if !continued && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")) {
			line = ""
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		continued = backslashes%2 == 1
		if continued {
			joined.WriteString(line[:len(line)-1])
		} else {
			joined.WriteString(line + "\n")
		}
	}
	return joined.String()
}

// surrogatePair also matches an escaped backslash, so that its second half is not taken for the start of an escape.
var surrogatePair = regexp.MustCompile(`\\\\|\\u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)

// joinSurrogates writes out each character that Java escapes as two, such as \uD83D\uDE00. The library would make
// the same two replacement characters of every one.
func joinSurrogates(text string) string {
	return surrogatePair.ReplaceAllStringFunc(text, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		halves := surrogatePair.FindStringSubmatch(escape)
		high, _ := strconv.ParseUint(halves[1], 16, 16) // The pattern admits only digits.
		low, _ := strconv.ParseUint(halves[2], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}

package cli

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// printable escapes all that a terminal would obey instead of showing, line ends and changes of direction included.
func printable(text string) string {
	var safe strings.Builder
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(c) && (c != utf8.RuneError || size > 1) {
			safe.WriteRune(c)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

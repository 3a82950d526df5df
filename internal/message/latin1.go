package message

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// AsUTF8 returns a client's text as it is if that is UTF-8, and otherwise reads it as Latin-1, which loses no byte.
func AsUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	decoded, _ := charmap.ISO8859_1.NewDecoder().String(text) // Every byte is a character.
	return decoded
}

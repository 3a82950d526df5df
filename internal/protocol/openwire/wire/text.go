package wire

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// Java's "modified UTF-8" differs from UTF-8 in two ways: NUL is C0 80, and a character above U+FFFF is two surrogates
// of three bytes each. A lone surrogate keeps its three bytes in both directions, so it survives the round trip.

// isASCII reports whether b is the same in both encodings for the simplest of reasons: all bytes are from 1 to 127.
func isASCII(b []byte) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; len(b) >= 8; b = b[8:] {
		if word := binary.LittleEndian.Uint64(b); (word|(word-ones))&tops != 0 {
			return false
		}
	}
	for _, c := range b {
		if c == 0 || c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// javaCanRead reports whether a Java client would accept b, and read in it what the broker does. One that would not
// accept it loses its connection. Java also takes overlong forms, which could hide a character of a name.
func javaCanRead(b []byte) bool {
	owed := 0
	for i, c := range b {
		switch continues := c&0xC0 == 0x80; {
		case continues != (owed > 0), c >= 0xF0, c == 0xC1:
			return false
		case continues && (b[i-1] == 0xC0 && c != 0x80 || b[i-1] == 0xE0 && c < 0xA0):
			return false
		case continues:
			owed--
		case c >= 0xE0:
			owed = 2
		case c >= 0xC0:
			owed = 1
		}
	}
	return owed == 0
}

// fromJava converts to UTF-8. The result may share memory with b.
func fromJava(b []byte) string {
	if utf8.Valid(b) {
		return asString(b)
	}
	text := make([]byte, 0, len(b))
	for len(b) > 0 {
		if len(b) >= 2 && b[0] == 0xC0 && b[1] == 0x80 {
			text, b = append(text, 0), b[2:]
		} else if r := surrogatePair(b); r != utf8.RuneError {
			text, b = utf8.AppendRune(text, r), b[6:]
		} else {
			text, b = append(text, b[0]), b[1:]
		}
	}
	return asString(text)
}

// surrogatePair returns the character of the two surrogates that b starts with, or utf8.RuneError.
func surrogatePair(b []byte) rune {
	if len(b) < 6 || b[0] != 0xED || b[3] != 0xED {
		return utf8.RuneError
	}
	unit := func(b []byte) rune { return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
	return utf16.DecodeRune(unit(b), unit(b[3:]))
}

// toJava converts from UTF-8. The result may share memory with text, and must not be changed.
func toJava(text string) []byte {
	if isASCII(asBytes(text)) {
		return asBytes(text)
	}
	b := make([]byte, 0, len(text)+8)
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == 0:
			b = append(b, 0xC0, 0x80)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			for _, unit := range [...]rune{high, low} {
				b = append(b, 0xED, 0x80|byte(unit>>6)&0x3F, 0x80|byte(unit)&0x3F)
			}
		default:
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
	return b
}

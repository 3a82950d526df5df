package xmltree

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Window is input that shows what it has buffered. Plain text is then read in bulk, and not by the decoder, which takes
// several calls for each byte.
type Window interface {
	// Buffered returns the bytes that ReadByte would return next, without waiting for any.
	Buffered() []byte
	Skip(n int)
}

// takePlain reads the start of a text, as far as that needs no decoding. It is for when the decoder has just read a tag.
func (m *meteredInput) takePlain(text *strings.Builder) {
	// After an empty-element tag the decoder has yet to report the element's end.
	if m.window == nil || m.lastTwo == '/'<<8|'>' {
		return
	}
	buffered := m.window.Buffered()
	plain := buffered[:plainPrefix(buffered[:min(len(buffered), m.limit-m.read)])]
	text.Write(plain)
	m.window.Skip(len(plain))
	m.read += len(plain)
}

// plainPrefix counts the leading bytes that stand for themselves in a text, whatever follows them.
func plainPrefix(text []byte) (n int) {
	for n < len(text) {
		switch b := text[n]; {
		case b >= utf8.RuneSelf:
			r, size := utf8.DecodeRune(text[n:])
			if utf8.RuneError <= r && r <= 0xFFFF {
				return n
			}
			n += size
		case b == '<', b == '&', b < ' ' && b != '\n' && b != '\t', b == ']' && (n+1 == len(text) || text[n+1] == ']'):
			return n
		default:
			n++
		}
	}
	return n
}

// Fits reports whether XML can hold a text as it is.
func Fits(text []byte) bool {
	for _, b := range text {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return utf8.Valid(text) && !bytes.Contains(text, []byte("\uFFFE")) && !bytes.Contains(text, []byte("\uFFFF"))
}

// needsNoEscape reports whether a text is printable ASCII without markup.
func needsNoEscape[T string | []byte](text T) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '<' || b == '>' || b == '&' || b == '"' || b == '\'' {
			return false
		}
	}
	return true
}

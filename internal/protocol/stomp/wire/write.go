package wire

import "strconv"

// escapes says what stands for each byte that cannot be written as it is.
type escapes [256]string

// mayNeedEscape has the bytes that any version escapes, in a table that is quicker to scan.
var mayNeedEscape = [256]bool{0: true, '\n': true, '\r': true, ':': true, '\\': true}

// No version can carry NUL, and 1.0 has no escapes. It still gets them where a header could otherwise forge another.
var (
	valueEscapes = [...]*escapes{
		V10: {0: "\uFFFD", '\n': `\n`},
		V11: {0: "\uFFFD", '\n': `\n`, ':': `\c`, '\\': `\\`},
		V12: {0: "\uFFFD", '\n': `\n`, ':': `\c`, '\\': `\\`, '\r': `\r`},
	}
	nameEscapes = [...]*escapes{V10: {0: "\uFFFD", '\n': `\n`, ':': `\c`}, V11: valueEscapes[V11], V12: valueEscapes[V12]}
)

func escape[T string | []byte](data []byte, text T, e *escapes) []byte {
	start := 0
	for i := range len(text) {
		if c := text[i]; mayNeedEscape[c] && e[c] != "" {
			data, start = append(append(data, text[start:i]...), e[c]...), i+1
		}
	}
	return append(data, text[start:]...)
}

// Writer appends one frame to a buffer.
type Writer struct {
	data    []byte
	version Version
}

// Begin starts a frame at the end of data.
func Begin(data []byte, version Version, command string) Writer {
	if isGreeting(command) {
		version = V10
	}
	return Writer{append(append(data, command...), '\n'), version}
}

// Resume goes on with a frame that data ends in, after a whole line.
func Resume(data []byte, version Version) Writer { return Writer{data, version} }

// Header adds a header.
func (w *Writer) Header(name, value string) {
	data := append(escape(w.data, name, nameEscapes[w.version]), ':')
	w.data = append(escape(data, value, valueEscapes[w.version]), '\n')
}

// Joined adds a header whose name needs no escapes, and whose value is made of parts.
func (w *Writer) Joined(name string, parts ...string) {
	w.data = append(append(w.data, name...), ':')
	for _, part := range parts {
		w.data = escape(w.data, part, valueEscapes[w.version])
	}
	w.data = append(w.data, '\n')
}

// Bytes adds a header whose name needs no escapes.
func (w *Writer) Bytes(name string, value []byte) {
	w.data = append(escape(append(append(w.data, name...), ':'), value, valueEscapes[w.version]), '\n')
}

// Number adds a header whose name needs no escapes.
func (w *Writer) Number(name string, value int64) {
	w.data = append(strconv.AppendInt(append(append(w.data, name...), ':'), value, 10), '\n')
}

// End adds the body, and returns the buffer. A body that holds NUL needs a content-length header.
func (w *Writer) End(body []byte) []byte { return append(append(w.Head(), body...), 0) }

// Head ends the headers and returns the buffer, for the caller to add the body and NUL.
func (w *Writer) Head() []byte { return append(w.data, '\n') }

// Append appends the frame to data.
func (f *Frame) Append(data []byte, version Version) []byte {
	w := Begin(data, version, f.Command)
	for _, h := range f.Headers {
		w.Header(h.Name, h.Value)
	}
	return w.End(f.Body)
}

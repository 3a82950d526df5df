package wire

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// ActiveMQ's limits on a frame's head.
const (
	maxCommandBytes = 1 << 10
	maxLineBytes    = 10 << 10
	maxHeaders      = 1000
)

// Reader finds frames in a stream. It remembers how far it has looked, so a frame that comes in many pieces is still
// searched only once.
type Reader struct {
	Version Version
	// MaxFrameBytes and MaxBodyBytes are the limits in force.
	MaxFrameBytes, MaxBodyBytes int64

	progress
	frame Frame
}

// progress is what is known of the frame under way.
type progress struct {
	// searched is how many bytes have been looked at, and line where the line under way starts.
	searched, line, lines int
	// body is where the body starts, or 0.
	body int
	// length is the content-length, if declared is set.
	length   int64
	declared bool
}

// Padding returns how many bytes at the start of data lie between frames: heart-beats, and the NULs that some
// clients add.
func Padding(data []byte) int {
	n := 0
	for n < len(data) && (data[n] == '\n' || data[n] == '\r' || data[n] == 0) {
		n++
	}
	return n
}

// Read looks for the frame that data starts with. If that is not whole it returns nil and the most that its size can
// be, and the next call must pass the same bytes and more. The frame is valid until then, and its body points into data.
func (r *Reader) Read(data []byte) (frame *Frame, size int, err error) {
	if err = r.searchHead(data); err != nil {
		return nil, 0, err
	}
	end, known := int64(len(data)), false
	if r.body > 0 {
		end, known = r.searchBody(data)
	}
	switch {
	case r.body > 0 && end-int64(r.body) > r.MaxBodyBytes:
		return nil, 0, malformed("the body is larger than the %d bytes that wireFormat.maxDataLength allows", r.MaxBodyBytes)
	case end >= r.MaxFrameBytes:
		return nil, 0, malformed("it is larger than the %d bytes that wireFormat.maxFrameSize allows", r.MaxFrameBytes)
	case !known:
		return nil, int(r.MaxFrameBytes), nil
	case end >= int64(len(data)):
		return nil, int(end) + 1, nil
	case data[end] != 0:
		return nil, 0, malformed("content-length bytes were read and there was no trailing NUL")
	}
	head := string(data[:r.line])
	r.frame.Body, r.progress = data[r.body:end:end], progress{}
	if err = r.parseHead(head); err != nil {
		return nil, 0, err
	}
	return &r.frame, int(end) + 1, nil
}

// Release lets go of the last frame, so that an idle connection holds no buffer.
func (r *Reader) Release() {
	const keptHeaders = 32
	clear(r.frame.Headers)
	if r.frame = (Frame{Headers: r.frame.Headers[:0]}); cap(r.frame.Headers) > keptHeaders {
		r.frame.Headers = nil
	}
}

func (r *Reader) searchHead(data []byte) error {
	for r.body == 0 {
		fresh := data[r.searched:]
		n := bytes.IndexByte(fresh, '\n')
		if n >= 0 {
			fresh = fresh[:n]
		}
		r.searched += len(fresh)
		line := data[r.line:r.searched]
		if err := r.checkLine(line, fresh); err != nil || n < 0 {
			return err
		}
		if r.searched++; r.lines > 0 && (len(line) == 0 || string(line) == "\r") {
			r.body = r.searched
			break
		}
		if r.line, r.lines = r.searched, r.lines+1; r.lines > 1+maxHeaders {
			return malformed("it has more than %d headers", maxHeaders)
		}
		if text, found := bytes.CutPrefix(line, []byte("content-length:")); found && !r.declared {
			length, err := strconv.ParseUint(string(bytes.TrimSpace(text)), 10, 62)
			if err != nil {
				return malformed("the content-length %.40q is not a number of bytes", text)
			}
			r.length, r.declared = int64(length), true
		}
	}
	return nil
}

// checkLine is called as a line grows by fresh, so that another protocol's client is found out by its first bytes.
func (r *Reader) checkLine(line, fresh []byte) error {
	switch {
	case r.lines == 0 && (len(line) > maxCommandBytes || bytes.ContainsFunc(fresh, isNotInCommand)):
		return malformed("%.40q is not a command", line)
	case len(line) > maxLineBytes:
		return malformed("a header is longer than %d bytes", maxLineBytes)
	case bytes.IndexByte(fresh, 0) >= 0:
		return malformed("it ends before the blank line that follows the headers")
	}
	return nil
}

func isNotInCommand(c rune) bool { return (c < 'A' || c > 'Z') && c != '\r' }

// searchBody returns where the closing NUL belongs, or else how far the body reaches so far.
func (r *Reader) searchBody(data []byte) (end int64, known bool) {
	if r.declared {
		return int64(r.body) + r.length, true
	}
	if n := bytes.IndexByte(data[r.searched:], 0); n >= 0 {
		return int64(r.searched + n), true
	}
	r.searched = len(data)
	return int64(len(data)), false
}

func (r *Reader) parseHead(head string) (err error) {
	if !utf8.ValidString(head) {
		return malformed("a header is not UTF-8")
	}
	f := &r.frame
	command, lines, _ := strings.Cut(head, "\n")
	// In 1.1 a carriage return belongs to the value, unless the command shows that it is how the client ends lines.
	command, crlf := strings.CutSuffix(command, "\r")
	f.Command, f.Headers = command, f.Headers[:0]
	for line := range strings.Lines(lines) {
		if line = line[:len(line)-1]; crlf || r.Version != V11 {
			line = strings.TrimSuffix(line, "\r")
		}
		name, value, found := strings.Cut(line, ":")
		if !found || name == "" {
			return malformed("the header %.40q lacks its name or its colon", line)
		}
		f.Headers = append(f.Headers, Header{name, value})
	}
	version, escaped := r.Version, strings.Contains(lines, `\`)
	if isGreeting(command) {
		version, _ = f.Version()
		escaped = false
	}
	for i := 0; i < len(f.Headers) && err == nil; i++ {
		if h := &f.Headers[i]; version == V10 {
			h.Value = strings.TrimSpace(h.Value)
		} else if escaped {
			if h.Name, err = unescape(h.Name); err == nil {
				h.Value, err = unescape(h.Value)
			}
		}
	}
	return err
}

func unescape(text string) (string, error) {
	const escapes, meanings = `\cnr`, "\\:\n\r"
	before, after, found := strings.Cut(text, `\`)
	if !found {
		return text, nil
	}
	var plain strings.Builder
	plain.Grow(len(text))
	for ; found; before, after, found = strings.Cut(after[1:], `\`) {
		if after == "" || strings.IndexByte(escapes, after[0]) < 0 {
			return "", malformed(`the header text %.40q has an undefined escape; write a backslash as \\`, text)
		}
		plain.WriteString(before)
		plain.WriteByte(meanings[strings.IndexByte(escapes, after[0])])
	}
	plain.WriteString(before)
	return plain.String(), nil
}

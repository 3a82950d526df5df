package wire

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/godwit-mq/godwit/internal/message"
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
	// counted is set if the command is one whose content-length counts.
	counted bool
	// length is the content-length, if declared is set.
	length   int64
	declared bool
}

// Padding returns how many bytes at the start of data lie between frames: heart-beats, and the blanks and NULs
// that some clients add.
func Padding(data []byte) int {
	n := 0
	for n < len(data) && (data[n] == '\n' || data[n] == 0 || isBlank(data[n])) {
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
		r.searched++
		if r.lines > 0 && (len(line) == 0 || string(line) == "\r") {
			r.body = r.searched
			break
		}
		if r.lines == 0 {
			r.counted = hasBody(trimBlanks(line))
		}
		r.line, r.lines = r.searched, r.lines+1
		if r.lines > 1+maxHeaders {
			return malformed("it has more than %d headers", maxHeaders)
		}
		if text, found := bytes.CutPrefix(line, []byte("content-length:")); found && r.counted && !r.declared {
			length, err := strconv.ParseUint(strings.TrimPrefix(string(bytes.TrimSpace(text)), "+"), 10, 62)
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
	case r.lines == 0 && (len(line) > maxCommandBytes || slices.ContainsFunc(fresh, isNotInCommand)):
		return malformed("%.40q is not a command", line)
	case len(line) > maxLineBytes:
		return malformed("a header is longer than %d bytes", maxLineBytes)
	case bytes.IndexByte(fresh, 0) >= 0:
		return malformed("it ends before the blank line that follows the headers")
	}
	return nil
}

func isNotInCommand(c byte) bool { return (c < 'A' || c > 'Z') && !isBlank(c) }

func isBlank(c byte) bool { return c == ' ' || c == '\t' || c == '\r' }

func trimBlanks[T string | []byte](text T) T {
	for len(text) > 0 && isBlank(text[0]) {
		text = text[1:]
	}
	for len(text) > 0 && isBlank(text[len(text)-1]) {
		text = text[:len(text)-1]
	}
	return text
}

// hasBody reports whether frames of a command carry a body. In any other, a content-length is a stray one, as when a
// client copies the headers of a message into its ACK.
func hasBody(command []byte) bool {
	return string(command) == "SEND" || string(command) == "MESSAGE" || string(command) == "ERROR"
}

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

func (r *Reader) parseHead(head string) error {
	f := &r.frame
	command, lines, _ := strings.Cut(head, "\n")
	// In 1.1 a carriage return belongs to the value, unless the command shows that it is how the client ends lines.
	crlf := strings.HasSuffix(command, "\r")
	f.Command, f.Headers = trimBlanks(command), f.Headers[:0]
	isUTF8 := utf8.ValidString(lines)
	for line := range strings.Lines(lines) {
		line = line[:len(line)-1]
		if crlf || r.Version != V11 {
			line = strings.TrimSuffix(line, "\r")
		}
		if !isUTF8 {
			line = message.AsUTF8(line)
		}
		name, value := line, ""
		if colon := strings.IndexByte(line, ':'); colon >= 0 {
			name, value = line[:colon], line[colon+1:]
		}
		if name == "" {
			return malformed("the header %.40q lacks its name", line)
		}
		f.Headers = append(f.Headers, Header{name, value})
	}
	version, greeting := r.Version, isGreeting(f.Command)
	if greeting {
		// The specification has no escapes here, but stomp.py and others write them, and ActiveMQ reads those of 1.1.
		accepted, _ := f.Version()
		version = min(accepted, V11)
	}
	trimmed, escaped := greeting || version == V10, version > V10 && strings.Contains(lines, `\`)
	for i := 0; i < len(f.Headers) && (trimmed || escaped); i++ {
		h := &f.Headers[i]
		if trimmed {
			h.Value = strings.TrimSpace(h.Value)
		}
		if escaped {
			h.Name, h.Value = unescape(h.Name, version), unescape(h.Value, version)
		}
	}
	return nil
}

// meanings has, for each version, what a byte stands for after a backslash, or 0.
var meanings = [...]*[256]byte{
	V11: {'\\': '\\', 'c': ':', 'n': '\n'},
	V12: {'\\': '\\', 'c': ':', 'n': '\n', 'r': '\r'},
}

// unescape keeps a backslash that begins no escape, since clients such as stompjs 2 escape nothing. A text that has both
// such a backslash and a bare colon was plainly not escaped, so it is kept whole: D:\in\new.csv gets no line feed.
func unescape(text string, version Version) string {
	before, after, found := strings.Cut(text, `\`)
	if !found {
		return text
	}
	hasColon := strings.Contains(text, ":")
	var plain strings.Builder
	plain.Grow(len(text))
	for ; found; before, after, found = strings.Cut(after, `\`) {
		plain.WriteString(before)
		switch {
		case after != "" && meanings[version][after[0]] != 0:
			plain.WriteByte(meanings[version][after[0]])
			after = after[1:]
		case hasColon:
			return text
		default:
			plain.WriteByte('\\')
		}
	}
	plain.WriteString(before)
	return plain.String()
}

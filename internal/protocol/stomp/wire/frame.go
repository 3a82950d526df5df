// Package wire reads and writes the frames of STOMP 1.0, 1.1 and 1.2, and the XML and JSON bodies of ActiveMQ's
// transformations. It knows no broker.
//
// A frame is a command line, header lines, a blank line, a body and NUL. The versions differ in how a header is
// spelt: 1.0 trims it, 1.1 escapes backslash, colon and line feed, and 1.2 also carriage return.
package wire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrMalformed is the cause of every error about a frame.
var ErrMalformed = errors.New("malformed frame")

func malformed(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, arguments...))
}

// Version is a version of STOMP.
type Version uint8

// The versions.
const (
	V10 Version = iota
	V11
	V12
)

// String gives the version as headers do.
func (v Version) String() string { return "1." + strconv.Itoa(int(v)) }

// Header is a header without its escapes.
type Header struct{ Name, Value string }

// Frame is a frame in any version.
type Frame struct {
	Command string
	// Headers may repeat a name. The first counts.
	Headers []Header
	Body    []byte
}

// Lookup returns a header's value, and whether the frame has it.
func (f *Frame) Lookup(name string) (value string, found bool) {
	for i := range f.Headers {
		if f.Headers[i].Name == name {
			return f.Headers[i].Value, true
		}
	}
	return "", false
}

// Get returns a header's value, which is empty if the frame lacks it.
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Version returns the highest version that a CONNECT frame accepts, if there is one.
func (f *Frame) Version() (highest Version, found bool) {
	accepted := strings.TrimSpace(f.Get("accept-version"))
	for text := range strings.SplitSeq(accepted, ",") {
		for v := highest; v <= V12; v++ {
			if strings.TrimSpace(text) == v.String() {
				highest, found = v, true
			}
		}
	}
	return highest, found || accepted == ""
}

// isGreeting reports whether frames of this command come before a version is agreed.
func isGreeting(command string) bool {
	return command == "CONNECT" || command == "STOMP" || command == "CONNECTED"
}

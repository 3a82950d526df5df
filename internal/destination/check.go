package destination

import (
	"fmt"
	"math"
	"strings"
)

// Portable reports whether a Java client could make a destination of this name. Clients strip options before they
// send a name, and try to parse any that they receive.
func (n Name) Portable() bool {
	if n.Path != "" && n.Path[0] > ' ' && plainBytes(n.Path) {
		return true
	}
	blank := func(r rune) bool { return r <= ' ' }
	for member := range strings.SplitSeq(n.Path, ",") {
		member = strings.TrimFunc(member, blank)
		if member != "" && Parse(member, Queue).Path == "" {
			return false
		}
	}
	return strings.TrimFunc(n.Path, blank) != "" && !strings.Contains(n.Path, "?")
}

// plainBytes reports whether a path has no sign of a composite, a prefix or options.
func plainBytes(path string) bool {
	return strings.IndexByte(path, ',') < 0 && strings.IndexByte(path, '/') < 0 && strings.IndexByte(path, '?') < 0
}

// Check returns an error unless the clients of every protocol can be shown the name.
func (n Name) Check() error {
	if len(n.Path) > math.MaxInt16 || !n.Portable() {
		return fmt.Errorf("%w: %.80q is blank, is longer than %d bytes or has a question mark", ErrInvalid, n.Path, math.MaxInt16)
	}
	return nil
}

package message

import (
	"slices"
	"strings"
)

// MaxHops is the longest path with which anything still crosses a bridge, whatever the bridge's own limits are.
const MaxHops = 200

// PathSeparator is what no broker's id may hold.
const PathSeparator = "\x00"

// Path lists the ids of the brokers that a message, or the news of a consumer, has left, the first one first.
// The zero value is that of something which has crossed no bridge.
type Path string

// Then returns the path with one more broker at its end.
func (p Path) Then(broker string) Path {
	if p == "" {
		return Path(broker)
	}
	return p + PathSeparator + Path(broker)
}

// Hops counts the brokers.
func (p Path) Hops() int {
	if p == "" {
		return 0
	}
	return strings.Count(string(p), PathSeparator) + 1
}

// Brokers lists the ids.
func (p Path) Brokers() []string {
	if p == "" {
		return nil
	}
	return strings.Split(string(p), PathSeparator)
}

// Contains reports whether the broker is on the path.
func (p Path) Contains(broker string) bool { return slices.Contains(p.Brokers(), broker) }

// Within reports whether a limit on hops allows one more. A negative limit is none.
func (p Path) Within(limit int) bool {
	hops := p.Hops()
	return hops < MaxHops && (limit < 0 || hops < limit)
}

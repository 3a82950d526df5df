// Package destination names queues and topics, and matches wildcard names against them.
//
// A name is a path of elements separated by dots. In a pattern the element "*" stands for exactly one element and ">"
// for all that remain, possibly none. A composite name lists several names, separated by commas.
package destination

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on names. They bound the work that one command can ask for.
const (
	MaxNameBytes = 4096
	MaxMembers   = 1024
)

// ErrInvalid is the cause of every error about a name.
var ErrInvalid = errors.New("invalid destination")

// Kind tells queues from topics. The values are stored, so they never change.
type Kind uint8

// The kinds of destination.
const (
	Queue Kind = iota + 1
	Topic
	TempQueue
	TempTopic
)

var prefixes = [...]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// IsTopic reports whether every subscriber gets its own copy of a message.
func (k Kind) IsTopic() bool { return k == Topic || k == TempTopic }

// IsTemporary reports whether destinations of this kind end with the connection that made them.
func (k Kind) IsTemporary() bool { return k == TempQueue || k == TempTopic }

// Name identifies a destination, a pattern or a composite. The zero value means no destination.
type Name struct {
	Kind Kind
	Path string
}

// Parse reads a name such as "topic://prices". Without a prefix the name is of the given kind.
func Parse(text string, kind Kind) Name {
	for k := Queue; k <= TempTopic; k++ {
		if path, ok := strings.CutPrefix(text, prefixes[k]); ok {
			return Name{k, path}
		}
	}
	return Name{kind, text}
}

// String gives the name with the prefix of its kind.
func (n Name) String() string { return prefixes[n.Kind] + n.Path }

// IsZero reports whether n names nothing.
func (n Name) IsZero() bool { return n.Kind == 0 }

// Clone returns a name that shares no memory with the frame that n was read from.
func (n Name) Clone() Name { return Name{n.Kind, strings.Clone(n.Path)} }

// IsComposite reports whether n lists several names.
func (n Name) IsComposite() bool { return strings.Contains(n.Path, ",") }

// Members checks n and returns the distinct names that it lists, in order.
func (n Name) Members() ([]Name, error) {
	if strings.Count(n.Path, ",") >= MaxMembers {
		return nil, fmt.Errorf("%w: a composite may list at most %d names", ErrInvalid, MaxMembers)
	}
	var members []Name
	seen := map[Name]bool{}
	for text := range strings.SplitSeq(n.Path, ",") {
		member := n
		if n.IsComposite() {
			member = Parse(strings.TrimSpace(text), n.Kind)
		}
		if len(member.Path) > MaxNameBytes {
			return nil, fmt.Errorf("%w: a name may be at most %d bytes long", ErrInvalid, MaxNameBytes)
		}
		if member.Path != "" && !seen[member] {
			seen[member] = true
			members = append(members, member)
		}
	}
	if n.IsZero() || len(members) == 0 {
		return nil, fmt.Errorf("%w: the name is empty", ErrInvalid)
	}
	return members, nil
}

// Lists reports whether member is n, or one of the names that n lists.
func (n Name) Lists(member Name) bool {
	if !n.IsComposite() {
		return n == member
	}
	members, _ := n.Members() // An invalid name lists nothing.
	return slices.Contains(members, member)
}

// IsPattern reports whether n has a wildcard element.
func (n Name) IsPattern() bool {
	for element := range strings.SplitSeq(n.Path, ".") {
		if element == anyOne || element == anyRest {
			return true
		}
	}
	return false
}

// IsWildcard reports whether a consumer of the name gets more than one destination. Temporary ones are private, so they
// are never matched.
func (n Name) IsWildcard() bool { return n.IsPattern() && !n.Kind.IsTemporary() }

// AdvisoryPrefix begins the names of advisory topics.
const AdvisoryPrefix = "ActiveMQ.Advisory."

// IsAdvisory reports whether the name is that of an advisory topic.
func (n Name) IsAdvisory() bool { return n.Kind == Topic && strings.HasPrefix(n.Path, AdvisoryPrefix) }

// Readable returns the members that a consumer of the name reads: those of the name's own kind, queues or topics.
func (n Name) Readable() ([]Name, error) {
	members, err := n.Members()
	members = slices.DeleteFunc(members, func(member Name) bool { return member.Kind.IsTopic() != n.Kind.IsTopic() })
	if err == nil && len(members) == 0 {
		err = fmt.Errorf("%w: a consumer of %s has only destinations of the other kind to read", ErrInvalid, n)
	}
	return members, err
}

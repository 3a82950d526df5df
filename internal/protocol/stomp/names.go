package stomp

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
)

// prefixes are what everybody may call a destination by, and ownPrefixes what the maker of a temporary one does.
var (
	prefixes = [...]string{
		destination.Queue: "/queue/", destination.Topic: "/topic/",
		destination.TempQueue: "/remote-temp-queue/", destination.TempTopic: "/remote-temp-topic/",
	}
	ownPrefixes = [...]string{destination.TempQueue: "/temp-queue/", destination.TempTopic: "/temp-topic/"}
)

// cutPrefix returns the name that text spells with one of the prefixes, or else the zero name.
func cutPrefix(text string, prefixes *[destination.TempTopic + 1]string) destination.Name {
	for kind, prefix := range prefixes {
		if path, found := strings.CutPrefix(text, prefix); found && prefix != "" {
			return destination.Name{Kind: destination.Kind(kind), Path: path}
		}
	}
	return destination.Name{}
}

// isDestination reports whether text starts as the name of a destination does, which a reply-to need not.
func isDestination(text string) bool {
	return !cutPrefix(text, &prefixes).IsZero() || !cutPrefix(text, &ownPrefixes).IsZero()
}

// resolve reads a destination header. It makes the temporary destinations that are named for the first time.
// Options after the name have no effect, as on ActiveMQ, where a STOMP client gives them in headers.
func (l *link) resolve(text string) (destination.Name, error) {
	text = destination.WithoutOptions(text)
	if !strings.Contains(text, ",") {
		return l.resolveMember(text)
	}
	if strings.Count(text, ",") >= destination.MaxMembers {
		return destination.Name{}, fmt.Errorf("%w: a composite may list at most %d names", destination.ErrInvalid, destination.MaxMembers)
	}
	var kind destination.Kind
	var paths []string
	for part := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
		member, err := l.resolveMember(part)
		if err != nil {
			return member, err
		}
		if paths == nil {
			kind = member.Kind
		}
		if member.Kind != kind {
			member.Path = member.String()
		}
		paths = append(paths, member.Path)
	}
	return destination.Name{Kind: kind, Path: strings.Join(paths, ",")}, nil
}

func (l *link) resolveMember(text string) (destination.Name, error) {
	text = strings.TrimSpace(text)
	name := cutPrefix(text, &prefixes)
	if name.IsZero() {
		if own := cutPrefix(text, &ownPrefixes); !own.IsZero() {
			return l.temporary(text, own.Kind)
		}
		name = destination.Name{Kind: destination.Queue, Path: text}
	}
	return name, name.Check()
}

func (l *link) temporary(alias string, kind destination.Kind) (destination.Name, error) {
	name, known := l.temporaries[alias]
	if known {
		return name, nil
	}
	name = destination.Name{Kind: kind, Path: l.id + ":" + strconv.FormatInt(l.nextNumber(), 10)}
	if err := l.connection.ChangeDestination(&l.turn, info.Destination{Name: name, Connection: l.id}); err != nil {
		return name, err
	}
	alias = strings.Clone(alias)
	l.temporaries[alias] = name
	l.aliases.Store(name, alias)
	return name, nil
}

// spell gives a destination as this client knows it, in two parts to be joined. Any goroutine may call it.
func (l *link) spell(name destination.Name) (prefix, rest string) {
	if name.IsComposite() {
		members, _ := name.Members() // A reply-to that is not valid has none to answer to.
		spelt := make([]string, len(members))
		for i, member := range members {
			prefix, rest := l.spell(member)
			spelt[i] = prefix + rest
		}
		return "", strings.Join(spelt, ",")
	}
	if name.Kind.IsTemporary() {
		own, _ := l.aliases.Load(name)
		if alias, found := own.(string); found {
			return "", alias
		}
	}
	return prefixes[name.Kind], name.Path
}

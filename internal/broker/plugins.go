package broker

import (
	"regexp"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// trace logs an event if the logging plugin wants it.
func (b *Broker) trace(wanted bool, event string, attributes ...any) {
	if wanted {
		b.log.Info(event, attributes...)
	}
}

// canonical returns a name with dots in place of the path separator.
func (r *rules) canonical(name destination.Name) destination.Name {
	separator := r.Plugins.PathSeparator
	if separator == "" || !strings.Contains(name.Path, separator) || name.Kind.IsTemporary() {
		return name
	}
	members, err := name.Members()
	if err != nil {
		return name
	}
	var paths []string
	for _, member := range members {
		elements := slices.DeleteFunc(strings.Split(member.Path, separator), func(element string) bool { return element == "" })
		if member.Path = strings.Join(elements, "."); name.IsComposite() {
			member.Path = member.String()
		}
		paths = append(paths, member.Path)
	}
	return destination.Name{Kind: name.Kind, Path: strings.Join(paths, ",")}
}

// adjust returns the header that the plugins give a client's message.
func (r *rules) adjust(header message.Header, nowMillis int64) message.Header {
	header.Destination = r.canonical(header.Destination)
	if persistent := r.Plugins.ForcePersistent; persistent != nil {
		header.Persistent = *persistent
	}
	if stamps := r.Plugins.Timestamps; stamps != nil && header.Timestamp > 0 && (header.Path == "" || stamps.Bridged) {
		life := stamps.DefaultTimeToLive.Milliseconds()
		if header.Expiration > 0 {
			life = header.Expiration - header.Timestamp
		}
		if ceiling := stamps.MaxTimeToLive.Milliseconds(); ceiling > 0 {
			life = min(life, ceiling)
		}
		if !stamps.FutureOnly || nowMillis+life > header.Expiration {
			if header.Timestamp = nowMillis; life > 0 {
				header.Expiration = nowMillis + life
			}
		}
	}
	return header
}

// drops reports whether the plugin discards the dead letters of a destination.
func (d *DiscardDead) drops(name destination.Name) bool {
	return d != nil && (d.All || d.TemporaryQueues && name.Kind == destination.TempQueue ||
		d.TemporaryTopics && name.Kind == destination.TempTopic ||
		slices.ContainsFunc(d.Only, func(only *regexp.Regexp) bool { return matchesWhole(only, name.Path) }))
}

func matchesWhole(pattern *regexp.Regexp, text string) bool {
	longest := *pattern
	longest.Longest()
	found := longest.FindStringIndex(text)
	return found != nil && found[1]-found[0] == len(text)
}

// maxRemembered bounds the selectors that one queue remembers. The oldest make way.
const maxRemembered = 256

var likeWildcard = regexp.MustCompile(`(?i)\bLIKE\s+'(?:[^']|'')*[%_]`)

// remember notes the selector of a consumer of a virtual topic's queue. The registry is locked for writing.
func (b *Broker) remember(t *queue.Turn, d *target, s *selector.Selector) {
	r := b.rules.Load()
	cache := r.Plugins.SelectorCache
	if cache == nil || r.router.Feeder(d.name) == nil || cache.IgnoreWildcards && likeWildcard.MatchString(s.String()) ||
		slices.ContainsFunc(d.remembered, func(known *selector.Selector) bool { return known.String() == s.String() }) {
		return
	}
	if cache.Single {
		d.remembered = nil
	}
	d.remembered = append(d.remembered[max(len(d.remembered)+1-maxRemembered, 0):], s)
	d.charge.Set(d.account(b), d.bytes())
	var texts [][]byte
	for _, known := range d.remembered {
		texts = append(texts, []byte(known.String()))
	}
	b.define(t, d.backlog, func(described *definition) { described.Remembered = texts })
}

// recall restores the selectors that a queue remembered.
func (d *target) recall(texts [][]byte) error {
	for _, text := range texts {
		s, err := selector.Parse(string(text))
		if err != nil {
			return err
		}
		d.remembered = append(d.remembered, s)
	}
	return nil
}

// selects reports whether a consumer of the queue, present or remembered, wants the message.
func (d *target) selects(m *message.Message) bool {
	candidate := selector.Candidate{Message: m, Destination: d.name}
	return d.backlog.queue.Selects(m) || d.backlog.broker.rules.Load().Plugins.SelectorCache != nil &&
		slices.ContainsFunc(d.remembered, func(s *selector.Selector) bool { return s.Matches(candidate) })
}

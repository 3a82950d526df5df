// Package history keeps messages after they have left their destinations, with what happened to each.
//
// It keeps all in the store, as backlogs without consumers, so it survives what the messages survive. Each policy entry
// with history has a section, which is made of these:
//
//   - For each destination, its messages. That backlog is one more target of the batch that brings a message, so the body
//     is stored once, and is never confirmed without being kept.
//   - The steps, which gather in memory and are written as pages. A crash loses the last flushPeriod of them.
//   - An index from ids to pages, which index.go describes.
//   - Lists of the messages that were still waiting, by which trim.go knows when each has left.
//
// Memory holds the keys of those backlogs, and the newest part of the index. record.go draws the records.
//
// Lock order: registry, sequencer, History.mu, holds.mu, section.mu.
package history

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/core/broker"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/scheduler"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
)

// storeFormat is the first store.NewestFormat that has history.
const storeFormat = 2

// History implements broker.History and broker.TrafficObserver. Without a section it runs nothing.
type History struct {
	broker    *broker.Broker
	scheduler *scheduler.Scheduler
	current   atomic.Pointer[layout]
	// isReadable is set once every replica can read history. isShort is set while the store has no space for it.
	isReadable, isShort atomic.Bool
	// isNearlyFull is set while the store is so short of space that even what a replay holds has to go.
	isNearlyFull atomic.Bool
	holds        holds
	// wasRefused is set when the store has been too full for a batch with history in it.
	wasRefused atomic.Bool
	// onOutcome is noteRefusal, bound once to spare each send an allocation.
	onOutcome commit.Done
	// missed counts the messages that were not kept, until the log has told of them.
	missed atomic.Int64

	started sync.Once
	// unwritten wakes the goroutine that writes, and unchecked the one that trims.
	unwritten, unchecked chan struct{}
	// writing is held while sections are loaded, and while their pages and volumes are written.
	writing sync.Mutex

	mu sync.Mutex // is held to replace current
}

// layout has the sections under one set of rules. It never changes.
type layout struct {
	rules    *policy.Rules
	sections []*section
	byPolicy map[*policy.Policy]*section
}

// isConfigured reports whether some policy entry has the section.
func (l *layout) isConfigured(s *section) bool {
	return slices.Contains(slices.Collect(maps.Values(l.byPolicy)), s)
}

// New returns the history of a broker.
func New(b *broker.Broker, s *scheduler.Scheduler) *History {
	h := &History{broker: b, scheduler: s, unwritten: make(chan struct{}, 1), unchecked: make(chan struct{}, 1)}
	h.onOutcome = h.noteRefusal
	h.current.Store(new(layout))
	return h
}

// Restore takes over the stored backlogs of history. It reads them in the background.
func (h *History) Restore(all []commit.Stored) {
	var sections []*section
	for _, stored := range all {
		definition, _ := stored.Definition.(*catalog.History)
		var s *section
		s, sections = h.findOrAdd(sections, string(definition.Entry))
		s.restore(stored, definition)
	}
	h.current.Store(&layout{sections: sections})
	h.layout()
}

func (h *History) findOrAdd(sections []*section, entry string) (*section, []*section) {
	if i := slices.IndexFunc(sections, func(s *section) bool { return s.entry == entry }); i >= 0 {
		return sections[i], sections
	}
	s := newSection(h, entry)
	return s, append(slices.Clip(sections), s)
}

// layout returns the sections, after following a reload. One whose entry has gone stays until all in it has expired.
func (h *History) layout() *layout {
	if l := h.current.Load(); l.rules == h.broker.Rules() {
		return l
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	next := &layout{rules: h.broker.Rules(), sections: h.current.Load().sections, byPolicy: map[*policy.Policy]*section{}}
	add := func(pattern destination.Name, p *policy.Policy) {
		if p.History.Period > 0 {
			next.byPolicy[p], next.sections = h.findOrAdd(next.sections, pattern.String())
			next.byPolicy[p].setTerms(p.History)
		}
	}
	add(destination.Name{}, &next.rules.DefaultPolicy)
	for i := range next.rules.Policies {
		add(next.rules.Policies[i].Pattern, &next.rules.Policies[i].Policy)
	}
	h.current.Store(next)
	if len(next.sections) > 0 {
		h.started.Do(h.start)
	}
	return next
}

func (h *History) start() {
	h.broker.Tasks.Go(h.write)
	h.broker.Tasks.Go(h.trim)
}

// sectionFor returns the section that keeps a destination's messages now, or nil.
func (h *History) sectionFor(name destination.Name, p *policy.Policy) *section {
	if p.History.Period == 0 || name.Kind.IsTemporary() || name.IsAdvisory() {
		return nil
	}
	l := h.layout()
	if s := l.byPolicy[p]; s != nil {
		return s
	}
	return l.byPolicy[l.rules.Policy(name)] // A reload has not reached the destination yet.
}

// mayStore reports whether history may add to the store.
func (h *History) mayStore() bool {
	if !h.isReadable.Load() {
		groupFormat := h.broker.Options.GroupFormat
		if groupFormat != nil && cmp.Or(groupFormat(), store.NewestFormat) < storeFormat {
			return false
		}
		h.isReadable.Store(true)
	}
	return !h.isShort.Load()
}

// Has reports whether a destination has history, or some is left from when it had.
func (h *History) Has(name destination.Name) bool {
	return h.sectionFor(name, h.broker.Rules().Policy(name)) != nil || len(h.keptWhere(equalTo(name))) > 0
}

// keptWhere returns the backlogs of messages of the destinations that pass a test.
func (h *History) keptWhere(wanted func(destination.Name) bool) (found []*kept) {
	for _, s := range h.layout().sections {
		found = append(found, s.allKept()...)
	}
	return slices.DeleteFunc(found, func(k *kept) bool { return !wanted(k.name) })
}

func equalTo(name destination.Name) func(destination.Name) bool {
	return func(other destination.Name) bool { return other == name }
}

// signal wakes the goroutine that waits on a channel, now or when it next waits.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

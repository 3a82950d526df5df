package history

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// maxArrivals and maxSteps bound one story: a sender may give all its messages one id, and a topic may have any
	// number of subscribers.
	maxArrivals, maxSteps = 500, 5000
	// quickSearch is how many waiting messages without history are read for a message that history has found.
	quickSearch = 10_000
)

// Query asks for the messages with an id or correlation id, and for those that match a selector. Either may be zero.
type Query struct {
	Text     string
	Selector *selector.Selector
	// Visible tells which destinations to search and to tell of.
	Visible func(destination.Name) bool
	// Limit is the most stories to return.
	Limit int
	// Thorough reads all waiting messages without history, even if history has had an answer.
	Thorough bool
}

// Trace is the answer to a Query.
type Trace struct {
	// Stories are in the order of their first steps. More is set if the limit has left some out.
	Stories []*Story
	More    bool
	// Unsearched counts the waiting messages without history that were not read.
	Unsearched int64
}

// Story is all that is known of the messages with one id.
type Story struct {
	// Message is the first of them.
	Message *message.Message
	Steps   []Step
	// Shortened is set if steps have been left out.
	Shortened bool
	Places    []Place
	// KeptIn has the destinations from whose history it can be replayed or erased.
	KeptIn []destination.Name
}

// Step is something that has happened to a message.
type Step struct {
	At     time.Time
	Action info.Action
	// Destination is where it happened. To is set if that took the message elsewhere.
	Destination, To destination.Name
	// ClientID and Subscription name a subscription that is durable or shared.
	ClientID, Subscription string
	// Client is the sender's or the consumer's connection.
	Client           info.Connection
	Consumer         message.ClientID
	Operator, Detail string
	Redeliveries     int32
}

// copyOf is a kept message in one destination.
type copyOf struct {
	step
	message *message.Message
	section *section
	// page has its arrival.
	page store.Key
}

// Trace tells the stories of some messages. It blocks.
func (h *History) Trace(ctx context.Context, q Query) (Trace, error) {
	tr := &tracer{history: h, Query: q, byID: map[string]*Story{}, named: map[string][]copyOf{}}
	if err := h.flushForReading(); err != nil {
		return Trace{}, err
	}
	for _, stage := range []func(context.Context) error{tr.searchIndex, tr.searchKept, tr.searchLive, tr.tellAll} {
		if err := stage(ctx); err != nil {
			return Trace{}, err
		}
	}
	return tr.Trace, nil
}

// tracer is one Trace under way.
type tracer struct {
	history *History
	Query
	Trace
	byID map[string]*Story
	// named remembers what the index has had for a text.
	named map[string][]copyOf
}

// storyOf returns the story of a message, which it begins unless the limit is reached.
func (tr *tracer) storyOf(m *message.Message) *Story {
	id := m.MessageID()
	story := tr.byID[id]
	switch {
	case story != nil:
	case len(tr.Stories) >= tr.Limit:
		tr.More = true
	default:
		story = &Story{Message: m}
		tr.byID[id], tr.Stories = story, append(tr.Stories, story)
	}
	return story
}

func (tr *tracer) searchIndex(ctx context.Context) error {
	copies, err := tr.history.copiesNamed(ctx, tr.Text, tr.Visible, maxArrivals+tr.Limit)
	tr.named[tr.Text] = copies
	for _, each := range copies {
		tr.storyOf(each.message)
	}
	tr.More = tr.More || len(copies) == maxArrivals+tr.Limit
	return err
}

// copiesNamed returns the first few kept messages that a text names, oldest first in each section.
func (h *History) copiesNamed(ctx context.Context, text string, visible func(destination.Name) bool, limit int) (copies []copyOf, _ error) {
	if text == "" {
		return nil, nil
	}
	hash := hashOf(text)
	for _, s := range h.layout().sections {
		pages, err := s.pagesWith(ctx, hash, 0)
		if err != nil {
			return nil, err
		}
		err = h.readRecords(ctx, pages, func(page store.Key, record []byte) error {
			_, err := readPage(record, func(each *step) {
				if len(copies) < limit && slices.Contains(each.hashes.all(), hash) && visible(each.where) && s.keeps(each) {
					copies = append(copies, copyOf{step: *each, section: s, page: page})
				}
			})
			if len(copies) == limit {
				return errEnough
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	keys := new(store.Keys)
	for _, each := range copies {
		keys.Add(each.key)
	}
	messages := map[store.Key]*message.Message{}
	for found, err := range h.read(ctx, keys) {
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			if isNamed(m.Message, text) {
				messages[m.key] = m.Message
			}
		}
	}
	for i := range copies {
		copies[i].message = messages[copies[i].key]
	}
	return slices.DeleteFunc(copies, func(each copyOf) bool { return each.message == nil }), nil
}

// keeps reports whether the message of an arrival is kept: it may have been refused, trimmed or erased.
func (s *section) keeps(arrival *step) bool {
	k := s.find(arrival.where)
	return k != nil && k.has(arrival.key)
}

func (tr *tracer) matches(m *message.Message, where destination.Name) bool {
	return tr.Selector != nil && tr.Selector.Matches(selector.Candidate{Message: m, Destination: where})
}

// searchKept reads all kept messages for the selector.
func (tr *tracer) searchKept(ctx context.Context) error {
	if tr.Selector == nil {
		return nil
	}
	all := tr.history.keptWhere(tr.Visible)
	slices.SortFunc(all, func(x, y *kept) int { return cmp.Compare(x.backlog.ID, y.backlog.ID) })
	for _, k := range all {
		for found, err := range tr.history.read(ctx, k.copyKeys()) {
			if err != nil {
				return err
			}
			for _, m := range found {
				if tr.matches(m.Message, k.name) && tr.storyOf(m.Message) == nil {
					return nil
				}
			}
		}
	}
	return nil
}

func (tr *tracer) searchLive(ctx context.Context) error {
	search := liveSearch{history: tr.history, visible: tr.Visible, budget: math.MaxInt64}
	if len(tr.Stories) > 0 && tr.Selector == nil && !tr.Thorough {
		search.budget = quickSearch
	}
	search.visit = func(m *message.Message, place Place) bool {
		story := tr.byID[m.MessageID()]
		if story == nil && (isNamed(m, tr.Text) || tr.matches(m, place.Destination)) {
			story = tr.storyOf(m)
			if story == nil {
				return false
			}
		}
		if story != nil {
			story.addPlace(place)
		}
		return true
	}
	err := search.run(ctx)
	tr.Unsearched = search.unsearched
	return err
}

func (s *Story) addPlace(place Place) {
	if len(s.Places) == maxSteps {
		s.Shortened = true
	} else if place.Due.IsZero() || !slices.Contains(s.Places, place) {
		s.Places = append(s.Places, place)
	}
}

func (tr *tracer) tellAll(ctx context.Context) error {
	for _, story := range tr.Stories {
		if err := tr.tell(ctx, story); err != nil {
			return err
		}
	}
	began := func(s *Story) time.Time {
		if len(s.Steps) == 0 {
			return time.UnixMilli(s.Message.InTime)
		}
		return s.Steps[0].At
	}
	slices.SortStableFunc(tr.Stories, func(x, y *Story) int { return began(x).Compare(began(y)) })
	return nil
}

// tell fills a story with what history has.
func (tr *tracer) tell(ctx context.Context, story *Story) (err error) {
	h, id := tr.history, story.Message.MessageID()
	copies, known := tr.named[id]
	if !known {
		if copies, err = h.copiesNamed(ctx, id, tr.Visible, maxArrivals); err != nil {
			return err
		}
	}
	story.Shortened = story.Shortened || len(copies) >= maxArrivals
	copies = slices.DeleteFunc(slices.Clone(copies), func(each copyOf) bool { return each.message.MessageID() != id })
	slices.SortStableFunc(copies, func(x, y copyOf) int { return cmp.Compare(x.key, y.key) })
	// The scheduler stores a message with properties of its own.
	if i := slices.IndexFunc(copies, func(each copyOf) bool { return each.action != info.Scheduled }); i >= 0 {
		story.Message = copies[i].message
	}
	for _, each := range copies {
		story.KeptIn = append(story.KeptIn, each.where)
		if err := tr.locate(story, each); err != nil {
			return err
		}
	}
	story.KeptIn = destination.Distinct(story.KeptIn)
	later, err := tr.laterSteps(ctx, copies)
	story.Shortened = story.Shortened || len(later) == maxSteps
	story.Steps = timeline(copies, later)
	return err
}

func (tr *tracer) locate(story *Story, kept copyOf) error {
	h := tr.history
	if job, isJob := jobOf(kept.message); isJob && kept.action == info.Scheduled {
		for _, j := range h.scheduler.WithID(job.ID) {
			if j.Message != nil && j.Message.ID == kept.message.ID {
				story.addPlace(placeOfJob(j))
			}
		}
		return nil
	}
	places, err := h.placesOf(kept.where, kept.key)
	for _, place := range places {
		story.addPlace(place)
	}
	return err
}

// laterSteps returns what has happened to some copies since they arrived. A reload may have put that in any section.
func (tr *tracer) laterSteps(ctx context.Context, copies []copyOf) (steps []step, _ error) {
	if len(copies) == 0 {
		return nil, nil
	}
	// A topic's copy has the steps of subscriptions, which may be named by a pattern.
	type place struct {
		key   store.Key
		queue destination.Name
	}
	placeOf := func(s *step) place {
		if s.where.Kind.IsTopic() {
			return place{key: s.key}
		}
		return place{s.key, s.where}
	}
	keys, places, hashes := new(store.Keys), map[place]bool{}, map[uint32]bool{}
	for _, each := range copies {
		keys.Add(each.key)
		places[placeOf(&each.step)], hashes[hashOfKey(each.key)] = true, true
	}
	for _, s := range tr.history.layout().sections {
		pages := new(store.Keys)
		for _, each := range copies {
			if each.section == s {
				pages.Add(each.page)
			}
		}
		for hash := range hashes {
			found, err := s.pagesWith(ctx, hash, store.SequenceOf(keys.Minimum()))
			if err != nil {
				return nil, err
			}
			pages.Or(found)
		}
		err := tr.history.readSteps(ctx, pages, func(each *step) {
			if !each.arrives && len(steps) < maxSteps && keys.Contains(each.key) && places[placeOf(each)] && tr.Visible(each.where) {
				steps = append(steps, *each)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

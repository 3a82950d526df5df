package history

import (
	"context"
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/selector"
	"github.com/godwit-mq/godwit/internal/store"
)

// maxCopiesOfID bounds the messages that one id chooses, as a sender may give all its messages the same.
const maxCopiesOfID = 100_000

// Selection chooses among the kept messages of a destination. A message has to meet every condition that is set.
type Selection struct {
	From destination.Name
	// Since and Until bound the time of its arrival there. Both are included.
	Since, Until time.Time
	// IDs are message ids.
	IDs      []string
	Selector *selector.Selector
}

// Progress is how far work on a Selection has come.
type Progress struct {
	// Total counts the messages that the times and ids choose, and Scanned those of them that have been examined.
	Total, Scanned int64
	// Done counts those that have been dealt with. Skipped counts those that could not be, and Reason tells of the first.
	Done, Skipped int64
	Reason        string
	// Waiting counts those that a replay leaves out, as they have yet to be consumed.
	Waiting int64
}

func (p *Progress) skip(count int64, reason string) {
	if count > 0 && p.Skipped == 0 {
		p.Reason = reason
	}
	p.Skipped += count
}

// keysOf returns the keys that a selection's times and ids choose, among the messages whose way of arriving is wanted.
func (h *History) keysOf(ctx context.Context, which Selection, wanted func(info.Action) bool) (*store.Keys, error) {
	if err := h.flushForReading(); err != nil {
		return nil, err
	}
	since, until := int64(0), int64(math.MaxInt64)
	if !which.Since.IsZero() {
		since = which.Since.UnixMicro()
	}
	if !which.Until.IsZero() {
		until = which.Until.UnixMicro()
	}
	chosen := new(store.Keys)
	choose := func(s *step) {
		if s.arrives && s.at >= since && s.at <= until && s.where == which.From && wanted(s.action) {
			chosen.Add(s.key)
		}
	}
	for _, id := range which.IDs {
		copies, err := h.copiesNamed(ctx, id, equalTo(which.From), maxCopiesOfID)
		if err != nil {
			return nil, err
		}
		for _, each := range copies {
			if each.message.MessageID() == id {
				choose(&each.step)
			}
		}
	}
	kept := new(store.Keys)
	for _, k := range h.keptWhere(equalTo(which.From)) {
		kept.Or(k.copyKeys())
		if len(which.IDs) == 0 {
			if err := k.section.readStepsBetween(ctx, since, until, choose); err != nil {
				return nil, err
			}
		}
	}
	chosen.And(kept)
	return chosen, nil
}

// readStepsBetween visits the steps of the pages that may have some between two times.
func (s *section) readStepsBetween(ctx context.Context, since, until int64, visit func(*step)) error {
	before, _, err := s.lastPageBefore(ctx, since)
	if err != nil {
		return err
	}
	pages := s.pages.copyKeys()
	pages.AndNot(s.pages.keysThrough(before))
	return s.history.readRecords(ctx, pages, func(_ store.Key, record []byte) error {
		header, err := readPage(record, visit)
		if err == nil && header.closedAt > until {
			return errEnough
		}
		return err
	})
}

func (which *Selection) matches(m stored) bool {
	return which.Selector.Matches(selector.Candidate{Message: m.Message, Destination: which.From})
}

// Erase removes messages from the history of a destination, and returns once that is durable. Their steps can no longer
// be found, and go with their pages. A message that still waits in the destination stays there.
func (h *History) Erase(ctx context.Context, which Selection, report func(Progress)) (p Progress, err error) {
	backlogs, keys := h.keptWhere(equalTo(which.From)), new(store.Keys)
	if which.Since.IsZero() && which.Until.IsZero() && len(which.IDs) == 0 {
		for _, k := range backlogs {
			keys.Or(k.copyKeys())
		}
	} else if keys, err = h.keysOf(ctx, which, func(info.Action) bool { return true }); err != nil {
		return p, err
	}
	p.Total = int64(keys.GetCardinality())
	if which.Selector != nil {
		matching := new(store.Keys)
		for found, err := range h.read(ctx, keys) {
			if err != nil {
				return p, err
			}
			for _, m := range found {
				if which.matches(m) {
					matching.Add(m.key)
				}
			}
			p.Scanned += int64(len(found))
			report(p)
		}
		keys = matching
	}
	p.Scanned = p.Total
	for _, k := range backlogs {
		count, err := k.removeAll(keys)
		p.Done += count
		if err != nil {
			return p, err
		}
	}
	return p, h.broker.Sync()
}

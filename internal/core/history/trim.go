package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/store"
)

// A message is kept for historyPeriod after it has left, but nothing is looked up or rewritten as it leaves. Instead,
// each sweep stores a list of the kept messages that still wait. A message has then left at most one sweep after its
// arrival, or after the last list that has it. So it can go once both are older than the period and one sweep.
const (
	sweepsPerPeriod = 16
	shortestSweep   = 250 * time.Millisecond
	// revisitedPages is how many of the old pages that waiting messages hold are looked at again in each sweep.
	revisitedPages = 1024
)

// trimming is the part of a section that belongs to the goroutine that trims.
type trimming struct {
	storedTerms policy.History
	sweptAt     time.Time
	// superseded are restored backlogs that have yet to be dropped.
	superseded []*kept
	// expiredThrough is the last page that a sweep has found to be old, and revisited the last that it has looked at again.
	expiredThrough, revisited store.Key
}

// trim is the goroutine that removes what is too old, or too much.
func (h *History) trim() {
	ticker := time.NewTicker(shortestSweep)
	defer ticker.Stop()
	var warnedAt time.Time
	var room space
	for {
		h.warn("cannot trim history yet", h.trimAll(&room))
		if h.missed.Load() > 0 && time.Since(warnedAt) > quota.QuietPeriod {
			warnedAt = time.Now()
			reason := "the store is short of space"
			if !h.isReadable.Load() {
				reason = "a replica runs a release that cannot read history"
			}
			h.broker.Logger.Warn("history has not kept some messages", "messages", h.missed.Swap(0), "reason", reason)
		}
		select {
		case <-h.broker.Tasks.Stopping():
			return
		case <-ticker.C:
		case <-h.unchecked:
		}
	}
}

func (h *History) trimAll(room *space) (err error) {
	l := h.layout()
	allowed := room.divide(h, l)
	for _, s := range l.sections {
		err = errors.Join(err, s.trim(context.Background(), allowed[s]))
		if !l.isConfigured(s) {
			err = errors.Join(err, h.dropIfEmpty(s))
		}
	}
	return err
}

// trim applies the section's terms, and the bytes that the store has for it.
func (s *section) trim(ctx context.Context, allowedBytes int64) error {
	for _, k := range s.trimming.superseded {
		if err := k.drop(); err != nil {
			return err
		}
	}
	s.trimming.superseded = nil
	terms := s.currentTerms()
	if terms.LimitBytes > 0 {
		allowedBytes = min(allowedBytes, terms.LimitBytes)
	}
	err := s.shrink(ctx, allowedBytes)
	between := max(terms.Period/sweepsPerPeriod, shortestSweep)
	if err == nil && time.Since(s.trimming.sweptAt) >= between {
		s.trimming.sweptAt = time.Now()
		// A sweep may begin one tick of the timer late.
		err = s.sweep(ctx, time.Now().Add(-terms.Period).Add(-between-shortestSweep).UnixMicro())
	}
	if err == nil && terms != s.trimming.storedTerms && s.pages.first() != 0 {
		err = s.storeTerms(terms)
	}
	return err
}

// storeTerms lets the section outlast its policy entry by its period.
func (s *section) storeTerms(terms policy.History) error {
	batch := s.history.broker.Log.NewBatch()
	batch.Define(s.pages.backlog, func() { s.definition.Period, s.definition.LimitBytes = terms.Period, terms.LimitBytes })
	err := s.history.commit(batch)
	if err == nil {
		s.trimming.storedTerms = terms
	}
	return err
}

// shrink removes the oldest messages and pages until the section is within so many bytes, or a replay holds the rest.
func (s *section) shrink(ctx context.Context, allowedBytes int64) error {
	excess := s.bytes() - allowedBytes
	if excess <= 0 {
		return nil
	}
	defer s.dropEmptyVolumes()
	for page := s.pages.first(); excess > 0 && page != 0; page = s.pages.first() {
		heldFrom, isHeld := s.heldFrom(), false
		err := s.history.readSteps(ctx, keysOf(page), func(each *step) {
			if excess <= 0 || !each.arrives {
				return
			}
			if each.key >= heldFrom {
				isHeld = true
			} else if k := s.find(each.where); k != nil {
				excess -= k.remove(each.key)
			}
		})
		if err != nil || isHeld {
			return err
		}
		if excess > 0 {
			excess -= s.pages.remove(page)
		}
	}
	if excess <= 0 {
		return nil
	}
	// What is left has no page, as the store has had no space for one.
	_, err := s.waiting.removeAll(s.waiting.copyKeys())
	for _, k := range s.allKept() {
		if err == nil && s.history.isShort.Load() {
			_, err = k.removeAll(k.copyKeys())
		}
	}
	return err
}

// sweep removes the messages that had left before a time, and the pages that only tell of those.
func (s *section) sweep(ctx context.Context, before int64) error {
	needed, err := s.waitedSince(ctx, before)
	if err != nil {
		return err
	}
	lastPage, header, err := s.lastPageBefore(ctx, before)
	if err != nil {
		return err
	}
	fromTopics := new(store.Keys)
	for _, k := range s.allKept() {
		if k.name.Kind.IsTopic() {
			fromTopics.Or(k.copyKeys())
		}
		old := k.keysThrough(header.through)
		old.AndNot(needed)
		if _, err := k.removeAll(old); err != nil {
			return err
		}
		if err := s.dropIfEmpty(k); err != nil {
			return err
		}
	}
	s.forgetTopicKeys(fromTopics, header.through)
	defer s.dropEmptyVolumes()
	return s.sweepPages(ctx, lastPage, needed)
}

// forgetTopicKeys narrows fromTopics, up to a key, to those that are still kept.
func (s *section) forgetTopicKeys(still *store.Keys, through store.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.fromTopics.IsEmpty() && s.fromTopics.Minimum() <= through {
		s.fromTopics.RemoveRange(s.fromTopics.Minimum(), through+1)
		s.fromTopics.Or(still)
	}
}

// waitedSince returns the kept messages that have been seen to wait since a time, and stores those that wait now.
func (s *section) waitedSince(ctx context.Context, since int64) (*store.Keys, error) {
	h, now := s.history, time.Now().UnixMicro()
	waiting := new(store.Keys)
	for _, k := range s.allKept() {
		if keys := h.waitingIn(h.backlogsOf(k.name)...); !keys.IsEmpty() {
			keys.And(k.copyKeys())
			waiting.Or(keys)
		}
	}
	needed := waiting.Clone()
	err := h.readRecords(ctx, s.waiting.copyKeys(), func(key store.Key, record []byte) error {
		at, err := readWaiting(record, since, needed)
		if at < since {
			s.waiting.remove(key)
		}
		return err
	})
	if err != nil || waiting.IsEmpty() || !h.mayStore() {
		return needed, err
	}
	keys, err := s.waiting.store(encodeWaiting(now, waiting))
	if err == nil {
		s.waiting.add(keys...)
	}
	return needed, err
}

// sweepPages removes the pages up to last, but for those with a step of a message that is needed.
func (s *section) sweepPages(ctx context.Context, last store.Key, needed *store.Keys) error {
	old := s.pages.keysThrough(last)
	if !needed.IsEmpty() {
		old = s.trimming.choose(old)
		held := new(store.Keys)
		err := s.history.readRecords(ctx, old, func(page store.Key, record []byte) error {
			isHeld := false
			_, err := readPage(record, func(each *step) { isHeld = isHeld || needed.Contains(each.key) })
			if isHeld {
				held.Add(page)
			}
			return err
		})
		if err != nil {
			return err
		}
		old.AndNot(held)
	}
	s.trimming.expiredThrough = max(s.trimming.expiredThrough, last)
	_, err := s.pages.removeAll(old)
	return err
}

// choose returns those old pages that no sweep has looked at, and the next few of the others.
func (t *trimming) choose(old *store.Keys) *store.Keys {
	chosen, revisits := new(store.Keys), 0
	for page := range roaring64.Values(old) {
		if page > t.expiredThrough {
			chosen.Add(page)
		} else if page > t.revisited && revisits < revisitedPages {
			chosen.Add(page)
			t.revisited = page
			revisits++
		}
	}
	if revisits < revisitedPages {
		t.revisited = 0
	}
	return chosen
}

// dropIfEmpty deletes the backlog of a destination that has nothing kept, as there may be ever new ones.
func (s *section) dropIfEmpty(k *kept) error {
	// This also counts the messages that are on their way to the store.
	isEmpty := func() bool {
		size, _ := k.backlog.OnDisk()
		return size.Messages == 0
	}
	if !isEmpty() {
		return nil
	}
	s.history.broker.Log.Outdate(k.version)
	s.mu.Lock()
	if !isEmpty() {
		k.version = new(commit.Version)
		s.mu.Unlock()
		return nil
	}
	delete(s.destinations, k.name)
	s.mu.Unlock()
	return k.drop()
}

func (k *keptSet) drop() error {
	batch := k.section.history.broker.Log.NewBatch()
	batch.Drop(k.backlog)
	return k.section.history.commit(batch)
}

// dropIfEmpty deletes a section that no policy entry has any more, so that the store is as if it had never had history.
func (h *History) dropIfEmpty(s *section) error {
	h.writing.Lock()
	defer h.writing.Unlock()
	if !h.closeIfEmpty(s) {
		return nil
	}
	return errors.Join(s.waiting.drop(), s.index.drop(), s.pages.drop())
}

func (h *History) closeIfEmpty(s *section) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	next := *h.current.Load()
	s.closed = !next.isConfigured(s) && len(s.destinations) == 0
	if s.closed {
		next.sections = slices.DeleteFunc(slices.Clone(next.sections), func(other *section) bool { return other == s })
		h.current.Store(&next)
	}
	return s.closed
}

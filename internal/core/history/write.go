package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	// flushPeriod is the least time between two writes of pages, each of which costs a sync.
	flushPeriod = 25 * time.Millisecond
	retryPeriod = time.Second
)

// write is the goroutine that stores the steps. The first after a quiet time is stored at once.
func (h *History) write() {
	tasks := h.broker.Tasks
	for {
		pause := flushPeriod
		if err := h.flush(); err != nil {
			h.warn("cannot store the steps of history yet", err)
			signal(h.unwritten)
			pause = retryPeriod
		}
		signal(h.unchecked)
		tasks.Sleep(pause)
		select {
		case <-h.unwritten:
		case <-tasks.Stopping():
			h.warn("cannot store the last steps of history", h.flush())
			return
		}
	}
}

// warn logs an error, unless it is nil or the log has its cause already.
func (h *History) warn(text string, err error) {
	expected := []error{nil, failure.ErrStopped, store.ErrFull, store.ErrClosed, store.ErrDeposed}
	if !slices.ContainsFunc(expected, func(cause error) bool { return errors.Is(err, cause) }) {
		h.broker.Logger.Warn(text, "error", err)
	}
}

// flush stores and indexes all steps so far.
func (h *History) flush() (err error) {
	h.writing.Lock()
	defer h.writing.Unlock()
	for _, s := range h.layout().sections {
		err = errors.Join(err, s.flush())
	}
	return err
}

// flushForReading is flush for one who can do with the pages that are stored, if there is no space for more.
func (h *History) flushForReading() error {
	if err := h.flush(); !errors.Is(err, store.ErrFull) {
		return err
	}
	return nil
}

func (s *section) flush() error {
	if err := s.load(); err != nil {
		return err
	}
	s.mu.Lock()
	s.closePage()
	pages := slices.Clone(s.unwritten)
	s.mu.Unlock()
	if len(pages) == 0 {
		return nil
	}
	keys, err := s.pages.store(pages...)
	if err != nil {
		return err
	}
	var postings []posting
	for i, page := range pages {
		postings, _ = appendPostings(postings, keys[i], page) // It was encoded just now.
	}
	s.mu.Lock()
	s.unwritten = slices.Delete(s.unwritten, 0, len(pages))
	s.unsealed = append(s.unsealed, postings...)
	s.pages.keys.AddMany(keys)
	s.mu.Unlock()
	s.loading.unsealedPages += len(pages)
	return s.sealIfFull()
}

// loading is the part of a section that History.writing guards.
type loading struct {
	isLoaded bool
	// restoredThrough is the key of the last message that was kept before this start.
	restoredThrough store.Key
	// unsealedPages counts the pages that no volume covers, which the next start has to read.
	unsealedPages int
}

// load reads what a restored section needs in memory. No page is written before it has succeeded.
func (s *section) load() error {
	if s.loading.isLoaded {
		return nil
	}
	ctx := context.Background()
	if err := s.loadIndex(ctx); err != nil {
		return err
	}
	err := s.recoverArrivals(ctx)
	s.loading.isLoaded = err == nil
	return err
}

// recoverArrivals makes up for the pages that a crash has lost. Their messages are kept, and tell when they came and on
// which connection. Who that was is in the last pages, unless it had only just begun to send.
func (s *section) recoverArrivals(ctx context.Context) error {
	const recentPages = 16
	h, pages := s.history, s.pages.copyKeys()
	if count := pages.GetCardinality(); count > recentPages {
		from, _ := pages.Select(count - recentPages)
		pages.RemoveRange(pages.Minimum(), from)
	}
	var last pageHeader
	clients := map[string]info.Connection{}
	err := h.readRecords(ctx, pages, func(_ store.Key, record []byte) error {
		header, err := readPage(record, func(each *step) { clients[each.client.ID] = each.client })
		last = pageHeader{max(last.closedAt, header.closedAt), max(last.through, header.through)}
		return err
	})
	if err != nil {
		return err
	}
	var page pageWriter
	header, now := pageHeader{last.closedAt, s.loading.restoredThrough}, time.Now().UnixMicro()
	for _, k := range s.allKept() {
		lost := k.keysThrough(header.through)
		lost.AndNot(k.keysThrough(last.through))
		for found, err := range h.read(ctx, lost) {
			if err != nil {
				return err
			}
			for _, m := range found {
				d := description{action: recoveredAction(m), arrives: true, where: k.name, detail: "recovered after a crash"}
				d.client = clients[m.ID.Producer.Connection]
				d.client.ID = m.ID.Producer.Connection
				at := min(max(m.InTime*1000, last.closedAt), now)
				header.closedAt = max(header.closedAt, at)
				page.add(step{description: &d, at: at, key: m.key, hashes: hashesOf(m.Message, d.action)})
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = pageHeader{max(s.last.closedAt, header.closedAt), max(s.last.through, last.through)}
	if len(page.data) > 0 {
		s.unwritten = slices.Insert(s.unwritten, 0, page.finish(header))
	}
	return nil
}

// recoveredAction tells from a message how it has arrived, as far as a replay depends on that.
func recoveredAction(m stored) info.Action {
	switch _, isJob := jobOf(m.Message); {
	case isJob:
		return info.Scheduled
	case m.Property(OriginalIDProperty).String != "":
		return info.Replayed
	}
	return info.Sent
}

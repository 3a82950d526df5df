package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/store/backup"
)

// pageKeys is how many messages a copy asks the store for at a time.
const pageKeys = 1024

var errOverflow = errors.New("the mirror is too far behind")

// answer greets the other site, and feeds it if it is this one's mirror.
func (t *term) answer(ctx context.Context, c *connection) {
	own := t.greeting()
	f := &feeder{term: t, to: c, greeted: time.Now(), last: c.other.LastSequence}
	if c.greet(own) != nil || c.other.Role != Mirror || c.other.obstacleToFollowing(own) != "" {
		return
	}
	// A mirror that connects again has given up its last connection, which this side may not have noticed.
	t.mutex.Lock()
	t.endFeed()
	t.endFeed = c.close
	t.mutex.Unlock()
	select {
	case t.feeding <- struct{}{}:
		defer func() { <-t.feeding }()
	case <-ctx.Done():
		return
	}
	t.setConnected(true)
	defer t.setConnected(false)
	log := t.site.options.Logger.With("mirror", c.address)
	log.Info("the mirror has connected")
	if err := f.run(); err != nil {
		log.Warn("the mirror is no longer fed", "error", err)
	}
}

// feeder sends to one mirror.
type feeder struct {
	*term
	to      *connection
	greeted time.Time
	// last is the highest sequence number that the mirror has, or has been sent in a copy or before a point.
	last uint64
	out  encoder
}

// run returns nil when the mirror has been sent the broker's last change.
func (f *feeder) run() error {
	c := newChanges(f.site.options.bufferBytes)
	f.changes.Store(c)
	defer f.changes.Store(nil)
	for {
		if err := f.copy(c); err != nil {
			return err
		}
		if err := f.stream(c); !errors.Is(err, errOverflow) {
			return err
		}
		f.site.options.Logger.Warn("the mirror has fallen too far behind, and catches up from the store")
	}
}

// stream sends the changes, each time with a point. The first point covers whatever was consumed before the copy read it.
func (f *feeder) stream(c *changes) error {
	ticker := time.NewTicker(f.site.options.period)
	defer ticker.Stop()
	for isLast := false; ; {
		now := time.Now()
		removals, hasAllRemovals := c.removals.empty()
		var batches [][]byte
		var hasAllBatches bool
		var last uint64
		err := f.write(new(store.Batch), func() {
			last = c.lastSequence
			batches, hasAllBatches = c.batches.empty()
		})
		if err != nil {
			return err
		}
		if !hasAllRemovals || !hasAllBatches {
			return errOverflow
		}
		f.last = max(f.last, last)
		f.out.point(now, now.Sub(f.greeted))
		if err := f.to.send(slices.Concat(batches, removals, f.out.take())); err != nil || isLast {
			return err
		}
		select {
		case <-ticker.C:
		case <-f.closing:
			isLast = true
		}
	}
}

// copy sends what the mirror lacks of a snapshot, and leaves in c the changes since.
func (f *feeder) copy(c *changes) error {
	c.removals.empty()
	contents, err := f.snapshotAnd(func() { c.batches.empty() })
	if err != nil {
		return err
	}
	if err := f.copyBacklogs(contents); err != nil {
		return err
	}
	page := make([]store.Add, 0, pageKeys)
	for sequence, targets := range backup.MessagesOf(contents, f.last) {
		page = append(page, store.Add{Sequence: sequence, Targets: slices.Clone(targets)})
		if len(page) == pageKeys {
			if err := f.copyMessages(page); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	if err := f.copyMessages(page); err != nil {
		return err
	}
	// A message for no backlog keeps the numbers of consumed ones from being used again.
	if contents.LastSequence > f.last {
		f.last = contents.LastSequence
		f.out.add(&store.Add{Sequence: f.last})
	}
	return f.to.send(f.out.take())
}

// copyBacklogs sends the definitions, and which of the messages that the mirror has had are still there.
func (f *feeder) copyBacklogs(contents store.Contents) error {
	f.out.snapshot()
	var keys []store.Key
	for _, id := range slices.Sorted(maps.Keys(contents.Backlogs)) {
		f.out.define(id, contents.Backlogs[id].Definition)
		for each := contents.Backlogs[id].Keys.Iterator(); each.HasNext(); {
			if key := each.Next(); store.SequenceOf(key) <= f.last {
				keys = append(keys, key)
			}
			if len(keys) == pageKeys || len(keys) > 0 && !each.HasNext() {
				f.out.keep(id, keys)
				keys = keys[:0]
				if err := f.sendIfFull(); err != nil {
					return err
				}
			}
		}
		if err := f.sendIfFull(); err != nil {
			return err
		}
	}
	// Definitions may name a backlog that has gone, so its id must not be given out again either.
	if _, exists := contents.Backlogs[contents.LastBacklog]; !exists && contents.LastBacklog != f.own().Backlog {
		f.out.define(contents.LastBacklog, []byte("{}"))
		f.out.drop(contents.LastBacklog)
	}
	return nil
}

// copyMessages sends those that the store can still read. It never waits for the mirror while the store is read.
func (f *feeder) copyMessages(page []store.Add) error {
	keys := make([]store.Key, len(page))
	for i, add := range page {
		keys[i] = store.KeyOf(add.Targets[0].Rank, add.Sequence)
	}
	for next := 0; next < len(keys); {
		err := f.Read(keys[next:], func(key store.Key, format byte, payload []byte) bool {
			next += slices.Index(keys[next:], key) + 1
			add := page[next-1]
			add.Format, add.Payload, f.last = format, payload, add.Sequence
			f.out.add(&add)
			return f.out.size() < frameBytes
		})
		switch {
		case errors.Is(err, store.ErrDamaged):
			f.site.options.Logger.Error("the mirror does not get a damaged message", "error", err)
			next++
		case err != nil:
			return err
		case f.out.size() < frameBytes:
			return nil
		}
		if err := f.sendIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (f *feeder) sendIfFull() error {
	if f.out.size() < frameBytes {
		return nil
	}
	return f.to.send(f.out.take())
}

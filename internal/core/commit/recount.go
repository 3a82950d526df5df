package commit

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/tally"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

const (
	recountPageKeys = 4096
	// maxRememberedSizes bounds the sizes that are kept so that a topic's message is read once for all its subscriptions.
	maxRememberedSizes = 1 << 20
	// longRecount is how many messages of one backlog take long enough for the log to say so.
	longRecount = 500_000
)

// recount works out, at start-up, what the stored backlogs hold.
type recount struct {
	log        *Log
	remembered map[store.Key]int32
}

func (r *recount) backlog(stored Stored) {
	bl := stored.Backlog
	_, isScheduler := stored.Definition.(*catalog.Scheduler)
	switch {
	case stored.Keys.IsEmpty():
	case isScheduler: // It reads its jobs itself, while the broker serves.
	case bl.list != nil:
		count := func(key store.Key, m *message.Message) { bl.Count(queue.InStore, key, m) }
		r.warn(stored, r.log.ReadIntact(stored.Keys.ToArray(), "a stored message", count))
	default:
		r.tally(stored)
	}
}

func (r *recount) warn(stored Stored, err error) {
	if err != nil {
		r.log.options.Logger.Warn("cannot read some messages to count their bytes", "backlog", stored.Backlog.ID, "error", err)
	}
}

func (r *recount) tally(stored Stored) {
	counted := &stored.Backlog.tallied().stored
	uncounted := counted.Restore(*catalog.SavedSizes(stored.Definition), stored.Keys)
	count := uncounted.GetCardinality()
	if count >= longRecount {
		r.log.options.Logger.Info("counting the bytes of stored messages, once", "backlog", stored.Backlog.ID, "messages", count)
	}
	var failure error
	page := make([]store.Key, min(count, recountPageKeys))
	for keys := uncounted.ManyIterator(); count > 0; count -= uint64(len(page)) {
		page = page[:keys.NextMany(page)]
		if len(r.remembered) > maxRememberedSizes {
			clear(r.remembered)
		}
		if failure == nil {
			failure = r.measure(page)
		}
		for _, key := range page {
			counted.Add(key, int64(r.remembered[key]))
		}
	}
	r.warn(stored, failure)
}

// measure remembers the sizes of those messages that can be read.
func (r *recount) measure(keys []store.Key) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key store.Key) bool { return r.remembered[key] != 0 })
	for len(keys) > 0 {
		var last store.Key
		err := r.log.options.Store.Read(keys, func(key store.Key, _ byte, payload []byte) bool {
			r.remembered[key], last = int32(len(payload)), key
			return true
		})
		if !errors.Is(err, store.ErrDamaged) {
			return err
		}
		damaged, _ := slices.BinarySearch(keys, last+1)
		keys = keys[min(damaged+1, len(keys)):]
	}
	return nil
}

// Remeasure reads what a purge has left of the runs that it went through, as it does not read what it deletes. It blocks.
func (l *Log) Remeasure() {
	for _, bl := range l.Backlogs() {
		bl.tallied().stored.Remeasure(func(first, last store.Key) (tally.Size, bool) { return bl.measure(queue.InStore, first, last) })
		bl.tallied().spooled.Remeasure(func(first, last store.Key) (tally.Size, bool) { return bl.measure(queue.InSpool, first, last) })
	}
}

func (bl *Backlog) measure(tier queue.Tier, first, last store.Key) (size tally.Size, unreadable bool) {
	for listed, err := range bl.Queue.Scan(queue.Scope{From: first, InFlight: true}) {
		if err != nil || listed.Key > last {
			break
		}
		switch {
		case listed.Tier() != tier:
			continue
		case listed.Message == nil:
			unreadable = true
		default:
			size.Bytes += int64(len(listed.Message.Wire))
		}
		size.Messages++
	}
	return size, unreadable
}

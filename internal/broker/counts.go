package broker

import (
	"math"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

// Redelivery counts are stored in the definition of their backlog.

// countsDelay is how long changed counts gather before they are stored. Nothing waits for that write.
const countsDelay = 200 * time.Millisecond

// changedCounts lists the backlogs whose counts have changed since they were stored.
type changedCounts struct {
	mu       sync.Mutex // guards backlogs
	backlogs map[*backlog]struct{}
}

// StoresCountFirst implements queue.CountKeeper.
func (bl *backlog) StoresCountFirst() bool { return bl.policy.Load().PersistRedelivered }

// CountsChanged implements queue.CountKeeper.
func (bl *backlog) CountsChanged() {
	b, changed := bl.broker, &bl.broker.changedCounts
	changed.mu.Lock()
	defer changed.mu.Unlock()
	if changed.backlogs == nil {
		changed.backlogs = map[*backlog]struct{}{}
		b.after(countsDelay, b.storeChangedCounts)
	}
	changed.backlogs[bl] = struct{}{}
}

func (b *Broker) storeChangedCounts(t *queue.Turn) {
	changed := &b.changedCounts
	changed.mu.Lock()
	backlogs := changed.backlogs
	changed.backlogs = nil
	changed.mu.Unlock()
	for bl := range backlogs {
		bl.storeCounts(t, func(_ *queue.Turn, _ uint64, err error) {
			if err != nil {
				bl.CountsChanged()
			}
		})
	}
}

// storeAwaitedCounts stores the counts that deliveries wait for, and then lets those go.
func (bl *backlog) storeAwaitedCounts(t *queue.Turn) {
	bl.storeCounts(t, func(t *queue.Turn, version uint64, err error) {
		if err != nil {
			bl.broker.after(countsDelay, bl.storeAwaitedCounts)
		} else {
			bl.queue.CountsStored(t, version)
		}
	})
}

// storeCounts calls done as a Done is called. A store that fails reports that itself.
func (bl *backlog) storeCounts(t *queue.Turn, done func(t *queue.Turn, version uint64, err error)) {
	version := uint64(math.MaxUint64) // A backlog that has been deleted is not edited, and has nothing to wait for.
	ch := bl.broker.newChange(t, new(pipeline))
	ch.defines = bl
	ch.edit = func(d *definition) { d.Redeliveries, version = bl.queue.EncodeCounts() }
	ch.commit(func(t *queue.Turn, err error) { done(t, version, err) })
}

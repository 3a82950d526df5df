package broker

import (
	"math"
	"time"

	"github.com/godwit-mq/godwit/internal/queue"
)

// Redelivery counts are stored in the definition of their backlog.

// countsDelay is how long changed counts gather before they are stored. Nothing waits for that write.
const countsDelay = 200 * time.Millisecond

// StoresCountFirst implements queue.CountKeeper.
func (bl *Backlog) StoresCountFirst() bool { return bl.Policy().PersistRedelivered }

// CountsChanged implements queue.CountKeeper.
func (bl *Backlog) CountsChanged() {
	if b := bl.broker; b.changedCounts.Add(bl) {
		b.Tasks.After(countsDelay, b.storeChangedCounts)
	}
}

func (b *Broker) storeChangedCounts(t *queue.Turn) {
	for bl := range b.changedCounts.Take() {
		bl.storeCounts(t, func(_ *queue.Turn, _ uint64, err error) {
			if err != nil {
				bl.CountsChanged()
			}
		})
	}
}

// storeAwaitedCounts stores the counts that deliveries wait for, and then lets those go.
func (bl *Backlog) storeAwaitedCounts(t *queue.Turn) {
	bl.storeCounts(t, func(t *queue.Turn, version uint64, err error) {
		if err != nil {
			bl.broker.Tasks.After(countsDelay, bl.storeAwaitedCounts)
		} else {
			bl.Queue.CountsStored(t, version)
		}
	})
}

// storeCounts calls done as a commit.Done is called. A store that fails reports that itself.
func (bl *Backlog) storeCounts(t *queue.Turn, done func(t *queue.Turn, version uint64, err error)) {
	version := uint64(math.MaxUint64) // A backlog that has been deleted is not edited, and has nothing to wait for.
	edit := func() { bl.Consumed.Redeliveries, version = bl.Queue.EncodeCounts() }
	bl.redefine(t, edit, func(t *queue.Turn, err error) { done(t, version, err) })
}

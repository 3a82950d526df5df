package commit

import (
	"time"

	"github.com/godwit-mq/godwit/internal/histogram"
	"github.com/godwit-mq/godwit/internal/store"
)

// Timings count how long batches that change the store's messages take, from their commit on.
type Timings struct {
	// Syncs has one duration for each group of batches that the store completes: that of the batch that waited longest.
	// It is the same measure for a disk, a database and a group of replicas.
	Syncs histogram.Histogram
	// Confirmations has one for each batch that somebody waits for.
	Confirmations histogram.Histogram
}

// timeSyncs is called when a store has completed some batches. It reads the clock once for all.
func (l *Log) timeSyncs(batches []*store.Batch) {
	now, longest := time.Now(), time.Duration(-1)
	for _, completed := range batches {
		b, ok := completed.Owner.(*Batch)
		if !ok || completed != &b.stored || b.committedAt.IsZero() {
			continue
		}
		took := now.Sub(b.committedAt)
		if completed.Admit && !completed.Unhurried {
			const weight = 8
			mean := l.syncTime.Load()
			l.syncTime.Store(mean + (int64(took)-mean)/weight)
		}
		if completed.Err == nil && !completed.Unhurried {
			longest = max(longest, took)
		}
	}
	if longest >= 0 {
		l.Timings.Syncs.Observe(longest)
	}
}

func (b *Batch) timeConfirmation() {
	if !b.committedAt.IsZero() {
		b.log.Timings.Confirmations.Observe(time.Since(b.committedAt))
	}
}

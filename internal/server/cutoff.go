package server

import (
	"errors"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/transport"
)

// cutoff is a store that cuts the clients off before they hear of a batch that may or may not have been stored.
// A failover client repeats what got no answer, and the next master recognises it. An error would instead reach the
// application, which would send a new message or give up one that has been stored.
type cutoff struct {
	store.Store
	// listeners are set before Start.
	listeners []*transport.Listener
}

func (c *cutoff) Start(completed func([]*store.Batch)) store.Contents {
	return c.Store.Start(func(batches []*store.Batch) {
		if slices.ContainsFunc(batches, isInDoubt) {
			for _, listener := range c.listeners {
				listener.Cut()
			}
		}
		completed(batches)
	})
}

func isInDoubt(batch *store.Batch) bool {
	return batch.Err != nil && !errors.Is(batch.Err, store.ErrFull) && !errors.Is(batch.Err, store.ErrClosed)
}

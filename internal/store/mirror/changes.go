package mirror

import (
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

// changes are those that the mirror has yet to be sent.
//
// Batches are noted as they complete, when their outcome is known. Lone removals are noted as they are made, and so apart:
// one may concern a message whose batch has not completed.
type changes struct {
	batches, removals buffer
	// lastSequence is that of the last message in batches. Only the goroutine that completes batches uses it.
	lastSequence uint64
}

func newChanges(limitBytes int) *changes {
	// A removal is far smaller than the message that it removes.
	return &changes{batches: buffer{limitBytes: limitBytes}, removals: buffer{limitBytes: limitBytes / 4}}
}

func (c *changes) noteBatch(batch *store.Batch) {
	b := &c.batches
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for _, definition := range batch.Defines {
		if b.admits(len(definition.Data)) {
			b.define(definition.Backlog, definition.Data)
		}
	}
	for i := range batch.Adds {
		if add := &batch.Adds[i]; !add.Duplicate && b.admits(len(add.Payload)) {
			b.add(add)
			c.lastSequence = add.Sequence
		}
	}
	for _, ref := range batch.Removes {
		if b.admits(0) {
			b.remove(ref)
		}
	}
	for _, id := range batch.Drops {
		if b.admits(0) {
			b.drop(id)
		}
	}
}

func (c *changes) noteRemoval(ref store.Ref) {
	b := &c.removals
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.admits(0) {
		b.remove(ref)
	}
}

// buffer holds frames up to a limit. Past that it forgets them, and takes no more until it is emptied.
type buffer struct {
	limitBytes int

	mutex sync.Mutex // guards the fields below
	encoder
	overflowed bool
}

func (b *buffer) admits(bytes int) bool {
	if b.size()+bytes > b.limitBytes {
		b.encoder, b.overflowed = encoder{}, true
	}
	return !b.overflowed
}

// empty returns the frames, and whether they are all that came since the last call.
func (b *buffer) empty() (frames [][]byte, whole bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	frames, whole = b.take(), !b.overflowed
	b.overflowed = false
	return frames, whole
}

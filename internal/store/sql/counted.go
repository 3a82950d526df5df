package sql

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// countedState is what the changes so far amount to, with a reference count for each message.
// It is not safe for concurrent use.
type countedState struct {
	*store.State
	// counts says how many keys each message has, in binary: counts[i] has the sequence numbers whose bit i is set.
	counts []*store.Keys
	// unreferenced are the messages that have lost their last key.
	unreferenced *store.Keys
	// addedBytes is the cost of all messages that were ever stored.
	addedBytes int64
}

func newCountedState() *countedState {
	c := &countedState{unreferenced: new(store.Keys)}
	c.restore(store.Contents{}, new(store.DuplicateIndex))
	return c
}

func (c *countedState) restore(contents store.Contents, duplicates *store.DuplicateIndex) {
	c.State = store.NewState(contents, duplicates)
	c.Keeper = c
}

// Hold implements store.Keeper.
func (c *countedState) Hold(add *store.Add) {
	for _, bit := range c.counts {
		if bit.CheckedAdd(add.Sequence) {
			return
		}
		bit.Remove(add.Sequence)
	}
	c.counts = append(c.counts, new(store.Keys))
	c.counts[len(c.counts)-1].Add(add.Sequence)
}

// Release implements store.Keeper.
func (c *countedState) Release(key store.Key) {
	sequence := store.SequenceOf(key)
	for _, bit := range c.counts {
		if bit.CheckedRemove(sequence) {
			break
		}
		bit.Add(sequence)
	}
	if !c.holds(sequence) {
		c.unreferenced.Add(sequence)
	}
}

func (c *countedState) holds(sequence uint64) bool {
	return slices.ContainsFunc(c.counts, func(bit *store.Keys) bool { return bit.Contains(sequence) })
}

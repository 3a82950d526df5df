package broker

import (
	"github.com/godwit-mq/godwit/internal/store"
)

// NoteDamage has the backlogs that hold these messages read them, and count those that are damaged. It does not block.
func (b *Broker) NoteDamage(sequences []uint64) {
	b.start(func() {
		var keys store.Keys
		for rank := range uint8(store.MaxRank + 1) {
			for _, sequence := range sequences {
				keys.Add(store.KeyOf(rank, sequence))
			}
		}
		for _, bl := range b.allBacklogs() {
			bl.queue.Verify(&keys)
		}
	})
}

// Damaged returns the keys of the waiting messages that are known to be damaged.
func (x Backlog) Damaged() *store.Keys { return x.backlog.queue.Damaged() }

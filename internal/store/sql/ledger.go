package sql

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// ledger is what the changes so far amount to. It is not safe for concurrent use.
type ledger struct {
	*store.State
	// counts says how many keys each message has, in binary: counts[i] has the sequence numbers whose bit i is set.
	counts []*store.Keys
	// unheld are the messages that have lost their last key.
	unheld *store.Keys
	// addedBytes is the cost of all messages that were ever stored.
	addedBytes int64
}

func newLedger() *ledger {
	l := &ledger{unheld: new(store.Keys)}
	l.restore(store.Contents{}, new(store.DuplicateIndex))
	return l
}

func (l *ledger) restore(contents store.Contents, audit *store.DuplicateIndex) {
	l.State = store.NewState(contents, audit)
	l.Keeper = l
}

// Hold implements store.Keeper.
func (l *ledger) Hold(add *store.Add) {
	for _, bit := range l.counts {
		if bit.CheckedAdd(add.Sequence) {
			return
		}
		bit.Remove(add.Sequence)
	}
	l.counts = append(l.counts, new(store.Keys))
	l.counts[len(l.counts)-1].Add(add.Sequence)
}

// Release implements store.Keeper.
func (l *ledger) Release(key store.Key) {
	sequence := store.SequenceOf(key)
	for _, bit := range l.counts {
		if bit.CheckedRemove(sequence) {
			break
		}
		bit.Add(sequence)
	}
	if !l.holds(sequence) {
		l.unheld.Add(sequence)
	}
}

func (l *ledger) holds(sequence uint64) bool {
	return slices.ContainsFunc(l.counts, func(bit *store.Keys) bool { return bit.Contains(sequence) })
}

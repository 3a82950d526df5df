package journal

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/store"
)

// admission decides the outcome of a batch with messages as it is appended, without waiting for the writer.
//
// It accepts a batch that fits in an allowance of space, which the writer renews after each group. The writer then
// neither screens that batch nor refuses it. Any other is left undecided, for the writer to judge. So are all that come
// behind it until it has been judged, since they might repeat its messages, or depend on them through Batch.After.
//
// The inbox's mutex guards it, so that batches are decided in the order in which they are written.
type admission struct {
	// known is the writer's state: the origins and the last sequence number of all that is stored or accepted.
	// While a batch is undecided, only the writer uses it. At other times, only admission does.
	known *store.State
	// allowanceBytes bounds unwrittenBytes, the size of the accepted batches that are not written yet.
	allowanceBytes, unwrittenBytes int64
	unwritten                      []*store.Batch
	undecided                      int
	// firstUnwritten is the first sequence number in unwritten, or noSequence. It can be read without the mutex.
	firstUnwritten atomic.Uint64
}

const noSequence = math.MaxUint64

func newAdmission(known *store.State) *admission {
	a := &admission{known: known}
	a.firstUnwritten.Store(noSequence)
	return a
}

// decide reports whether a batch is accepted, and if so, whether all its messages are new.
func (a *admission) decide(batch *store.Batch) (accepted, allNew bool) {
	if len(batch.Adds) == 0 {
		return false, false
	}
	size := maxEncodedBytes(batch)
	if a.undecided > 0 || a.unwrittenBytes+size > a.allowanceBytes {
		a.undecided++
		return false, false
	}
	messages, _, err := a.known.Screen(batch)
	if err != nil {
		a.undecided++
		return false, false
	}
	a.known.Remember(batch.Adds)
	if len(a.unwritten) == 0 {
		a.firstUnwritten.Store(batch.Adds[0].Sequence)
	}
	a.unwritten = append(a.unwritten, batch)
	a.unwrittenBytes += size
	return true, messages == len(batch.Adds)
}

// isRunningOut reports whether the writer should get to work, so that the allowance is renewed before it is used up.
func (a *admission) isRunningOut() bool { return a.unwrittenBytes > a.allowanceBytes/2 }

// renew takes note of the next batches that the writer has written or refused, and of the space that is left after them.
func (a *admission) renew(batches []*store.Batch, allowanceBytes int64) {
	written := 0
	for _, batch := range batches {
		switch {
		case written < len(a.unwritten) && a.unwritten[written] == batch:
			written++
			a.unwrittenBytes -= maxEncodedBytes(batch)
		case len(batch.Adds) > 0:
			a.undecided--
		}
	}
	a.unwritten = slices.Delete(a.unwritten, 0, written)
	if len(a.unwritten) == 0 {
		a.firstUnwritten.Store(noSequence)
	} else {
		a.firstUnwritten.Store(a.unwritten[0].Adds[0].Sequence)
	}
	a.allowanceBytes = allowanceBytes
}

// copyOf returns a message that is accepted and not written yet. The batch's own memory goes back to its owner later.
func (a *admission) copyOf(sequence uint64) (format byte, payload []byte, found bool) {
	at, _ := slices.BinarySearchFunc(a.unwritten, sequence, func(batch *store.Batch, sequence uint64) int {
		return cmp.Compare(batch.Adds[len(batch.Adds)-1].Sequence, sequence)
	})
	if at == len(a.unwritten) {
		return 0, nil, false
	}
	adds := a.unwritten[at].Adds
	at, found = slices.BinarySearchFunc(adds, sequence, func(add store.Add, sequence uint64) int {
		return cmp.Compare(add.Sequence, sequence)
	})
	if !found || adds[at].Duplicate {
		return 0, nil, false
	}
	return adds[at].Format, bytes.Clone(adds[at].Payload), true
}

// allowance is the writer's side of admission.
type allowance struct {
	// maxBytes is no more than the reserve always has for the writer. So what was accepted can be written even if
	// another program fills the disk at any moment after it was measured.
	maxBytes int64
	// freeBytes is what the disk had for sends while the segment in use had the size measuredAt. It is current until
	// that size changes or the next tick comes.
	freeBytes, measuredAt int64
	isCurrent             bool
}

// renewAllowance is called with batches that have been written or refused, before they complete.
func (w *writer) renewAllowance(batches []*store.Batch) {
	if w.inbox.admission == nil {
		return
	}
	var bytes int64
	w.attempt(func() (err error) {
		bytes, err = w.measureAllowance()
		return err
	})
	w.inbox.mutex.Lock()
	defer w.inbox.mutex.Unlock()
	w.inbox.admission.renew(batches, bytes)
}

// measureAllowance gives out only half of the space, as removals and the groups' own records take some without asking.
func (w *writer) measureAllowance() (int64, error) {
	a := &w.allowance
	if !a.isCurrent || a.measuredAt != w.allocated {
		room, err := w.measureRoom()
		if err != nil {
			return 0, err
		}
		a.freeBytes, a.measuredAt, a.isCurrent = room[store.Sending], w.allocated, true
	}
	if w.disk.reserveShort.Load() {
		return 0, nil
	}
	belowLimit := cmp.Or(w.options.LimitBytes, math.MaxInt64) - w.segments.usage.Load()
	return min(a.maxBytes, a.freeBytes/2, belowLimit/2), nil
}

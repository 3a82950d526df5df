// Package tally counts the bytes that backlogs hold on disk, exactly. A message counts as its sender encoded it.
//
// A store knows only keys, so the count has to survive a restart by itself, at no cost to an acknowledgement. A Tally
// therefore divides its keys into runs, each with its count and its bytes, and these are saved now and then. Keys only
// ever leave a run that has been saved. So if the store still has as many keys in a run's range, they are the same keys,
// and its bytes are right. Only the other messages have to be read: after a crash, those around what changed last.
//
// That holds if a key enters the tally before the store has it, and leaves after the store was told to remove it.
package tally

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// A run takes messages until it has minRunBytes and 1/runsPerTally of the whole, so 100 GB make about 600 runs.
const minRunBytes, runsPerTally = 256 << 10, 64

// A tally is worth saving from minSavedMessages or minRunBytes on. Fewer are read in no time.
const minSavedMessages = 16

// maxUnsavedBytes bounds what a start after a crash has to read of a backlog that grows quickly.
const maxUnsavedBytes = 16 << 20

// version starts what Save returns. Then come first, last, messages and bytes for each run, as varints. Each key is the
// difference from the one before.
const version = 1

// Size is an amount of messages.
type Size struct{ Messages, Bytes int64 }

// Tally counts the messages of one backlog in one store. The zero value is empty.
type Tally struct {
	mu    sync.Mutex // guards what follows
	runs  []run      // in the order of their keys
	total Size
	// quota, unless it is nil, is charged for the bytes.
	quota *usage.Meter
	// unsavedBytes is how much of the total may have come since a Save was last due.
	unsavedBytes int64
	// changed is set if Save has not seen the runs as they are, and saved if it last returned any.
	changed, saved, closed bool
}

// run is all the keys from first to last. They have one rank.
type run struct {
	first, last store.Key
	Size
	// unreadable is set if one of its messages could not be measured, and overstated if one has left unmeasured.
	unreadable, overstated bool
}

// Size returns the total.
func (t *Tally) Size() Size {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.total
}

// after returns the index of the first run that starts after a key.
func (t *Tally) after(key store.Key) int {
	return sort.Search(len(t.runs), func(i int) bool { return t.runs[i].first > key })
}

// Add counts a message. bytes is 0 if it cannot be read. It reports true, once, when so much has come that a Save is due.
func (t *Tally) Add(key store.Key, bytes int64) (saveIsDue bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return false
	}
	i := t.after(key) - 1
	if i < 0 || !t.takes(&t.runs[i], key) {
		i++
		t.runs = slices.Insert(t.runs, i, run{first: key})
	}
	r := &t.runs[i]
	r.last = max(r.last, key)
	r.unreadable = r.unreadable || bytes == 0
	t.count(r, Size{1, bytes})
	t.unsavedBytes = min(t.unsavedBytes+bytes, t.total.Bytes)
	if saveIsDue = t.unsavedBytes >= maxUnsavedBytes; saveIsDue {
		t.unsavedBytes = 0
	}
	return saveIsDue
}

func (t *Tally) takes(r *run, key store.Key) bool {
	sameRank := key-store.SequenceOf(key) == r.first-store.SequenceOf(r.first)
	return key <= r.last || sameRank && !r.overstated && r.Bytes < max(minRunBytes, t.total.Bytes/runsPerTally)
}

// Remove undoes Add. bytes is 0 for a message that was not read, as in a purge. Its bytes then stay counted until the
// rest of its run has gone, or until Remeasure.
func (t *Tally) Remove(key store.Key, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := t.after(key) - 1
	if i < 0 || key > t.runs[i].last {
		return
	}
	r := &t.runs[i]
	if r.Messages == 1 {
		t.count(r, Size{-1, -r.Bytes})
		t.runs = slices.Delete(t.runs, i, i+1)
		return
	}
	r.overstated = r.overstated || bytes == 0
	t.count(r, Size{-1, -min(bytes, r.Bytes)})
}

func (t *Tally) count(r *run, change Size) {
	r.add(change)
	t.total.add(change)
	t.quota.Add(change.Bytes)
	t.changed = true
}

func (s *Size) add(change Size) {
	s.Messages += change.Messages
	s.Bytes += change.Bytes
}

// Remeasure corrects the runs that have lost messages of unknown size. measure is called with no lock held, and returns
// what the backlog has from first to last. A run that changes meanwhile is left for the next call.
func (t *Tally) Remeasure(measure func(first, last store.Key) (_ Size, unreadable bool)) {
	for _, before := range t.overstated() {
		size, unreadable := measure(before.first, before.last)
		if size.Messages == before.Messages {
			t.correct(before, size.Bytes, unreadable)
		}
	}
}

func (t *Tally) overstated() (found []run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.runs {
		if r.overstated {
			found = append(found, r)
		}
	}
	return found
}

func (t *Tally) correct(before run, bytes int64, unreadable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.runs, before); i >= 0 {
		r := &t.runs[i]
		r.unreadable, r.overstated = unreadable, false
		t.count(r, Size{Bytes: bytes - r.Bytes})
	}
}

// ChargeTo moves the bytes to another quota, which may be nil.
func (t *Tally) ChargeTo(quota *usage.Meter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if quota != t.quota {
		quota.Add(t.total.Bytes)
		t.quota.Add(-t.total.Bytes)
		t.quota = quota
	}
}

// Close empties the tally for good.
func (t *Tally) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.quota.Add(-t.total.Bytes)
	t.runs, t.total, t.closed = nil, Size{}, true
}

// NeedsSaving reports whether Save would return something new.
func (t *Tally) NeedsSaving() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed && (t.saved || t.isWorthSaving())
}

func (t *Tally) isWorthSaving() bool {
	return t.total.Messages >= minSavedMessages || t.total.Bytes >= minRunBytes
}

// Save returns what Restore takes, which may be nothing.
func (t *Tally) Save() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed, t.saved = false, t.isWorthSaving()
	if !t.saved {
		return nil
	}
	data := []byte{version}
	var previous store.Key
	for _, r := range t.runs {
		if r.unreadable || r.overstated {
			continue
		}
		for _, field := range [...]uint64{r.first - previous, r.last - r.first, uint64(r.Messages), uint64(r.Bytes)} {
			data = binary.AppendUvarint(data, field)
		}
		previous = r.last
	}
	return data
}

// Restore fills an empty tally with the saved runs that the stored keys bear out. It returns the other keys, which the
// caller adds. What it cannot decode counts as not saved.
func (t *Tally) Restore(saved []byte, stored *store.Keys) (uncounted *store.Keys) {
	t.mu.Lock()
	defer t.mu.Unlock()
	uncounted = stored.Clone()
	for _, r := range decode(saved) {
		if size := r.Size; stored.Rank(r.last)-stored.Rank(r.first-1) == uint64(size.Messages) {
			t.runs = append(t.runs, r)
			t.total.add(size)
			uncounted.RemoveRange(r.first, r.last+1)
		}
	}
	t.saved = len(saved) > 0
	return uncounted
}

func decode(data []byte) (runs []run) {
	saved := fields.NewReader(data)
	if saved.Byte() != version {
		return nil
	}
	var previous store.Key
	for saved.More() {
		r := run{first: previous + saved.Unsigned()}
		r.last = r.first + saved.Unsigned()
		r.Size = Size{int64(saved.Unsigned()), int64(saved.Unsigned())}
		if saved.Failed() || r.first <= previous || r.last < r.first || r.last >= store.KeyOf(store.MaxRank+1, 0) || r.Messages <= 0 || r.Bytes < 0 {
			return nil
		}
		runs, previous = append(runs, r), r.last
	}
	return runs
}

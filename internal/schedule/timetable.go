package schedule

import (
	"cmp"
	"container/heap"
	"hash/maphash"
	"math"
	"slices"

	"github.com/godwit-mq/godwit/internal/indexed"
)

// Slot is a job's place in a timetable.
type Slot struct {
	// Key is where the broker has stored the job.
	Key uint64
	Due int64
	// Damaged is set if the job could not be read. It is then due to be read again.
	Damaged bool
	// id is a hash of the job's id, with a seed that no sender knows.
	id    uint64
	index int
	// sibling is the next slot with the same id: a cron job and the runs that it has started share one.
	sibling *Slot
}

var seed = maphash.MakeSeed()

// NewSlot returns the slot of a stored job.
func NewSlot(key uint64, job Job) *Slot {
	return &Slot{Key: key, Due: job.Due, id: maphash.String(seed, job.ID)}
}

// Before implements indexed.Item.
func (s *Slot) Before(other *Slot) bool { return compare(s, other) < 0 }

// SetPlace implements indexed.Item.
func (s *Slot) SetPlace(index int) { s.index = index }

func compare(a, b *Slot) int { return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Key, b.Key)) }

// Timetable orders jobs by time, and those of one time by key. The zero value is empty.
// It is not safe for concurrent use.
type Timetable struct {
	slots   indexed.Heap[*Slot]
	byID    map[uint64]*Slot
	damaged int
}

// Damaged counts the slots that are so marked.
func (t *Timetable) Damaged() int { return t.damaged }

// Len counts the jobs.
func (t *Timetable) Len() int { return len(t.slots) }

// Add enters a slot.
func (t *Timetable) Add(slot *Slot) {
	if t.byID == nil {
		t.byID = map[uint64]*Slot{}
	}
	slot.sibling, t.byID[slot.id] = t.byID[slot.id], slot
	heap.Push(&t.slots, slot)
	if slot.Damaged {
		t.damaged++
	}
}

// Next returns when the first job is due, or the end of time.
func (t *Timetable) Next() int64 {
	if len(t.slots) == 0 {
		return math.MaxInt64
	}
	return t.slots[0].Due
}

// TakeDue takes out, in order, at most limit jobs whose time has come.
func (t *Timetable) TakeDue(nowMillis int64, limit int) (due []*Slot) {
	for len(due) < limit && t.Next() <= nowMillis {
		due = append(due, t.slots[0])
		t.Remove(t.slots[0])
	}
	return due
}

// Remove takes out a slot that is in the timetable.
func (t *Timetable) Remove(slot *Slot) {
	heap.Remove(&t.slots, slot.index)
	if slot.Damaged {
		t.damaged--
	}
	switch first := t.byID[slot.id]; {
	case first != slot:
		for first.sibling != slot {
			first = first.sibling
		}
		first.sibling = slot.sibling
	case slot.sibling != nil:
		t.byID[slot.id] = slot.sibling
	default:
		delete(t.byID, slot.id)
	}
}

// WithID lists the slots of a job.
func (t *Timetable) WithID(id string) (found []*Slot) {
	for slot := t.byID[maphash.String(seed, id)]; slot != nil; slot = slot.sibling {
		found = append(found, slot)
	}
	return found
}

// Between lists, in order, the slots that are due from start to end inclusive.
func (t *Timetable) Between(startMillis, endMillis int64) []*Slot {
	found := slices.DeleteFunc(slices.Clone(t.slots), func(s *Slot) bool { return s.Due < startMillis || s.Due > endMillis })
	slices.SortFunc(found, compare)
	return found
}

// From lists, in order, the first slots that do not come before one with a due time and a key.
func (t *Timetable) From(dueMillis int64, key uint64, limit int) (found []*Slot) {
	first, last := &Slot{Due: dueMillis, Key: key}, &Slot{Due: math.MaxInt64}
	trim := func() {
		slices.SortFunc(found, compare)
		if len(found) >= limit {
			found, last = found[:limit], found[limit-1]
		}
	}
	// All that is below a slot in the heap comes after it, so the walk turns back at one that is too late.
	var walk func(i int)
	walk = func(i int) {
		if i >= len(t.slots) || last.Before(t.slots[i]) {
			return
		}
		if !t.slots[i].Before(first) {
			if found = append(found, t.slots[i]); len(found) == 2*limit {
				trim()
			}
		}
		walk(2*i + 1)
		walk(2*i + 2)
	}
	walk(0)
	trim()
	return found
}

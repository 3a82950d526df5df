package journal

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// entrySalt is that of the records in an entry's Data. Each replica gives them the salt of its own segment.
const entrySalt = 0

// progress is how far a Log has come. It is zero in a Journal.
type progress struct {
	applied    EntryID
	membership []byte
	tail       []tailEntry
	// sharedRoom, unless it is nil, is what a majority of the replicas can still store.
	sharedRoom *store.Room
	// removedEarly counts the keys that have left the state with no record in the log.
	removedEarly uint64
	// batch is memory that apply reuses for each record.
	batch store.Batch
}

// tailEntry is an entry of the tail, and where its group starts.
type tailEntry struct {
	Entry
	offset int64
}

func (p *progress) last() EntryID {
	if len(p.tail) == 0 {
		return p.applied
	}
	return p.tail[len(p.tail)-1].EntryID
}

// records yields the records of an entry, which have been verified.
func (h *tailEntry) records(yield func(record) bool) {
	for data := h.Data; len(data) > 0 && !h.IsMembership; {
		size := recordHeaderBytes + int(little.Uint32(data[4:]))
		if !yield(record{recordKind(data[8]), data[9], data[recordHeaderBytes:size]}) {
			return
		}
		data = data[size:]
	}
}

// copy appends a record under the encoder's salt.
func (e *encoder) copy(found record) {
	start := e.begin(found.kind)
	e.raw(found.body)
	added := e.data[start:]
	little.PutUint64(added[4:], describe(uint32(len(found.body)), found.kind, found.flags, e.salt))
	little.PutUint32(added, crc32.Update(e.salt, castagnoli, added[4:]))
}

// resalt verifies and appends the records in an entry's Data.
func (e *encoder) resalt(data []byte) error {
	e.data = slices.Grow(e.data, len(data))
	for len(data) > 0 {
		found, ok := decodeRecord(data, entrySalt)
		if !ok || found.kind < kindDefine || found.kind > kindDrops {
			return errMalformed
		}
		e.copy(found)
		data = data[found.size():]
	}
	return nil
}

// apply makes the change that a record of a segment describes.
func (w *writer) apply(change record) error {
	reset(&w.batch)
	if err := decodeChange(change, &w.batch); err != nil {
		return err
	}
	w.state.Apply(&w.batch)
	// A payload would keep all of its entry in memory.
	for i := range w.batch.Adds {
		w.batch.Adds[i] = store.Add{Targets: w.batch.Adds[i].Targets}
	}
	clear(w.batch.Defines)
	return nil
}

// applyTail applies the entries up to an index, and shows each to done.
func (w *writer) applyTail(index uint64, done func(*tailEntry)) error {
	count := 0
	for ; count < len(w.tail) && w.tail[count].Index <= index; count++ {
		held := &w.tail[count]
		for change := range held.records {
			if err := w.apply(change); err != nil {
				return fmt.Errorf("entry %d: %w", held.Index, err)
			}
		}
		w.applied = held.EntryID
		if held.IsMembership {
			w.membership = bytes.Clone(held.Data)
		}
		done(held)
	}
	w.tail = slices.Delete(w.tail, 0, count)
	return nil
}

// recoverEntry begins an entry of the tail for a group after the checkpoint. It first applies the entries up to the
// commit index that the group records.
func (r *recovery) recoverEntry(number uint64, g group) error {
	if g.index == 0 || (position{number, g.offset}).before(r.checkpoint.position) {
		return nil
	}
	if last := r.last(); g.index != last.Index+1 {
		return fmt.Errorf("entry %d follows %d", g.index, last.Index)
	}
	r.commit = max(r.commit, g.commit)
	err := r.applyTail(r.commit, func(*tailEntry) {})
	r.tail = append(r.tail, tailEntry{Entry{EntryID: EntryID{g.term, g.index}, Data: make([]byte, 0, g.size-groupHeaderBytes)}, g.offset})
	return err
}

// extendTail adds a record to the entry that was started last.
func (r *recovery) extendTail(change record) error {
	if len(r.tail) == 0 {
		return errMalformed
	}
	held := &r.tail[len(r.tail)-1]
	held.IsMembership = change.kind == kindMembership
	if held.IsMembership {
		held.Data = append(held.Data[:0], change.body...)
		return nil
	}
	e := encoder{data: held.Data, salt: entrySalt}
	e.copy(change)
	held.Data = e.data
	return nil
}

// settleTail applies what is committed at the end of a segment, and takes the rest out of the segment's index.
func (r *recovery) settleTail(contents *scanned) error {
	if contents.sealed {
		r.commit = r.last().Index
	}
	err := r.applyTail(r.commit, func(*tailEntry) {})
	if len(r.tail) > 0 {
		contents.entries = slices.DeleteFunc(contents.entries, func(e entry) bool { return int64(e.offset) > r.tail[0].offset })
	}
	return err
}

package journal

import (
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/godwit-mq/godwit/internal/store"
)

// Reads start small and double, so that little is read beyond what the visitor takes. Copying a gap costs less than a
// system call up to about maxGapBytes.
const (
	firstReadBytes = 32 << 10
	maxReadBytes   = 512 << 10
	maxGapBytes    = 8 << 10
)

// run is neighbouring records of one segment, fetched with one read.
type run struct {
	// entries has one element for each key that the run covers. That of an unknown key is zero.
	entries []entry
	data    []byte
	offset  uint32
	salt    uint32
	// message is what the record in hand decodes to.
	message store.Add
}

var runs = sync.Pool{New: func() any { return new(run) }}

type recordVisitor = func(key store.Key, body []byte, message *store.Add) bool

// read visits the body of each known key's record, verified and decoded, until visit returns false.
func (s *segmentSet) read(keys []store.Key, visit recordVisitor) error {
	for {
		rest, err := s.readUntilDamage(keys, visit)
		if err == nil || !isDamage(err) {
			return err
		}
		keys = rest[1:]
		sequence := store.SequenceOf(rest[0])
		g := s.find(sequence)
		if g == nil {
			continue
		}
		body := s.copyOf(g, sequence)
		if body == nil {
			s.noteDamage(g, err)
			return err
		}
		message, err := DecodeMessage(body)
		if err != nil || !visit(rest[0], body, message) {
			return err
		}
	}
}

// readUntilDamage is read from the files alone. With an error it returns the keys from the one that caused it on.
func (s *segmentSet) readUntilDamage(keys []store.Key, visit recordVisitor) (rest []store.Key, _ error) {
	r := runs.Get().(*run)
	defer func() {
		if cap(r.data) <= 2*maxReadBytes {
			runs.Put(r)
		}
	}()
	for budget := uint32(firstReadBytes); len(keys) > 0; budget = min(2*budget, maxReadBytes) {
		g := s.find(store.SequenceOf(keys[0]))
		if g == nil {
			keys = keys[1:]
			continue
		}
		switch err := s.fetch(g, keys, budget, r); {
		case err == nil:
		case !isBadSector(err):
			return keys, err
		case len(r.entries) > 1:
			budget = 0 // Each of the rest is read by itself, to tell which are on the bad sector.
			continue
		default:
			return keys, &DamageError{segmentName(g.number), int64(r.entries[0].offset), "the disk cannot read a stored message"}
		}
		for i, located := range r.entries {
			if located.size == 0 {
				continue
			}
			found, ok := decodeRecord(r.data[min(int(located.offset-r.offset), len(r.data)):], r.salt)
			if !ok || found.kind != kindMessage || decodeMessage(found.body, &r.message) != nil || r.message.Sequence != located.sequence {
				return keys[i:], &DamageError{segmentName(g.number), int64(located.offset), "a stored message fails its checksum"}
			}
			if !visit(keys[i], found.body, &r.message) {
				return nil, nil
			}
		}
		keys = keys[len(r.entries):]
	}
	return nil, nil
}

// fetch fills r for the first key, which only g can hold, and for as many of the next as lie close behind it.
func (s *segmentSet) fetch(g *segment, keys []store.Key, budget uint32, r *run) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	first, entries, err := s.locate(g, store.SequenceOf(keys[0]))
	r.entries = append(r.entries[:0], first)
	if first.size == 0 {
		return err
	}
	end := first.offset + first.size
	for _, key := range keys[1:] {
		// Any key beyond the entries in hand is left to the next run.
		next, ok := findEntry(entries, store.SequenceOf(key))
		if !ok || next.offset < end || next.offset-end > maxGapBytes || next.offset+next.size-first.offset > budget {
			break
		}
		r.entries, end = append(r.entries, next), next.offset+next.size
	}
	if err := s.openFile(g); err != nil {
		return err
	}
	size := int(end - first.offset)
	r.data, r.offset, r.salt = slices.Grow(r.data[:0], size)[:size], first.offset, g.reader.header.salt
	count, err := g.reader.file.ReadAt(r.data, int64(first.offset))
	r.data = r.data[:count]
	if errors.Is(err, io.EOF) {
		return nil // The records that are cut off will fail their checksums.
	}
	return err
}

// locate returns the entry for sequence, or zero, and the entries around it. It needs the segment's mutex.
func (s *segmentSet) locate(g *segment, sequence uint64) (located entry, entries []entry, err error) {
	if s.closed.Load() {
		return entry{}, nil, store.ErrClosed
	}
	if g.retired {
		return entry{}, nil, nil
	}
	view := s.view(g)
	entries = view.entries
	if entries == nil && view.sealed {
		entries, err = s.consultIndex(g, func(x *index) ([]entry, error) { return x.pageFor(sequence) })
	}
	located, found := findEntry(entries, sequence)
	if !found && err == nil {
		err = g.unindexable
	}
	return located, entries, err
}

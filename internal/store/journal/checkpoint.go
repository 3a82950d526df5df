package journal

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/fields"
	"github.com/godwit-mq/godwit/internal/store"
)

// A checkpoint is the state at one position of the log. Each part is a record of its own, so that damage costs only the
// parts that it touches, and the position both opens and closes the file. Numbers are varints.
//
//	position   | segment | offset | last sequence | last backlog |
//	define     | as in a segment |
//	keys       | backlog | the set, in the portable format of 64-bit Roaring bitmaps |
//	segments   | any number × (segment, last sequence, live keys, live bytes) |
//	duplicates | any number × (producer, count, count × (first, last - first)) |
//	applied    | Raft term | Raft index | the latest membership |, only in a replica
//
// The definitions file is a checkpoint with no keys, segments or duplicate index. Only Repair reads it.

// checkpointSalt is fixed, so that the records can be read without the header. No checkpoint is ever written over.
const checkpointSalt = 0x67647774

type position struct {
	segment uint64
	offset  int64
}

func (p position) before(other position) bool {
	return p.segment < other.segment || p.segment == other.segment && p.offset < other.offset
}

// summary is what a checkpoint knows of a sealed segment.
type summary struct {
	number uint64
	// lastSequence is the highest in this or any earlier segment.
	lastSequence uint64
	// liveKeys and liveBytes are as last measured, or zero before that.
	liveKeys, liveBytes uint64
}

type checkpoint struct {
	position position
	contents store.Contents
	// segments are those before the position that hold live messages.
	segments []summary
	// duplicates is the duplicate index, as the body of its record.
	duplicates []byte
	// applied and membership are those of a Log.
	applied    EntryID
	membership []byte
}

func encodeDuplicates(duplicates *store.DuplicateIndex) []byte {
	var e encoder
	for id, ranges := range duplicates.All() {
		e.producer(id)
		e.unsigned(uint64(len(ranges)))
		for _, sequences := range ranges {
			e.signed(sequences.First)
			e.unsigned(uint64(sequences.Last - sequences.First))
		}
	}
	return e.data
}

func decodeDuplicates(body []byte) (*store.DuplicateIndex, error) {
	duplicates := new(store.DuplicateIndex)
	d := fields.NewReader(body)
	for d.More() {
		id := decodeProducer(&d)
		for count := d.Unsigned(); count > 0; count-- {
			first := d.Signed()
			last := first + int64(d.Unsigned())
			if d.Failed() || last < first {
				return nil, errMalformed
			}
			duplicates.AddRange(id, store.Range{First: first, Last: last})
		}
	}
	return duplicates, d.Err()
}

// usualRecordBytes is about what a backlog takes in each of its two records.
const usualRecordBytes = 64

func (c *checkpoint) newEncoder() encoder {
	return encoder{salt: checkpointSalt, data: make([]byte, 0, usualRecordBytes*len(c.contents.Backlogs))}
}

func (c *checkpoint) encodeDefinitions() []byte {
	e := c.newEncoder()
	for _, id := range slices.Sorted(maps.Keys(c.contents.Backlogs)) {
		e.finish(e.define(store.Definition{Backlog: id, Data: c.contents.Backlogs[id].Definition}))
	}
	return e.data
}

// encodeRest returns the records that the definitions file lacks.
func (c *checkpoint) encodeRest() ([]byte, error) {
	e := c.newEncoder()
	for id, backlog := range c.contents.Backlogs {
		start := e.begin(kindKeys)
		e.unsigned(uint64(id))
		buffer := bytes.NewBuffer(e.data)
		if _, err := backlog.Keys.WriteTo(buffer); err != nil {
			return nil, err
		}
		e.data = buffer.Bytes()
		e.finish(start)
	}
	start := e.begin(kindSegments)
	for _, segment := range c.segments {
		for _, field := range [...]uint64{segment.number, segment.lastSequence, segment.liveKeys, segment.liveBytes} {
			e.unsigned(field)
		}
	}
	e.finish(start)
	e.record(kindDuplicates, c.duplicates)
	if c.applied != (EntryID{}) {
		start := e.begin(kindApplied)
		e.unsigned(c.applied.Term)
		e.unsigned(c.applied.Index)
		e.raw(c.membership)
		e.finish(start)
	}
	return e.data, nil
}

// frame makes a file of records.
func (c *checkpoint) frame(definitions, rest []byte) []byte {
	e := encoder{salt: checkpointSalt}
	start := e.begin(kindPosition)
	for _, field := range [...]uint64{c.position.segment, uint64(c.position.offset), c.contents.LastSequence, uint64(c.contents.LastBacklog)} {
		e.unsigned(field)
	}
	e.finish(start)
	return slices.Concat(fileHeader{checkpointFile, c.position.segment, checkpointSalt}.encode(), e.data, definitions, rest, e.data)
}

// checkpointer writes checkpoints.
type checkpointer struct {
	disk *disk
	// definitions are the records in the definitions file, or nil if this process has not written it.
	definitions []byte
}

// write makes c the checkpoint, durably, and returns its size.
func (w *checkpointer) write(c *checkpoint) (int64, error) {
	definitions := c.encodeDefinitions()
	rest, err := c.encodeRest()
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(definitions, w.definitions) {
		if err := w.disk.replace(definitionsName, c.frame(definitions, nil)); err != nil {
			return 0, err
		}
		w.definitions = definitions
	}
	data := c.frame(definitions, rest)
	return int64(len(data)), w.disk.replace(checkpointName, data)
}

// salvaged is whatever is intact in a checkpoint file. A lost position is zero, and so are lost Keys.
type salvaged struct {
	checkpoint
	// orphans are the keys of backlogs whose definition is lost.
	orphans map[store.BacklogID]*store.Keys
	damage  []Damage
}

// decodeCheckpoint fails only for a file of another version.
func decodeCheckpoint(name string, data []byte) (*salvaged, error) {
	s := &salvaged{orphans: make(map[store.BacklogID]*store.Keys)}
	s.contents.Backlogs = make(map[store.BacklogID]store.Backlog)
	if _, err := decodeFileHeader(data, checkpointFile); errors.Is(err, ErrVersion) {
		return nil, err
	} else if err != nil {
		s.damage = append(s.damage, Damage{name, 0, min(fileHeaderBytes, int64(len(data)))})
	}
	closed := false
	for offset := int64(fileHeaderBytes); offset < int64(len(data)); {
		found, at, ok := nextRecord(data, offset, checkpointSalt)
		if at > offset {
			s.damage = append(s.damage, Damage{name, offset, at - offset})
		}
		if !ok {
			break
		}
		if s.take(found) != nil {
			s.damage = append(s.damage, Damage{name, at, found.size()})
		}
		offset, closed = at+found.size(), found.kind == kindPosition && at > fileHeaderBytes
	}
	if !closed && len(s.damage) == 0 {
		s.damage = append(s.damage, Damage{name, int64(len(data)), 0})
	}
	return s, nil
}

func (s *salvaged) take(found record) error {
	d := fields.NewReader(found.body)
	switch found.kind {
	case kindPosition:
		s.position = position{d.Unsigned(), int64(d.Unsigned())}
		s.contents.LastSequence, s.contents.LastBacklog = d.Unsigned(), store.BacklogID(d.Unsigned())
	case kindDefine:
		id := store.BacklogID(d.Unsigned())
		s.contents.Backlogs[id] = store.Backlog{Definition: bytes.Clone(d.Rest())}
	case kindKeys:
		id := store.BacklogID(d.Unsigned())
		keys, err := decodeKeys(d.Rest())
		if err != nil {
			return err
		}
		if backlog, defined := s.contents.Backlogs[id]; defined {
			s.contents.Backlogs[id] = store.Backlog{Definition: backlog.Definition, Keys: keys}
		} else {
			s.orphans[id] = keys
		}
	case kindSegments:
		for d.More() {
			s.segments = append(s.segments, summary{d.Unsigned(), d.Unsigned(), d.Unsigned(), d.Unsigned()})
		}
	case kindDuplicates:
		s.duplicates = found.body
	case kindApplied:
		s.applied = EntryID{d.Unsigned(), d.Unsigned()}
		s.membership = bytes.Clone(d.Rest())
	default:
		return errMalformed
	}
	return d.Err()
}

func decodeKeys(data []byte) (*store.Keys, error) {
	// The library allocates for as many parts as the first field declares.
	if len(data) < 8 || little.Uint64(data) > uint64(len(data)) {
		return nil, errMalformed
	}
	keys := new(store.Keys)
	return keys, keys.UnmarshalBinary(data)
}

// state takes over the contents. A backlog whose keys are lost starts empty.
func (c *checkpoint) state() (*store.State, error) {
	duplicates, err := decodeDuplicates(c.duplicates)
	if err != nil {
		return nil, &DamageError{checkpointName, 0, err.Error()}
	}
	for id, backlog := range c.contents.Backlogs {
		if backlog.Keys == nil {
			c.contents.Backlogs[id] = store.Backlog{Definition: backlog.Definition, Keys: new(store.Keys)}
		}
	}
	return store.NewState(c.contents, duplicates), nil
}

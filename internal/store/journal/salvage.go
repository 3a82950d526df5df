package journal

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/godwit-mq/godwit/internal/store"
)

// salvage reads a journal record by record, past any damage, and changes nothing.
type salvage struct {
	disk   *disk
	sizes  map[string]int64
	report Report

	checkpoint        *checkpoint
	checkpointDamaged bool
	// certain are the backlogs whose keys the checkpoint has. The others are rebuilt from all of the log.
	certain map[store.BacklogID]bool
	// definedAt is the position up to which the definitions are known without the log.
	definedAt position
	state     *store.State

	// intact holds the sequence numbers of the messages that can be read.
	intact       store.Keys
	lastSequence uint64
	lost         map[store.BacklogID]*store.Keys
	segments     []summary
	// unsound are the segments that are damaged or not sealed.
	unsound []uint64
}

func (s *salvage) readCheckpoint(name string) (*salvaged, error) {
	data, err := s.disk.readFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return decodeCheckpoint(name, data)
}

func (s *salvage) loadCheckpoint() error {
	found, err := s.readCheckpoint(checkpointName)
	if err != nil {
		return err
	}
	s.checkpoint, s.report.Damage, s.checkpointDamaged = &found.checkpoint, found.damage, len(found.damage) > 0
	s.definedAt = found.position
	if s.checkpointDamaged {
		if err := s.borrowDefinitions(found); err != nil {
			return err
		}
	}
	s.certain = make(map[store.BacklogID]bool)
	for id, backlog := range found.contents.Backlogs {
		// Keys say nothing without the position at which they held.
		if found.position.segment == 0 {
			found.contents.Backlogs[id] = store.Backlog{Definition: backlog.Definition}
		} else if backlog.Keys != nil {
			s.certain[id] = true
		}
	}
	s.state, err = found.state()
	return err
}

// borrowDefinitions completes a damaged checkpoint from the definitions file.
func (s *salvage) borrowDefinitions(found *salvaged) error {
	spare, err := s.readCheckpoint(definitionsName)
	if err != nil {
		return err
	}
	if len(spare.damage) > 0 {
		s.definedAt = position{}
	} else if found.position.segment == 0 {
		s.definedAt = spare.position
	}
	found.contents.LastSequence = max(found.contents.LastSequence, spare.contents.LastSequence)
	found.contents.LastBacklog = max(found.contents.LastBacklog, spare.contents.LastBacklog)
	for id, backlog := range spare.contents.Backlogs {
		if _, defined := found.contents.Backlogs[id]; !defined {
			found.contents.Backlogs[id] = store.Backlog{Definition: backlog.Definition, Keys: found.orphans[id]}
			delete(found.orphans, id)
		}
	}
	s.lost = found.orphans
	return nil
}

func (s *salvage) lose(ref store.Ref) {
	if s.lost[ref.Backlog] == nil {
		s.lost[ref.Backlog] = new(store.Keys)
	}
	s.lost[ref.Backlog].Add(ref.Key)
}

// note records damage to a segment.
func (s *salvage) note(number uint64, offset, length int64) {
	damage := Damage{segmentName(number), offset, length}
	s.report.Damage = append(s.report.Damage, damage)
	end := position{number, offset + length}
	if length == 0 {
		end.offset = math.MaxInt64
	}
	if s.checkpointDamaged || s.checkpoint.position.before(end) {
		s.report.Unidentified = append(s.report.Unidentified, damage)
	}
}

func (s *salvage) readLog() error {
	// expected is the next segment that must exist, or zero if nothing says which that is.
	expected := s.checkpoint.position.segment
	for _, number := range segmentNumbers(s.sizes) {
		covered := number < s.checkpoint.position.segment
		if covered && !s.checkpointDamaged && !slices.ContainsFunc(s.checkpoint.segments, func(known summary) bool { return known.number == number }) {
			continue
		}
		for ; expected > 0 && expected < number; expected++ {
			s.note(expected, 0, 0)
		}
		known := len(s.report.Damage)
		sealed, last, err := s.readRecords(number)
		if err != nil {
			return err
		}
		if !sealed || len(s.report.Damage) > known {
			s.unsound = append(s.unsound, number)
		}
		s.segments = append(s.segments, summary{number: number, lastSequence: s.lastSequence})
		if last {
			return nil
		}
		if !covered && expected > 0 {
			expected = number + 1
		}
	}
	if expected > 0 {
		s.note(expected, 0, 0)
	}
	return nil
}

func (s *salvage) readSegment(number uint64) (data []byte, header fileHeader, headerIntact bool, err error) {
	data, err = s.disk.readFile(segmentName(number))
	if err != nil {
		return nil, header, false, err
	}
	header, err = decodeFileHeader(data, segmentFile)
	if errors.Is(err, ErrVersion) {
		return nil, header, false, err
	} else if err != nil || header.number != number {
		return data, guessHeader(data, number), false, nil //nolint:nilerr // A damaged header is what is being salvaged.
	}
	return data, header, true, nil
}

// confirmedEnd returns the offset up to which a segment must be intact.
func (s *salvage) confirmedEnd(data []byte, header fileHeader) (int64, error) {
	continued, err := continuesAfter(s.disk, s.sizes, header.number)
	if continued || header.number < s.checkpoint.position.segment {
		return math.MaxInt64, err
	}
	whole := segmentReader{header: header, size: int64(len(data)), window: data}
	synced, scanErr := whole.provenSynced(fileHeaderBytes)
	if header.number == s.checkpoint.position.segment {
		synced = max(synced, s.checkpoint.position.offset)
	}
	return synced, errors.Join(err, scanErr)
}

// readRecords takes what is intact in a segment, and reports whether it is sealed and whether the log ends in it.
func (s *salvage) readRecords(number uint64) (sealed, last bool, err error) {
	data, header, headerIntact, err := s.readSegment(number)
	if err != nil {
		return false, false, err
	}
	confirmed, err := s.confirmedEnd(data, header)
	if err != nil {
		return false, false, err
	}
	if !headerIntact {
		s.report.Damage = append(s.report.Damage, Damage{segmentName(number), 0, min(fileHeaderBytes, int64(len(data)))})
	}
	batches := assembly{salvage: s}
	for offset := int64(fileHeaderBytes); !sealed; {
		if _, ok := decodeRecord(data[min(offset, int64(len(data))):], header.salt); !ok && offset >= confirmed && headerIntact {
			return false, true, nil
		}
		found, at, ok := nextRecord(data, offset, header.salt)
		if at > offset || !ok {
			batches.interrupt()
			if ok || offset < confirmed || offset == fileHeaderBytes {
				s.note(number, offset, max(0, at-offset))
			}
		}
		if !ok {
			batches.discard()
			break
		}
		sealed = found.kind == kindSeal
		if sealed || found.kind == kindGroup && startsGroup(data, header, at) {
			batches.discard()
		} else if batches.take(position{number, at}, found) != nil {
			s.note(number, at, found.size())
		}
		offset = at + found.size()
	}
	return sealed, !sealed && confirmed != math.MaxInt64, nil
}

// assembly gathers the records of one batch.
type assembly struct {
	*salvage
	batch store.Batch
	start position
	// open says that batch has records, and broken that it lacks some.
	open, broken bool
}

func (a *assembly) interrupt() { a.broken = a.open }

func (a *assembly) take(at position, change record) error {
	if change.flags&flagFirst != 0 {
		a.discard()
	}
	if !a.open {
		a.start, a.open, a.broken = at, true, change.flags&flagFirst == 0
	}
	err := decodeChange(change, &a.batch)
	if err != nil {
		a.broken = true
	} else if change.kind == kindMessage {
		sequence := sequenceIn(change.body)
		a.intact.Add(sequence)
		a.lastSequence = max(a.lastSequence, sequence)
	}
	if change.flags&flagLast != 0 {
		if !a.broken {
			a.apply()
			a.open = false
		}
		a.discard()
	}
	return err
}

// narrow cuts the batch down to what the checkpoint does not already say, and reports whether anything can be left.
func (a *assembly) narrow() bool {
	if a.start.before(a.definedAt) {
		a.batch.Defines = a.batch.Defines[:0]
	}
	if !a.start.before(a.checkpoint.position) {
		return true
	}
	b := &a.batch
	b.Defines = slices.DeleteFunc(b.Defines, func(d store.Definition) bool { return a.certain[d.Backlog] })
	for i := range b.Adds {
		b.Adds[i].Targets = slices.DeleteFunc(b.Adds[i].Targets, func(t store.Target) bool { return a.certain[t.Backlog] })
	}
	return a.checkpointDamaged
}

func (a *assembly) apply() {
	if !a.narrow() {
		return
	}
	a.state.Apply(&store.Batch{Defines: a.batch.Defines})
	// Only after damage can a backlog be undefined because its definition is lost.
	if len(a.report.Unidentified) > 0 || a.checkpointDamaged && !a.start.before(a.definedAt) {
		a.loseAdds(func(id store.BacklogID) bool { return !a.state.Defined(id) })
	}
	a.state.Apply(&a.batch)
	for _, ref := range a.batch.Removes {
		if lost := a.lost[ref.Backlog]; lost != nil {
			lost.Remove(ref.Key)
		}
	}
	for _, id := range a.batch.Drops {
		delete(a.lost, id)
	}
}

// discard leaves out the batch in hand, if there is one.
func (a *assembly) discard() {
	if a.open && a.narrow() {
		a.report.DiscardedBatches++
		a.loseAdds(func(store.BacklogID) bool { return true })
	}
	reset(&a.batch)
	a.open, a.broken = false, false
}

func (a *assembly) loseAdds(from func(store.BacklogID) bool) {
	for _, add := range a.batch.Adds {
		for _, target := range add.Targets {
			if from(target.Backlog) {
				a.lose(store.Ref{Backlog: target.Backlog, Key: store.KeyOf(target.Rank, add.Sequence)})
			}
		}
	}
}

package journal

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/godwit-mq/godwit/internal/store"
)

// Damage is a range of a file that could not be read. A Length of zero means that all from Offset on is missing.
type Damage struct {
	File           string
	Offset, Length int64
}

// Loss is messages that a backlog no longer has.
type Loss struct {
	Backlog store.BacklogID
	// Definition is nil if the backlog itself is lost.
	Definition []byte
	Keys       *store.Keys
}

// Report says what Repair found and did. With no Damage, it has changed nothing.
type Report struct {
	Damage []Damage
	// Lost lists the messages that are known to be gone, by backlog.
	Lost []Loss
	// Unidentified is the Damage that nothing else describes, because no checkpoint covers it. Any messages in it are
	// gone too, and any that were acknowledged in it will be delivered again.
	Unidentified []Damage
	// DiscardedBatches were partly intact, and have been left out whole.
	DiscardedBatches int
	// Rebuilt lists the backlogs whose keys were worked out from the log. They may hold acknowledged messages again.
	Rebuilt []store.BacklogID
	// KeptAside names the copies of the damaged files, in the journal's directory.
	KeptAside []string
	// Backlogs and Messages count what the journal holds now. A message counts once for each backlog that has it.
	Backlogs int
	Messages uint64
}

// Describe gives the report for an operator, in lines. name tells what a backlog is from its definition.
func (r Report) Describe(name func(definition []byte) string) string {
	var lines []string
	say := func(format string, values ...any) { lines = append(lines, fmt.Sprintf(format, values...)) }
	if len(r.Damage) == 0 {
		say("No damage found; nothing was changed.")
	}
	for _, damage := range r.Damage {
		if damage.Length == 0 {
			say("Damaged: %s is missing from offset %d on.", damage.File, damage.Offset)
		} else {
			say("Damaged: %d bytes of %s at offset %d.", damage.Length, damage.File, damage.Offset)
		}
		if slices.Contains(r.Unidentified, damage) {
			say("  Any sends recorded there are lost, and any acknowledgements are undone.")
		}
	}
	if r.DiscardedBatches > 0 {
		say("Discarded whole: %d partly damaged sends or transactions.", r.DiscardedBatches)
	}
	for _, loss := range r.Lost {
		if loss.Definition == nil {
			say("Lost: backlog %d, with %d messages.", loss.Backlog, loss.Keys.GetCardinality())
		} else {
			say("Lost from %s: %d messages.", name(loss.Definition), loss.Keys.GetCardinality())
		}
	}
	if len(r.Rebuilt) > 0 {
		say("Rebuilt from the log: %d backlogs, which may deliver acknowledged messages again.", len(r.Rebuilt))
	}
	for _, name := range r.KeptAside {
		say("Kept aside: %s", name)
	}
	say("The journal holds %d messages in %d backlogs.", r.Messages, r.Backlogs)
	return strings.Join(lines, "\n")
}

// Repair checks every record of a journal that is not in use. If any is damaged, it copies the damaged files aside and
// makes a journal of all that is intact. If it is interrupted, it can be run again.
func Repair(directory string) (Report, error) {
	files, err := lockDirectory(directory)
	if err != nil {
		return Report{}, inDirectory(directory, err)
	}
	report, err := repair(files)
	return report, inDirectory(directory, errors.Join(err, files.Close()))
}

func repair(files fileSystem) (Report, error) {
	sizes, err := files.List()
	if err != nil {
		return Report{}, err
	}
	if _, replicated := sizes[identityName]; replicated {
		return Report{}, ErrReplica
	}
	if isNew(sizes) {
		return Report{}, errors.New("the directory holds no journal; for a data folder, use --data")
	}
	s := &salvage{disk: newDisk(files, DefaultSegmentBytes, sizes), sizes: sizes, lost: make(map[store.BacklogID]*store.Keys)}
	if err := s.loadCheckpoint(); err != nil {
		return Report{}, err
	}
	if err := s.readLog(); err != nil {
		return Report{}, err
	}
	contents := s.survivingContents()
	if len(s.report.Damage) == 0 {
		return s.report, nil
	}
	if err := s.keepAside(); err != nil {
		return s.report, err
	}
	return s.report, s.rebuild(contents)
}

// survivingContents returns the contents without the keys whose messages are gone, and completes the report.
func (s *salvage) survivingContents() store.Contents {
	contents := s.state.Contents()
	for id, backlog := range contents.Backlogs {
		for keys := backlog.Keys.Iterator(); keys.HasNext(); {
			if key := keys.Next(); !s.intact.Contains(store.SequenceOf(key)) {
				s.lose(store.Ref{Backlog: id, Key: key})
				s.blameMissingSegment(store.SequenceOf(key))
			}
		}
		if lost := s.lost[id]; lost != nil {
			backlog.Keys.AndNot(lost)
		}
		if s.checkpointDamaged && !s.certain[id] {
			s.report.Rebuilt = append(s.report.Rebuilt, id)
		}
		s.report.Backlogs++
		s.report.Messages += backlog.Keys.GetCardinality()
	}
	slices.Sort(s.report.Rebuilt)
	for _, id := range slices.Sorted(maps.Keys(s.lost)) {
		if backlog, defined := contents.Backlogs[id]; !s.lost[id].IsEmpty() {
			if defined && backlog.Definition == nil {
				backlog.Definition = []byte{}
			}
			s.report.Lost = append(s.report.Lost, Loss{id, backlog.Definition, s.lost[id]})
		}
	}
	return contents
}

// blameMissingSegment reports the segment that the checkpoint has for a lost message, if its file is gone.
func (s *salvage) blameMissingSegment(sequence uint64) {
	at := sort.Search(len(s.checkpoint.segments), func(i int) bool { return s.checkpoint.segments[i].lastSequence >= sequence })
	if at == len(s.checkpoint.segments) {
		return
	}
	gone := Damage{File: segmentName(s.checkpoint.segments[at].number)}
	if _, present := s.sizes[gone.File]; !present && !slices.Contains(s.report.Damage, gone) {
		s.report.Damage = append(s.report.Damage, gone)
	}
}

func (s *salvage) keepAside() error {
	kept := make(map[string]bool)
	for _, damage := range s.report.Damage {
		if _, present := s.sizes[damage.File]; !present || kept[damage.File] {
			continue
		}
		kept[damage.File] = true
		var name string
		for attempt, taken := 1, true; taken; attempt++ {
			name = fmt.Sprintf("%s.damaged-%d", damage.File, attempt)
			_, taken = s.sizes[name]
		}
		data, err := s.disk.readFile(damage.File)
		if err != nil {
			return err
		}
		if err := s.disk.replace(name, data); err != nil {
			return err
		}
		s.report.KeptAside = append(s.report.KeptAside, name)
	}
	return nil
}

// rebuild writes the checkpoint first, because rewriting a segment drops the changes that only it records until then.
func (s *salvage) rebuild(contents store.Contents) error {
	repaired := &checkpoint{contents: contents, segments: s.segments, duplicates: encodeDuplicates(s.state.Duplicates())}
	number := slices.Max(append(segmentNumbers(s.sizes), s.checkpoint.position.segment)) + 1
	if err := startSegment(s.disk, number, repaired); err != nil {
		return err
	}
	live := newLiveSet(contents)
	for _, number := range s.unsound {
		if err := s.rewrite(number, live); err != nil {
			return err
		}
	}
	return nil
}

func (s *salvage) rewrite(number uint64, live *liveSet) error {
	data, header, _, err := s.readSegment(number)
	if err != nil {
		return err
	}
	_, err = rewriteSegment(s.disk, number, func(add func(body []byte) error) error {
		for offset := int64(fileHeaderBytes); ; {
			found, at, ok := nextRecord(data, offset, header.salt)
			if !ok {
				return nil
			}
			offset = at + found.size()
			if found.kind == kindMessage && live.contains(sequenceIn(found.body)) {
				if err := add(found.body); err != nil {
					return err
				}
			}
		}
	})
	if err != nil {
		return err
	}
	return s.disk.install(segmentName(number)+temporarySuffix, segmentName(number))
}

package journal

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// maxOpenSegments bounds the segments that are open for reading, each with two files and one page of its index.
const maxOpenSegments = 32

// segment is a file of the log, as readers see it.
type segment struct {
	number uint64

	// The segment set's mutex guards these.
	lastSequence uint64
	size         int64
	sealed       bool
	// entries is nil once the index file has them. The writer only ever appends to it.
	entries []entry
	// damage is nil unless some is known.
	damage *segmentDamage

	// Only the compactor uses these.
	liveKeys, liveBytes uint64
	// stable says that few of its keys went between the last two passes.
	stable bool

	mutex  sync.Mutex // guards the fields below and the files on disk; it is taken before the segment set's
	reader *segmentReader
	index  *index
	// unindexable is the damage that the rebuilding of the index met. The entries then stay in memory, and a message
	// that they lack counts as damaged.
	unindexable error
	// guessedHeader stands in for one that is damaged.
	guessedHeader fileHeader
	retired       bool
}

// segmentSet holds the segments in order, and opens them on demand.
type segmentSet struct {
	disk   *disk
	logger *slog.Logger
	// replica says that other replicas have the same messages.
	replica bool
	// usage is the sum of the segments' sizes.
	usage  atomic.Int64
	closed atomic.Bool
	// passWanted is for the writer's next tick, which requestTick brings forward.
	passWanted  atomic.Bool
	requestTick func()

	mutex   sync.Mutex // guards the fields below; nothing waits for the disk under it
	ordered []*segment
	open    []*segment
}

// segmentView is the part of a segment that the segment set's mutex guards, at one moment.
type segmentView struct {
	lastSequence uint64
	size         int64
	sealed       bool
	entries      []entry
	damaged      bool
}

// add puts a segment with no messages at the end.
func (s *segmentSet) add(number uint64) *segment {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	added := &segment{number: number}
	if count := len(s.ordered); count > 0 {
		added.lastSequence = s.ordered[count-1].lastSequence
	}
	s.ordered = append(s.ordered, added)
	return added
}

// publish tells readers what a segment's file holds.
func (s *segmentSet) publish(g *segment, contents scanned) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.usage.Add(contents.end - g.size)
	g.size, g.sealed, g.entries = contents.end, contents.sealed, contents.entries
	if count := len(contents.entries); count > 0 {
		g.lastSequence = max(g.lastSequence, contents.entries[count-1].sequence)
	}
}

func (s *segmentSet) view(g *segment) segmentView {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return segmentView{g.lastSequence, g.size, g.sealed, g.entries, g.damage != nil}
}

func (s *segmentSet) list() []*segment {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.ordered)
}

// sealed describes the sealed segments, as a checkpoint does before they are measured.
func (s *segmentSet) sealed() (summaries []summary) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, g := range s.ordered {
		if g.sealed {
			summaries = append(summaries, summary{number: g.number, lastSequence: g.lastSequence})
		}
	}
	return summaries
}

// find returns the only segment that can hold sequence, or nil.
func (s *segmentSet) find(sequence uint64) *segment {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	at := sort.Search(len(s.ordered), func(i int) bool { return s.ordered[i].lastSequence >= sequence })
	if at == len(s.ordered) {
		return nil
	}
	return s.ordered[at]
}

// retire takes away a segment that nothing needs.
func (s *segmentSet) retire(g *segment) error {
	if err := s.disk.archive.keep(g.number); err != nil {
		return err
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.retired = true
	s.mutex.Lock()
	s.ordered = slices.DeleteFunc(s.ordered, func(other *segment) bool { return other == g })
	size := g.size
	s.mutex.Unlock()
	defer s.usage.Add(-size)
	return errors.Join(s.closeFiles(g), s.disk.retire(g.number, size))
}

// swap replaces a segment's file with the one that rewriteSegment made. Either holds all live messages, so the new name
// need not be durable.
func (s *segmentSet) swap(g *segment, contents scanned) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	name := segmentName(g.number)
	if err := errors.Join(s.closeFiles(g), s.disk.rename(name+temporarySuffix, name)); err != nil {
		return err
	}
	g.unindexable, g.guessedHeader = nil, fileHeader{}
	s.mutex.Lock()
	g.damage = nil
	s.mutex.Unlock()
	s.publish(g, contents)
	return s.saveIndex(g)
}

// saveIndexes moves the entries of sealed segments from memory to disk.
func (s *segmentSet) saveIndexes() (err error) {
	for _, g := range s.list() {
		if view := s.view(g); view.sealed && view.entries != nil {
			g.mutex.Lock()
			err = errors.Join(err, s.saveIndex(g))
			g.mutex.Unlock()
		}
	}
	return err
}

// allEntries returns the entries of every message in a segment.
func (s *segmentSet) allEntries(g *segment) ([]entry, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if view := s.view(g); view.entries != nil || !view.sealed {
		return view.entries, nil
	}
	return s.consultIndex(g, (*index).all)
}

func (s *segmentSet) close() (err error) {
	s.closed.Store(true)
	for _, g := range s.list() {
		g.mutex.Lock()
		err = errors.Join(err, s.closeFiles(g))
		g.mutex.Unlock()
	}
	return err
}

// The methods below need the segment's mutex.

func (s *segmentSet) openFile(g *segment) (err error) {
	if g.reader != nil {
		return nil
	}
	g.reader, err = openSegment(s.disk, g.number)
	if isDamage(err) {
		s.noteDamage(g, err)
		g.reader, err = s.openHeadless(g)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return missing(segmentName(g.number))
	} else if err != nil {
		return err
	}
	s.mutex.Lock()
	s.open = append(s.open, g)
	s.mutex.Unlock()
	for victim := s.lockSurplus(); victim != nil; victim = s.lockSurplus() {
		err = errors.Join(err, s.closeFiles(victim))
		victim.mutex.Unlock()
	}
	return err
}

// lockSurplus returns the idle segment that has been open longest, locked, if too many are open.
func (s *segmentSet) lockSurplus() *segment {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.open) > maxOpenSegments {
		for _, g := range s.open {
			if g.mutex.TryLock() {
				return g
			}
		}
	}
	return nil
}

func (s *segmentSet) closeFiles(g *segment) error {
	if g.reader == nil {
		return nil
	}
	s.mutex.Lock()
	s.open = slices.DeleteFunc(s.open, func(other *segment) bool { return other == g })
	s.mutex.Unlock()
	err := errors.Join(g.closeIndex(), g.reader.file.Close())
	g.reader = nil
	return err
}

func (g *segment) closeIndex() (err error) {
	if g.index != nil {
		err = g.index.file.Close()
		g.index = nil
	}
	return err
}

func (s *segmentSet) openIndex(g *segment) error {
	if g.index != nil {
		return nil
	}
	opened, err := s.disk.Open(indexName(g.number))
	if err != nil {
		return err
	}
	g.index, err = readIndex(opened, g.reader.header)
	if err != nil {
		return errors.Join(err, opened.Close())
	}
	return nil
}

// consultIndex returns the entries that query finds in the index file. If that is unusable, it rebuilds the file and
// returns all entries.
func (s *segmentSet) consultIndex(g *segment, query func(*index) ([]entry, error)) ([]entry, error) {
	if err := s.openFile(g); err != nil {
		return nil, err
	}
	err := s.openIndex(g)
	if err == nil {
		var entries []entry
		entries, err = query(g.index)
		if err == nil {
			return entries, nil
		}
	}
	s.logger.Info("rebuilding an index of the journal", "file", indexName(g.number), "reason", err)
	// The file may have grown since it was opened.
	whole := segmentReader{file: g.reader.file, header: g.reader.header}
	whole.size, err = whole.file.Size()
	if err != nil {
		return nil, err
	}
	contents, err := whole.scan(func(int64, record) error { return nil })
	if err != nil && !isBadSector(err) {
		return nil, err
	}
	if !contents.sealed {
		damage := unreadable(g.number, contents.end)
		contents = scanned{end: s.view(g).size, sealed: true}
		contents.entries, err = intactEntries(&whole)
		if err != nil {
			return nil, err
		}
		g.unindexable = damage
		s.noteDamage(g, damage)
	}
	s.publish(g, contents)
	if err := s.saveIndex(g); err != nil {
		s.logger.Warn("an index of the journal stays in memory", "file", indexName(g.number), "error", err)
	}
	return contents.entries, nil
}

func (s *segmentSet) saveIndex(g *segment) error {
	view := s.view(g)
	if view.entries == nil || g.unindexable != nil {
		return nil //nolint:nilerr // An index would hide which messages the damage has cost.
	}
	if err := errors.Join(g.closeIndex(), s.openFile(g)); err != nil {
		return err
	}
	if err := s.disk.writeIndex(g.reader.header, view.entries); err != nil {
		return err
	}
	s.publish(g, scanned{end: view.size, sealed: true})
	return nil
}

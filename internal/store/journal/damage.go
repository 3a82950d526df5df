package journal

import (
	"bytes"
	"errors"
	"slices"
	"syscall"

	"github.com/godwit-mq/godwit/internal/store"
)

// A read or the scrub that meets damage marks its segment. The compactor then reads that segment's live messages, to find
// the unreadable ones. Once each of those has been removed or has a good copy, it rewrites the segment without the damage.

// segmentDamage is what is known of the damage in a segment. The segment set's mutex guards it.
type segmentDamage struct {
	examined bool
	// unreadable has the sequence numbers of the messages that were live at the compactor's last pass.
	unreadable store.Keys
	// copies has the records that Mend was given, by sequence number.
	copies map[uint64][]byte
}

// Damaged returns the sequence numbers of the live messages that are known to be unreadable, in order. Any goroutine can call it.
func (l *Log) Damaged() (sequences []store.Key) {
	s := l.segments.Load()
	if s == nil {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, g := range s.ordered {
		if g.damage != nil {
			sequences = append(sequences, g.damage.unreadable.ToArray()...)
		}
	}
	return sequences
}

// Mend takes a good copy of a damaged message, as a record from another replica's Read. The copy stays in memory until all
// live messages of its segment can be read, and that is rewritten. Any goroutine can call it.
func (l *Log) Mend(record []byte) error {
	message, err := DecodeMessage(record)
	if err != nil {
		return err
	}
	s := l.segments.Load()
	if s == nil {
		return store.ErrClosed
	}
	if g := s.find(message.Sequence); g != nil && s.keepCopy(g, message.Sequence, record) {
		s.requestPass()
	}
	return nil
}

// keepCopy reports whether the segment was waiting for only that message.
func (s *segmentSet) keepCopy(g *segment, sequence uint64, record []byte) (complete bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if g.damage == nil {
		return false
	}
	g.damage.copies[sequence] = bytes.Clone(record)
	return g.damage.unreadable.CheckedRemove(sequence) && g.damage.unreadable.IsEmpty()
}

func (s *segmentSet) copyOf(g *segment, sequence uint64) []byte {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if g.damage == nil {
		return nil
	}
	return g.damage.copies[sequence]
}

// noteDamage has the compactor examine a segment, unless it is known to be damaged.
func (s *segmentSet) noteDamage(g *segment, cause error) {
	s.mutex.Lock()
	known := g.damage != nil
	if !known {
		g.damage = &segmentDamage{copies: map[uint64][]byte{}}
	}
	s.mutex.Unlock()
	if !known {
		s.logDamage(cause)
		s.requestPass()
	}
}

func (s *segmentSet) logDamage(cause error) {
	if s.replica {
		s.logger.Error("this replica's journal is damaged, and will be mended from the other replicas", "error", inReplica(cause))
		return
	}
	s.logger.Error("the journal is damaged", "error", cause)
}

// examineAgain is for a damaged segment whose damage may have spread.
func (s *segmentSet) examineAgain(g *segment) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if g.damage != nil {
		g.damage.examined = false
	}
}

// requestPass has the writer give the compactor a snapshot, even if nothing has changed.
func (s *segmentSet) requestPass() {
	s.passWanted.Store(true)
	s.requestTick()
}

// mend examines the damaged segments, and rewrites those whose live messages can all be read.
func (c *compactor) mend(kept []*segment, current *segment, live *liveSet) error {
	for _, g := range kept {
		if !c.segments.view(g).damaged {
			continue
		}
		if err := c.examine(g, live); err != nil {
			c.logger.Warn("cannot examine a damaged segment yet", "file", segmentName(g.number), "error", err)
			continue
		}
		if c.segments.countUnreadable(g, live) > 0 {
			continue
		}
		if err := c.disk.betweenRewrites(func() error { return c.compact(g, live) }); err != nil {
			return err
		}
		if !c.segments.view(g).damaged {
			c.logger.Info("a segment has been rewritten without its damage", "file", segmentName(g.number))
		}
	}
	// Only a sealed segment can be rewritten. And start-up, which stops at damage, replays none before the checkpoint.
	if c.segments.view(current).damaged {
		c.inbox.signal(func(next *work) { next.seal, next.sealEffort = current.number, thorough })
	}
	return nil
}

// examine reads the live messages of a damaged segment, unless that has been done, and reports the unreadable ones.
func (c *compactor) examine(g *segment, live *liveSet) error {
	s := c.segments
	s.mutex.Lock()
	damage, examined := g.damage, g.damage.examined
	s.mutex.Unlock()
	if examined {
		return nil
	}
	var unreadable store.Keys
	for rest := s.liveIn(g, live); len(rest) > 0; rest = rest[1:] {
		var err error
		rest, err = s.readUntilDamage(rest, func(store.Key, []byte, *store.Add) bool { return true })
		if err == nil {
			break
		}
		if !isDamage(err) {
			return err
		}
		unreadable.Add(rest[0])
	}
	s.mutex.Lock()
	for sequence := range damage.copies {
		unreadable.Remove(sequence)
	}
	sequences := unreadable.ToArray()
	damage.examined, damage.unreadable = true, unreadable
	s.mutex.Unlock()
	if len(sequences) == 0 {
		return nil
	}
	c.logger.Error("stored messages are damaged", "file", segmentName(g.number), "messages", len(sequences))
	if c.onDamage != nil {
		c.onDamage(sequences)
	}
	return nil
}

// countUnreadable forgets the unreadable messages of a segment that have been removed, and counts the others.
func (s *segmentSet) countUnreadable(g *segment, live *liveSet) uint64 {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	unreadable := &g.damage.unreadable
	for _, sequence := range unreadable.ToArray() {
		if !live.contains(sequence) {
			unreadable.Remove(sequence)
		}
	}
	return unreadable.GetCardinality()
}

// liveIn returns the sequence numbers of a segment's live messages, in order. It needs neither its file nor its index.
func (s *segmentSet) liveIn(g *segment, live *liveSet) []store.Key {
	s.mutex.Lock()
	after, last := uint64(0), g.lastSequence
	if at := slices.Index(s.ordered, g); at > 0 {
		after = s.ordered[at-1].lastSequence
	}
	s.mutex.Unlock()
	var sequences store.Keys
	for _, rank := range live.ranks {
		keys := live.keys.Iterator()
		keys.AdvanceIfNeeded(store.KeyOf(rank, after) + 1)
		for keys.HasNext() && keys.PeekNext() <= store.KeyOf(rank, last) {
			sequences.Add(store.SequenceOf(keys.Next()))
		}
	}
	return sequences.ToArray()
}

// isBadSector reports whether a read failed as it does on a bad sector, or at a file system's own checksum.
func isBadSector(err error) bool { return errors.Is(err, syscall.EIO) }

// readAroundBadSectors returns all of a file, with zeros for the blocks that the disk cannot read.
func readAroundBadSectors(from file) ([]byte, error) {
	const blockBytes = 4 << 10
	size, err := from.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	for offset := int64(0); offset < size; offset += blockBytes {
		_, err := from.ReadAt(data[offset:min(offset+blockBytes, size)], offset)
		if err != nil && !isBadSector(err) {
			return nil, err
		}
	}
	return data, nil
}

// openHeadless opens a segment whose header is damaged: each group repeats what that said. It needs the segment's mutex.
func (s *segmentSet) openHeadless(g *segment) (*segmentReader, error) {
	opened, err := s.disk.Open(segmentName(g.number))
	if err != nil {
		return nil, err
	}
	if g.guessedHeader == (fileHeader{}) {
		data, err := readAroundBadSectors(opened)
		if err != nil {
			return nil, errors.Join(err, opened.Close())
		}
		g.guessedHeader = guessHeader(data, g.number)
	}
	return &segmentReader{file: opened, header: g.guessedHeader}, nil
}

// intactEntries locates the messages that are intact in a damaged segment. The result is not nil.
func intactEntries(from *segmentReader) ([]entry, error) {
	data, err := readAroundBadSectors(from.file)
	if err != nil {
		return nil, err
	}
	entries := []entry{}
	for offset := int64(fileHeaderBytes); ; {
		found, at, ok := nextRecord(data, offset, from.header.salt)
		if !ok {
			return entries, nil
		}
		if found.kind == kindMessage {
			entries = append(entries, entry{sequenceIn(found.body), uint32(at), uint32(found.size())})
		}
		offset = at + found.size()
	}
}

package journal

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// recovery brings a directory back to the state of its last intact group. It changes nothing in a damaged one.
type recovery struct {
	*writer
	sizes      map[string]int64
	checkpoint *checkpoint
	// replica leaves the entries that are not known to be committed in the tail. Otherwise all that is written counts.
	replica bool
	commit  uint64
	// unprovenRanges are the replayed parts of the log that nothing shows to have been synced.
	unprovenRanges []segmentRange
}

// segmentRange is a run of whole groups.
type segmentRange struct {
	number     uint64
	start, end int64
}

func segmentNumbers(sizes map[string]int64) (numbers []uint64) {
	for name := range sizes {
		if number, ok := numberOf(name, segmentSuffix); ok {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

// isNew reports whether a directory has no journal, or one whose creation was cut short.
func isNew(sizes map[string]int64) bool {
	_, checkpointed := sizes[checkpointName]
	_, defined := sizes[definitionsName]
	numbers := segmentNumbers(sizes)
	return !checkpointed && !defined &&
		(len(numbers) == 0 || slices.Equal(numbers, []uint64{1}) && sizes[segmentName(1)] == fileHeaderBytes)
}

// startSegment makes c the checkpoint, with an empty segment of that number as all the log after it.
func startSegment(d *disk, number uint64, c *checkpoint) error {
	created, _, err := d.createSegment(newSegmentHeader(number))
	if err != nil {
		return err
	}
	if err := created.Close(); err != nil {
		return err
	}
	c.position = position{number, fileHeaderBytes}
	_, err = (&checkpointer{disk: d}).write(c)
	return err
}

func (r *recovery) run() (err error) {
	if isNew(r.sizes) {
		if err := startSegment(r.disk, 1, new(checkpoint)); err != nil {
			return err
		}
		r.sizes, err = r.disk.List()
		if err != nil {
			return err
		}
	} else if err := r.disk.SyncDirectory(); err != nil {
		// What a killed process left may be only in the page cache, and the journal is about to rely on it.
		return err
	}
	if err := r.loadCheckpoint(); err != nil {
		return err
	}
	if r.replica {
		r.applied, r.membership = r.checkpoint.applied, r.checkpoint.membership
	}
	for number := r.checkpoint.position.segment; r.file == nil; number++ {
		if err := r.replay(number); err != nil {
			return err
		}
	}
	if err = r.checkSegments(); err == nil {
		err = r.rewriteUnproven()
	}
	if err == nil {
		err = r.tidy()
	}
	if err != nil {
		return errors.Join(err, r.file.Close())
	}
	return nil
}

func (r *recovery) has(name string) bool {
	_, present := r.sizes[name]
	return present
}

func (r *recovery) loadCheckpoint() error {
	if !r.has(checkpointName) {
		return missing(checkpointName)
	}
	data, err := r.disk.readFile(checkpointName)
	if err != nil {
		return err
	}
	found, err := decodeCheckpoint(checkpointName, data)
	if err != nil {
		return err
	}
	if len(found.damage) > 0 {
		return &DamageError{checkpointName, found.damage[0].Offset, "the checkpoint is damaged or cut off"}
	}
	r.checkpoint = &found.checkpoint
	if r.replica {
		if err := r.finishInstalling(); err != nil {
			return err
		}
	}
	r.compactor.checkpointed = found.position
	r.compactor.checkpointBytes.Store(int64(len(data)))
	for _, known := range found.segments {
		g := r.segments.add(known.number)
		g.lastSequence, g.liveKeys, g.liveBytes = known.lastSequence, known.liveKeys, known.liveBytes
		r.segments.publish(g, scanned{end: r.sizes[segmentName(known.number)], sealed: true})
	}
	r.state, err = found.state()
	return err
}

// replay applies a segment's changes after the checkpoint. The writer adopts the segment if it is not sealed.
func (r *recovery) replay(number uint64) error {
	if !r.has(segmentName(number)) {
		return missing(segmentName(number))
	}
	reader, err := openSegment(r.disk, number)
	if err != nil {
		return err
	}
	apply := r.apply
	if r.replica {
		apply, reader.onGroup = r.extendTail, func(g group) error { return r.recoverEntry(number, g) }
	}
	contents, err := reader.scan(func(offset int64, change record) error {
		if (position{number, offset}).before(r.checkpoint.position) {
			return nil
		}
		r.pace.loggedBytes += change.size()
		return apply(change)
	})
	if err == nil && r.replica {
		err = r.settleTail(&contents)
	}
	r.noteUnproven(number, contents)
	if err == nil && !contents.sealed {
		if err = r.checkTail(reader, contents.end); err == nil {
			r.adopt(r.segments.add(number), reader.file, reader.header.salt, contents, contents.end)
			return nil
		}
	}
	if err == nil {
		r.segments.publish(r.segments.add(number), contents)
	}
	return errors.Join(err, reader.file.Close())
}

func (r *recovery) noteUnproven(number uint64, contents scanned) {
	start := max(contents.proven, fileHeaderBytes)
	if number == r.checkpoint.position.segment {
		start = max(start, r.checkpoint.position.offset)
	}
	if start < contents.end {
		r.unprovenRanges = append(r.unprovenRanges, segmentRange{number, start, contents.end})
	}
}

// rewriteUnproven makes durable all that was replayed. A sync alone would not: when one fails, Linux marks the pages
// clean and keeps them, so the next process reads what the disk never got, and its own sync finds nothing to write.
func (r *recovery) rewriteUnproven() error {
	for _, unproven := range r.unprovenRanges {
		reader, err := openSegment(r.disk, unproven.number)
		if err != nil {
			return err
		}
		if err := errors.Join(r.rewriteGroups(reader, unproven), reader.file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// rewriteGroups verifies each group again, since a clean page can leave the cache at any time.
func (r *recovery) rewriteGroups(reader *segmentReader, groups segmentRange) error {
	for offset := groups.start; offset < groups.end; {
		_, g, err := reader.group(offset, nil)
		if err != nil {
			return err
		}
		if g.size == 0 {
			return fmt.Errorf("file %s changed at offset %d while it was recovered; start again", segmentName(groups.number), offset)
		}
		data, err := reader.read(offset, g.size)
		if err != nil {
			return err
		}
		if err := r.disk.write(reader.file, data, offset); err != nil {
			return err
		}
		offset += g.size
	}
	return reader.file.Sync()
}

// checkTail fails if anything proves that the log was once durable beyond end.
func (r *recovery) checkTail(reader *segmentReader, end int64) error {
	number := reader.header.number
	synced, err := reader.provenSynced(end)
	if err != nil {
		return err
	}
	continued, err := continuesAfter(r.disk, r.sizes, number)
	if err != nil {
		return err
	}
	if synced > end || continued || (position{number, end}).before(r.checkpoint.position) {
		return unreadable(number, end)
	}
	return nil
}

// continuesAfter reports whether groups were written to a later segment. An empty successor is no such sign, because it
// is made before the seal is.
func continuesAfter(files fileSystem, sizes map[string]int64, number uint64) (bool, error) {
	if last := slices.Max(segmentNumbers(sizes)); last != number+1 {
		return last > number, nil
	}
	next, err := openSegment(files, number+1)
	if isDamage(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	synced, err := next.provenSynced(fileHeaderBytes)
	return synced > 0, errors.Join(err, next.file.Close())
}

// checkSegments fails if a segment with live messages is missing, and forgets any other missing one.
func (r *recovery) checkSegments() error {
	var live *liveSet
	var after uint64
	for _, known := range r.checkpoint.segments {
		if name := segmentName(known.number); !r.has(name) {
			r.segments.ordered = slices.DeleteFunc(r.segments.ordered, func(g *segment) bool { return g.number == known.number })
			if live == nil {
				live = newLiveSet(r.state.Contents())
			}
			if live.count(after, known.lastSequence) > 0 {
				return missing(name)
			}
		}
		after = known.lastSequence
	}
	return nil
}

// tidy cuts off the torn tail, so that no group in it can ever join the log, and removes the files of unfinished work.
func (r *recovery) tidy() error {
	if err := r.file.Truncate(r.written.end); err != nil {
		return err
	}
	if err := r.file.Sync(); err != nil {
		return err
	}
	unneeded := maps.Clone(r.sizes)
	for _, g := range r.segments.list() {
		delete(unneeded, segmentName(g.number))
		delete(unneeded, indexName(g.number))
	}
	for name := range unneeded {
		stem := strings.TrimSuffix(name, temporarySuffix)
		number, isSegment := numberOf(stem, segmentSuffix)
		if isSegment && stem == name && number < r.segment.number {
			if err := r.disk.archive.keep(number); err != nil {
				return err
			}
		}
		_, isIndex := numberOf(stem, indexSuffix)
		if isSegment || isIndex || stem != name && (stem == checkpointName || stem == definitionsName || stem == identityName) {
			if err := r.disk.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}

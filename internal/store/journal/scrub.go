package journal

import (
	"errors"
	"io/fs"
	"slices"
	"time"
)

// The scrub verifies every record of the log, slowly, so that damage is found before the message is wanted: while a
// replica or a backup may still have it. The compactor takes a step of it between its passes.
const (
	scrubDelay = 10 * time.Minute
	// scrubRest is the time from the end of a round to the start of the next.
	scrubRest           = 24 * time.Hour
	scrubBytesPerSecond = 1 << 20
)

// scrubCursor is how far a round has come. It is zero between rounds.
type scrubCursor struct {
	position
	// salt tells whether the segment has been rewritten since the last step.
	salt uint32
	// last is the segment with which the round ends, however fast the log grows.
	last uint64
}

// scrub takes one step, and returns the time until the next.
func (c *compactor) scrub() time.Duration {
	cursor, segments := &c.scrubbed, c.segments.list()
	if cursor.last == 0 {
		cursor.last = segments[len(segments)-1].number
	}
	at := slices.IndexFunc(segments, func(g *segment) bool { return g.number >= cursor.segment })
	if at < 0 || segments[at].number > cursor.last {
		*cursor = scrubCursor{}
		return scrubRest
	}
	g := segments[at]
	bytes, more, err := c.scrubSegment(g)
	switch {
	case isDamage(err):
		c.segments.noteDamage(g, err)
		c.segments.examineAgain(g)
		c.segments.requestPass()
	case err != nil:
		c.logger.Warn("cannot scrub a segment", "file", segmentName(g.number), "error", err)
	}
	if !more {
		cursor.position = position{segment: g.number + 1}
	}
	return max(time.Second, time.Duration(bytes)*time.Second/scrubBytesPerSecond)
}

// scrubSegment verifies a second's worth of records. It keeps no file open between steps, which would hold its space.
func (c *compactor) scrubSegment(g *segment) (bytes int64, more bool, err error) {
	view := c.segments.view(g)
	reader, err := openSegment(c.disk, g.number)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, missing(segmentName(g.number))
	} else if err != nil {
		return 0, false, err
	}
	defer func() { err = errors.Join(err, reader.file.Close()) }()
	cursor := &c.scrubbed
	if cursor.offset == 0 || cursor.segment != g.number || cursor.salt != reader.header.salt {
		cursor.position, cursor.salt = position{g.number, fileHeaderBytes}, reader.header.salt
	}
	for bytes < scrubBytesPerSecond {
		// What follows the last message of the segment in use may be a replica's tail, which can change.
		if !view.sealed && (len(view.entries) == 0 || cursor.offset > int64(view.entries[len(view.entries)-1].offset)) {
			return bytes, false, nil
		}
		found, err := reader.record(cursor.offset)
		if err != nil || found.kind == kindSeal {
			return bytes, false, err
		}
		cursor.offset += found.size()
		bytes += found.size()
	}
	return bytes, true, nil
}

// record returns the record at offset, or a DamageError.
func (r *segmentReader) record(offset int64) (record, error) {
	data, err := r.read(offset, recordHeaderBytes)
	if err == nil {
		data, err = r.read(offset, recordSize(data, r.header.salt))
	}
	if err != nil && !isBadSector(err) {
		return record{}, err
	}
	found, ok := decodeRecord(data, r.header.salt)
	if !ok {
		return record{}, unreadable(r.header.number, offset)
	}
	return found, nil
}

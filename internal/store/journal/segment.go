package journal

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// A segment is a run of groups, each written in one go: a group record, and then the records of whole batches.
//
//	group  | segment number 8 | salt 4 | offset 4 | size 4 | synced 4 | Raft term 8 | Raft index 8 | Raft commit 8 |
//
// Synced is how much of the segment was known to be durable when the group was written. It is the proof that tells
// damage from a torn write. The last group of a full segment holds only a seal record.
const (
	groupBodyBytes   = 48
	groupHeaderBytes = recordHeaderBytes + groupBodyBytes
	scanWindowBytes  = 256 << 10
)

type group struct {
	offset, size, synced int64
	// These are zero unless the group is an Entry. commit is how much of the log was known to be committed.
	term, index, commit uint64
}

// beginGroup empties the buffer but for the room that endGroup needs.
func (e *encoder) beginGroup() {
	clear(e.borrowed)
	e.borrowed, e.borrowedBytes = e.borrowed[:0], 0
	e.data = append(e.data[:0], make([]byte, groupHeaderBytes)...)
}

func (e *encoder) groupIsEmpty() bool { return len(e.data) == groupHeaderBytes }

// endGroup describes the buffer as a group of the given segment.
func (e *encoder) endGroup(number uint64, g group) {
	head := encoder{data: e.data[:0], salt: e.salt}
	start := head.begin(kindGroup)
	head.data = little.AppendUint64(head.data, number)
	for _, field := range [...]uint32{e.salt, uint32(g.offset), uint32(e.size()), uint32(g.synced)} {
		head.data = little.AppendUint32(head.data, field)
	}
	for _, field := range [...]uint64{g.term, g.index, g.commit} {
		head.data = little.AppendUint64(head.data, field)
	}
	head.finish(start)
}

// decodeGroup returns the group that starts data, if its record is intact and belongs at that offset of that segment.
func decodeGroup(data []byte, header fileHeader, offset int64) (group, bool) {
	found, ok := decodeRecord(data, header.salt)
	if !ok || found.kind != kindGroup || len(found.body) != groupBodyBytes {
		return group{}, false
	}
	field := func(at int) int64 { return int64(little.Uint32(found.body[at:])) }
	wide := func(at int) uint64 { return little.Uint64(found.body[at:]) }
	g := group{field(12), field(16), field(20), wide(24), wide(32), wide(40)}
	return g, wide(0) == header.number && g.offset == offset && g.size >= groupHeaderBytes
}

// startsGroup reports whether a group starts at offset in the whole of a segment.
func startsGroup(data []byte, header fileHeader, offset int64) bool {
	_, ok := decodeGroup(data[offset:min(offset+groupHeaderBytes, int64(len(data)))], header, offset)
	return ok
}

// guessHeader works out a segment's header from the first intact group record in the file.
func guessHeader(data []byte, number uint64) fileHeader {
	for offset := 0; offset+groupHeaderBytes <= len(data); offset++ {
		header := fileHeader{segmentFile, number, little.Uint32(data[offset+recordHeaderBytes+8:])}
		if startsGroup(data, header, int64(offset)) {
			return header
		}
	}
	return newSegmentHeader(number)
}

// segmentReader reads a segment through a window that grows to the largest piece asked for.
type segmentReader struct {
	file   file
	header fileHeader
	size   int64
	// onGroup, if set, is told by scan of each intact group, before its records are visited.
	onGroup func(group) error

	window       []byte
	windowOffset int64
}

func openSegment(files fileSystem, number uint64) (*segmentReader, error) {
	opened, err := files.Open(segmentName(number))
	if err != nil {
		return nil, err
	}
	r := &segmentReader{file: opened}
	r.size, err = opened.Size()
	if err == nil {
		r.header, err = readFileHeader(opened, segmentFile, number)
	}
	if errors.Is(err, errBadHeader) || isBadSector(err) {
		err = &DamageError{segmentName(number), 0, err.Error()}
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return r, nil
}

func readFileHeader(from file, kind fileKind, number uint64) (fileHeader, error) {
	data := make([]byte, fileHeaderBytes)
	count, err := from.ReadAt(data, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return fileHeader{}, err
	}
	header, err := decodeFileHeader(data[:count], kind)
	if err == nil && header.number != number {
		err = errBadHeader
	}
	return header, err
}

// read returns length bytes from offset, or as many as the file has. They are valid until the next call.
func (r *segmentReader) read(offset, length int64) ([]byte, error) {
	length = min(length, r.size-offset)
	if length <= 0 {
		return nil, nil
	}
	if offset < r.windowOffset || offset+length > r.windowOffset+int64(len(r.window)) {
		size := int(min(max(length, scanWindowBytes), r.size-offset))
		r.window, r.windowOffset = slices.Grow(r.window[:0], size)[:size], offset
		if _, err := r.file.ReadAt(r.window, offset); err != nil {
			r.window = nil
			return nil, err
		}
	}
	return r.window[offset-r.windowOffset:][:length], nil
}

// group appends the records of the group at offset to records, and returns it: zero unless all of it is intact.
func (r *segmentReader) group(offset int64, records []record) ([]record, group, error) {
	data, err := r.read(offset, groupHeaderBytes)
	g, ok := decodeGroup(data, r.header, offset)
	if !ok || offset+g.size > r.size {
		return records, group{}, err
	}
	data, err = r.read(offset, g.size)
	if err != nil {
		return records, group{}, err
	}
	for data = data[groupHeaderBytes:]; len(data) > 0; {
		found, ok := decodeRecord(data, r.header.salt)
		if !ok {
			return records, group{}, nil
		}
		records, data = append(records, found), data[found.size():]
	}
	return records, g, nil
}

// scanned describes the unbroken run of intact groups that a segment starts with.
type scanned struct {
	end     int64
	sealed  bool
	entries []entry
	// proven is how much of the run its own groups show to have been synced. It is set only by scan.
	proven int64
	// header is set only by rewriteSegment.
	header fileHeader
}

// scan visits the records of that run, all but the seal.
func (r *segmentReader) scan(visit func(offset int64, change record) error) (scanned, error) {
	result := scanned{end: fileHeaderBytes}
	var records []record
	for !result.sealed {
		var g group
		var err error
		records, g, err = r.group(result.end, records[:0])
		if g.size == 0 {
			return result, err
		}
		if r.onGroup != nil {
			if err := r.onGroup(g); err != nil {
				return result, &DamageError{segmentName(r.header.number), g.offset, err.Error()}
			}
		}
		offset := result.end + groupHeaderBytes
		for _, found := range records {
			if found.kind == kindMessage {
				result.entries = append(result.entries, entry{sequenceIn(found.body), uint32(offset), uint32(found.size())})
			}
			if found.kind == kindSeal {
				result.sealed = true
			} else if err := visit(offset, found); err != nil {
				return result, &DamageError{segmentName(r.header.number), offset, err.Error()}
			}
			offset += found.size()
		}
		result.end += g.size
		result.proven = max(result.proven, g.synced)
	}
	return result, nil
}

// provenSynced returns the highest synced offset in any intact group record from offset on, or zero if there is none.
func (r *segmentReader) provenSynced(offset int64) (int64, error) {
	const checksumBytes = 4
	needle := little.AppendUint64(nil, describe(groupBodyBytes, kindGroup, flagFirst|flagLast, r.header.salt))
	var synced int64
	for ; offset+groupHeaderBytes <= r.size; offset += scanWindowBytes - groupHeaderBytes {
		data, err := r.read(offset, scanWindowBytes)
		if err != nil {
			return 0, err
		}
		for at := 0; at+groupHeaderBytes <= len(data); at++ {
			distance := bytes.Index(data[at+checksumBytes:], needle)
			if distance < 0 {
				break
			}
			at += distance
			if g, ok := decodeGroup(data[at:], r.header, offset+int64(at)); ok {
				synced = max(synced, g.synced)
			}
		}
	}
	return synced, nil
}

// rewriteSegment writes a sealed segment of the message records that fill supplies, under a temporary name, and syncs
// it. The caller renames it.
func rewriteSegment(d *disk, number uint64, fill func(add func(body []byte) error) error) (result scanned, err error) {
	header := newSegmentHeader(number)
	err = d.writeTemporary(segmentName(number), func(target file) error {
		result = scanned{end: fileHeaderBytes, sealed: true, header: header}
		e := encoder{salt: header.salt}
		e.beginGroup()
		flush := func() error {
			e.endGroup(number, group{offset: result.end, synced: result.end})
			err := d.write(target, e.data, result.end)
			result.end += int64(len(e.data))
			e.beginGroup()
			return err
		}
		err := fill(func(body []byte) error {
			start := len(e.data)
			e.record(kindMessage, body)
			result.entries = append(result.entries, entry{sequenceIn(body), uint32(result.end) + uint32(start), uint32(len(e.data) - start)})
			if len(e.data) < scanWindowBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		e.record(kindSeal, nil)
		return errors.Join(flush(), d.write(target, header.encode(), 0))
	})
	return result, err
}

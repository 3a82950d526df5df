package kahadb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/adler32"
	"math"
	"path/filepath"
	"slices"
)

// A log, db-N.log, is a run of batches that ends with endOfLog, with zeros or with the file. Numbers are big-endian.
//
//	batch:  batchMagic (16) | length of the records (4) | their Adler-32, or 0 (8) | records
//	record: length with this head (4) | 1 (1) | contents
const (
	batchMagic      = "\x00\x00\x00\x1c\x02WRITE BATCH"
	batchHeadBytes  = 28
	recordHeadBytes = 5
	userRecord      = 1
	endOfLog        = "-qMa4"
)

// How much is read ahead in a scan, and among records that are wanted and no more than nearBytes apart.
const scanBytes, runBytes, nearBytes = 1 << 20, 32 << 10, 1 << 10

// location is where a record starts. The zero value precedes all others.
type location struct{ log, offset int32 }

func (l location) compare(other location) int {
	return cmp.Or(cmp.Compare(l.log, other.log), cmp.Compare(l.offset, other.offset))
}

func (l location) follows(other location) bool { return l.compare(other) > 0 }

func (l location) String() string { return fmt.Sprintf("%s at byte %d", logName(l.log), l.offset) }

// flaw is a stretch of a log that is no intact batch. It excludes its end.
type flaw struct {
	location
	end int64
}

func (f flaw) String() string {
	return fmt.Sprintf("%s from byte %d to %d", logName(f.log), f.offset, f.end)
}

// journal reads the logs of a folder, one at a time.
type journal struct {
	folder Folder
	file   file
	opened int32
	// flaws has an entry for each log that has been scanned.
	flaws map[int32][]flaw
	// These are of the record that was last asked for.
	lastEnd, lastLength int64
}

func newJournal(folder Folder) *journal { return &journal{folder: folder, flaws: map[int32][]flaw{}} }

func (j *journal) has(log int32) bool {
	_, found := slices.BinarySearch(j.folder.logs, log)
	return found
}

func (j *journal) open(log int32) error {
	switch {
	case !j.has(log):
		return damaged("%s is missing", logName(log))
	case j.opened == log:
		return nil
	}
	j.opened = log
	return j.file.open(filepath.Join(j.folder.Path, logName(log)))
}

// scan visits the records of the intact batches of a log, and the flaws between them.
func (j *journal) scan(log int32, visit func(at location, contents []byte) error, flawed func(flaw)) error {
	if err := j.open(log); err != nil {
		return err
	}
	var flaws []flaw
	for at, size := int64(0), min(j.file.size, math.MaxInt32); at < size; {
		records, head, err := j.batchAt(at)
		if err != nil {
			return err
		}
		if bytes.HasPrefix(head[:], []byte(endOfLog)) {
			break
		}
		if records == nil {
			next, err := j.nextBatch(at + 1)
			if err != nil {
				return err
			}
			if next < size || head != [batchHeadBytes]byte{} {
				flaws = append(flaws, flaw{location{log, int32(at)}, next})
				flawed(flaws[len(flaws)-1])
			}
			at = next
			continue
		}
		for at += batchHeadBytes; len(records) > 0; {
			length := recordLength(records)
			if err := visit(location{log, int32(at)}, records[recordHeadBytes:length]); err != nil {
				return err
			}
			at, records = at+length, records[length:]
		}
	}
	j.flaws[log] = flaws
	return nil
}

// batchAt returns the records of a batch, or nil if it is not intact.
func (j *journal) batchAt(at int64) (records []byte, head [batchHeadBytes]byte, err error) {
	start, err := j.file.read(at, batchHeadBytes, scanBytes)
	copy(head[:], start)
	if err != nil || !bytes.HasPrefix(start, []byte(batchMagic)) {
		return nil, head, err
	}
	in := newInput(head[len(batchMagic):])
	length, checksum := int64(in.number(4)), in.number(8)
	if at+batchHeadBytes+length > j.file.size {
		return nil, head, nil
	}
	batch, err := j.file.read(at, batchHeadBytes+length, scanBytes)
	if err != nil {
		return nil, head, err
	}
	if records = batch[batchHeadBytes:]; checksum != 0 && checksum != uint64(adler32.Checksum(records)) {
		return nil, head, nil
	}
	for rest := records; len(rest) > 0; rest = rest[length:] {
		if length = recordLength(rest); length == 0 || length > int64(len(rest)) {
			return nil, head, nil
		}
	}
	return records, head, nil
}

// recordLength returns 0 unless data starts with the head of a record.
func recordLength(data []byte) int64 {
	if len(data) < recordHeadBytes || data[recordHeadBytes-1] != userRecord || binary.BigEndian.Uint32(data) < recordHeadBytes {
		return 0
	}
	return int64(binary.BigEndian.Uint32(data))
}

// nextBatch returns where something next looks like a batch, or else the size of the log.
func (j *journal) nextBatch(at int64) (int64, error) {
	for {
		data, err := j.file.read(at, scanBytes, 0)
		if found := bytes.Index(data, []byte(batchMagic)); found >= 0 {
			return at + int64(found), nil
		}
		if len(data) < scanBytes {
			return j.file.size, err
		}
		at += int64(scanBytes - len(batchMagic))
	}
}

// record returns the contents of a record. Only a batch has a checksum, so the first use of a log scans all of it.
func (j *journal) record(at location) ([]byte, error) {
	if _, scanned := j.flaws[at.log]; !scanned {
		if err := j.scan(at.log, func(location, []byte) error { return nil }, func(flaw) {}); err != nil {
			return nil, err
		}
	}
	for _, f := range j.flaws[at.log] {
		if f.offset <= at.offset && int64(at.offset) < f.end {
			return nil, damaged("%s cannot be read", f)
		}
	}
	return j.uncheckedRecord(at)
}

func (j *journal) uncheckedRecord(at location) ([]byte, error) {
	if err := j.open(at.log); err != nil {
		return nil, err
	}
	// Where queues are interleaved, reading far ahead is wasted. A record is likely to be much like the last.
	start, ahead := int64(at.offset), min(j.lastLength+nearBytes, runBytes)
	if start >= j.lastEnd && start < j.lastEnd+nearBytes {
		ahead = runBytes
	}
	head, err := j.file.read(start, recordHeadBytes, ahead)
	if err != nil {
		return nil, err
	}
	length := recordLength(head)
	if length == 0 || start+length > j.file.size {
		return nil, damaged("there is no record in %s", at)
	}
	j.lastEnd, j.lastLength = start+length, length
	record, err := j.file.read(start, length, ahead)
	if err != nil {
		return nil, err
	}
	return record[recordHeadBytes:], nil
}
